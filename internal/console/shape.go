package console

import (
	"encoding/json/jsontext"
	"maps"
	"path"
	"slices"
	"strings"

	"magpie/internal/tool"
)

// shape is as much of a JSON schema as a form can show.
type shape struct {
	Ref         string                    `json:"$ref"`
	Defs        map[string]jsontext.Value `json:"$defs"`
	Definitions map[string]jsontext.Value `json:"definitions"`
	AnyOf       []jsontext.Value          `json:"anyOf"`
	OneOf       []jsontext.Value          `json:"oneOf"`
	AllOf       []jsontext.Value          `json:"allOf"`
	Type        any                       `json:"type"`
	Enum        []jsontext.Value          `json:"enum"`
	Const       jsontext.Value            `json:"const"`
	Items       jsontext.Value            `json:"items"`
	Properties  map[string]jsontext.Value `json:"properties"`
}

// maxHops ends a definition that refers to itself.
const maxHops = 3

// resolve reads a part of the schema s, seeing through what pydantic and zod wrap a type in:
// a reference, "or null", and a choice of constants.
func (s shape) resolve(raw jsontext.Value, hops int) (part shape) {
	if hops > maxHops || tool.Unmarshal(raw, &part) != nil {
		return shape{}
	}
	if name := path.Base(part.Ref); part.Ref != "" {
		return s.resolve(slices.Concat(s.Defs[name], s.Definitions[name]), hops+1)
	}
	if part.Const != nil {
		part.Enum = []jsontext.Value{part.Const}
	}
	var choices []shape
	var constants []jsontext.Value
	for _, raw := range slices.Concat(part.AnyOf, part.OneOf, part.AllOf) {
		if choice := s.resolve(raw, hops+1); choice.Type != "null" {
			choices, constants = append(choices, choice), append(constants, choice.Enum...)
		}
	}
	switch open := func(choice shape) bool { return choice.Enum == nil || choice.kind() != choices[0].kind() }; {
	case len(choices) == 1 && part.Type == nil:
		return choices[0]
	case len(choices) > 1 && !slices.ContainsFunc(choices, open):
		return shape{Type: choices[0].Type, Enum: constants}
	}
	return part
}

// kind is the type, if there is just one.
func (s shape) kind() string {
	kind, _ := s.Type.(string)
	return kind
}

func (s shape) options() (options []string) {
	for _, value := range s.Enum {
		if option := shown(value); option != "" {
			options = append(options, option)
		}
	}
	return options
}

// outline shows how an object is written.
func (s shape) outline() string {
	if len(s.Properties) == 0 {
		return ""
	}
	return `{"` + strings.Join(slices.Sorted(maps.Keys(s.Properties)), `": …, "`) + `": …}`
}

// shown is a value as it would be typed.
func shown(value jsontext.Value) (typed string) {
	if tool.Unmarshal(value, &typed) != nil {
		return string(value)
	}
	return typed
}
