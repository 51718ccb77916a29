package cli

import "github.com/spf13/cobra"

func (c *cli) chatCommands() []*cobra.Command { return nil }
