package store

import (
	"context"
	"database/sql"
	"maps"
)

// compiledFor is the key under which the writer's statements for an area are kept.
type compiledFor string

// writeHot is write for a transaction whose every microsecond someone waits for. On SQLite its
// statements stay compiled from one time to the next, and it cannot be cancelled, since
// database/sql would start a goroutine for each statement to watch for that.
func (s *Store) writeHot(ctx context.Context, area string, fn func(context.Context, *txn) error) error {
	p, err := s.open(ctx)
	if err != nil {
		return err
	}
	if p.prepared == nil {
		return s.writeTo(ctx, p, area, func(tx *txn) error { return fn(ctx, tx) })
	}
	ctx = context.WithoutCancel(ctx)
	kept, _ := p.prepared.Load(compiledFor(area))
	compiled, _ := kept.(map[string]*sql.Stmt)
	var used map[string]*sql.Stmt
	err = s.writeTo(ctx, p, area, func(tx *txn) error {
		for query, stmt := range compiled {
			tx.prepared[query] = tx.tx.StmtContext(ctx, stmt)
		}
		used = tx.prepared
		return fn(ctx, tx)
	})
	if len(used) > len(compiled) {
		// Only now is the one writing connection free to compile for keeps.
		more := map[string]*sql.Stmt{}
		maps.Copy(more, compiled)
		for query := range used {
			if more[query] != nil {
				continue
			}
			if stmt, err := p.writer.PrepareContext(ctx, s.dialect.rewrite(query)); err == nil {
				more[query] = stmt
			}
		}
		p.prepared.Store(compiledFor(area), more)
	}
	return err
}
