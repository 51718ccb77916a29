package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func (c *cli) hostCommands() []*cobra.Command { return nil }

// importServers copies the MCP servers of another host into the config file at path.
func (c *cli) importServers(host, path string) error { return errors.ErrUnsupported }
