package llm

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"magpie/internal/tool"
)

type wireMessage struct {
	Role      string     `json:"role"`
	Content   any        `json:"content"`
	Reasoning *string    `json:"reasoning_content,omitzero"`
	Calls     []wireCall `json:"tool_calls,omitempty"`
	CallID    string     `json:"tool_call_id,omitzero"`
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
	body["messages"] = wireMessages(req.Messages, len(req.Tools) > 0 && c.wantsReasoning(req.Messages))
	if len(req.Tools) > 0 {
		tools := make([]wireTool, len(req.Tools))
		for i, t := range req.Tools {
			tools[i] = wireTool{"function", wireFunction{Name: t.Name, Description: t.Description, Parameters: t.Schema}}
		}
		body["tools"] = tools
	}
	return tool.Marshal(body)
}

// wantsReasoning is true for DeepSeek, MiMo and their like, which refuse a request with tools
// unless each assistant message has reasoning_content. Strict providers refuse that member.
func (c *Client) wantsReasoning(messages []Message) bool {
	model := strings.ToLower(c.opts.Model)
	return strings.HasPrefix(model, "deepseek") || strings.HasPrefix(model, "mimo") ||
		slices.ContainsFunc(messages, func(m Message) bool { return m.Reasoning != "" })
}

func wireMessages(messages []Message, withReasoning bool) []wireMessage {
	wire := make([]wireMessage, 0, len(messages))
	for i := range messages {
		m := &messages[i]
		w := wireMessage{Role: m.Role, Content: &m.Text, CallID: m.CallID}
		if len(m.Images) > 0 {
			w.Content = wireParts(m)
		}
		if m.Role == Assistant {
			if len(m.Calls) == 0 && strings.TrimSpace(m.Text) == "" {
				continue // strict providers refuse it
			}
			if withReasoning {
				w.Reasoning = &m.Reasoning
			}
		}
		for _, call := range m.Calls {
			if !call.WellFormed() {
				call.Args = "{}" // providers parse the history, and would refuse all of it
			}
			w.Calls = append(w.Calls, wireCall{call.ID, "function", wireFunction{Name: call.Name, Arguments: call.Args}, call.Extra})
		}
		wire = append(wire, w)
	}
	return wire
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
