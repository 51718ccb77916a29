package tool

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"
)

// Block is one item of a result's content, in MCP's wire form.
type Block struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitzero"`
	Data     []byte `json:"data,omitzero"`
	MIMEType string `json:"mimeType,omitzero"`
}

// Text makes a text block.
func Text(text string) Block { return Block{Type: "text", Text: text} }

// Image makes an image block.
func Image(mimeType string, data []byte) Block {
	return Block{Type: "image", Data: data, MIMEType: mimeType}
}

// Pictures, embedded in a tool's output, adds image blocks after its JSON.
type Pictures struct {
	Images []Block `json:"-"`
}

func (p Pictures) pictures() []Block { return p.Images }

// Long, embedded in a tool's output beside other fields, is its last member "content".
// A text of megabytes is encoded several times faster there than in a field.
type Long struct {
	Content string `json:"-"`
}

func (l Long) long() string { return l.Content }

// Result is what a call returns: Content from a built-in tool, or Raw from an upstream.
type Result struct {
	Content []Block
	// Raw is an upstream's whole result object, passed on untouched.
	Raw     jsontext.Value
	IsError bool
	// Err is the failure that Content states, when magpie itself worded it.
	Err *Error
}

// Failure is the result that reports err.
func Failure(err *Error) Result {
	body := mustMarshal(struct {
		OK    bool   `json:"ok"`
		Error *Error `json:"error"`
	}{false, err})
	return Result{Content: []Block{Text(string(body))}, IsError: true, Err: err}
}

func success(out any, envelope bool) (Result, error) {
	encoded, err := Marshal(out)
	if err != nil {
		return Result{}, fmt.Errorf("encode result: %w", err)
	}
	if l, ok := out.(interface{ long() string }); ok {
		encoded = append(appendQuoted(append(encoded[:len(encoded)-1], `,"content":`...), l.long()), '}')
	}
	if envelope {
		encoded = slices.Concat([]byte(`{"ok":true,"data":`), encoded, []byte("}"))
	}
	content := []Block{Text(string(encoded))}
	if p, ok := out.(interface{ pictures() []Block }); ok {
		content = append(content, p.pictures()...)
	}
	return Result{Content: content}, nil
}

// Wire is the result as MCP's CallToolResult.
func (r Result) Wire() jsontext.Value {
	if r.Raw != nil {
		return r.Raw
	}
	// Nearly every result is one text, and this spares it reflection and a growing buffer.
	if len(r.Content) == 1 && r.Content[0].Type == "text" && !r.IsError {
		return append(appendQuoted([]byte(`{"content":[{"type":"text","text":`), r.Content[0].Text), "}]}"...)
	}
	return mustMarshal(struct {
		Content []Block `json:"content"`
		IsError bool    `json:"isError,omitzero"`
	}{r.Content, r.IsError})
}

// Blocks is the content for a reader that knows only text and images.
// Any other block from an upstream becomes its JSON as text.
func (r Result) Blocks() []Block {
	if r.Raw == nil {
		return r.Content
	}
	var wire struct {
		Content []jsontext.Value `json:"content"`
	}
	if Unmarshal(r.Raw, &wire) != nil {
		return []Block{Text(string(r.Raw))}
	}
	blocks := make([]Block, len(wire.Content))
	for i, raw := range wire.Content {
		block := &blocks[i]
		if Unmarshal(raw, block) != nil || block.Type != "text" && block.Type != "image" {
			*block = Text(string(raw))
		}
	}
	return blocks
}

// Size is the number of bytes of content.
func (r Result) Size() int {
	size := len(r.Raw)
	for _, block := range r.Content {
		size += len(block.Text) + len(block.Data)
	}
	return size
}
