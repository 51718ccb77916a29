package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ncruces/go-sqlite3/driver"

	"magpie/internal/tool"
)

// PredecessorDocument is a document as AstrBot-MCP stores and exports it.
type PredecessorDocument struct {
	ID      int64  `json:"id"`
	Source  string `json:"source"`
	Title   string `json:"title"`
	Content string `json:"content"`
	// Tags is joined by commas.
	Tags    string `json:"tags"`
	Hash    string `json:"content_hash"`
	Created string `json:"created_at"`
	Updated string `json:"updated_at"`
}

// ReadPredecessor visits the documents in an AstrBot-MCP database, in order. It reads a copy,
// since even a reader leaves files beside a database in WAL mode.
func ReadPredecessor(ctx context.Context, path string, visit func(PredecessorDocument) error) error {
	dir, err := os.MkdirTemp("", "magpie-import-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	copied := filepath.Join(dir, "knowledge.db")
	// The log first: if it is emptied meanwhile, the database has what it held.
	if err := copyFile(copied+"-wal", path+"-wal"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := copyFile(copied, path); err != nil {
		return err
	}
	db, err := driver.Open(SQLiteURI(copied))
	if err != nil {
		return err
	}
	defer db.Close()
	rows, err := db.QueryContext(ctx, `SELECT id, source, title, content, tags, created_at, updated_at FROM kb_docs ORDER BY id`)
	if err != nil {
		return notPredecessor(err)
	}
	defer rows.Close()
	for rows.Next() {
		var d PredecessorDocument
		if err := rows.Scan(&d.ID, &d.Source, &d.Title, &d.Content, &d.Tags, &d.Created, &d.Updated); err != nil {
			return notPredecessor(err)
		}
		if err := visit(d); err != nil {
			return err
		}
	}
	return notPredecessor(rows.Err())
}

func notPredecessor(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return tool.Errorf(tool.Unreadable, "it is damaged, or not AstrBot-MCP's knowledge.db (%w)", err)
}

func copyFile(to, from string) error {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Close())
}
