package llm

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json/jsontext"
	"io"
	"slices"
	"strings"

	"magpie/internal/tool"
)

// Limits on one reply, far above what any model's output limit allows.
const (
	maxReplyBytes = 4 << 20
	maxCalls      = 128
)

type partialCall struct {
	Call
	index *int
	args  []byte
	// resent is the arguments if the provider is one that sends them again, or cumulatively.
	resent []byte
}

func (c *partialCall) write(piece []byte) {
	c.args = append(c.args, piece...)
	if bytes.HasPrefix(piece, []byte("{")) && (bytes.HasPrefix(piece, c.resent) || jsontext.Value(c.resent).IsValid()) {
		if string(piece) == "{}" && len(c.resent) > len(piece) {
			return
		}
		c.resent = c.resent[:0]
	}
	c.resent = append(c.resent, piece...)
}

// arguments prefers the plain reading, since a piece may only look like a fresh start.
func (c *partialCall) arguments(truncated bool) string {
	args := string(bytes.TrimSpace(c.args))
	switch resent := (Call{Args: string(c.resent)}); {
	case args == "null" || args == "" && !truncated:
		return "{}"
	case !truncated && len(c.resent) < len(c.args) && resent.WellFormed() && !(Call{Args: args}).WellFormed():
		return resent.Args
	}
	return args
}

// providerError is a failure that a provider reports after it has answered 200.
type providerError struct{ said string }

func (e *providerError) Error() string { return e.said }

// assembler builds a reply from the chunks of a stream.
type assembler struct {
	think thinkFilter
	// alive is called for real progress, and not for the keep-alives of a model that is stuck.
	alive     func()
	reasoning strings.Builder
	calls     []*partialCall
	extra     jsontext.Value // a signature that came outside any call
	sealed    []jsontext.Value
	finish    string
	remark    string
	tokens    int
	size      int
}

// read takes an event stream, or the whole JSON answer of a server that does not stream.
func (a *assembler) read(body io.Reader) error {
	err := a.scan(body)
	switch {
	case a.size == 0 && a.remark != "":
		return &providerError{a.remark}
	case err != nil:
		return err
	case a.finish == "content_filter" || a.finish == "sensitive":
		return tool.Errorf(tool.Invalid, "the provider's content filter stopped the answer; put it another way")
	case a.finish == "error" || a.finish == "network_error" || a.finish == "insufficient_system_resource":
		return tool.Errorf(tool.Unavailable, "the model's answer broke off (%s); try again", a.finish)
	}
	return nil
}

func (a *assembler) scan(body io.Reader) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxReplyBytes)
	var plain []byte
	event := ""
	for lines.Scan() {
		line := bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))
		data, isEvent := bytes.CutPrefix(line, []byte("data:"))
		data = bytes.TrimSpace(data)
		if name, named := bytes.CutPrefix(line, []byte("event:")); named || len(line) == 0 {
			event = string(bytes.TrimSpace(name))
		}
		switch {
		case !isEvent && len(plain) < maxReplyBytes:
			plain = append(plain, data...)
		case !isEvent || len(data) == 0 || event == "ping":
		case event == "error":
			return &providerError{errorText(data)}
		case string(data) == "[DONE]":
			a.finish = cmp.Or(a.finish, "stop")
			return nil
		default:
			if err := a.add(data); err != nil {
				return err
			}
		}
	}
	switch {
	case a.finish != "":
		return nil
	case lines.Err() == nil && jsontext.Value(plain).Kind() == '{':
		return a.add(plain)
	}
	return tool.Errorf(tool.Unavailable, "the model's answer broke off (%w); try again", cmp.Or(lines.Err(), io.ErrUnexpectedEOF))
}

func (a *assembler) add(data []byte) error {
	var c chunk
	if err := tool.Unmarshal(data, &c); err != nil {
		return tool.Errorf(tool.Unavailable, "the model's answer cannot be read (%w); llm.base_url must be an OpenAI-compatible API", err)
	}
	if present(c.Error) && string(c.Error) != `""` && string(c.Error) != "{}" {
		return &providerError{errorText(c.Error)}
	}
	a.tokens = max(a.tokens, int(c.Usage.Total))
	if len(c.Choices) == 0 {
		a.remark = cmp.Or(c.remark(), a.remark)
		return nil
	}
	choice, before := c.Choices[0], a.size
	a.tokens = max(a.tokens, int(choice.Usage.Total))
	if before == 0 {
		a.addDelta(choice.Message)
	}
	if a.size == before {
		a.addDelta(choice.Delta)
	}
	a.finish = cmp.Or(choice.Finish, a.finish)
	if a.size > maxReplyBytes || len(a.calls) > maxCalls {
		return tool.Errorf(tool.Unavailable, "the model's answer would not end (over %d MB or %d tool calls); try again, or set llm.max_tokens", maxReplyBytes>>20, maxCalls)
	}
	if a.size > before {
		a.alive()
	}
	return nil
}

func (a *assembler) addDelta(d delta) {
	a.size += len(d.Content.text) + d.Content.thoughts + len(d.Refusal) + len(d.Reasoning) + len(d.Thoughts)
	a.think.write(d.Content.text + d.Refusal)
	a.reasoning.WriteString(d.Reasoning)
	for _, detail := range d.Details {
		var kind struct {
			Type string `json:"type"`
		}
		if tool.Unmarshal(detail, &kind) == nil && kind.Type == "reasoning.encrypted" {
			a.sealed, a.size = append(a.sealed, detail), a.size+len(detail)
		}
	}
	if present(d.Extra) {
		a.extra = d.Extra
	}
	for _, part := range d.Calls {
		call := a.callFor(part)
		call.ID, call.Name = cmp.Or(call.ID, part.ID), cmp.Or(call.Name, part.Function.Name)
		if present(part.Extra) {
			call.Extra = part.Extra
		}
		args := part.Function.Arguments
		a.size += len(part.Function.Name) + len(args)
		if args.Kind() == '"' {
			piece, _ := jsontext.AppendUnquote(nil, args) // it replaces what is invalid
			call.write(piece)
		} else if present(args) {
			call.write(args)
		}
	}
}

// callFor finds the call that a delta extends, or starts one. Gemini sends no index, some
// servers send index 0 for every call, and some send no id.
func (a *assembler) callFor(d callDelta) *partialCall {
	for _, call := range slices.Backward(a.calls) {
		if d.Index != nil && call.index != nil && *d.Index != *call.index {
			continue
		}
		named := d.Function.Name != "" && call.Name != ""
		newID := d.ID != "" && call.ID != "" && d.ID != call.ID
		again := named && d.Index == nil && d.ID == "" && jsontext.Value(call.args).IsValid()
		if again || newID && (named || d.Index == nil) {
			break
		}
		return call
	}
	call := &partialCall{index: d.Index}
	a.calls = append(a.calls, call)
	return call
}

func (a *assembler) reply() Reply {
	reply := Reply{
		Role: Assistant, Text: a.think.end(), Reasoning: a.reasoning.String(),
		Truncated: a.finish == "length", Tokens: a.tokens,
	}
	extra := a.extra
	for _, partial := range a.calls {
		call := partial.Call
		if call.Extra == nil {
			call.Extra = extra
		}
		if extra = nil; call.Name == "" {
			extra = call.Extra // a signature in a delta of its own belongs to the next call
			continue
		}
		call.Args = partial.arguments(reply.Truncated)
		if call.ID == "" || slices.ContainsFunc(reply.Calls, func(c Call) bool { return c.ID == call.ID }) {
			call.ID = rand.Text()[:9] // the one length that Mistral takes
		}
		reply.Calls = append(reply.Calls, call)
	}
	if len(reply.Calls) > 0 {
		reply.Sealed = a.sealed
	}
	if n := len(reply.Calls); n > 0 && extra != nil && reply.Calls[n-1].Extra == nil {
		reply.Calls[n-1].Extra = extra
	}
	return reply
}

func present(v jsontext.Value) bool { return len(v) > 0 && v.Kind() != 'n' }
