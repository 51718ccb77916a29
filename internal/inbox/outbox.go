package inbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"fmt"
	"time"
	"unicode/utf8"

	"magpie/internal/inbox/prose"
	"magpie/internal/onebot"
	"magpie/internal/store"
	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	// MaxPart is the most characters in one message. QQ does not publish its limit; other bots stop near here.
	MaxPart = 1500
	// MaxText is the most characters that are sent as one letter.
	MaxText = 30_000
	// ownerPatience is how long a letter to the owner waits for the link.
	ownerPatience = 7 * 24 * time.Hour
)

// Outbox is the queue of what the holder of the link is to send.
type Outbox struct {
	store   *store.Store
	senders func() []int64
}

// NewOutbox returns the outbox. Senders lists those who count as the owner.
func NewOutbox(s *store.Store, senders func() []int64) *Outbox { return &Outbox{s, senders} }

// Letter is actions that run in order, after all earlier ones for the same chat.
type Letter struct {
	// Key makes posting idempotent: a second letter with it is ignored. Empty picks a new one.
	Key string
	// Chat is zero for an action that says nothing in a chat.
	Chat     onebot.Chat
	Requests []onebot.Request
	// Patience is how long it may wait for its turn.
	Patience time.Duration
	// AboutUser and About name the message that it answers, if any.
	AboutUser, About onebot.ID
}

// Prose is the requests that say Markdown in a chat as plain text, in parts that QQ takes.
// The first part starts with lead.
func Prose(chat onebot.Chat, markdown string, lead ...onebot.Segment) []onebot.Request {
	var requests []onebot.Request
	for _, part := range prose.Split(prose.Plain(markdown), MaxPart) {
		requests = append(requests, chat.Send(append(lead, onebot.Text(part))))
		lead = nil
	}
	return requests
}

// Tell queues Markdown for an allowed sender, and returns the letter's key for [Outbox.Await].
// Once it returns, the letter survives a crash and waits a week for the link. Whatever the key,
// nothing is sent twice; with the same key, a second call queues nothing.
func (o *Outbox) Tell(ctx context.Context, key string, owner onebot.ID, markdown string) (string, error) {
	return o.Reply(ctx, key, Message{Sender: owner}, markdown)
}

// Reply is [Outbox.Tell] for the sender of a message, against which a failure is noted.
func (o *Outbox) Reply(ctx context.Context, key string, to Message, markdown string) (string, error) {
	if !allowed(o.senders, to.Sender) {
		return "", tool.Errorf(tool.Denied, "%s is not an allowed sender; add the number to QQ_ALLOWED_SENDERS", to.Sender)
	}
	if short, cut := text.Cut(markdown, MaxText); cut {
		markdown = fmt.Sprintf("%s\n\n[… %d more characters were left out]", short, utf8.RuneCountInString(markdown)-MaxText)
	}
	chat := onebot.PrivateChat(to.Sender)
	return o.Post(ctx, Letter{Key: key, Chat: chat, Requests: Prose(chat, markdown), Patience: ownerPatience, AboutUser: to.Sender, About: to.MessageID})
}

// Post queues a letter and returns its key.
func (o *Outbox) Post(ctx context.Context, l Letter) (string, error) {
	if len(l.Requests) == 0 {
		return "", tool.Errorf(tool.Invalid, "the message is empty; give some text to send")
	}
	letter := store.QQLetter{
		Key: cmp.Or(l.Key, rand.Text()), Expires: time.Now().Add(l.Patience),
		AboutUser: int64(l.AboutUser), AboutID: int64(l.About),
	}
	if l.Chat.ID != 0 {
		letter.Chat = l.Chat.String()
	}
	if !l.Chat.Group {
		letter.Answers = int64(l.Chat.ID)
	}
	for _, request := range l.Requests {
		encoded, err := tool.Marshal(request)
		if err != nil {
			return "", err
		}
		letter.Requests = append(letter.Requests, string(encoded))
	}
	// A commit that was cut short would leave the caller not knowing whether the letter will go.
	ctx, cancel := detached(ctx)
	defer cancel()
	return letter.Key, o.store.PostQQ(ctx, letter)
}

// Outcome is what has become of a letter.
type Outcome struct {
	// Parts is the sum of Sent, Pending, Failed and Unknown.
	Parts, Sent, Pending, Failed, Unknown int
	// Problem says why a part failed, or why its outcome is unknown.
	Problem    string
	MessageIDs []onebot.ID
	// Data is NapCat's answer to the last part that was sent.
	Data jsontext.Value
}

// Await waits until no part of a letter is pending or ctx ends, and says how things stand.
func (o *Outbox) Await(ctx context.Context, key string) (Outcome, error) {
	changed, unsubscribe := o.store.Subscribe(store.QQOutboxTopic)
	defer unsubscribe()
	for {
		outcome, err := o.outcome(ctx, key)
		if err != nil || outcome.Pending == 0 || ctx.Err() != nil {
			return outcome, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (o *Outbox) outcome(ctx context.Context, key string) (Outcome, error) {
	ctx, cancel := detached(ctx)
	defer cancel()
	parts, err := o.store.QQLetterParts(ctx, key)
	outcome := Outcome{Parts: len(parts)}
	for _, part := range parts {
		switch part.State {
		case store.QQSent:
			outcome.Sent, outcome.Data = outcome.Sent+1, jsontext.Value(part.Result)
			if part.MessageID != 0 {
				outcome.MessageIDs = append(outcome.MessageIDs, onebot.ID(part.MessageID))
			}
		case store.QQFailed:
			outcome.Failed, outcome.Problem = outcome.Failed+1, part.Result
		case store.QQUnknown:
			outcome.Unknown, outcome.Problem = outcome.Unknown+1, part.Result
		default:
			outcome.Pending++
		}
	}
	return outcome, err
}

// Send posts a letter and waits for it until ctx ends. What has not left by then never will.
func (o *Outbox) Send(ctx context.Context, l Letter) (Outcome, error) {
	key, err := o.Post(ctx, l)
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := o.Await(ctx, key)
	ctx, cancel := detached(ctx)
	defer cancel()
	if err == nil && outcome.Pending > 0 {
		if err = o.store.WithdrawQQ(ctx, key, "its turn did not come in time"); err == nil {
			outcome, err = o.outcome(ctx, key)
		}
	}
	if err != nil {
		return outcome, tool.Errorf(tool.Unknown, "the action was queued, but then the database failed; it may still take place, so check before repeating it")
	}
	if outcome.Pending > 0 { // it is on its way, and cannot be called back
		outcome.Unknown, outcome.Pending, outcome.Problem = outcome.Unknown+outcome.Pending, 0, "NapCat has not answered yet"
	}
	if l.Chat.ID == 0 {
		_ = o.store.ForgetQQLetter(ctx, key) // or it is pruned within the hour
	}
	return outcome, nil
}
