package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const kbArea = "kb"

// KB is the part of the store that holds the knowledge base.
type KB struct{ store *Store }

// KB returns the knowledge base's part of the store.
func (s *Store) KB() KB { return KB{s} }

// KBState is what a reader compares to learn whether anything has changed.
type KBState struct {
	// Change counts transactions. Layout counts those after which readers must look again at
	// what they hold in memory, such as one that replaces a segment.
	Change, Layout int64
	// The last ids that were given out.
	LastDocument, LastChunk, LastVector int64
	// Backlog weighs the chunks that no segment covers.
	Backlog int64
	// Erasure is the change that last erased a scope, until no trace of it is left.
	Erasure int64
}

const kbStateColumns = "change, layout, last_document, last_chunk, last_vector, backlog, erasure"

func kbStateFields(s *KBState) []any {
	return []any{&s.Change, &s.Layout, &s.LastDocument, &s.LastChunk, &s.LastVector, &s.Backlog, &s.Erasure}
}

// State returns the state after the last commit.
func (k KB) State(ctx context.Context) (KBState, error) {
	state, _, err := one(ctx, k.store, kbStateFields, `SELECT `+kbStateColumns+` FROM kb_state`)
	return state, err
}

// KBTx is a transaction on the knowledge base. They run one at a time, across all processes,
// so whoever sees a change number or an id also sees all lower ones.
type KBTx struct {
	tx *txn
	// State is saved with the transaction.
	State KBState
}

// Change runs fn in a transaction, and returns the state that it left.
func (k KB) Change(ctx context.Context, fn func(*KBTx) error) (KBState, error) {
	var t KBTx
	err := k.store.write(ctx, kbArea, func(tx *txn) (err error) {
		t.tx = tx
		t.State, _, err = one(ctx, tx, kbStateFields, `UPDATE kb_state SET change = change + 1 RETURNING `+kbStateColumns)
		if err != nil {
			return err
		}
		if err := fn(&t); err != nil {
			return err
		}
		s := t.State
		return t.exec(ctx, `UPDATE kb_state SET layout = $1, last_document = $2, last_chunk = $3, last_vector = $4, backlog = $5, erasure = $6`,
			s.Layout, s.LastDocument, s.LastChunk, s.LastVector, s.Backlog, s.Erasure)
	})
	return t.State, err
}

func (t *KBTx) exec(ctx context.Context, query string, args ...any) error {
	_, err := t.tx.exec(ctx, query, args...)
	return err
}

// insert adds any number of rows, whose values args holds row after row.
func (t *KBTx) insert(ctx context.Context, table, columns string, args []any) error {
	names := strings.Split(columns, ", ")
	for batch := range slices.Chunk(args, 100*len(names)) {
		if err := t.tx.insert(ctx, table, names, batch); err != nil {
			return err
		}
	}
	return nil
}

// Size is the number of bytes that the whole database takes.
func (k KB) Size(ctx context.Context) (int64, error) {
	query := `SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`
	if k.store.Shared() {
		query = `SELECT pg_database_size(current_database())`
	}
	size, _, err := value[int64](ctx, k.store, query)
	return size, err
}

// Scrub clears SQLite's log, where deleted text lingers, and reports false if a reader was in
// the way. The database itself is overwritten on deletion. PostgreSQL's files are its owner's care.
func (k KB) Scrub(ctx context.Context) (bool, error) {
	p, err := k.store.open(ctx)
	if err != nil || k.store.Shared() {
		return true, err
	}
	conn, err := p.writer.Conn(ctx)
	if err != nil {
		return false, k.store.explain(err)
	}
	defer conn.Close()
	// Writers wait for as long as the checkpoint waits for readers.
	var patience, busy, ignored int
	if err := conn.QueryRowContext(ctx, `PRAGMA busy_timeout`).Scan(&patience); err != nil {
		return false, k.store.explain(err)
	}
	defer conn.ExecContext(context.WithoutCancel(ctx), fmt.Sprintf(`PRAGMA busy_timeout = %d`, patience)) //nolint:errcheck // it touches no file
	if _, err = conn.ExecContext(ctx, `PRAGMA busy_timeout = 2000`); err == nil {
		err = conn.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &ignored, &ignored)
	}
	return busy == 0, k.store.explain(err)
}

// AllScopes, among the scopes to read, stands for every one.
const AllScopes = "*"

// conditions builds a WHERE clause and its arguments.
type conditions struct {
	clauses []string
	args    []any
}

// arg adds an argument and returns its placeholder.
func (c *conditions) arg(v any) string {
	c.args = append(c.args, v)
	return fmt.Sprintf("$%d", len(c.args))
}

func (c *conditions) and(clause string) { c.clauses = append(c.clauses, clause) }

func (c *conditions) String() string { return " WHERE " + strings.Join(c.clauses, " AND ") }

// visible selects the rows d that are in scopes and outlive now.
func visible(scopes []string, now int64) *conditions {
	c := &conditions{}
	c.and("(d.expires_at = 0 OR d.expires_at > " + c.arg(now) + ")")
	if !slices.Contains(scopes, AllScopes) {
		c.and("d.scope = ANY(" + c.arg(scopes) + ")")
	}
	return c
}
