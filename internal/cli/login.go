package cli

import "github.com/spf13/cobra"

func (c *cli) loginCommands() []*cobra.Command { return nil }
