package gateway

import (
	"bytes"
	"encoding/json/jsontext"

	"magpie/internal/gateway/schema"
	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

// tidy removes from a list's entry the members that MCP defines and that have the wrong type or
// are null. The official SDKs refuse a whole list for one, and that list is every upstream's.
func tidy(kind listKind, entry jsontext.Value) jsontext.Value {
	if !entry.IsValid() { // half a surrogate pair, from a description that was cut, stops Python's parser
		entry = entry.Clone()
		_ = entry.Format(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // Parse has admitted it so
	}
	entry = withoutMisfits(entry)
	if mcpwire.Get(entry, "name") == nil { // required of resources too
		entry = mcpwire.Edit(entry, mcpwire.Set{Name: "name", Value: mcpwire.Get(entry, kind.key)})
	}
	return entry
}

func withoutMisfits(object jsontext.Value) jsontext.Value {
	var changes []mcpwire.Set
	for name, value := range mcpwire.Members(object) {
		if fitted := fit(string(name), value); len(fitted) != len(value) {
			changes = append(changes, mcpwire.Set{Name: string(name), Value: fitted})
		}
	}
	if changes == nil {
		return object
	}
	return mcpwire.Edit(object, changes...)
}

// fit returns a member's value, or as much of it as is of the right type.
func fit(name string, value jsontext.Value) jsontext.Value {
	kind, ok := value.Kind(), true
	if name != "inputSchema" && tooDeep(value) {
		return nil
	}
	switch name {
	case "name", "title", "description", "mimeType", "src", "theme", "taskSupport", "lastModified":
		ok = kind == '"'
	case "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint", "required":
		ok = kind == 't' || kind == 'f'
	case "size", "priority":
		ok = kind == '0'
	case "audience", "sizes":
		ok = kind == '[' && tool.Unmarshal(value, new([]string)) == nil
	case "_meta":
		ok = kind == '{'
	case "annotations", "execution":
		if ok = kind == '{'; ok {
			value = withoutMisfits(value)
		}
	case "arguments":
		return fitEach(value, "name")
	case "icons":
		return fitEach(value, "src")
	}
	if !ok {
		return nil
	}
	return value
}

// tooDeep reports nesting that clients' parsers may refuse.
func tooDeep(value jsontext.Value) bool {
	dec := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true))
	for dec.StackDepth() <= schema.MaxDepth {
		if _, err := dec.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// fitEach keeps the objects of a list that have a key.
func fitEach(list jsontext.Value, key string) jsontext.Value {
	var items, kept []jsontext.Value
	if list.Kind() != '[' || tool.Unmarshal(list, &items) != nil {
		return nil
	}
	for _, item := range items {
		if mcpwire.Get(item, key).Kind() == '"' {
			kept = append(kept, withoutMisfits(item))
		}
	}
	return mcpwire.JSON(kept)
}
