package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"magpie/internal/app"
	"magpie/internal/text"
)

func (c *cli) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Try every part that is set up, and say how to fix what fails",
		Long: `Try every part that is set up, and say how to fix what fails. This starts the upstream servers, signs in
to QQ and mail, and sends one small request each to the model, the embedding service and the search provider.`,
		Args: cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if level := cmd.Flags().Lookup("log-level"); !level.Changed {
			_ = cmd.Flags().Set(level.Name, "ERROR") // the findings say what warnings would
		}
		return c.withApp(cmd, app.OneShot, func(ctx context.Context, a *app.App) error {
			findings := a.Doctor(ctx)
			var lines []string
			for _, f := range findings {
				if f.Fix != "" {
					f.Detail += "\n-> " + f.Fix
				}
				lines = append(lines, text.Printable(fmt.Sprintf("%-8s %s: %s", f.Verdict, f.Topic, strings.ReplaceAll(f.Detail, "\n", "\n           "))))
			}
			err := c.report(*asJSON, findings, strings.Join(lines, "\n"))
			if err == nil && slices.ContainsFunc(findings, func(f app.Finding) bool { return f.Verdict == app.Broken }) {
				return errReported
			}
			return err
		})
	}
	return cmd
}
