package inbox

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"magpie/internal/store"
)

const (
	// confirmAfter is how long this process must outlive a delivery for its reply to count as
	// written. Until the store says so, only this process knows that the host was given it.
	confirmAfter = 250 * time.Millisecond
	// confirmGrace is how long another process waits for that word before it delivers again.
	confirmGrace = time.Second
)

// receipt follows the last delivery on its way to a host. A nil receipt stands for none.
type receipt struct {
	desk  *Desk
	host  Host
	lease store.Lease
	ids   []int64
	// lost is set when the call is cancelled, even after its result has gone out.
	lost        atomic.Bool
	timer       *time.Timer
	stopHearing func()

	mu     sync.Mutex // guards closed, and orders the receipt's writes
	closed bool
}

func (d *Desk) issue(h Host, lease store.Lease, messages []Message) *receipt {
	r := &receipt{desk: d, host: h, lease: lease, ids: idsOf(messages), stopHearing: func() {}}
	r.timer = time.AfterFunc(confirmAfter, r.record)
	if h.OnCancel != nil {
		r.stopHearing = h.OnCancel(r.cancel)
	}
	d.mu.Lock()
	previous := d.last
	d.last = r
	d.mu.Unlock()
	previous.discard()
	return r
}

func (d *Desk) lastReceipt() *receipt {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.last
}

// cancel notes that the delivery did not arrive. It does not block.
func (r *receipt) cancel() {
	r.lost.Store(true)
	r.timer.Reset(0)
}

// record tells the store what became of the delivery, and renews the claim from the call's end.
func (r *receipt) record() {
	ctx, cancel := detached(context.Background())
	defer cancel()
	seen, err := r.seenBy(ctx, r.host)
	r.mu.Lock()
	defer r.mu.Unlock()
	if seen != nil && !r.closed {
		if err = r.desk.inbox.store.ConfirmQQInbox(ctx, r.lease, seen); err == nil {
			_, err = r.desk.Renew(ctx, r.host)
		}
	}
	if err != nil {
		slog.Warn("a QQ message may be delivered again", "error", err)
	}
}

// seenBy returns the messages that are known to have reached the host. Lost ones are put back.
func (r *receipt) seenBy(ctx context.Context, h Host) ([]int64, error) {
	if r == nil || r.host.holder() != h.holder() {
		return nil, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, nil
	}
	if !r.lost.Load() {
		return r.ids, nil
	}
	err := r.desk.inbox.store.ReturnQQInbox(ctx, r.lease, r.ids)
	r.closed = err == nil
	return nil, err
}

// discard ends the receipt, and waits for any write of its own.
func (r *receipt) discard() {
	if r == nil {
		return
	}
	r.stopHearing()
	r.timer.Stop()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}

// close records the receipt ahead of time, and ends it.
func (r *receipt) close() {
	if r != nil {
		r.record()
		r.discard()
	}
}

// settle marks as handled what reached the host under fence or a later one.
func (d *Desk) settle(ctx context.Context, h Host, fence int64) error {
	seen, err := d.lastReceipt().seenBy(ctx, h)
	if err != nil {
		return err
	}
	return d.inbox.store.CloseQQDeliveries(ctx, h.holder(), fence, seen)
}

// settleAll leaves nothing out under the lease: what is not known to have reached the host is put back.
func (d *Desk) settleAll(ctx context.Context, h Host, lease store.Lease) error {
	s := d.inbox.store
	changed, unsubscribe := s.Subscribe(store.QQInboxTopic)
	defer unsubscribe()
	for grace := time.After(confirmGrace); ; {
		if err := d.settle(ctx, h, lease.Fence); err != nil {
			return err
		}
		d.lastReceipt().discard()
		doubtful, err := s.OpenQQDeliveries(ctx, lease)
		if len(doubtful) == 0 {
			return err
		}
		select {
		case <-changed:
		case <-grace:
			return s.ReturnQQInbox(ctx, lease, doubtful)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
