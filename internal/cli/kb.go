package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"magpie/internal/app"
	"magpie/internal/kb"
	"magpie/internal/text"
	"magpie/internal/tool"
	"magpie/internal/tools/knowledge"
)

func (c *cli) kbCommands() []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "kb",
		Short: "Add to, search and manage the knowledge base",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(c.kbAddCommand(), c.kbSearchCommand(), c.kbListCommand(), c.kbForgetCommand(), c.kbImportCommand(), c.kbExportCommand())
	return []*cobra.Command{cmd}
}

// withKnowledge runs job with the knowledge base, once the command's --scope is found valid.
func (c *cli) withKnowledge(cmd *cobra.Command, job func(context.Context, *app.App, *knowledge.Service) error) error {
	scope := cmd.Flag("scope")
	if value := scope.Value.String(); scope.Changed && (value != kb.AllScopes || !strings.Contains(scope.Usage, kb.AllScopes)) {
		if err := tool.CheckScope(value); err != nil {
			return usageError{err}
		}
	}
	return c.withApp(cmd, app.OneShot, func(ctx context.Context, a *app.App) error {
		service, err := a.Knowledge()
		if err != nil {
			return err
		}
		return job(ctx, a, service)
	})
}

// callAsOwner calls a built-in tool and decodes its answer.
func callAsOwner[Out any](ctx context.Context, a *app.App, name string, args map[string]any) (out Out, err error) {
	encoded, err := tool.Marshal(args)
	if err != nil {
		return out, err
	}
	result := a.Catalog.Call(ctx, tool.Call{Name: name, Args: encoded, Caller: tool.Owner("cli")})
	if result.Err != nil {
		return out, result.Err
	}
	return out, tool.Unmarshal([]byte(result.Content[0].Text), &out)
}

const scopesToRead = "owner, public, user:ID, group:ID, or * for all (default: owner and public)"

// scopeFlag adds --scope. A command takes "*" if its usage says so.
func (c *cli) scopeFlag(cmd *cobra.Command, fallback, usage string) *string {
	scope := cmd.Flags().String("scope", fallback, usage)
	c.completeFromStats(cmd, "scope", func(s knowledge.Stats) map[string]int {
		scopes := map[string]int{tool.OwnerScope: 0, tool.PublicScope: 0}
		maps.Copy(scopes, s.Scopes)
		return scopes
	})
	return scope
}

func (c *cli) tagsFlag(cmd *cobra.Command, usage string) *[]string {
	tags := cmd.Flags().StringArray("tags", nil, usage)
	c.completeFromStats(cmd, "tags", func(s knowledge.Stats) map[string]int { return s.Tags })
	return tags
}

// completeFromStats completes a flag with the names that the knowledge base has.
func (c *cli) completeFromStats(cmd *cobra.Command, flag string, counts func(knowledge.Stats) map[string]int) {
	_ = cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, _ string) (choices []cobra.Completion, _ cobra.ShellCompDirective) { // the flag exists
		a, err := app.New(c.source(cmd, app.OneShot), app.OneShot, io.Discard)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		defer a.Store.Close()
		stats, err := callAsOwner[knowledge.Stats](context.Background(), a, "kb_stats", map[string]any{"scope": kb.AllScopes})
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		for name, n := range counts(stats) {
			choices = append(choices, cobra.CompletionWithDesc(text.Printable(name), counted(n, "document")))
		}
		return choices, cobra.ShellCompDirectiveNoFileComp
	})
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func oneLine(s string) string { return text.Printable(strings.Join(strings.Fields(s), " ")) }

func day(date string) string { return date[:min(len(date), len(time.DateOnly))] }

func (c *cli) kbSearchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "search QUESTION...",
		Short:             "Find what the knowledge base says",
		Example:           "  magpie kb search 小明的生日是什么时候",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	asJSON, scope, tags := jsonFlag(cmd), c.scopeFlag(cmd, "", scopesToRead), c.tagsFlag(cmd, "only what has all of these tags")
	limit := cmd.Flags().IntP("top-k", "n", 0, "the most results, up to 50 (default: services.knowledge.max_results)")
	floor := cmd.Flags().Float64("min-match", 0, "only results that hold this share of the question, from 0 to 1")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.withKnowledge(cmd, func(ctx context.Context, a *app.App, _ *knowledge.Service) error {
			found, err := callAsOwner[knowledge.Found](ctx, a, "kb_search", map[string]any{
				"query": strings.Join(args, " "), "top_k": *limit, "tags": *tags, "scope": *scope, "min_match": *floor,
			})
			switch {
			case err != nil:
				return err
			case *asJSON:
				return c.printJSON(found)
			case found.Count == 0:
				fmt.Fprintf(c.stderr, "Nothing found in %s.\n", cmp.Or(*scope, "owner or public; --scope names another scope"))
			}
			for i, hit := range found.Results {
				fmt.Fprintf(c.stdout, "%d. %s\n   id %d · %s · %s · %.0f%% matched\n   %s\n\n",
					i+1, oneLine(hit.Title+" "+hit.Source), hit.ID, hit.Scope, day(hit.Date), 100*hit.Matched,
					strings.ReplaceAll(text.Printable(hit.Content), "\n", "\n   "))
			}
			if found.Note != "" {
				fmt.Fprintln(c.stderr, "Note:", text.Printable(found.Note))
			}
			return nil
		})
	}
	return cmd
}

func (c *cli) kbListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List memories and documents, newest first", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions}
	asJSON, scope, tags := jsonFlag(cmd), c.scopeFlag(cmd, "", scopesToRead), c.tagsFlag(cmd, "only what has all of these tags")
	limit := cmd.Flags().IntP("limit", "n", 50, "the most to list, up to 500")
	offset := cmd.Flags().Int("offset", 0, "how many to skip")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.withKnowledge(cmd, func(ctx context.Context, a *app.App, _ *knowledge.Service) error {
			page, err := callAsOwner[knowledge.Page](ctx, a, "kb_list", map[string]any{"limit": *limit, "offset": *offset, "tags": *tags, "scope": *scope})
			switch {
			case err != nil:
				return err
			case *asJSON:
				return c.printJSON(page)
			case len(page.Documents) == 0:
				fmt.Fprintf(c.stderr, "Nothing to list in %s.\n", cmp.Or(*scope, "owner or public; --scope names another scope"))
				return nil
			}
			table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "ID\tUPDATED\tSCOPE\tCHARS\tDOCUMENT") // wide characters would upset any later column
			for _, d := range page.Documents {
				about := strings.Join(append([]string{cmp.Or(d.Title, d.Preview) + " (" + d.Source + ")"}, d.Tags...), " #")
				fmt.Fprintf(table, "%d\t%s\t%s\t%d\t%s\n", d.ID, day(d.Updated), d.Scope, d.Chars, oneLine(about))
			}
			if next := page.Offset + len(page.Documents); next < page.Total {
				fmt.Fprintf(table, "%d more; --offset %d goes on.\n", page.Total-next, next)
			}
			return table.Flush()
		})
	}
	return cmd
}

// report prints an outcome as JSON or in words.
func (c *cli) report(asJSON bool, outcome any, words string) error {
	if asJSON {
		return c.printJSON(outcome)
	}
	_, err := fmt.Fprintln(c.stdout, words)
	return err
}
