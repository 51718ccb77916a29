package gateway_test

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"magpie/internal/catalog"
	"magpie/internal/gateway"
	"magpie/internal/mcpserver"
	. "magpie/internal/mcpserver/mcptest"
	"magpie/internal/mcpwire"
	"magpie/internal/secret"
	"magpie/internal/tool"
)

// rig is a gateway behind the real catalog and server.
type rig struct {
	*gateway.Gateway
	t       *testing.T
	catalog *catalog.Catalog
	server  *mcpserver.Server
	stop    func()
}

type memory struct{ sync.Map }

func (m *memory) LoadUpstream(_ context.Context, server string) ([]byte, error) {
	saved, _ := m.Load(server)
	offer, _ := saved.([]byte)
	return offer, nil
}

func (m *memory) SaveUpstream(_ context.Context, server string, offer []byte) error {
	m.Store(server, offer)
	return nil
}

func start(t *testing.T, settings gateway.Settings, edits ...func(*gateway.Options)) *rig {
	var secrets secret.Redactor
	secrets.Add("hunter2-secret")
	r, log := &rig{t: t, catalog: catalog.New(catalog.Options{})}, slog.New(slog.DiscardHandler)
	opts := gateway.Options{
		Version: "1", Log: log, Redact: secrets.Redact, Memory: new(memory), Call: r.catalog.Call,
		Publish:  func(tools []tool.Tool) { r.catalog.Set("gateway", tools) },
		Taken:    func() []string { return []string{"get_time"} },
		Announce: func(method string, params jsontext.Value) { r.server.Announce(method, params) },
		SignIn:   func(_ gateway.Server, base http.RoundTripper) http.RoundTripper { return base },
	}
	for _, edit := range edits {
		edit(&opts)
	}
	r.Gateway = gateway.New(opts)
	r.server = mcpserver.New(mcpserver.Options{Tools: r.catalog, Upstreams: r.Gateway, Log: log})
	r.Apply(settings)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(r.stop)
	return r
}

// serve starts a gateway and waits until each server has been tried.
func serve(t *testing.T, servers ...gateway.Server) *rig {
	t.Parallel()
	r := start(t, gateway.Settings{Servers: servers})
	r.Wait(t.Context())
	return r
}

func server(name string, endpoint gateway.Endpoint) gateway.Server {
	endpoint.ConnectTimeout, endpoint.MaxMessage = Patience, 2<<20
	return gateway.Server{Name: name, Mount: name, Endpoint: endpoint, CallTimeout: Patience}
}

// fake is the program of [serveFake], with variables given as NAME=value.
func fake(name string, variables ...string) gateway.Server {
	env := map[string]string{"FAKE": "server", "GORACE": "atexit_sleep_ms=0"}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	self, _ := os.Executable()
	return server(name, gateway.Endpoint{Transport: gateway.Stdio, Command: self, Env: env})
}

func toolsNamed(names ...string) string {
	for i, name := range names {
		names[i] = `{"name":` + strconv.Quote(name) + `,"inputSchema":{"type":"object","properties":{}}}`
	}
	return "[" + strings.Join(names, ",") + "]"
}

func (r *rig) owner() *Client { return Connect(r.t, r.server, tool.Owner("test")) }

func (r *rig) guest(patterns ...string) *Client {
	guest := tool.Guest("guest", "test")
	guest.Tools = patterns
	return Connect(r.t, r.server, guest)
}

// upstreamTools lists the names that a client sees, apart from the gateway's own.
func upstreamTools(c *Client) string {
	return strings.Join(slices.DeleteFunc(c.Keys("tools/list", "name"), gateway.IsMetaTool), " ")
}

// saying is the arguments that have a fake print lines.
func saying(lines ...string) string { return string(mcpwire.JSON(mcpwire.Object{"lines": lines})) }

func answering(result string) string { return `{"jsonrpc":"2.0","id":$ID,"result":` + result + `}` }

const done = `{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"done"}]}}`

func pidOf(c *Client, server string) int {
	pid, _ := strconv.Atoi(regexp.MustCompile(`pid (\d+)`).FindStringSubmatch(c.Call(server+"_heard", "{}"))[1])
	return pid
}

// eventually polls for what no message announces.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %.2000v, want %.2000v", got, want)
	}
}

// stuckClient reads nothing until it is released.
type stuckClient struct {
	entered, release chan struct{}
	heard            *int
}

func (c stuckClient) Notify(context.Context, string, jsontext.Value) error {
	if *c.heard++; *c.heard == 1 {
		c.entered <- struct{}{}
	}
	<-c.release
	return nil
}

func (stuckClient) Ask(context.Context, string, jsontext.Value) (jsontext.Value, error) {
	return nil, errors.ErrUnsupported
}
