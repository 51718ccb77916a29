package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"magpie/internal/app"
)

func (c *cli) storageCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "storage", Short: "Back up magpie's database, or move it to or from PostgreSQL"}
	cmd.AddCommand(c.backupCommand(), c.copyCommand())
	return cmd
}

func (c *cli) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup [FILE]",
		Short: "Write a consistent copy of the SQLite database, also while serving",
		Long: `Write a consistent copy of the SQLite database to a new file, also while magpie is serving.
To restore it, stop magpie and run: magpie storage copy --from FILE --replace`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.withApp(cmd, app.OneShot, func(ctx context.Context, a *app.App) error {
				path := append(args, time.Now().In(a.Config().Location).Format("magpie-20060102-150405.db"))[0]
				if err := a.Store.Backup(ctx, path); err != nil {
					return err
				}
				_, err := fmt.Fprintf(c.stdout, "Wrote %s. It holds every memory, message and token, so keep it private.\n", path)
				return err
			})
		},
	}
}

func (c *cli) copyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "copy",
		Short: "Copy everything between SQLite and PostgreSQL",
		Long: `Copy everything from one database to another, all or nothing, and check the count of every table.
A place is a postgres:// URL, a SQLite file, or "sqlite" for data/magpie.db; the one that is left out is the
database that magpie is set to use. Stop magpie first: what it writes during the copy stays behind.`,
		Example: `  magpie storage copy --to postgres://magpie@db/magpie
  magpie storage copy --from sqlite            # once storage.url is set
  magpie storage copy --to sqlite --replace    # and back`,
		Args: cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	from := cmd.Flags().String("from", "", "the database to read")
	to := cmd.Flags().String("to", "", "the database to write")
	replace := cmd.Flags().Bool("replace", false, "overwrite what the target holds")
	cmd.MarkFlagsOneRequired("from", "to")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.withApp(cmd, app.OneShot, func(ctx context.Context, a *app.App) error {
			bar := c.progress(1, "Copying")
			counts, err := a.CopyStorage(ctx, *from, *to, *replace, func(done, all int64) {
				bar.ChangeMax64(all)
				_ = bar.Set64(done)
			})
			if _ = bar.Finish(); err != nil {
				return err
			}
			var rows int64
			for _, count := range counts {
				rows += count.Rows
			}
			return c.report(*asJSON, counts, fmt.Sprintf("Copied %d rows. All %d tables have as many as the original.", rows, len(counts)))
		})
	}
	return cmd
}
