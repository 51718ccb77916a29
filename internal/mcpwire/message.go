// Package mcpwire reads and writes MCP messages as bytes, for the server and the gateway alike.
// Nothing is decoded that need not be, so what is relayed keeps unknown fields and exact numbers.
package mcpwire

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"unicode/utf8"

	"magpie/internal/tool"
)

// JSON-RPC's error codes, and those that MCP adds.
const (
	CodeParse              = -32700
	CodeInvalidRequest     = -32600
	CodeMethodNotFound     = -32601
	CodeInvalidParams      = -32602
	CodeInternal           = -32603
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022
)

// Error is a JSON-RPC error.
type Error struct {
	Code    int64          `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
}

// Errorf makes an [Error].
func Errorf(code int64, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Message is a request (ID and Method), a notification (Method) or a response (ID).
// Its values are valid JSON.
type Message struct {
	ID     jsontext.Value
	Method string
	Params jsontext.Value
	Result jsontext.Value
	Error  *Error
}

// IsRequest reports whether the message awaits a response.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// Parse validates one message and splits it in a single pass. The values share frame's memory.
// With an error comes the message's id, if that much could be read.
func Parse(frame []byte) (Message, *Error) {
	var m Message
	var version, failure jsontext.Value
	err := tool.EachMember(frame, func(name []byte, value jsontext.Value) {
		switch string(name) {
		case "jsonrpc":
			version = value
		case "id":
			m.ID = value
		case "method":
			m.Method = Text(value)
		case "params":
			m.Params = value
		case "result":
			m.Result = value
		case "error":
			failure = value
		}
	})
	if m.ID.Kind() == 'n' && m.Method == "" {
		m.ID = nil
	}
	if m.Params.Kind() == 'n' {
		m.Params = nil
	}
	switch kind := m.ID.Kind(); {
	case err != nil:
		return Message{ID: FindID(frame, frame)}, Errorf(CodeParse, "the message is not one JSON object: %v", err)
	case !utf8.Valid(frame):
		return Message{ID: FindID(frame, frame)}, Errorf(CodeParse, "the message is not UTF-8, as JSON must be")
	case m.ID != nil && kind != '"' && kind != '0':
		return Message{}, Errorf(CodeInvalidRequest, `"id" must be a string or a number`)
	case string(version) != `"2.0"`:
		return m, Errorf(CodeInvalidRequest, `"jsonrpc" must be "2.0"`)
	case m.Params != nil && m.Params.Kind() != '{':
		return m, Errorf(CodeInvalidRequest, `"params" must be an object`)
	case failure != nil && failure.Kind() != 'n':
		if m.Error = new(Error); tool.Unmarshal(failure, m.Error) != nil {
			m.Error = Errorf(CodeInternal, "%.500s", string(failure))
		}
	case m.Method == "" && (m.Result == nil || m.ID == nil):
		return m, Errorf(CodeInvalidRequest, `the message needs a "method", or an "id" with a "result" or an "error"`)
	}
	return m, nil
}

// FindID recovers the id of a message that is broken or too long from its two ends, so that
// only the request concerned need fail. Some SDKs write the id first and others last.
func FindID(head, tail []byte) jsontext.Value {
	var id jsontext.Value
	keep := func(name []byte, value jsontext.Value) {
		if string(name) == "id" && utf8.Valid(value) && (value.Kind() == '"' || value.Kind() == '0') {
			id = value.Clone()
		}
	}
	_ = tool.EachMember(head, keep)
	if at := bytes.LastIndex(tail, []byte(`"id"`)); id == nil && at >= 0 {
		if tool.EachMember(slices.Concat([]byte("{"), tail[at:]), keep) != nil {
			return nil // the id of something nested
		}
	}
	return id
}

// Unbatch returns the messages of a JSON-RPC batch, or nil if frame is not one.
func Unbatch(frame []byte) []jsontext.Value {
	if jsontext.Value(frame).Kind() != '[' {
		return nil
	}
	var batch []jsontext.Value
	if tool.Unmarshal(frame, &batch) != nil {
		return nil
	}
	return batch
}

// Frame is a message, or a batch, as one line. It is in pieces so that a large body is never copied.
type Frame [3][]byte

var closingBrace = [...]byte{'}'}

// Bytes joins the pieces.
func (f Frame) Bytes() []byte { return slices.Concat(f[:]...) }

// Frame returns the message ready to be written.
func (m Message) Frame() Frame {
	var body []byte
	head := append(make([]byte, 0, 64+len(m.ID)), `{"jsonrpc":"2.0"`...)
	if m.ID != nil {
		head = append(append(head, `,"id":`...), m.ID...)
	} else if m.Method == "" {
		head = append(head, `,"id":null`...)
	}
	switch {
	case m.Method != "":
		head, _ = jsontext.AppendQuote(append(head, `,"method":`...), m.Method)
		if body = m.Params; body != nil {
			head = append(head, `,"params":`...)
		}
	case m.Error != nil:
		head, body = append(head, `,"error":`...), JSON(m.Error)
	default:
		head, body = append(head, `,"result":`...), m.Result
	}
	// In valid JSON a line break can only be white space between tokens.
	for _, lineBreak := range []byte{'\n', '\r'} {
		if bytes.IndexByte(body, lineBreak) >= 0 {
			body = bytes.ReplaceAll(body, []byte{lineBreak}, nil)
		}
	}
	return Frame{head, body, closingBrace[:]}
}
