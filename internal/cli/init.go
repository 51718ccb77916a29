package cli

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"magpie/internal/config"
)

//go:embed starter.yaml
var starterConfig []byte

func (c *cli) initCommand() *cobra.Command {
	var from string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a short config to start from",
		Long:  "Write a short, commented config to magpie's home, or to the file that --config names.\nAn existing config is never replaced.",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			path, err := c.newConfigPath()
			if err != nil {
				return err
			}
			switch err := writeNew(path, starterConfig); {
			case err == nil:
				fmt.Fprintf(c.stdout, "Wrote %s\n", path)
			case !errors.Is(err, fs.ErrExist):
				return err
			case from == "":
				return fmt.Errorf("%s already exists and was left as it is", path)
			}
			if from != "" {
				return c.importServers(from, path)
			}
			fmt.Fprintln(c.stdout, "Edit it if you like, then run: magpie serve")
			return nil
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "also bring over the MCP servers of this HOST, or HOST=FILE")
	return cmd
}

// newConfigPath is the config that is named or in use, so that a new file never hides
// an old one, and otherwise the one in magpie's home.
func (c *cli) newConfigPath() (string, error) {
	file, dir, err := config.Locate(config.Source{File: c.configFile, WorkDir: true})
	return cmp.Or(file, filepath.Join(dir, "config.yaml")), err
}

// writeNew writes a private file that must not exist yet.
func writeNew(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
