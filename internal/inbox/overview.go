package inbox

import (
	"context"
	"strings"
	"time"

	"magpie/internal/store"
)

// State is how far a message has come.
type State string

// The states of a message.
const (
	Waiting   State = "waiting"   // for an agent to take it
	Delivered State = "delivered" // an agent has it
	Answered  State = "answered"
	NoReply   State = "no_reply" // an agent handled it and sent nothing
	Recalled  State = "recalled"
	Empty     State = "empty"
)

// Entry is a message, without its attachments, and its state.
type Entry struct {
	Message
	State State
}

// Summary is the inbox at a glance.
type Summary struct {
	// Holder says who has the inbox, and is empty if no one does.
	Holder  string
	Expires time.Time
	// Unhandled counts the messages that are waiting or delivered.
	Unhandled int64
}

// Summary says who has the inbox and how much is in it.
func (in *Inbox) Summary(ctx context.Context) (s Summary, err error) {
	lease, held, err := in.store.Holder(ctx, leaseName)
	if err != nil {
		return s, err
	}
	if held {
		s.Holder, s.Expires = describe(lease), lease.Expires
	}
	s.Unhandled, err = in.store.CountQQInbox(ctx, in.senders())
	return s, err
}

// OwnAgent is the holder when agent.kind has magpie hand the messages on.
const OwnAgent = "magpie's own agent"

// describe names a holder without its session's id. See [Host.holder].
func describe(lease store.Lease) string {
	if label, _, isHost := strings.Cut(lease.Holder, "#"); isHost {
		return label
	}
	return OwnAgent
}

// List returns messages newest first, from below an id if that is not zero.
func (in *Inbox) List(ctx context.Context, before int64, limit int) ([]Entry, error) {
	rows, err := in.store.QQInbox(ctx, before, limit)
	if err != nil {
		return nil, err
	}
	return in.entries(ctx, rows)
}

// Unanswered returns the newest messages that no reply has followed.
func (in *Inbox) Unanswered(ctx context.Context, limit int) ([]Entry, error) {
	rows, err := in.store.UnansweredQQInbox(ctx, limit)
	if err != nil {
		return nil, err
	}
	return in.entries(ctx, rows)
}

func (in *Inbox) entries(ctx context.Context, rows []store.QQInboxRow) ([]Entry, error) {
	lease, held, err := in.store.Holder(ctx, leaseName)
	if err != nil {
		return nil, err
	}
	messages, err := messagesOf(rows)
	entries := make([]Entry, len(messages))
	for i, m := range messages {
		state := Waiting
		switch row := rows[i]; {
		case row.Dropped != "":
			state = State(row.Dropped)
		case row.Answered:
			state = Answered
		case !row.ClosedAt.IsZero():
			state = NoReply
		case held && row.Fence == lease.Fence:
			state = Delivered
		}
		entries[i] = Entry{m, state}
	}
	return entries, err
}
