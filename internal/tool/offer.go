package tool

import "context"

// Offer is what a built-in source gives MCP clients beside its tools.
type Offer struct {
	Shelves []Shelf
	Prompts []Prompt
}

// Shelf is a family of text resources. Its functions find their caller with [CallerFrom],
// and show only what that caller may read.
type Shelf struct {
	Name        string
	Description string
	// Template is the URI template, such as "kb://document/{id}". Every URI that starts with
	// the text before its first brace belongs to this shelf.
	Template string
	// Needs names the tool that a caller must be allowed, and that must be on, to use the shelf.
	Needs string
	// List returns, without their text, as many resources as are worth showing in a menu.
	List func(context.Context) ([]Resource, error)
	// Read returns one resource with its text, or an [Error] with the code [NotFound].
	Read func(ctx context.Context, uri string) (Resource, error)
}

// Resource is one text on a [Shelf].
type Resource struct {
	URI         string `json:"uri"`
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	MIMEType    string `json:"mimeType,omitzero"`
	Text        string `json:"-"`
}

// Prompt is a ready-made message that a person picks from the host's menu.
type Prompt struct {
	Name        string           `json:"name"`
	Description string           `json:"description,omitzero"`
	Arguments   []PromptArgument `json:"arguments,omitempty"`
	// Needs names the tool that a caller must be allowed, and that must be on, to get the prompt.
	Needs string `json:"-"`
	// Text writes the message. Required arguments have been checked.
	Text func(ctx context.Context, args map[string]string) (string, error) `json:"-"`
}

// PromptArgument is one blank in a [Prompt].
type PromptArgument struct {
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	Required    bool   `json:"required,omitzero"`
}
