// Package gateway offers other MCP servers' tools, prompts and resources as magpie's own.
//
// Each upstream has one connection, which all clients share, and one goroutine that keeps it up.
// What is relayed stays bytes, so it arrives unchanged. An upstream that fails, in whatever
// way, fails only its own calls, says why in its [Status], and is tried again unaided.
package gateway

import (
	"context"
	"encoding/json/jsontext"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"magpie/internal/gateway/naming"
	"magpie/internal/tool"
)

// The values of [Endpoint.Transport].
const (
	Stdio     = "stdio"
	HTTP      = "streamable-http"
	SSE       = "sse"
	WebSocket = "websocket"
)

// Endpoint says how to reach an upstream. A change to it is what takes a new connection.
type Endpoint struct {
	// Transport is tried first. Hosts mix up HTTP and SSE, so each stands in for the other.
	Transport string
	// Protocol pins a revision. Without it the session era is offered, then the stateless one.
	Protocol       string
	ConnectTimeout time.Duration
	// MaxMessage caps the bytes of one message from the upstream.
	MaxMessage int

	Command string
	Args    []string
	Env     map[string]string
	Dir     string

	URL    string
	Header map[string]string
}

// Server is one upstream.
type Server struct {
	Name string
	Endpoint
	// Mount stands for the server in its tools' names. Empty mounts them bare.
	Mount string
	// Only, unless nil, and Ignore hold patterns for its tools, by their own names or ours.
	Only, Ignore []string
	CallTimeout  time.Duration
}

// Settings is what can change while the gateway runs.
type Settings struct {
	Servers []Server
	Names   naming.Rules
	// Deny holds patterns for tools of any server, by their own names or ours.
	Deny []string
	// MaxTools caps the tools taken from one server.
	MaxTools int
	// OnDemand leaves upstream tools out of the list, for a model to find with mcp_search_tools.
	OnDemand bool
}

// Memory keeps what each upstream last offered. Load returns nothing for an unknown server.
type Memory interface {
	LoadUpstream(ctx context.Context, server string) ([]byte, error)
	SaveUpstream(ctx context.Context, server string, offer []byte) error
}

// Options connects a [Gateway] to the rest of magpie.
type Options struct {
	Version string
	// Publish takes all of the gateway's tools whenever they change.
	Publish func([]tool.Tool)
	// Taken returns the names of the built-in tools.
	Taken func() []string
	// Call is the catalog's, so that mcp_call_tool meets the same policy as a direct call.
	Call func(context.Context, tool.Call) tool.Result
	// Announce takes notifications that belong to no call. It must not block.
	Announce func(method string, params jsontext.Value)
	// SignIn adds a remote upstream's OAuth token, if it has one, to its requests.
	SignIn func(Server, http.RoundTripper) http.RoundTripper
	Memory Memory
	// Redact masks secrets in what an upstream prints.
	Redact func(string) string
	Log    *slog.Logger
}

// Gateway is the upstreams, merged.
type Gateway struct {
	opts    Options
	view    atomic.Pointer[view]
	running sync.WaitGroup

	mu        sync.Mutex // guards the rest, and orders calls of Publish
	settings  Settings
	upstreams map[string]*upstream
	ctx       context.Context // that of Run, and nil before it
}

// New returns a gateway without upstreams.
func New(opts Options) *Gateway {
	g := &Gateway{opts: opts}
	g.view.Store(new(view))
	return g
}

// Apply puts settings into effect. Upstreams whose endpoints are unchanged are not touched,
// and one that has changed is closed before it is opened anew.
func (g *Gateway) Apply(settings Settings) {
	g.mu.Lock()
	defer g.mu.Unlock()
	settings.Servers = slices.SortedFunc(slices.Values(settings.Servers), func(a, b Server) int { return strings.Compare(a.Name, b.Name) })
	next := map[string]*upstream{}
	for _, server := range settings.Servers {
		old := g.upstreams[server.Name]
		if old != nil && reflect.DeepEqual(old.server.Endpoint, server.Endpoint) {
			next[server.Name] = old
			continue
		}
		next[server.Name] = newUpstream(g, server, old)
	}
	for name, old := range g.upstreams {
		if next[name] != old {
			old.stop()
		}
	}
	g.settings, g.upstreams = settings, next
	g.startNew()
	g.mergeLocked()
}

// Run keeps the upstreams connected until ctx ends, and returns when their programs are gone.
func (g *Gateway) Run(ctx context.Context) {
	g.mu.Lock()
	g.ctx = ctx
	g.startNew()
	g.mu.Unlock()
	<-ctx.Done()
	g.mu.Lock()
	for _, u := range g.upstreams {
		u.stop()
	}
	g.mu.Unlock()
	g.running.Wait()
}

func (g *Gateway) startNew() {
	if g.ctx == nil || g.ctx.Err() != nil {
		return
	}
	for _, u := range g.upstreams {
		if !u.started {
			u.started = true
			g.running.Go(u.run)
		}
	}
}

// patience is how long after its start an upstream whose tools are unknown can delay a list.
const patience = 5 * time.Second

// Settle waits until every upstream's tools are known, from it or from memory, or it has
// failed, or it has had its few seconds. Hosts that list only once then get a whole list.
func (g *Gateway) Settle(ctx context.Context) {
	for _, m := range g.view.Load().mounts {
		m.await(ctx, m.known)
	}
}

// Wait waits until every upstream has connected or failed once. For one that is slow,
// what is remembered of it will do.
func (g *Gateway) Wait(ctx context.Context) {
	for _, m := range g.view.Load().mounts {
		m.await(ctx, m.tried)
		select {
		case <-m.known:
		case <-ctx.Done():
		}
	}
}

// Try waits until every upstream has connected or failed once, however slow it is.
func (g *Gateway) Try(ctx context.Context) {
	for _, m := range g.view.Load().mounts {
		select {
		case <-m.tried:
		case <-ctx.Done():
		}
	}
}

// await waits for a signal, for as long as the upstream may delay a list.
func (u *upstream) await(ctx context.Context, signal <-chan struct{}) {
	if left := patience - time.Since(u.born); left > 0 {
		select {
		case <-signal:
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
}
