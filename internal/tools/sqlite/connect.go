package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
	"github.com/ncruces/go-sqlite3/vfs"

	"magpie/internal/tool"
)

const (
	maxValue = 32 << 20
	maxSQL   = 4 << 20
	busyWait = 5 * time.Second
)

// session is one call's connection.
type session struct {
	*sqlite3.Conn
	guard
	database string // its name in the sandbox
}

// withSession runs use on the database that name stands for, within the time limit.
func withSession[Out any](ctx context.Context, s *Service, name string, write bool, use func(*session) (Out, error)) (out Out, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	select {
	case s.slots <- struct{}{}:
	case <-ctx.Done():
		return out, s.stopped(ctx)
	}
	var result Out
	done := make(chan error, 1)
	go func() {
		defer func() { <-s.slots }()
		done <- s.connect(ctx, name, write, func(db *session) (err error) {
			result, err = use(db)
			return err
		})
	}()
	// SQLite looks at the deadline between steps, and one function call on a huge value is one
	// step. A reader need not wait for that, but a writer must learn whether it committed.
	abandon := ctx.Done()
	if write {
		abandon = nil
	}
	select {
	case err = <-done:
		if err != nil && ctx.Err() != nil {
			err = s.stopped(ctx)
		}
		return result, err
	case <-abandon:
		return out, s.stopped(ctx)
	}
}

func (s *Service) stopped(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return tool.Errorf(tool.Cancelled, "the statement was cancelled and changed nothing")
	}
	return tool.Errorf(tool.Timeout, "the statement was stopped after %s (services.sqlite.timeout) and changed nothing; narrow it or add a LIMIT", s.Timeout)
}

func (s *Service) connect(ctx context.Context, name string, write bool, use func(*session) error) (err error) {
	defer func() {
		switch cause := recover(); {
		case cause == nil:
		case strings.Contains(fmt.Sprint(cause), "out of memory"): // the driver's way of saying so
			err = tool.Errorf(tool.TooLarge, "the statement needs more than 256 MiB of memory and changed nothing; narrow it or add a LIMIT")
		default:
			err = fmt.Errorf("SQLite failed: %v", cause)
		}
	}()
	db := &session{write: write}
	if db.database, err = s.find(ctx, name, write); err != nil {
		return err
	}
	file, checked, err := s.Root.Resolve(db.database, write)
	if err != nil {
		return err
	}
	flags := sqlite3.OPEN_READONLY
	if write {
		flags = sqlite3.OPEN_READWRITE
	}
	if db.Conn, err = sqlite3.OpenFlags(file, flags); err != nil {
		return db.explain(err)
	}
	defer db.Close() // rolls back what was not committed
	if !db.isOpenOn(checked) {
		return tool.Errorf(tool.Conflict, "%q was replaced while it was being opened; try again", db.database)
	}
	db.SetInterrupt(ctx)
	if err = db.restrict(); err == nil {
		err = use(db)
	}
	return db.explain(err)
}

// find lets a name leave out its extension. For a writer it creates a missing database.
func (s *Service) find(ctx context.Context, name string, create bool) (string, error) {
	name, err := s.Root.Clean(name)
	if err != nil {
		return "", err
	}
	for _, extension := range []string{"", ".db", ".sqlite", ".sqlite3"} {
		if info, err := s.Root.Stat(name + extension); !errors.Is(err, fs.ErrNotExist) && (err != nil || !info.IsDir() || name == ".") {
			return name + extension, err
		}
	}
	if !create {
		return "", tool.Errorf(tool.NotFound, "there is no database %q; sqlite_list_databases shows the names", name)
	}
	if path.Ext(name) == "" {
		name += ".db"
	}
	if err := s.Root.Create(ctx, name, nil); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return name, nil
}

// isOpenOn reports whether SQLite, which goes by path, has opened the file that was checked.
func (db *session) isOpenOn(checked fs.FileInfo) bool {
	handle, _ := db.FileControl("main", sqlite3.FCNTL_FILE_POINTER)
	if wrapper, ok := handle.(vfs.FileUnwrap); ok {
		handle = wrapper.Unwrap()
	}
	file, ok := handle.(interface{ Stat() (fs.FileInfo, error) })
	if !ok {
		return false
	}
	opened, err := file.Stat()
	return err == nil && os.SameFile(opened, checked)
}

func (db *session) restrict() error {
	db.Limit(sqlite3.LIMIT_LENGTH, maxValue)
	db.Limit(sqlite3.LIMIT_SQL_LENGTH, maxSQL)
	db.Limit(sqlite3.LIMIT_LIKE_PATTERN_LENGTH, 1000)
	_, err := db.Config(sqlite3.DBCONFIG_DEFENSIVE, true)
	// Sorting in memory keeps a runaway statement from filling the disk with temporary files.
	return cmp.Or(err, db.BusyTimeout(busyWait), fts5.Register(db.Conn), db.Exec("PRAGMA temp_store=memory"), db.SetAuthorizer(db.authorize))
}

// explain words SQLite's failures. Its own message is kept, since models know them well.
func (db *session) explain(err error) error {
	var code sqlite3.ErrorCode
	if !errors.As(err, &code) {
		return err
	}
	message := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "sqlite3: "), "SQL logic error: ")
	switch {
	case db.refusal != nil:
		return db.refusal
	case code == sqlite3.NOTADB:
		return tool.Errorf(tool.Unreadable, "%q is not a SQLite database, or is encrypted; sqlite_list_databases shows those that are", db.database)
	case code == sqlite3.CORRUPT:
		return tool.Errorf(tool.Unreadable, "%q is damaged (%s); restore it from a backup", db.database, message)
	case code == sqlite3.BUSY, code == sqlite3.LOCKED:
		return tool.Errorf(tool.Conflict, "%q is locked by another program; try again", db.database)
	case code == sqlite3.TOOBIG:
		return tool.Errorf(tool.TooLarge, "a value is longer than %d MiB or the SQL longer than %d MiB; work on less at a time", maxValue>>20, maxSQL>>20)
	case code == sqlite3.CONSTRAINT:
		return tool.Errorf(tool.Conflict, "%.500s; nothing was changed", message)
	case errors.Is(err, sqlite3.READONLY_ROLLBACK):
		return tool.Errorf(tool.Unavailable, "a writer of %q crashed, and the database must be opened for writing once to recover; use sqlite_execute or that program", db.database)
	case code == sqlite3.READONLY, code == sqlite3.CANTOPEN, code == sqlite3.IOERR, code == sqlite3.FULL:
		return tool.Errorf(tool.Unavailable, "%q: %s; check the disk and the permissions of the file and its folder", db.database, message)
	case strings.HasPrefix(message, "no such table"), strings.HasPrefix(message, "no such column"):
		return tool.Errorf(tool.Invalid, "%.500s; sqlite_list_tables and sqlite_describe show the names", message)
	case strings.HasPrefix(message, "no such collation sequence"):
		// A stand-in would search that program's indexes in the wrong order, and miss rows.
		return tool.Errorf(tool.Invalid, "%.500s; only the program that made the database has it, so put NOT INDEXED after the table's name and COLLATE BINARY after a column that is compared or sorted", message)
	}
	return tool.Errorf(tool.Invalid, "%.500s", message)
}
