package store_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"magpie/internal/store"
	"magpie/internal/store/storetest"
	"magpie/internal/tool"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func inFile(t *testing.T) store.Options {
	return store.Options{Path: filepath.Join(t.TempDir(), "magpie.db")}
}

// raw opens a store's database behind its back.
func raw(t *testing.T, opts store.Options) *sql.DB {
	driver, name := "sqlite3", store.SQLiteURI(opts.Path)
	if opts.URL != "" {
		driver, name = "pgx", opts.URL.Reveal()
	}
	db, err := sql.Open(driver, name)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func rowsOf(t *testing.T, db *sql.DB, query string, args ...any) (all [][]any) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query, args...)
	check(t, err)
	defer rows.Close()
	columns, _ := rows.Columns()
	for rows.Next() {
		row, places := make([]any, len(columns)), make([]any, len(columns))
		for i := range row {
			places[i] = &row[i]
		}
		check(t, rows.Scan(places...))
		all = append(all, row)
	}
	check(t, rows.Err())
	return all
}

const tableNames = `SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'migrations'`

// filled returns a SQLite store with awkward rows in every table, whatever tables there are.
// The last row of each is then deleted, so that its counter is ahead of its ids.
func filled(t *testing.T) store.Options {
	opts := inFile(t)
	check(t, storetest.Open(t, opts).Ping(t.Context()))
	db := raw(t, opts)
	for _, table := range rowsOf(t, db, tableNames+` AND name NOT IN ('kb_state', 'sqlite_sequence')`) {
		columns := rowsOf(t, db, `SELECT name, type, "notnull" OR pk FROM pragma_table_info(?)`, table[0])
		var row []any
		for i := range 3 {
			row = nil
			for j, column := range columns {
				value := map[any]any{
					"BIGINT": 1<<40 + 10*i + j, "INTEGER": 7 + i, "BOOLEAN": i == 0,
					"TEXT": fmt.Sprint("喜鹊 🐦 '\\$1\r\n", i, j), "BLOB": []byte{0, 0xff}[:2*min(i, 1)],
				}[column[1]]
				if column[2] == int64(0) && i == 1 {
					value = nil
				}
				row = append(row, value)
			}
			rowsOf(t, db, fmt.Sprintf(`INSERT INTO %s VALUES (?%s)`, table[0], strings.Repeat(", ?", len(row)-1)), row...)
		}
		rowsOf(t, db, fmt.Sprintf(`DELETE FROM %s WHERE %s = ?`, table[0], columns[0][0]), row[0])
	}
	return opts
}

func dump(t *testing.T, opts store.Options) map[any][][]any {
	db, all := raw(t, opts), map[any][][]any{}
	for _, table := range rowsOf(t, db, tableNames) {
		if all[table[0]] = rowsOf(t, db, fmt.Sprintf(`SELECT * FROM %s ORDER BY 1`, table[0])); all[table[0]] == nil {
			t.Errorf("%s is empty", table[0])
		}
	}
	return all
}

func copyStore(t *testing.T, from, to store.Options, replace bool) error {
	var done, all int64
	_, err := storetest.Open(t, from).CopyTo(t.Context(), storetest.Open(t, to), replace, func(d, a int64) { done, all = d, a })
	if err == nil && (done != all || all == 0) {
		t.Errorf("progress ended at %d of %d", done, all)
	}
	return err
}

func TestCopyThereAndBackKeepsEveryRowAndCounter(t *testing.T) {
	home, there, back := filled(t), storetest.Options(t), inFile(t)
	check(t, copyStore(t, home, there, false))
	check(t, copyStore(t, there, back, false))
	if diff := cmp.Diff(dump(t, home), dump(t, back)); diff != "" {
		t.Error(diff)
	}
	if id, err := storetest.Open(t, there).AddReminder(t.Context(), store.Reminder{}, 9); id != 10 {
		t.Errorf("the next id is %d, though 9 was used and deleted (%v)", id, err)
	}
	if err := copyStore(t, home, there, false); tool.CodeOf(err) != tool.Conflict {
		t.Errorf("copying over data gave %v", err)
	}
	check(t, copyStore(t, home, there, true))
	if left, err := storetest.Open(t, there).Reminders(t.Context(), 0, 9); len(left) != 2 {
		t.Errorf("replacing left %v, %v", left, err)
	}
}

func TestCopyThatFailsChangesNothing(t *testing.T) {
	target, foreign := storetest.Options(t), inFile(t)
	s := storetest.Open(t, target)
	check(t, s.SetSetting(t.Context(), "k", "mine"))
	rowsOf(t, raw(t, foreign), `CREATE TABLE documents (id INTEGER)`)
	for _, source := range []store.Options{foreign, storetest.Options(t)} {
		if err := copyStore(t, source, target, true); tool.CodeOf(err) != tool.Invalid {
			t.Errorf("copying what is not a store gave %v", err)
		}
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	if _, err := storetest.Open(t, filled(t)).CopyTo(ctx, s, true, func(_, _ int64) { interrupt() }); err == nil {
		t.Error("an interrupted copy succeeded")
	}
	if got, _, err := s.Setting(t.Context(), "k"); got != "mine" {
		t.Errorf("the target has %q, %v", got, err)
	}
}

func TestCopyLeavesOtherFilesUntouched(t *testing.T) {
	ours, notes, database := filled(t), inFile(t), inFile(t)
	check(t, os.WriteFile(notes.Path, []byte("some notes, and no database"), 0o644))
	rowsOf(t, raw(t, database), `CREATE TABLE documents (id INTEGER)`)
	for _, other := range []store.Options{notes, database} {
		state := func() []any {
			info, err := os.Stat(other.Path)
			check(t, err)
			content, _ := os.ReadFile(other.Path)
			beside, _ := filepath.Glob(other.Path + "*")
			return []any{info.Mode(), content, beside}
		}
		check(t, os.Chmod(other.Path, 0o644))
		before := state()
		for _, err := range []error{copyStore(t, other, ours, true), copyStore(t, ours, other, true)} {
			if tool.CodeOf(err) != tool.Invalid {
				t.Errorf("got %v", err)
			}
		}
		if diff := cmp.Diff(before, state()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestRestoringOnlyReadsTheBackup(t *testing.T) {
	home, backup, restored := filled(t), inFile(t), inFile(t)
	check(t, storetest.Open(t, home).Backup(t.Context(), backup.Path))
	check(t, os.Chmod(backup.Path, 0o444))
	check(t, copyStore(t, backup, restored, false))
	if diff := cmp.Diff(dump(t, home), dump(t, restored)); diff != "" {
		t.Error(diff)
	}
	beside, _ := filepath.Glob(backup.Path + "?*")
	if info, _ := os.Stat(backup.Path); info.Mode().Perm() != 0o444 || beside != nil {
		t.Errorf("the backup has mode %v, and %v beside it", info.Mode(), beside)
	}
}

func TestBackupWhileWritingIsConsistent(t *testing.T) {
	opts := inFile(t)
	writer, backer := storetest.Open(t, opts), storetest.Open(t, opts)
	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stop()
	written := make(chan int64)
	writing.Go(func() {
		// Each transaction changes two tables, which must agree in any snapshot.
		for next := int64(0); writer.AppendEntries(ctx, "c", next, []string{strings.Repeat("x", 5000)}) == nil; {
			next++
			select {
			case written <- next:
			default:
			}
		}
	})
	for range 5 {
		before, backup := <-written, inFile(t)
		check(t, backer.Backup(t.Context(), backup.Path))
		got := rowsOf(t, raw(t, backup), `SELECT next_seq, (SELECT count(*) FROM conversation_entries), integrity_check FROM conversations, pragma_integrity_check`)[0]
		if got[0] != got[1] || got[0].(int64) < before || got[2] != "ok" {
			t.Errorf("after %d writes the backup has %v", before, got)
		}
		if err := backer.Backup(t.Context(), backup.Path); tool.CodeOf(err) != tool.Conflict {
			t.Errorf("overwriting gave %v", err)
		}
		if left, _ := filepath.Glob(filepath.Join(filepath.Dir(backup.Path), ".*")); left != nil {
			t.Errorf("%v were left", left)
		}
		if info, _ := os.Stat(backup.Path); info.Mode().Perm()&0o077 != 0 && os.PathSeparator == '/' {
			t.Errorf("the backup has mode %v", info.Mode())
		}
	}
}
