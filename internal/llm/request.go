package llm

import (
	"bytes"
	"encoding/base64"
	"encoding/json/jsontext"
	"maps"
	"slices"
	"strings"

	"magpie/internal/tool"
)

type wireMessage struct {
	Role      string           `json:"role"`
	Content   any              `json:"content"`
	Reasoning *string          `json:"reasoning_content,omitzero"`
	Sealed    []jsontext.Value `json:"reasoning_details,omitempty"`
	Calls     []wireCall       `json:"tool_calls,omitempty"`
	CallID    string           `json:"tool_call_id,omitzero"`
}

type wireCall struct {
	ID       string         `json:"id"`
	Type     string         `json:"type"`
	Function wireFunction   `json:"function"`
	Extra    jsontext.Value `json:"extra_content,omitzero"`
}

type wireTool struct {
	Type     string       `json:"type"`
	Function wireFunction `json:"function"`
}

type wireFunction struct {
	Name        string         `json:"name"`
	Arguments   string         `json:"arguments,omitzero"`
	Description string         `json:"description,omitzero"`
	Parameters  jsontext.Value `json:"parameters,omitzero"`
}

func (c *Client) encode(req Request) ([]byte, error) {
	body := map[string]any{"model": c.opts.Model}
	if c.opts.MaxTokens > 0 {
		body["max_tokens"] = c.opts.MaxTokens
	}
	maps.Copy(body, c.opts.Extra)
	body["stream"] = true
	delete(body, "messages")
	if len(req.Tools) > 0 {
		tools := make([]wireTool, len(req.Tools))
		for i, t := range req.Tools {
			tools[i] = wireTool{"function", wireFunction{Name: t.Name, Description: t.Description, Parameters: t.Schema}}
		}
		body["tools"] = tools
	}
	rest, err := tool.Marshal(body)
	if err != nil {
		return nil, err
	}
	size := len(rest)
	for i := range req.Messages {
		size += len(req.Messages[i].Text) + 64
	}
	out := append(append(make([]byte, 0, size), rest[:len(rest)-1]...), `,"messages":[`...)
	withReasoning := len(req.Tools) > 0 && c.wantsReasoning(req.Messages)
	for i := range req.Messages {
		if out, err = appendMessage(out, &req.Messages[i], withReasoning); err != nil {
			return nil, err
		}
	}
	return append(bytes.TrimSuffix(out, []byte(",")), "]}"...), nil
}

// wantsReasoning is true for DeepSeek, MiMo and their like, which refuse a request with tools
// unless each assistant message has reasoning_content. Strict providers refuse that member.
func (c *Client) wantsReasoning(messages []Message) bool {
	model := strings.ToLower(c.opts.Model)
	return strings.HasPrefix(model, "deepseek") || strings.HasPrefix(model, "mimo") ||
		slices.ContainsFunc(messages, func(m Message) bool { return m.Reasoning != "" })
}

// appendMessage appends a message and a comma.
func appendMessage(out []byte, m *Message, withReasoning bool) ([]byte, error) {
	withReasoning = withReasoning && m.Role == Assistant
	if len(m.Calls)+len(m.Images)+len(m.CallID) == 0 {
		if m.Role == Assistant && strings.TrimSpace(m.Text) == "" {
			return out, nil // strict providers refuse it
		}
		// Nearly all of a long history is such text, and is written without reflection.
		out = appendMember(appendMember(out, `{"role":`, m.Role), `,"content":`, m.Text)
		if withReasoning {
			out = appendMember(out, `,"reasoning_content":`, m.Reasoning)
		}
		return append(out, "},"...), nil
	}
	w := wireMessage{Role: m.Role, Content: m.Text, Sealed: m.Sealed, CallID: m.CallID}
	if len(m.Images) > 0 {
		w.Content = wireParts(m)
	}
	if withReasoning {
		w.Reasoning = &m.Reasoning
	}
	for _, call := range m.Calls {
		if !call.WellFormed() {
			call.Args = "{}" // providers parse the history, and would refuse all of it
		}
		w.Calls = append(w.Calls, wireCall{call.ID, "function", wireFunction{Name: call.Name, Arguments: call.Args}, call.Extra})
	}
	encoded, err := tool.Marshal(&w)
	return append(append(out, encoded...), ','), err
}

func appendMember(out []byte, start, text string) []byte {
	out, _ = jsontext.AppendQuote(append(out, start...), text) // it replaces what is not UTF-8
	return out
}

func wireParts(m *Message) []map[string]any {
	var parts []map[string]any
	if m.Text != "" {
		parts = append(parts, map[string]any{"type": "text", "text": m.Text})
	}
	for _, image := range m.Images {
		url := "data:" + image.MIMEType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
		parts = append(parts, map[string]any{"type": "image_url", "image_url": map[string]string{"url": url}})
	}
	return parts
}
