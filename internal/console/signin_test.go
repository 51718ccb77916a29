package console_test

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"magpie/internal/mcpserver/mcptest"
	"magpie/internal/tool"
)

func TestEveryRouteNeedsASignIn(t *testing.T) {
	s := start(t, "")
	source, err := os.ReadFile("console.go")
	check(t, err)
	routes := regexp.MustCompile(`"(GET|POST) (/[a-z/]*)(?:\{\$\})?"`).FindAllStringSubmatch(string(source), -1)
	if len(routes) < 25 {
		t.Fatalf("found only %d routes", len(routes))
	}
	for _, route := range routes {
		method, path := route[1], route[2]
		switch got := s.stranger().with("Authorization", "Bearer guest-token").do(method, path, "", ""); {
		case path == "/signin":
		case method == http.MethodPost:
			got.want(http.StatusUnauthorized)
		case strings.TrimPrefix(got.want(http.StatusSeeOther).header.Get("Location"), "../") != "signin":
			t.Errorf("%s leads to %s", path, got.header.Get("Location"))
		}
	}
	// Clients that look for OAuth take anything but a 404 for an offer of it.
	s.stranger().get("/.well-known/oauth-protected-resource").want(http.StatusNotFound, "/mcp")
}

func TestOnlyTheMainTokenSignsIn(t *testing.T) {
	s := start(t, "").stranger()
	for _, token := range []string{"", "guest-token", "owner-toke", "***"} {
		s.post("/signin", "token", token).want(http.StatusForbidden)
	}
	s.get("/").want(http.StatusSeeOther)
	cookie := s.post("/signin", "token", " owner-token\n").want(http.StatusNoContent).header.Get("Set-Cookie")
	mcptest.Contains(t, cookie, "HttpOnly", "SameSite=Lax")
	mcptest.Lacks(t, cookie, "owner-token", "Secure")
	policy := s.get("/").ok().header.Get("Content-Security-Policy")
	mcptest.Contains(t, policy, "default-src 'none'", "frame-ancestors 'none'")
	mcptest.Lacks(t, policy, "unsafe")

	s.post("/signout").want(http.StatusNoContent)
	kept, _, _ := strings.Cut(cookie, ";")
	s.with("Cookie", kept).get("/").want(http.StatusSeeOther)
	mcptest.Contains(t, s.with("Console-Base", "https://example.com/").post("/signin", "token", "owner-token").header.Get("Set-Cookie"), "Secure")
}

func TestALinkSignsInOnceAtAnyReplica(t *testing.T) {
	first := start(t, "").stranger()
	second := serve(t, first.file)
	_, code, _ := strings.Cut(first.ConsolePath(t.Context()), "#")
	cookie := second.post("/signin", "code", code).want(http.StatusNoContent).header.Get("Set-Cookie")
	first.post("/signin", "code", code).want(http.StatusForbidden, "has been used")
	second.post("/signin", "code", code).want(http.StatusNoContent) // its owner may click it again
	cookie, _, _ = strings.Cut(cookie, ";")
	first.with("Cookie", cookie).get("/").ok("Overview")

	name, _, _ := strings.Cut(cookie, "=")
	_, code, _ = strings.Cut(first.ConsolePath(t.Context()), "#")
	first.with("Cookie", name+"="+code).get("/").want(http.StatusSeeOther)
}

func TestANewTokenSignsEveryoneOut(t *testing.T) {
	s := start(t, "")
	_, code, _ := strings.Cut(s.ConsolePath(t.Context()), "#")
	check(t, os.WriteFile(s.file, []byte("server: {auth_token: another-token}"), 0o600))
	check(t, s.Reload())
	s.get("/").want(http.StatusSeeOther)
	s.post("/signin", "code", code).want(http.StatusForbidden)
}

func TestOtherSitesCannotAct(t *testing.T) {
	s := start(t, "")
	for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "null"}} {
		s.with(header...).post("/memory/add", "content", "planted").want(http.StatusForbidden)
	}
	s.get("/memory").ok().lacks("planted")
	preflight := s.with("Origin", "http://127.0.0.1:1", "Access-Control-Request-Headers", "console-base").do(http.MethodOptions, "/memory/add", "", "")
	if allowed := preflight.want(http.StatusNotFound).header.Get("Access-Control-Allow-Origin"); allowed != "" {
		t.Errorf("a preflight was granted to %s", allowed)
	}
	s.get("/memory/erase?scope=user:a").want(http.StatusNotFound)
}

func TestMetrics(t *testing.T) {
	s := start(t, "mcpServers: {'a\"b,{c}=\\': {command: ./missing}}")
	s.get("/metrics").want(http.StatusUnauthorized)
	s.with("Authorization", "Bearer guest-token").get("/metrics").want(http.StatusUnauthorized)
	odd := tool.Owner("test")
	odd.Name = "小\"明\",}\\\n"
	for _, name := range []string{"get_time", "get_time", "no_such_1", "no_such_2"} {
		s.Catalog.Call(t.Context(), tool.Call{Name: name, Caller: odd})
	}
	s.with("Authorization", "Bearer owner-token").get("/metrics").ok(
		`magpie_tool_calls_total{tool="get_time",caller="小\"明\",}\\\n",outcome="ok"} 2`,
		`magpie_tool_calls_total{tool="(unknown)",caller="小\"明\",}\\\n",outcome="NOT_FOUND"} 2`,
		`magpie_tool_call_duration_seconds_bucket{tool="get_time",le="+Inf"} 2`,
		"# TYPE magpie_tool_call_duration_seconds histogram", `magpie_upstream_up{server="a\"b,{c}=\\"} 0`, "magpie_storage_up 1", "go_goroutines",
	).lacks("no_such", "magpie_qq_online")
}
