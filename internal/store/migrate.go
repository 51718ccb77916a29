package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"magpie/internal/tool"
)

// migrations holds the schema, in files that run once each, in the order of their names.
// They are written for PostgreSQL; each dialect's rewrite adapts them.
//
//go:embed migrations/*.sql
var migrations embed.FS

// migrate brings the schema up to date in one transaction, so that processes that start
// together wait for the first, and a crash leaves the old schema whole.
func (s *Store) migrate(ctx context.Context, p *pools) error {
	files, _ := fs.Glob(migrations, "migrations/*.sql")
	// The usual start finds nothing to do, and should not wait for a writer to learn that.
	var current bool
	err := s.transact(ctx, p, p.reader, nil, func(tx *txn) error {
		pending, err := pendingOf(ctx, tx, files)
		current = err == nil && len(pending) == 0
		return err
	})
	if current || tool.CodeOf(err) == tool.Unavailable {
		return err
	}
	err = s.writeTo(ctx, p, "schema", func(tx *txn) error {
		if _, err := tx.exec(ctx, `CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY)`); err != nil {
			return err
		}
		pending, err := pendingOf(ctx, tx, files)
		if err != nil {
			return err
		}
		for _, file := range pending {
			script, _ := migrations.ReadFile(file)
			if _, err := tx.tx.ExecContext(ctx, s.dialect.rewrite(string(script))); err != nil {
				return fmt.Errorf("run %s: %w", file, err)
			}
			if _, err := tx.exec(ctx, `INSERT INTO migrations (name) VALUES ($1)`, path.Base(file)); err != nil {
				return err
			}
		}
		return nil
	})
	if tool.CodeOf(err) == tool.Internal && ctx.Err() == nil {
		return tool.Errorf(tool.Unavailable, "cannot make magpie's tables (%w); if the database holds another program's, give magpie one of its own", err)
	}
	return err
}

func pendingOf(ctx context.Context, tx *txn, files []string) ([]string, error) {
	done, err := values[string](ctx, tx, `SELECT name FROM migrations`)
	if err != nil {
		return nil, err
	}
	pending := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return slices.Contains(done, path.Base(file)) })
	if len(done)+len(pending) > len(files) {
		return nil, tool.Errorf(tool.Unavailable, "the database was written by a newer magpie; upgrade this one")
	}
	return pending, nil
}
