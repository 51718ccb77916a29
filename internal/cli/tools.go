package cli

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"magpie/internal/app"
	"magpie/internal/text"
	"magpie/internal/tool"
)

func (c *cli) toolCommands() []*cobra.Command {
	return []*cobra.Command{c.toolsCommand(), c.callCommand()}
}

func (c *cli) toolsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "tools [TOOL]",
		Short:             "List the tools, or describe one",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: c.completeCall,
	}
	asJSON := jsonFlag(cmd)
	all := cmd.Flags().Bool("all", false, "also list the tools that are switched off, with the setting")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			return c.describeTool(cmd, args[0], *asJSON)
		}
		return c.withApp(cmd, app.OneShot, func(ctx context.Context, a *app.App) error {
			a.AwaitTools(ctx, "")
			tools := slices.DeleteFunc(slices.Clone(a.Catalog.All()), func(t tool.Tool) bool {
				return !*all && (t.Off != "" || t.Hidden && t.Server == "")
			})
			if *asJSON {
				listings := make([]jsontext.Value, len(tools))
				for i, t := range tools {
					listings[i] = t.Listing()
				}
				return c.printJSON(listings)
			}
			table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
			for _, t := range tools {
				if t.Off != "" {
					t.Description = "(off: set " + t.Off + ")"
				}
				fmt.Fprintf(table, "%s\t%s\n", t.Name, summary(t))
			}
			return table.Flush()
		})
	}
	return cmd
}

// summary is the first sentence of a tool's description, safe to print on one line.
func summary(t tool.Tool) string {
	line, _, _ := strings.Cut(strings.TrimSpace(t.Description), "\n")
	if first, _, more := strings.Cut(line, ". "); more {
		line = first + "."
	}
	if short, cut := text.Cut(line, 120); cut {
		line = short + "…"
	}
	return text.Printable(line)
}

func findTool(a *app.App, name string) (tool.Tool, bool) {
	all := a.Catalog.All()
	if i := slices.IndexFunc(all, func(t tool.Tool) bool { return t.Name == name }); i >= 0 {
		return all[i], true
	}
	return tool.Tool{}, false
}

func (c *cli) describeTool(cmd *cobra.Command, name string, asJSON bool) error {
	return c.withApp(cmd, app.OneShot, func(ctx context.Context, a *app.App) error {
		a.AwaitTools(ctx, name)
		t, ok := findTool(a, name)
		switch {
		case !ok:
			return fmt.Errorf("there is no tool %q; 'magpie tools' lists them", name)
		case asJSON:
			return c.printJSON(t.Listing())
		}
		return printHelp(c.stdout, t)
	})
}

func printHelp(out io.Writer, t tool.Tool) error {
	fmt.Fprintf(out, "%s\n\nUsage:\n  magpie call %s [key=value ...]\n", text.Printable(t.Description), t.Name)
	if t.Off != "" {
		fmt.Fprintf(out, "\nThis tool is off. To switch it on, set %s.\n", t.Off)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for i, arg := range t.Arguments() {
		if i == 0 {
			fmt.Fprintln(table, "\nArguments:")
		}
		note := arg.Description
		if arg.Required {
			note += " (required)"
		} else if arg.Default != nil {
			note += " (default " + string(arg.Default) + ")"
		}
		kind := cmp.Or(strings.Join(arg.Enum, "|"), arg.Type)
		fmt.Fprintln(table, text.Printable("  "+arg.Name+"\t"+kind+"\t"+strings.TrimSpace(note)))
	}
	return table.Flush()
}
