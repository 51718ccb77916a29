// Package egress owns magpie's outgoing HTTP.
//
// [Guarded] is for addresses that a model or a stranger supplies: it reaches only the public
// internet. [Trusted] and [Plain] are for endpoints that the owner configured, which are often
// private. All honour HTTP_PROXY, HTTPS_PROXY and NO_PROXY, and none lets a caller's headers
// follow a redirect to another origin.
package egress

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"magpie/internal/tool"
)

// defaultUserAgent starts as a browser's does, since many sites refuse anything else.
const defaultUserAgent = "Mozilla/5.0 (compatible; magpie)"

const defaultMaxBytes = 10 << 20

// Limits bound each fetch. A zero field takes its default.
type Limits struct {
	Timeout      time.Duration // for the whole fetch, body included; 30 s
	MaxBytes     int64         // of the body once decompressed; 10 MiB
	MaxRedirects int           // 5; negative allows none
	UserAgent    string
}

// Client fetches within [Limits]. Its failures are [tool.Error]s, which never quote a URL's
// query or password.
type Client struct {
	limits    Limits
	transport http.RoundTripper
}

// Guarded returns a client for addresses that a model or a stranger supplies.
func Guarded(policy Policy, limits Limits) *Client {
	return newClient(newGuard(policy, systemNetwork()), limits)
}

// Trusted returns a client for endpoints that the owner configured.
func Trusted(limits Limits) *Client { return newClient(newTransport(), limits) }

// Plain returns an HTTP client for endpoints that the owner configured, for callers that stream.
// It bounds only connecting: the caller sets deadlines and limits what it reads.
func Plain() *http.Client {
	return &http.Client{Transport: newTransport(), CheckRedirect: redirects(5)}
}

func newClient(transport http.RoundTripper, limits Limits) *Client {
	return &Client{transport: transport, limits: Limits{
		Timeout:      cmp.Or(limits.Timeout, 30*time.Second),
		MaxBytes:     cmp.Or(limits.MaxBytes, defaultMaxBytes),
		MaxRedirects: max(cmp.Or(limits.MaxRedirects, 5), 0),
		UserAgent:    cmp.Or(limits.UserAgent, defaultUserAgent),
	}}
}

// Request is one fetch. Only URL is required.
type Request struct {
	Method string
	URL    string
	Header http.Header
	Body   []byte
	// Timeout replaces the client's.
	Timeout time.Duration
	// CutAt takes only the first bytes of a longer body, which is otherwise an error.
	// The client's MaxBytes still caps it.
	CutAt int64
	// StopAtRedirect returns a redirect instead of following it.
	StopAtRedirect bool
	// Writes marks a request that changes something, so that a failure after it
	// was sent is reported as [tool.Unknown].
	Writes bool
}

// Response is a whole reply.
type Response struct {
	URL       *url.URL // after redirects
	Status    int
	Header    http.Header
	Body      []byte
	Truncated bool // see [Request.CutAt]
}

// Get fetches a URL. Any status but 2xx is an error.
func (c *Client) Get(ctx context.Context, address string) (*Response, error) {
	return c.get(ctx, Request{URL: address})
}

// GetStart is Get for a caller that can use the start of a body. A limit that was set below the
// default is one that real pages pass, so there the body is cut. Past any other it is still an error.
func (c *Client) GetStart(ctx context.Context, address string) (*Response, error) {
	if c.limits.MaxBytes >= defaultMaxBytes {
		return c.Get(ctx, address)
	}
	return c.get(ctx, Request{URL: address, CutAt: c.limits.MaxBytes})
}

func (c *Client) get(ctx context.Context, r Request) (*Response, error) {
	resp, err := c.Do(ctx, r)
	if err != nil {
		return nil, err
	}
	if err := resp.Err(); err != nil {
		return nil, err
	}
	return resp, nil
}

// Do sends a request and returns the reply, whatever its status.
func (c *Client) Do(ctx context.Context, r Request) (*Response, error) {
	target, err := ParseURL(r.URL)
	if err != nil {
		return nil, err
	}
	timeout := cmp.Or(r.Timeout, c.limits.Timeout)
	bounded, cancel := context.WithTimeoutCause(ctx, timeout, tool.Errorf(tool.Timeout,
		"%s did not finish answering within %v; try again later or use another source", target.Host, timeout))
	defer cancel()

	var sent atomic.Bool
	if r.Writes {
		bounded = httptrace.WithClientTrace(bounded, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }})
	}
	resp, err := c.send(bounded, target, r)
	if err == nil {
		return resp, nil
	}
	err = explain(bounded, target, err)
	if sent.Load() {
		return nil, tool.Errorf(tool.Unknown, "the request was sent and may have taken effect, so check before you repeat it (%w)", err)
	}
	return nil, err
}

func (c *Client) send(ctx context.Context, target *url.URL, r Request) (*Response, error) {
	req, err := http.NewRequestWithContext(ctx, r.Method, target.String(), bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", c.limits.UserAgent)
	maps.Copy(req.Header, r.Header)
	req.Header.Del("Accept-Encoding") // the transport decompresses only what it asked for itself

	// Some sites redirect until their cookie comes back. The jar lasts for this fetch alone.
	jar, _ := cookiejar.New(nil)
	client := http.Client{Transport: c.transport, Jar: jar, CheckRedirect: redirects(c.limits.MaxRedirects)}
	if r.StopAtRedirect {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()

	reply := &Response{URL: resp.Request.URL, Status: resp.StatusCode, Header: resp.Header}
	limit := min(cmp.Or(r.CutAt, c.limits.MaxBytes), c.limits.MaxBytes)
	if reply.Body, reply.Truncated, err = readUpTo(resp, limit, r.CutAt > 0); err != nil {
		return nil, err
	}
	return reply, nil
}

func readUpTo(resp *http.Response, limit int64, mayCut bool) (body []byte, cut bool, err error) {
	if mayCut || resp.ContentLength <= limit {
		var buf bytes.Buffer
		buf.Grow(int(min(max(resp.ContentLength, 0), limit)) + bytes.MinRead)
		n, err := buf.ReadFrom(io.LimitReader(resp.Body, limit+1))
		if err != nil || mayCut || n <= limit {
			return buf.Bytes()[:min(n, limit)], n > limit, err
		}
	}
	return nil, false, TooLarge(resp.Request.URL, limit)
}

// TooLarge is the refusal of a body that is longer than limit.
func TooLarge(from *url.URL, limit int64) error {
	return tool.Errorf(tool.TooLarge,
		"the reply from %s is larger than %d bytes; ask for something smaller, or have the owner raise security.max_response_bytes",
		from.Host, limit)
}

// redirects is the redirect rule of every client. Go's own forwards headers such as
// X-Api-Key anywhere, and Authorization to subdomains, other ports and plain HTTP.
func redirects(limit int) func(*http.Request, []*http.Request) error {
	return func(next *http.Request, via []*http.Request) error {
		if len(via) > limit {
			return tool.Errorf(tool.Unavailable,
				"%s redirected more than %d times (security.max_redirects), probably in a loop; try another address", via[0].URL.Host, limit)
		}
		next.URL.RawQuery = escapeQuery(next.URL.RawQuery)
		for _, earlier := range via {
			if !SameOrigin(earlier.URL, next.URL) {
				maps.DeleteFunc(next.Header, func(name string, _ []string) bool {
					return name != "User-Agent" && name != "Accept" && name != "Accept-Language" && name != "Content-Type"
				})
				break
			}
		}
		return nil
	}
}
