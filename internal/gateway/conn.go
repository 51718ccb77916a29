package gateway

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

const (
	maxPending = 4096
	// maxAnswering bounds the upstream's own requests that are being answered at once.
	maxAnswering = 64
	// lingering is how long running calls get before their connection is closed on purpose.
	lingering = 5 * time.Second
	pingTime  = 15 * time.Second
)

// link carries messages to an upstream, and hands what comes back to [conn.receive].
type link interface {
	// send delivers a message, which opens the call about if that is not nil.
	send(ctx context.Context, m mcpwire.Message, about *call) error
	close()
}

// unsent is a failure after which the request is known not to have run.
type unsent struct{ error }

func (e unsent) Unwrap() error { return e.error }

// conn is one JSON-RPC connection to an upstream, in either era.
type conn struct {
	upstream  *upstream
	transport string
	info      jsontext.Value
	link      link
	linked    chan struct{} // closed once link is set
	// alive ends, with the cause, when the connection takes no more requests.
	alive context.Context
	end   context.CancelCauseFunc

	// These are set while greeting, and agreed is set after them.
	agreed       atomic.Bool
	revision     string
	stateless    bool
	capabilities jsontext.Value

	stale      chan struct{} // signals a bit in staleLists
	staleLists atomic.Uint32
	answering  chan struct{} // holds a slot for each request of the upstream's
	probing    atomic.Bool
	strays     *rate.Limiter // slows the reading of junk, which could otherwise take a whole core
	watching   watching

	levelMu  sync.Mutex // guards severity
	severity int        // of the log level that the upstream was given

	mu      sync.Mutex // guards the rest
	lastID  int64
	pending map[int64]*call
	// dropped is the last call given up on, which the upstream may still be working at.
	dropped   party
	droppedAt time.Time
	stray     string // the last output that made no sense
}

func newConn(u *upstream, transport string) *conn {
	c := &conn{
		upstream: u, transport: transport, info: mcpwire.JSON(mcpwire.Object{"name": "magpie", "version": u.gateway.opts.Version}),
		linked: make(chan struct{}), stale: make(chan struct{}, 1), answering: make(chan struct{}, maxAnswering),
		strays: rate.NewLimiter(10_000, 50_000), pending: map[int64]*call{},
	}
	c.alive, c.end = context.WithCancelCause(context.Background())
	return c
}

func (c *conn) limit() int { return c.upstream.server.MaxMessage }

// request makes a call on the gateway's own behalf.
func (c *conn) request(ctx context.Context, method string, params jsontext.Value) (jsontext.Value, error) {
	return c.roundTrip(ctx, method, &tool.Request{Params: params}, new(call))
}

// roundTrip sends a request and waits for its result. What the upstream says meanwhile is passed on
// from here, so it stays in order, never follows the result, and a slow client holds up only itself.
func (c *conn) roundTrip(ctx context.Context, method string, req *tool.Request, call *call, changes ...mcpwire.Set) (jsontext.Value, error) {
	if err := c.register(call); err != nil {
		return nil, err
	}
	defer c.forget(call)
	id := jsontext.Value(strconv.AppendInt(nil, call.id, 10))
	all := append(make([]mcpwire.Set, 0, 5), changes...) // on the stack
	params := mcpwire.Edit(req.Params, append(all, mcpwire.Set{Name: "_meta", Value: c.metaFor(req, call, id)})...)
	if err := c.link.send(ctx, mcpwire.Message{ID: id, Method: method, Params: params}, call); err != nil && ctx.Err() == nil {
		return nil, err
	}
	var questions context.Context
	for {
		select {
		case <-ctx.Done():
			return nil, c.giveUp(ctx, method, call, id)
		case <-call.wake:
		}
		queue, finished := call.drain()
		for _, m := range queue {
			if !m.IsRequest() {
				call.notify(ctx, m)
				continue
			}
			if questions == nil {
				var withdraw context.CancelFunc
				questions, withdraw = context.WithCancel(ctx)
				defer withdraw()
			}
			c.answer(m, func() (jsontext.Value, error) { return call.client.Ask(questions, m.Method, m.Params) })
		}
		switch {
		case !finished:
		case call.err != nil && ctx.Err() != nil:
			return nil, c.giveUp(ctx, method, call, id)
		default:
			return call.result, call.err
		}
	}
}

// metaFor is the client's _meta with what belongs to this hop replaced.
func (c *conn) metaFor(req *tool.Request, call *call, id jsontext.Value) jsontext.Value {
	meta := mcpwire.Get(req.Params, "_meta")
	if meta == nil && !c.stateless {
		return nil
	}
	var token, revision, info, capabilities, level jsontext.Value
	// Clients choose the same tokens, so each call gets its id as one.
	if call.token = mcpwire.Get(meta, "progressToken"); call.token != nil {
		token = id
	}
	if c.stateless {
		revision, info, capabilities = mcpwire.Quote(c.revision), c.info, mcpwire.Edit(req.Capabilities)
		if req.LogLevel != "" {
			level = mcpwire.Quote(req.LogLevel)
		}
	}
	return mcpwire.Edit(meta,
		mcpwire.Set{Name: "progressToken", Value: token}, mcpwire.Set{Name: mcpwire.MetaLogLevel, Value: level},
		mcpwire.Set{Name: mcpwire.MetaVersion, Value: revision}, mcpwire.Set{Name: mcpwire.MetaClientInfo, Value: info},
		mcpwire.Set{Name: mcpwire.MetaCapabilities, Value: capabilities})
}

func (c *conn) register(call *call) error {
	call.wake = make(chan struct{}, 1)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.alive.Err() != nil {
		return unsent{context.Cause(c.alive)}
	}
	if len(c.pending) >= maxPending {
		return tool.Errorf(tool.RateLimited, "%d calls are already waiting for it", maxPending)
	}
	c.lastID++
	call.id = c.lastID
	c.pending[call.id] = call
	return nil
}

func (c *conn) forget(call *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.pending, call.id)
}

// giveUp tells the upstream that a call is no longer wanted, and returns why.
func (c *conn) giveUp(ctx context.Context, method string, call *call, id jsontext.Value) error {
	c.mu.Lock()
	stray := c.stray
	if call.party != (party{}) {
		c.dropped, c.droppedAt = call.party, time.Now()
	}
	c.mu.Unlock()
	timedOut := errors.Is(ctx.Err(), context.DeadlineExceeded)
	if method != "initialize" && method != "server/discover" {
		go func() {
			c.tell(mcpwire.Message{Method: "notifications/cancelled", Params: mcpwire.Edit(nil, mcpwire.Set{Name: "requestId", Value: id})})
			if timedOut {
				c.probe()
			}
		}()
	}
	if timedOut && stray != "" {
		return fmt.Errorf("%w; it last sent %s", context.Cause(ctx), stray)
	}
	return context.Cause(ctx)
}

// tell sends a message whose fate nobody waits for.
func (c *conn) tell(m mcpwire.Message) {
	<-c.linked
	ctx, cancel := context.WithTimeout(c.alive, lingering)
	defer cancel()
	_ = c.link.send(ctx, m, nil) // a broken link shows in the next call
}

// probe ends the connection if the upstream has hung altogether, and not just in one call.
func (c *conn) probe() {
	if c.probing.Swap(true) {
		return
	}
	defer c.probing.Store(false)
	method := "ping"
	if c.stateless {
		method = "server/discover"
	}
	ctx, cancel := context.WithTimeout(c.alive, min(pingTime, c.upstream.server.ConnectTimeout))
	defer cancel()
	if _, err := c.request(ctx, method, nil); errors.Is(err, context.DeadlineExceeded) {
		c.broke(errors.New("it stopped answering, even to ping"))
	}
}

// broke ends the connection together with its open calls.
func (c *conn) broke(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end(cause)
	for _, call := range c.pending {
		call.finish(nil, cause)
	}
}

// close lets clients' running calls finish, if they do so soon, and then closes the link.
func (c *conn) close() {
	for deadline := time.Now().Add(lingering); c.busy() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	c.broke(errStopped)
	c.link.close()
}

func (c *conn) busy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range c.pending {
		if call.party != (party{}) {
			return true
		}
	}
	return false
}
