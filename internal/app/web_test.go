package app

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"magpie/internal/config"
	"magpie/internal/tool"
	"magpie/internal/tool/tooltest"
)

// loadWebConfig reads settings with no variables but the given ones.
func loadWebConfig(t *testing.T, yaml string, env map[string]string) (*config.Config, error) {
	file := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(file, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(config.Source{File: file, LookupEnv: func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	}})
}

func TestWebSettingsReachTheTools(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/", http.StatusFound)
			return
		}
		fmt.Fprint(w, `{"results":[{"url":"https://a.test/","title":"`+r.UserAgent()+`"}]}`)
	}))
	defer server.Close()
	cfg, err := loadWebConfig(t, fmt.Sprintf(`
timezone: 东京
security: {max_redirects: 0, user_agent: club/2}
services:
  http_api: {allow_private_networks: true}
  web_search: {provider: SearXNG, base_url: %q}
  github: {enabled: false, base_url: %[1]q}
`, server.URL), nil)
	if err != nil {
		t.Fatal(err)
	}
	box := tooltest.New(t, new(App).webTools(cfg))
	box.Fail(tool.Denied, "web_fetch", map[string]string{"url": server.URL})
	box.Call("http_request", map[string]string{"url": server.URL})
	box.Fail(tool.Unavailable, "http_request", map[string]string{"url": server.URL + "/moved"})
	if out := box.Call("web_search", `{"query":"a"}`); !strings.Contains(fmt.Sprint(out), "club/2") {
		t.Errorf("got %v", out)
	}
	if out := box.Call("get_time", `{}`); out["timezone"] != "Asia/Tokyo" {
		t.Errorf("got %v", out)
	}
	if setting := box.Fail(tool.Disabled, "github_create_issue", `{}`); setting != "services.github.enabled" {
		t.Error(setting)
	}
}

func TestASearchKeyGoesOnlyToItsProvider(t *testing.T) {
	for settings, want := range map[string]string{
		`{provider: [bocha, bing], api_key: k}`:                    "bocha=k tavily=general",
		`{provider: tavily, api_key: k}`:                           "tavily=k",
		`{provider: brave, api_key: tvly-k}`:                       "tavily=tvly-k; brave has no key",
		`{provider: bing, api_key: k}`:                             "tavily=general; API is retired",
		`{api_key: k}`:                                             "tavily=general; is ignored",
		`{provider: tavily, tavily: {base_url: "https://a.test"}}`: "; tavily has no key",
		`{provider: "baidu,brave", api_key: k}`:                    "; could be for any of baidu, brave",
		`{provider: google}`:                                       `; "google" is not one of`,
		`{base_url: "a.test:8080"}`:                                "; must start with http",
	} {
		var keys []string
		cfg, err := loadWebConfig(t, "services: {web_search: "+settings+"}", map[string]string{"TAVILY_API_KEY": "general"})
		said := fmt.Sprint(err)
		if err == nil {
			said = fmt.Sprint(cfg.Warnings)
			for _, name := range []string{"baidu", "bing", "bocha", "brave", "tavily"} {
				if key := searchOptions(cfg.Services.WebSearch).Endpoints[name].Key; key != "" {
					keys = append(keys, name+"="+key.Reveal())
				}
			}
		}
		if wantKeys, wantSaid, _ := strings.Cut(want, "; "); strings.Join(keys, " ") != wantKeys || !strings.Contains(said, wantSaid) {
			t.Errorf("%s: keys %q, said %s", settings, keys, said)
		}
	}
}
