package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func (c *cli) serveCommands() []*cobra.Command { return nil }

func (c *cli) serve(*cobra.Command) error { return errors.ErrUnsupported }

// stdio serves as the named token, or as the owner if as is empty.
func (c *cli) stdio(cmd *cobra.Command, as string) error { return errors.ErrUnsupported }
