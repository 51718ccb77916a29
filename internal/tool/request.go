package tool

import (
	"context"
	"encoding/json/jsontext"
)

// Request is an MCP request as a relay needs it: the client's own words, and the way back.
type Request struct {
	// Params is the whole params object, _meta and unknown members included.
	Params jsontext.Value
	// Stateless is set for revision 2026-07-28 and later.
	Stateless bool
	// Capabilities is the client's capabilities object.
	Capabilities jsontext.Value
	// LogLevel is the lowest level of log lines that the client asked for, if it did.
	LogLevel string
	Client   Client
}

// Client is the MCP client behind a request, for as long as that request is open.
type Client interface {
	// Notify sends a notification, such as progress or a log line, ahead of the result.
	Notify(ctx context.Context, method string, params jsontext.Value) error
	// Ask sends a request, such as elicitation, and fails at once if the client cannot answer it.
	Ask(ctx context.Context, method string, params jsontext.Value) (jsontext.Value, error)
}
