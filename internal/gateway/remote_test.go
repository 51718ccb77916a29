package gateway_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"magpie/internal/gateway"
	"magpie/internal/gateway/oauth"
	"magpie/internal/gateway/oauth/oauthtest"
	. "magpie/internal/mcpserver/mcptest"
	"magpie/internal/mcpwire"
	"magpie/internal/store/storetest"
	"magpie/internal/tool"
)

// sdkServer is an upstream on the official SDK, which signs its answers with who.
func sdkServer(who string) *mcp.Server {
	s := mcp.NewServer(&mcp.Implementation{Name: who}, &mcp.ServerOptions{
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
		CompletionHandler: func(_ context.Context, req *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{who + " " + req.Params.Ref.Name + req.Params.Ref.URI}}}, nil
		},
	})
	add := func(name string, run mcp.ToolHandler) {
		s.AddTool(&mcp.Tool{Name: name, InputSchema: mcpwire.Object{"type": "object", "properties": mcpwire.Object{
			"region": mcpwire.Object{"type": "string", "x-mcp-header": "Region"},
		}}}, run)
	}
	said := func(text string) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
	}
	add("who", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if token := req.Params.GetProgressToken(); token != nil {
			_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: 1})
			_ = req.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "info", Data: "working"}) //nolint:staticcheck // the session era has it
		}
		return said("I am " + who)
	})
	add("ask", func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if answer, ok := req.Params.InputResponses["sure"].(*mcp.ElicitResult); ok {
			return said("you said " + answer.Action)
		}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"sure": &mcp.ElicitParams{Message: "Sure?"}}}, nil
	})
	read := func(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: req.Params.URI, Text: "from " + who}}}, nil
	}
	s.AddResource(&mcp.Resource{Name: "readme", URI: "doc://readme"}, read)
	s.AddResourceTemplate(&mcp.ResourceTemplate{Name: "pages", URITemplate: "doc://" + who + "/{page}"}, read)
	s.AddPrompt(&mcp.Prompt{Name: "greet"}, func(_ context.Context, req *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: who + " greets " + req.Params.Arguments["name"]}}}}, nil
	})
	return s
}

func streamable(s *mcp.Server, opts mcp.StreamableHTTPOptions) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, &opts)
}

func sse(s *mcp.Server) http.Handler {
	return mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return s }, nil)
}

// socket serves the SDK's server over a WebSocket, a message to a frame.
func socket(s *mcp.Server) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ws, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		lines, feed := io.Pipe()
		go func() {
			defer feed.Close()
			for _, frame, err := ws.Read(r.Context()); err == nil; _, frame, err = ws.Read(r.Context()) {
				_, _ = feed.Write(append(frame, '\n'))
			}
		}()
		_ = s.Run(r.Context(), &mcp.IOTransport{Reader: lines, Writer: websocket.NetConn(r.Context(), ws, websocket.MessageText)})
	})
}

// remote serves a handler to those who show its key.
func remote(t *testing.T, name, transport string, handler http.Handler) gateway.Server {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "hunter2-secret" {
			http.Error(w, "bad key", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	return server(name, gateway.Endpoint{Transport: transport, URL: web.URL, Header: map[string]string{"x-key": "hunter2-secret"}})
}

func TestEveryTransportAndEra(t *testing.T) {
	for name, c := range map[string]struct {
		transport, protocol string
		handler             func(*mcp.Server) http.Handler
	}{
		"http":                 {gateway.HTTP, "", func(s *mcp.Server) http.Handler { return streamable(s, mcp.StreamableHTTPOptions{}) }},
		"http called sse":      {gateway.SSE, "", func(s *mcp.Server) http.Handler { return streamable(s, mcp.StreamableHTTPOptions{}) }},
		"http, stateless":      {gateway.HTTP, "2026-07-28", func(s *mcp.Server) http.Handler { return streamable(s, mcp.StreamableHTTPOptions{Stateless: true}) }},
		"sse":                  {gateway.SSE, "2024-11-05", sse},
		"sse called http":      {gateway.HTTP, "", sse},
		"websocket":            {gateway.WebSocket, "", socket},
		"websocket, stateless": {gateway.WebSocket, "2026-07-28", socket},
	} {
		t.Run(name, func(t *testing.T) {
			upstream := sdkServer("a")
			entry := remote(t, "a", c.transport, c.handler(upstream))
			entry.Protocol = c.protocol
			r := serve(t, entry)
			equal(t, r.Status()[0].Cause, "")
			Contains(t, r.Status()[0].Protocol, c.protocol)

			client := r.owner().Initialize(`{"elicitation":{}}`)
			client.Result("logging/setLevel", `{"level":"info"}`)
			Contains(t, client.Result("tools/call", `{"name":"a_who","arguments":{"region":"华东"},"_meta":{"progressToken":"p"}}`), "I am a")
			equal(t, len(client.Heard), 2)

			client.Start("tools/call", `{"name":"a_ask"}`)
			client.Send(`{"jsonrpc":"2.0","id":%s,"result":{"action":"decline"}}`, client.Await("elicitation/create").ID)
			Contains(t, client.Response().Result, "you said decline")

			meta := Meta(`{"elicitation":{}}`)
			asked := []byte(client.Result("tools/call", `{"name":"a_ask",`+meta+`}`))
			for key := range mcpwire.Members(mcpwire.Get(asked, "inputRequests")) {
				asked = []byte(client.Result("tools/call", fmt.Sprintf(`{"name":"a_ask","requestState":%q,"inputResponses":{%q:{"action":"cancel"}},%s}`,
					mcpwire.Text(mcpwire.Get(asked, "requestState")), key, meta)))
			}
			Contains(t, asked, "you said cancel")

			client.Result("resources/subscribe", `{"uri":"doc://readme"}`)
			_ = upstream.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: "doc://readme"})
			equal(t, string(client.Await("notifications/resources/updated").Params), `{"uri":"doc://readme"}`)

			upstream.RemovePrompts("greet")
			client.Await("notifications/prompts/list_changed")
			equal(t, len(client.Keys("prompts/list", "name")), 0)
		})
	}
}

func TestAnUpstreamOfOnlyTheNewEraIsFound(t *testing.T) {
	s := mcp.NewServer(&mcp.Implementation{Name: "new"}, &mcp.ServerOptions{SupportedProtocolVersions: []string{mcpwire.StatelessRevision}})
	r := serve(t, remote(t, "a", gateway.HTTP, streamable(s, mcp.StreamableHTTPOptions{Stateless: true})), remote(t, "b", gateway.WebSocket, socket(s)))
	for _, status := range r.Status() {
		equal(t, status.Cause+status.Protocol, mcpwire.StatelessRevision)
	}
}

func TestResourcesAndPromptsAreMerged(t *testing.T) {
	r := serve(t, remote(t, "b", gateway.SSE, sse(sdkServer("b"))), remote(t, "a", gateway.SSE, sse(sdkServer("a"))))
	c, guest := r.owner(), r.guest("b_*")
	equal(t, strings.Join(c.Keys("resources/list", "uri"), " "), "doc://readme b+doc://readme")
	equal(t, strings.Join(c.Keys("resources/templates/list", "uriTemplate"), " "), "doc://a/{page} doc://b/{page}")
	for uri, from := range map[string]string{"doc://readme": "from a", "b+doc://readme": "from b", "doc://b/7": "from b"} {
		Contains(t, c.Result("resources/read", `{"uri":"`+uri+`"}`), from, `"uri":"`+uri)
	}
	equal(t, c.Request("resources/read", `{"uri":"doc://nothing"}`).Error.Code, mcpwire.CodeInvalidParams)
	Contains(t, c.Result("prompts/get", `{"name":"b_greet","arguments":{"name":"小明"}}`), "b greets 小明")
	Contains(t, c.Result("completion/complete", `{"ref":{"type":"ref/prompt","name":"b_greet"},"argument":{"name":"name","value":""}}`), "b greet")
	Contains(t, c.Result("completion/complete", `{"ref":{"type":"ref/resource","uri":"doc://b/{page}"},"argument":{"name":"page","value":""}}`), "b doc://b/{page}")

	equal(t, strings.Join(guest.Keys("prompts/list", "name"), " "), "b_greet")
	Contains(t, guest.Result("resources/read", `{"uri":"doc://readme"}`), "from b")
	for method, params := range map[string]string{"prompts/get": `{"name":"a_greet"}`, "resources/read": `{"uri":"doc://a/1"}`} {
		equal(t, guest.Request(method, params).Error != nil, true)
	}
	equal(t, len(r.guest("b_who").Keys("resources/list", "uri")), 0)

	owner := tool.Owner("chat")
	greeting, err := r.Prompts(owner)[0].Text(t.Context(), map[string]string{"name": "you"})
	text, readErr := r.ReadResource(t.Context(), owner, r.Resources(owner)[1].URI)
	equal(t, fmt.Sprint(greeting, "|", text, err, readErr), "a greets you|from b<nil> <nil>")
}

func TestARestartedUpstreamGoesUnnoticed(t *testing.T) {
	for words, status := range map[string]int{
		"": http.StatusNotFound, "No valid session ID provided": http.StatusBadRequest, "Bad Request: Server not initialized": http.StatusBadRequest,
	} {
		t.Run(words, func(t *testing.T) {
			var current atomic.Value
			current.Store(streamable(sdkServer("old"), mcp.StreamableHTTPOptions{}))
			r := serve(t, remote(t, "a", gateway.HTTP, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				current.Load().(http.Handler).ServeHTTP(&refusalSwap{ResponseWriter: w, status: status, words: words}, r)
			})))
			c := r.owner()
			Contains(t, c.Call("a_who", "{}"), "I am old")
			current.Store(streamable(sdkServer("new"), mcp.StreamableHTTPOptions{}))
			for range 8 {
				c.Start("tools/call", `{"name":"a_who"}`)
			}
			for range 8 {
				Contains(t, c.Response().Result, "I am new")
			}
		})
	}
}

// refusalSwap answers with its own status and words in place of 404.
type refusalSwap struct {
	http.ResponseWriter
	status  int
	words   string
	swapped bool
}

func (w *refusalSwap) Write(body []byte) (int, error) {
	if w.swapped {
		body = []byte(w.words)
	}
	return w.ResponseWriter.Write(body)
}

func (w *refusalSwap) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *refusalSwap) WriteHeader(status int) {
	if status == http.StatusNotFound {
		status, w.swapped = w.status, true
	}
	w.ResponseWriter.WriteHeader(status)
}

func TestAStreamThatTheUpstreamClosesIsResumed(t *testing.T) {
	s := sdkServer("a")
	mcp.AddTool(s, &mcp.Tool{Name: "poll"}, func(_ context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		req.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{})
		return nil, mcpwire.Object{"late": true}, nil
	})
	r := serve(t, remote(t, "a", gateway.HTTP, streamable(s, mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)})))
	Contains(t, r.owner().Call("a_poll", "{}"), `"late":true`)
}

func TestRemoteFailuresSayWhy(t *testing.T) {
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Welcome</html>") })
	keyless := remote(t, "keyless", gateway.HTTP, page)
	keyless.Header = nil
	elsewhere := remote(t, "elsewhere", gateway.SSE, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: endpoint\ndata: %s/messages\n\n", keyless.URL)
	}))
	closed, _ := net.Listen("tcp", "127.0.0.1:0")
	closed.Close()
	down := server("down", gateway.Endpoint{Transport: gateway.HTTP, URL: "http://" + closed.Addr().String() + "/mcp?key=in-the-url"})
	want := map[string]string{"down": "cannot be reached", "elsewhere": "another origin", "keyless": "magpie login keyless", "page": "check its url"}
	for _, status := range serve(t, down, elsewhere, keyless, remote(t, "page", gateway.HTTP, page)).Status() {
		Contains(t, status.Cause, want[status.Name])
		Lacks(t, status.Cause, "in-the-url")
	}
}

func TestAnExpiredTokenIsRefreshedSilently(t *testing.T) {
	t.Parallel()
	authority := oauthtest.New(t, streamable(sdkServer("a"), mcp.StreamableHTTPOptions{}))
	upstream := oauth.Upstream{Name: "a", URL: authority.URL, Store: storetest.New(t)}
	equal(t, upstream.Login(t.Context(), oauth.Login{Show: oauthtest.Browse}), nil)
	r := start(t, gateway.Settings{Servers: []gateway.Server{server("a", gateway.Endpoint{Transport: gateway.HTTP, URL: authority.URL})}}, func(o *gateway.Options) {
		o.SignIn = func(_ gateway.Server, base http.RoundTripper) http.RoundTripper { return upstream.Transport(base) }
	})
	r.Wait(t.Context())
	c := r.owner()
	authority.Expire()
	Contains(t, c.Call("a_who", "{}"), "I am a")
	equal(t, authority.Refreshes(), 1)
	authority.Revoke()
	Contains(t, c.Call("a_who", "{}"), "magpie login a")
	Contains(t, upstreamTools(c), "a_who")
}
