// Package oauth signs in to upstreams that ask for OAuth, and keeps their tokens fresh.
//
// A grant lives in magpie's private database and is bound to the upstream's address. Refresh
// tokens often work only once, so processes that share the database take turns to refresh.
package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"magpie/internal/egress"
	"magpie/internal/secret"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// LoginNeeded is the code of a failure that only `magpie login` can mend.
const LoginNeeded tool.Code = "LOGIN_NEEDED"

const refreshTimeout = 20 * time.Second

// Upstream is a remote server, and where its grant is kept.
type Upstream struct {
	Name  string
	URL   string
	Store *store.Store
}

// address is the URL as HTTP sees it, which a WebSocket's handshake is too.
func (u Upstream) address() (*url.URL, error) {
	address, err := url.Parse(u.URL)
	if err != nil {
		return nil, fmt.Errorf("the url of %s is not valid", u.Name)
	}
	address.Scheme = strings.Replace(address.Scheme, "ws", "http", 1)
	return address, nil
}

// grant is what a login leaves. The zero grant is none.
type grant struct {
	// URL is the upstream's at the time. Its tokens go to no other.
	URL          string           `json:"url"`
	Resource     string           `json:"resource"`
	TokenURL     string           `json:"token_url"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret"`
	Access       string           `json:"access_token"`
	Refresh      string           `json:"refresh_token"`
	RefreshAt    time.Time        `json:"refresh_at,omitzero"`
}

func (g grant) with(token *oauth2.Token) grant {
	g.Access, g.Refresh, g.RefreshAt = token.AccessToken, cmp.Or(token.RefreshToken, g.Refresh), time.Time{}
	if !token.Expiry.IsZero() {
		g.RefreshAt = token.Expiry.Add(-min(time.Until(token.Expiry)/10, time.Minute))
	}
	return g
}

func (g grant) due() bool {
	return g.Refresh != "" && !g.RefreshAt.IsZero() && time.Now().After(g.RefreshAt)
}

func (g grant) encode() secret.String {
	data, _ := json.Marshal(g) // strings and a time that came from the clock
	return secret.String(data)
}

func (u Upstream) load(ctx context.Context) (grant, secret.String, error) {
	stored, err := u.Store.Login(ctx, u.Name)
	var g grant
	if err != nil || json.Unmarshal([]byte(stored), &g) != nil || g.URL != u.URL {
		return grant{}, stored, err
	}
	return g, stored, nil
}

// renew returns a grant whose access token is not stale: another process's, or a refreshed one.
// Where only a login would help it returns the zero grant.
func (u Upstream) renew(ctx context.Context, stale string) (grant, error) {
	if g, _, err := u.load(ctx); err != nil || g.Access != stale && !g.due() {
		return g, err
	} else if g.Refresh == "" {
		return grant{}, nil
	}
	lease, err := u.takeTurn(ctx)
	if err != nil {
		return grant{}, err
	}
	// From here the old refresh token may be spent, so a caller that gives up must not lose the new one.
	ctx = context.WithoutCancel(ctx)
	defer func() { _ = u.Store.Release(ctx, lease) }() // it lapses anyway
	g, stored, err := u.load(ctx)
	if err != nil || g.Access != stale && !g.due() || g.Refresh == "" {
		return g, err
	}
	token, err := g.refresh(ctx)
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case err == nil:
		g = g.with(token)
		return g, u.Store.RenewLogin(ctx, u.Name, stored, g.encode())
	case !answered:
		return grant{}, tool.Errorf(tool.Unavailable, "the login of %s could not be refreshed; it will be tried again: %w", u.Name, err)
	case refusal.ErrorCode == "invalid_grant":
		return grant{}, u.Store.RenewLogin(ctx, u.Name, stored, "")
	case refusal.Response.StatusCode >= http.StatusInternalServerError || refusal.Response.StatusCode == http.StatusTooManyRequests:
		return grant{}, tool.Errorf(tool.Unavailable, "the login of %s could not be refreshed (HTTP %d); it will be tried again", u.Name, refusal.Response.StatusCode)
	}
	return grant{}, nil
}

func (u Upstream) takeTurn(ctx context.Context) (store.Lease, error) {
	for holder := rand.Text(); ; {
		lease, won, err := u.Store.Acquire(ctx, "login:"+u.Name, holder, refreshTimeout+5*time.Second)
		if won || err != nil {
			return lease, err
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return store.Lease{}, ctx.Err()
		}
	}
}

// refresh goes through clientcredentials because oauth2.Config cannot send the resource
// parameter, which MCP requires of every token request.
func (g grant) refresh(ctx context.Context) (*oauth2.Token, error) {
	client := *egress.Plain()
	client.Timeout = refreshTimeout
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	request := clientcredentials.Config{
		ClientID: g.ClientID, ClientSecret: g.ClientSecret, TokenURL: g.TokenURL, AuthStyle: g.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.Refresh}, "resource": {g.Resource}},
	}
	return request.Token(context.WithValue(ctx, oauth2.HTTPClient, &client))
}
