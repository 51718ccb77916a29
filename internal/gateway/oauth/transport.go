package oauth

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"magpie/internal/egress"
	"magpie/internal/tool"
)

// Transport returns base with the upstream's token added to requests for its origin, unless they
// carry an Authorization header of their own. It serves any remote upstream, whether or not that
// turns out to need OAuth. An expired token is refreshed and the request sent again; where that
// cannot help, the error is a [tool.Error] with the code [LoginNeeded].
func (u Upstream) Transport(base http.RoundTripper) http.RoundTripper {
	return &transport{Upstream: u, base: base}
}

type transport struct {
	Upstream
	base     http.RoundTripper
	held     atomic.Pointer[heldGrant]
	renewing singleflight.Group
}

// rereadAfter is how soon a running magpie notices that the owner has signed out, or in as another.
const rereadAfter = 5 * time.Second

type heldGrant struct {
	grant
	since time.Time
}

func (t *transport) hold(g grant) *heldGrant {
	held := &heldGrant{g, time.Now()}
	t.held.Store(held)
	return held
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if address, err := t.address(); err != nil || !egress.SameOrigin(address, req.URL) || req.Header.Get("Authorization") != "" {
		return t.base.RoundTrip(req)
	}
	g, renewErr := t.current(req.Context())
	resp, err := t.send(req, g)
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	resp.Body.Close()
	if renewErr != nil {
		return nil, renewErr
	}
	if g, err = t.replace(req.Context(), g.Access); err != nil {
		return nil, err
	}
	if g.Access == "" {
		return nil, t.loginNeeded()
	}
	if req = req.Clone(req.Context()); req.GetBody != nil {
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	if resp, err = t.send(req, g); err == nil && resp.StatusCode == http.StatusUnauthorized {
		resp.Body.Close()
		return nil, t.loginNeeded()
	}
	return resp, err
}

// current returns the best grant at hand, and why there is no better one. Even then it is worth
// trying: the token may have a minute left, or the upstream may need none.
func (t *transport) current(ctx context.Context) (grant, error) {
	held := t.held.Load()
	if held == nil || time.Since(held.since) > rereadAfter {
		g, _, err := t.load(ctx)
		if err != nil && held == nil {
			return g, err
		} else if err != nil {
			g = held.grant
		}
		held = t.hold(g)
	}
	g := held.grant
	if !g.due() {
		return g, nil
	}
	renewed, err := t.replace(ctx, g.Access)
	if err != nil {
		return g, err
	}
	return renewed, nil
}

func (t *transport) replace(ctx context.Context, stale string) (grant, error) {
	result := t.renewing.DoChan(stale, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*refreshTimeout)
		defer cancel()
		g, err := t.renew(ctx, stale)
		if err == nil {
			t.hold(g)
		}
		return g, err
	})
	select {
	case r := <-result:
		return r.Val.(grant), r.Err
	case <-ctx.Done():
		return grant{}, ctx.Err()
	}
}

func (t *transport) send(req *http.Request, g grant) (*http.Response, error) {
	if g.Access == "" {
		return t.base.RoundTrip(req)
	}
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+g.Access)
	resp, err := t.base.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusForbidden {
		if challenge := resp.Header.Get("WWW-Authenticate"); strings.Contains(challenge, "insufficient_scope") {
			resp.Body.Close()
			return nil, tool.Errorf(tool.Denied, "%s wants more rights (%.200s); the owner can list them in its oauth.scopes and run: magpie login %s", t.Name, challenge, t.Name)
		}
	}
	return resp, err
}

func (t *transport) loginNeeded() error {
	return tool.Errorf(LoginNeeded, "%s answered HTTP 401; the owner must give it a key in headers or apiKey, or run: magpie login %s", t.Name, t.Name)
}
