package bridge

import (
	"context"
	"slices"
	"time"

	"magpie/internal/onebot"
	"magpie/internal/store"
)

// lookBackOver is how many of a group's newest messages are read after a gap.
const lookBackOver = 100

// lookBack reads each allowed group's newest history whenever QQ has come online.
func (g *groupLane) lookBack(ctx context.Context) {
	for {
		select {
		case <-g.back:
		case <-ctx.Done():
			return
		}
		access, _ := g.Access(ctx) // then there is nowhere to record a reason either
		for _, group := range access.Groups {
			pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
			page, _ := onebot.History(pageCtx, g.client, onebot.GroupChat(onebot.ID(group.ID)), onebot.Page{Count: lookBackOver}) // the next look may do better
			cancel()
			// A new message can be in history just before its event comes.
			time.AfterFunc(time.Second, func() {
				select {
				case g.pages <- page:
				case <-ctx.Done():
				}
			})
		}
	}
}

// noteMissed records the mentions in a page of history that never came as events.
// They get no answer, as the talk has moved on.
func (g *groupLane) noteMissed(ctx context.Context, page []onebot.Event) {
	page = slices.DeleteFunc(page, func(e onebot.Event) bool { return e.Own() || !e.Message.Mentions(e.SelfID) })
	if len(page) == 0 || g.Options().Keep == 0 {
		return
	}
	for range len(g.events) { // some of the page may be among them
		g.take(ctx, <-g.events)
	}
	heard, err := g.Search(ctx, store.QQFilter{Chats: []string{page[0].Chat().String()}, Limit: 2 * lookBackOver})
	if err != nil {
		return
	}
	// Only from floor on is a message known to be missing.
	floor := g.began.Unix()
	if len(heard) == 2*lookBackOver {
		floor = heard[0].SentAt.Unix()
	}
	for _, m := range heard {
		floor = min(floor, m.SentAt.Unix())
	}
	for _, e := range page {
		kept := slices.ContainsFunc(heard, func(m store.QQMessage) bool { return m.MessageID == int64(e.MessageID) })
		if e.Time >= floor && !kept && !slices.Contains(g.seen, answerKey(&e)) {
			g.archive.keep(&e)
			g.archive.note(&e, Missed, "it came while magpie or its link to QQ was down")
		}
	}
}
