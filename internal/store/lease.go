package store

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"magpie/internal/tool"
)

// The pace of [Store.Hold]: a dead holder is replaced within holdFor plus holdEvery.
const (
	holdFor   = 6 * time.Second
	holdEvery = 1500 * time.Millisecond
)

// leaseTopic is notified when a lease is given up.
const leaseTopic = "leases"

func leaseArea(name string) string { return "lease:" + name }

// Lease is the right to be the only one doing a job, for a while.
type Lease struct {
	Name   string
	Holder string
	// Fence rises each time the lease is taken anew. Writes that check it are refused to a
	// holder that was paused and does not yet know that its lease has lapsed.
	Fence   int64
	Expires time.Time
}

// ErrLeaseLost is the cause of a write refused because its lease had lapsed.
var ErrLeaseLost = errors.New("the lease has lapsed")

func leaseFields(l *Lease) []any { return []any{&l.Name, &l.Holder, &l.Fence, millis{&l.Expires}} }

// Acquire takes the lease for ttl, or extends it if holder has it. If someone else has it,
// Acquire returns their lease and false.
func (s *Store) Acquire(ctx context.Context, name, holder string, ttl time.Duration) (lease Lease, won bool, err error) {
	err = s.write(ctx, leaseArea(name), func(tx *txn) error {
		now, err := s.dialect.now(ctx, tx)
		if err != nil {
			return err
		}
		lease, _, err = one(ctx, tx, leaseFields, `SELECT name, holder, fence, expires_at FROM leases WHERE name = $1`, name)
		live := lease.Expires.UnixMilli() > now
		if won = err == nil && (!live || lease.Holder == holder); !won {
			return err
		}
		if !live {
			lease.Fence++
		}
		lease.Name, lease.Holder, lease.Expires = name, holder, time.UnixMilli(now).Add(ttl)
		_, err = tx.exec(ctx, `INSERT INTO leases (name, holder, fence, expires_at) VALUES ($1, $2, $3, $4)
			ON CONFLICT (name) DO UPDATE SET holder = $2, fence = $3, expires_at = $4`, name, holder, lease.Fence, lease.Expires)
		return err
	})
	return lease, won && err == nil, err
}

// Release gives up the lease, if it is still the current one.
func (s *Store) Release(ctx context.Context, lease Lease) error {
	return s.write(ctx, leaseArea(lease.Name), func(tx *txn) error {
		tx.notify(leaseTopic)
		_, err := tx.exec(ctx, `UPDATE leases SET expires_at = 0 WHERE name = $1 AND fence = $2`, lease.Name, lease.Fence)
		return err
	})
}

// Holder returns the live lease of that name, if there is one.
func (s *Store) Holder(ctx context.Context, name string) (Lease, bool, error) {
	return s.liveLease(ctx, s, name, "")
}

func (s *Store) liveLease(ctx context.Context, q querier, name, locking string) (Lease, bool, error) {
	now, err := s.dialect.now(ctx, q)
	if err != nil {
		return Lease{}, false, err
	}
	return one(ctx, q, leaseFields, `SELECT name, holder, fence, expires_at FROM leases WHERE name = $1 AND expires_at > $2`+locking, name, now)
}

// holds fails with [ErrLeaseLost] unless lease is live, and keeps others from taking it
// until the transaction ends.
func (tx *txn) holds(ctx context.Context, lease Lease) error {
	current, live, err := tx.store.liveLease(ctx, tx, lease.Name, " FOR SHARE")
	if err == nil && (!live || current.Fence != lease.Fence) {
		return tool.Errorf(tool.Conflict, "another process has taken over %s: %w", lease.Name, ErrLeaseLost)
	}
	return err
}

// heldLease is the key under which a job's context has its lease.
type heldLease struct{}

// fenced is [txn.holds] for whatever job of [Store.Hold] ctx belongs to, if any.
func (tx *txn) fenced(ctx context.Context) error {
	if lease, held := ctx.Value(heldLease{}).(Lease); held {
		return tx.holds(ctx, lease)
	}
	return nil
}

// Hold runs job whenever this process holds the named lease, until ctx ends. The job's
// context ends when the lease is lost or cannot be renewed in time; Hold then waits for the
// job and competes again. A job that returns by itself gives the lease up. One that was paused
// and has not noticed yet can queue no message and add to no conversation.
func (s *Store) Hold(ctx context.Context, name string, job func(context.Context, Lease)) {
	holder := rand.Text()
	released, unsubscribe := s.Subscribe(leaseTopic)
	defer unsubscribe()
	for ctx.Err() == nil {
		wake := released
		// Looking first spares the processes that stand by a write each time.
		if _, taken, err := s.Holder(ctx, name); err == nil && !taken {
			asked := time.Now()
			if lease, won, _ := s.Acquire(ctx, name, holder, holdFor); won {
				s.keep(ctx, lease, asked, job)
				wake = nil // our own release must not restart a failing job at once
			}
		}
		select {
		case <-wake:
		case <-time.After(holdEvery):
		case <-ctx.Done():
		}
	}
}

// keep renews lease, which was asked for at the given time, for as long as job runs.
func (s *Store) keep(ctx context.Context, lease Lease, asked time.Time, job func(context.Context, Lease)) {
	jobCtx, stop := context.WithCancel(context.WithValue(ctx, heldLease{}, lease))
	defer stop()
	lapse := time.AfterFunc(time.Until(asked.Add(holdFor)), stop)
	defer lapse.Stop()
	done := make(chan struct{})
	go func(lease Lease) {
		defer close(done)
		job(jobCtx, lease)
	}(lease)
	// Renewal outlives ctx, so that the job can finish its last writes.
	ctx = context.WithoutCancel(ctx)
	for fence := lease.Fence; ; {
		select {
		case <-done:
			ctx, cancel := context.WithTimeout(ctx, holdEvery)
			defer cancel()
			_ = s.Release(ctx, lease) // it lapses soon anyway
			return
		case <-time.After(holdEvery):
		}
		asked = time.Now()
		renewCtx, cancel := context.WithTimeout(ctx, holdFor)
		renewed, won, err := s.Acquire(renewCtx, lease.Name, lease.Holder, holdFor)
		cancel()
		if won {
			lease = renewed
		}
		if won && renewed.Fence == fence {
			lapse.Reset(time.Until(asked.Add(holdFor)))
		} else if err == nil {
			stop()
		}
	}
}
