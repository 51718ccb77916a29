package mcpserver

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"magpie/internal/secret"
	"magpie/internal/tool"
)

// Token admits whoever shows Secret as Caller.
type Token struct {
	Secret secret.String
	Caller tool.Caller
}

type knownToken struct {
	// digest is compared in place of the secret, so that not even its length shows in the timing.
	digest [sha256.Size]byte
	caller tool.Caller
	// valid ends when the token is withdrawn or its rights change, and with it the token's open streams.
	valid    context.Context
	withdraw context.CancelFunc
}

// SetTokens replaces the tokens that HTTP admits. It must not be called concurrently.
func (s *Server) SetTokens(tokens []Token) {
	var old, known []*knownToken
	if current := s.tokens.Load(); current != nil {
		old = slices.Clone(*current)
	}
	for _, token := range tokens {
		if token.Secret == "" {
			continue
		}
		k := &knownToken{digest: sha256.Sum256([]byte(token.Secret.Reveal())), caller: token.Caller}
		if i := slices.IndexFunc(old, func(o *knownToken) bool { return o.digest == k.digest && reflect.DeepEqual(o.caller, k.caller) }); i >= 0 {
			k = old[i]
			old = slices.Delete(old, i, i+1)
		} else {
			k.valid, k.withdraw = context.WithCancel(context.Background())
		}
		known = append(known, k)
	}
	s.tokens.Store(&known)
	for _, k := range old {
		k.withdraw()
	}
}

// CallerOf returns the caller whose token is shown, for other doors on the same port.
func (s *Server) CallerOf(shown string) (tool.Caller, bool) {
	if token := s.match(shown); token != nil {
		return token.caller, true
	}
	return tool.Caller{}, false
}

// Authenticate is [Server.CallerOf] for a token in a request's headers.
func (s *Server) Authenticate(r *http.Request) (tool.Caller, bool) {
	if token := s.headerToken(r); token != nil {
		return token.caller, true
	}
	return tool.Caller{}, false
}

func (s *Server) match(shown string) (found *knownToken) {
	digest := sha256.Sum256([]byte(strings.TrimSpace(shown)))
	for _, token := range *s.tokens.Load() {
		if subtle.ConstantTimeCompare(digest[:], token.digest[:]) == 1 && found == nil {
			found = token
		}
	}
	return found
}

// headerToken tries both headers, since a proxy in front may use Authorization for its own login.
func (s *Server) headerToken(r *http.Request) *knownToken {
	if scheme, shown, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		if token := s.match(shown); token != nil {
			return token
		}
	}
	return s.match(r.Header.Get("X-Api-Key"))
}

// queryToken reads "+" as itself if need be, since people paste base64 tokens into URLs unescaped.
func (s *Server) queryToken(r *http.Request) *knownToken {
	shown := r.URL.Query().Get("token")
	if token := s.match(shown); token != nil {
		return token
	}
	return s.match(strings.ReplaceAll(shown, " ", "+"))
}

// originAllowed reports whether a web page at origin may use the MCP endpoints.
func originAllowed(r *http.Request, origin string, allowed []string) bool {
	if slices.ContainsFunc(allowed, func(a string) bool { return strings.EqualFold(strings.TrimRight(a, "/"), origin) }) {
		return true
	}
	page, err := url.Parse(origin)
	if err != nil || page.Host == "" {
		return false
	}
	if isLoopback(page.Hostname()) {
		return true
	}
	// Some WebSocket libraries send the server's own address. But a public name that arrives
	// on loopback, with no proxy to vouch for it, is a page that has rebound its DNS.
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	proxied := r.Header.Get("X-Forwarded-For") != "" || r.Header.Get("Forwarded") != ""
	own := strings.EqualFold(page.Host, r.Host) || strings.EqualFold(page.Host, r.Header.Get("X-Forwarded-Host"))
	return own && (proxied || local != nil && !local.IP.IsLoopback())
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}
