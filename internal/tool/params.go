package tool

import (
	"encoding/json/jsontext"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// List is an argument listed as a comma-separated string. A JSON array is taken as well,
// and so are semicolons and the Chinese forms of both separators.
type List []string

// SplitList splits text the way a [List] argument is split.
func SplitList(text string) List {
	var items List
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(",;，；、\n", r) }) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// param is one argument, as the tags of its field declare it.
type param struct {
	name, alias string
	description string
	index       []int
	typ         reflect.Type
	required    bool
	fallback    reflect.Value // the default, if there is one
	enum        []string
	low, high   float64
}

// paramsOf reads the declaration of a tool's arguments. A wrong tag is a bug, and panics.
func paramsOf(in reflect.Type) []param {
	var params []param
	for _, field := range reflect.VisibleFields(in) {
		if field.Anonymous || !field.IsExported() {
			continue
		}
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		p := param{
			name: name, alias: field.Tag.Get("alias"), description: field.Tag.Get("jsonschema"),
			index: field.Index, typ: field.Type, required: option == "",
			enum: SplitList(field.Tag.Get("enum")), low: math.Inf(-1), high: math.Inf(1),
		}
		var err error
		if bounds, ok := field.Tag.Lookup("range"); ok {
			_, err = fmt.Sscanf(bounds, "%g,%g", &p.low, &p.high)
		}
		if text, ok := field.Tag.Lookup("default"); ok && err == nil {
			p.required, p.fallback = false, reflect.New(p.typ).Elem()
			err = coerce(jsontext.Value(strconv.Quote(text)), p.fallback)
		}
		if err != nil || name == "" {
			panic(fmt.Sprintf("tool: bad tags on %s.%s: %v", in, field.Name, err))
		}
		params = append(params, p)
	}
	return params
}

type property struct {
	Type        string    `json:"type"`
	Items       *property `json:"items,omitzero"`
	Description string    `json:"description,omitzero"`
	Enum        []string  `json:"enum,omitempty"`
	Default     any       `json:"default,omitzero"`
}

// schemaOf writes the subset of JSON Schema that every host and model API takes: one type
// to a node and no references. Ranges are left out, since hosts would refuse what we clamp.
func schemaOf(params []param) jsontext.Value {
	properties := []byte{'{'}
	var required []string
	for i, p := range params {
		node := propertyOf(p.typ)
		node.Description, node.Enum = p.description, p.enum
		if p.fallback.IsValid() {
			node.Default = p.fallback.Interface()
		}
		if p.required {
			required = append(required, p.name)
		}
		if i > 0 {
			properties = append(properties, ',')
		}
		// Built by hand because a map would lose the declared order.
		properties = fmt.Appendf(properties, "%q:%s", p.name, mustMarshal(node))
	}
	return mustMarshal(struct {
		Type       string         `json:"type"`
		Properties jsontext.Value `json:"properties"`
		Required   []string       `json:"required,omitempty"`
	}{"object", append(properties, '}'), required})
}

func propertyOf(typ reflect.Type) property {
	switch typ {
	case reflect.TypeFor[List]():
		return property{Type: "string"}
	case reflect.TypeFor[jsontext.Value]():
		return property{Type: "object"}
	case reflect.TypeFor[[]jsontext.Value]():
		return property{Type: "array", Items: &property{Type: "string"}}
	}
	switch typ.Kind() {
	case reflect.Pointer:
		return propertyOf(typ.Elem())
	case reflect.Bool:
		return property{Type: "boolean"}
	case reflect.Int, reflect.Int64:
		return property{Type: "integer"}
	case reflect.Float64:
		return property{Type: "number"}
	case reflect.Slice:
		return property{Type: "array", Items: new(propertyOf(typ.Elem()))}
	case reflect.Map:
		return property{Type: "object"}
	default:
		return property{Type: "string"}
	}
}

// Argument describes one argument of a tool to a person.
type Argument struct {
	Name        string
	Type        string
	Description string
	Required    bool
	Enum        []string
	Default     jsontext.Value
}

// Arguments lists the top-level arguments in the schema's order, for help pages and forms.
// Type is empty where an upstream's schema gives no single type besides null.
func (t Tool) Arguments() []Argument {
	var schema struct {
		Properties jsontext.Value `json:"properties"`
		Required   []string       `json:"required"`
	}
	if Unmarshal(t.Schema, &schema) != nil {
		return nil
	}
	var args []Argument
	_ = EachMember(schema.Properties, func(name []byte, raw jsontext.Value) {
		var node map[string]jsontext.Value
		_ = Unmarshal(raw, &node) // what is not understood stays undescribed
		arg := Argument{Name: string(name), Required: slices.Contains(schema.Required, string(name)), Default: node["default"]}
		arg.Description, _ = scalarText(node["description"])
		node = withoutNull(node)
		var types []string
		_ = coerce(node["type"], reflect.ValueOf(&types).Elem())
		if types = slices.DeleteFunc(types, func(t string) bool { return t == "null" }); len(types) == 1 {
			arg.Type = types[0]
		}
		_ = coerce(node["enum"], reflect.ValueOf(&arg.Enum).Elem())
		args = append(args, arg)
	})
	return args
}

// withoutNull returns X for the schema "X or null", which is how Python declares an optional argument.
func withoutNull(node map[string]jsontext.Value) map[string]jsontext.Value {
	var choices []map[string]jsontext.Value
	_ = Unmarshal(node["anyOf"], &choices) // most have none
	choices = slices.DeleteFunc(choices, func(c map[string]jsontext.Value) bool { return string(c["type"]) == `"null"` })
	if len(choices) == 1 {
		return choices[0]
	}
	return node
}
