package console_test

import (
	"context"
	"fmt"
	"html"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"magpie/internal/app"
	"magpie/internal/config"
	"magpie/internal/mcpserver/mcptest"
	"magpie/internal/onebot/onebottest"
	"magpie/internal/store/storetest"
)

const tokens = "server: {auth_token: owner-token, tokens: {guest: {token: guest-token}}}\n"

// site is a whole running magpie, and a browser without a script.
type site struct {
	*app.App
	t      *testing.T
	file   string
	url    string
	client *http.Client
	header http.Header
}

// start returns a site that is signed in.
func start(t *testing.T, settings string, args ...any) *site {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "config.yaml")
	settings = fmt.Sprintf(tokens+"storage: {url: %q}\n", storetest.Options(t).URL.Reveal()) + fmt.Sprintf(settings, args...)
	check(t, os.WriteFile(file, []byte(settings), 0o600))
	s := serve(t, file)
	s.post("/signin", "token", "owner-token").want(http.StatusNoContent)
	return s
}

func serve(t *testing.T, file string) *site {
	a, err := app.New(config.Source{File: file, LookupEnv: func(string) (string, bool) { return "", false }}, app.Serve, io.Discard)
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	stopped := make(chan error)
	go func() {
		stopped <- a.Run(t.Context(), func(ctx context.Context) error { return a.ServePort(ctx, listener) })
	}()
	t.Cleanup(func() { check(t, <-stopped) })
	return (&site{App: a, t: t, file: file, url: "http://" + listener.Addr().String()}).stranger()
}

// stranger is another browser at the same site.
func (s site) stranger() *site {
	jar, _ := cookiejar.New(nil)
	s.client = &http.Client{
		Jar: jar, Transport: &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &s
}

// with is the same browser sending more headers.
func (s site) with(pairs ...string) *site {
	s.header = http.Header(valuesOf(pairs))
	return &s
}

func valuesOf(pairs []string) url.Values {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		values.Add(pairs[i], pairs[i+1])
	}
	return values
}

type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

func (s *site) get(path string) answer { return s.do(http.MethodGet, path, "", "") }

func (s *site) post(path string, pairs ...string) answer {
	return s.do(http.MethodPost, path, "application/x-www-form-urlencoded", valuesOf(pairs).Encode())
}

func (s *site) upload(content string, pairs ...string) answer {
	return s.do(http.MethodPost, "/memory/upload?"+valuesOf(pairs).Encode(), "application/octet-stream", content)
}

func (s *site) do(method, path, kind, body string) answer {
	request, _ := http.NewRequest(method, s.url+path, strings.NewReader(body))
	maps.Copy(request.Header, s.header)
	request.Header.Set("Content-Type", kind)
	response, err := s.client.Do(request)
	if err != nil {
		return answer{t: s.t, body: err.Error()}
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return answer{s.t, response.StatusCode, response.Header, string(content)}
}

// await returns the page once it shows text.
func (s *site) await(path, text string) (page answer) {
	s.t.Helper()
	onebottest.Await(s.t, text+" at "+path, func() bool {
		page = s.get(path)
		return strings.Contains(html.UnescapeString(page.body), text)
	})
	return page
}

func (s *site) config() string {
	content, err := os.ReadFile(s.file)
	check(s.t, err)
	return string(content)
}

// want checks the status, that the parts are shown, and that no markup from elsewhere is left as markup.
func (a answer) want(status int, parts ...string) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("status %d, want %d: %.2000s", a.status, status, a.body)
	}
	mcptest.Contains(a.t, html.UnescapeString(a.body), parts...)
	mcptest.Lacks(a.t, a.body, "<img class=injected", "<script>", "ZgotmplZ", "%!")
	return a
}

func (a answer) ok(parts ...string) answer {
	a.t.Helper()
	return a.want(http.StatusOK, parts...)
}

func (a answer) lacks(parts ...string) answer {
	a.t.Helper()
	mcptest.Lacks(a.t, html.UnescapeString(a.body), parts...)
	return a
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
