// Package tooltest calls tools from tests as a model would: JSON in, JSON out.
package tooltest

import (
	"errors"
	"slices"
	"testing"

	"magpie/internal/tool"
)

// Box calls Tools as Caller.
type Box struct {
	T      testing.TB
	Tools  []tool.Tool
	Caller tool.Caller
}

// New returns a box that calls tools as the owner.
func New(t testing.TB, tools []tool.Tool) Box { return Box{t, tools, tool.Owner("test")} }

// As returns the box with another caller.
func (b Box) As(caller tool.Caller) Box {
	b.Caller = caller
	return b
}

// Run calls a tool. Args is a string of JSON, or a value to encode.
func (b Box) Run(name string, args any) (tool.Result, error) {
	b.T.Helper()
	i := slices.IndexFunc(b.Tools, func(t tool.Tool) bool { return t.Name == name })
	if i < 0 {
		b.T.Fatalf("no tool %s", name)
	}
	if off := b.Tools[i].Off; off != "" {
		return tool.Result{}, tool.Errorf(tool.Disabled, "%s", off)
	}
	raw, err := tool.Marshal(args)
	if err != nil {
		b.T.Fatal(err)
	}
	if text, ok := args.(string); ok {
		raw = []byte(text)
	}
	return b.Tools[i].Run(b.T.Context(), tool.Call{Name: name, Args: raw, Caller: b.Caller})
}

// Into calls a tool that must succeed and decodes its answer into out.
func (b Box) Into(out any, name string, args any) {
	b.T.Helper()
	result, err := b.Run(name, args)
	if err != nil {
		b.T.Fatalf("%s(%v): %v", name, args, err)
	}
	if err := tool.Unmarshal([]byte(result.Blocks()[0].Text), out); err != nil {
		b.T.Fatalf("%s(%v): %v", name, args, err)
	}
}

// Call calls a tool that must succeed and returns its answer.
func (b Box) Call(name string, args any) map[string]any {
	b.T.Helper()
	var out map[string]any
	b.Into(&out, name, args)
	return out
}

// Fail calls a tool that must fail with code and returns the message.
func (b Box) Fail(code tool.Code, name string, args any) string {
	b.T.Helper()
	_, err := b.Run(name, args)
	coded, ok := errors.AsType[*tool.Error](err)
	if !ok || coded.Code != code {
		b.T.Fatalf("%s(%v): got %q (%v), want %s", name, args, tool.CodeOf(err), err, code)
	}
	return coded.Message
}
