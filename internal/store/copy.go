package store

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"magpie/internal/tool"
)

// A batch of copied rows ends at whichever of these comes first.
const (
	copyBatchValues = 4000
	copyBatchBytes  = 4 << 20
)

// TableCount is the number of rows in a table.
type TableCount struct {
	Table string `json:"table"`
	Rows  int64  `json:"rows"`
}

type table struct {
	name string
	// serial tables hand out ids from a counter, which a copy must carry over.
	serial bool
}

// tables lists what the migrations create, so that no table can be left out of a copy.
func tables() (all []table) {
	creation := regexp.MustCompile(`CREATE TABLE (\w+) \(\s*(id +BIGSERIAL)?`)
	files, _ := fs.Glob(migrations, "migrations/*.sql")
	for _, file := range files {
		script, _ := migrations.ReadFile(file)
		for _, match := range creation.FindAllSubmatch(script, -1) {
			all = append(all, table{string(match[1]), match[2] != nil})
		}
	}
	return all
}

// CopyTo copies one snapshot of everything to target, in one transaction, and checks that
// every table there has as many rows. A target that holds data is refused unless replace is set.
func (s *Store) CopyTo(ctx context.Context, target *Store, replace bool, progress func(done, all int64)) (counts []TableCount, err error) {
	for _, place := range []*Store{s, target} {
		if file, ok := place.dialect.(sqlite); ok && file.foreign(ctx) {
			return nil, tool.Errorf(tool.Invalid, "%s is damaged or not magpie's database, and was left as it is; "+
				"move a damaged one away first, and for AstrBot-MCP's use 'magpie kb import'", file.path)
		}
	}
	if file, ok := s.dialect.(sqlite); ok && file.isBackup() {
		// Opening it would write to it and beside it, which a read-only disk refuses.
		dir, err := os.MkdirTemp("", "magpie-restore-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		scratch := filepath.Join(dir, filepath.Base(file.path))
		if err := copyFile(scratch, file.path); err != nil {
			return nil, err
		}
		s = New(Options{Path: scratch})
		defer s.Close()
	}
	if err := s.checkInUse(ctx); err != nil {
		return nil, err
	}
	err = s.read(ctx, func(from *txn) error {
		return target.write(ctx, "schema", func(to *txn) error {
			if err := target.dialect.allowIdling(ctx, to); err != nil {
				return err
			}
			if counts, err = countRows(ctx, from); err != nil {
				return err
			}
			if err := makeRoom(ctx, to, replace); err != nil {
				return err
			}
			var done, all int64
			for _, count := range counts {
				all += count.Rows
			}
			for _, t := range tables() {
				if err := copyTable(ctx, from, to, t, func(rows int) { done += int64(rows); progress(done, all) }); err != nil {
					return fmt.Errorf("copy %s: %w", t.name, target.explain(err))
				}
			}
			copied, err := countRows(ctx, to)
			if err == nil && !slices.Equal(copied, counts) {
				err = fmt.Errorf("the copy has %v rows, and the original %v; nothing was changed", copied, counts)
			}
			return err
		})
	})
	return counts, err
}

// checkInUse refuses a database that magpie never wrote. Opening it would make an empty store
// of it, and a copy of that would wipe the target.
func (s *Store) checkInUse(ctx context.Context) error {
	p, err := s.dialect.open(ctx)
	if err != nil {
		return s.explain(err)
	}
	defer p.close()
	err = s.transact(ctx, p, p.reader, nil, func(tx *txn) error {
		_, err := values[int64](ctx, tx, `SELECT last_chunk FROM kb_state`)
		return err
	})
	if err != nil && ctx.Err() == nil && tool.CodeOf(err) == tool.Internal {
		return tool.Errorf(tool.Invalid, "the database to copy is empty or not magpie's, so nothing was changed")
	}
	return err
}

func countRows(ctx context.Context, q querier) (counts []TableCount, err error) {
	for _, t := range tables() {
		rows, _, err := value[int64](ctx, q, `SELECT count(*) FROM `+t.name)
		if err != nil {
			return nil, err
		}
		counts = append(counts, TableCount{t.name, rows})
	}
	return counts, nil
}

// makeRoom empties the target. Without replace it may hold only what starting magpie leaves behind.
func makeRoom(ctx context.Context, to *txn, replace bool) error {
	counts, err := countRows(ctx, to)
	if err != nil {
		return err
	}
	for _, count := range counts {
		incidental := slices.Contains([]string{"settings", "leases", "audit", "audit_minutes", "kb_state", "qq_senders", "console_passes"}, count.Table)
		if count.Rows > 0 && !incidental && !replace {
			return tool.Errorf(tool.Conflict, "the target already holds data (%d rows in %s), and was left as it is; --replace overwrites it", count.Rows, count.Table)
		}
		if _, err := to.exec(ctx, `DELETE FROM `+count.Table); err != nil {
			return err
		}
	}
	return nil
}

func copyTable(ctx context.Context, from, to *txn, t table, copied func(rows int)) error {
	var columns []string
	var batch []any
	size := 0
	flush := func() error {
		if len(batch) == 0 {
			return nil
		}
		err := to.insert(ctx, t.name, columns, batch)
		copied(len(batch) / len(columns))
		batch, size = batch[:0], 0
		return err
	}
	err := from.each(ctx, `SELECT * FROM `+t.name, nil, func(rows *sql.Rows) (err error) {
		if columns == nil {
			if columns, err = rows.Columns(); err != nil {
				return err
			}
		}
		row, places := make([]any, len(columns)), make([]any, len(columns))
		for i := range row {
			places[i] = &row[i]
		}
		if err := rows.Scan(places...); err != nil {
			return err
		}
		for i, v := range row {
			switch v := v.(type) {
			case string:
				size += len(v)
			case []byte:
				if size += len(v); v == nil {
					row[i] = []byte{} // which is not NULL
				}
			}
		}
		if batch = append(batch, row...); len(batch) >= copyBatchValues || size >= copyBatchBytes {
			return flush()
		}
		return nil
	})
	if err == nil {
		err = flush()
	}
	if err != nil || !t.serial {
		return err
	}
	// Ids of deleted rows must not be used again: sends are keyed by them.
	last, err := from.store.dialect.lastID(ctx, from, t.name)
	if err != nil || last == 0 {
		return err
	}
	return to.store.dialect.setLastID(ctx, to, t.name, last)
}
