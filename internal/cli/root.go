package cli

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"magpie/internal/app"
	"magpie/internal/config"
	"magpie/internal/tool"
)

func (c *cli) rootCommand() *cobra.Command {
	var checkConfig, listTools bool
	root := &cobra.Command{
		Use:   "magpie",
		Short: "Tools, memory and QQ for a chat bot or an agent, through one MCP endpoint",
		Example: `  magpie serve                         start, and print how to connect
  magpie kb add ./notes                learn a folder
  magpie call get_weather location=厦门   run any tool`,
		Version:       app.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			// Cobra would check these only after this hook.
			err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			c.running = err == nil
			return err
		},
		// With no subcommand, this is AstrBot-MCP's command line.
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case checkConfig:
				return c.checkConfig(cmd)
			case listTools:
				return c.withApp(cmd, app.OneShot, func(ctx context.Context, a *app.App) error {
					a.AwaitTools(ctx, "")
					for _, t := range a.Catalog.List(tool.Owner("cli")) {
						fmt.Fprintf(c.stdout, "%s\t%s\n", t.Name, summary(t))
					}
					return nil
				})
			case cmd.Flags().NFlag() == 0 && isTerminal(c.stdin):
				return cmd.Help()
			}
			return c.serveAsConfigured(cmd)
		},
	}
	root.PersistentFlags().StringVarP(&c.configFile, "config", "c", "", "the config file (YAML or JSON)")
	root.PersistentFlags().StringVar(&c.envFile, "env-file", "", "a file of variables (default: .env beside the config)")
	root.PersistentFlags().String("log-level", "", "DEBUG, INFO, WARNING or ERROR")
	root.Flags().String("transport", "", "serve over stdio, sse or streamable-http")
	root.Flags().String("host", "", "the address to listen on")
	root.Flags().Int("port", 0, "the port to listen on")
	root.Flags().BoolVar(&checkConfig, "check-config", false, "print the settings as JSON, with secrets hidden")
	root.Flags().BoolVar(&listTools, "list-tools", false, "print each tool's name and summary")

	root.AddCommand(slices.Concat(
		c.serveCommands(), c.toolCommands(), c.kbCommands(), c.chatCommands(), c.loginCommands(), c.hostCommands(),
		[]*cobra.Command{c.initCommand(), c.doctorCommand(), c.storageCommand()},
	)...)
	return root
}

func (c *cli) checkConfig(cmd *cobra.Command) error {
	cfg, err := config.Load(c.source(cmd, app.OneShot))
	if err != nil {
		return err
	}
	for _, warning := range cfg.Warnings {
		fmt.Fprintln(c.stderr, "warning:", warning)
	}
	shown, err := tool.Marshal(cfg.Shown())
	if err == nil {
		err = shown.Indent(jsontext.WithIndent("  "))
	}
	if err == nil {
		_, err = fmt.Fprintf(c.stdout, "%s\n", []byte(shown))
	}
	return err
}

// serveAsConfigured serves over the transport that the settings name.
func (c *cli) serveAsConfigured(cmd *cobra.Command) error {
	// Whether this is stdio is decided without the working directory, unless a person is typing.
	source := c.source(cmd, app.Stdio)
	source.WorkDir = isTerminal(c.stdin) || cmd.Flags().Changed("host") || cmd.Flags().Changed("port")
	cfg, err := config.Load(source)
	if err != nil {
		return err
	}
	if cfg.Server.Transport == config.Stdio {
		c.nameIgnoredConfig(c.source(cmd, app.Stdio))
		return c.stdio(cmd, "")
	}
	return c.serve(cmd)
}

// nameIgnoredConfig tells those who started AstrBot-MCP from its folder why their settings and
// memories are missing.
func (c *cli) nameIgnoredConfig(source config.Source) {
	used, _, _ := config.Locate(source) // loading reports what is wrong
	source.WorkDir = true
	if here, _, err := config.Locate(source); err == nil && here != used {
		fmt.Fprintf(c.stderr, "magpie: serving over stdio without %s; name it with --config to use it.\n", here)
	}
}
