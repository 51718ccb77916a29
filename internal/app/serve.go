package app

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"magpie/internal/config"
	"magpie/internal/mcpserver"
	"magpie/internal/secret"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// frontDoor is the MCP server and what features add to it.
type frontDoor struct {
	server *mcpserver.Server
	mux    atomic.Pointer[http.ServeMux]
	// keptToken is the generated token once it has been read, so that an outage cannot take it away.
	keptToken atomic.Pointer[secret.String]

	mu       sync.Mutex // guards the rest
	handlers map[string]http.Handler
	offers   map[string]tool.Offer
}

// MCP returns the MCP server.
func (a *App) MCP() *mcpserver.Server { return a.gateway.door.server }

// Mount serves a pattern of [http.ServeMux] on magpie's port, in place of any handler that it had.
// A nil handler removes it. The handler checks its own credentials; see [mcpserver.Server.Authenticate].
func (a *App) Mount(pattern string, handler http.Handler) {
	door := &a.gateway.door
	door.mu.Lock()
	defer door.mu.Unlock()
	if door.handlers == nil {
		door.handlers = map[string]http.Handler{}
	}
	door.handlers[pattern] = handler
	mux := http.NewServeMux()
	for pattern, handler := range door.handlers {
		if handler != nil {
			mux.Handle(pattern, handler)
		}
	}
	door.mux.Store(mux)
}

func (d *frontDoor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	cmp.Or(d.mux.Load(), new(http.ServeMux)).ServeHTTP(w, r)
}

// Offer replaces the resources and prompts of one feature.
func (a *App) Offer(feature string, offer tool.Offer) {
	door := &a.gateway.door
	door.mu.Lock()
	defer door.mu.Unlock()
	if door.offers == nil {
		door.offers = map[string]tool.Offer{}
	}
	door.offers[feature] = offer
}

func (d *frontDoor) offered() (all tool.Offer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, feature := range slices.Sorted(maps.Keys(d.offers)) {
		all.Shelves = append(all.Shelves, d.offers[feature].Shelves...)
		all.Prompts = append(all.Prompts, d.offers[feature].Prompts...)
	}
	return all
}

func (a *App) applyServer(cfg config.Server) {
	if door := &a.gateway.door; door.server == nil {
		door.server = mcpserver.New(mcpserver.Options{Version: version, Tools: a.Catalog, Upstreams: a.Gateway(), Offer: door.offered, Log: a.Log})
	}
	a.MCP().Configure(mcpserver.Settings{
		Name: cfg.Name, Instructions: cfg.Instructions, NoFastPath: !cfg.FastPath, AllowedOrigins: cfg.AllowedOrigins,
		NoQueryToken: !cfg.QueryToken, NoSessions: cfg.StatelessHTTP, JSONOnly: cfg.JSONResponse,
	})
}

// OwnerToken returns the configured token or else the kept one, which it makes if there is none yet.
func (a *App) OwnerToken(ctx context.Context) (token secret.String, made bool, err error) {
	if token := a.Config().Server.AuthToken; token != "" {
		return token, false, nil
	}
	if token := a.gateway.door.keptToken.Load(); token != nil {
		return *token, false, nil
	}
	fresh := "mp_" + strings.ToLower(rand.Text())
	kept, err := a.Store.SettingOr(ctx, "owner_token", fresh)
	if err != nil {
		return "", false, fmt.Errorf("read the token: %w", err)
	}
	token = secret.String(kept)
	a.secrets.Add(token)
	a.gateway.door.keptToken.Store(&token)
	return token, kept == fresh, nil
}

// AwaitOwnerToken is [App.OwnerToken], but waits for a database server that is away.
func (a *App) AwaitOwnerToken(ctx context.Context) (token secret.String, made bool, err error) {
	for tries := 0; ; tries++ {
		if token, made, err = a.OwnerToken(ctx); !errors.Is(err, store.ErrAway) {
			return token, made, err
		}
		if tries == 0 {
			a.Log.Warn("waiting for the database, which holds the token", "error", err)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return "", false, err
		}
	}
}

// ErrNoSuchToken is the failure of [App.ServeStdio] for a name that the settings do not have.
var ErrNoSuchToken = errors.New("server.tokens has no such name")

// ServeStdio serves the host on in and out, as the named token or, without one, as the owner.
func (a *App) ServeStdio(ctx context.Context, in io.Reader, out io.Writer, as string) error {
	owner := tool.Owner("stdio")
	caller := func() tool.Caller { return owner }
	if as != "" {
		caller = func() tool.Caller {
			named, _ := a.Config().Server.Caller(as, "stdio") // a name that is removed may use nothing
			return named
		}
		if caller().Name == "" {
			return ErrNoSuchToken
		}
	}
	defer a.serving(ctx, func(context.Context) {})()
	return a.MCP().ServeStdio(ctx, in, out, caller)
}

// ServePort serves HTTP until ctx ends.
func (a *App) ServePort(ctx context.Context, listener net.Listener) error {
	if err := a.admitTokens(ctx); err != nil {
		return err
	}
	defer a.serving(ctx, func(ctx context.Context) {
		if err := a.admitTokens(ctx); err != nil {
			a.Log.Error("the owner is not admitted until the next edit of the config", "error", err)
		}
	})()
	a.mountConsole()
	cfg := a.Config().Server
	return a.MCP().Serve(ctx, listener, mcpserver.HTTPOptions{
		MCPPath: cfg.StreamableHTTPPath, SSEPath: cfg.SSEPath, MessagePath: cfg.MessagePath, MountPath: cfg.MountPath,
		Services: a.services, Ready: a.Store.Ping, Other: &a.gateway.door,
	})
}

// admitTokens applies the current tokens. Withdrawn ones go even if the owner's cannot be read.
func (a *App) admitTokens(ctx context.Context) error {
	cfg := a.Config().Server
	owner, _, err := a.OwnerToken(ctx)
	tokens := []mcpserver.Token{{Secret: owner, Caller: tool.Owner("http")}}
	for name, token := range cfg.Tokens {
		caller, _ := cfg.Caller(name, "http")
		tokens = append(tokens, mcpserver.Token{Secret: token.Token, Caller: caller})
	}
	a.MCP().SetTokens(tokens)
	return err
}

// serving keeps clients abreast of the catalog until stop is called, and calls
// retoken when tokens have been edited.
func (a *App) serving(ctx context.Context, retoken func(context.Context)) (stop func()) {
	changed, tools, cfg := a.Catalog.Changed(), a.Catalog.All(), a.Config().Server
	return start(ctx, func(ctx context.Context) {
		// A small heap would be collected hundreds of times a second under load. These pages are
		// never touched, so they cost no memory; GOGC=400 would, by multiplying a large index.
		ballast := make([]byte, 12<<20)
		defer runtime.KeepAlive(&ballast)
		for {
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
			oldTools, old := tools, cfg
			changed, tools, cfg = a.Catalog.Changed(), a.Catalog.All(), a.Config().Server
			edited := old.AuthToken != cfg.AuthToken || !reflect.DeepEqual(old.Tokens, cfg.Tokens)
			if edited {
				retoken(ctx)
			}
			if edited || !slices.EqualFunc(oldTools, tools, listedAlike) {
				a.MCP().Announce("notifications/tools/list_changed", nil)
			}
		}
	})
}

func listedAlike(a, b tool.Tool) bool {
	return a.Spec == b.Spec && bytes.Equal(a.Schema, b.Schema) && bytes.Equal(a.Definition, b.Definition)
}

// services names the sections of AstrBot-MCP's config that are on, as its /health did.
func (a *App) services() (names []string) {
	for field, section := range reflect.ValueOf(a.Config().Services).Fields() {
		if enabled := section.FieldByName("Enabled"); enabled.Kind() == reflect.Bool && enabled.Bool() {
			names = append(names, field.Tag.Get("key"))
		}
	}
	return names
}
