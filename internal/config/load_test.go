package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"magpie/internal/secret"
	"magpie/internal/testenv"
	"magpie/internal/tool"
)

type vars = map[string]string

func lookupIn(home string, env vars) func(string) (string, bool) {
	return func(name string) (string, bool) {
		if value, ok := env[name]; ok || name != "HOME" && name != "MAGPIE_HOME" {
			return value, ok
		}
		return home, true
	}
}

func put(t testing.TB, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func loadIn(t testing.TB, home, content string, env vars) (*Config, error) {
	t.Helper()
	put(t, filepath.Join(home, "config.yaml"), content)
	return Load(Source{LookupEnv: lookupIn(home, env)})
}

func mustLoadIn(t testing.TB, home, content string, env vars) *Config {
	t.Helper()
	cfg, err := loadIn(t, home, content, env)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestAstrBotMCPSampleLoads(t *testing.T) {
	path := testenv.Sample(t, "astrbot-mcp/config.yaml")
	cfg, err := Load(Source{File: path, LookupEnv: lookupIn(t.TempDir(), vars{"CLUB_PORT": "19000"})})
	if err != nil {
		t.Fatal(err)
	}
	s := cfg.Server
	got := fmt.Sprintln(s.Transport, s.Port, s.SSEPath, s.StatelessHTTP, s.AuthToken.Reveal(), cfg.Security.RequestTimeout, cfg.Services.Knowledge.Embedding.Dimensions)
	if want := "streamable-http 19000 /events true example-token 12.5s 4\n"; got != want {
		t.Errorf("got %s", got)
	}
	if want := filepath.Join(filepath.Dir(path), "state", "共享文件"); string(cfg.Services.Files.Root) != want {
		t.Errorf("root is %s", cfg.Services.Files.Root)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "server:\n  name: 读书会\n  port: 9000\n  auth_token: 0123456\n"
	gbk, _ := simplifiedchinese.GBK.NewEncoder().String(clean)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, content := range map[string]string{
		"clean": clean, "BOM": "\uFEFF" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "GBK": gbk, "UTF-16": utf16,
		"markers": "---\n" + clean + "---\n# end\n",
		"quoted":  "server:\n  name: '读书会'\n  port: \"9000\"\n  auth_token: \"0123456\"",
		"flow":    "{server: {name: 读书会, port: 9000, auth_token: 0123456}}",
		"merge":   "server:\n  <<: {name: other, port: 9000}\n  name: 读书会\n  auth_token: 0123456",
		"JSONC":   "// note\n{\n\t\"server\": {\"name\": \"\\u8bfb书会\", \"port\": 9000, \"auth_token\": \"0123456\",},\n}",
	} {
		t.Run(name, func(t *testing.T) {
			s := mustLoadIn(t, t.TempDir(), content, nil).Server
			if s.Name != "读书会" || s.Port != 9000 || s.AuthToken != "0123456" {
				t.Errorf("got %q %d %q", s.Name, s.Port, s.AuthToken.Reveal())
			}
		})
	}
}

func TestMistakesNameTheirPlaceAndNoSecret(t *testing.T) {
	for content, want := range map[string]string{
		"server:\n  auth_tokn: hunter2":                                      ":2: server.auth_tokn: unknown setting; did you mean server.auth_token?",
		"server:\nauth_token: hunter2":                                       ":2: auth_token: unknown setting; did you mean server.auth_token?",
		"server:\n  port: hunter2":                                           ":2: server.port: must be a number",
		"server:\n  port: 70000":                                             "must be between 0 and 65535",
		"server:\n  port: 1\nserver:\n  host: x":                             ":3: server: already set on line 1",
		"server:\n  auth_token: !hunter2":                                    ":2: server.auth_token: a value that starts with ! or & must be in quotes",
		"server:\n  auth_token: &hunter2":                                    "must be in quotes",
		"server:\n  auth_token: *hunter2":                                    "must be in quotes",
		"server:\n  auth_token: [hunter2]":                                   "must be a single value",
		"server:\n  auth_token：hunter2":                                      "after an ASCII colon",
		"server:\n  port: 1\n  auth_token：hunter2\n  a: b":                   "line 3 has Chinese punctuation",
		"server:\n\tauth_token: hunter2":                                     "line 2 is indented with a tab",
		"server:\n  port: 1\n---\nserver:\n  port: 2":                        "settings after --- would be ignored",
		"services:\n  files:\n    root: \"D:\\new\\bin\"":                    "a backslash is an escape",
		"services:\n  files:\n    root: \"C:\\Users\\a\"":                    "has a Windows path",
		"services:\n  files:\n    allow_write: maybe":                        "must be true or false",
		"```yaml\nserver:\n  auth_token: hunter2\n```":                       "line 1 is a Markdown fence",
		"timezone:\u00a0UTC\nserver:\n  auth_token: hunter2":                 "line 1 has a no-break or wide space",
		"server:\n  auth_token: “hunter2”":                                   "has Chinese quotation marks",
		"server:\n  auth_token: @hunter2":                                    "starts with @, % or ` in quotes",
		"server:\n  auth_token: hunter2: x":                                  "contains \": \"",
		"server:\n  port: 1\n  auth_token:hunter2\n":                         "a space after the colon",
		"server:\n  tokens:\n    a: {tools: [*]}":                            "starts with * or & in quotes",
		"security:\n  blocked_domains: [a.com，b.com]":                        ":2: security.blocked_domains: has a Chinese comma",
		"server:\n  host: 0.0.0.0:9000":                                      "the port is server.port",
		"server:\n  sse_path: /mcp/":                                         "is the path of another endpoint",
		"server:\n  sse_path: http://h/sse":                                  "must be a path alone",
		"server:\n  allowed_origins: ['*']":                                  "each origin in full",
		"timezone: Mars":                                                     `:1: timezone: unknown time zone "Mars"`,
		"storage:\n  url: mysql://u:hunter2@db":                              "must start with postgres://",
		"server: &a\n  tokens: *a":                                           "an alias contains itself",
		"server: " + strings.Repeat("[", 200):                                "config.yaml:",
		"server:\n  tokens:\n    a: {scopes: [everything]}":                  "is not a scope",
		"server:\n  auth_token: hunter2\n  tokens:\n    a: {token: hunter2}": "is the same as server.auth_token",
	} {
		_, err := loadIn(t, t.TempDir(), content, nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60q:\n got %v\nwant %s", content, err, want)
		}
	}
}

func TestWhatWouldBeLostInSilenceWarns(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"config.yaml", "services:\n  mail:\n    password: #hunter2\n    username: a", ":3: services.mail.password: is empty, since # starts a comment"},
		{"config.yaml", "server:\n  auth_token: # none yet\nllm:\n  api_key: #密钥", ""},
		{"config.yaml", "server: {tokens: {a: {tools: ['!fs_*']}}}", "allows none"},
		{"config.yaml.txt", "", "rename it to config.yaml"},
		{".env.txt", "", "rename it to .env"},
		{".env", "MAGPIE_TOKEN=a${hunter2}", ".env:1: a ${…} names a variable that is not set"},
		{".env", "QQ_ALLOWED_SENDER=1", "did you mean QQ_ALLOWED_SENDERS?"},
		{".env", "magpie_token=hunter2", "did you mean MAGPIE_TOKEN?"},
		{".env", "POSTGRES_PASSWORD=a\nLLM_API_KEY2=b\nOTHER=${LLM_API_KEY2}", ""},
	} {
		home := t.TempDir()
		put(t, filepath.Join(home, c.name), c.content)
		cfg, err := Load(Source{LookupEnv: lookupIn(home, nil)})
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(cfg.Warnings, "\n"); !strings.Contains(got, c.want) || (got == "") != (c.want == "") || strings.Contains(got, "hunter2") {
			t.Errorf("%s %q:\n got %s\nwant %s", c.name, c.content, got, c.want)
		}
	}
}

func TestValuesAsShellsAndClustersPassThem(t *testing.T) {
	cfg := mustLoadIn(t, t.TempDir(), "server:\n  host: ''\n  auth_token: ${A}\n  tokens: {a: {token: '${B}'}}\nllm:\n  api_key: |\n    sk-1\n",
		vars{"A": "one ", "B": "two\r\n", "MAGPIE_PORT": "tcp://10.0.0.1:80", "QQ_ALLOWED_SENDERS": `[10001, "10002"]`})
	s := cfg.Server
	got := fmt.Sprintf("%s:%d %q %q %q %v", s.Host, s.Port, s.AuthToken.Reveal(), s.Tokens["a"].Token.Reveal(), cfg.LLM.APIKey.Reveal(), cfg.QQ.AllowedSenders)
	if want := `127.0.0.1:8765 "one" "two" "sk-1" [10001 10002]`; got != want {
		t.Errorf("got %s", got)
	}
	if host := mustLoadIn(t, t.TempDir(), "", vars{"MAGPIE_HOST": "[::1]"}).Server.Host; host != "::1" {
		t.Errorf("got %s", host)
	}
}

func TestJSONLiteralsKeepTheirTypes(t *testing.T) {
	cfg := mustLoadIn(t, t.TempDir(), `{"timezone": null, "server": {"auth_token": null}, "llm": {"extra": {"a": false, "b": 0.5, "c": 2, "d": "2"}}}`, nil)
	extra, _ := tool.Marshal(cfg.LLM.Extra)
	if cfg.Timezone != "Asia/Shanghai" || cfg.Server.AuthToken != "" || string(extra) != `{"a":false,"b":0.5,"c":2,"d":"2"}` {
		t.Errorf("got %q, %q and %s", cfg.Timezone, cfg.Server.AuthToken.Reveal(), extra)
	}
}

func TestJSONErrorsHaveALine(t *testing.T) {
	_, err := Parse("a.json", "{\n\"a\": 1\n\"b\": hunter2}")
	if err == nil || !strings.HasPrefix(err.Error(), "a.json:3: ") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyRealBracketsNestJSON(t *testing.T) {
	open := strings.Repeat("[", 200)
	if _, err := Parse("a.json", `{"a": "\"`+open+`\\", /*/`+open+`*/ "b": 1} //`+open+"\n"); err != nil {
		t.Error(err)
	}
	if _, err := Parse("a.json", `{"a":`+strings.Repeat(`["]", /* ] */`, 200)); err == nil || !strings.Contains(err.Error(), "nested more than") {
		t.Errorf("got %v", err)
	}
}

func TestForeignSectionsOnlyWarn(t *testing.T) {
	const file = "name: mine\nversion: 0.0.1\nschema: v1\nmodels: []\nmcpServers: []\n"
	if cfg := mustLoadIn(t, t.TempDir(), file, nil); len(cfg.Warnings) != 4 {
		t.Errorf("warnings: %q", cfg.Warnings)
	}
	if _, err := loadIn(t, t.TempDir(), file+"sever:\n  port: 1", nil); err == nil {
		t.Error("a misspelt section of our own was ignored")
	}
}

func TestPrecedence(t *testing.T) {
	home := t.TempDir()
	put(t, filepath.Join(home, "config.yaml"), "server: {host: file, port: 1, log_level: debug, name: '${NAME}'}")
	put(t, filepath.Join(home, ".env"), "MAGPIE_HOST=dotenv\nMAGPIE_PORT=2\nNAME=named\nMAGPIE_LOG_LEVEL=error")
	cfg, err := Load(Source{
		LookupEnv: lookupIn(home, vars{"MAGPIE_HOST": "process", "MAGPIE_PORT": "3", "MAGPIE_LOG_LEVEL": ""}),
		Flags:     vars{"server.port": "4"},
	})
	if err != nil {
		t.Fatal(err)
	}
	if s := cfg.Server; s.Port != 4 || s.Host != "process" || s.LogLevel != "ERROR" || s.Name != "named" {
		t.Errorf("got %+v", s)
	}
}

func TestGeneralKeysGoOnlyWhereTheyBelong(t *testing.T) {
	env := vars{"OPENAI_API_KEY": "sk-general", "GITHUB_TOKEN": "gh-general"}
	cfg := mustLoadIn(t, t.TempDir(), "llm: {api_key: sk-mine}", env)
	if cfg.LLM.APIKey != "sk-mine" || cfg.Services.Knowledge.Embedding.APIKey != "sk-general" || cfg.Services.GitHub.Token != "gh-general" {
		t.Error("general keys must fill empty settings, and only those")
	}
	env["LLM_BASE_URL"], env["EMBEDDING_BASE_URL"] = "https://api.openai.com.example.com/v1", "http://api.openai.com/v1"
	cfg = mustLoadIn(t, t.TempDir(), "services: {github: {base_url: 'https://git.example.com/api'}}", env)
	if cfg.LLM.APIKey != "" || cfg.Services.Knowledge.Embedding.APIKey != "" || cfg.Services.GitHub.Token != "" {
		t.Error("a general key would go to another endpoint")
	}
}

func TestWorkingDirectoryIsReadOnlyWhenAllowed(t *testing.T) {
	home, work := t.TempDir(), t.TempDir()
	t.Chdir(work)
	put(t, ".env", "MAGPIE_PORT=1")
	for _, file := range []string{"", "config.yml"} {
		if file != "" {
			put(t, file, "")
		}
		for allowed, want := range map[bool]int{true: 1, false: 8765} {
			cfg, err := Load(Source{WorkDir: allowed, LookupEnv: lookupIn(home, nil)})
			if err != nil || cfg.Server.Port != want {
				t.Errorf("file %q, allowed %v: %+v, %v", file, allowed, cfg, err)
			}
		}
	}
}

func TestValues(t *testing.T) {
	home := t.TempDir()
	cfg := mustLoadIn(t, home, `
timezone: UTC+8
server:
  port: ${UNSET}
security:
  request_timeout: 2m
  blocked_domains: []
  allowed_domains: a.com，b.com
services: {files: {root: ~/文件, allow_write: On}}`, nil)
	if cfg.Server.Port != 8765 || len(cfg.Warnings) != 1 {
		t.Errorf("an unset variable must warn and leave the default: %d %q", cfg.Server.Port, cfg.Warnings)
	}
	if s := cfg.Security; s.RequestTimeout != 2*time.Minute || len(s.BlockedDomains) != 0 || !slices.Equal(s.AllowedDomains, []string{"a.com", "b.com"}) {
		t.Errorf("got %+v", s)
	}
	if f := cfg.Services.Files; !f.AllowWrite || string(f.Root) != filepath.Join(home, "文件") {
		t.Errorf("got %+v", f)
	}
}

func TestNamedTokenRights(t *testing.T) {
	s := mustLoadIn(t, t.TempDir(), "server:\n  tokens:\n    plain:\n    club: {tools: 'kb_*', scopes: [group:club, public, 'user:*'], rate: 5}", nil).Server
	if plain, _ := s.Caller("plain", "http"); !plain.MayUse("kb_search") || plain.MayUse("fs_read") || plain.Rate != 600 || plain.Owner {
		t.Errorf("got %+v", plain)
	}
	club, _ := s.Caller("club", "http")
	if club.Scope != "group:club" || !slices.Equal(club.Reads, []string{"group:club", "public"}) || club.Rate != 5 || club.MayUse("get_time") {
		t.Errorf("got %+v", club)
	}
	if _, err := club.WriteScope("public"); tool.CodeOf(err) != tool.Denied {
		t.Errorf("a scope that is only read can be written: %v", err)
	}
}

func TestSecretsAreHiddenAndListed(t *testing.T) {
	cfg := mustLoadIn(t, t.TempDir(), `
server: {auth_token: hunter-1, tokens: {a: {token: hunter-2}}}
storage: {url: 'postgres://u:hunter-3@db/x'}
llm: {base_url: 'https://u:hunter-4@llm.example.com/v1?api_key=hunter-5'}`, nil)
	shown, err := tool.Marshal(cfg.Shown())
	if err != nil || strings.Contains(string(shown), "hunter") || !strings.Contains(string(shown), "llm.example.com") {
		t.Errorf("shown: %s, %v", shown, err)
	}
	var listed []string
	for _, s := range cfg.Secrets() {
		listed = append(listed, s.Reveal())
	}
	for n := range 5 {
		if want := fmt.Sprint("hunter-", n+1); !slices.Contains(listed, want) {
			t.Errorf("%s is not among the secrets", want)
		}
	}
}

func TestKeysAreHiddenAnywhereInAURL(t *testing.T) {
	for address, want := range map[string]string{
		"postgres://magpie@h/db":                               "postgres://magpie@h/db",
		"https://hunter-hunter@h/mcp":                          "https://***@h/mcp",
		"https://u:hunter#2@h/mcp":                             "***",
		"https://h/3f9a1c0b7d2e44/sse":                         "https://h/***/sse",
		"https://h/s/123e4567-e89b-12d3-a456-426614174000/mcp": "https://h/s/***/mcp",
		"https://h/openai/deployments/gpt-4o-2024-08-06/v1":    "https://h/openai/deployments/gpt-4o-2024-08-06/v1",
	} {
		listed := false
		if got := hideInURL(address, func(secret.String) { listed = true }); got != want || listed != (want != address) {
			t.Errorf("%s is shown as %s; listed as a secret: %t", address, got, listed)
		}
	}
}

func TestCopiedValuesLoseWhatCannotBeSeen(t *testing.T) {
	home := t.TempDir()
	cfg := mustLoadIn(t, home, "llm:\n  api_key: \u200bsk-1\u00a0\nservices:\n  files:\n    root: \u202a文档", nil)
	if key, root := cfg.LLM.APIKey.Reveal(), string(cfg.Services.Files.Root); key != "sk-1" || root != filepath.Join(home, "文档") {
		t.Errorf("got %+q and %+q", key, root)
	}
}

func TestEditsThatNeedARestartWait(t *testing.T) {
	home := t.TempDir()
	old := mustLoadIn(t, home, "server: {port: 1}", nil)
	cfg := mustLoadIn(t, home, "server: {port: 2}", nil)
	if edited := cfg.KeepFixed(old); !slices.Equal(edited, []string{"server.port"}) || cfg.Server.Port != 1 || !cfg.Same(old) {
		t.Errorf("edited %q, port %d", edited, cfg.Server.Port)
	}
	if mustLoadIn(t, home, "server: {port: 1, name: new}", nil).Same(old) {
		t.Error("an edit went unnoticed")
	}
}

func TestExpand(t *testing.T) {
	lookup := lookupIn("", vars{"A": "x${B}", "EMPTY": ""})
	for text, want := range map[string]string{
		"${A}-${env:A}": "x${B}-x${B}", "${B:-http://h:1}/v": "http://h:1/v", "${EMPTY:-d}": "", "${A}:-z}": "x${B}:-z}",
		"pa$WORD$$": "pa$WORD$$", "$${A}": "${A}", "${input:id}": "${input:id}", "${": "${", "${1}": "${1}", "${B:-": "${B:-",
		"${B:-${A}/v}!": "x${B}/v!", "${A:-${B}}": "x${B}", "${A:?set A}": "x${B}", "${B:?}": "",
	} {
		if got := expand(text, lookup, func(string) {}); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestDotenv(t *testing.T) {
	for content, want := range map[string]string{
		"K=pa$WORD#1": "pa$WORD#1", "export K = v # note": "v", `K="a # b" # note`: "a # b", `K='${B}'`: "${B}",
		"B=1\nK=${B}2": "12", `K="C:\new\"`: `C:\new\`, `K="say \"hi\""`: `say "hi"`, "K=\"a\nb\"\nL=1": "a\nb", "# K=1\n\nK=": "", "K=a=b": "a=b",
		"K=\"a\"# note\nL=\"b\"": "a", `K="a"#b"`: `a"#b`, "SET K=v\u3000# 备注": "v", "K=\"\\\"a\\\" b\nc\"": "\"a\" b\nc",
	} {
		env, _, err := parseDotenv(".env", content, lookupIn("", nil))
		if got, ok := env["K"]; err != nil || !ok || got != want {
			t.Errorf("%q: got %q, %v; want %q", content, got, err, want)
		}
	}
	for content, want := range map[string]string{
		"A=1\nK：hunter2": ".env:2: write NAME=value", "K=\"hunter2\nL=1": ".env:1: the quote is not closed", "K=“hunter2”": "Chinese quotation marks",
		"K=\"a\nL=\"b\"": ".env:1: the quote is not closed", "K=\"a\";\nL=\"\"": ".env:1: the quote is not closed", "K='a\nb'\nL": ".env:3: write",
		"A=0123456789\n" + strings.Repeat("A=${A}${A}${A}${A}\n", 40): "expand to more than",
	} {
		if _, _, err := parseDotenv(".env", content, lookupIn("", nil)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", content, err, want)
		}
	}
}

func TestAnyPasswordArrivesWhole(t *testing.T) {
	home := t.TempDir()
	rapid.Check(t, func(rt *rapid.T) {
		password := rapid.StringMatching(`[a-z$][a-zA-Z0-9$!@%^&*()_=+\\:;,.?/密码-]{0,20}`).Draw(rt, "password")
		put(t, filepath.Join(home, ".env"), "P="+password)
		cfg := mustLoadIn(t, home, "server: {auth_token: '"+password+"'}\nllm:\n  api_key: ${P}", nil)
		if cfg.Server.AuthToken.Reveal() != password || cfg.LLM.APIKey.Reveal() != password {
			rt.Fatalf("got %q and %q", cfg.Server.AuthToken.Reveal(), cfg.LLM.APIKey.Reveal())
		}
	})
}

func FuzzLoad(f *testing.F) {
	f.Add("server:\n  port: ${P:-1}\n  tokens: {a: {tools: [x]}}\nmcpServers: {a: {command: x}}", "P='2'\nQ=\"${P}\" # c")
	f.Add(`{"server": {"name": "$${a}"}, "mcpServers": [{"name": "b", "url": "http://h"}]}`, "export A=${env:B:-c}")
	home := f.TempDir()
	f.Fuzz(func(t *testing.T, file, dotenv string) {
		put(t, filepath.Join(home, ".env"), dotenv)
		if cfg, err := loadIn(t, home, file, nil); err == nil {
			cfg.Shown()
		}
		if got := expand(file, lookupIn("", nil), func(string) {}); !strings.Contains(file, "${") && got != file {
			t.Errorf("%q became %q", file, got)
		}
	})
}
