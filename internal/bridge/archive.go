package bridge

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"magpie/internal/inbox"
	"magpie/internal/onebot"
	"magpie/internal/store"
	"magpie/internal/text"
)

const (
	// gatherFor batches the archive's commits, which compete with the owner's for the disk.
	gatherFor = 250 * time.Millisecond
	// maxGathered bounds what waits in memory while the store is slow.
	maxGathered = 50_000
	// maxArchived is in characters, and above what QQ lets a person send.
	maxArchived = 10_000
	maxReasons  = 10_000
	pruneEvery  = 10 * time.Minute
)

// archive gathers messages, and the reasons for not answering them, into few commits.
type archive struct {
	*Bridge
	gathered signal
	writing  sync.Mutex // keeps commits in order

	mu       sync.Mutex // guards the rest
	messages []store.QQMessage
	reasons  map[store.QQUnanswered]store.QQUnanswered // by their identifying fields
}

func newArchive(b *Bridge) *archive {
	return &archive{Bridge: b, gathered: newSignal(), reasons: map[store.QQUnanswered]store.QQUnanswered{}}
}

// keep records a message or its recall.
func (a *archive) keep(e *onebot.Event) {
	m := store.QQMessage{
		Chat: e.Chat().String(), MessageID: int64(e.MessageID), UserID: int64(e.UserID), SentAt: time.Unix(e.Time, 0),
		Name: e.Sender.Name(), Own: e.Own(), Recalled: e.PostType == "notice",
	}
	if m.Text, _ = text.Cut(e.Message.String(), maxArchived); !m.Recalled && (m.Text == "" || a.Options().Keep == 0) {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.messages) < maxGathered || m.Recalled && len(a.messages) < 2*maxGathered {
		a.messages = append(a.messages, m)
	}
	a.gathered.give()
}

// note records why an event got no answer.
func (a *archive) note(e *onebot.Event, reason Reason, detail string) {
	chat := e.Chat()
	if e.RequestType == "group" || e.NoticeType != "" {
		chat = onebot.GroupChat(e.GroupID)
	}
	a.add(store.QQUnanswered{Chat: chat.String(), UserID: int64(e.UserID), MessageID: int64(e.MessageID), Reason: string(reason)}, detail)
}

// count is note for a group's chatter, which is counted rather than listed.
func (a *archive) count(group onebot.ID, reason Reason, detail string) {
	a.add(store.QQUnanswered{Chat: onebot.GroupChat(group).String(), Reason: string(reason)}, detail)
}

func (a *archive) add(key store.QQUnanswered, detail string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	u := key
	u.Detail, u.At, u.Count = detail, time.Now(), a.reasons[key].Count+1
	if len(a.reasons) < maxGathered {
		a.reasons[key] = u
	}
	a.gathered.give()
}

// flush commits what has been gathered. If that fails, the next flush has it too.
func (a *archive) flush(ctx context.Context) error {
	a.writing.Lock()
	defer a.writing.Unlock()
	a.mu.Lock()
	messages, reasons := a.messages, a.reasons
	a.messages, a.reasons = nil, map[store.QQUnanswered]store.QQUnanswered{}
	a.mu.Unlock()
	if len(messages)+len(reasons) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	err := a.store.ArchiveQQ(ctx, messages, slices.Collect(maps.Values(reasons)))
	if err != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		maps.Copy(reasons, a.reasons)
		a.messages, a.reasons = append(messages, a.messages...), reasons
	}
	return err
}

func (a *archive) run(ctx context.Context) {
	defer a.flush(ctx)
	prune := time.NewTimer(time.Second)
	for {
		select {
		case <-a.gathered:
			select {
			case <-time.After(gatherFor):
				inbox.Persist(ctx, func() error { return a.flush(ctx) })
			case <-ctx.Done():
			}
		case now := <-prune.C:
			// The inbox keeps a day more than is ever read from history, for clocks that differ.
			inbox.Persist(ctx, func() error {
				return a.store.PruneQQ(ctx, now.Add(-a.Options().Keep), now.Add(-inbox.Keep-24*time.Hour), maxReasons)
			})
			prune.Reset(pruneEvery)
		case <-ctx.Done():
			return
		}
	}
}

// flushHeld makes the store current, if this process gathers for it.
func (b *Bridge) flushHeld(ctx context.Context) error {
	if l := b.held.Load(); l != nil {
		return l.archive.flush(ctx)
	}
	return nil
}

// Search returns archived messages, newest first. A filter without chats covers all that the tools reach.
func (b *Bridge) Search(ctx context.Context, filter store.QQFilter) ([]store.QQMessage, error) {
	if err := b.flushHeld(ctx); err != nil {
		return nil, err
	}
	if filter.Chats == nil {
		access, err := b.Access(ctx)
		if err != nil {
			return nil, err
		}
		filter.Chats = access.chats()
	}
	filter.Since = time.Now().Add(-b.Options().Keep)
	return b.store.QQMessages(ctx, filter)
}

// archived finds a message of one chat.
func (b *Bridge) archived(ctx context.Context, chat onebot.Chat, id onebot.ID) (store.QQMessage, bool) {
	found, _ := b.Search(ctx, store.QQFilter{Chats: []string{chat.String()}, MessageID: int64(id), Limit: 1}) // callers do without it
	if len(found) == 0 {
		return store.QQMessage{}, false
	}
	return found[0], true
}

// Locate returns the chat of a message, and whether the bot's account wrote it.
func (b *Bridge) Locate(ctx context.Context, id onebot.ID) (chat onebot.Chat, own bool, err error) {
	if name, found, err := b.store.QQSentTo(ctx, int64(id)); found || err != nil {
		return onebot.ParseChat(name), true, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // NapCat hangs on a recalled message
	defer cancel()
	e, err := onebot.Ask[onebot.Event](ctx, b, "get_msg", onebot.Params{"message_id": id})
	return e.Chat(), e.Own(), err
}

// Erase drops a message from the archive, for a recall that NapCat may not report.
func (b *Bridge) Erase(ctx context.Context, chat onebot.Chat, id onebot.ID) error {
	if err := b.flushHeld(ctx); err != nil {
		return err
	}
	return b.store.ArchiveQQ(ctx, []store.QQMessage{{Chat: chat.String(), MessageID: int64(id), Recalled: true}}, nil)
}
