package gateway

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"

	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

// maxRounds bounds how often a stateless upstream may ask for input in one call.
const maxRounds = 10

// errand is a client's request on its way to an upstream.
type errand struct {
	caller tool.Caller
	method string
	*tool.Request
	// changes turn the client's params into the upstream's.
	changes []mcpwire.Set
	// schema is that of the tool being called, and writes whether it may change anything.
	schema jsontext.Value
	writes bool
}

func (m *mount) callTool(ctx context.Context, own tool.Tool, call tool.Call) (tool.Result, error) {
	args := call.Args
	if len(args) == 0 || args.Kind() == 'n' {
		args = jsontext.Value("{}")
	}
	// What came over MCP has been validated; what a model wrote for the assistant has not.
	if args.Kind() != '{' || call.Request == nil && !args.IsValid(jsontext.AllowDuplicateNames(true)) {
		return tool.Result{}, tool.Errorf(tool.Invalid, "the arguments must be one JSON object")
	}
	if call.Request == nil {
		call.Request = new(tool.Request)
	}
	raw, err := m.forward(ctx, errand{
		caller: call.Caller, method: "tools/call", Request: call.Request, schema: own.Schema, writes: own.Effect != tool.Reads,
		changes: []mcpwire.Set{{Name: "name", Value: mcpwire.Quote(own.Name)}, {Name: "arguments", Value: args}},
	})
	if refusal, ok := err.(*mcpwire.Error); ok { //nolint:errorlint // one that is wrapped is not about this call
		code := tool.Unavailable
		if refusal.Code == mcpwire.CodeInvalidParams {
			code = tool.Invalid
		}
		return tool.Result{}, tool.Errorf(code, "the server %s refused the call: %s", m.server.Name, refusal.Message).WithDetail(refusal)
	} else if err != nil {
		return tool.Result{}, err
	}
	return m.toolResult(raw)
}

// toolResult leaves a result as it is, unless it has no content, which hosts need.
func (m *mount) toolResult(raw jsontext.Value) (tool.Result, error) {
	result := tool.Result{Raw: raw}
	if isPlainSuccess(raw) {
		return result, nil
	}
	var content, structured jsontext.Value
	for name, value := range mcpwire.Members(raw) {
		switch string(name) {
		case "content":
			content = value
		case "structuredContent":
			structured = value
		case "isError":
			result.IsError = value.Kind() == 't'
		case "resultType":
			if mcpwire.Text(value) != "complete" {
				return result, nil
			}
		}
	}
	switch kind := content.Kind(); {
	case content != nil && kind != '[' && kind != 'n':
		return tool.Result{}, tool.Errorf(tool.Unavailable, "the server %s sent a result whose content is not a list; tell its maker", m.server.Name)
	case kind == '[' && content[1:].Kind() != ']':
	case structured != nil && structured.Kind() != 'n':
		result.Raw = mcpwire.Edit(raw, mcpwire.Set{Name: "content", Value: mcpwire.JSON([]tool.Block{tool.Text(string(structured))})})
	case kind != '[':
		result.Raw = mcpwire.Edit(raw, mcpwire.Set{Name: "content", Value: jsontext.Value("[]")})
	}
	return result, nil
}

// isPlainSuccess recognises most results without finding where their content ends, which is a
// fifth of the cost of relaying a long one. Inside a text, the quote after Error would be escaped.
func isPlainSuccess(raw jsontext.Value) bool {
	for rest, found := []byte(raw), true; found; {
		if _, rest, found = bytes.Cut(rest, []byte(`Error"`)); found && !bytes.HasPrefix(rest, []byte(":false")) {
			return false
		}
	}
	return bytes.HasPrefix(raw, []byte(`{"content":[{`))
}

// forward runs an errand. Its error is the upstream's own [mcpwire.Error], or a [tool.Error].
func (m *mount) forward(ctx context.Context, e errand) (jsontext.Value, error) {
	for resent := false; ; resent = true {
		c, err := m.connection(ctx)
		if err != nil {
			return nil, tool.Errorf(tool.Unavailable, "the server %s is not connected: %s", m.server.Name, m.explain(e.caller, err))
		}
		result, err := c.converse(ctx, e)
		refusal, refused := err.(*mcpwire.Error) //nolint:errorlint // one that is wrapped is not about this call
		switch {
		case err == nil:
			return result, nil
		case refused:
			return nil, &mcpwire.Error{Code: refusal.Code, Message: m.gateway.opts.Redact(refusal.Message), Data: m.redacted(refusal.Data)}
		case resent || !errors.As(err, new(unsent)):
			return nil, m.failure(ctx, e, err)
		}
	}
}

func (m *mount) failure(ctx context.Context, e errand, err error) error {
	code, name, caution := tool.CodeOf(err), m.server.Name, ""
	if e.writes && code == tool.Internal && !errors.As(err, new(unsent)) {
		caution = "; the call may have taken effect, so check before you repeat it"
	}
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return tool.Errorf(tool.Timeout, "the server %s did not answer within %v (gateway.tool_timeout): %s%s", name, m.timeout, m.explain(e.caller, err), caution)
	case ctx.Err() != nil:
		return tool.Errorf(tool.Cancelled, "the call was cancelled")
	case caution != "":
		code = tool.Unknown
	case code == tool.Internal:
		code = tool.Unavailable
	}
	return tool.Errorf(code, "the server %s failed: %s%s", name, m.explain(e.caller, err), caution)
}

// explain gives a failure's cause, with the program's last words for the owner alone.
func (m *mount) explain(caller tool.Caller, err error) string {
	cause := m.gateway.opts.Redact(err.Error())
	if isOwner(caller) && tool.CodeOf(err) == tool.Internal {
		cause += m.lastWords()
	}
	return cause
}

// redacted masks secrets in a value, and is nil if that breaks it, as a secret number does.
func (u *upstream) redacted(value jsontext.Value) jsontext.Value {
	masked := jsontext.Value(u.gateway.opts.Redact(string(value)))
	if !masked.IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) {
		return nil
	}
	return masked
}

func isOwner(caller tool.Caller) bool { return caller.Owner && caller.Speaker == "" }

// converse makes a request and, for a client that is not stateless, sees it through
// the rounds in which a stateless upstream asks for input.
func (c *conn) converse(ctx context.Context, e errand) (jsontext.Value, error) {
	c.lowerLogLevel(ctx, e.LogLevel)
	changes := e.changes
	for range maxRounds {
		call := &call{client: e.Client, schema: e.schema, party: party{e.caller.Name, e.caller.Speaker, e.caller.Session}}
		result, err := c.roundTrip(ctx, e.method, e.Request, call, changes...)
		if err == nil && result.Kind() != '{' {
			err = fmt.Errorf("its result %.80s is not an object", string(result))
		}
		if err != nil || !c.stateless || e.Stateless || mcpwire.Text(mcpwire.Get(result, "resultType")) != "input_required" {
			return result, err
		}
		answers := map[string]jsontext.Value{}
		for name, question := range mcpwire.Members(mcpwire.Get(result, "inputRequests")) {
			method := mcpwire.Text(mcpwire.Get(question, "method"))
			if e.Client == nil {
				return nil, tool.Errorf(tool.Unavailable, "it asks a question (%s) that only an MCP client can answer", method)
			}
			if answers[string(name)], err = e.Client.Ask(ctx, method, mcpwire.Get(question, "params")); err != nil {
				return nil, tool.Errorf(tool.Unavailable, "its question went unanswered: %v", err)
			}
		}
		changes = append(slices.Clip(e.changes),
			mcpwire.Set{Name: "inputResponses", Value: mcpwire.JSON(answers)},
			mcpwire.Set{Name: "requestState", Value: mcpwire.Get(result, "requestState")})
	}
	return nil, fmt.Errorf("it asked for input %d times over", maxRounds)
}

// lowerLogLevel has a session's upstream send the log lines that a client wants.
// The level is shared, so it only ever falls, and each client's own is applied on the way back.
func (c *conn) lowerLogLevel(ctx context.Context, level string) {
	severity := mcpwire.Severity(level)
	if severity == 0 || c.stateless || !c.can("logging") {
		return
	}
	c.levelMu.Lock()
	defer c.levelMu.Unlock()
	if c.severity == 0 || severity < c.severity {
		c.severity = severity
		ctx, cancel := context.WithTimeout(ctx, sideListTime)
		defer cancel()
		_, _ = c.request(ctx, "logging/setLevel", mcpwire.JSON(mcpwire.Object{"level": level})) // the call matters more than its logs
	}
}
