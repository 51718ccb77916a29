package mcpwire

import (
	"bytes"
	"encoding/base64"
	"encoding/json/jsontext"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// The newest revision of each era. Revisions are dates, and compare as strings.
const (
	SessionRevision   = "2025-11-25"
	StatelessRevision = "2026-07-28"
)

// Names in _meta by which the stateless era says what a session used to hold.
const (
	MetaVersion      = "io.modelcontextprotocol/protocolVersion"
	MetaClientInfo   = "io.modelcontextprotocol/clientInfo"
	MetaServerInfo   = "io.modelcontextprotocol/serverInfo"
	MetaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaLogLevel     = "io.modelcontextprotocol/logLevel"
	MetaSubscription = "io.modelcontextprotocol/subscriptionId"
)

// Names in _meta by which a front end that serves many people says who is speaking.
const (
	MetaUser  = "magpie/user"
	MetaGroup = "magpie/group"
)

// Headers of streamable HTTP.
const (
	HeaderSession = "Mcp-Session-Id"
	HeaderVersion = "Mcp-Protocol-Version"
)

// Severity orders log levels from 1, for debug, upwards. It is 0 for what is not a level.
func Severity(level string) int {
	return 1 + slices.Index([]string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}, level)
}

// Mirror returns the headers in which a stateless request over HTTP repeats parts of its body.
// Schema is that of the tool being called, if any. A header that must be absent has no values.
func Mirror(m Message, schema jsontext.Value) http.Header {
	header := http.Header{"Mcp-Method": {m.Method}}
	switch m.Method {
	case "tools/call", "prompts/get":
		header["Mcp-Name"] = []string{Text(Get(m.Params, "name"))}
	case "resources/read":
		header["Mcp-Name"] = []string{Text(Get(m.Params, "uri"))}
	}
	if bytes.Contains(schema, []byte(`"x-mcp-header"`)) {
		mirrorArguments(header, schema, Get(m.Params, "arguments"))
	}
	return header
}

func mirrorArguments(header http.Header, schema, arguments jsontext.Value) {
	for name, property := range Members(Get(schema, "properties")) {
		value := Get(arguments, string(name))
		mirrorArguments(header, property, value)
		suffix := Text(Get(property, "x-mcp-header"))
		if suffix == "" {
			continue
		}
		key := http.CanonicalHeaderKey("Mcp-Param-" + suffix)
		switch value.Kind() {
		case '"':
			header[key] = []string{Text(value)}
		case '0':
			header[key] = []string{strconv.FormatFloat(number(value), 'f', -1, 64)}
		case 't', 'f':
			header[key] = []string{string(value)}
		default:
			header[key] = nil
		}
	}
}

func number(value jsontext.Value) float64 {
	n, _ := strconv.ParseFloat(string(value), 64) // valid JSON, so at worst infinite
	return n
}

const base64Open, base64Close = "=?base64?", "?="

// EncodeHeader wraps a mirrored value that a header could not carry as it is.
func EncodeHeader(value string) string {
	unsafe := strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
	if unsafe || strings.TrimSpace(value) != value || strings.HasPrefix(value, base64Open) {
		return base64Open + base64.StdEncoding.EncodeToString([]byte(value)) + base64Close
	}
	return value
}

// DecodeHeader undoes [EncodeHeader].
func DecodeHeader(value string) (string, error) {
	inner, opened := strings.CutPrefix(value, base64Open)
	inner, closed := strings.CutSuffix(inner, base64Close)
	if !opened || !closed {
		return value, nil
	}
	decoded, err := base64.StdEncoding.DecodeString(inner)
	return string(decoded), err
}
