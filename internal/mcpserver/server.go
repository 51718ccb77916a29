// Package mcpserver is magpie's MCP front door: stdio, streamable HTTP, SSE and WebSocket,
// in every revision from 2024-11-05 to 2026-07-28.
//
// A transport turns bytes into messages and hands each request to [Server.answer]. A plain
// tools/call is served at once; the official SDK validates and negotiates everything else.
// The little that a session holds is kept here and not in the SDK, in a form that can be rebuilt
// from a session's id, so that neither a restart nor another replica loses a client.
package mcpserver

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

const (
	// maxMessage admits a 32 MB document sent as base64.
	maxMessage = 48 << 20
	// maxInFlight bounds the requests that one session has running.
	maxInFlight = 4096
	// drainTime is how long running requests may take to finish once the server stops.
	drainTime = 10 * time.Second
)

// Tools is the catalog.
type Tools interface {
	List(tool.Caller) []tool.Tool
	Lookup(caller tool.Caller, name string) (tool.Tool, bool)
	Call(context.Context, tool.Call) tool.Result
}

// Upstreams is the gateway, for all that is not a tool. Its errors are sent as they are
// if they are an [mcpwire.Error] or a [tool.Error].
type Upstreams interface {
	// Settle waits a short while for upstreams whose lists are not known yet.
	Settle(context.Context)
	// List returns the entries for prompts/list, resources/list or resources/templates/list.
	List(caller tool.Caller, method string) []jsontext.Value
	// Relay answers prompts/get, resources/read or completion/complete.
	Relay(ctx context.Context, caller tool.Caller, method string, req *tool.Request) (jsontext.Value, error)
	// Subscribe has changes to a resource announced until release is called.
	Subscribe(ctx context.Context, caller tool.Caller, uri string) (release func(), err error)
}

// Options configures a [Server].
type Options struct {
	// Name and Instructions hold until [Server.Configure] is called.
	Name, Instructions string
	Version            string
	Tools              Tools
	Upstreams          Upstreams
	// Offer returns the built-in resources and prompts. It may be nil.
	Offer func() tool.Offer
	Log   *slog.Logger
}

// Settings is what can change while the server runs.
type Settings struct {
	Name string
	// Instructions replaces the advice on when to remember and when to search.
	Instructions string
	// NoFastPath sends every tools/call through the SDK.
	NoFastPath bool
	// AllowedOrigins lists the web pages, besides those on this machine, that may connect.
	AllowedOrigins []string
	// NoQueryToken refuses tokens in URLs, which proxies tend to log.
	NoQueryToken bool
	// NoSessions issues no session ids, and JSONOnly never answers a call with an event stream.
	NoSessions, JSONOnly bool
}

// configured is settings and what follows from them.
type configured struct {
	Settings
	sdk  func() *mcp.Server
	info jsontext.Value
}

// Server answers MCP clients, over any number of transports at once.
type Server struct {
	opts      Options
	settings  atomic.Pointer[configured]
	tokens    atomic.Pointer[[]*knownToken]
	vetted    vetted
	parking   parking
	listeners sync.Map // set of *listener
}

// New returns a server, which admits nobody over HTTP until [Server.SetTokens] is called.
func New(opts Options) *Server {
	if opts.Offer == nil {
		opts.Offer = func() tool.Offer { return tool.Offer{} }
	}
	s := &Server{opts: opts}
	s.Configure(Settings{Name: opts.Name, Instructions: opts.Instructions})
	s.SetTokens(nil)
	return s
}

// Configure applies settings to the requests that follow.
func (s *Server) Configure(settings Settings) {
	settings.Name = cmp.Or(settings.Name, "magpie")
	info := &mcp.Implementation{Name: settings.Name, Version: s.opts.Version}
	s.settings.Store(&configured{
		Settings: settings,
		sdk:      sync.OnceValue(func() *mcp.Server { return s.newSDK(info) }),
		info:     mcpwire.Edit(nil, mcpwire.Set{Name: "name", Value: mcpwire.Quote(info.Name)}, mcpwire.Set{Name: "version", Value: mcpwire.Quote(info.Version)}),
	})
}
