package hosts

import (
	"path/filepath"
	"strings"
	"testing"

	"magpie/internal/config"
	"magpie/internal/edit"
)

var pastes = map[string]string{
	"whole file":     `{"mcpServers": {"a": {"command": "run"}}, "theme": "dark"}`,
	"VS Code":        "{\n// mine\n\"servers\": {\"a\": {\"type\": \"stdio\", \"command\": \"run\"},},\n\"inputs\": []}",
	"its settings":   `{"mcp": {"servers": {"a": {"command": "run"}}}}`,
	"Cherry Studio":  `{"mcpServers": {"x7Fq": {"name": "a", "isActive": true, "command": "run"}}}`,
	"Continue":       "mcpServers:\n  - name: a\n    command: run\n",
	"Codex":          "[mcp_servers.a]\ncommand = \"run\"\n",
	"DSH":            "- insert:\n  - name: '@deepseek-ai/dsh-mcp-client'\n    config: {serverName: a, transport: stdio, command: run}\n",
	"only the map":   `{"a": {"command": "run"}}`,
	"only a member":  `  "a": {"command": "run"},`,
	"only an entry":  `{"name": "a", "command": "run"}`,
	"out of a page":  "\ufeff```json\r\n{\r\n\u00a0\u00a0\"mcpServers\": {\"a\": {\"command\": \"run\"}}}\r\n```\r\n",
	"named like one": `{"mcpServers": {"a": {"command": "run", "env": {"url": "x"}}}}`,
}

func paste(t *testing.T, text, name string) (config.MCPServers, error) {
	file := filepath.Join(t.TempDir(), "config.yaml")
	all, err := Paste(t.Context(), text, name, edit.Config{Path: file})
	if err != nil {
		return nil, err
	}
	if all[0].Skipped != nil {
		return nil, all[0].Skipped
	}
	cfg, err := config.Load(config.Source{File: file})
	if err != nil {
		t.Fatal(err)
	}
	return cfg.MCPServers, nil
}

func TestPasteTakesEveryShape(t *testing.T) {
	for shape, text := range pastes {
		if servers, err := paste(t, text, ""); err != nil || len(servers) != 1 || servers[0].Name != "a" || servers[0].Command != "run" {
			t.Errorf("%s: %+v, %v", shape, servers, err)
		}
	}
	const address = "https://example.com/mcp?key=1"
	if servers, err := paste(t, address+"\n", "b"); err != nil || servers[0].Name != "b" || servers[0].URL != address {
		t.Errorf("an address: %+v, %v", servers, err)
	}
}

func TestPasteSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"": "no server", "npx -y something": "no server", `{"mcpServers": {}}`: "no server", `{"a": {"command": `: "pasted:1",
		`{"command": "run"}`: "needs a name", `{"magpie": {"command": "magpie"}}`: "magpie itself",
	} {
		if _, err := paste(t, text, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func FuzzPasted(f *testing.F) {
	for _, text := range pastes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if servers, err := pasted(text); err == nil && len(servers.Content) == 0 {
			t.Error("no servers, and no error")
		}
	})
}
