package mcpserver_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"magpie/internal/mcpserver"
	. "magpie/internal/mcpserver/mcptest"
	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

const (
	asOwner = "Authorization: Bearer owner+token"
	ping    = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
)

// listen serves a port, and returns its URL and a function that stops it and waits.
func (f *fixture) listen(t *testing.T, opts mcpserver.HTTPOptions) (string, func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- f.Serve(ctx, listener, opts) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		http.DefaultClient.CloseIdleConnections()
		stop()
	})
	return "http://" + listener.Addr().String(), stop
}

func open(t *testing.T, method, address, body string, headers ...string) *http.Response {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if req.Header.Add(name, value); name == "Host" {
			req.Host = value
		}
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	return resp
}

// fetch returns a response's status and body, as in "200 {}".
func fetch(t *testing.T, method, address, body string, headers ...string) string {
	t.Helper()
	resp := open(t, method, address, body, headers...)
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return fmt.Sprintf("%d %s", resp.StatusCode, text)
}

func callOf(name string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + name + `"}}`
}

func TestTokensAndOrigins(t *testing.T) {
	base, _ := newFixture().with(mcpserver.Settings{AllowedOrigins: []string{"https://chat.example.com/"}}).listen(t, mcpserver.HTTPOptions{})
	for _, c := range []struct {
		status, query string
		headers       []string
	}{
		{"200", "", []string{asOwner}},
		{"200", "/", []string{"Authorization: bearer  owner+token"}},
		{"200", "", []string{"X-API-Key: guest-token", "Authorization: Basic YTpi"}},
		{"200", "?token=owner%2Btoken", nil},
		{"200", "?token=owner+token", nil},
		{"401", "", nil},
		{"401", "?token=", []string{"Authorization: Bearer ", "X-API-Key: "}},
		{"401", "", []string{"Authorization: Bearer owner+toke"}},
		{"200", "", []string{asOwner, "Host: magpie.example.com"}},
		{"200", "", []string{asOwner, "Origin: http://localhost:6274"}},
		{"200", "", []string{asOwner, "Origin: https://chat.example.com"}},
		{"200", "", []string{asOwner, "Origin: https://m.example.com", "Host: m.example.com", "X-Forwarded-For: 192.0.2.1"}},
		{"403", "", []string{asOwner, "Origin: https://m.example.com", "Host: m.example.com"}},
		{"403", "", []string{asOwner, "Origin: http://localhost.example.com"}},
		{"403", "", []string{asOwner, "Origin: null"}},
	} {
		if got := fetch(t, "POST", base+"/mcp"+c.query, ping, c.headers...); got[:3] != c.status {
			t.Errorf("%s %q: got %s, want %s", c.query, c.headers, got, c.status)
		}
	}
	for _, path := range []string{"/sse", "/messages/", "/ws"} {
		Contains(t, fetch(t, "GET", base+path, ""), `401 {"error":"unauthorized"`)
		Contains(t, fetch(t, "GET", base+path, "", asOwner, "Origin: https://example.org"), "403 ")
	}
	strict, _ := newFixture().with(mcpserver.Settings{NoQueryToken: true}).listen(t, mcpserver.HTTPOptions{})
	Contains(t, fetch(t, "POST", strict+"/mcp?token=guest-token", ping), "401 ")
}

func TestInstructionsNameOnlyTheCallersTools(t *testing.T) {
	f := newFixture()
	f.SetTokens([]mcpserver.Token{{Secret: "owner+token", Caller: tool.Owner("http")}, {Secret: "no-tools", Caller: tool.Caller{Name: "bare"}}})
	base, _ := f.listen(t, mcpserver.HTTPOptions{})
	for _, c := range [][]string{
		{`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"a","version":"1"}}}`},
		{`{"jsonrpc":"2.0","id":1,"method":"server/discover","params":{` + Meta("{}") + `}}`, "Mcp-Protocol-Version: 2026-07-28", "Mcp-Method: server/discover"},
	} {
		greet := func(token string) string { return fetch(t, "POST", base+"/mcp", c[0], append(c[1:], token)...) }
		f.Configure(mcpserver.Settings{})
		Contains(t, greet(asOwner), "call kb_search")
		Lacks(t, greet(asOwner), "kb_remember")
		Contains(t, greet("X-API-Key: no-tools"), `"instructions":"What tools return`)
		f.Configure(mcpserver.Settings{Instructions: "Be brief."})
		Contains(t, greet(asOwner), `"instructions":"Be brief."`)
	}
}

func TestOpenPaths(t *testing.T) {
	var away atomic.Bool
	base, _ := newFixture().listen(t, mcpserver.HTTPOptions{
		Other: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "other ", r.URL.Path) }),
		Ready: func(context.Context) error {
			if away.Load() {
				return errors.New("db.internal is away")
			}
			return nil
		},
	})
	Contains(t, fetch(t, "GET", base+"/metrics", ""), "200 other /metrics")
	Contains(t, fetch(t, "GET", base+"/ready", ""), "200 ")
	away.Store(true)
	Contains(t, fetch(t, "GET", base+"/ready", ""), "503 ")
	Lacks(t, fetch(t, "GET", base+"/ready", ""), "db.internal")
	Contains(t, fetch(t, "GET", base+"/health", "")+fetch(t, "GET", base+"/healthz", "")[:3], `"status":"ok"`, `"ok":true`, "}200")
}

func TestBadRequestsOverHTTP(t *testing.T) {
	base, _ := newFixture().listen(t, mcpserver.HTTPOptions{})
	stateless := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"kb_search",` + Meta("{}") + `}}`
	const version, method = "Mcp-Protocol-Version: 2026-07-28", "Mcp-Method: tools/call"
	for _, c := range [][]string{
		{`400 {"jsonrpc":"2.0","id":null,"error":{"code":-32700`, `{`},
		{`400 `, ``},
		{`413 `, strings.Repeat(" ", 49<<20), "Expect: 100-continue"},
		{`"code":-32022`, ping, "Mcp-Protocol-Version: 2020-01-01"},
		{`"code":-32020`, stateless},
		{`"code":-32020`, stateless, version, method},
		{`"code":-32020`, stateless, version, method, "Mcp-Name: echo"},
		{`"code":-32602`, ping, version},
		{`no batches`, "[" + stateless + "]", version},
		{`"resultType":"complete"`, stateless, version, method, "Mcp-Name: kb_search"},
	} {
		Contains(t, fetch(t, "POST", base+"/mcp", c[1], append(c[2:], asOwner)...), c[0])
	}
}

// proxy stands in front of servers, taking them in turn, and strips the prefix /magpie.
func proxy(t *testing.T, pick func() string) string {
	transport := &http.Transport{DisableKeepAlives: true}
	front := httptest.NewServer(http.StripPrefix("/magpie", &httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		target, _ := url.Parse(pick())
		r.SetURL(target)
		r.Out.Host = "magpie.example.com"
	}}))
	t.Cleanup(front.Close)
	return front.URL + "/magpie"
}

func dial(t *testing.T, transport mcp.Transport, revision string) *mcp.ClientSession {
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "decline"}, nil
		},
	})
	session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func textOf(t *testing.T, session *mcp.ClientSession, name string) string {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name})
	if err != nil {
		t.Fatal(err)
	}
	return result.Content[0].(*mcp.TextContent).Text
}

func TestOfficialClientThroughAProxy(t *testing.T) {
	base, _ := newFixture().listen(t, mcpserver.HTTPOptions{SSEPath: "old/events", MessagePath: "/inbox/"})
	front := proxy(t, func() string { return base })
	for _, revision := range mcp.SupportedProtocolVersions() {
		for _, transport := range []mcp.Transport{
			&mcp.StreamableClientTransport{Endpoint: front + "/mcp?token=owner%2Btoken"},
			&mcp.SSEClientTransport{Endpoint: front + "/old/events?token=owner%2Btoken"},
		} {
			session := dial(t, transport, revision)
			Contains(t, session.InitializeResult().ProtocolVersion, revision)
			Contains(t, textOf(t, session, "ask"), "decline")
		}
	}
}

func TestAnyProcessServesASession(t *testing.T) {
	first, stop := newFixture().listen(t, mcpserver.HTTPOptions{})
	second, _ := newFixture().listen(t, mcpserver.HTTPOptions{})
	var current atomic.Value
	current.Store(first)
	front := proxy(t, func() string { return current.Load().(string) })
	session := dial(t, &mcp.StreamableClientTransport{Endpoint: front + "/mcp?token=owner%2Btoken"}, mcpwire.SessionRevision)
	Contains(t, textOf(t, session, "kb_search"), "owner")
	current.Store(second)
	stop()
	Contains(t, textOf(t, session, "ask"), "decline")
}

func TestSessionsBelongToTheirToken(t *testing.T) {
	f := newFixture()
	base, _ := f.listen(t, mcpserver.HTTPOptions{})
	const session, cancel = "Mcp-Session-Id: abc", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	answered := make(chan string)
	go func() { answered <- fetch(t, "POST", base+"/mcp", callOf("wait"), asOwner, session) }()
	<-f.entered
	Contains(t, fetch(t, "POST", base+"/mcp", callOf("kb_search"), "X-API-Key: guest-token", session), "user:token:bot")
	fetch(t, "POST", base+"/mcp", cancel, "X-API-Key: guest-token", session)
	fetch(t, "DELETE", base+"/mcp", "", "X-API-Key: guest-token", session)
	f.release <- struct{}{}
	Contains(t, <-answered, "released")

	for _, end := range [][2]string{{"POST", cancel}, {"DELETE", ""}} {
		go func() { answered <- fetch(t, "POST", base+"/mcp", callOf("wait"), asOwner, session) }()
		<-f.entered
		fetch(t, end[0], base+"/mcp", end[1], asOwner, session)
		Contains(t, <-answered, "CANCELLED")
	}
	Contains(t, fetch(t, "POST", base+"/mcp", ping, asOwner, session), "404 ")
}

func TestAClientThatLeavesCancelsItsCall(t *testing.T) {
	f := newFixture()
	base, _ := f.listen(t, mcpserver.HTTPOptions{})
	ctx, leave := context.WithCancel(t.Context())
	go func() {
		<-f.entered
		leave()
	}()
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, base+"/mcp?token=owner%2Btoken", strings.NewReader(callOf("wait")))
	if resp, err := http.DefaultClient.Do(req); err == nil {
		resp.Body.Close()
		t.Fatal("the call ended by itself")
	}
	if err := <-f.left; !errors.Is(err, context.Canceled) {
		t.Errorf("the tool ended with %v", err)
	}
}

func TestReplyIsJSONUntilSomethingGoesAhead(t *testing.T) {
	base, _ := newFixture().listen(t, mcpserver.HTTPOptions{})
	Contains(t, fetch(t, "POST", base+"/mcp", callOf("kb_search"), asOwner), `200 {"jsonrpc"`)
	Contains(t, fetch(t, "POST", base+"/mcp", callOf("talk"), asOwner), "200 event: message", "loud", "said")
	Contains(t, fetch(t, "POST", base+"/mcp", callOf("talk"), asOwner, "Accept: application/json"), `200 {"jsonrpc":"2.0","id":1`)
}

func TestStopLetsCallsFinish(t *testing.T) {
	f := newFixture()
	base, stop := f.listen(t, mcpserver.HTTPOptions{})
	stream := open(t, "GET", base+"/mcp", "", asOwner, "Mcp-Session-Id: abc")
	defer stream.Body.Close()
	answered := make(chan string)
	go func() { answered <- fetch(t, "POST", base+"/mcp", callOf("wait"), asOwner) }()
	<-f.entered
	go stop()
	_, _ = io.ReadAll(stream.Body) // it ends as stopping begins
	close(f.release)
	Contains(t, <-answered, "released")
}

func TestWebSocket(t *testing.T) {
	f := newFixture()
	base, _ := f.listen(t, mcpserver.HTTPOptions{})
	socket, _, err := websocket.Dial(t.Context(), base+"/ws?token=guest-token", &websocket.DialOptions{Subprotocols: []string{"mcp"}}) //nolint:bodyclose // the socket owns it
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.CloseNow() }()
	Contains(t, socket.Subprotocol(), "mcp")
	for frame, want := range map[string]string{"{oops": "-32700", callOf("kb_search"): "user:token:bot", strings.Repeat("x", 49<<20): "longer than"} {
		_ = socket.Write(t.Context(), websocket.MessageText, []byte(frame))
		_, answer, _ := socket.Read(t.Context())
		Contains(t, answer, want)
	}
	f.SetTokens([]mcpserver.Token{{Secret: "owner+token", Caller: tool.Owner("http")}})
	if _, _, err := socket.Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusGoingAway {
		t.Errorf("with its token withdrawn, the socket gave %v", err)
	}
}

func TestAFullSessionTableStillAdmitsNewClients(t *testing.T) {
	base, _ := newFixture().listen(t, mcpserver.HTTPOptions{})
	for i := range 10_010 {
		fetch(t, "DELETE", base+"/mcp", "", asOwner, fmt.Sprint("Mcp-Session-Id: ", i))
	}
	session := dial(t, &mcp.StreamableClientTransport{Endpoint: base + "/mcp?token=owner%2Btoken"}, mcpwire.SessionRevision)
	Contains(t, textOf(t, session, "ask"), "decline")
}
