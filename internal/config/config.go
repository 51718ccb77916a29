// Package config reads magpie's settings from flags, variables, .env and one YAML or JSON
// file, in that order of precedence. Every mistake is reported with its place.
//
// Struct tags declare a setting once, for loading, --check-config and the example files:
//
//	key:"port"                 its name in the file
//	default:"8765"             as it would be written there
//	env:"A,B"                  variables that beat the file; the first that is set wins
//	fill:"KEY@api.example.com" a general-purpose variable that only fills an empty setting,
//	                           and with a host, only while the BaseURL beside it is on that host
//	range:"1,65535"            the numbers allowed; not for durations
//	enum:"a,b"                 the words allowed
//	restart:"true"             an edit takes effect only at the next start
//	doc:"text"                 its comment in the examples
//	example:"yaml"             a sample of a map or list, shown commented out
//
// A time.Duration is written in seconds, or with a unit as in "90m". A section may have a
// method finish(*loader), which runs last, to derive values and check them together.
package config

import (
	"path/filepath"
	"time"

	"magpie/internal/secret"
	"magpie/internal/text"
	"magpie/internal/zone"
)

// Path is a file or folder, made absolute while loading: "~" is the user's home, and a
// relative path starts at the file that gives it.
type Path string

// Config is every setting. It is not changed once loaded.
type Config struct {
	Timezone       string `key:"timezone" default:"Asia/Shanghai" env:"MAGPIE_TIMEZONE" doc:"Governs the time, calendars and reminders. A name, or an offset such as UTC+8."`
	LegacyEncoding string `key:"legacy_encoding" default:"gb18030" doc:"The encoding of text that is not UTF-8 and names no other."`

	Server     Server     `key:"server"`
	Security   Security   `key:"security" doc:"Guards the addresses that a model supplies."`
	Services   Services   `key:"services" doc:"The built-in tools."`
	MCPServers MCPServers `key:"mcpServers" doc:"Other MCP servers to offer through magpie, as any host writes them." example:"files:\n  command: npx\n  args: [-y, '@modelcontextprotocol/server-filesystem', /srv/notes]\nremote:\n  url: https://mcp.example.com/mcp"`
	Gateway    Gateway    `key:"gateway" doc:"How the tools of mcpServers are offered."`
	LLM        LLM        `key:"llm" doc:"An OpenAI-compatible model, for the assistant and for QQ groups."`
	QQ         QQ         `key:"qq" doc:"The QQ account, through NapCat or another OneBot 11 server."`
	Agent      Agent      `key:"agent" doc:"The assistant, and who handles the owner's QQ messages."`
	Storage    Storage    `key:"storage"`

	// File and EnvFile are the files that were read, and are empty where there was none.
	File, EnvFile string
	// Dir is the folder of File, or else magpie's home.
	Dir      string
	Location *time.Location
	Warnings []string

	env environment
}

// Services holds the settings of each family of tools.
type Services struct {
	HTTPAPI    HTTPAPI    `key:"http_api"`
	WebSearch  WebSearch  `key:"web_search"`
	PublicAPIs PublicAPIs `key:"public_apis"`
	Files      Files      `key:"files"`
	SQLite     SQLite     `key:"sqlite"`
	GitHub     GitHub     `key:"github"`
	Mail       Mail       `key:"mail"`
	Calendar   Calendar   `key:"calendar"`
	Knowledge  Knowledge  `key:"knowledge"`
}

// Storage says where magpie keeps its own state.
type Storage struct {
	URL       secret.String `key:"url" restart:"true" env:"MAGPIE_STORAGE_URL" doc:"postgres://user:password@host/database. Empty keeps everything in data/magpie.db."`
	AuditDays int           `key:"audit_days" restart:"true" default:"30" range:"1,3650" doc:"How long the audit trail is kept."`
}

func (s *Storage) finish(l *loader) {
	if s.URL != "" && !hasScheme(s.URL.Reveal(), "postgres", "postgresql") {
		l.fail("storage.url", "must start with postgres://, or be empty for SQLite")
	}
}

func (c *Config) finish(l *loader) {
	var err error
	if c.Location, err = zone.Parse(c.Timezone); err != nil {
		l.fail("timezone", "%v", err)
	}
	if _, err := text.Lookup(c.LegacyEncoding); err != nil {
		l.fail("legacy_encoding", "%v", err)
	}
}

// DataDir is the folder for everything that magpie stores.
func (c *Config) DataDir() string { return filepath.Join(c.Dir, "data") }

// Database is the path of magpie's own SQLite database.
func (c *Config) Database() string { return filepath.Join(c.DataDir(), "magpie.db") }

// Getenv reads a variable from the process or, failing that, from .env.
func (c *Config) Getenv(name string) string {
	value, _ := c.env.lookup(name)
	return value
}
