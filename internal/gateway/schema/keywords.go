package schema

import (
	"slices"
	"strconv"
	"strings"
)

// schema mends n, which stands where a schema belongs, and returns it, or nil if it is none.
func (m *mender) schema(n *node) *node {
	switch {
	case n.is('t', 'f'):
		return n
	case n.is('"') && typeName(n.text) != "":
		m.note("expanded a bare type name into a schema")
		name := n
		n = object()
		n.set("type", name)
	case !n.is('{'):
		return nil
	}
	m.modernise(n)
	for name, value := range n.all {
		mended := m.keyword(name, value)
		if mended != value {
			m.note("corrected or removed an invalid %s", name)
			n.set(name, mended)
		}
	}
	if n.get("$ref") != nil {
		m.referring = append(m.referring, n)
	}
	if m.forModels {
		m.complete(n)
	}
	return n
}

// modernise rewrites what older drafts spelled differently.
func (m *mender) modernise(n *node) {
	for name, property := range n.get("properties").all {
		if flag := property.get("required"); flag.is('t', 'f') {
			m.note("moved required flags into the list")
			property.set("required", nil)
			if flag.is('t') {
				n.set("required", array(append(n.get("required").list(), str(name))...))
			}
		}
	}
	for _, pair := range [][2]string{{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"}} {
		if n.get(pair[0]).is('t') && n.get(pair[1]).is('0') {
			m.note("made %s a number", pair[0])
			n.set(pair[0], n.get(pair[1]))
			n.set(pair[1], nil)
		}
	}
	if tuple := n.get("items"); tuple.is('[') {
		m.note("moved a list of items to prefixItems")
		n.set("prefixItems", tuple)
		n.set("items", nil)
	}
}

// complete adds what model APIs miss: items on an array, and each required property.
func (m *mender) complete(n *node) {
	isArray := func(kind *node) bool { return kind != nil && kind.text == "array" }
	if kind := n.get("type"); (isArray(kind) || slices.ContainsFunc(kind.list(), isArray)) && !n.get("items").is('{') {
		m.note("gave an array its items")
		n.set("items", object())
	}
	for _, name := range n.get("required").list() {
		if properties := n.get("properties"); properties != nil && properties.get(name.text) == nil {
			m.note("declared the required property %.60q", name.text)
			properties.set(name.text, object())
		}
	}
}

// keyword returns value if it suits the keyword, else a correction, or nil to remove it.
func (m *mender) keyword(name string, value *node) *node {
	switch name {
	case "type":
		return types(value)
	case "required":
		return uniqueStrings(value)
	case "items", "additionalProperties", "unevaluatedItems", "unevaluatedProperties", "contains",
		"propertyNames", "if", "then", "else", "not", "contentSchema":
		return m.schema(value)
	case "properties":
		return m.schemaMap(value, m.property)
	case "patternProperties", "$defs", "definitions", "dependentSchemas":
		return m.schemaMap(value, m.anything)
	case "dependentRequired":
		return m.schemaMap(value, uniqueStrings)
	case "dependencies":
		return m.schemaMap(value, func(n *node) *node {
			if n.is('[') {
				return uniqueStrings(n)
			}
			return m.schema(n)
		})
	case "allOf", "anyOf", "oneOf", "prefixItems":
		for i, item := range value.items {
			value.items[i] = m.anything(item)
		}
		return keepIf(value, len(value.items) > 0)
	case "enum", "examples":
		return keepIf(value, len(value.items) > 0 || name == "examples" && value.is('['))
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return number(value, func(float64) bool { return true })
	case "multipleOf":
		return number(value, func(f float64) bool { return f > 0 })
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "minContains", "maxContains":
		return number(value, func(f float64) bool { return f >= 0 && f == float64(uint64(f)) })
	case "title", "description", "format", "pattern", "contentEncoding", "contentMediaType",
		"$comment", "$schema", "$ref", "$dynamicRef", "$recursiveRef":
		return keepIf(value, value.is('"'))
	case "uniqueItems", "deprecated", "readOnly", "writeOnly":
		return keepIf(value, value.is('t', 'f'))
	case "$id":
		_, fragment, _ := strings.Cut(value.text, "#")
		return keepIf(value, value.is('"') && fragment == "")
	case "$anchor", "$dynamicAnchor", "$recursiveAnchor":
		m.anchors[value.text] = value.is('"') && anchorName(value.text)
		return keepIf(value, m.anchors[value.text])
	case "$vocabulary":
		return nil // only a meta-schema has one
	}
	return value
}

func keepIf(value *node, sound bool) *node {
	if sound {
		return value
	}
	return nil
}

func (m *mender) schemaMap(value *node, mend func(*node) *node) *node {
	for name, member := range value.all {
		if mended := mend(member); mended != member {
			m.note("corrected the schema of %.60q", name)
			value.set(name, mended)
		}
	}
	return keepIf(value, value.is('{'))
}

// anything is for places where leaving a broken schema out would change the meaning of others.
func (m *mender) anything(n *node) *node {
	if mended := m.schema(n); mended != nil {
		return mended
	}
	m.note("replaced what was not a schema by one that admits anything")
	return object()
}

// property gives up the boolean schemas that the TypeScript SDK and AstrBot's converters refuse.
func (m *mender) property(n *node) *node {
	switch {
	case n.is('t'):
		return object()
	case n.is('f'):
		return nil
	}
	return m.anything(n)
}

// typeName is the draft's name for a type as programming languages spell it, or "".
func typeName(name string) string {
	switch name = strings.ToLower(name); name {
	case "string", "number", "integer", "boolean", "object", "array", "null":
		return name
	case "str", "text":
		return "string"
	case "float", "double", "decimal":
		return "number"
	case "int", "int32", "int64", "long":
		return "integer"
	case "bool":
		return "boolean"
	case "dict", "map":
		return "object"
	case "list", "tuple":
		return "array"
	}
	return ""
}

func types(value *node) *node {
	given := value.items
	if value.is('"') {
		given = []*node{value}
	}
	names, sound := array(), true
	for _, item := range given {
		name := typeName(item.text)
		if name == "" {
			return nil
		}
		names.items, sound = append(names.items, str(name)), sound && item.is('"') && name == item.text
	}
	switch names = uniqueStrings(names); {
	case len(given) == 0:
		return nil
	case sound && len(names.items) == len(given):
		return value
	case len(names.items) == 1:
		return names.items[0]
	}
	return names
}

func uniqueStrings(value *node) *node {
	seen := map[string]bool{}
	unique := slices.DeleteFunc(slices.Clone(value.items), func(item *node) bool {
		if !item.is('"') || seen[item.text] {
			return true
		}
		seen[item.text] = true
		return false
	})
	if len(unique) < len(value.items) {
		return array(unique...)
	}
	return keepIf(value, value.is('['))
}

// number also takes one that was written as a string.
func number(value *node, sound func(float64) bool) *node {
	if value.is('"') {
		value, _ = parse([]byte(value.text)) // nil if it is no number
	}
	if !value.is('0') {
		return nil
	}
	f, err := strconv.ParseFloat(value.text, 64)
	return keepIf(value, err == nil && sound(f))
}

func anchorName(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789-.") == ""
}
