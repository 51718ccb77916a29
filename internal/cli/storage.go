package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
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
	cmd := &cobra.Command{
		Use:   "backup [FILE_OR_FOLDER]",
		Short: "Write a consistent copy of the SQLite database, also while serving",
		Long: `Write a consistent copy of the SQLite database to a new file, also while magpie is serving.
In a folder, by default the current one, the file is named after the time.
To restore it, stop magpie and run: magpie storage copy --from FILE --replace`,
		Args: cobra.MaximumNArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.withApp(cmd, app.OneShot, func(ctx context.Context, a *app.App) error {
			path := append(args, ".")[0]
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				path = filepath.Join(path, time.Now().In(a.Config().Location).Format("magpie-20060102-150405.db"))
			}
			if err := a.Store.Backup(ctx, path); err != nil {
				return err
			}
			return c.report(*asJSON, map[string]string{"path": path}, "Wrote "+path+". It holds every memory, message and token, so keep it private.")
		})
	}
	return cmd
}

func (c *cli) copyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "copy",
		Short: "Copy everything between SQLite and PostgreSQL",
		Long: `Copy everything from one database to another, all or nothing, and check the count of every table.
A place is a postgres:// URL, a SQLite FILE.db, or "sqlite" for data/magpie.db; the one that is left out is the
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
