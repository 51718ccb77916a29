package gateway

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"

	"magpie/internal/mcpwire"
)

// connect opens a connection and learns what the upstream offers.
func (u *upstream) connect(ctx context.Context) (*conn, error) {
	timeout := u.server.ConnectTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it did not answer within %v of connecting; raise gateway.connect_timeout if it is only slow", timeout))
	defer cancel()
	c, err := u.open(ctx, u.server.Transport)
	if other := map[string]string{HTTP: SSE, SSE: HTTP}[u.server.Transport]; other != "" && errors.Is(err, errWrongTransport) {
		var second error
		if c, second = u.open(ctx, other); !errors.Is(second, errWrongTransport) {
			err = second
		}
	}
	if err != nil {
		return nil, err
	}
	// Watching starts first, so that no change can fall between it and the lists.
	if err := u.syncWatches(ctx, c); err != nil {
		u.log.Warn("upstream will not report changes", "error", err)
	}
	if err := u.learn(ctx, c); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (u *upstream) open(ctx context.Context, transport string) (*conn, error) {
	c := newConn(u, transport)
	var err error
	switch transport {
	case Stdio:
		c.link, err = startProgram(c)
	case WebSocket:
		c.link, err = dialSocket(ctx, c)
	case SSE:
		c.link, err = dialSSE(ctx, c)
	default:
		c.link = newStreamable(c)
	}
	if err != nil {
		c.end(err)
		return nil, err
	}
	close(c.linked)
	if err := c.greet(ctx); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// greet agrees on a revision. The session era is offered first, since older servers hang or
// crash on anything but initialize, while newer ones refuse it in good order.
func (c *conn) greet(ctx context.Context) error {
	pinned := c.upstream.server.Protocol
	if pinned >= mcpwire.StatelessRevision {
		return c.discover(ctx, pinned)
	}
	err := c.initialize(ctx, cmp.Or(pinned, mcpwire.SessionRevision))
	refusal, refused := errors.AsType[*mcpwire.Error](err)
	if !refused || pinned != "" {
		return err
	}
	// Some name the revisions that they speak in a refusal, where they should answer with one.
	for _, older := range []string{"2025-06-18", "2025-03-26", "2024-11-05"} {
		if strings.Contains(refusal.Message+string(refusal.Data), older) && c.initialize(ctx, older) == nil {
			return nil
		}
	}
	if c.discover(ctx, mcpwire.StatelessRevision) == nil {
		return nil
	}
	return err
}

func (c *conn) initialize(ctx context.Context, revision string) error {
	result, err := c.request(ctx, "initialize", mcpwire.JSON(mcpwire.Object{
		"protocolVersion": revision,
		"clientInfo":      c.info,
		// No roots: clients differ in theirs, and servers let roots replace the folders in their arguments.
		"capabilities": jsontext.Value(`{"sampling":{},"elicitation":{"form":{},"url":{}}}`),
	}))
	if err != nil {
		return fmt.Errorf("initialize failed: %w", err)
	}
	c.revision, c.capabilities = cmp.Or(mcpwire.Text(mcpwire.Get(result, "protocolVersion")), revision), mcpwire.Get(result, "capabilities")
	c.agreed.Store(true)
	return c.link.send(ctx, mcpwire.Message{Method: "notifications/initialized"}, nil)
}

func (c *conn) discover(ctx context.Context, revision string) error {
	c.revision, c.stateless = revision, true
	c.agreed.Store(true)
	result, err := c.request(ctx, "server/discover", nil)
	if err != nil {
		return fmt.Errorf("server/discover failed, so it may not speak protocol %s: %w", revision, err)
	}
	c.capabilities = mcpwire.Get(result, "capabilities")
	return nil
}

// can reports whether the upstream has declared a capability.
func (c *conn) can(path ...string) bool {
	kind := mcpwire.Get(c.capabilities, path...).Kind()
	return kind == '{' || kind == 't'
}
