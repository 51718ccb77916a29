package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"magpie/internal/app"
	"magpie/internal/kb"
	"magpie/internal/tools/knowledge"
)

func (c *cli) kbImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Import an export, AstrBot-MCP's database or JSON Lines",
		Long: `Import an export of magpie or AstrBot-MCP, AstrBot-MCP's knowledge.db, or JSON Lines of
{"id","title","text"}, where id becomes the source. Nothing is stored of a file that has a fault.`,
		Args: cobra.MinimumNArgs(1),
	}
	asJSON, tags, encoding := jsonFlag(cmd), c.tagsFlag(cmd, "tags to add to each document"), encodingFlag(cmd)
	scope := c.scopeFlag(cmd, "", "who may read it: owner, public, user:ID or group:ID (default: as exported, or owner)")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		return c.withKnowledge(cmd, func(ctx context.Context, _ *app.App, service *knowledge.Service) error {
			for _, path := range paths {
				if err := c.importFile(ctx, service.Base, kb.Import{Path: path, Encoding: *encoding, Scope: *scope, Tags: *tags}, *asJSON); err != nil {
					return err
				}
			}
			c.embed(ctx, service)
			return nil
		})
	}
	return cmd
}

func (c *cli) importFile(ctx context.Context, base *kb.Base, in kb.Import, asJSON bool) error {
	info, err := os.Stat(in.Path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return usagef("%s is not a file; 'magpie kb add' learns a folder", in.Path)
	}
	bar := c.progress(info.Size()+1, "Importing") // the index is stored after the last byte
	in.Progress = func(bytes int64) { _ = bar.Set64(min(bytes, info.Size())) }
	n, err := base.Import(ctx, in)
	_ = bar.Finish()
	if stored := n.Created + n.Updated; err != nil && stored > 0 {
		return fmt.Errorf("%s was imported in part; run it again to go on: %w", in.Path, err)
	} else if err != nil {
		return fmt.Errorf("%s was not imported: %w", in.Path, err)
	}
	lines := []string{fmt.Sprintf("%d added, %d updated, %d unchanged (%s written).", n.Created, n.Updated, n.Unchanged, counted(n.Chunks, "chunk"))}
	if n.Older > 0 {
		lines = append(lines, fmt.Sprintf("Left out %s of which the knowledge base has a newer text.", counted(n.Older, "document")))
	}
	if n.Empty > 0 {
		lines = append(lines, fmt.Sprintf("Left out %s with no text.", counted(n.Empty, "record")))
	}
	const mostScopes = 10
	for _, scope := range n.Scopes[:min(len(n.Scopes), mostScopes)] {
		lines = append(lines, scopeLine(scope))
	}
	if len(n.Scopes) > mostScopes {
		lines = append(lines, fmt.Sprintf("And %d more scopes; --json lists them all.", len(n.Scopes)-mostScopes))
	}
	return c.report(asJSON, n, strings.Join(lines, "\n"))
}

func (c *cli) kbExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [FILE.json]",
		Short: "Write the knowledge base as JSON, to a file or standard output",
		Long:  "Write the knowledge base as JSON, to a file or standard output.\nNo file is overwritten but an earlier export.",
		Args:  cobra.MaximumNArgs(1),
	}
	asJSON, scope := jsonFlag(cmd), c.scopeFlag(cmd, kb.AllScopes, "owner, public, user:ID, group:ID, or * for all")
	embeddings := cmd.Flags().Bool("embeddings", false, "include the vectors, so that an import need not make them again")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.withKnowledge(cmd, func(ctx context.Context, _ *app.App, service *knowledge.Service) error {
			if len(args) == 0 || args[0] == "-" {
				_, err := service.Base.Export(ctx, c.stdout, []string{*scope}, *embeddings)
				return err
			}
			out, err := service.ExportFile(ctx, args[0], []string{*scope}, *embeddings)
			if err != nil {
				return err
			}
			return c.report(*asJSON, out, fmt.Sprintf("Exported %s to %s.", counted(out.Documents, "document"), out.Path))
		})
	}
	return cmd
}
