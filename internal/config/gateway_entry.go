package config

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
	"golang.org/x/net/http/httpguts"

	"magpie/internal/secret"
)

// server reads one entry. Relative paths start at dir, which is also where a program runs.
func (l *loader) server(listed member, key, dir string) MCPServer {
	s := MCPServer{Name: listed.name, Prefix: listed.name}
	l.place(key, listed.line)
	node := l.resolve(listed.value, key)
	if node == nil || node.Kind != yaml.MappingNode || strings.TrimSpace(s.Name) == "" {
		l.fail(key, "must be a name with an indented command or url below it")
		return s
	}
	e := l.entry(node, key)
	s.Title = cmp.Or(e.text("serverName"), e.text("name", "server_name"))
	s.Disabled = e.flag("disabled", false) || !e.flag("enabled", true) || !e.flag("active", true) || !e.flag("isActive", true)
	if e.has("prefix") {
		s.Prefix = e.text("prefix")
	}
	s.IgnoreTools = e.list("ignore_tools", "excludeTools", "disabledTools", "disabled_tools")
	if s.OnlyTools = e.list("only_tools", "includeTools", "enabled_tools"); s.OnlyTools != nil && len(s.OnlyTools) == 0 {
		s.IgnoreTools = []string{"*"} // an empty allow-list admits nothing
	}
	if s.Protocol = e.text("protocol"); s.Protocol == "auto" {
		s.Protocol = ""
	}
	if revisions := []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"}; s.Protocol != "" && !slices.Contains(revisions, s.Protocol) {
		l.fail(e.at("protocol"), "must be auto or one of %s", strings.Join(revisions, ", "))
	}
	options := e.section("requestOptions")
	e.readProgram(&s, dir)
	e.readRemote(&s, options)
	e.readTimeouts(&s, options)
	e.settleTransport(&s)
	s.Masked = masked(s)
	e.take("faviconUrl", "description", "sse_read_timeout", "__template_key")
	e.warnOfRest()
	options.warnOfRest()
	return s
}

func (e *entry) readProgram(s *MCPServer, dir string) {
	s.Command, s.Args = e.text("command"), e.words("args_json", "args")
	if strings.HasPrefix(s.Command, "~") {
		s.Command = e.cfg.absolute(s.Command, dir)
	}
	if s.Cwd = cmp.Or(e.cfg.absolute(e.text("cwd"), dir), dir); strings.ContainsAny(s.Command+s.Cwd, "\a\b\t\n\v\f\r") {
		e.fail(e.key, `between double quotes a backslash is an escape; write paths with /`)
	}
	s.Env = map[string]string{}
	if file := e.cfg.absolute(e.text("envFile"), dir); file != "" {
		content, err := readText(file)
		if err == nil {
			s.Env, _, err = parseDotenv(file, content, e.cfg.env.lookup)
		}
		if err != nil {
			s.Env = map[string]string{}
			e.warn(e.at("envFile"), "%v", err)
		}
	}
	for _, name := range e.list("env_vars") {
		s.Env[name] = e.cfg.Getenv(name)
	}
	maps.Copy(s.Env, e.pairs("=", "env_json", "env"))
}

func (e *entry) readRemote(s *MCPServer, options *entry) {
	s.URL = e.text("httpUrl", "url", "baseUrl", "serverUrl")
	s.Headers = map[string]string{}
	set := func(name, value string) {
		if value = strings.TrimSpace(value); !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			e.fail(e.key, "the header %.40q has a character that HTTP does not allow", name)
		}
		s.Headers[http.CanonicalHeaderKey(name)] = value
	}
	for _, headers := range []map[string]string{options.pairs(":", "headers"), e.pairs(":", "headers_json", "headers", "http_headers")} {
		for name, value := range headers {
			set(name, value)
		}
	}
	for name, variable := range e.pairs(":", "env_http_headers") {
		set(name, e.cfg.Getenv(variable))
	}
	if token := cmp.Or(e.text("apiKey"), e.cfg.Getenv(e.text("bearer_token_env_var"))); token != "" {
		set("Authorization", "Bearer "+strings.TrimPrefix(token, "Bearer "))
	}
	client := e.section("oauth")
	s.OAuth = OAuthClient{
		ClientID:     client.text("client_id", "clientId"),
		ClientSecret: secret.String(client.text("client_secret", "clientSecret")),
		Scopes:       strings.Fields(strings.Join(client.list("scopes"), " ")),
		CallbackPort: int(client.number("callback_port", "callbackPort")),
	}
	client.take("enabled")
	client.warnOfRest()
}

func (e *entry) readTimeouts(s *MCPServer, options *entry) {
	s.ConnectTimeout = cmp.Or(e.seconds("connect_timeout", "startup_timeout_sec"), e.milliseconds("connectionTimeout", "startup_timeout_ms"))
	s.ToolTimeout = cmp.Or(e.seconds("tool_timeout", "tool_timeout_sec", "session_read_timeout"), options.milliseconds("timeout"))

	// Hosts disagree about a bare timeout, so the keys beside it tell whose entry this is.
	bare := e.seconds("timeout")
	switch {
	case e.has("active", "sse_read_timeout"): // AstrBot: seconds, for connecting
		s.ConnectTimeout = cmp.Or(s.ConnectTimeout, bare)
		return
	case e.has("httpUrl", "trust", "includeTools", "excludeTools"): // Gemini CLI
		bare /= 1000
	case e.has("isActive", "baseUrl", "disabledTools", "autoApprove", "alwaysAllow"): // Cherry Studio, Cline
	case bare > time.Hour:
		bare /= 1000
	case bare >= 1000*time.Second:
		// Of the two readings, the longer one cuts no call short.
		e.warn(e.at("timeout"), "taken as seconds, though some hosts mean milliseconds; write tool_timeout, in seconds, instead")
	}
	s.ToolTimeout = cmp.Or(s.ToolTimeout, bare)
}

func (e *entry) settleTransport(s *MCPServer) {
	stated := e.text("transport", "type", "transportType")
	switch strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(stated)) {
	case "stdio", "local":
		s.Transport = Stdio
	case "sse":
		s.Transport = SSE
	case "http", "streamablehttp", "streamable":
		s.Transport = StreamableHTTP
	case "websocket", "ws":
		s.Transport = WebSocket
	case "", "remote":
		if s.Transport = Stdio; s.Command == "" && e.has("httpUrl", "url", "baseUrl", "serverUrl") {
			s.Transport = StreamableHTTP
		}
	default:
		e.unusable(s, "the type %.40q is not one of stdio, http, sse and websocket", stated)
		return
	}
	if s.Transport == Stdio {
		s.URL, s.Headers = "", nil
		if s.Command == "" {
			e.unusable(s, "needs a command to run, or a url")
		}
		return
	}
	s.Command, s.Args, s.Env, s.Cwd = "", nil, nil, ""
	if address, err := url.Parse(s.URL); err != nil || address.Host == "" || !hasScheme(s.URL, "http", "https", "ws", "wss") {
		e.unusable(s, "needs a url that starts with http://, https://, ws:// or wss://")
	} else if hasScheme(s.URL, "ws", "wss") {
		s.Transport = WebSocket
	}
}

// unusable fails the file, unless the entry is off or only lacks a variable: then the rest of
// magpie runs without it.
func (e *entry) unusable(s *MCPServer, format string, args ...any) {
	switch {
	case s.Disabled:
	case e.lacksVariable:
		e.warn(e.key, "not started: "+format, args...)
	default:
		e.fail(e.key, format, args...)
	}
	s.Disabled = true
}

// masked hides every value that is passed to an upstream, apart from plain arguments. Only the
// likely credentials are marked as secrets, since a secret is masked wherever it appears and a
// value such as Asia/Shanghai must not be.
func masked(s MCPServer) map[string]any {
	shown := map[string]any{}
	for key, values := range map[string]map[string]string{"env": s.Env, "headers": s.Headers} {
		hidden := map[string]any{}
		for name, value := range values {
			if hidden[name] = secret.Mask; namesCredential(name) || strings.ContainsAny(value, "0123456789") && len(value) >= 12 && !filepath.IsAbs(value) {
				hidden[name] = secret.String(value)
			}
		}
		if len(hidden) > 0 {
			shown[key] = hidden
		}
	}
	var args []any
	for i, arg := range s.Args {
		name, value, joined := strings.Cut(arg, "=")
		switch previous := s.Args[max(i-1, 0)]; {
		case joined && !strings.Contains(name, "://") && namesCredential(name):
			args = append(args, name, secret.String(value))
		case strings.HasPrefix(strings.ToLower(arg), "authorization:"),
			strings.HasPrefix(previous, "-") && !strings.HasPrefix(arg, "-") && !strings.Contains(previous, "=") && (namesCredential(previous) || previous == "--header"):
			args = append(args, secret.String(arg))
		default:
			args = append(args, arg)
		}
	}
	if args != nil {
		shown["args"] = args
	}
	return shown
}

func namesCredential(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"key", "token", "secret", "pass", "pwd", "auth", "cookie", "credential"},
		func(word string) bool { return strings.Contains(name, word) })
}
