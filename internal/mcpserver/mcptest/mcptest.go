// Package mcptest is an MCP client for tests, which sends and shows messages exactly as written.
package mcptest

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"magpie/internal/mcpserver"
	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

// Patience is how long a test waits for what should come at once.
const Patience = 30 * time.Second

// Meta is the _meta member of a stateless request with capabilities.
func Meta(capabilities string) string {
	return fmt.Sprintf(`"_meta":{%q:%q,%q:%s}`, mcpwire.MetaVersion, mcpwire.StatelessRevision, mcpwire.MetaCapabilities, capabilities)
}

// Client talks to a server as over stdio.
type Client struct {
	// Heard holds the notifications and questions that [Client.Response] has passed over.
	Heard []mcpwire.Message

	t      testing.TB
	in     io.WriteCloser
	frames chan []byte
	lastID int
}

// Connect starts a session, without initializing it, that lasts until the test ends.
func Connect(t testing.TB, server *mcpserver.Server, caller tool.Caller) *Client {
	serverIn, in := io.Pipe()
	out, serverOut := io.Pipe()
	c := &Client{t: t, in: in, frames: make(chan []byte, 10_000)}
	var running sync.WaitGroup
	running.Go(func() {
		defer serverOut.Close()
		_ = server.ServeStdio(context.Background(), serverIn, serverOut, func() tool.Caller { return caller })
	})
	running.Go(func() {
		defer close(c.frames)
		read := mcpwire.Lines(out, 1<<30)
		for frame, err := read(); err == nil; frame, err = read() {
			c.frames <- frame
		}
	})
	t.Cleanup(func() {
		in.CloseWithError(io.ErrClosedPipe)
		running.Wait()
	})
	return c
}

// Initialize opens a session with capabilities.
func (c *Client) Initialize(capabilities string) *Client {
	c.t.Helper()
	c.Result("initialize", `{"protocolVersion":"2025-11-25","clientInfo":{"name":"test","version":"1"},"capabilities":`+capabilities+`}`)
	return c
}

// Send writes a line.
func (c *Client) Send(format string, args ...any) {
	c.t.Helper()
	if _, err := fmt.Fprintf(c.in, format+"\n", args...); err != nil {
		c.t.Fatal(err)
	}
}

// EndInput is the end of stdin.
func (c *Client) EndInput() { _ = c.in.Close() }

// Frame returns the next line, or nil once the server has stopped.
func (c *Client) Frame() []byte {
	c.t.Helper()
	select {
	case frame := <-c.frames:
		return frame
	case <-time.After(Patience):
		c.t.Fatal("the server sends nothing")
		return nil
	}
}

// Next returns the next message.
func (c *Client) Next() mcpwire.Message {
	c.t.Helper()
	m, err := mcpwire.Parse(c.Frame())
	if err != nil {
		c.t.Fatal(err)
	}
	return m
}

// Await passes over messages until one has a method.
func (c *Client) Await(method string) mcpwire.Message {
	c.t.Helper()
	for {
		if m := c.Next(); m.Method == method {
			return m
		}
	}
}

// Start sends a request and returns its id.
func (c *Client) Start(method, params string) int {
	c.t.Helper()
	c.lastID++
	c.Send(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, c.lastID, method, params)
	return c.lastID
}

// Response returns the next response.
func (c *Client) Response() mcpwire.Message {
	c.t.Helper()
	for c.Heard = nil; ; {
		m := c.Next()
		if m.Method == "" {
			return m
		}
		c.Heard = append(c.Heard, m)
	}
}

// Request sends a request and returns its response.
func (c *Client) Request(method, params string) mcpwire.Message {
	c.t.Helper()
	id := c.Start(method, params)
	response := c.Response()
	if string(response.ID) != fmt.Sprint(id) {
		c.t.Fatalf("%s: the response to %d is %s", method, id, response.Frame().Bytes())
	}
	return response
}

// Result returns the result of a request that must not be refused.
func (c *Client) Result(method, params string) string {
	c.t.Helper()
	response := c.Request(method, params)
	if response.Error != nil {
		c.t.Fatalf("%s %.200s: %v", method, params, response.Error)
	}
	return string(response.Result)
}

// Call returns the result of a tool.
func (c *Client) Call(name, args string) string {
	c.t.Helper()
	return c.Result("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, name, args))
}

// Keys returns one member of each entry of a list, such as the names of the tools.
func (c *Client) Keys(method, key string) (keys []string) {
	c.t.Helper()
	for _, list := range mcpwire.Members([]byte(c.Result(method, "{}"))) {
		for _, entry := range mcpwire.Unbatch(list) {
			keys = append(keys, mcpwire.Text(mcpwire.Get(entry, key)))
		}
	}
	return keys
}

// Contains fails the test unless text holds every part.
func Contains[T ~string | ~[]byte](t testing.TB, text T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(string(text), part) {
			t.Fatalf("%q is not in: %.2000s", part, string(text))
		}
	}
}

// Lacks fails the test if text holds any part.
func Lacks[T ~string | ~[]byte](t testing.TB, text T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(string(text), part) {
			t.Fatalf("%q is in: %.2000s", part, string(text))
		}
	}
}
