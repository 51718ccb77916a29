package app_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"magpie/internal/app"
	"magpie/internal/config"
	"magpie/internal/mcpserver/mcptest"
	"magpie/internal/mcpwire"
)

// served is a magpie on a port of its own.
type served struct {
	*app.App
	t         *testing.T
	file, url string
}

func serveConfig(t *testing.T, content string) *served {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &served{t: t, file: filepath.Join(t.TempDir(), "config.yaml"), url: "http://" + listener.Addr().String() + "/mcp"}
	s.write(content)
	if s.App, err = app.New(config.Source{File: s.file}, app.Stdio, io.Discard); err != nil {
		t.Fatal(err)
	}
	stopped := make(chan error)
	go func() {
		stopped <- s.Run(t.Context(), func(ctx context.Context) error { return s.ServePort(ctx, listener) })
	}()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	return s
}

func (s *served) write(content string) {
	if err := os.WriteFile(s.file, []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *served) request(method, token, body string) *http.Response {
	req, _ := http.NewRequestWithContext(s.t.Context(), method, s.url+"?token="+token, strings.NewReader(body))
	req.Header.Set(mcpwire.HeaderSession, "test")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	return resp
}

func (s *served) call(token, name string) string {
	resp := s.request("POST", token, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+name+`"}}`)
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return string(body)
}

func TestEditedTokensAndUpstreamsReachClients(t *testing.T) {
	far := serveConfig(t, "server: {auth_token: far-token}")
	s := serveConfig(t, "server: {auth_token: owner-token, tokens: {bot: {token: old-token}}}")
	mcptest.Contains(t, s.call("old-token", "get_time"), "weekday")
	stream := s.request("GET", "owner-token", "")
	defer stream.Body.Close()

	s.write(fmt.Sprintf("server: {auth_token: owner-token, tokens: {bot: {token: new-token, tools: [far_get_*]}}}\n"+
		"mcpServers: {far: {url: %q, apiKey: far-token}}", far.url))
	if err := s.Reload(); err != nil {
		t.Fatal(err)
	}
	// Tokens are applied before the change is announced.
	for events, data := mcpwire.NewEvents(stream.Body, 1000), []byte(nil); !strings.Contains(string(data), "tools/list_changed"); {
		var err error
		if _, data, err = events.Next(); err != nil {
			t.Fatal(err)
		}
	}
	s.Gateway().Wait(t.Context())
	mcptest.Contains(t, s.call("old-token", "get_time"), "unauthorized")
	mcptest.Contains(t, s.call("new-token", "get_time"), "DENIED")
	mcptest.Contains(t, s.call("new-token", "far_get_time"), "weekday")

	s.write("mcpServers: {far: {url: 7")
	if s.Reload() == nil {
		t.Error("a broken edit was accepted")
	}
	mcptest.Contains(t, s.call("new-token", "far_get_time"), "weekday")
}
