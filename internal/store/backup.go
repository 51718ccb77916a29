package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ncruces/go-sqlite3/driver"

	"magpie/internal/tool"
)

// Backup writes a consistent copy of the SQLite database to a new, private file.
// Writers in any process carry on meanwhile.
func (s *Store) Backup(ctx context.Context, path string) error {
	if s.Shared() {
		return tool.Errorf(tool.Invalid, "the data is in PostgreSQL; use pg_dump, or 'magpie storage copy --to FILE'")
	}
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return tool.Errorf(tool.Conflict, "%s already exists and was left as it is; name a new file", path)
	}
	p, err := s.open(ctx)
	if err != nil {
		return err
	}
	// Under another name until it is whole, so that no half backup can be taken for one.
	partial, err := os.CreateTemp(filepath.Dir(path), ".magpie-backup-*")
	if err != nil {
		return tool.Errorf(tool.Unavailable, "cannot write in the folder %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	defer os.Remove(partial.Name())
	if err := partial.Close(); err != nil {
		return err
	}
	conn, err := p.reader.Conn(ctx)
	if err != nil {
		return s.explain(err)
	}
	defer conn.Close()
	err = conn.Raw(func(raw any) error { return raw.(driver.Conn).Raw().Backup("main", SQLiteURI(partial.Name())) })
	if err != nil {
		return tool.Errorf(tool.Unavailable, "cannot write %s: %w", path, err)
	}
	return os.Rename(partial.Name(), path)
}
