package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"magpie/internal/app"
	"magpie/internal/kb"
	"magpie/internal/tool"
	"magpie/internal/tools/knowledge"
)

func (c *cli) kbForgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget [ID_SOURCE_OR_PATH...]",
		Short: "Delete documents, or erase all that a scope holds",
		Example: `  magpie kb forget 12                    delete one document
  magpie kb forget ./notes --yes         delete what was learnt from a folder
  magpie kb forget --scope user:qq:123   erase a person from text, index and vectors`,
	}
	asJSON, scope := jsonFlag(cmd), c.scopeFlag(cmd, "", "the scope to erase, or to look for the documents in")
	sure := cmd.Flags().Bool("yes", false, "needed for several documents of one path, or the whole of owner or public")
	cmd.RunE = func(cmd *cobra.Command, keys []string) error {
		switch {
		case len(keys) == 0 && *scope == "":
			return usagef("name the documents to delete, or a --scope to erase")
		case len(keys) == 0 && !*sure && (*scope == tool.OwnerScope || *scope == tool.PublicScope):
			return usagef("this would erase everything in %s for good; add --yes if you mean it", *scope)
		}
		return c.withKnowledge(cmd, func(ctx context.Context, a *app.App, service *knowledge.Service) error {
			if len(keys) == 0 {
				return c.erase(ctx, service, *scope, *asJSON)
			}
			forget := func(key string) error {
				gone, err := callAsOwner[knowledge.Deleted](ctx, a, "kb_delete", map[string]any{"key": key, "scope": *scope})
				if err != nil {
					return err
				}
				return c.report(*asJSON, gone, fmt.Sprintf("Deleted %d (%s) from %s.", gone.ID, oneLine(gone.Source), gone.Scope))
			}
			for _, key := range keys {
				err := forget(key)
				if tool.CodeOf(err) == tool.NotFound {
					docs, failed := service.LearntFrom(ctx, *scope, key)
					if len(docs) > 1 && !*sure {
						return usagef("%d documents were learnt from %s; add --yes to delete them all", len(docs), key)
					}
					if failed != nil || len(docs) > 0 {
						err = failed
					}
					for _, doc := range docs {
						err = cmp.Or(err, forget(kb.IDKey(doc.ID)))
					}
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return cmd
}

func (c *cli) erase(ctx context.Context, service *knowledge.Service, scope string, asJSON bool) error {
	erased, err := service.Base.Forget(ctx, scope)
	if err == nil {
		err = service.Base.Tidy(ctx)
	}
	if err != nil {
		return err
	}
	said := fmt.Sprintf("Erased %s of %s from text, index and vectors.", counted(erased, "document"), scope)
	if erased == 0 {
		said = fmt.Sprintf(`%s holds nothing. To list the scopes: magpie call kb_stats "scope=*"`, scope)
	}
	return c.report(asJSON, map[string]any{"scope": scope, "erased": erased}, said)
}
