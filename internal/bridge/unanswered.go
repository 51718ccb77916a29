package bridge

import (
	"context"
	"slices"
	"time"

	"magpie/internal/inbox"
	"magpie/internal/onebot"
)

// Reason is why a message got no answer. Besides those below it may be "send_failed",
// "send_unknown", or the [inbox.State] of one of the owner's messages.
type Reason string

// The reasons that routing gives.
const (
	Stranger          Reason = "stranger"
	FriendRequest     Reason = "friend_request"
	GroupNotAllowed   Reason = "group_not_allowed"
	InvitationIgnored Reason = "invitation_ignored"
	NotMentioned      Reason = "not_mentioned"
	RateLimited       Reason = "rate_limited"
	NoModel           Reason = "no_model"
	ModelFailed       Reason = "model_failed"
	Overloaded        Reason = "overloaded"
	Interrupted       Reason = "interrupted"
	Missed            Reason = "missed"
)

// Unanswered is a message that got no answer or, without a MessageID, Count of a kind in one chat.
type Unanswered struct {
	Time      time.Time `json:"time"`
	Chat      string    `json:"chat"`
	UserID    onebot.ID `json:"user_id,omitzero"`
	MessageID onebot.ID `json:"message_id,omitzero"`
	// Text is kept only for allowed chats.
	Text   string `json:"text,omitzero"`
	Reason Reason `json:"reason"`
	Detail string `json:"detail"`
	Count  int64  `json:"count"`
}

// Unanswered lists the newest messages that got no answer, and why.
func (b *Bridge) Unanswered(ctx context.Context, limit int) ([]Unanswered, error) {
	if err := b.flushHeld(ctx); err != nil {
		return nil, err
	}
	recorded, err := b.store.QQUnanswered(ctx, limit)
	if err != nil {
		return nil, err
	}
	entries, err := b.Inbox.Unanswered(ctx, limit)
	if err != nil {
		return nil, err
	}
	var all []Unanswered
	for _, u := range recorded {
		all = append(all, Unanswered{u.At, u.Chat, onebot.ID(u.UserID), onebot.ID(u.MessageID), u.Text, Reason(u.Reason), u.Detail, u.Count})
	}
	for _, e := range entries {
		all = append(all, Unanswered{e.Time, onebot.PrivateChat(e.Sender).String(), e.Sender, e.MessageID, e.Text, Reason(e.State), explain(e.State), 1})
	}
	slices.SortStableFunc(all, func(a, b Unanswered) int { return b.Time.Compare(a.Time) })
	return all[:min(len(all), limit)], nil
}

func explain(state inbox.State) string {
	switch state {
	case inbox.Waiting:
		return "no agent has taken it yet; have one call qq_wait_inbox, or set agent.kind"
	case inbox.Delivered:
		return "an agent has it and has not replied yet"
	case inbox.NoReply:
		return "an agent handled it and sent no reply"
	case inbox.Recalled:
		return "the sender recalled it"
	}
	return "it has no content"
}

// Queued counts the actions that wait in the outbox.
func (b *Bridge) Queued(ctx context.Context) (int64, error) { return b.store.CountQQOutbox(ctx) }
