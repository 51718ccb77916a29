package hosts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"magpie/internal/config"
	"magpie/internal/edit"
)

var (
	local  = Link{Command: `C:\Program Files\喜鹊\magpie.exe`, Args: []string{"stdio", "--config", `D:\it's "mine".yaml`}, Env: map[string]string{"MAGPIE_HOME": "/h"}}
	remote = Link{URL: "http://127.0.0.1:8765/mcp", Token: "t0ken"}
)

// fileOf is a file of the host's format with a comment, a setting and a server named other.
func fileOf(h Host) (name, content string) {
	switch key := h.format.(type) {
	case jsonMap:
		return "mcp.json", "{\n  // keep\n  \"theme\": 1.0,\n  \"" + string(key) + "\": {\"other\": {\"command\": \"x\"}}\n}\n"
	case namedList:
		return "config.yaml", "name: n # keep\nmcpServers:\n  - name: other\n    command: x\nmodels: []\n"
	case dshPatch:
		return "cordis.patch.yml", "# keep\n- insert:\n    - id: a\n      name: '" + dshPlugin + "'\n      config: {serverName: other, command: x, env: {A: !!js process.env.A}}\n"
	}
	return "config.toml", "model = \"m\" # keep\n\n[mcp_servers.other]\ncommand = \"x\"\n"
}

func write(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// The gateway's reader of entries stands in for the host's.
func entryIn(t *testing.T, h Host, path string) config.MCPServer {
	t.Helper()
	servers, err := h.format.servers(&edit.Document{Name: path, Text: read(t, path)})
	if err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(config.Source{File: write(t, "c.json", string(edit.JSON(edit.Map("mcpServers", servers))))})
	if err != nil {
		t.Fatalf("%v\n%s", err, read(t, path))
	}
	entry, _ := cfg.MCPServers.Find(entryName)
	return entry
}

func TestWriteForEveryHost(t *testing.T) {
	for _, h := range All() {
		t.Run(h.Name, func(t *testing.T) {
			name, content := fileOf(h)
			for _, path := range []string{write(t, name, content), filepath.Join(t.TempDir(), "new", name)} {
				_, missing := os.Stat(path)
				backup, err := h.Write(t.Context(), path, local)
				if err != nil || missing == nil && read(t, backup) != content {
					t.Fatal("backup:", backup, err)
				}
				if got := entryIn(t, h, path); got.Command != local.Command || !slices.Equal(got.Args, local.Args) || got.Env["MAGPIE_HOME"] != "/h" {
					t.Errorf("got %+v", got)
				}
				if again, err := h.Write(t.Context(), path, local); again != "" || err != nil {
					t.Errorf("the same entry changed the file: %v\n%s", err, read(t, path))
				}
				if h.StdioOnly {
					continue
				}
				if _, err := h.Write(t.Context(), path, remote); err != nil {
					t.Fatal(err)
				}
				if got := entryIn(t, h, path); got.URL != remote.URL || got.Transport != config.StreamableHTTP || got.Headers["Authorization"] != "Bearer t0ken" {
					t.Errorf("got %+v", got)
				}
				for line := range strings.Lines(content) {
					if missing == nil && !strings.Contains(read(t, path), strings.TrimRight(line, "}\n")) {
						t.Errorf("lost %q:\n%s", line, read(t, path))
					}
				}
			}
		})
	}
}

// This is the file that DSH makes for a new profile.
func TestWriteIntoAnEmptyPatchList(t *testing.T) {
	h, _ := Find("dsh")
	path := write(t, "cordis.patch.yml", "# keep\n\n[]\n")
	if _, err := h.Write(t.Context(), path, local); err != nil || read(t, path) != "# keep\n\n"+h.Snippet(local) {
		t.Errorf("%v\n%s", err, read(t, path))
	}
}

func TestSnippets(t *testing.T) {
	for name, want := range map[string]string{
		"astrbot":  `{"mcpServers":{"magpie":{"active":true,"transport":"streamable_http","url":"U","headers":{"Authorization":"BearerT"}}}}`,
		"VS Code":  `{"servers":{"magpie":{"type":"http","url":"U","headers":{"Authorization":"BearerT"}}}}`,
		"gemini":   `{"mcpServers":{"magpie":{"httpUrl":"U","headers":{"Authorization":"BearerT"}}}}`,
		"cherry":   `{"mcpServers":{"magpie":{"type":"streamableHttp","baseUrl":"U","headers":{"Authorization":"BearerT"}}}}`,
		"codex":    `[mcp_servers.magpie]http_headers={Authorization='BearerT'}url='U'`,
		"continue": `mcpServers:-name:magpietype:streamable-httpurl:UrequestOptions:headers:Authorization:BearerT`,
		"dsh":      `-insert:-id:mcp-magpiename:'@deepseek-ai/dsh-mcp-client'config:serverName:magpietransport:streamable-httpurl:Uheaders:Authorization:BearerT`,
	} {
		h, err := Find(name)
		if got := strings.Join(strings.Fields(h.Snippet(Link{URL: "U", Token: "T"})), ""); err != nil || got != want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestWriteKeepsWhatTheOwnerAdded(t *testing.T) {
	h, _ := Find("gemini")
	path := write(t, "settings.json", `{"mcpServers": {"magpie": {"command": "old", "env": {"KEY": "k"}, "timeout": 9000, "trust": false, "cwd": null}}}`)
	if _, err := h.Write(t.Context(), path, local); err != nil {
		t.Fatal(err)
	}
	if got := entryIn(t, h, path); got.Command != local.Command || got.Env["KEY"] != "k" || got.ToolTimeout != 9*time.Second {
		t.Errorf("got %+v", got)
	}
	for _, want := range []string{`"timeout": 9000,`, `"trust": false`, `"cwd": null`} {
		if !strings.Contains(read(t, path), want) {
			t.Errorf("no %s in %s", want, read(t, path))
		}
	}
}

func TestAddedHeadersStayWithTheirAddress(t *testing.T) {
	const headers = `{"X-Proxy": "kept", "authorization": "Bearer stale", "X-API-Key": "stale"}`
	for name, content := range map[string]string{
		"cursor":   `{"mcpServers": {"magpie": {"url": "http://a.test/mcp", "headers": ` + headers + `}}}`,
		"continue": "mcpServers:\n  - name: magpie\n    url: http://a.test/mcp\n    requestOptions:\n      headers: " + headers + "\n",
	} {
		h, _ := Find(name)
		file, _ := fileOf(h)
		path := write(t, file, content)
		for _, url := range []string{"http://a.test/mcp", "http://b.test/mcp"} {
			_, err := h.Write(t.Context(), path, Link{URL: url, Token: "new"})
			got := read(t, path)
			if err != nil || strings.Contains(got, "kept") != strings.Contains(content, url) || strings.Contains(got, "stale") || !strings.Contains(got, "Bearer new") {
				t.Errorf("%s at %s: %v\n%s", name, url, err, got)
			}
		}
	}
}

func TestFileThatCannotBeMergedIsLeft(t *testing.T) {
	for _, test := range [][2]string{
		{"cursor", `{"mcpServers": {`}, {"cursor", `{"mcpServers": []}`}, {"continue", "mcpServers: {a: {command: x}}"},
		{"codex", "model = "}, {"codex", "mcp_servers = {a = {command = 'x'}}"}, {"dsh", "mcpServers: {}\n"},
	} {
		h, _ := Find(test[0])
		name, _ := fileOf(h)
		path := write(t, name, test[1])
		if _, err := h.Write(t.Context(), path, local); err == nil || read(t, path) != test[1] {
			t.Errorf("%q: %v\n%s", test, err, read(t, path))
		}
	}
}

func importFrom(t *testing.T, h Host, name, content string) (config.MCPServers, []Imported, string) {
	t.Helper()
	into, file := edit.Config{Path: write(t, "config.yaml", "# mine\n")}, write(t, name, content)
	imported, err := h.Import(t.Context(), file, into)
	if err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(config.Source{File: into.Path})
	if err != nil {
		t.Fatal(err)
	}
	return cfg.MCPServers, imported, filepath.Dir(filepath.Dir(file))
}

func TestImportFromEveryHost(t *testing.T) {
	t.Setenv("A", "from the environment")
	for _, h := range All() {
		name, content := fileOf(h)
		servers, imported, _ := importFrom(t, h, name, content)
		if len(servers) != 1 || servers[0].Name != "other" || servers[0].Command != "x" || h.Name == "dsh" && servers[0].Env["A"] != "from the environment" {
			t.Errorf("%s: %+v, %v", h.Name, servers, imported)
		}
	}
}

func TestImportKeepsTheMeaning(t *testing.T) {
	h, _ := Find("gemini")
	servers, imported, project := importFrom(t, h, ".gemini/settings.json", `{"mcpServers": {
		"a": {"command": "node", "args": ["${workspaceFolder}/s.js", "007", "true"], "timeout": 1500},
		"broken": {"args": []},
		"old": {"command": "python", "args": ["-m", "astrbot_mcp"]},
		"self": {"command": "/bin/magpie"}}}`)
	if len(servers) != 1 || len(imported) != 4 || !strings.Contains(imported[1].Skipped.Error(), "needs a command") {
		t.Fatalf("%+v, %v", servers, imported)
	}
	if a := servers[0]; a.Cwd != project || !slices.Equal(a.Args, []string{project + "/s.js", "007", "true"}) || a.ToolTimeout != 1500*time.Millisecond {
		t.Errorf("got %+v", a)
	}
}

func TestWritingAgainKeepsTheCommentsInTheEntry(t *testing.T) {
	for host, file := range map[string][2]string{
		"vscode":   {"mcp.json", "{\"servers\": {\"magpie\": { // keep\n\"command\": \"old\", // keep\n// keep\n\"env\": {\"K\": \"v\" /* keep */}}}}"},
		"continue": {"config.yaml", "mcpServers:\n  - command: old # keep\n    name: magpie # keep\n    # keep\n    env: {K: v} # keep\n"},
		"codex": {"config.toml", "[mcp_servers.magpie] # keep\ncommand = 'old' # keep\nargs = [\n  \"A=b\", # keep\n]\n# keep\ntool_timeout_sec = 5.0 # keep\n\n" +
			"[mcp_servers.magpie.env]\nK = \"v\" # keep\n\n[other]\ncommand = 'x'\n"},
	} {
		h, _ := Find(host)
		path := write(t, file[0], file[1])
		if _, err := h.Write(t.Context(), path, local); err != nil {
			t.Fatal(err)
		}
		got := entryIn(t, h, path)
		if strings.Count(read(t, path), "keep") != strings.Count(file[1], "keep") || !slices.Equal(got.Args, local.Args) || got.Env["K"] != "v" {
			t.Errorf("%s:\n%s", host, read(t, path))
		}
	}
}

// People paste a second block below the first, and hosts read only the last.
func TestWriteRefusesServersThatAreThereTwice(t *testing.T) {
	h, _ := Find("cursor")
	path := write(t, "mcp.json", `{"mcpServers": {"a": {"command": "x"}}, "mcpServers": {"b": {"command": "y"}}}`)
	if _, err := h.Write(t.Context(), path, local); err == nil || !strings.Contains(err.Error(), "twice") {
		t.Errorf("%v\n%s", err, read(t, path))
	}
}

func TestImportFindsEachServerThatTheHostRuns(t *testing.T) {
	for host, c := range map[string]struct{ file, want string }{
		"vscode":      {`{"editor.fontSize": 14, "mcp": {"servers": {"a": {"command": "x"}}}}`, "a=x"},
		"cursor":      {`{"mcpServers": {"a": {"command": "old"}, "a": {"command": "x"}}}`, "a=x"},
		"claude-code": {`{"projects": {"/one": {"mcpServers": {"a": {"command": "x"}}}, "/two": {"mcpServers": {"a": {"command": "y"}}}}}`, "a=x a-two=y"},
	} {
		h, _ := Find(host)
		into := write(t, "config.yaml", "")
		if _, err := h.Import(t.Context(), write(t, "settings.json", c.file), edit.Config{Path: into}); err != nil {
			t.Fatal(err)
		}
		cfg, err := config.Load(config.Source{File: into})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, s := range cfg.MCPServers {
			got = append(got, s.Name+"="+s.Command)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v", host, got)
		}
	}
}
