package app

import (
	"context"
	"encoding/json/jsontext"
	"net/http"
	"slices"
	"sync"

	"magpie/internal/config"
	"magpie/internal/gateway"
	"magpie/internal/gateway/naming"
	"magpie/internal/gateway/oauth"
	"magpie/internal/store"
	"magpie/internal/tool"
)

type gatewayPart struct {
	gateway *gateway.Gateway
	door    frontDoor
	// wanted is closed, by want, once a one-shot command needs the upstreams.
	wanted chan struct{}
	want   func()
}

// Gateway returns the upstream servers: their status, prompts and resources.
func (a *App) Gateway() *gateway.Gateway { return a.gateway.gateway }

func (a *App) applyGateway(cfg *config.Config) {
	if part := &a.gateway; part.gateway == nil {
		part.wanted = make(chan struct{})
		part.want = sync.OnceFunc(func() { close(part.wanted) })
		part.gateway = gateway.New(gateway.Options{
			Version: version, Log: a.Log, Redact: a.Redact, Memory: upstreamMemory{a.Store},
			Publish:  func(tools []tool.Tool) { a.Catalog.Set("gateway", tools) },
			Taken:    a.builtInNames,
			Call:     a.Catalog.Call,
			Announce: func(method string, params jsontext.Value) { a.MCP().Announce(method, params) },
			SignIn:   a.signIn,
		})
	}
	a.applyServer(cfg.Server)
	a.Gateway().Apply(gatewaySettings(cfg))
}

func gatewaySettings(cfg *config.Config) gateway.Settings {
	settings := gateway.Settings{
		Names: naming.Rules{Prefix: cfg.Gateway.ToolPrefix, MaxLength: cfg.Gateway.ToolNameMaxLength},
		Deny:  cfg.Gateway.ToolDenylist, MaxTools: cfg.Gateway.MaxToolsPerServer, OnDemand: !cfg.Gateway.AutoRegister,
	}
	for _, s := range cfg.MCPServers {
		if s.Disabled {
			continue
		}
		settings.Servers = append(settings.Servers, gateway.Server{
			Name: s.Name, Mount: s.Prefix, Only: s.OnlyTools, Ignore: s.IgnoreTools, CallTimeout: s.ToolTimeout,
			Transport: s.Transport, Protocol: s.Protocol, ConnectTimeout: s.ConnectTimeout, MaxMessage: cfg.Gateway.MaxMessageBytes,
			Command: s.Command, Args: s.Args, Env: s.Env, Dir: s.Cwd, URL: s.URL, Header: s.Headers,
		})
	}
	return settings
}

func (a *App) signIn(server gateway.Server, base http.RoundTripper) http.RoundTripper {
	return oauth.Upstream{Name: server.Name, URL: server.URL, Store: a.Store}.Transport(base)
}

func (a *App) builtInNames() (names []string) {
	for _, t := range a.Catalog.All() {
		if t.Server == "" {
			names = append(names, t.Name)
		}
	}
	return names
}

func (a *App) runGateway(ctx context.Context) {
	if a.mode != OneShot {
		a.gateway.want()
	}
	select {
	case <-a.gateway.wanted:
		a.Gateway().Run(ctx)
	case <-ctx.Done():
	}
}

// AwaitTools waits, for a bounded time, until the catalog has the named tool, or all tools
// if name is empty. It starts no upstream for a tool that is built in.
func (a *App) AwaitTools(ctx context.Context, name string) {
	named := func(t tool.Tool) bool { return t.Name == name }
	if !gateway.IsMetaTool(name) && slices.Contains(a.builtInNames(), name) {
		return
	}
	a.gateway.want()
	if a.mode != OneShot {
		a.Gateway().Settle(ctx)
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		a.Gateway().Wait(ctx)
	}()
	for changed := a.Catalog.Changed(); gateway.IsMetaTool(name) || !slices.ContainsFunc(a.Catalog.All(), named); changed = a.Catalog.Changed() {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// upstreamMemory keeps each upstream's last lists among the store's settings.
type upstreamMemory struct{ store *store.Store }

func (m upstreamMemory) LoadUpstream(ctx context.Context, server string) ([]byte, error) {
	saved, _, err := m.store.Setting(ctx, "upstream:"+server)
	return []byte(saved), err
}

func (m upstreamMemory) SaveUpstream(ctx context.Context, server string, offer []byte) error {
	return m.store.SetSetting(ctx, "upstream:"+server, string(offer))
}
