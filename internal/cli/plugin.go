package cli

import (
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"magpie/internal/app"
	"magpie/internal/config"
	"magpie/internal/gateway/naming"
	"magpie/internal/tool"
)

// pluginPlan tells the AstrBot plugin how to start magpie, so that the plugin need not
// understand server entries or naming rules.
type pluginPlan struct {
	Env map[string]string `json:"env"`
	// Server is what /mcp calls magpie's own tools.
	Server string `json:"server"`
	// Names maps each of those to its name in AstrBot, which is "" for one that is left out.
	Names map[string]string `json:"names"`
	// Warnings are for AstrBot's log, which does not show magpie's own.
	Warnings []string `json:"warnings"`
}

func (c *cli) pluginCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "plugin-plan SETTINGS HOME",
		Short:  "Tell the AstrBot plugin how to start magpie",
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			plugin, err := config.ReadPlugin(args[0], args[1])
			if err != nil {
				return err
			}
			a, err := app.New(config.Source{LookupEnv: func(name string) (string, bool) {
				if value, ok := plugin.Env[name]; ok {
					return value, true
				}
				return os.LookupEnv(name)
			}}, app.OneShot, io.Discard)
			if err != nil {
				return err
			}
			old, gateway := plugin.Replaced, a.Config().Gateway
			plan := pluginPlan{Env: plugin.Env, Server: cmp.Or(old.Name, "magpie"), Names: map[string]string{}, Warnings: a.Config().Warnings}
			for _, t := range a.Catalog.All() {
				name := t.Name
				// Personas and deny lists know AstrBot-MCP's tools by the names that they had.
				if old.Name != "" && !strings.HasPrefix(name, "mcp_") {
					name = naming.Rules{Prefix: gateway.ToolPrefix, MaxLength: gateway.ToolNameMaxLength}.Name(old.Prefix, name)
				}
				if tool.Match(old.IgnoreTools, t.Name) {
					name = ""
				}
				plan.Names[t.Name] = name
			}
			return c.printJSON(plan)
		},
	}
}
