package bridge

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"magpie/internal/inbox"
	"magpie/internal/onebot"
)

const (
	// holdBack is how long messages wait for a link over which to read those before them.
	holdBack    = 30 * time.Second
	pageTimeout = 5 * time.Second
)

// ownerLane commits the allowed senders' messages in order, with what was missed filled in first.
// An event that it loses, to a full queue or a crash, is just another gap.
type ownerLane struct {
	*link
	opts   onebot.Options
	events chan *onebot.Event
	missed atomic.Bool
	wake   signal
	// filled is closed once history has been read for the first time.
	filled chan struct{}

	// Only run uses the rest.
	senders []int64
	since   map[int64]time.Time
	// behind holds the senders whose history is to be read, and holes those for whom that failed.
	behind, holes map[onebot.ID]bool
	downSince     time.Time
}

func newOwnerLane(l *link, opts onebot.Options) *ownerLane {
	return &ownerLane{
		link: l, opts: opts, events: make(chan *onebot.Event, 1024), wake: newSignal(), filled: make(chan struct{}),
		behind: map[onebot.ID]bool{}, holes: map[onebot.ID]bool{},
	}
}

func (o *ownerLane) gap() {
	o.missed.Store(true)
	o.wake.give()
}

func (o *ownerLane) offer(e *onebot.Event) {
	select {
	case o.events <- e:
	default:
		o.gap()
	}
}

// recheck is the time between looks at history for what no gap announced.
func (o *ownerLane) recheck() time.Duration {
	switch {
	case o.opts.Streams():
		return time.Minute // after a login QQ may be late in fetching what came meanwhile
	case o.opts.Listen != "":
		return 15 * time.Second // a post that fails is not repeated
	}
	return 3 * time.Second // there are no events at all
}

func (o *ownerLane) run(ctx context.Context) {
	recheck := time.NewTicker(o.recheck())
	defer recheck.Stop()
	for o.gap(); ; {
		select {
		case e := <-o.events:
			o.take(ctx, e)
		case <-o.wake:
			o.fill(ctx)
		case <-recheck.C:
			o.gap()
		case <-ctx.Done():
			return
		}
	}
}

func (o *ownerLane) take(ctx context.Context, e *onebot.Event) {
	if e.PostType == "notice" {
		inbox.Persist(ctx, func() error { return o.Inbox.Recall(ctx, e.UserID, e.MessageID) })
		return
	}
	if !o.opts.Streams() {
		o.behind[e.UserID] = true // posts can be lost, and can overtake each other
	}
	for !o.fill(ctx) && time.Since(o.downSince) < holdBack {
		select {
		case <-o.wake:
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return
		}
	}
	if known, _, _ := o.Inbox.Has(ctx, arrivalOf(e)); !known { // in doubt, Add still ignores an exact repeat
		o.commit(ctx, []*onebot.Event{e}, !o.behind[e.UserID] && !o.holes[e.UserID])
	}
}

func arrivalOf(e *onebot.Event) inbox.Arrival {
	return inbox.Arrival{
		MessageID: e.MessageID, Sender: e.UserID, Name: e.Sender.Name(), Time: time.Unix(e.Time, 0), Text: e.Message.String(),
		Seq: int64(e.RealSeq),
	}
}

func (o *ownerLane) commit(ctx context.Context, events []*onebot.Event, whole bool) {
	var batch []inbox.Arrival
	for i, e := range events {
		arrival := arrivalOf(e)
		arrival.Attachments, arrival.Whole = o.attachments(ctx, e), whole
		batch = append(batch, arrival)
		if last := i == len(events)-1; last || len(batch) == 200 || needsLookups(events[i+1].Message) {
			if !inbox.Persist(ctx, func() error { return o.Inbox.Add(ctx, o.lease, batch...) }) {
				return
			}
			batch = nil
		}
	}
}

// fill reads the history of all who are behind. It reports false if that has to wait for the link.
func (o *ownerLane) fill(ctx context.Context) bool {
	if o.missed.Swap(false) {
		if senders := o.Options().Senders; o.since == nil || !slices.Equal(senders, o.senders) {
			o.senders = senders
			inbox.Persist(ctx, func() (err error) {
				o.since, err = o.store.AllowQQSenders(ctx, senders)
				return err
			})
		}
		for _, sender := range o.senders {
			o.behind[onebot.ID(sender)] = true
		}
	}
	for _, sender := range slices.Sorted(maps.Keys(o.behind)) {
		missing, err := o.missing(ctx, sender)
		if linkBroke(err) || ctx.Err() != nil {
			if o.downSince.IsZero() {
				o.downSince = time.Now()
			}
			return false
		}
		if err != nil && !o.holes[sender] {
			o.log.Warn("cannot read a QQ chat's history, so messages sent while the link was down may come late", "sender", sender, "error", err)
		}
		for _, e := range missing {
			o.archive.keep(e)
		}
		o.commit(ctx, missing, err == nil)
		o.holes[sender] = err != nil
		delete(o.behind, sender)
	}
	o.downSince = time.Time{}
	select {
	case <-o.filled:
	default:
		close(o.filled)
	}
	return true
}

func linkBroke(err error) bool {
	return errors.Is(err, onebot.ErrDown) || errors.Is(err, onebot.ErrBroke)
}

// missing pages back to a message before which the inbox is whole, and returns what the inbox
// lacks, oldest first. On an error it returns what it has found so far.
func (o *ownerLane) missing(ctx context.Context, sender onebot.ID) (missing []*onebot.Event, err error) {
	since, allowed := o.since[int64(sender)]
	floor := max(since.Unix(), time.Now().Add(-inbox.Keep).Unix())
	anchors := map[onebot.ID]bool{}
	for page, done := (onebot.Page{Count: 20}), !allowed; !done && !anchors[page.From] && err == nil; {
		anchors[page.From] = true
		var events []onebot.Event
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		events, err = onebot.History(pageCtx, o.client, onebot.PrivateChat(sender), page)
		cancel()
		for i := len(events) - 1; i >= 0 && err == nil; i-- {
			e := &events[i]
			page = onebot.Page{Count: 100, From: e.MessageID}
			if done = done || e.Time < floor; e.Time < floor || e.UserID != sender || e.Own() {
				continue
			}
			known, whole, failed := o.Inbox.Has(ctx, arrivalOf(e))
			if done, err = done || whole, failed; !known && err == nil {
				missing = append(missing, e)
			}
		}
	}
	slices.Reverse(missing)
	return missing, err
}
