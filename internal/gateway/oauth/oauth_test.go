package oauth

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"magpie/internal/gateway/oauth/oauthtest"
	"magpie/internal/store/storetest"
	"magpie/internal/tool"
)

func echo(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }

func setUp(t *testing.T) (*oauthtest.Server, Upstream) {
	server := oauthtest.New(t, http.HandlerFunc(echo))
	return server, Upstream{Name: "notes", URL: server.URL, Store: storetest.New(t)}
}

func signIn(t *testing.T, u Upstream) {
	t.Helper()
	if err := u.Login(t.Context(), Login{Show: oauthtest.Browse}); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, via http.RoundTripper, address string, want tool.Code) {
	t.Helper()
	resp, err := (&http.Client{Transport: via}).Post(address, "text/plain", strings.NewReader("hello"))
	if tool.CodeOf(err) != want {
		t.Errorf("got %v, want the code %q", err, want)
	}
	if err == nil {
		defer resp.Body.Close()
		if body, _ := io.ReadAll(resp.Body); string(body) != "hello" {
			t.Errorf("HTTP %d: %q", resp.StatusCode, body)
		}
	}
}

func TestLifeOfALogin(t *testing.T) {
	server, u := setUp(t)
	running := u.Transport(http.DefaultTransport)
	expect(t, running, u.URL, LoginNeeded)
	signIn(t, u)
	expect(t, running, u.URL, "")

	server.Expire()
	expect(t, running, u.URL, "")
	expect(t, u.Transport(http.DefaultTransport), u.URL, "") // after a restart

	server.Expire()
	server.SetDown(true)
	expect(t, running, u.URL, tool.Unavailable)
	server.SetDown(false)
	expect(t, running, u.URL, "")
	if server.Refreshes() != 2 {
		t.Errorf("%d refreshes for 2 expiries", server.Refreshes())
	}

	server.Revoke()
	expect(t, running, u.URL, LoginNeeded)
	signIn(t, u)
	expect(t, running, u.URL, "")

	if err := u.Store.SetLogin(t.Context(), u.Name, ""); err != nil {
		t.Fatal(err)
	}
	running.(*transport).held.Load().since = time.Now().Add(-2 * rereadAfter)
	expect(t, running, u.URL, LoginNeeded)
}

func TestRefreshesBeforeBeingRefused(t *testing.T) {
	server, u := setUp(t)
	server.SetLifetime(-1)
	signIn(t, u)
	server.SetLifetime(3600)
	expect(t, u.Transport(http.DefaultTransport), u.URL, "")
	if server.Refreshes() != 1 {
		t.Errorf("%d refreshes", server.Refreshes())
	}
}

func TestProcessesSpendARefreshTokenOnce(t *testing.T) {
	server, u := setUp(t)
	shared := storetest.Options(t)
	u.Store = storetest.Open(t, shared)
	signIn(t, u)
	server.Expire()
	var calls sync.WaitGroup
	for range 3 {
		process := Upstream{u.Name, u.URL, storetest.Open(t, shared)}.Transport(http.DefaultTransport)
		for range 5 {
			calls.Go(func() { expect(t, process, u.URL, "") })
		}
	}
	calls.Wait()
	if server.Refreshes() != 1 {
		t.Errorf("%d refreshes", server.Refreshes())
	}
}

func TestTokenGoesNowhereElse(t *testing.T) {
	_, u := setUp(t)
	signIn(t, u)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("another server got the token")
		}
		echo(w, r)
	}))
	defer other.Close()
	expect(t, u.Transport(http.DefaultTransport), other.URL, "")
	u.URL = other.URL // the entry was edited
	expect(t, u.Transport(http.DefaultTransport), other.URL, "")
}

func TestPastedAddress(t *testing.T) {
	_, u := setUp(t)
	for want, paste := range map[string]func(page *url.URL) string{
		"": func(page *url.URL) string {
			resp, err := http.DefaultTransport.RoundTrip(&http.Request{URL: page, Header: http.Header{}})
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			return " " + resp.Header.Get("Location") + "\r"
		},
		"access_denied":   func(page *url.URL) string { return "/?error=access_denied&state=" + page.Query().Get("state") },
		"not the address": func(*url.URL) string { return "/?code=x&state=old" },
	} {
		pasted := make(chan string, 1)
		err := u.Login(t.Context(), Login{Pasted: pasted, Show: func(page string) {
			address, _ := url.Parse(page)
			pasted <- paste(address)
		}})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	expect(t, u.Transport(http.DefaultTransport), u.URL, "")
}

func TestServerWithoutOAuth(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	err := Upstream{Name: "plain", URL: server.URL}.Login(t.Context(), Login{})
	if err == nil || !strings.Contains(err.Error(), "offers no sign-in") {
		t.Errorf("got %v", err)
	}
}
