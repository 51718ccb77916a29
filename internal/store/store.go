// Package store owns magpie's own database and all the SQL for it. What a method reports as
// written is durable, and any number of processes may share one store.
//
// SQL is written once, in the subset that SQLite and PostgreSQL share, with $1 placeholders,
// "= ANY($1)" for a []int64 or []string, and times as Unix milliseconds. See [dialect].
package store

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"magpie/internal/secret"
	"magpie/internal/tool"
)

// Options says where the database is.
type Options struct {
	// Path is the SQLite file, which is used unless URL names a PostgreSQL database.
	Path string
	URL  secret.String
}

// Store is the database. It opens and migrates on first use, and tries again after a failure.
type Store struct {
	dialect dialect
	hints   hints
	turns   turns

	opening chan struct{} // held while opening or closing; guards closed
	closed  bool
	pools   atomic.Pointer[pools]
}

// dialect is all that differs between SQLite and PostgreSQL.
type dialect interface {
	open(ctx context.Context) (*pools, error)
	// rewrite turns shared SQL, or a migration, into the dialect's own.
	rewrite(query string) string
	bindList(list any) any
	// lock makes tx wait for other writing transactions of the same area.
	lock(ctx context.Context, tx *txn, area string) error
	// now is the clock that leases go by, in Unix milliseconds.
	now(ctx context.Context, q querier) (int64, error)
	// allowIdling lets tx wait for as long as it needs.
	allowIdling(ctx context.Context, tx *txn) error
	// lastID and setLastID read and set the counter of a table with a BIGSERIAL id.
	lastID(ctx context.Context, tx *txn, table string) (int64, error)
	setLastID(ctx context.Context, tx *txn, table string, id int64) error
	// commit commits tx, and tells other processes about its topics.
	commit(ctx context.Context, tx *txn) error
	// announce tells other processes about topic, and listen hears them until it fails.
	announce(ctx context.Context, s *Store, topic string)
	listen(ctx context.Context, ready func(), heard func(topic string)) error
	// explain returns an error for users if err means that the database cannot be used.
	explain(err error) *tool.Error
}

// pools is an open database. On SQLite there is one writer and several readers.
type pools struct {
	writer, reader *sql.DB
	// prepared caches the readers' statements by query. It is nil where the driver does that.
	prepared *sync.Map
}

// New returns the store at opts, without touching it.
func New(opts Options) *Store {
	s := &Store{dialect: sqlite{opts.Path}, opening: make(chan struct{}, 1)}
	if opts.URL != "" {
		s.dialect = newPostgres(opts.URL)
	}
	return s
}

// Shared reports whether the store is a database server rather than a file.
func (s *Store) Shared() bool {
	_, ok := s.dialect.(postgres)
	return ok
}

// Ping opens the database if need be and checks that it answers.
func (s *Store) Ping(ctx context.Context) error {
	_, _, err := value[int](ctx, s, `SELECT 1`)
	return err
}

// Close ends all subscriptions and closes the database.
func (s *Store) Close() error {
	s.hints.stop()
	s.opening <- struct{}{}
	defer func() { <-s.opening }()
	s.closed = true
	if p := s.pools.Swap(nil); p != nil {
		return p.close()
	}
	return nil
}

func (p *pools) close() error { return errors.Join(p.reader.Close(), p.writer.Close()) }

func (s *Store) open(ctx context.Context) (*pools, error) {
	if p := s.pools.Load(); p != nil {
		return p, nil
	}
	select {
	case s.opening <- struct{}{}:
		defer func() { <-s.opening }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if p := s.pools.Load(); p != nil {
		return p, nil
	}
	if s.closed {
		return nil, tool.Errorf(tool.Unavailable, "magpie is stopping; try again once it is back")
	}
	p, err := s.dialect.open(ctx)
	if err != nil {
		return nil, s.explain(err)
	}
	if err := s.migrate(ctx, p); err != nil {
		return nil, errors.Join(s.explain(err), p.close())
	}
	s.pools.Store(p)
	return p, nil
}

func (s *Store) explain(err error) error {
	if err == nil || tool.CodeOf(err) != tool.Internal || errors.Is(err, context.Canceled) {
		return err
	}
	if explained := s.dialect.explain(err); explained != nil {
		return explained
	}
	return err
}

// millis scans Unix milliseconds into a time, and 0 into the zero time. Arguments of type
// time.Time are stored the same way.
type millis struct{ *time.Time }

func (m millis) Scan(src any) error {
	if *m.Time = (time.Time{}); src != nil {
		ms, ok := src.(int64)
		if !ok {
			return errors.New("a time is not stored as an integer")
		}
		if ms != 0 {
			*m.Time = time.UnixMilli(ms)
		}
	}
	return nil
}
