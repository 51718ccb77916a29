package oauth

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"magpie/internal/egress"
	"magpie/internal/secret"
)

// Login is one signing in.
type Login struct {
	// ClientID is empty where the authorization server registers clients by itself.
	ClientID     string
	ClientSecret secret.String
	// Scopes replace those that the upstream asks for.
	Scopes []string
	// Port is where the browser comes back to on this machine. Zero takes a free one.
	Port int
	// Show leads the owner to the page on which they sign in.
	Show func(page string)
	// Pasted delivers the address at which a browser on another machine ended up. It may be nil.
	Pasted <-chan string
}

// Login signs in with the authorization code flow, and keeps the grant.
func (u Upstream) Login(ctx context.Context, login Login) error {
	client := *egress.Plain()
	client.Timeout, client.CheckRedirect = 30*time.Second, nil // the SDK then keeps credentials within one origin
	req, challenge, err := u.challenge(ctx, &client)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", login.Port))
	if err != nil {
		return fmt.Errorf("cannot wait for the browser; choose another oauth.callback_port: %w", err)
	}
	defer listener.Close()

	g := grant{URL: u.URL}
	config := login.config("http://" + listener.Addr().String() + "/callback")
	config.Client = &client
	config.AuthorizationCodeFetcher = func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
		page, err := url.Parse(args.URL)
		if err != nil || page.Scheme != "https" && page.Scheme != "http" {
			return nil, errors.New("its sign-in page is not a web address")
		}
		g.Resource = page.Query().Get("resource")
		return login.awaitCode(ctx, listener, page)
	}
	config.NewTokenSource = func(_ context.Context, c *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
		g.TokenURL, g.AuthStyle, g.ClientID, g.ClientSecret = c.Endpoint.TokenURL, c.Endpoint.AuthStyle, c.ClientID, c.ClientSecret
		g = g.with(token)
		return oauth2.StaticTokenSource(token), nil
	}
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err != nil {
		return err
	}
	if err := handler.Authorize(ctx, req, &http.Response{StatusCode: http.StatusUnauthorized, Header: challenge, Body: http.NoBody}); err != nil {
		if g.Resource == "" && login.ClientID == "" {
			return fmt.Errorf("%s offers no sign-in to new clients; give its entry an oauth.client_id, or a key in headers: %w", u.Name, err)
		}
		return fmt.Errorf("sign in to %s: %w", u.Name, err)
	}
	return u.Store.SetLogin(ctx, u.Name, g.encode())
}

// challenge asks without a token, to hear where the upstream wants its clients to sign in.
func (u Upstream) challenge(ctx context.Context, client *http.Client) (*http.Request, http.Header, error) {
	address, err := u.address()
	if err != nil {
		return nil, nil, err
	}
	for method, body := http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"ping"}`; ; method, body = http.MethodGet, "" {
		req, err := http.NewRequestWithContext(ctx, method, address.String(), strings.NewReader(body))
		if err != nil {
			return nil, nil, err
		}
		req.Header.Set("Accept", "application/json, text/event-stream")
		req.Header.Set("Content-Type", "application/json")
		resp, err := client.Do(req)
		if err != nil {
			return nil, nil, fmt.Errorf("cannot reach %s: %w", u.Name, errors.Unwrap(err)) // the wrapper quotes the URL's query
		}
		resp.Body.Close()
		if resp.StatusCode == http.StatusUnauthorized || method == http.MethodGet {
			return req, resp.Header, nil
		}
	}
}

func (login Login) config(redirect string) *auth.AuthorizationCodeHandlerConfig {
	config := &auth.AuthorizationCodeHandlerConfig{RedirectURL: redirect, RequestRefreshToken: true, AcceptUnadvertisedIss: true}
	if len(login.Scopes) > 0 {
		config.ScopeFilter = func([]string) []string { return login.Scopes }
	}
	if login.ClientID == "" {
		config.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "magpie", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
		return config
	}
	config.PreregisteredClient = &oauthex.ClientCredentials{ClientID: login.ClientID}
	if login.ClientSecret != "" {
		config.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: login.ClientSecret.Reveal()}
	}
	return config
}

func (login Login) awaitCode(ctx context.Context, listener net.Listener, page *url.URL) (*auth.AuthorizationResult, error) {
	state := page.Query().Get("state")
	returned := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != state {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintln(w, "可以关闭此页面，回到终端了。You can close this page and return to the terminal.")
		select {
		case returned <- r.URL.Query():
		default:
		}
	})}
	go func() { _ = server.Serve(listener) }() // it ends with the shutdown below
	defer func() {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = server.Shutdown(ctx) // browsers hold spare connections open
		_ = server.Close()
	}()
	login.Show(page.String())

	var answer url.Values
	select {
	case answer = <-returned:
	case pasted := <-login.Pasted:
		_, query, _ := strings.Cut(strings.TrimSpace(pasted), "?")
		if answer, _ = url.ParseQuery(query); answer.Get("state") != state {
			return nil, errors.New("that is not the address of this sign-in; try again and paste the whole address, which has code= and state= in it")
		}
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if answer.Get("code") == "" {
		return nil, fmt.Errorf("refused: %.200q", strings.TrimSpace(answer.Get("error")+" "+answer.Get("error_description")))
	}
	return &auth.AuthorizationResult{Code: answer.Get("code"), State: state, Iss: answer.Get("iss")}, nil
}
