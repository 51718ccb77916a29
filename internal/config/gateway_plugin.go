package config

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// pluginVariable names the file in which AstrBot saves the settings of magpie's plugin.
// Its servers and gateway settings are laid over the config's.
const pluginVariable = "MAGPIE_PLUGIN_SETTINGS"

// Plugin says how the AstrBot plugin is to start magpie.
type Plugin struct {
	// Env is added to AstrBot's own environment.
	Env map[string]string
	// Replaced is the entry that ran AstrBot-MCP, whose place magpie takes, or the zero value.
	Replaced MCPServer
}

// RunsAstrBotMCP reports whether a command line starts AstrBot-MCP.
func RunsAstrBotMCP(command string, args []string) bool {
	program := strings.TrimSuffix(filepath.Base(command), ".exe")
	return slices.Contains(args, "astrbot_mcp") || program == "astrbot-mcp" ||
		program == "uv" && slices.Contains(args, "run") && slices.Contains(args, "astrbot-mcp")
}

// ReadPlugin reads the plugin's settings. Home is where magpie keeps its data if they name no config.
func ReadPlugin(file, home string) (Plugin, error) {
	l := newLoader(Source{})
	settings, servers, err := l.pluginSettings(file)
	if err != nil {
		return Plugin{}, err
	}
	plugin := Plugin{Env: map[string]string{pluginVariable: file, "MAGPIE_HOME": cmp.Or(os.Getenv("MAGPIE_HOME"), home)}}
	config := l.cfg.absolute(settings.text("config"), "")
	if i := slices.IndexFunc(servers, func(s MCPServer) bool { return !s.Disabled && RunsAstrBotMCP(s.Command, s.Args) }); i >= 0 {
		old := servers[i]
		plugin.Replaced = old
		maps.Copy(plugin.Env, old.Env)
		dir := cmp.Or(l.cfg.absolute(flagValue(old.Args, "--directory"), old.Cwd), old.Cwd)
		config = cmp.Or(config, l.cfg.absolute(cmp.Or(flagValue(old.Args, "--config"), flagValue(old.Args, "-c"), old.Env["ASTRBOT_MCP_CONFIG"]), dir),
			firstFile(filepath.Join(dir, "config.yaml"), filepath.Join(dir, "config.yml")))
		if config == "" && firstFile(filepath.Join(dir, "data", "knowledge.db")) != "" {
			plugin.Env["MAGPIE_HOME"] = dir // where it kept its memories without a config
		}
	}
	if config != "" {
		plugin.Env["MAGPIE_CONFIG"] = config
	}
	return plugin, nil
}

func flagValue(args []string, flag string) string {
	for i, arg := range args {
		if value, joined := strings.CutPrefix(arg, flag+"="); joined {
			return value
		}
		if arg == flag && i+1 < len(args) {
			return args[i+1]
		}
	}
	return ""
}

// pluginSettings reads the file. A server that is filled in wrongly, or not yet, is only left
// out, since a form has no way to show the error and the bot should keep its other tools.
func (l *loader) pluginSettings(file string) (*entry, MCPServers, error) {
	root, err := ReadFile(file)
	if err != nil {
		return nil, nil, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, nil, err
	}
	sub := &loader{cfg: &Config{File: file, Dir: dir, env: l.cfg.env}, origin: map[string]string{}}
	settings := sub.entry(root, "")
	var servers MCPServers
	for _, key := range []string{"servers", "servers_json"} {
		node, _ := settings.take(key)
		for _, listed := range sub.serverList(node, key) {
			before := len(sub.problems)
			if server := sub.server(listed, join(key, listed.name), dir); len(sub.problems) == before {
				servers = servers.with(server)
			}
		}
	}
	l.cfg.Warnings = slices.Concat(l.cfg.Warnings, sub.problems, sub.cfg.Warnings)
	return settings, servers, nil
}

// with replaces the server of the same name, or adds one.
func (m MCPServers) with(server MCPServer) MCPServers {
	return append(slices.DeleteFunc(m, func(s MCPServer) bool { return s.Name == server.Name }), server)
}

func (g *Gateway) overlayPlugin(l *loader, file string) {
	settings, servers, err := l.pluginSettings(file)
	if err != nil {
		l.fail("", "%v", err)
		return
	}
	for _, server := range servers {
		if !RunsAstrBotMCP(server.Command, server.Args) {
			l.cfg.MCPServers = l.cfg.MCPServers.with(server)
		}
	}
	denied := g.ToolDenylist
	for _, s := range settingsOf(reflect.ValueOf(g).Elem(), "") {
		if node, _ := settings.take(s.name()); node != nil && node.Kind == yaml.ScalarNode {
			l.origin[s.key] = file
			l.set(s, node.Value, "")
		}
	}
	g.ToolDenylist = slices.Concat(denied, g.ToolDenylist)
	g.ToolPrefix = cmp.Or(g.ToolPrefix, "mcp") // as an empty one meant in AstrBot-MCP's plugin
}
