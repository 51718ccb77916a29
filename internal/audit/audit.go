// Package audit writes the record of each call to the store, off the path of the call.
package audit

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"magpie/internal/store"
)

const (
	// gather is how long records wait to share a commit.
	gather = 250 * time.Millisecond
	// maxWaiting bounds memory while the store is away.
	maxWaiting = 100_000
	// MaxCalls is the most that the trail keeps, however young they are.
	MaxCalls   = 2_000_000
	pruneEvery = 10 * time.Minute
)

// Trail queues records and writes them in batches.
type Trail struct {
	store *store.Store
	log   *slog.Logger
	keep  time.Duration
	wake  chan struct{}

	mu      sync.Mutex // guards waiting and dropped
	waiting []store.AuditedCall
	dropped int
}

// New returns a trail whose records are kept for the given time.
func New(s *store.Store, log *slog.Logger, keep time.Duration) *Trail {
	return &Trail{store: s, log: log, keep: keep, wake: make(chan struct{}, 1)}
}

// Add queues a record. It never blocks.
func (t *Trail) Add(call store.AuditedCall) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.waiting) >= maxWaiting {
		t.dropped++
		return
	}
	if t.waiting = append(t.waiting, call); len(t.waiting) == 1 {
		t.signal()
	}
}

func (t *Trail) signal() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// Run writes records until ctx ends, and then those that are left.
func (t *Trail) Run(ctx context.Context) {
	var pruned time.Time
	failing := false
	for ctx.Err() == nil {
		select {
		case <-t.wake:
			select {
			case <-time.After(gather):
			case <-ctx.Done():
			}
		case <-ctx.Done():
		}
		err := t.flush(context.WithoutCancel(ctx))
		if err == nil && ctx.Err() == nil && time.Since(pruned) > pruneEvery {
			pruned = time.Now()
			err = t.store.PruneAudit(ctx, pruned.Add(-t.keep), MaxCalls)
		}
		if err != nil && !failing && !errors.Is(err, context.Canceled) {
			t.log.Warn("cannot write the audit trail", "error", err)
		}
		failing = err != nil
	}
	_ = t.flush(context.WithoutCancel(ctx)) // any failure was just logged
}

// flush writes what is waiting, and leaves it waiting if that fails.
func (t *Trail) flush(ctx context.Context) error {
	t.mu.Lock()
	batch := t.waiting
	t.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err := t.store.AddAudit(ctx, batch)
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		t.waiting = append(t.waiting[:0], t.waiting[len(batch):]...)
		if t.dropped > 0 {
			t.log.Warn("calls are missing from the audit trail", "count", t.dropped)
			t.dropped = 0
		}
	}
	if len(t.waiting) > 0 {
		t.signal()
	}
	return err
}
