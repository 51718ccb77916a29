package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"golang.org/x/time/rate"

	"magpie/internal/text"
)

var (
	errStopped   = errors.New("it was stopped")
	errRestarted = errors.New("it was restarted")
)

const (
	// steady is how long a connection must hold for its loss to count as a first failure.
	steady = 30 * time.Second
	// retryGap keeps calls to a broken upstream from starting it over and over.
	retryGap = 500 * time.Millisecond
)

// upstream keeps one server connected.
type upstream struct {
	gateway *Gateway
	// server is as it was first given. Only its name and endpoint stay current; see [mount].
	server   Server
	log      *slog.Logger
	born     time.Time
	started  bool // guarded by the gateway's mu
	offer    atomic.Pointer[offer]
	watches  *watches
	strayLog rate.Sometimes

	life context.Context
	stop context.CancelFunc
	// predecessor is closed once the upstream that this one replaces is gone, and gone likewise.
	predecessor, gone chan struct{}
	// known is closed once there is an offer or a failure, and tried after the first attempt.
	known, tried         chan struct{}
	markKnown, markTried func()
	retry                chan struct{} // cuts a wait between attempts short

	mu      sync.Mutex // guards the rest
	state   State
	since   time.Time
	changed chan struct{} // closed, and replaced, with each change of state
	conn    *conn
	cause   error
	stderr  func() []string
	abandon context.CancelCauseFunc // ends the current attempt or connection
}

func newUpstream(g *Gateway, server Server, replaced *upstream) *upstream {
	u := &upstream{
		gateway: g, server: server, log: g.opts.Log.With("upstream", server.Name), born: time.Now(),
		strayLog: rate.Sometimes{First: 5, Interval: time.Minute},
		gone:     make(chan struct{}), known: make(chan struct{}), tried: make(chan struct{}), retry: make(chan struct{}, 1),
		state: Connecting, since: time.Now(), changed: make(chan struct{}), watches: &watches{count: map[watch]int{}},
	}
	u.life, u.stop = context.WithCancel(context.Background())
	u.markKnown, u.markTried = sync.OnceFunc(func() { close(u.known) }), sync.OnceFunc(func() { close(u.tried) })
	u.offer.Store(new(offer))
	if replaced != nil && replaced.started {
		// Clients keep their tools and subscriptions while the new connection comes up.
		u.predecessor = replaced.gone
		u.offer.Store(replaced.offer.Load())
		u.watches = replaced.watches
	}
	return u
}

func newBackoff() backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 500 * time.Millisecond, MaxInterval: time.Minute, Multiplier: 2, RandomizationFactor: 0.2}
}

func (u *upstream) run() {
	defer close(u.gone)
	defer u.setState(Failed, nil, errStopped)
	if u.predecessor != nil {
		<-u.predecessor
	}
	u.recall()
	delay := newBackoff()
	for u.life.Err() == nil {
		began := time.Now()
		connected := u.attempt()
		if connected && time.Since(began) > steady {
			delay.Reset()
		}
		select {
		case <-time.After(delay.NextBackOff()):
		case <-u.retry:
			if !connected {
				pause(u.life, retryGap-time.Since(began))
			}
		case <-u.life.Done():
		}
	}
}

// attempt connects, and returns when the connection has ended and its program is gone.
func (u *upstream) attempt() (connected bool) {
	ctx, abandon := context.WithCancelCause(u.life)
	defer abandon(nil)
	u.mu.Lock()
	u.abandon = abandon
	u.mu.Unlock()
	u.setState(Connecting, nil, u.cause)

	c, err := u.connect(ctx)
	if err == nil {
		u.setState(Connected, c, nil)
		u.log.Info("upstream connected", "transport", c.transport, "protocol", c.revision, "tools", len(u.offer.Load().tools))
		u.tend(ctx, c)
		err = context.Cause(c.alive)
	}
	if u.life.Err() != nil {
		err = errStopped
	} else if ctx.Err() != nil {
		err = errRestarted
	} else if u.cause == nil || u.cause.Error() != err.Error() {
		u.log.Warn("upstream failed; it will be tried again", "cause", err.Error()+u.lastWords())
	}
	u.setState(Failed, nil, err)
	if c != nil {
		c.close()
	}
	return c != nil
}

// tend keeps a connection's lists current until it ends.
func (u *upstream) tend(ctx context.Context, c *conn) {
	for {
		select {
		case <-c.stale:
			u.refresh(ctx, c)
			pause(ctx, 100*time.Millisecond) // bounds what a flood of notices can cost
		case <-c.alive.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

func (u *upstream) setState(state State, c *conn, cause error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.state, u.since, u.conn, u.cause = state, time.Now(), c, cause
	close(u.changed)
	u.changed = make(chan struct{})
	if state == Connecting {
		select {
		case <-u.retry: // this is the attempt that was asked for
		default:
		}
	} else {
		u.markKnown()
		u.markTried()
	}
}

func (u *upstream) restart() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.abandon != nil {
		u.abandon(errRestarted)
	}
	poke(u.retry)
}

// connection returns the live connection. It waits for an attempt in progress, and
// starts one early, so that an upstream that is back serves the very next call.
func (u *upstream) connection(ctx context.Context) (*conn, error) {
	for waited := false; ; {
		u.mu.Lock()
		state, c, changed, cause := u.state, u.conn, u.changed, u.cause
		due := !waited || errors.Is(cause, errRestarted)
		if state == Failed && due {
			poke(u.retry)
		}
		u.mu.Unlock()
		switch {
		case state == Connected && c.alive.Err() == nil:
			return c, nil
		case u.life.Err() != nil:
			return nil, errStopped
		case state == Failed && !due:
			return nil, cause
		}
		waited = waited || state == Connecting
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, fmt.Errorf("it is still connecting (%w)", context.Cause(ctx))
		}
	}
}

// lastWords is the end of the program's standard error, to be added to a failure.
func (u *upstream) lastWords() string {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.stderr == nil {
		return ""
	}
	lines := u.stderr()
	if len(lines) == 0 {
		return ""
	}
	words, _ := text.Cut(u.gateway.opts.Redact(strings.Join(lines[max(0, len(lines)-5):], " | ")), 1000)
	return "; its last output was: " + words
}

// poke signals on a channel of capacity one, unless a signal is waiting already.
func poke(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
