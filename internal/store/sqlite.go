package store

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/gofrs/flock"
	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/driver"

	"magpie/internal/tool"
)

type sqlite struct{ path string }

func (d sqlite) open(ctx context.Context) (*pools, error) {
	if err := os.MkdirAll(filepath.Dir(d.path), 0o700); err != nil {
		return nil, err
	}
	// Switching a new file to WAL does not wait for other processes, so they take turns here.
	turn := flock.New(d.path + "-lock")
	if _, err := turn.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	defer turn.Close()
	// modeof gives the database and its side files the lock file's private permissions.
	name := SQLiteURI(d.path) + "?modeof=" + strings.ReplaceAll(url.QueryEscape(turn.Path()), "+", "%20") + "&_pragma=busy_timeout(30000)"
	writer, err := driver.Open(name + "&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_pragma=foreign_keys(on)" +
		"&_pragma=secure_delete(on)&_pragma=journal_size_limit(67108864)")
	if err != nil {
		return nil, err
	}
	writer.SetMaxOpenConns(1)
	if err := writer.PingContext(ctx); err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	reader, err := driver.Open(name + "&_pragma=query_only(on)")
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	reader.SetMaxOpenConns(8)
	reader.SetMaxIdleConns(8)
	reader.SetConnMaxIdleTime(time.Minute)
	return &pools{writer: writer, reader: reader, prepared: &sync.Map{}}, nil
}

// foreign reports whether the file holds anything but a store, without touching it.
// Opening it as a store would change its permissions and its journal mode.
func (d sqlite) foreign(ctx context.Context) bool {
	db, err := driver.Open(SQLiteURI(d.path) + "?mode=ro&immutable=1")
	if err != nil {
		return false
	}
	defer db.Close()
	var others bool
	err = db.QueryRowContext(ctx, `SELECT count(*) > 0 AND sum(name = 'kb_state') = 0 FROM sqlite_schema`).Scan(&others)
	return others || errors.Is(err, sqlite3.NOTADB)
}

// isBackup reports whether the file stands alone, as one that no magpie has opened there does.
func (d sqlite) isBackup() bool {
	exists := func(suffix string) bool {
		_, err := os.Stat(d.path + suffix)
		return err == nil
	}
	return exists("") && !exists("-lock") && !exists("-wal")
}

// SQLiteURI is the "file:" URI of path, to which parameters can be added after "?".
func SQLiteURI(path string) string {
	return "file:" + strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23").Replace(filepath.ToSlash(path))
}

var (
	anyOfList   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`= ANY\((\$\d+)\)`) })
	sqliteWords = sync.OnceValue(func() *strings.Replacer {
		return strings.NewReplacer(
			"$", "?", // SQLite numbers $1 by its first appearance, and ?1 by its number
			"BIGSERIAL PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT",
			"BIGINT PRIMARY KEY", "INTEGER PRIMARY KEY",
			"BYTEA", "BLOB",
			" FOR SHARE", "",
			"/*sqlite:", "", ":sqlite*/", "", // for what only SQLite should see, such as WITHOUT ROWID
		)
	})
)

func (sqlite) rewrite(query string) string {
	if strings.Contains(query, "= ANY(") {
		query = anyOfList().ReplaceAllString(query, "IN (SELECT value FROM json_each($1))")
	}
	return sqliteWords().Replace(query)
}

func (sqlite) bindList(list any) any {
	encoded, _ := tool.Marshal(list) // integers and strings always encode
	return string(encoded)
}

// lock has nothing to do: SQLite has one writer at a time.
func (sqlite) lock(context.Context, *txn, string) error { return nil }

func (sqlite) now(context.Context, querier) (int64, error) { return time.Now().UnixMilli(), nil }

func (sqlite) allowIdling(context.Context, *txn) error { return nil }

func (sqlite) lastID(ctx context.Context, tx *txn, table string) (int64, error) {
	id, _, err := value[int64](ctx, tx, `SELECT seq FROM sqlite_sequence WHERE name = $1`, table)
	return id, err
}

func (sqlite) setLastID(ctx context.Context, tx *txn, table string, id int64) error {
	_, err := tx.exec(ctx, `DELETE FROM sqlite_sequence WHERE name = $1`, table)
	if err == nil {
		_, err = tx.exec(ctx, `INSERT INTO sqlite_sequence (name, seq) VALUES ($1, $2)`, table, id)
	}
	return err
}

func (d sqlite) commit(ctx context.Context, tx *txn) error {
	if err := tx.tx.Commit(); err != nil {
		return err
	}
	for _, topic := range tx.topics {
		d.announce(ctx, tx.store, topic)
	}
	return nil
}

// hintDir has a file for each topic. Writing to one wakes the processes that watch the folder.
func (d sqlite) hintDir() string { return d.path + "-hints" }

func (d sqlite) announce(_ context.Context, _ *Store, topic string) {
	// The folder is missing until some process listens.
	if file, err := os.OpenFile(filepath.Join(d.hintDir(), url.QueryEscape(topic)), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		_, _ = file.WriteString("!")
		_ = file.Close()
	}
}

func (d sqlite) listen(ctx context.Context, ready func(), heard func(string)) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer watcher.Close()
	if err := errors.Join(os.MkdirAll(d.hintDir(), 0o700), watcher.Add(d.hintDir())); err != nil {
		return err
	}
	for ready(); ; {
		select {
		case event := <-watcher.Events:
			if event.Name == d.hintDir() {
				return errors.New("the folder of hints was removed")
			}
			if topic, err := url.QueryUnescape(filepath.Base(event.Name)); err == nil {
				heard(topic)
			}
		case err := <-watcher.Errors:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (d sqlite) explain(err error) *tool.Error {
	_, unwritable := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, sqlite3.FULL):
		return tool.Errorf(tool.Unavailable, "the disk that holds %s is full, so nothing was saved; free some space and try again", d.path)
	case errors.Is(err, sqlite3.BUSY):
		return tool.Errorf(tool.Unavailable, "another program has kept %s locked for 30 seconds; close it or try again", d.path)
	case errors.Is(err, sqlite3.CORRUPT), errors.Is(err, sqlite3.NOTADB):
		return tool.Errorf(tool.Unavailable, "%s is damaged; move it away, then restore a backup or start afresh", d.path)
	case unwritable, errors.Is(err, sqlite3.READONLY), errors.Is(err, sqlite3.CANTOPEN), errors.Is(err, sqlite3.IOERR):
		return tool.Errorf(tool.Unavailable, "cannot use %s (%w); check that its folder can be written and has space", d.path, err)
	}
	return nil
}
