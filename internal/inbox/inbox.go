// Package inbox keeps the owner's QQ messages until they are handled, and what is to be sent
// until it is. Both live in the store, so any process may use them.
//
// A message is delivered at least once and in order; a repeat is marked. One handler at a time
// has the inbox: code in this process through [Inbox.Hold], or an MCP host through [Desk].
// A send is tried at most once.
package inbox

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"magpie/internal/onebot"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// Keep is how long a handled message, and the key of a letter, are remembered at least.
const Keep = 30 * 24 * time.Hour

const leaseName = "qq-inbox"

// Inbox is the owner's messages.
type Inbox struct {
	store   *store.Store
	senders func() []int64
	// parked is the receiver that waits in this process, if one does.
	parked atomic.Pointer[receiver]
}

// receiver lets [Inbox.Add] take a delivery in the commit that adds the message,
// which spares the owner the wait for a second one.
type receiver struct {
	taker  store.QQTaker
	handed chan handover
}

type handover struct {
	rows []store.QQInboxRow
	err  error
}

// New returns the inbox. Only the messages of those whom senders lists are delivered.
func New(s *store.Store, senders func() []int64) *Inbox { return &Inbox{store: s, senders: senders} }

// Arrival is a message for the inbox.
type Arrival struct {
	Message
	// Seq is QQ's counter within the chat, or zero.
	Seq int64
	// Whole says that no earlier message of the sender is missing.
	Whole bool
}

// Has reports whether the arrival is in the inbox already and, if so, whether it was whole there.
// The id alone cannot tell, being a short hash. Nor can the rest alone: a server may word or date
// a message differently in its event and in history.
func (in *Inbox) Has(ctx context.Context, a Arrival) (known, whole bool, err error) {
	rows, err := in.store.FindQQInbox(ctx, int64(a.Sender), int64(a.MessageID))
	for _, row := range rows {
		apart, otherSeq := row.SentAt.Sub(a.Time).Abs(), row.Seq != 0 && a.Seq != 0 && row.Seq != a.Seq
		if row.Text == a.Text && apart < 10*time.Minute || apart == 0 && !otherSeq {
			return true, row.Whole, nil
		}
	}
	return false, false, err
}

// Add commits arrivals in order, for the holder of the link. An exact repeat is ignored.
func (in *Inbox) Add(ctx context.Context, link store.Lease, arrivals ...Arrival) error {
	rows := make([]store.QQInboxRow, len(arrivals))
	for i, a := range arrivals {
		var err error
		if rows[i], err = a.row(); err != nil {
			return err
		}
	}
	defer in.store.Notify(ctx, store.QQInboxTopic)
	r := in.parked.Swap(nil)
	if r == nil {
		_, err := in.store.AddQQInbox(ctx, link, rows, nil)
		return err
	}
	taken, err := in.store.AddQQInbox(ctx, link, rows, &r.taker)
	if len(taken) == 0 {
		r.handed <- handover{}
	} else {
		r.handed <- handover{taken, err}
	}
	return err
}

// Recall erases a message, and keeps it from being delivered.
func (in *Inbox) Recall(ctx context.Context, sender, messageID onebot.ID) error {
	return in.store.DropQQInbox(ctx, int64(sender), int64(messageID), string(Recalled))
}

// Message returns a message of an allowed sender.
func (in *Inbox) Message(ctx context.Context, id int64) (Message, error) {
	row, found, err := in.store.QQInboxMessage(ctx, id)
	if err != nil {
		return Message{}, err
	}
	if !found || !allowed(in.senders, onebot.ID(row.Sender)) {
		return Message{}, tool.Errorf(tool.NotFound, "the inbox has no message %d; use an id from qq_wait_inbox", id)
	}
	return messageOf(row)
}

// Hold runs job whenever this process has the inbox, until ctx ends. The job's context ends if
// the claim is lost. Whatever a job leaves unacknowledged is delivered again, marked so.
func (in *Inbox) Hold(ctx context.Context, job func(context.Context, *Claim)) {
	in.store.Hold(ctx, leaseName, func(ctx context.Context, lease store.Lease) { job(ctx, &Claim{in, lease}) })
}

// Claim is the sole right to the inbox. It is safe for concurrent use.
type Claim struct {
	inbox *Inbox
	lease store.Lease
}

// Receive waits for messages that this claim has not had yet, and returns the oldest of them,
// all from one sender. It does not wait for earlier ones to be acknowledged, so a sender can
// answer a question or say "stop" in the middle of a turn. After an error, end the job.
func (c *Claim) Receive(ctx context.Context) ([]Message, error) {
	in := c.inbox
	changed, unsubscribe := in.store.Subscribe(store.QQInboxTopic)
	defer unsubscribe()
	for {
		r := &receiver{store.QQTaker{Lease: c.lease, Senders: in.senders(), Budget: deliveryBudget}, make(chan handover, 1)}
		h := r.take(ctx, in.store)
		if h.rows == nil && h.err == nil {
			h = in.park(ctx, r, changed)
		}
		switch {
		case h.err != nil:
			return nil, fmt.Errorf("take from the inbox: %w", h.err)
		case h.rows != nil:
			return messagesOf(h.rows)
		case ctx.Err() != nil:
			return nil, ctx.Err()
		}
	}
}

// take is not cut short by ctx: a commit that was interrupted might have taken messages for no one.
func (r *receiver) take(ctx context.Context, s *store.Store) (h handover) {
	ctx, cancel := detached(ctx)
	defer cancel()
	h.rows, h.err = s.TakeQQInbox(ctx, r.taker)
	return h
}

func (in *Inbox) park(ctx context.Context, r *receiver, changed <-chan struct{}) handover {
	parked := in.parked.CompareAndSwap(nil, r)
	select {
	case h := <-r.handed:
		return h
	case <-changed:
	case <-ctx.Done():
	}
	if parked && !in.parked.CompareAndSwap(r, nil) {
		return <-r.handed // Add is at work for us
	}
	return handover{}
}

// Ack marks messages as handled. It fails with [store.ErrLeaseLost] once the claim has lapsed.
func (c *Claim) Ack(ctx context.Context, messages ...Message) error {
	return c.inbox.store.CloseQQInbox(ctx, c.lease, idsOf(messages))
}

// detached is the context for a write that should be finished even though ctx ends.
func detached(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}
