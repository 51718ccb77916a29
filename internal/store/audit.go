package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// AuditTopic is notified when calls are added to the audit trail.
const AuditTopic = "audit"

// Succeeded is the outcome of a call that did not fail. Any other outcome is an error code.
const Succeeded = "ok"

// AuditedCall is one line of the audit trail.
type AuditedCall struct {
	ID                   int64
	At                   time.Time
	Caller, Via, Speaker string
	Tool                 string
	Micros               int64
	Outcome              string
	// Note has the id under which an internal error was logged, and the arguments if those are kept.
	Note string
}

// AuditTotal sums the calls of one period.
type AuditTotal struct {
	At                    time.Time
	Calls, Errors, Micros int64
}

// AddAudit appends calls to the trail.
func (s *Store) AddAudit(ctx context.Context, calls []AuditedCall) error {
	return s.write(ctx, AuditTopic, func(tx *txn) error {
		tx.notify(AuditTopic)
		totals := map[int64]AuditTotal{}
		for batch := range slices.Chunk(calls, 100) {
			args := make([]any, 0, 8*len(batch))
			for _, c := range batch {
				args = append(args, c.At, c.Caller, c.Via, c.Speaker, c.Tool, c.Micros, c.Outcome, c.Note)
				minute := c.At.Truncate(time.Minute).UnixMilli()
				total := totals[minute]
				total.Calls, total.Micros = total.Calls+1, total.Micros+c.Micros
				if c.Outcome != Succeeded {
					total.Errors++
				}
				totals[minute] = total
			}
			if err := tx.insert(ctx, "audit", []string{"at", "caller", "via", "speaker", "tool", "micros", "outcome", "note"}, args); err != nil {
				return err
			}
		}
		for minute, total := range totals {
			if _, err := tx.exec(ctx, `INSERT INTO audit_minutes (at, calls, errors, micros) VALUES ($1, $2, $3, $4)
				ON CONFLICT (at) DO UPDATE SET calls = audit_minutes.calls + $2, errors = audit_minutes.errors + $3, micros = audit_minutes.micros + $4`,
				minute, total.Calls, total.Errors, total.Micros); err != nil {
				return err
			}
		}
		return nil
	})
}

// AuditFilter selects calls. Empty fields select all.
type AuditFilter struct {
	Caller, Tool string
	// Outcome is Succeeded, an error code, or "failed" for every error code.
	Outcome string
	// Before and After are ids, for paging and for following the trail.
	Before, After int64
	Limit         int
}

// Audit returns the calls that fit the filter, newest first.
func (s *Store) Audit(ctx context.Context, f AuditFilter) ([]AuditedCall, error) {
	where, args := []string{"id > $2"}, []any{f.Limit, f.After}
	match := func(condition string, arg any, wanted bool) {
		if wanted {
			args = append(args, arg)
			where = append(where, fmt.Sprintf("%s $%d", condition, len(args)))
		}
	}
	match("id <", f.Before, f.Before > 0)
	match("caller =", f.Caller, f.Caller != "")
	match("tool =", f.Tool, f.Tool != "")
	match("outcome =", f.Outcome, f.Outcome != "" && f.Outcome != "failed")
	if f.Outcome != "" && f.Outcome != Succeeded {
		where = append(where, "outcome <> 'ok'") // spelt out so that the partial index applies
	}
	return list(ctx, s, func(c *AuditedCall) []any {
		return []any{&c.ID, millis{&c.At}, &c.Caller, &c.Via, &c.Speaker, &c.Tool, &c.Micros, &c.Outcome, &c.Note}
	}, `SELECT id, at, caller, via, speaker, tool, micros, outcome, note FROM audit
		WHERE `+strings.Join(where, " AND ")+` ORDER BY id DESC LIMIT $1`, args...)
}

// AuditTotals sums the calls since a time, by periods of whole minutes. Empty periods are left out.
func (s *Store) AuditTotals(ctx context.Context, since time.Time, period time.Duration) ([]AuditTotal, error) {
	return list(ctx, s, func(t *AuditTotal) []any { return []any{millis{&t.At}, &t.Calls, &t.Errors, &t.Micros} },
		`SELECT at - at % $2, CAST(sum(calls) AS BIGINT), CAST(sum(errors) AS BIGINT), CAST(sum(micros) AS BIGINT)
		FROM audit_minutes WHERE at >= $1 GROUP BY 1 ORDER BY 1`, since, period.Milliseconds())
}

// PruneAudit drops the calls from before a time, and all but the newest keep. It works in
// short transactions, so that other writers are not held up.
func (s *Store) PruneAudit(ctx context.Context, before time.Time, keep int64) error {
	for {
		dropped, err := s.exec(ctx, AuditTopic, `DELETE FROM audit WHERE id < (SELECT min(id) FROM audit) + 5000
			AND (at < $1 OR id <= (SELECT max(id) FROM audit) - $2)`, before, keep)
		if err != nil {
			return err
		}
		if dropped == 0 {
			_, err := s.exec(ctx, AuditTopic, `DELETE FROM audit_minutes WHERE at < $1`, before)
			return err
		}
	}
}
