// Package oauthtest is an authorization server on loopback, in front of an upstream. It is as
// strict as real ones: it checks PKCE and the resource, and a refresh token works only once.
package oauthtest

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"

	"golang.org/x/oauth2"
)

// Server signs in whoever opens its page.
type Server struct {
	// URL is the upstream's address.
	URL string

	mu                               sync.Mutex // guards the rest
	code, challenge, access, refresh string
	lifetime, refreshes              int
	down                             bool
}

// New serves upstream to those who hold the current access token.
func New(t testing.TB, upstream http.Handler) *Server {
	s := &Server{lifetime: 3600}
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	t.Cleanup(server.CloseClientConnections)
	base := server.URL
	s.URL = base + "/mcp"
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		admitted := s.access != "" && r.Header.Get("Authorization") == "Bearer "+s.access
		s.mu.Unlock()
		if admitted {
			upstream.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+base+`/about"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	mux.HandleFunc("/about", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]any{"resource": s.URL, "authorization_servers": []string{base}})
	})
	mux.HandleFunc("/.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]any{
			"issuer": base, "authorization_endpoint": base + "/auth", "token_endpoint": base + "/token", "registration_endpoint": base + "/clients",
			"response_types_supported": []string{"code"}, "code_challenge_methods_supported": []string{"S256"},
		})
	})
	mux.HandleFunc("/clients", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusCreated, map[string]any{"client_id": "client", "token_endpoint_auth_method": "none"})
	})
	mux.HandleFunc("/auth", s.authorize)
	mux.HandleFunc("/token", s.token)
	return s
}

func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.code, s.challenge = rand.Text(), r.FormValue("code_challenge")
	http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+url.Values{"code": {s.code}, "state": {r.FormValue("state")}}.Encode(), http.StatusFound)
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch grant := r.FormValue("grant_type"); {
	case s.down:
		w.WriteHeader(http.StatusBadGateway)
		return
	case r.FormValue("client_id") != "client" || r.FormValue("resource") != s.URL:
		reply(w, http.StatusBadRequest, map[string]any{"error": "invalid_request"})
		return
	case grant == "authorization_code" && r.FormValue("code") == s.code && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == s.challenge:
	case grant == "refresh_token" && r.FormValue("refresh_token") == s.refresh:
		s.refreshes++
	default:
		s.access, s.refresh = "", "" // a reused token ends the whole grant
		reply(w, http.StatusBadRequest, map[string]any{"error": "invalid_grant"})
		return
	}
	s.code, s.access, s.refresh = rand.Text(), rand.Text(), rand.Text()
	reply(w, http.StatusOK, map[string]any{"access_token": s.access, "refresh_token": s.refresh, "token_type": "bearer", "expires_in": s.lifetime})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client's test fails if this does
}

func (s *Server) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

// Expire ends the access token, and Revoke the refresh token as well.
func (s *Server) Expire() { s.change(func() { s.access = "" }) }
func (s *Server) Revoke() { s.change(func() { s.access, s.refresh = "", "" }) }

// SetDown makes the token endpoint fail, or work again.
func (s *Server) SetDown(down bool) { s.change(func() { s.down = down }) }

// SetLifetime sets the expires_in of tokens from now on.
func (s *Server) SetLifetime(seconds int) { s.change(func() { s.lifetime = seconds }) }

// Refreshes counts the refresh tokens spent.
func (s *Server) Refreshes() (n int) {
	s.change(func() { n = s.refreshes })
	return n
}

// Browse opens page as the owner's browser would.
func Browse(page string) {
	if resp, err := http.Get(page); err == nil {
		resp.Body.Close()
	}
}
