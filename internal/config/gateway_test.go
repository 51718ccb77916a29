package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"magpie/internal/secret"
)

func loadServers(t testing.TB, content string) (*Config, error) {
	file := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"KEY": "k-123456", "INPUT_API_KEY": "typed-in", "HOME": "/home/u"}
	return Load(Source{File: file, LookupEnv: func(name string) (string, bool) { value, ok := env[name]; return value, ok }})
}

type strmap = map[string]string

var hostEntries = map[string]struct {
	entry string
	want  MCPServer
}{
	"Claude": {
		`{"command": "npx", "args": ["-y", "pkg", 8080, ""], "env": {"A": "${KEY}", "B": "${NONE:-b}", "C": "pa$WORD"}}`,
		MCPServer{Transport: Stdio, Command: "npx", Args: []string{"-y", "pkg", "8080", ""}, Env: strmap{"A": "k-123456", "B": "b", "C": "pa$WORD"}},
	},
	"Claude Code": {
		`{"type": "http", "url": "https://a.example/mcp", "oauth": {"clientId": "id", "callbackPort": 8080}}`,
		MCPServer{Transport: StreamableHTTP, URL: "https://a.example/mcp", OAuth: OAuthClient{ClientID: "id", CallbackPort: 8080}},
	},
	"Cursor": {
		`{"url": "https://a.example/sse", "headers": {"x-api-key": "${env:KEY}"}}`,
		MCPServer{Transport: StreamableHTTP, URL: "https://a.example/sse", Headers: strmap{"X-Api-Key": "k-123456"}},
	},
	"VS Code": {
		`{"type": "stdio", "command": "node", "args": ["${userHome}/s.js"], "env": {"K": "${input:api-key}"}}`,
		MCPServer{Transport: Stdio, Command: "node", Args: []string{"/home/u/s.js"}, Env: strmap{"K": "typed-in"}},
	},
	"Gemini CLI": {
		`{"httpUrl": "https://a.example/mcp", "timeout": 900, "includeTools": ["a"], "excludeTools": ["b"], "headers": {"K": "$KEY"}}`,
		MCPServer{Transport: StreamableHTTP, URL: "https://a.example/mcp", ToolTimeout: 900 * time.Millisecond, OnlyTools: []string{"a"}, IgnoreTools: []string{"b"}, Headers: strmap{"K": "k-123456"}},
	},
	"Gemini CLI, known only by the size": {
		`{"command": "x", "timeout": 30000}`, MCPServer{Transport: Stdio, Command: "x", ToolTimeout: 30 * time.Second},
	},
	"Codex": {
		`{url: "https://a.example", bearer_token_env_var: KEY, startup_timeout_sec: 3, tool_timeout_sec: 4, enabled_tools: []}`,
		MCPServer{Transport: StreamableHTTP, URL: "https://a.example", Headers: strmap{"Authorization": "Bearer k-123456"}, ConnectTimeout: 3 * time.Second, ToolTimeout: 4 * time.Second, IgnoreTools: []string{"*"}},
	},
	"Cherry Studio": {
		`{"name": "地图", "type": "streamableHttp", "baseUrl": "https://a.example", "isActive": false, "timeout": "7200", "disabledTools": ["x"]}`,
		MCPServer{Title: "地图", Transport: StreamableHTTP, URL: "https://a.example", Disabled: true, ToolTimeout: 2 * time.Hour, IgnoreTools: []string{"x"}},
	},
	"AstrBot": {
		`{"transport": "streamable_http", "url": "http://a.example", "active": true, "timeout": 5, "sse_read_timeout": 300}`,
		MCPServer{Transport: StreamableHTTP, URL: "http://a.example", ConnectTimeout: 5 * time.Second},
	},
	"the plugin's form": {
		`{"transport": "stdio", "command": "uvx", "args_json": "[\"a b\"]", "args": ["lost"], "env_json": "{\"A\": 1}", "cwd": "", "tool_timeout": 9, "ignore_tools": "a，b; c"}`,
		MCPServer{Transport: Stdio, Command: "uvx", Args: []string{"a b"}, Env: strmap{"A": "1"}, ToolTimeout: 9 * time.Second, IgnoreTools: []string{"a", "b", "c"}},
	},
	"the plugin's short forms": {
		`{command: sh, args: '$HOME C:\dir "a b" -c ''echo $KEY''', env: [A=b=c], enabled: "no"}`,
		MCPServer{Transport: Stdio, Command: "sh", Args: []string{"/home/u", `C:\dir`, "a b", "-c", "echo $KEY"}, Env: strmap{"A": "b=c"}, Disabled: true},
	},
	"Continue": {
		`{type: sse, url: "https://a.example/mcp", apiKey: "${{ secrets.KEY }}", requestOptions: {headers: {authorization: lost}}}`,
		MCPServer{Transport: SSE, URL: "https://a.example/mcp", Headers: strmap{"Authorization": "Bearer k-123456"}},
	},
	"magpie's own": {
		`{url: "wss://a.example", protocol: 2026-07-28, connect_timeout: 500ms}`,
		MCPServer{Transport: WebSocket, URL: "wss://a.example", Protocol: "2026-07-28", ConnectTimeout: 500 * time.Millisecond},
	},
}

func TestEntriesOfEveryHost(t *testing.T) {
	for host, test := range hostEntries {
		cfg, err := loadServers(t, "mcpServers:\n  s: "+test.entry)
		if err != nil || len(cfg.Warnings) > 0 {
			t.Errorf("%s: %v %+v", host, err, cfg)
			continue
		}
		want := test.want
		want.Name, want.Prefix = "s", "s"
		if want.ConnectTimeout == 0 {
			want.ConnectTimeout = 30 * time.Second
		}
		if want.ToolTimeout == 0 {
			want.ToolTimeout = 120 * time.Second
		}
		if want.Transport == Stdio {
			want.Cwd = cfg.Dir
		}
		if diff := cmp.Diff(MCPServers{want}, cfg.MCPServers, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(MCPServer{}, "Masked")); diff != "" {
			t.Errorf("%s: %s", host, diff)
		}
	}
}

func TestByteBuddyFile(t *testing.T) {
	cfg, err := loadServers(t, `
name: My assistant
version: 0.0.1
schema: v1
models: [{name: m, provider: openai}]
mcpServers:
  - name: database
    serverName: 数据库
    command: python
    cwd: ./db
    env: {DEBUG: true, URL: "${DATABASE_URL}"}
    connectionTimeout: 1500
  - name: live
    type: websocket
    url: wss://a.example/mcp
    faviconUrl: https://a.example/icon.png
    env: {IGNORED: 1}
    requestOptions: {timeout: 60000, verifySsl: false}
  - name: later
    url: ${LATER_URL}
`)
	if err != nil {
		t.Fatal(err)
	}
	db, live, later := cfg.MCPServers[0], cfg.MCPServers[1], cfg.MCPServers[2]
	if db.Title != "数据库" || db.Env["DEBUG"] != "true" || db.Cwd != filepath.Join(cfg.Dir, "db") || db.ConnectTimeout != 1500*time.Millisecond ||
		live.Transport != WebSocket || live.ToolTimeout != time.Minute || !later.Disabled {
		t.Errorf("%+v", cfg.MCPServers)
	}
	for _, want := range []string{"DATABASE_URL is not set", ":18: mcpServers.live.requestOptions.verifySsl: ignored", "later: not started"} {
		if !strings.Contains(strings.Join(cfg.Warnings, "\n"), want) {
			t.Errorf("no %q in %q", want, cfg.Warnings)
		}
	}
}

func TestServerListShapes(t *testing.T) {
	for shape, want := range map[string]string{
		`{a: {command: x}, url: {command: x, prefix: ""}}`:                 "a:a url:",
		`[{name: a, command: x, prefix: p}, {server_name: b, command: x}]`: "a:p b:b",
		`{mcpServers: {a: {command: x, prefix: }}}`:                        "a:",
		`{servers: {a: {command: x}}, inputs: []}`:                         "a:a",
		`{servers: {command: x}}`:                                          "servers:servers",
		`[{uses: hub/block}, {name: a, command: x}]`:                       "a:a",
		`{command: x}`: "mcp:mcp",
		`'{"mcpServers": {"天气": {"command": "x"}}}'`: "天气:天气",
		`""`: "",
	} {
		cfg, err := loadServers(t, "mcpServers: "+shape)
		if err != nil {
			t.Fatalf("%s: %v", shape, err)
		}
		var got []string
		for _, s := range cfg.MCPServers {
			got = append(got, s.Name+":"+s.Prefix)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %s", shape, got, want)
		}
	}
}

func TestNullInJSONIsAbsent(t *testing.T) {
	const entry = `{"command": "x", "cwd": null, "env": null, "url": null, "timeout": null, "disabled": null}`
	for _, content := range []string{`{"mcpServers": {"a": ` + entry + `}}`, `mcpServers: '{"a": ` + entry + `}'`} {
		if cfg, err := loadServers(t, content); err != nil || cfg.MCPServers[0].Cwd != cfg.Dir || cfg.MCPServers[0].Disabled {
			t.Errorf("%s: %+v, %v", content, cfg, err)
		}
	}
}

func TestBadEntries(t *testing.T) {
	for servers, want := range map[string]string{
		"\n  a: {args: [x]}":              ":2: mcpServers.a: needs a command",
		"\n  a:\n    url: a.example":      "starts with http://",
		"\n  a: {type: grpc, command: x}": `"grpc" is not one of`,
		"\n  a: npx":                      "indented command or url",
		"\n  - command: x":                "needs a name",
		"\n  - {name: a, command: x}\n  - {name: a, command: y}": ":3: mcpServers: the name a is already used on line 2",
		"\n  a:\n    command: x\n    tool_timeout: soon":         ":4: mcpServers.a.tool_timeout: must be a number of seconds",
		"\n  a: {command: x, args_json: '[1,'}":                  "not valid JSON",
		"\n  a: {command: x, protocol: new}":                     "2026-07-28",
		"\n  a: {command: \"C:\\tools\\node.exe\"}":              "write paths with /",
		"\n  a: {url: 'http://a', headers: {'A B': c}}":          "HTTP does not allow",
	} {
		if _, err := loadServers(t, "mcpServers:"+servers); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", servers, err, want)
		}
	}
}

func TestUpstreamSecretsAreHidden(t *testing.T) {
	cfg, err := loadServers(t, `
mcpServers:
  a: {command: x, args: [--api-key, hidden-1, --token=hidden-2, plain], env: {API_KEY: hidden-3, ODD: hidden, TZ: Asia/Shanghai}}
  b: {url: "https://a.example/?key=hidden-4", apiKey: hidden-5}`)
	if err != nil {
		t.Fatal(err)
	}
	if shown, _ := json.Marshal(cfg.Shown()); strings.Contains(string(shown), "hidden") || !strings.Contains(string(shown), "plain") {
		t.Errorf("shown: %s", shown)
	}
	for i := range 5 {
		if want := secret.String(fmt.Sprint("hidden-", i+1)); !slices.Contains(cfg.Secrets(), want) {
			t.Errorf("%s is not known as a secret", want.Reveal())
		}
	}
	if slices.Contains(cfg.Secrets(), "Asia/Shanghai") {
		t.Error("a time zone would be masked wherever it appears")
	}
}

func FuzzServerEntry(f *testing.F) {
	for _, test := range hostEntries {
		f.Add(test.entry)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		cfg, err := loadServers(t, "mcpServers:\n  s: "+entry)
		if err != nil {
			return
		}
		for _, s := range cfg.MCPServers {
			if !s.Disabled && ((s.Command == "") == (s.URL == "") || s.ToolTimeout <= 0 || s.ConnectTimeout <= 0) {
				t.Errorf("accepted %+v", s)
			}
		}
	})
}
