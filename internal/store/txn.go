package store

import (
	"context"
	"database/sql"
)

// txn is a transaction. One that writes must not span a network call or other slow work: on PostgreSQL
// one that is idle for a few seconds is ended, so that a paused replica blocks nobody.
type txn struct {
	store *Store
	tx    *sql.Tx
	// prepared keeps statements for loops. It is nil where the driver does that.
	prepared map[string]*sql.Stmt
	topics   []string
}

// write runs fn in a transaction and commits it durably. Transactions that name the same
// area, such as "kb", run one after another on either database, across all processes; so
// within an area, reading and then writing is safe and ids appear in rising order.
func (s *Store) write(ctx context.Context, area string, fn func(*txn) error) error {
	p, err := s.open(ctx)
	if err != nil {
		return err
	}
	return s.writeTo(ctx, p, area, fn)
}

func (s *Store) writeTo(ctx context.Context, p *pools, area string, fn func(*txn) error) error {
	done, err := s.turns.take(ctx, area)
	if err != nil {
		return err
	}
	defer done()
	return s.transact(ctx, p, p.writer, nil, func(tx *txn) error {
		if err := s.dialect.lock(ctx, tx, area); err != nil {
			return err
		}
		return fn(tx)
	})
}

// read runs fn on one snapshot of the database. It holds no writer up, so it may take its time.
func (s *Store) read(ctx context.Context, fn func(*txn) error) error {
	p, err := s.open(ctx)
	if err != nil {
		return err
	}
	opts := &sql.TxOptions{ReadOnly: true}
	if s.Shared() {
		opts.Isolation = sql.LevelRepeatableRead
	}
	return s.transact(ctx, p, p.reader, opts, func(tx *txn) error {
		if err := s.dialect.allowIdling(ctx, tx); err != nil {
			return err
		}
		return fn(tx)
	})
}

// exec is write for a single statement. It returns the number of rows changed.
func (s *Store) exec(ctx context.Context, area, query string, args ...any) (changed int64, err error) {
	err = s.write(ctx, area, func(tx *txn) error {
		changed, err = tx.exec(ctx, query, args...)
		return err
	})
	return changed, err
}

func (s *Store) transact(ctx context.Context, p *pools, db *sql.DB, opts *sql.TxOptions, fn func(*txn) error) error {
	begun, err := db.BeginTx(ctx, opts)
	if err != nil {
		return s.explain(err)
	}
	defer begun.Rollback() //nolint:errcheck // a no-op after Commit, and otherwise the first error matters
	tx := &txn{store: s, tx: begun}
	if p.prepared != nil {
		tx.prepared = map[string]*sql.Stmt{}
	}
	if err = fn(tx); err == nil {
		err = s.dialect.commit(ctx, tx)
	}
	if err != nil {
		return s.explain(err)
	}
	for _, topic := range tx.topics {
		s.hints.wake(topic)
	}
	return nil
}

// notify is [Store.Notify] for when the transaction is committed.
func (tx *txn) notify(topic string) { tx.topics = append(tx.topics, topic) }

// exec runs a statement and returns the number of rows that it changed.
func (tx *txn) exec(ctx context.Context, query string, args ...any) (int64, error) {
	stmt, err := tx.prepare(ctx, query)
	if err != nil {
		return 0, err
	}
	result, err := stmt.ExecContext(ctx, tx.store.bind(args)...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (tx *txn) each(ctx context.Context, query string, args []any, row func(*sql.Rows) error) error {
	stmt, err := tx.prepare(ctx, query)
	if err != nil {
		return err
	}
	rows, err := stmt.QueryContext(ctx, tx.store.bind(args)...)
	return drain(rows, err, row)
}

type statement interface {
	ExecContext(ctx context.Context, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, args ...any) (*sql.Rows, error)
}

func (tx *txn) prepare(ctx context.Context, query string) (statement, error) {
	if tx.prepared == nil {
		return unprepared{tx.tx, tx.store.dialect.rewrite(query)}, nil
	}
	if stmt, ok := tx.prepared[query]; ok {
		return stmt, nil
	}
	stmt, err := tx.tx.PrepareContext(ctx, tx.store.dialect.rewrite(query))
	if err == nil {
		tx.prepared[query] = stmt
	}
	return stmt, err
}

// unprepared is a statement left to a driver that keeps its own cache.
type unprepared struct {
	tx    *sql.Tx
	query string
}

func (u unprepared) ExecContext(ctx context.Context, args ...any) (sql.Result, error) {
	return u.tx.ExecContext(ctx, u.query, args...)
}

func (u unprepared) QueryContext(ctx context.Context, args ...any) (*sql.Rows, error) {
	return u.tx.QueryContext(ctx, u.query, args...)
}
