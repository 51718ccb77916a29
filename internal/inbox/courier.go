package inbox

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"log/slog"
	"sync"
	"time"

	"magpie/internal/onebot"
	"magpie/internal/store"
	"magpie/internal/tool"
)

const (
	maxLanes = 256
	// lookEvery covers a hint that was lost with the process that should have given it.
	lookEvery = 5 * time.Second
	retryIn   = 250 * time.Millisecond
	// lastCall is how long a send that is on its way may take once the courier is to stop.
	lastCall = 2 * time.Second
)

// Courier empties the outbox for the holder of the link.
type Courier struct {
	Outbox *Outbox
	Link   store.Lease
	Client *onebot.Client
	// Pace is the pause after each message to a chat.
	Pace func() time.Duration
	// Sent hears of each message that reached a chat.
	Sent func(onebot.Chat, onebot.ID, onebot.Message)
}

// Run sends until ctx ends. It looks again whenever the link's status has changed.
func (c Courier) Run(ctx context.Context, statusChanged <-chan struct{}) {
	s := c.Outbox.store
	posted, unsubscribe := s.Subscribe(store.QQOutboxTopic)
	defer unsubscribe()
	Persist(ctx, func() error { return s.AbandonQQ(ctx, c.Link, "magpie stopped while it was being sent") })
	var workers sync.WaitGroup
	defer workers.Wait()
	busy, done := map[string]bool{}, make(chan string, maxLanes)
	look := time.NewTicker(lookEvery)
	defer look.Stop()
	for {
		if c.online() {
			lanes, _ := s.QQLanes(ctx) // if the store is away, the lease ends this
			for _, lane := range lanes {
				if !busy[lane] && len(busy) < maxLanes {
					busy[lane] = true
					workers.Go(func() {
						c.empty(ctx, lane)
						done <- lane
					})
				}
			}
		}
		select {
		case lane := <-done:
			delete(busy, lane)
		case <-look.C:
			c.expire(ctx)
		case <-posted:
		case <-statusChanged:
		case <-ctx.Done():
			return
		}
	}
}

func (c Courier) online() bool { return c.Client.Status().State == onebot.Online }

func (c Courier) expire(ctx context.Context) {
	Persist(ctx, func() error {
		return c.Outbox.store.ExpireQQ(ctx, "the QQ link was down, or the chat too busy, for too long")
	})
}

// empty works through one lane.
func (c Courier) empty(ctx context.Context, lane string) {
	s := c.Outbox.store
	// Once begun, an action is seen through, if that is quick: cut short, its outcome would be unknown.
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastCall, cancel) })()
	for first := true; ctx.Err() == nil && c.online(); first = false {
		action, found, err := s.BeginQQ(work, c.Link, lane)
		switch {
		case err != nil:
			_ = sleep(ctx, retryIn)
			return
		case !found && first: // all that is queued here has expired
			c.expire(ctx)
			return
		case !found:
			return
		}
		if !c.run(work, &action) {
			Persist(work, func() error { return s.RequeueQQ(work, action.ID) })
			_ = sleep(ctx, retryIn)
			return
		}
		Persist(work, func() error { return s.FinishQQ(work, action) })
		if action.Chat != "" {
			_ = sleep(ctx, c.Pace())
		}
	}
}

// run sends an action and fills in its outcome. It reports false if nothing was sent.
func (c Courier) run(ctx context.Context, action *store.QQAction) bool {
	var stored struct {
		Action string                    `json:"action"`
		Params map[string]jsontext.Value `json:"params"`
	}
	_ = tool.Unmarshal([]byte(action.Request), &stored) // the client refuses an action without a name
	request := onebot.Request{Action: stored.Action, Params: onebot.Params{}}
	for name, value := range stored.Params {
		request.Params[name] = value
	}
	// This process may have been paused since it began the action.
	if lease, live, _ := c.Outbox.store.Holder(ctx, c.Link.Name); !live || lease.Fence != c.Link.Fence {
		return false
	}
	data, err := c.Client.Call(ctx, request)
	switch {
	case errors.Is(err, onebot.ErrDown):
		return false
	case errors.Is(err, onebot.ErrUnknown):
		action.State, action.Result = store.QQUnknown, err.Error()
	case err != nil:
		action.State, action.Result = store.QQFailed, err.Error()
	default:
		action.State, action.Result = store.QQSent, string(data)
		var sent onebot.Event
		if action.Chat != "" && tool.Unmarshal(data, &sent) == nil && sent.MessageID != 0 {
			action.MessageID = int64(sent.MessageID)
			_ = tool.Unmarshal(stored.Params["message"], &sent.Message) // a file has none
			c.Sent(onebot.ParseChat(action.Chat), sent.MessageID, sent.Message)
		}
	}
	return true
}

// Persist repeats a write until it succeeds or ctx ends, and reports which. It is for the holder
// of a lease, whose context ends if the store stays away.
func Persist(ctx context.Context, write func() error) bool {
	for logged := false; ; logged = true {
		err := write()
		if err == nil {
			return true
		}
		if !logged && ctx.Err() == nil {
			slog.Warn("the QQ bridge cannot write to the database, and keeps trying", "error", err)
		}
		if sleep(ctx, retryIn) != nil {
			return false
		}
	}
}
