package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"magpie/internal/egress"
	"magpie/internal/mcpwire"
)

// sse is a link by the HTTP+SSE transport of revision 2024-11-05.
type sse struct {
	remote
	endpoint string
	shut     context.CancelCauseFunc
}

func dialSSE(ctx context.Context, c *conn) (_ link, err error) {
	open, shut := context.WithCancelCause(context.Background())
	l := &sse{remote: newRemote(c), shut: shut}
	defer context.AfterFunc(ctx, func() { shut(context.Cause(ctx)) })()
	resp, err := l.do(open, http.MethodGet, l.url, http.Header{"Accept": {"text/event-stream"}}, nil) //nolint:bodyclose // ends with open
	if err != nil {
		l.close()
		return nil, err
	}
	events := mcpwire.NewEvents(resp.Body, c.limit())
	if err := l.findEndpoint(resp, events); err != nil {
		l.close()
		return nil, err
	}
	go func() {
		defer resp.Body.Close()
		c.broke(fmt.Errorf("its event stream ended: %w", c.receiveEvents(events, nil)))
	}()
	return l, nil
}

func (l *sse) findEndpoint(resp *http.Response, events *mcpwire.Events) error {
	if !isEventStream(resp) {
		return l.refusal(resp, errorBody(resp))
	}
	// A streamable HTTP server may hold a GET open as well, and say nothing.
	defer time.AfterFunc(min(5*time.Second, l.conn.upstream.server.ConnectTimeout/3), l.close).Stop()
	for {
		name, data, err := events.Next()
		if err != nil {
			return fmt.Errorf("its event stream names no endpoint; %w", errWrongTransport)
		}
		if name != "endpoint" {
			continue
		}
		endpoint, err := resp.Request.URL.Parse(string(data))
		if configured, _ := egress.ParseURL(l.url); err != nil || !egress.SameOrigin(configured, endpoint) {
			return errors.New("it asks for messages at another origin than its url's, where its key must not go")
		}
		l.endpoint = endpoint.String()
		return nil
	}
}

// receiveEvents takes the messages of an event stream, and returns why it ended.
func (c *conn) receiveEvents(events *mcpwire.Events, about *call) error {
	for {
		if name, data, err := events.Next(); err != nil || name == "message" {
			if err := c.receive(data, err, about); err != nil {
				return err
			}
		}
	}
}

func (l *sse) send(ctx context.Context, m mcpwire.Message, _ *call) error {
	resp, err := l.do(ctx, http.MethodPost, l.endpoint, nil, m.Frame().Bytes())
	if err != nil {
		return l.retire(err)
	}
	switch body := errorBody(resp); {
	case resp.StatusCode/100 == 2:
		return nil
	case lostSession(resp, body):
		return l.retire(unsent{errSessionLost})
	default:
		return l.refusal(resp, body)
	}
}

func (l *sse) close() { l.shut(errStopped) }
