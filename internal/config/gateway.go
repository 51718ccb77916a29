package config

import (
	"cmp"
	"slices"
	"time"

	"go.yaml.in/yaml/v4"

	"magpie/internal/secret"
)

// WebSocket is, beside [Stdio], [SSE] and [StreamableHTTP], a value of MCPServer.Transport.
const WebSocket = "websocket"

// Gateway says how upstream tools are offered.
type Gateway struct {
	AutoRegister      bool          `key:"auto_register" default:"true" doc:"False lists four tools that search and call the upstream ones, instead of listing them all."`
	ToolPrefix        string        `key:"tool_prefix" doc:"Names are <tool_prefix>_<server>_<tool>."`
	ToolNameMaxLength int           `key:"tool_name_max_length" default:"50" range:"8,128" doc:"Longer names are cut and end in a hash. 50 suits every host."`
	ToolDenylist      []string      `key:"tool_denylist" doc:"Tools to leave out, by their own or their listed name. * stands for anything."`
	MaxToolsPerServer int           `key:"max_tools_per_server" default:"200" range:"1,100000"`
	ConnectTimeout    time.Duration `key:"connect_timeout" default:"30" doc:"For entries that give none."`
	ToolTimeout       time.Duration `key:"tool_timeout" default:"120" doc:"For entries that give none."`
	MaxMessageBytes   int           `key:"max_message_bytes" default:"33554432" range:"1024,1073741824" doc:"A longer answer from an upstream fails that call."`
	Xiaozhi           Xiaozhi       `key:"xiaozhi" doc:"Offer the tools to a xiaozhi voice assistant as well."`
}

// MCPServers is the upstream servers, in the order of the file. Those switched off are included.
type MCPServers []MCPServer

// MCPServer is one upstream, whichever host's spelling its entry had. Two that are
// reflect.DeepEqual need no restart.
type MCPServer struct {
	Name string `key:"name"`
	// Title is for display, and may be empty.
	Title    string `key:"title"`
	Disabled bool   `key:"disabled"`
	// Transport is [Stdio], [StreamableHTTP], [SSE] or [WebSocket].
	Transport string `key:"transport"`
	// Protocol is the MCP revision to speak. Empty negotiates.
	Protocol string `key:"protocol"`

	Command string `key:"command"`
	Args    []string
	Env     map[string]string
	Cwd     string `key:"cwd"`

	URL string `key:"url"`
	// Headers has canonical names, and holds apiKey as Authorization.
	Headers map[string]string
	OAuth   OAuthClient `key:"oauth"`

	// The timeouts are the gateway's where the entry gives none.
	ConnectTimeout time.Duration `key:"connect_timeout"`
	ToolTimeout    time.Duration `key:"tool_timeout"`

	// Prefix stands for the server in tool names. It is Name unless given; empty mounts it bare.
	Prefix string `key:"prefix"`
	// IgnoreTools holds patterns for tools to leave out. OnlyTools, unless empty, leaves out all others.
	IgnoreTools []string `key:"ignore_tools"`
	OnlyTools   []string `key:"only_tools"`

	// Masked is Args, Env and Headers as they may be shown.
	Masked map[string]any `key:"passes"`
}

// OAuthClient is for an authorization server that does not register clients by itself.
type OAuthClient struct {
	ClientID     string        `key:"client_id"`
	ClientSecret secret.String `key:"client_secret"`
	Scopes       []string      `key:"scopes"`
	CallbackPort int           `key:"callback_port"`
}

// Find returns the upstream of that name.
func (m MCPServers) Find(name string) (MCPServer, bool) {
	if i := slices.IndexFunc(m, func(s MCPServer) bool { return s.Name == name }); i >= 0 {
		return m[i], true
	}
	return MCPServer{}, false
}

func (m *MCPServers) decode(l *loader, node *yaml.Node, key string) {
	dir := ""
	if l.cfg.File != "" {
		dir = l.cfg.Dir
	}
	for _, listed := range l.serverList(node, key) {
		*m = append(*m, l.server(listed, join(key, listed.name), dir))
	}
}

func (g *Gateway) finish(l *loader) {
	if file := l.cfg.Getenv(pluginVariable); file != "" {
		g.overlayPlugin(l, file)
	}
	for key, timeout := range map[string]time.Duration{"connect_timeout": g.ConnectTimeout, "tool_timeout": g.ToolTimeout} {
		if timeout <= 0 {
			l.fail("gateway."+key, "must be more than 0 seconds")
		}
	}
	for i := range l.cfg.MCPServers {
		server := &l.cfg.MCPServers[i]
		server.ConnectTimeout = cmp.Or(server.ConnectTimeout, g.ConnectTimeout)
		server.ToolTimeout = cmp.Or(server.ToolTimeout, g.ToolTimeout)
	}
}

// serverList finds the named entries in a map, a list, a single entry, another file's whole
// {mcpServers: ...}, or JSON text that holds any of those.
func (l *loader) serverList(node *yaml.Node, key string) []member {
	if node = l.structured(node, key); node == nil {
		return nil
	}
	switch node.Kind {
	case yaml.ScalarNode:
		l.fail(key, "must hold servers, each as its name and then an indented command or url")
		return nil
	case yaml.SequenceNode:
		return l.namedItems(node, key)
	}
	members := l.members(node, key)
	for _, m := range members {
		// VS Code says servers, which could also be the name of one.
		if m.name == "mcpServers" || m.name == "servers" && !l.entry(m.value, key).has("command", "url") {
			return l.serverList(m.value, key)
		}
		if (m.name == "command" || m.name == "url") && m.value.Kind == yaml.ScalarNode {
			return []member{{name: cmp.Or(l.nameIn(node, key), "mcp"), line: node.Line, value: node}}
		}
	}
	return members
}

func (l *loader) namedItems(list *yaml.Node, key string) []member {
	var items []member
	lines := map[string]int{}
	for _, item := range list.Content {
		if item = l.resolve(item, key); item == nil {
			continue
		}
		name := l.nameIn(item, key)
		l.place(key, item.Line)
		if first, twice := lines[name]; twice {
			l.fail(key, "the name %s is already used on line %d", name, first)
		} else if name == "" && l.entry(item, key).has("uses") {
			l.warn(key, "ignored: magpie cannot fetch the blocks that uses names")
		} else if name == "" {
			l.fail(key, "each server in a list needs a name")
		} else {
			lines[name] = item.Line
			items = append(items, member{name: name, line: item.Line, value: item})
		}
	}
	return items
}

func (l *loader) nameIn(node *yaml.Node, key string) string {
	if node.Kind != yaml.MappingNode {
		return ""
	}
	return l.entry(node, key).text("name", "server_name")
}
