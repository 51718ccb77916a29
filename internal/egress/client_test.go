package egress

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"magpie/internal/tool"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func endless(w io.Writer) {
	for chunk := make([]byte, 32<<10); ; {
		if _, err := w.Write(chunk); err != nil {
			return
		}
	}
}

func TestSizeIsBounded(t *testing.T) {
	c := Trusted(Limits{MaxBytes: 1 << 20})
	for name, handler := range map[string]http.HandlerFunc{
		"endless": func(w http.ResponseWriter, _ *http.Request) { endless(w) },
		"compressed": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			endless(gzip.NewWriter(w))
		},
		"announced": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "9000000000")
			endless(w)
		},
	} {
		address := serve(t, handler)
		_, err := c.Do(t.Context(), Request{URL: address, Header: http.Header{"Accept-Encoding": {"gzip"}}})
		wantError(t, name, err, tool.TooLarge, "security.max_response_bytes")
		for cutAt, want := range map[int64]int{2000: 2000, 1 << 30: 1 << 20} {
			if resp, err := c.Do(t.Context(), Request{URL: address, CutAt: cutAt}); err != nil || len(resp.Body) != want || !resp.Truncated {
				t.Errorf("%s cut at %d: %v", name, cutAt, err)
			}
		}
	}
	exact := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 1<<20)) })
	wantGet(t, c, exact, "", "")
}

func TestSlowDripTimesOut(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		for drip := time.Tick(5 * time.Millisecond); r.Context().Err() == nil; <-drip {
			fmt.Fprint(w, ".")
			w.(http.Flusher).Flush()
		}
	})
	wantGet(t, Trusted(Limits{Timeout: 100 * time.Millisecond}), address, tool.Timeout, "within 100ms")
}

func TestFailuresNameTheirCause(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/busy":
			w.Header().Set("Retry-After", "90")
			w.WriteHeader(http.StatusTooManyRequests)
		case "/drop":
			panic(http.ErrAbortHandler)
		default:
			http.NotFound(w, r)
		}
	})
	c := Trusted(Limits{})
	wantGet(t, c, address+"/loop", tool.Unavailable, "redirected more than 5 times")
	wantGet(t, c, address+"/busy", tool.RateLimited, "try again in 1m30s")
	wantGet(t, c, address+"/none", tool.NotFound, "404")

	_, err := c.Get(t.Context(), address+"/drop?key=hunter2")
	if tool.CodeOf(err) != tool.Unavailable || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("dropped connection: %v", err)
	}
	_, err = c.Do(t.Context(), Request{Method: http.MethodPost, URL: address + "/drop", Writes: true})
	wantError(t, "dropped write", err, tool.Unknown, "may have taken effect")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = c.Do(ctx, Request{Method: http.MethodPost, URL: address, Writes: true})
	wantError(t, "cancelled", err, tool.Cancelled, "cancelled")

	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	wantGet(t, c, untrusted.URL, tool.Unavailable, "certificate")
}

func TestCookiesLastForOneFetch(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, err := r.Cookie("seen"); err != nil {
			http.SetCookie(w, &http.Cookie{Name: "seen", Value: "1"})
			w.Header().Set("Location", "/?q=喜 鹊")
			w.WriteHeader(http.StatusFound)
			return
		}
		fmt.Fprint(w, r.URL.Query().Get("q"))
	})
	c := Trusted(Limits{})
	for range 2 {
		if resp, err := c.Get(t.Context(), address); err != nil || string(resp.Body) != "喜 鹊" {
			t.Fatalf("got %+v, %v", resp, err)
		}
	}
}

func TestPlainKeepsKeysFromOtherOrigins(t *testing.T) {
	other := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "key=", r.Header.Get("Authorization")) })
	first := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, other, http.StatusFound) })
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, first, nil)
	req.Header.Set("Authorization", "secret")
	resp, err := Plain().Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); string(body) != "key=" {
		t.Errorf("got %q", body)
	}
}

func TestParseURL(t *testing.T) {
	for typed, want := range map[string]string{
		" example.com/a:b ":           "https://example.com/a:b",
		"example.com/50%-off%21#5%":   "https://example.com/50%25-off%21#5%25",
		"example.com:8080":            "https://example.com:8080",
		"<HTTP://example.com>":        "http://example.com",
		"//example.com/喜?q=鹊 a&b=%20": "https://example.com/%E5%96%9C?q=%E9%B9%8A%20a&b=%20",
	} {
		if u, err := ParseURL(typed); err != nil || u.String() != want {
			t.Errorf("%q: got %v, %v; want %s", typed, u, err, want)
		}
	}
}

func FuzzParseURL(f *testing.F) {
	f.Add("http://a.test/喜?q=鹊 a#b")
	f.Add("[::1]:80")
	f.Fuzz(func(t *testing.T, typed string) {
		u, err := ParseURL(typed)
		if err != nil {
			return
		}
		if u.Scheme != "http" && u.Scheme != "https" || strings.ContainsAny(u.RequestURI(), " \r\n") {
			t.Fatalf("%q gave %q", typed, u)
		}
		_ = Policy{}.checkHost(canonicalHost(u.Hostname()))
	})
}
