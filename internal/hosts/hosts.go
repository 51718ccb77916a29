// Package hosts knows the programs that use magpie: where each keeps its MCP servers, how it
// spells an entry, and how to add magpie's entry or bring the others over.
package hosts

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v4"

	"magpie/internal/edit"
)

// entryName is what magpie is called in a host's file.
const entryName = "magpie"

// Link is how a host reaches magpie: by starting Command, or at URL with Token.
type Link struct {
	Command string
	Args    []string
	Env     map[string]string

	URL, Token string
}

// Host is a program that uses MCP servers.
type Host struct {
	// Name is for the command line, and Title for people.
	Name, Title string
	// Shared hosts serve many people and cannot say which is speaking, so they get guest rights.
	Shared bool
	// StdioOnly hosts cannot use a URL.
	StdioOnly bool
	// Next is what to do once the entry is in place.
	Next string

	format format
	// file is where the host keeps its servers, or "" if that is not known.
	file func() string
	// local and remote hold the keys that go before a program's, or stand for a URL's.
	local  []any
	remote func(url string, headers *yaml.Node) *yaml.Node
	// timeoutIn is the seconds in one unit of an entry's bare timeout, where that limits calls.
	timeoutIn float64
}

// All lists the hosts.
func All() []Host {
	under := func(urlKey string, first ...any) func(string, *yaml.Node) *yaml.Node {
		return func(url string, headers *yaml.Node) *yaml.Node {
			return edit.Map(append(first, urlKey, url, "headers", headers)...)
		}
	}
	continueEntry := func(url string, headers *yaml.Node) *yaml.Node {
		return edit.Map("type", "streamable-http", "url", url, "requestOptions", edit.Map("headers", headers))
	}
	unknown := func() string { return "" }
	return []Host{{
		Name: "astrbot", Title: "AstrBot", Shared: true, format: jsonMap("mcpServers"), file: astrBotFile,
		local: []any{"active", true}, remote: under("url", "active", true, "transport", "streamable_http"),
		Next: "Restart AstrBot. For a memory per person and every tool for admins, use magpie's AstrBot plugin instead.",
	}, {
		Name: "claude-desktop", Title: "Claude Desktop", StdioOnly: true, format: jsonMap("mcpServers"),
		file: inConfigDir("Claude", "claude_desktop_config.json"), Next: "Quit Claude Desktop and open it again.",
	}, {
		Name: "claude-code", Title: "Claude Code", format: jsonMap("mcpServers"), file: inHome("CLAUDE_CONFIG_DIR", "", ".claude.json"),
		local: []any{"type", "stdio"}, remote: under("url", "type", "http"), timeoutIn: 0.001, Next: "Start a new Claude Code session.",
	}, {
		Name: "cursor", Title: "Cursor", format: jsonMap("mcpServers"), file: inHome("", ".cursor", "mcp.json"),
		remote: under("url"), Next: "Switch magpie on in Cursor's MCP settings.",
	}, {
		Name: "vscode", Title: "VS Code", format: jsonMap("servers"), file: inConfigDir("Code", "User", "mcp.json"),
		local: []any{"type", "stdio"}, remote: under("url", "type", "http"), Next: `Run "MCP: List Servers" in VS Code and start magpie.`,
	}, {
		Name: "codex", Title: "Codex", format: codexTOML{}, file: inHome("CODEX_HOME", ".codex", "config.toml"),
		remote: func(url string, headers *yaml.Node) *yaml.Node { return edit.Map("url", url, "http_headers", headers) },
		Next:   "Start a new Codex session.",
	}, {
		Name: "gemini", Title: "Gemini CLI", format: jsonMap("mcpServers"), file: inHome("", ".gemini", "settings.json"),
		remote: under("httpUrl"), timeoutIn: 0.001, Next: "Start a new Gemini CLI session.",
	}, {
		Name: "cherry", Title: "Cherry Studio", format: jsonMap("mcpServers"), file: unknown,
		remote: under("baseUrl", "type", "streamableHttp"), timeoutIn: 1, Next: "Paste it into Cherry Studio's MCP settings, where servers are imported from JSON.",
	}, {
		Name: "continue", Title: "Continue", format: namedList{}, file: inHome("", ".continue", "config.yaml"),
		remote: continueEntry, Next: "Use Continue's agent mode.",
	}, {
		Name: "bytebuddy", Title: "ByteBuddy", format: namedList{}, file: unknown,
		remote: continueEntry, Next: "Reload ByteBuddy's config.",
	}, {
		Name: "dsh", Title: "DSH", format: dshPatch{}, file: inHome("DSH_HOME", ".dsh", "profiles", "web", "cordis.patch.yml"),
		// A call may wait five minutes for the owner's approval on QQ.
		local:  []any{"serverName", entryName, "transport", "stdio", "toolCallTimeoutMs", 600000},
		remote: under("url", "serverName", entryName, "transport", "streamable-http"),
		Next:   "Restart dsh web.",
	}}
}

// Names lists what [Find] takes.
func Names() (names []string) {
	for _, h := range All() {
		names = append(names, h.Name)
	}
	return names
}

// Find takes a host's name or its title, however it is spaced or capitalised.
func Find(name string) (Host, error) {
	plain := func(s string) string {
		return strings.NewReplacer(" ", "", "-", "", "_", "").Replace(strings.ToLower(s))
	}
	for _, h := range All() {
		if plain(name) == plain(h.Name) || plain(name) == plain(h.Title) {
			return h, nil
		}
	}
	return Host{}, fmt.Errorf("%q is not a known host; choose from %s", name, strings.Join(Names(), ", "))
}

// File is where the host keeps its servers on this machine, or "" if that is not known.
func (h Host) File() string { return h.file() }

func (h Host) entry(link Link) *yaml.Node {
	if link.URL != "" {
		return h.remote(link.URL, edit.Map("Authorization", "Bearer "+link.Token))
	}
	entry := edit.Map(append(h.local, "command", link.Command, "args", link.Args)...)
	if len(link.Env) > 0 {
		edit.Put(entry, "env", edit.Value(link.Env))
	}
	return entry
}

// inHome is a file in a folder of the user's home, or in the folder that variable names.
func inHome(variable, folder string, file ...string) func() string {
	return func() string {
		dir := os.Getenv(variable)
		if home, err := os.UserHomeDir(); err == nil {
			dir = cmp.Or(dir, filepath.Join(home, folder))
		}
		if dir == "" {
			return ""
		}
		return filepath.Join(dir, filepath.Join(file...))
	}
}

func inConfigDir(file ...string) func() string {
	return func() string {
		dir, err := os.UserConfigDir()
		if err != nil {
			return ""
		}
		return filepath.Join(dir, filepath.Join(file...))
	}
}

// astrBotFile looks where AstrBot does: ASTRBOT_ROOT, the working directory, and the desktop app's folder.
func astrBotFile() string {
	for _, root := range []string{os.Getenv("ASTRBOT_ROOT"), ".", inHome("", ".astrbot")()} {
		data, err := filepath.Abs(filepath.Join(root, "data"))
		if root == "" || err != nil {
			continue
		}
		for _, sign := range []string{"cmd_config.json", "mcp_server.json", "../.astrbot"} {
			if info, err := os.Stat(filepath.Join(data, sign)); err == nil && !info.IsDir() {
				return filepath.Join(data, "mcp_server.json")
			}
		}
	}
	return ""
}
