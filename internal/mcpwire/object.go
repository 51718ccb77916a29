package mcpwire

import (
	"bytes"
	"encoding/binary"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"iter"
	"slices"
	"strings"
)

// Object is a JSON object to be written.
type Object = map[string]any

// JSON encodes a value whose type cannot fail to encode. Raw values in it must be ones that [Parse] admits.
func JSON(v any) jsontext.Value {
	encoded, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))
	if err != nil {
		panic(err)
	}
	return encoded
}

// Quote returns text as a JSON string.
func Quote(text string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(make([]byte, 0, len(text)+2), text) // invalid UTF-8 is replaced
	return quoted
}

// Text returns the content of a JSON string, and "" for anything else.
func Text(value jsontext.Value) string {
	if value.Kind() != '"' {
		return ""
	}
	return string(unquote(value))
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // invalid UTF-8 is replaced
	return text
}

// Members visits the members of an object, and nothing in any other value. It skips over values
// without checking them, several times faster than a decoder, so object must be valid JSON.
func Members(object jsontext.Value) iter.Seq2[[]byte, jsontext.Value] {
	return func(yield func([]byte, jsontext.Value) bool) {
		if object.Kind() != '{' {
			return
		}
		rest := object[bytes.IndexByte(object, '{')+1:]
		for {
			var name, value []byte
			if name, rest = cutValue(rest); len(name) == 0 {
				return
			}
			if value, rest = cutValue(rest); !yield(unquote(name), value) {
				return
			}
		}
	}
}

// cutValue returns the next name or value, which is empty at the end of the object.
func cutValue(data []byte) (value, rest []byte) {
	for len(data) > 0 && (data[0] <= ' ' || data[0] == ',' || data[0] == ':') {
		data = data[1:]
	}
	depth := 0
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			i = closingQuote(data, i)
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == '}' || c == ',' || c == ':' || c <= ' '):
			return data[:i:i], data[i:]
		case c == '}' || c == ']':
			depth--
		}
	}
	return data, nil
}

func closingQuote(data []byte, open int) int {
	for at := open; ; {
		next := bytes.IndexByte(data[at+1:], '"')
		if next < 0 {
			return len(data)
		}
		at += 1 + next
		slashes := 0
		for data[at-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return at
		}
		// A text that is itself JSON has too many quotes to stop at each, so pass over them in words.
		for end := min(at+512, len(data)-9); at < end; at += 8 {
			escaped := matches(data[at:], '\\') &^ matches(data[at-1:], '\\')
			if matches(data[at+1:], '"')&^escaped != 0 {
				break
			}
		}
	}
}

// matches has a bit set for each of the first eight bytes that is c.
func matches(data []byte, c byte) uint64 {
	const ones, low = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	word := binary.LittleEndian.Uint64(data) ^ ones*uint64(c)
	return ^(word&low + low | word | low)
}

// Get follows a path of names through valid JSON, and returns nil where it leads nowhere.
// Of repeated names the last counts, as in most decoders.
func Get(value jsontext.Value, path ...string) jsontext.Value {
	for _, step := range path {
		var found jsontext.Value
		for name, member := range Members(value) {
			if string(name) == step {
				found = member
			}
		}
		value = found
	}
	return value
}

// Set is a change to an object. A nil Value removes the member.
type Set struct {
	Name  string
	Value jsontext.Value
}

// Edit returns a copy of a valid object, or of an empty one, with changes made. It removes every
// spelling of a changed name, since a Go upstream would obey a smuggled "Name" as well as "name".
func Edit(object jsontext.Value, changes ...Set) jsontext.Value {
	size := len(object) + 2
	for _, change := range changes {
		size += len(change.Name) + len(change.Value) + len(`"":,`)
	}
	edited := append(make([]byte, 0, size), '{')
	add := func(name []byte, value jsontext.Value) {
		if len(edited) > 1 {
			edited = append(edited, ',')
		}
		edited, _ = jsontext.AppendQuote(edited, name)
		edited = append(append(edited, ':'), value...)
	}
	for _, change := range changes {
		if change.Value != nil {
			add([]byte(change.Name), change.Value)
		}
	}
	for name, value := range Members(object) {
		if !slices.ContainsFunc(changes, func(c Set) bool { return strings.EqualFold(c.Name, string(name)) }) {
			add(name, value)
		}
	}
	return append(edited, '}')
}
