package console

import (
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"magpie/internal/text"
	"magpie/internal/tool"
)

// field is one argument in a tool's form.
type field struct {
	tool.Argument
	// Words is set for a list of strings, which can be typed without JSON.
	Words bool
	// Long is set for what usually takes several lines.
	Long bool
	// Hint is the default, or else the outline of an object.
	Hint string
}

func fieldsOf(t tool.Tool) []field {
	var schema shape
	_ = tool.Unmarshal(t.Schema, &schema) // then there are no arguments either
	var fields []field
	for _, arg := range t.Arguments() {
		part := schema.resolve(schema.Properties[arg.Name], 0)
		arg.Type, arg.Enum = cmp.Or(arg.Type, part.kind()), part.options()
		f := field{Argument: arg, Hint: cmp.Or(shown(arg.Default), part.outline()), Words: schema.resolve(part.Items, 0).kind() == "string"}
		f.Long = arg.Type == "object" || arg.Type == "array" && !f.Words || slices.Contains([]string{"content", "text", "body", "sql", "code"}, arg.Name)
		if arg.Type == "boolean" {
			f.Enum = []string{"true", "false"}
		}
		fields = append(fields, f)
	}
	return fields
}

// arguments reads a tool's form. As with 'magpie call', the fields are laid over the JSON.
func (v *visit) arguments(fields []field) (jsontext.Value, error) {
	args := map[string]jsontext.Value{}
	if object := v.field("json"); object != "" && (tool.Unmarshal([]byte(object), &args) != nil || args == nil) {
		return nil, tool.Errorf(tool.Invalid, "%s", v.say("The JSON must be one object.", "JSON 参数必须是一个对象。"))
	}
	for _, f := range fields {
		typed := v.Form.Get("arg." + f.Name)
		// An empty string is a value where one is required: an empty file, or a replacement by nothing.
		if typed == "" && (!f.Required || f.Type != "string" || args[f.Name] != nil) {
			continue
		}
		value, fits := f.value(typed)
		if !fits {
			return nil, tool.Errorf(tool.Invalid, v.say("%s must be of type %s, written as in JSON.", "%s 应为 %s 类型，请按 JSON 的写法填写。"), f.Name, f.Type)
		}
		args[f.Name] = value
	}
	return tool.Marshal(args)
}

// value is what was typed as the field's type, and whether it is of that type.
func (f field) value(typed string) (jsontext.Value, bool) {
	literal := jsontext.Value(strings.TrimSpace(typed))
	var plain any = typed
	switch f.Type {
	case "string":
	case "integer", "number":
		literal = jsontext.Value(width.Narrow.String(string(literal))) // a Chinese keyboard may give wide digits
		return literal, literal.IsValid() && literal.Kind() == '0'
	case "boolean":
		return literal, string(literal) == "true" || string(literal) == "false"
	case "object":
		return literal, literal.IsValid() && literal.Kind() == '{'
	case "array":
		if literal.Kind() == '[' || !f.Words {
			return literal, literal.IsValid() && literal.Kind() == '['
		}
		plain = tool.SplitList(typed)
	default:
		if literal.IsValid() {
			return literal, true
		}
	}
	encoded, err := tool.Marshal(plain)
	return encoded, err == nil
}

// mostShown is the most characters of one text that a page shows.
const mostShown = 200_000

type excerpt struct {
	Text string
	Cut  bool
}

// readable indents text that is JSON, and cuts what is too long for a page.
func readable(s string) excerpt {
	s, cut := text.Cut(s, mostShown)
	if value := jsontext.Value(s); !cut && shallow(s) && value.Indent(jsontext.WithIndent("  ")) == nil {
		s = string(value)
	}
	return excerpt{s, cut}
}

// shallow is false for JSON whose indentation would dwarf it.
func shallow(s string) bool {
	for tokens := jsontext.NewDecoder(strings.NewReader(s)); tokens.StackDepth() < 32; {
		if _, err := tokens.ReadToken(); err != nil {
			return true
		}
	}
	return false
}
