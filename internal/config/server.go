package config

import (
	"cmp"
	"log/slog"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"

	"magpie/internal/secret"
	"magpie/internal/tool"
)

// The values of Server.Transport.
const (
	Stdio          = "stdio"
	SSE            = "sse"
	StreamableHTTP = "streamable-http"
)

// Server is the MCP endpoint.
type Server struct {
	Name               string           `key:"name" default:"magpie"`
	Instructions       string           `key:"instructions" doc:"Replaces what a model is told about when to remember and when to search."`
	Transport          string           `key:"transport" restart:"true" default:"stdio" env:"ASTRBOT_MCP_TRANSPORT" enum:"stdio,sse,streamable-http,streamable_http,streamablehttp,http" doc:"What magpie does with no subcommand: stdio, or serve for any other value."`
	Host               string           `key:"host" restart:"true" default:"127.0.0.1" env:"MAGPIE_HOST,ASTRBOT_MCP_HOST,QQ_MCP_HOST" doc:"0.0.0.0 opens the port to other machines and containers."`
	Port               int              `key:"port" restart:"true" default:"8765" env:"MAGPIE_PORT,ASTRBOT_MCP_PORT,QQ_MCP_PORT" range:"0,65535"`
	StreamableHTTPPath string           `key:"streamable_http_path" restart:"true" default:"/mcp" env:"QQ_MCP_PATH"`
	SSEPath            string           `key:"sse_path" restart:"true" default:"/sse"`
	MessagePath        string           `key:"message_path" restart:"true" default:"/messages/"`
	MountPath          string           `key:"mount_path" restart:"true" default:"/" doc:"The prefix under which a reverse proxy shows magpie to SSE clients."`
	StatelessHTTP      bool             `key:"stateless_http" doc:"Hand out no session ids."`
	JSONResponse       bool             `key:"json_response" doc:"Always answer in plain JSON, which leaves no way to relay progress."`
	AuthToken          secret.String    `key:"auth_token" env:"MAGPIE_TOKEN,ASTRBOT_MCP_AUTH_TOKEN,QQ_MCP_ACCESS_TOKEN" doc:"The owner's token. With none, the first run makes one and keeps it."`
	QueryToken         bool             `key:"query_token" default:"true" env:"QQ_MCP_ENABLE_QUERY_TOKEN" doc:"Also take a token as ?token= in the URL."`
	Tokens             map[string]Token `key:"tokens" doc:"Named tokens. By default each gets the guest tools, a memory of its own and the public one." example:"astrbot:\n  token: ${ASTRBOT_TOKEN}\n  tools: [web_*, kb_search, kb_remember]  # patterns; \"!name\" leaves one out\n  scopes: [group:club, public]  # writes the first, reads all\n  rate: 600  # calls a minute"`
	AllowedOrigins     []string         `key:"allowed_origins" doc:"Other web origins that may call, such as https://chat.example.com."`
	FastPath           bool             `key:"fast_path" default:"true" doc:"Serve plain tool calls without the MCP SDK. The answers are the same either way."`
	LogLevel           string           `key:"log_level" default:"INFO" env:"MAGPIE_LOG_LEVEL,QQ_MCP_LOG_LEVEL" enum:"DEBUG,INFO,WARNING,WARN,ERROR,CRITICAL"`
	AuditArguments     bool             `key:"audit_arguments" env:"QQ_MCP_LOG_MESSAGE_CONTENT" doc:"Keep the start of each call's arguments, message content included, in the audit trail."`
}

// Token is a named token and its rights.
type Token struct {
	// Token may be empty for a name that is only used with --as.
	Token  secret.String `key:"token"`
	Tools  []string      `key:"tools"`
	Scopes []string      `key:"scopes"`
	Rate   float64       `key:"rate" default:"600" range:"0,1e9"`
}

// Caller returns the rights of the named token, coming in by via.
func (s *Server) Caller(name, via string) (tool.Caller, bool) {
	token, ok := s.Tokens[name]
	if !ok {
		return tool.Caller{}, false
	}
	caller := tool.Guest(name, via)
	caller.Rate = token.Rate
	if token.Tools != nil {
		caller.Tools = token.Tools
	}
	if token.Scopes != nil {
		caller.Reads = nil
	}
	for i, scope := range token.Scopes {
		if strings.Contains(scope, "*") {
			caller.Grants = append(caller.Grants, scope)
		} else if caller.Reads = append(caller.Reads, scope); i == 0 {
			caller.Scope = scope
		}
	}
	if !slices.Contains(caller.Reads, caller.Scope) {
		caller.Reads = append(caller.Reads, caller.Scope)
	}
	return caller, true
}

// Level is LogLevel for slog.
func (s *Server) Level() slog.Level {
	switch s.LogLevel {
	case "DEBUG":
		return slog.LevelDebug
	case "WARNING", "WARN":
		return slog.LevelWarn
	case "ERROR", "CRITICAL":
		return slog.LevelError
	}
	return slog.LevelInfo
}

func (s *Server) finish(l *loader) {
	// QQ-MCP-Server's variables alone mean its transport and its port.
	if l.origin["server.auth_token"] == "$QQ_MCP_ACCESS_TOKEN" {
		if !l.given("server.transport") {
			s.Transport = StreamableHTTP
		}
		if !l.given("server.port") {
			s.Port = 8888
		}
	}
	if s.Transport != Stdio && s.Transport != SSE {
		s.Transport = StreamableHTTP
	}
	s.finishAddresses(l)
	s.finishTokens(l)
}

func (s *Server) finishAddresses(l *loader) {
	// An empty host would open the port on every address.
	s.Host = cmp.Or(strings.Trim(s.Host, "[] "), "127.0.0.1")
	if _, err := netip.ParseAddr(s.Host); err != nil && strings.ContainsAny(s.Host, ":/") {
		l.fail("server.host", "must be an address alone, such as 0.0.0.0; the port is server.port or --port")
	}
	s.MountPath = "/" + strings.TrimPrefix(s.MountPath, "/")
	taken := []string{"/health", "/healthz", "/ready", "/metrics"}
	for _, endpoint := range []struct {
		key  string
		path *string
	}{{"server.streamable_http_path", &s.StreamableHTTPPath}, {"server.sse_path", &s.SSEPath}, {"server.message_path", &s.MessagePath}} {
		*endpoint.path = "/" + strings.TrimPrefix(*endpoint.path, "/")
		clean := path.Clean(*endpoint.path)
		if strings.Contains(*endpoint.path, "://") {
			l.fail(endpoint.key, "must be a path alone, with no http:// or host")
		} else if slices.Contains(taken, clean) {
			l.fail(endpoint.key, "is the path of another endpoint; give each its own")
		}
		taken = append(taken, clean)
	}
	for _, origin := range s.AllowedOrigins {
		if strings.Contains(origin, "*") || !strings.Contains(origin, "://") && origin != "null" {
			l.fail("server.allowed_origins", "must list each origin in full, such as https://chat.example.com, with no *")
		}
	}
}

func (s *Server) finishTokens(l *loader) {
	s.AuthToken = trimmed(s.AuthToken)
	holders := map[secret.String]string{s.AuthToken: "server.auth_token"}
	for _, name := range slices.Sorted(maps.Keys(s.Tokens)) {
		token, key := s.Tokens[name], "server.tokens."+name
		token.Token = trimmed(token.Token)
		s.Tokens[name] = token
		if name == "owner" || strings.ContainsAny(name, "/*") {
			l.fail(key, `a token cannot be named "owner", nor have / or * in its name`)
		}
		if other, taken := holders[token.Token]; taken && token.Token != "" {
			l.fail(key+".token", "is the same as %s; give each its own", other)
		}
		holders[token.Token] = key
		if len(token.Tools) > 0 && !slices.ContainsFunc(token.Tools, func(pattern string) bool { return !strings.HasPrefix(pattern, "!") }) {
			l.warn(key+".tools", `only leaves tools out, so it allows none; add those to allow, or "*"`)
		}
		for _, scope := range token.Scopes {
			if err := tool.CheckScope(scope); err != nil && scope != "*" {
				l.fail(key+".scopes", "%v", err)
			}
		}
	}
}

// trimmed drops the spaces around a token, which no header could carry.
func trimmed(token secret.String) secret.String {
	return secret.String(strings.TrimSpace(token.Reveal()))
}
