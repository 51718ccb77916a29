package store

import (
	"context"
	"time"
)

const consoleArea = "console"

// AddPass keeps the digest of a pass to the console, and drops those that have expired.
func (s *Store) AddPass(ctx context.Context, digest string, expires time.Time) error {
	return s.write(ctx, consoleArea, func(tx *txn) error {
		if _, err := tx.exec(ctx, `DELETE FROM console_passes WHERE expires_at <= $1`, time.Now()); err != nil {
			return err
		}
		_, err := tx.exec(ctx, `INSERT INTO console_passes (digest, expires_at) VALUES ($1, $2)`, digest, expires)
		return err
	})
}

// HasPass reports whether a pass is valid.
func (s *Store) HasPass(ctx context.Context, digest string) (bool, error) {
	_, found, err := value[int](ctx, s, `SELECT 1 FROM console_passes WHERE digest = $1 AND expires_at > $2`, digest, time.Now())
	return found, err
}

// TakePass ends a pass. Of all who try, only one is told that it was valid.
func (s *Store) TakePass(ctx context.Context, digest string) (bool, error) {
	taken, err := s.exec(ctx, consoleArea, `DELETE FROM console_passes WHERE digest = $1 AND expires_at > $2`, digest, time.Now())
	return taken == 1, err
}

// auditStride is how many calls [Store.SearchAudit] looks through between two glances at the clock.
const auditStride = 20_000

// SearchAudit is [Store.Audit] that gives up after about patience, since no index serves every
// pair of filters. Unless next is zero there is more to look through, with next as Before.
func (s *Store) SearchAudit(ctx context.Context, f AuditFilter, patience time.Duration) (calls []AuditedCall, next int64, err error) {
	deadline, wanted := time.Now().Add(patience), f.Limit
	span, _, err := one(ctx, s, func(ids *[2]int64) []any { return []any{&ids[0], &ids[1]} },
		`SELECT coalesce((SELECT min(id) FROM audit), 0), coalesce((SELECT max(id) FROM audit), 0)`)
	if err != nil {
		return nil, 0, err
	}
	if f.Before <= 0 || f.Before > span[1] {
		f.Before = span[1] + 1
	}
	for {
		f.After, f.Limit = f.Before-auditStride-1, wanted+1-len(calls)
		found, err := s.Audit(ctx, f)
		calls, f.Before = append(calls, found...), f.After+1
		switch {
		case len(calls) > wanted:
			return calls[:wanted], calls[wanted-1].ID, nil
		case err != nil || f.Before <= span[0]:
			return calls, 0, err
		case !time.Now().Before(deadline):
			return calls, f.Before, nil
		}
	}
}
