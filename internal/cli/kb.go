package cli

import "github.com/spf13/cobra"

func (c *cli) kbCommands() []*cobra.Command { return nil }
