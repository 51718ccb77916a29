package bridge

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"magpie/internal/groupchat"
	"magpie/internal/inbox"
	"magpie/internal/onebot"
	"magpie/internal/store"
)

const (
	// answerers bounds the model requests in flight.
	answerers = 8
	// remembered is how many mentions are recognised when their event comes twice.
	remembered = 4096
)

// groupLane handles what happens in groups, in order.
type groupLane struct {
	*link
	events   chan *onebot.Event
	mentions chan *onebot.Event
	// back hears that QQ has come online, and pages then gets the groups' history.
	back  signal
	pages chan []onebot.Event
	began time.Time

	// Only run uses the rest.
	access  Access
	limiter *groupchat.Limiter
	seen    []string
	workers sync.WaitGroup
}

func newGroupLane(l *link) *groupLane {
	return &groupLane{
		link: l, events: make(chan *onebot.Event, 16384), mentions: make(chan *onebot.Event, 64),
		back: newSignal(), pages: make(chan []onebot.Event), began: time.Now(),
	}
}

func (g *groupLane) offer(e *onebot.Event) {
	select {
	case g.events <- e:
	default:
		g.archive.count(e.GroupID, Overloaded, "events came faster than magpie could read them")
	}
}

func (g *groupLane) run(ctx context.Context) {
	changed, unsubscribe := g.store.Subscribe(store.QQGroupsTopic)
	defer unsubscribe()
	defer g.workers.Wait()
	defer close(g.mentions)
	for range answerers {
		g.workers.Go(func() {
			for e := range g.mentions {
				g.answer(ctx, e)
			}
		})
	}
	g.workers.Go(func() { g.lookBack(ctx) })
	for g.refresh(ctx); ctx.Err() == nil; {
		select {
		case <-changed:
			g.refresh(ctx)
		case e := <-g.events:
			if len(changed) > 0 || g.access.opts != g.Options() {
				g.refresh(ctx)
			}
			g.take(ctx, e)
		case page := <-g.pages:
			g.noteMissed(ctx, page)
		case <-ctx.Done():
		}
	}
}

func (g *groupLane) refresh(ctx context.Context) {
	old := g.access.opts
	inbox.Persist(ctx, func() (err error) {
		g.access, err = g.Access(ctx)
		return err
	})
	if opts := g.access.opts; opts != old {
		g.limiter = groupchat.NewLimiter(opts.MemberRate, opts.GroupRate)
	}
}

func (g *groupLane) take(ctx context.Context, e *onebot.Event) {
	switch {
	case e.MessageType == "group" || e.NoticeType == "group_recall":
		if g.access.archives(e.GroupID) {
			g.archive.keep(e)
		}
		if e.PostType == "message" && !e.Own() {
			g.greet(ctx, e.GroupID) // word of the joining may never have come
			g.hear(e)
		}
	case e.RequestType == "group" && e.SubType == "invite":
		g.invited(ctx, e)
	case e.NoticeType == "group_increase" && e.Own():
		g.joined(ctx, e)
	case e.NoticeType == "group_decrease" && e.Own():
		g.change(ctx, func() error { return g.store.ForgetQQGroup(ctx, int64(e.GroupID)) })
	}
}

func (g *groupLane) hear(e *onebot.Event) {
	const notAllowed = "the group is not allowed; add it to QQ_ALLOWED_GROUPS or, if that is empty, allow it in the console"
	switch allowed, mentioned := g.access.Allows(e.Chat()), e.Message.Mentions(e.SelfID); {
	case !allowed && mentioned:
		g.archive.note(e, GroupNotAllowed, notAllowed)
	case !allowed:
		g.archive.count(e.GroupID, GroupNotAllowed, notAllowed)
	case !mentioned:
		g.archive.count(e.GroupID, NotMentioned, "only a real @ of the bot is answered, not @all or typed text")
	case g.access.opts.Answerer == nil:
		g.archive.note(e, NoModel, "groups need a model; set LLM_BASE_URL, LLM_API_KEY and LLM_MODEL")
	case !slices.Contains(g.seen, answerKey(e)):
		g.seen = append(g.seen[max(len(g.seen)-remembered, 0):], answerKey(e))
		if err := g.limiter.Take(int64(e.GroupID), int64(e.UserID)); err != nil {
			g.archive.note(e, RateLimited, err.Error())
			return
		}
		select {
		case g.mentions <- e:
		default:
			g.archive.note(e, Overloaded, "too many mentions were waiting for the model")
		}
	}
}

func answerKey(e *onebot.Event) string {
	return fmt.Sprintf("answer:%d:%d:%d:%d", e.GroupID, e.MessageID, e.Time, e.RealSeq)
}

func (g *groupLane) invited(ctx context.Context, e *onebot.Event) {
	switch {
	case !g.isSender(e.UserID):
		g.archive.note(e, InvitationIgnored, "the inviter is not in QQ_ALLOWED_SENDERS")
		return
	case g.access.Fixed && !g.access.Allows(onebot.GroupChat(e.GroupID)):
		g.archive.note(e, InvitationIgnored, "the group is not in QQ_ALLOWED_GROUPS, which is the whole list")
		return
	}
	g.allow(ctx, e, e.UserID)
	// Through the outbox, the acceptance waits for the link and is never sent twice.
	accept := inbox.Letter{
		Key: "invitation:" + e.GroupID.String() + ":" + e.Flag, Chat: onebot.GroupChat(e.GroupID), Patience: 24 * time.Hour, AboutUser: e.UserID,
		Requests: []onebot.Request{{Action: "set_group_add_request", Params: onebot.Params{"flag": e.Flag, "sub_type": "invite", "approve": true}}},
	}
	if g.post(ctx, accept) {
		group, _ := g.access.group(e.GroupID)
		g.workers.Go(func() { g.greetOnceIn(ctx, accept.Key, group) })
	}
}

// greetOnceIn greets a group as soon as the bot is seen to be in it, as no event need say so.
func (g *groupLane) greetOnceIn(ctx context.Context, acceptance string, group store.QQGroup) {
	if outcome, _ := g.Outbox.Await(ctx, acceptance); outcome.Sent == 0 {
		return
	}
	groups, _ := onebot.Ask[[]onebot.Group](ctx, g.client, "get_group_list", onebot.Params{"no_cache": true}) // else its first event will do
	if slices.ContainsFunc(groups, func(in onebot.Group) bool { return int64(in.GroupID) == group.ID }) {
		g.sendGreeting(ctx, group)
	}
}

func (g *groupLane) joined(ctx context.Context, e *onebot.Event) {
	// A small group adds the bot without asking. After "approve" the operator is whoever
	// let it in, who need not be the inviter.
	if e.SubType == "invite" && g.isSender(e.OperatorID) {
		g.allow(ctx, e, e.OperatorID)
	}
	if !g.access.Allows(onebot.GroupChat(e.GroupID)) {
		g.archive.count(e.GroupID, GroupNotAllowed, "the bot was added to this group, but not by an allowed sender; it stays silent until you allow the group")
	}
	g.greet(ctx, e.GroupID)
}

func (g *groupLane) allow(ctx context.Context, e *onebot.Event, inviter onebot.ID) {
	if !g.access.Fixed {
		group := store.QQGroup{ID: int64(e.GroupID), Inviter: int64(inviter), Greeting: fmt.Sprintf("greeting:%d:%d", e.GroupID, e.Time)}
		g.change(ctx, func() error { return g.store.AllowQQGroup(ctx, group) })
	}
}

func (g *groupLane) greet(ctx context.Context, id onebot.ID) {
	if group, _ := g.access.group(id); group.Greeting != "" {
		g.sendGreeting(ctx, group)
		g.refresh(ctx)
	}
}

func (g *groupLane) sendGreeting(ctx context.Context, group store.QQGroup) {
	if group.Greeting == "" {
		return
	}
	chat := onebot.GroupChat(onebot.ID(group.ID))
	if requests := inbox.Prose(chat, g.Options().Greeting); requests == nil || g.post(ctx, inbox.Letter{Key: group.Greeting, Chat: chat, Requests: requests, Patience: time.Hour}) {
		inbox.Persist(ctx, func() error { return g.store.GreetedQQGroup(ctx, group.ID) })
	}
}

func (g *groupLane) change(ctx context.Context, write func() error) {
	inbox.Persist(ctx, write)
	g.refresh(ctx)
}

func (l *link) post(ctx context.Context, letter inbox.Letter) bool {
	return inbox.Persist(ctx, func() error {
		_, err := l.Outbox.Post(ctx, letter)
		return err
	})
}
