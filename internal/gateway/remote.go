package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"

	"magpie/internal/egress"
	"magpie/internal/tool"
)

var (
	errWrongTransport = errors.New("check its url and type")
	errSessionLost    = errors.New("it has forgotten our session")
)

// remote is what the links over HTTP share.
type remote struct {
	conn   *conn
	url    string
	client *http.Client
	header http.Header
}

func newRemote(c *conn) remote {
	server, opts := c.upstream.server, c.upstream.gateway.opts
	header := http.Header{"User-Agent": {"magpie/" + opts.Version}}
	for name, value := range server.Header {
		header.Set(name, value)
	}
	client := egress.Plain()
	pool := client.Transport.(*http.Transport)
	pool.MaxIdleConns, pool.MaxIdleConnsPerHost = 256, 256 // every client's calls share it
	client.Transport = opts.SignIn(server, pool)
	return remote{c, server.URL, client, header}
}

// do sends a request with the entry's headers added to header.
func (r remote) do(ctx context.Context, method, address string, header http.Header, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, unreachable(ctx, err)
	}
	maps.Copy(req.Header, r.header)
	maps.Copy(req.Header, header)
	if body != nil {
		req.Header["Content-Type"] = []string{"application/json"}
	}
	resp, err := r.client.Do(req)
	if err != nil {
		return nil, unreachable(ctx, err)
	}
	return resp, nil
}

// unreachable words a failed request without its URL, which often holds a key.
func unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return unsent{fmt.Errorf("it cannot be reached: %w", err)}
	}
	return err
}

// errorBody reads enough of a failed response to explain it.
func errorBody(resp *http.Response) []byte {
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // the status says enough without it
	return body
}

// refusal words an HTTP status that is no success.
func (r remote) refusal(resp *http.Response, body []byte) error {
	said := "it answered HTTP " + resp.Status
	if words := strings.Join(strings.Fields(string(body)), " "); words != "" && words[0] != '<' {
		said += fmt.Sprintf(" (%.200s)", r.conn.upstream.gateway.opts.Redact(words))
	}
	switch resp.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		return tool.Errorf(tool.Denied, "%s; check the key in its entry, or run: magpie login %s", said, r.conn.upstream.server.Name)
	case http.StatusTooManyRequests:
		return tool.Errorf(tool.RateLimited, "%s; try again later", said)
	case http.StatusOK, http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusUnsupportedMediaType:
		return fmt.Errorf("%s; %w", said, errWrongTransport)
	}
	return errors.New(said)
}

// lostSession recognises the ways in which servers refuse a session from before their restart.
// The protocol says 404, but the examples of the TypeScript and Python SDKs say 400,
// and a TypeScript server with a single transport says "Server not initialized".
func lostSession(resp *http.Response, body []byte) bool {
	body = bytes.ToLower(body)
	return resp.StatusCode == http.StatusNotFound ||
		resp.StatusCode/100 == 4 && (bytes.Contains(body, []byte("session")) || bytes.Contains(body, []byte("not initialized")))
}

// retire ends the connection if err shows that it is of no more use. Calls that are under way
// go on to their own answers, so that each knows whether it may be sent again.
func (r remote) retire(err error) error {
	if errors.As(err, new(unsent)) {
		r.conn.end(err)
	}
	return err
}

func isEventStream(resp *http.Response) bool {
	return resp.StatusCode == http.StatusOK && strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream")
}
