package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"magpie/internal/mcpwire"
)

// HTTPOptions configures the port. Empty paths take the usual ones.
type HTTPOptions struct {
	MCPPath, SSEPath, MessagePath string
	// MountPath is the prefix under which a proxy shows the server, for SSE clients that need to be told.
	MountPath string
	// Services names what is switched on, for /health. It may be nil.
	Services func() []string
	// Ready says why the server cannot do its work, for /ready. It may be nil.
	Ready func(context.Context) error
	// Other serves every other path, and checks its own credentials. It may be nil.
	// The contexts of its requests end when the server starts to stop.
	Other http.Handler
}

// port is a [Server] on one listener.
type port struct {
	*Server
	HTTPOptions
	// open ends when the server starts to stop.
	open     context.Context
	sessions sessionTable
	inboxes  sync.Map // id of an SSE session: *inbox
	// sockets counts the WebSockets, which the HTTP server forgets once they are upgraded.
	sockets sync.WaitGroup
	// unready is the last answer of /ready, which is asked too often to log each time.
	unready atomic.Bool
}

// Serve answers on a listener until ctx ends, and then lets running requests finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener, opts HTTPOptions) error {
	opts.MCPPath = path.Join("/", cmp.Or(opts.MCPPath, "mcp"))
	opts.SSEPath = path.Join("/", cmp.Or(opts.SSEPath, "sse"))
	opts.MessagePath = path.Join("/", cmp.Or(opts.MessagePath, "messages"))
	open, stop := context.WithCancel(ctx)
	defer stop()
	p := &port{Server: s, HTTPOptions: opts, open: open, sessions: sessionTable{entries: map[sessionKey]*sessionEntry{}}}
	server := &http.Server{
		Handler:           p,
		ReadHeaderTimeout: 30 * time.Second,
		// Longer than clients and proxies keep a connection, so that they never write to one being closed.
		IdleTimeout: 15 * time.Minute,
		ErrorLog:    slog.NewLogLogger(s.opts.Log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	stop()
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if errors.Is(server.Shutdown(drain), context.DeadlineExceeded) {
		_ = server.Close() // cancels the requests that are left
	}
	p.sessions.abortAll()
	p.sockets.Wait()
	return err
}

func (p *port) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var serve func(http.ResponseWriter, *http.Request, *knownToken)
	switch cmp.Or(strings.TrimSuffix(r.URL.Path, "/"), "/") {
	case p.MCPPath:
		serve = p.serveStreamable
	case p.SSEPath:
		serve = p.serveSSE
	case p.MessagePath:
		serve = p.serveSSEMessage
	case "/ws":
		serve = p.serveSocket
	case "/health", "/healthz":
		p.serveHealth(w)
		return
	case "/ready":
		p.serveReady(w, r)
		return
	default:
		p.serveOther(w, r)
		return
	}
	if token := p.guard(w, r); token != nil {
		if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
			serve = p.serveSocket
		}
		serve(w, r, token)
	}
}

// guard returns the request's token, or answers the request itself.
func (p *port) guard(w http.ResponseWriter, r *http.Request) *knownToken {
	if origin := r.Header.Get("Origin"); origin != "" {
		if !originAllowed(r, origin, p.settings.Load().AllowedOrigins) {
			writeProblem(w, http.StatusForbidden, "forbidden", "this Origin is not listed in server.allowed_origins")
			return nil
		}
		w.Header().Set("Access-Control-Allow-Origin", origin)
		w.Header().Set("Access-Control-Expose-Headers", mcpwire.HeaderSession)
		w.Header().Set("Vary", "Origin")
		if r.Method == http.MethodOptions {
			w.Header().Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
			w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
			w.WriteHeader(http.StatusNoContent)
			return nil
		}
	}
	token := p.headerToken(r)
	if token == nil && !p.settings.Load().NoQueryToken {
		token = p.queryToken(r)
	}
	if token == nil {
		w.Header().Set("WWW-Authenticate", `Bearer realm="magpie"`)
		writeProblem(w, http.StatusUnauthorized, "unauthorized", `send magpie's token in the header "Authorization: Bearer TOKEN"`)
	}
	return token
}

// lifetime is the context of a stream that a request opens: it also ends
// when the server stops or the token is withdrawn.
func (p *port) lifetime(ctx context.Context, token *knownToken) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	onStop, onWithdrawal := context.AfterFunc(p.open, cancel), context.AfterFunc(token.valid, cancel)
	return ctx, func() {
		onStop()
		onWithdrawal()
		cancel()
	}
}

func (p *port) serveSocket(w http.ResponseWriter, r *http.Request, token *knownToken) {
	p.sockets.Add(1)
	defer p.sockets.Done()
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		Subprotocols:       []string{"mcp"},
		InsecureSkipVerify: true, // guard has checked the origin
	})
	if err != nil {
		return // Accept has answered
	}
	ctx, cancel := p.lifetime(context.Background(), token)
	defer cancel()
	err = p.ServeWebSocket(ctx, socket, token.caller)
	p.opts.Log.Debug("WebSocket client left", "caller", token.caller.Name, "reason", err)
}

func (p *port) serveOther(w http.ResponseWriter, r *http.Request) {
	if p.Other == nil {
		writeProblem(w, http.StatusNotFound, "not found", "MCP is served at "+p.MCPPath)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(p.open, cancel)()
	p.Other.ServeHTTP(w, r.WithContext(ctx))
}

// serveHealth has the fields that the monitors of AstrBot-MCP and of QQ-MCP-Server look for.
func (p *port) serveHealth(w http.ResponseWriter) {
	var services []string
	name := p.settings.Load().Name
	if p.Services != nil {
		services = p.Services()
	}
	writeJSON(w, http.StatusOK, mcpwire.Frame{mcpwire.JSON(mcpwire.Object{
		"status": "ok", "name": name, "transport": "streamable-http", "services": services,
		"ok": true, "service": name, "version": p.opts.Version,
	})})
}

func (p *port) serveReady(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	err := p.open.Err()
	if err == nil && p.Ready != nil {
		err = p.Ready(ctx)
	}
	if was := p.unready.Swap(err != nil); err != nil {
		if !was {
			p.opts.Log.Warn("not ready", "error", err) // the path is open, so the cause stays here
		}
		writeProblem(w, http.StatusServiceUnavailable, "not ready", "magpie is stopping, or its database is away")
		return
	}
	writeJSON(w, http.StatusOK, mcpwire.Frame{[]byte(`{"status":"ready"}`)})
}
