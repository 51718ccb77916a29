package xiaozhi

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
	"pgregory.net/rapid"

	"magpie/internal/catalog"
	"magpie/internal/mcpserver"
	"magpie/internal/secret"
	"magpie/internal/tool"
)

func answering(name string, result tool.Result) tool.Tool {
	return tool.Tool{Name: name, Schema: []byte(`{"type":"object"}`), Run: func(context.Context, tool.Call) (tool.Result, error) { return result, nil }}
}

func TestAgainstTheQuirks(t *testing.T) {
	sockets := make(chan *websocket.Conn, 2)
	var dials atomic.Int32
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if dials.Add(1) == 1 || r.FormValue("token") != "hidden" {
			w.WriteHeader(http.StatusBadGateway)
		} else if socket, err := websocket.Accept(w, r, nil); err == nil {
			sockets <- socket
		}
	}))
	defer endpoint.Close()
	tools := catalog.New(catalog.Options{})
	tools.Set("", []tool.Tool{
		answering("get_time", tool.Result{Content: []tool.Block{tool.Text("one"), tool.Text("two")}}),
		answering("web_fetch", tool.Result{Content: []tool.Block{tool.Text(strings.Repeat("长\"", 9000))}}),
		answering("fs_read", tool.Result{}),
	})
	var log bytes.Buffer
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		Link{
			Endpoint: secret.String("ws" + endpoint.URL[4:] + "/mcp_endpoint/mcp/?token=hidden"), Caller: tool.Guest("xiaozhi", "xiaozhi"), MaxResultBytes: 8192,
			Server: mcpserver.Options{Name: "magpie", Tools: tools, Upstreams: noUpstreams{}, Log: slog.New(slog.NewTextHandler(&log, nil))},
		}.Run(ctx)
	}()

	socket := <-sockets
	// ask sends all its messages without waiting, and joins the answers.
	ask := func(messages ...string) (answers string) {
		for _, message := range messages {
			if err := socket.Write(ctx, websocket.MessageText, []byte(`{"jsonrpc":"2.0",`+message+`}`)); err != nil {
				t.Fatal(err)
			}
		}
		for range strings.Count(strings.Join(messages, ""), `"id"`) {
			_, answer, err := socket.Read(ctx)
			if err != nil {
				t.Fatal(err)
			}
			answers += string(answer)
		}
		return answers
	}
	call := func(name string) string {
		return ask(`"id":"device:7","method":"tools/call","params":{"name":"` + name + `","arguments":{}}`)
	}
	for range 2 { // each device initializes on the same socket
		got := ask(`"id":"1","method":"initialize","params":{"protocolVersion":"2024-11-05","capabilities":{},"clientInfo":{"name":"x","version":"1"}}`,
			`"method":"notifications/initialized"`, `"id":"2","method":"tools/list"`)
		if strings.Contains(got, `"error"`) || strings.Contains(got, "fs_read") || !strings.Contains(got, "get_time") || !strings.Contains(got, "2024-11-05") {
			t.Errorf("got %s", got)
		}
	}
	if got := call("get_time"); !strings.Contains(got, `"one\ntwo"`) {
		t.Errorf("blocks were not joined: %s", got)
	}
	if got := call("fs_read"); !strings.Contains(got, "DENIED") || strings.Contains(got, "isError") {
		t.Errorf("xiaozhi would not hear the refusal: %s", got)
	}
	if got := call("web_fetch"); len(got) > 8192 || len(got) < 7000 || !strings.Contains(got, "cut to fit") {
		t.Errorf("got %d bytes", len(got))
	}
	_ = socket.Close(websocket.StatusMessageTooBig, "")
	socket = <-sockets
	if got := call("web_fetch"); len(got) > hostedLimit {
		t.Errorf("got %d bytes after a refusal", len(got))
	}
	socket.CloseRead(t.Context())
	stop()
	<-stopped
	if strings.Contains(log.String(), "hidden") || !strings.Contains(log.String(), "HTTP 502") {
		t.Errorf("log: %s", &log)
	}
}

type noUpstreams struct{ mcpserver.Upstreams }

func (noUpstreams) Settle(context.Context) {}

func TestFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringN(0, 600, -1).Draw(t, "text")
		got := fit(text, 512)
		if wire := (tool.Result{Content: []tool.Block{tool.Text(got)}}).Wire(); len(wire) > 512-80 {
			t.Fatalf("%d bytes", len(wire))
		}
		if kept, _, _ := strings.Cut(got, "… [cut"); !strings.HasPrefix(text, kept) || len(text) < 60 && got != text {
			t.Fatalf("got %q", got)
		}
	})
}
