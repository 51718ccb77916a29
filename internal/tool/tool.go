// Package tool defines what a tool is: raw JSON in, content blocks out, and the facts
// that policy weighs. [New] derives all of that from one typed declaration.
package tool

import (
	"context"
	"encoding/json/jsontext"
	"reflect"
	"time"
)

// Effect is the worst that a tool can do to what it touches.
type Effect uint8

// The zero Effect is invalid, so that no declaration can forget it.
const (
	Reads Effect = iota + 1
	Adds
	Destroys
)

func (e Effect) String() string { return [...]string{"unset", "reads", "adds", "destroys"}[e] }

// Reach is how far a tool's effect goes.
type Reach uint8

// The zero Reach is invalid, so that no declaration can forget it.
const (
	Local   Reach = iota + 1 // data on this machine
	Account                  // the owner's accounts elsewhere: mail, GitHub, QQ
	Public                   // the open network
)

func (r Reach) String() string { return [...]string{"unset", "local", "account", "public"}[r] }

// Spec declares a tool.
type Spec struct {
	Name        string
	Description string
	Effect      Effect
	Reach       Reach
	Idempotent  bool

	// Off names the setting that would switch the tool on, and is empty when it is on.
	// A tool that is off is not listed, and calling it reports the setting.
	Off string
	// Hidden tools can be called but are not listed.
	Hidden bool
	// Timeout replaces the catalog's default deadline.
	Timeout time.Duration
	// Envelope wraps a success as {"ok":true,"data":...}.
	Envelope bool
	// Server names the upstream that offers the tool, and is empty for a built-in one.
	Server string
}

// Needs switches the tool off, naming setting, unless on holds. The first unmet need wins.
func (s Spec) Needs(on bool, setting string) Spec {
	if !on && s.Off == "" {
		s.Off = setting
	}
	return s
}

// Tool is something that the catalog can list and call.
type Tool struct {
	Spec
	// Schema is the JSON Schema of the arguments.
	Schema jsontext.Value
	// Definition is an upstream's own entry for tools/list, already renamed. See [Tool.Listing].
	Definition jsontext.Value
	Run        func(context.Context, Call) (Result, error)
}

// Call is one request to run a tool.
type Call struct {
	Name   string
	Args   jsontext.Value
	Caller Caller
	// Request is the MCP request behind the call, and nil for calls from elsewhere.
	Request *Request
}

// New makes a tool from a typed function, which finds its caller with [CallerFrom].
//
// In is a struct whose tags declare the arguments:
//
//	json:"name"           required, unless it has ",omitempty" or a default
//	jsonschema:"text"     the description
//	default:"8"           used when the argument is absent, null or ""
//	range:"1,50"          numbers that are given are clamped into it
//	enum:"open,closed"    matched without regard to case
//	alias:"old_name"      another name that is accepted but not listed
//
// Fields are strings, numbers, booleans, pointers to those, [List], slices, maps with
// string keys, or jsontext.Value for any JSON. Out becomes one block of compact JSON,
// followed by its images if it embeds [Pictures].
func New[In, Out any](spec Spec, run func(context.Context, In) (Out, error)) Tool {
	return NewRaw(spec, func(ctx context.Context, call Call, in In) (Result, error) {
		out, err := run(WithCaller(ctx, call.Caller), in)
		if err != nil {
			return Result{}, err
		}
		return success(out, spec.Envelope)
	})
}

// NewRaw is [New] for a tool that passes on another's result whole, and so needs the call itself.
func NewRaw[In any](spec Spec, run func(context.Context, Call, In) (Result, error)) Tool {
	params := paramsOf(reflect.TypeFor[In]())
	return Tool{
		Spec:   spec,
		Schema: schemaOf(params),
		Run: func(ctx context.Context, call Call) (Result, error) {
			var in In
			if err := decodeArgs(call.Args, params, reflect.ValueOf(&in).Elem()); err != nil {
				return Result{}, err
			}
			return run(ctx, call, in)
		},
	}
}

// Listing is the tool's entry in an MCP tools/list result.
func (t Tool) Listing() jsontext.Value {
	if t.Definition != nil {
		return t.Definition
	}
	// Hints that equal the protocol's defaults are left out: every byte here costs model tokens.
	var hints struct {
		ReadOnly    bool  `json:"readOnlyHint,omitzero"`
		Destructive *bool `json:"destructiveHint,omitzero"`
		Idempotent  bool  `json:"idempotentHint,omitzero"`
		OpenWorld   *bool `json:"openWorldHint,omitzero"`
	}
	hints.ReadOnly = t.Effect == Reads
	hints.Idempotent = t.Idempotent && t.Effect != Reads
	if t.Effect == Adds {
		hints.Destructive = new(false)
	}
	if t.Reach == Local {
		hints.OpenWorld = new(false)
	}
	return mustMarshal(struct {
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Schema      jsontext.Value `json:"inputSchema"`
		Annotations any            `json:"annotations,omitempty"`
	}{t.Name, t.Description, t.Schema, hints})
}
