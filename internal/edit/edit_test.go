package edit

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"magpie/internal/config"
	"magpie/internal/tool"
)

func configWith(t testing.TB, name, content string) Config {
	c := Config{Path: filepath.Join(t.TempDir(), name)}
	if err := os.WriteFile(c.Path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return c
}

func must(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func expectFile(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	must(t, err)
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Error(diff)
	}
}

const handWritten = `# 我的配置
timezone:   Asia/Shanghai   # aligned

mcpServers:
    # the first
    a:
        command: npx
        args:
        - -y
        enabled: true # for now

    b: {url: "http://b.example"}
    gone:
        command: x

# about the server
server:
    port: 1
`

func TestOnlyTheChangedLinesChange(t *testing.T) {
	want := `# 我的配置
timezone:   Asia/Shanghai   # aligned

mcpServers:
    # the first
    a:
        command: npx
        args:
        - -y
        enabled: false # for now

    b: {url: "http://b.example", disabled: true}
    天气:
      command: 'a: b'

# about the server
server:
    port: 1
`
	for _, save := range []func(string) string{
		func(s string) string { return s },
		func(s string) string { return "\uFEFF" + strings.ReplaceAll(s, "\n", "\r\n") },
	} {
		c := configWith(t, "config.yaml", save(handWritten))
		must(t, c.SwitchServer(t.Context(), "a", false))
		must(t, c.SwitchServer(t.Context(), "b", false))
		must(t, c.AddServer(t.Context(), "天气", Map("command", "a: b")))
		must(t, c.RemoveServer(t.Context(), "gone"))
		expectFile(t, c.Path, save(want))
	}
}

func TestEntriesThatHoldNull(t *testing.T) {
	c := configWith(t, "config.yaml", "mcpServers:\n  a: {command: x, cwd: ~}\n")
	entry, err := (&Document{Name: "b.json", Text: `{"command": "null", "cwd": null}`}).Root()
	must(t, err)
	must(t, c.AddServer(t.Context(), "b", entry))
	must(t, c.SwitchServer(t.Context(), "a", false))
	expectFile(t, c.Path, "mcpServers:\n  a: {command: x, cwd: ~, disabled: true}\n  b:\n    command: 'null'\n    cwd: null\n")
}

func TestJSONKeepsItsComments(t *testing.T) {
	c := configWith(t, "config.json", "{\n\t// mine\n\t\"mcpServers\": {\n\t\t\"a\": {\"command\": \"x\"} // last\n\t}\n}\n")
	must(t, c.AddServer(t.Context(), "b/c", Map("command", "1")))
	expectFile(t, c.Path, "{\n\t// mine\n\t\"mcpServers\": {\n\t\t\"a\": {\"command\": \"x\"}, // last\n\t\t\"b/c\": {\n\t\t\t\"command\": \"1\"\n\t\t}\n\t}\n}\n")
}

func TestRefusedChangeLeavesTheFile(t *testing.T) {
	const content = "mcpServers:\n  a: &base\n    command: x\n  b: *base\nserver:\n  tokens:\n    bot: {token: abcdefgh}\n"
	c := configWith(t, "config.yaml", content)
	_, taken := c.AddToken(t.Context(), "bot", nil, nil)
	_, reserved := c.AddToken(t.Context(), "owner", nil, nil)
	for want, err := range map[string]error{
		"already a server": c.AddServer(t.Context(), "a", Map("command", "y")),
		"config.yaml:5":    c.AddServer(t.Context(), "c", Map("url", "ftp://x")),
		"no entry named":   c.RemoveServer(t.Context(), "z"),
		"anchors":          c.RemoveServer(t.Context(), "a"),
		"alias":            c.SwitchServer(t.Context(), "b", false),
		"already has a":    taken,
		`be named "owner"`: reserved,
	} {
		if err == nil || !strings.Contains(err.Error(), want) || tool.CodeOf(err) == tool.Internal {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	expectFile(t, c.Path, content)
}

func TestTokensAddedAtOnceToNoFile(t *testing.T) {
	c := Config{Path: filepath.Join(t.TempDir(), "new", "config.yaml")}
	var adding sync.WaitGroup
	for i := range 5 {
		adding.Go(func() {
			if _, err := c.AddToken(t.Context(), fmt.Sprint(i), []string{"*", "!fs_*"}, nil); err != nil {
				t.Error(err)
			}
		})
	}
	adding.Wait()
	cfg, err := config.Load(config.Source{File: c.Path})
	must(t, err)
	if caller, _ := cfg.Server.Caller("3", ""); len(cfg.Server.Tokens) != 5 || !caller.MayUse("x") || caller.MayUse("fs_read") {
		t.Errorf("tokens: %v", cfg.Server.Tokens)
	}
	if info, _ := os.Stat(c.Path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v", info.Mode())
	}
}

// Whatever the text, a change is either refused or can be read back.
func FuzzSet(f *testing.F) {
	for _, text := range []string{handWritten, `{"mcpServers": {"a": null}} // end`, "? mcpServers\n: a:\n   - 1\n...\n"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d := Document{Name: "config.yaml", Text: text}
		if d.Set(Value("set"), "mcpServers", "a", "cwd") != nil {
			return
		}
		if root, err := d.Root(); Text(root, "mcpServers", "a", "cwd") != "set" {
			t.Errorf("%v in\n%s", err, d.Text)
		}
	})
}

func TestAnyEditsOfAnyLayout(t *testing.T) {
	layouts := []string{
		"", "# keep\n", "# keep\n\n# keep\n{timezone: UTC}\n\n# keep\n", "mcpServers: # keep", "mcpServers: {} # keep\n", "---\n# keep\nmcpServers: []\ntimezone: UTC\n", handWritten + "# keep",
		"name: n\nschema: v1\nmcpServers:\n- name: a\n  command: x\n-\n  name: b\n  command: |\n    x\n# keep\nversion: 1\n",
		"mcpServers:\n  - {name: a, command: x}\n  - name: b\n    command: x\n    args: [\n      1,\n    ]\n# keep\n",
		"// keep\n{\"mcpServers\": [{\"name\": \"a\", \"command\": \"x\"},],}", `{"mcpServers":{"a":{"command":"x","isActive":false}}}`,
	}
	c := configWith(t, "config.yaml", "")
	rapid.Check(t, func(r *rapid.T) {
		layout := rapid.SampledFrom(layouts).Draw(r, "layout")
		must(r, os.WriteFile(c.Path, []byte(layout), 0o600))
		read := func() map[string]bool {
			cfg, err := config.Load(config.Source{File: c.Path})
			must(r, err)
			on := map[string]bool{}
			for _, s := range cfg.MCPServers {
				on[s.Name] = !s.Disabled
			}
			return on
		}
		want := read()
		for range 4 {
			name := rapid.SampledFrom([]string{"a", "b", "true", "地 图: #1"}).Draw(r, "name")
			if on, exists := want[name]; !exists {
				must(r, c.AddServer(t.Context(), name, Map("command", "x", "args", []string{"-c", "a\n\n b"})))
				want[name] = true
			} else if rapid.Bool().Draw(r, "remove") {
				must(r, c.RemoveServer(t.Context(), name))
				delete(want, name)
			} else {
				must(r, c.SwitchServer(t.Context(), name, !on))
				want[name] = !on
			}
		}
		if content, _ := Read(c.Path); !cmp.Equal(read(), want) || strings.Count(content, "keep") != strings.Count(layout, "keep") {
			r.Fatalf("want %v, got\n%s", want, content)
		}
	})
}
