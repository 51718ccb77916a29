package bridge

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"time"

	"magpie/internal/inbox"
	"magpie/internal/onebot"
	"magpie/internal/tool"
)

// The states of a link that no process holds.
const (
	Off  onebot.State = "off"  // QQ is not set up
	Idle onebot.State = "idle" // nothing needs it
)

// StatusTopic is notified when the link's status changes.
const StatusTopic = "qq-status"

// published is the status as its holder leaves it in the store for other processes.
type published struct {
	Fence  int64
	Status onebot.Status
}

func (l *link) publish(ctx context.Context) {
	for {
		select {
		case <-l.toPublish:
		case <-ctx.Done():
			return
		}
		inbox.Persist(ctx, func() error {
			encoded, err := tool.Marshal(published{l.lease.Fence, l.client.Status()})
			if err != nil {
				return err
			}
			return l.store.SetQQStatus(ctx, l.lease, string(encoded))
		})
		l.store.Notify(ctx, StatusTopic)
	}
}

// Status is the link's condition, wherever it is held. It connects nothing.
func (b *Bridge) Status(ctx context.Context) (onebot.Status, error) {
	if l := b.held.Load(); l != nil {
		return l.client.Status(), nil
	}
	if b.Options().Link == (onebot.Options{}) {
		return onebot.Status{State: Off}, nil
	}
	lease, held, err := b.store.Holder(ctx, linkLease)
	if !held {
		return onebot.Status{State: Idle}, err
	}
	var p published
	encoded, err := b.store.QQStatus(ctx)
	if tool.Unmarshal([]byte(encoded), &p) != nil || p.Fence != lease.Fence {
		p.Status = onebot.Status{State: onebot.Connecting}
	}
	return p.Status, err
}

// Connect brings the link up if need be, and returns its condition once that is known.
func (b *Bridge) Connect(ctx context.Context) (onebot.Status, error) {
	defer b.Use()()
	changed, unsubscribe := b.store.Subscribe(StatusTopic)
	defer unsubscribe()
	for patience := time.After(12 * time.Second); ; {
		status, err := b.Status(ctx)
		if err != nil || status.State != Idle && status.State != onebot.Connecting {
			return status, err
		}
		select {
		case <-changed:
		case <-patience:
			return onebot.Status{State: onebot.Connecting, Detail: "NapCat has not answered yet; try again shortly"}, nil
		case <-ctx.Done():
			return status, ctx.Err()
		}
	}
}

// CatchUp gives a link that is just coming up a moment to fetch what came while there was none.
func (b *Bridge) CatchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	status, _ := b.Connect(ctx) // the caller goes on either way
	if l := b.held.Load(); l != nil && status.Linked() {
		select {
		case <-l.owner.filled:
		case <-ctx.Done():
		}
	}
}

// Offline is the error of an action that was not tried, because of the link's status.
type Offline struct{ onebot.Status }

func (o *Offline) Error() string { return fmt.Sprintf("QQ is not online (%s): %s", o.State, o.Detail) }

// Check is [Bridge.Connect], but asks NapCat afresh where that could make a difference.
func (b *Bridge) Check(ctx context.Context) (onebot.Status, error) {
	if l := b.held.Load(); l != nil {
		l.client.Refresh(ctx)
	}
	return b.Connect(ctx)
}

func (b *Bridge) online(ctx context.Context) error {
	if status, _ := b.Status(ctx); status.State == onebot.Online {
		return nil
	}
	return offline(b.Check(ctx))
}

func offline(status onebot.Status, err error) error {
	if err == nil && status.State != onebot.Online {
		return &Offline{status}
	}
	return err
}

// Send is [inbox.Outbox.Send], but fails at once with [*Offline] if the link is not up.
func (b *Bridge) Send(ctx context.Context, letter inbox.Letter) (inbox.Outcome, error) {
	defer b.Use()()
	if err := b.online(ctx); err != nil {
		return inbox.Outcome{}, err
	}
	sending, cancel := context.WithTimeout(ctx, letter.Patience)
	defer cancel()
	var lost error
	stop := background(ctx, func(ctx context.Context) {
		lost = b.untilOffline(ctx)
		cancel()
	})
	outcome, err := b.Outbox.Send(sending, letter)
	if stop(); err == nil && lost != nil && outcome.Failed == outcome.Parts {
		err = lost
	}
	return outcome, err
}

// untilOffline waits until ctx ends or the link has been down for more than a blink, and then says why.
func (b *Bridge) untilOffline(ctx context.Context) error {
	for wasDown := false; ; {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil
		}
		status, _ := b.Status(ctx) // the send itself meets a failing store
		down := status.State != onebot.Online && status.Detail != ""
		if down && wasDown {
			return &Offline{status}
		}
		wasDown = down
	}
}

// Call runs an action that says nothing in a chat. It fails as a [onebot.Client] does, or with [*Offline].
func (b *Bridge) Call(ctx context.Context, request onebot.Request) (jsontext.Value, error) {
	defer b.Use()()
	if err := b.online(ctx); err != nil {
		return nil, err
	}
	if l := b.held.Load(); l != nil {
		if lease, held, _ := b.store.Holder(ctx, linkLease); held && lease.Fence == l.lease.Fence {
			data, err := l.client.Call(ctx, request)
			if errors.Is(err, onebot.ErrDown) {
				err = cmp.Or(offline(b.Check(ctx)), err)
			}
			return data, err
		}
	}
	outcome, err := b.Send(ctx, inbox.Letter{Requests: []onebot.Request{request}, Patience: b.Options().Link.Timeout + 10*time.Second})
	switch {
	case err != nil:
		return nil, err
	case outcome.Unknown > 0:
		return nil, onebot.ErrUnknown
	case outcome.Failed > 0:
		return nil, &onebot.Refusal{Message: outcome.Problem}
	}
	return outcome.Data, nil
}
