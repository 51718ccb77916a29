package inbox

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"magpie/internal/store"
	"magpie/internal/tool"
)

// A process that is attached renews its claim for as long as it lives.
const (
	processLease = 4 * time.Second
	renewEvery   = time.Second
)

// Host is an MCP host that pulls from the inbox.
type Host struct {
	// Label says who it is, and Session tells it from others of the same label.
	Label, Session string
	// Lease is how long its claim outlasts a call. With none, the host lives and dies with this process.
	Lease time.Duration
	// OnCancel, if set, reports a cancellation of the present call that comes after its result.
	OnCancel func(cancelled func()) (stop func())
}

func (h Host) holder() string { return h.Label + "#" + h.Session }

func (h Host) term() time.Duration { return cmp.Or(h.Lease, processLease) }

// Desk serves the inbox to hosts, which never acknowledge in words: a delivery is handled
// once its host makes another call, provided that the delivery reached it.
type Desk struct {
	inbox *Inbox
	// need keeps the link up until it is released.
	need func() (release func())
	// turn is held by the one call that may take or settle deliveries.
	turn chan struct{}

	mu        sync.Mutex // guards the rest
	interrupt context.CancelFunc
	last      *receipt
	// detach ends the claim of a host that lives with this process.
	detach func()
}

// NewDesk makes the desk of an inbox.
func NewDesk(in *Inbox, need func() (release func())) *Desk {
	return &Desk{inbox: in, need: need, turn: make(chan struct{}, 1)}
}

// Attach claims the inbox for the host, or renews its claim.
func (d *Desk) Attach(ctx context.Context, h Host) (store.Lease, error) {
	s := d.inbox.store
	lease, won, err := s.Acquire(ctx, leaseName, h.holder(), h.term())
	// A claim that is about to lapse may be a dead process's. A live one's is soon renewed.
	for seen := lease; err == nil && !won && lease == seen && time.Until(lease.Expires) < 2*processLease; {
		if err = sleep(ctx, 50*time.Millisecond); err == nil {
			lease, won, err = s.Acquire(ctx, leaseName, h.holder(), h.term())
		}
	}
	if err != nil {
		return lease, err
	}
	if !won {
		return lease, tool.Errorf(tool.Conflict, "the QQ inbox is held by %s; try again once it detaches or exits, or its claim lapses in %s unless renewed",
			describe(lease), max(time.Until(lease.Expires).Round(time.Second), time.Second))
	}
	if h.Lease == 0 {
		d.keep(h)
	}
	return lease, nil
}

// keep renews the host's claim, and keeps the link up, until d.detach is called.
func (d *Desk) keep(h Host) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.detach != nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	release, done := d.need(), make(chan struct{})
	d.detach = func() {
		stop()
		<-done
		release()
		_ = d.release(ctx, h) // it lapses soon anyway
	}
	go func() {
		defer close(done)
		for sleep(ctx, renewEvery) == nil {
			_, _, _ = d.inbox.store.Acquire(ctx, leaseName, h.holder(), processLease) // the host's next call meets the cause
		}
	}()
}

// Wait marks the host's last delivery as handled, and waits for the next. It attaches if need be.
// No messages and no error mean that the time is up.
func (d *Desk) Wait(ctx context.Context, h Host, timeout time.Duration) ([]Message, error) {
	deadline := time.Now().Add(timeout)
	lease, err := d.Attach(ctx, h)
	if err != nil {
		return nil, err
	}
	call, end, err := d.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer end()
	if err := d.settleAll(call, h, lease); err != nil && call.Err() == nil {
		return nil, err
	}
	for call.Err() == nil {
		// A long wait is cut into stretches, between which the claim is renewed.
		stretch, cancel := context.WithTimeout(call, min(time.Until(deadline), cmp.Or(h.Lease/3, time.Minute)))
		messages, err := (&Claim{d.inbox, lease}).Receive(stretch)
		cancel()
		if messages != nil {
			if r := d.issue(h, lease, messages); call.Err() != nil {
				r.cancel()
				break
			}
			return messages, nil
		}
		if call.Err() != nil {
			break
		}
		if !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, store.ErrLeaseLost) {
			return nil, err
		}
		if lease, err = d.Attach(ctx, h); err != nil || !time.Now().Before(deadline) {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// takeTurn ends a wait that is still running, whose host has evidently given up on it.
func (d *Desk) takeTurn(ctx context.Context) (call context.Context, end func(), err error) {
	call, cancel := context.WithCancel(ctx)
	d.mu.Lock()
	if d.interrupt != nil {
		d.interrupt()
	}
	d.interrupt = cancel
	d.mu.Unlock()
	select {
	case d.turn <- struct{}{}:
		return call, func() { cancel(); <-d.turn }, nil
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
}

// Handled marks the host's last delivery as handled, and renews its claim if it has one.
func (d *Desk) Handled(ctx context.Context, h Host) error {
	if err := d.settle(ctx, h, 0); err != nil {
		return err
	}
	_, err := d.Renew(ctx, h)
	return err
}

// Renew extends the host's claim, and reports whether it has one.
func (d *Desk) Renew(ctx context.Context, h Host) (bool, error) {
	if _, mine, err := d.claimOf(ctx, h); !mine || h.Lease == 0 {
		return mine, err
	}
	_, mine, err := d.inbox.store.Acquire(ctx, leaseName, h.holder(), h.Lease)
	return mine, err
}

func (d *Desk) claimOf(ctx context.Context, h Host) (lease store.Lease, mine bool, err error) {
	lease, held, err := d.inbox.store.Holder(ctx, leaseName)
	return lease, held && lease.Holder == h.holder(), err
}

// LastDelivered returns the last message that reached the host.
func (d *Desk) LastDelivered(ctx context.Context, h Host) (Message, error) {
	if _, err := d.lastReceipt().seenBy(ctx, h); err != nil {
		return Message{}, err
	}
	holder := h.holder()
	// An agent that magpie itself wakes answers through a host that never waits.
	if lease, held, _ := d.inbox.store.Holder(ctx, leaseName); held && describe(lease) == OwnAgent {
		holder = lease.Holder
	}
	row, found, err := d.inbox.store.LastQQDelivery(ctx, holder)
	if err != nil {
		return Message{}, err
	}
	if !found {
		return Message{}, tool.Errorf(tool.NotFound, "no message has been delivered to you yet; call qq_wait_inbox first, or name an inbox message in reply_to")
	}
	return messageOf(row)
}

// Detach marks the host's last delivery as handled and frees the inbox.
// It reports whether the host had it.
func (d *Desk) Detach(ctx context.Context, h Host) (bool, error) {
	lease, mine, err := d.claimOf(ctx, h)
	if err != nil {
		return false, err
	}
	if mine {
		_, end, err := d.takeTurn(ctx)
		if err != nil {
			return false, err
		}
		defer end()
		if err := d.settleAll(ctx, h, lease); err != nil {
			return false, err
		}
	}
	if err := d.settle(ctx, h, 0); err != nil {
		return false, err
	}
	if h.Lease == 0 {
		d.letGo()
	}
	return mine, d.release(ctx, h)
}

func (d *Desk) letGo() {
	d.mu.Lock()
	detach := d.detach
	d.detach = nil
	d.mu.Unlock()
	if detach != nil {
		detach()
	}
}

func (d *Desk) release(ctx context.Context, h Host) error {
	ctx, cancel := detached(ctx)
	defer cancel()
	lease, mine, err := d.claimOf(ctx, h)
	if !mine {
		return err
	}
	return d.inbox.store.Release(ctx, lease)
}

// Close frees the claim of a host that ends with this process. What it had not handled is
// delivered again. Other hosts keep their claims.
func (d *Desk) Close() {
	d.lastReceipt().close()
	d.letGo()
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err()
}
