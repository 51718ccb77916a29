// Package sqlite offers the sqlite_* tools over the databases of one sandbox. Each call has a
// connection of its own, on which no statement can open another file.
package sqlite

import (
	"time"

	"magpie/internal/sandbox"
	"magpie/internal/text"
	"magpie/internal/tool"
)

// maxConnections bounds memory: the driver lets each use 256 MiB.
const maxConnections = 8

// Options are the settings of the tools.
type Options struct {
	Enabled    bool
	Root       *sandbox.Root
	Decoder    text.Decoder
	AllowWrite bool
	MaxRows    int
	Timeout    time.Duration
}

// Service runs the tools.
type Service struct {
	Options
	slots chan struct{} // holds a value for each open connection
}

// New makes the service.
func New(opts Options) *Service { return &Service{opts, make(chan struct{}, maxConnections)} }

// Tools declares the tools.
func (s *Service) Tools() []tool.Tool {
	spec := func(name, description string, effect tool.Effect) tool.Spec {
		// The margin lets the tools word their own deadline.
		return tool.Spec{Name: name, Description: description, Effect: effect, Reach: tool.Local, Timeout: s.Timeout + time.Second}.
			Needs(s.Enabled, "services.sqlite.enabled")
	}
	return []tool.Tool{
		tool.New(spec("sqlite_list_databases", "List the SQLite databases.", tool.Reads), s.listDatabases),
		tool.New(spec("sqlite_list_tables", "List a SQLite database's tables and views.", tool.Reads), s.listTables),
		tool.New(spec("sqlite_describe", "Show a SQLite table's columns and definition.", tool.Reads), s.describe),
		tool.New(spec("sqlite_query", "Run one read-only SQLite statement. params fill its ? marks.", tool.Reads), s.query),
		tool.New(spec("sqlite_execute", "Run SQLite statements that write, all or none. Creates the database if absent.", tool.Destroys).
			Needs(s.AllowWrite, "services.sqlite.allow_write"), s.execute),
	}
}
