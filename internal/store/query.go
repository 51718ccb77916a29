package store

import (
	"context"
	"database/sql"
	"strings"
	"time"
)

// querier is the store itself, for a single read, or a transaction.
type querier interface {
	// each runs query and calls row for every row of its result.
	each(ctx context.Context, query string, args []any, row func(*sql.Rows) error) error
}

// list returns all rows of a query. Fields gives the places in a T for the columns.
func list[T any](ctx context.Context, q querier, fields func(*T) []any, query string, args ...any) ([]T, error) {
	var all []T
	err := q.each(ctx, query, args, func(rows *sql.Rows) error {
		var zero T
		all = append(all, zero)
		return rows.Scan(fields(&all[len(all)-1])...)
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// one returns the row of a query that has at most one, and whether there was one.
func one[T any](ctx context.Context, q querier, fields func(*T) []any, query string, args ...any) (T, bool, error) {
	all, err := list(ctx, q, fields, query, args...)
	if len(all) == 0 {
		var zero T
		return zero, false, err
	}
	return all[0], true, nil
}

// values and value are list and one for a single column.
func values[T any](ctx context.Context, q querier, query string, args ...any) ([]T, error) {
	return list(ctx, q, itself[T], query, args...)
}

func value[T any](ctx context.Context, q querier, query string, args ...any) (T, bool, error) {
	return one(ctx, q, itself[T], query, args...)
}

func itself[T any](v *T) []any { return []any{v} }

func (s *Store) each(ctx context.Context, query string, args []any, row func(*sql.Rows) error) error {
	p, err := s.open(ctx)
	if err != nil {
		return err
	}
	var rows *sql.Rows
	if p.prepared == nil {
		rows, err = p.reader.QueryContext(ctx, s.dialect.rewrite(query), s.bind(args)...)
	} else if stmt, failed := s.prepare(ctx, p, query); failed != nil {
		err = failed
	} else {
		rows, err = stmt.QueryContext(ctx, s.bind(args)...)
	}
	return s.explain(drain(rows, err, row))
}

func (s *Store) prepare(ctx context.Context, p *pools, query string) (*sql.Stmt, error) {
	if stmt, ok := p.prepared.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := p.reader.PrepareContext(ctx, s.dialect.rewrite(query))
	if err != nil {
		return nil, err
	}
	if earlier, raced := p.prepared.LoadOrStore(query, stmt); raced {
		return earlier.(*sql.Stmt), stmt.Close()
	}
	return stmt, nil
}

func drain(rows *sql.Rows, err error, row func(*sql.Rows) error) error {
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// bind converts arguments to what both databases store alike.
func (s *Store) bind(args []any) []any {
	bound := make([]any, len(args))
	for i, arg := range args {
		bound[i] = arg
		switch v := arg.(type) {
		case string:
			// PostgreSQL refuses these in text.
			if clean := strings.ReplaceAll(strings.ToValidUTF8(v, "\uFFFD"), "\x00", "\uFFFD"); clean != v {
				bound[i] = clean
			}
		case time.Time:
			if bound[i] = v.UnixMilli(); v.IsZero() {
				bound[i] = int64(0)
			}
		case []int64, []string:
			bound[i] = s.dialect.bindList(v)
		}
	}
	return bound
}
