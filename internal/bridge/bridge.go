// Package bridge routes QQ chats: the owner's private messages to the inbox, mentions in allowed
// groups to a model without tools, and the rest to a recorded reason.
//
// Of the processes that share a store, one at a time holds the link to NapCat.
// The others act through the outbox, so every method works in all of them.
package bridge

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"magpie/internal/egress"
	"magpie/internal/groupchat"
	"magpie/internal/inbox"
	"magpie/internal/onebot"
	"magpie/internal/store"
	"magpie/internal/text"
)

const (
	linkLease = "qq-link"
	// linger keeps a link that a call needed, since more calls tend to follow.
	linger = time.Minute
)

// Options are the bridge's settings.
type Options struct {
	// Link is zero if QQ is not set up.
	Link onebot.Options
	// Always keeps the link up even while nothing needs it.
	Always bool

	Senders []int64
	// Groups, unless it is empty, is the whole list of allowed groups.
	Groups []int64
	// ReachAll opens every chat to the tools and the archive. It allows no one.
	ReachAll bool
	// ListenGroups, unless it is empty, narrows the groups that ReachAll adds to the archive.
	ListenGroups []int64

	// Answerer is nil without a model.
	Answerer              *groupchat.Answerer
	MemberRate, GroupRate int
	Greeting              string

	// Pace is the pause between two messages to a chat.
	Pace time.Duration
	// Keep is how long messages stay in the archive. Zero keeps none.
	Keep time.Duration
	// Fetch downloads what the owner attaches.
	Fetch   *egress.Client
	Decoder text.Decoder
}

// Bridge is the QQ account.
type Bridge struct {
	Inbox  *inbox.Inbox
	Outbox *inbox.Outbox
	Desk   *inbox.Desk

	store *store.Store
	log   *slog.Logger
	// redact masks secrets in what is recorded for the owner.
	redact func(string) string
	opts   atomic.Pointer[Options]
	// held is the link while this process holds it.
	held atomic.Pointer[link]
	// review wakes Run when the options or the need have changed.
	review signal

	mu        sync.Mutex // guards the rest
	needs     int
	lingering time.Time
}

// New makes a bridge, which does nothing until it is configured and run.
func New(s *store.Store, log *slog.Logger, redact func(string) string) *Bridge {
	b := &Bridge{store: s, log: log, redact: redact, review: newSignal()}
	b.opts.Store(&Options{})
	senders := func() []int64 { return b.Options().Senders }
	b.Inbox, b.Outbox = inbox.New(s, senders), inbox.NewOutbox(s, senders)
	b.Desk = inbox.NewDesk(b.Inbox, b.Need)
	return b
}

// Configure replaces the settings. The link stays up unless its own have changed.
func (b *Bridge) Configure(opts Options) {
	b.opts.Store(&opts)
	b.review.give()
	if l := b.held.Load(); l != nil {
		l.Gap() // there may be new senders
	}
}

// Options returns the current settings, which must not be changed.
func (b *Bridge) Options() *Options { return b.opts.Load() }

// Need keeps the link up, here or in another process, until release is called.
func (b *Bridge) Need() (release func()) {
	b.adjust(func() { b.needs++ })
	return sync.OnceFunc(func() { b.adjust(func() { b.needs-- }) })
}

// Use is [Bridge.Need] for one call, after which the link lingers.
func (b *Bridge) Use() (done func()) {
	b.adjust(func() { b.needs++ })
	return func() { b.adjust(func() { b.needs, b.lingering = b.needs-1, time.Now().Add(linger) }) }
}

// Rest ends the lingering.
func (b *Bridge) Rest() { b.adjust(func() { b.lingering = time.Time{} }) }

func (b *Bridge) adjust(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	needed := b.needs > 0
	if change(); !b.Options().Always && (!needed || b.needs == 0) {
		b.review.give()
	}
}

// wanted is the link that should be up, which is zero for none, and when to ask again.
func (b *Bridge) wanted() (onebot.Options, <-chan time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch opts := b.Options(); {
	case opts.Always || b.needs > 0:
		return opts.Link, nil
	case time.Now().Before(b.lingering):
		return opts.Link, time.After(time.Until(b.lingering))
	}
	return onebot.Options{}, nil
}

// Run competes for the link whenever it is wanted, until ctx ends.
func (b *Bridge) Run(ctx context.Context) {
	defer b.Desk.Close()
	var current onebot.Options
	stop := func() {}
	for {
		wanted, again := b.wanted()
		if wanted != current {
			stop()
			if current, stop = wanted, func() {}; wanted != (onebot.Options{}) {
				stop = background(ctx, func(ctx context.Context) {
					b.store.Hold(ctx, linkLease, func(ctx context.Context, lease store.Lease) { b.hold(ctx, lease, wanted) })
				})
			}
		}
		select {
		case <-b.review:
		case <-again:
		case <-ctx.Done():
			stop()
			return
		}
	}
}

// background runs jobs until stop is called, which waits for them. They outlive ctx.
func background(ctx context.Context, jobs ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for _, job := range jobs {
		running.Go(func() { job(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// signal wakes one goroutine. Signals that come together merge.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) give() {
	select {
	case s <- struct{}{}:
	default:
	}
}
