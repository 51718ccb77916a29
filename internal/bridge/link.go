package bridge

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"magpie/internal/inbox"
	"magpie/internal/onebot"
	"magpie/internal/store"
)

// link is one tenure of the lease: the client, and the lanes into which it sorts events.
// The lanes are apart so that no flood in a group holds up the owner.
type link struct {
	*Bridge
	lease   store.Lease
	client  *onebot.Client
	archive *archive
	owner   *ownerLane
	groups  *groupLane
	// toPublish and toSend each hear that the status has changed.
	toPublish, toSend signal
}

func (b *Bridge) hold(ctx context.Context, lease store.Lease, opts onebot.Options) {
	l := &link{Bridge: b, lease: lease, archive: newArchive(b), toPublish: newSignal(), toSend: newSignal()}
	l.client, l.owner, l.groups = onebot.New(opts, l), newOwnerLane(l, opts), newGroupLane(l)
	courier := inbox.Courier{
		Outbox: b.Outbox, Link: lease, Client: l.client, Sent: l.sent,
		Pace: func() time.Duration { return b.Options().Pace },
	}
	b.held.Store(l)
	defer b.held.Store(nil)
	b.store.Notify(ctx, store.QQInboxTopic) // the last holder may have died between a commit and its hint

	// They stop in the opposite order: a send on its way needs the client, and all need the archive.
	defer background(ctx, l.archive.run)()
	defer background(ctx, l.client.Run)()
	defer background(ctx, l.owner.run, l.groups.run, l.publish, func(ctx context.Context) { courier.Run(ctx, l.toSend) })()
	<-ctx.Done()
}

// Gap implements [onebot.Handler].
func (l *link) Gap() { l.owner.gap() }

// Changed implements [onebot.Handler].
func (l *link) Changed(status onebot.Status) {
	level := slog.LevelInfo
	if status.Detail != "" {
		level = slog.LevelWarn
	}
	l.log.Log(context.Background(), level, "QQ link", "state", status.State, "detail", status.Detail)
	l.toPublish.give()
	l.toSend.give()
	if status.State == onebot.Online {
		l.groups.back.give()
	}
}

// Event implements [onebot.Handler].
func (l *link) Event(e *onebot.Event) {
	switch {
	case e.PostType == "meta_event":
	case e.MessageType == "private" && (e.PostType == "message" || e.Own()), e.NoticeType == "friend_recall":
		l.private(e)
	case e.RequestType == "friend":
		l.archive.note(e, FriendRequest, "magpie accepts no friend requests; answer it in QQ")
	case e.GroupID != 0:
		l.groups.offer(e)
	}
}

func (l *link) private(e *onebot.Event) {
	allowed := l.isSender(e.Chat().ID)
	if allowed || l.Options().ReachAll {
		l.archive.keep(e)
	}
	switch {
	case e.Own():
	case allowed:
		l.owner.offer(e)
		if invitation, ok := e.Invitation(); ok {
			l.groups.offer(invitation)
		}
	case e.PostType == "message":
		l.archive.note(e, Stranger, "the sender is not in QQ_ALLOWED_SENDERS")
	}
}

// sent archives the bot's own words, which NapCat does not report by default.
func (l *link) sent(chat onebot.Chat, id onebot.ID, message onebot.Message) {
	status := l.client.Status()
	e := &onebot.Event{
		Time: time.Now().Unix(), PostType: "message_sent", MessageType: "private", MessageID: id, Message: message,
		SelfID: status.Account, UserID: status.Account, TargetID: chat.ID, Sender: onebot.Member{UserID: status.Account, Nickname: status.Nickname},
	}
	if chat.Group {
		e.MessageType, e.GroupID = "group", chat.ID
	}
	l.Event(e)
}

func (b *Bridge) isSender(user onebot.ID) bool {
	return slices.Contains(b.Options().Senders, int64(user))
}
