package sqlite

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"magpie/internal/text"
	"magpie/internal/tool"
)

type executeIn struct {
	Database string           `json:"database"`
	SQL      string           `json:"sql"`
	Params   []jsontext.Value `json:"params,omitempty"`
}

type queryIn struct {
	executeIn
	MaxRows int `json:"max_rows,omitempty" range:"1,5000"`
}

type queryOut struct {
	Database string `json:"database"`
	SQL      string `json:"sql"`
	Table
}

func (s *Service) query(ctx context.Context, in queryIn) (queryOut, error) {
	maxRows := s.MaxRows
	if in.MaxRows > 0 {
		maxRows = min(in.MaxRows, s.MaxRows)
	}
	return withSession(ctx, s, in.Database, false, func(db *session) (out queryOut, err error) {
		stmt, rest, err := db.next(in.SQL)
		if err != nil {
			return out, err
		}
		if stmt == nil {
			return out, errNoStatement()
		}
		defer stmt.Close()
		if !stmt.ReadOnly() && !db.setsUp { // SQLite counts asking for journal_mode as writing
			return out, tool.Errorf(tool.Denied, "sqlite_query only reads; changes go through sqlite_execute, which needs services.sqlite.allow_write")
		}
		if second, _, err := db.next(rest); second != nil || err != nil {
			second.Close()
			return out, tool.Errorf(tool.Invalid, "sqlite_query runs one statement; send them one at a time")
		}
		unused, err := bind(stmt, in.Params)
		if err != nil || len(unused) > 0 {
			return out, cmp.Or(err, errParamCount())
		}
		out = queryOut{db.database, echo(in.SQL), s.readRows(stmt, maxRows)}
		return out, stmt.Err()
	})
}

type executeOut struct {
	Database  string `json:"database"`
	SQL       string `json:"sql"`
	RowCount  int64  `json:"row_count"`
	LastRowID int64  `json:"last_row_id"`
	// Returned holds the rows of the last statement that has any, as with RETURNING.
	Returned *Table `json:"returned,omitzero"`
}

func (s *Service) execute(ctx context.Context, in executeIn) (executeOut, error) {
	return withSession(ctx, s, in.Database, true, func(db *session) (executeOut, error) {
		out := executeOut{Database: db.database, SQL: echo(in.SQL)}
		if strings.EqualFold(strings.Trim(in.SQL, "; \t\r\n"), "VACUUM") {
			return out, db.own("PRAGMA temp_store=file; VACUUM") // it attaches a temporary copy
		}
		err := s.runScript(db, in, &out)
		out.LastRowID = db.LastInsertRowID()
		return out, err
	})
}

// runScript commits all statements or none. The pragmas that work only outside a transaction
// run before it, if they come first.
func (s *Service) runScript(db *session, in executeIn, out *executeOut) error {
	params, count := in.Params, 0
	for rest := in.SQL; ; count++ {
		stmt, tail, err := db.next(rest)
		if err != nil {
			return err
		}
		if stmt == nil {
			break
		}
		if params, err = bind(stmt, params); err == nil {
			err = s.runStatement(db, stmt, out)
		}
		stmt.Close()
		if rest = tail; err != nil {
			return err
		}
	}
	switch {
	case count == 0:
		return errNoStatement()
	case len(params) > 0:
		return errParamCount()
	case db.scriptBegan:
		return tool.Errorf(tool.Invalid, "a transaction cannot outlast the call, so nothing was changed; send all of its statements at once")
	case db.inTransaction:
		return db.own("COMMIT")
	}
	return nil
}

func (s *Service) runStatement(db *session, stmt *sqlite3.Stmt, out *executeOut) error {
	if !db.inTransaction && !db.setsUp {
		if err := db.own("BEGIN IMMEDIATE"); err != nil {
			return err
		}
		db.inTransaction = true
	}
	before := db.TotalChanges()
	if stmt.ColumnCount() == 0 {
		if err := stmt.Exec(); err != nil {
			return err
		}
	} else {
		// With RETURNING, the first step makes all changes, so rows may be left unread.
		out.Returned = new(s.readRows(stmt, s.MaxRows))
		if err := cmp.Or(stmt.Err(), stmt.Reset()); err != nil {
			return err
		}
	}
	if db.TotalChanges() != before { // else Changes still tells of an earlier statement
		out.RowCount += db.Changes()
	}
	return nil
}

// next compiles the first statement of sql. It is nil if only comments are left.
func (db *session) next(sql string) (stmt *sqlite3.Stmt, rest string, err error) {
	// The driver copies all that it is given, so a long script goes in a piece at a time.
	// A piece is enough if its first statement ends before it does.
	for size := 4 << 10; ; size *= 4 {
		piece := sql
		if end := strings.IndexByte(sql[min(size, len(sql)):], ';'); end >= 0 {
			piece = sql[:size+end+1]
		}
		if strings.Contains(piece, "\x00") {
			return nil, "", tool.Errorf(tool.Invalid, "the SQL holds a NUL character; pass such values in params")
		}
		db.setsUp = false
		stmt, rest, err = db.Prepare(piece)
		if rest != "" || len(piece) == len(sql) {
			return stmt, sql[len(piece)-len(rest):], err
		}
		stmt.Close()
	}
}

// own runs a statement of ours, which the guard would refuse the caller.
func (db *session) own(sql string) error {
	db.trusted = true
	defer func() { db.trusted = false }()
	return db.Exec(sql)
}

// echo keeps a long script from being sent back whole.
func echo(sql string) string {
	if start, cut := text.CutBytes(sql, 2000); cut {
		return start + "…"
	}
	return sql
}

func errNoStatement() error { return tool.Errorf(tool.Invalid, "sql holds no statement") }
