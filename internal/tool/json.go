package tool

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"sync"
)

// Marshal encodes compact JSON with sorted map keys. Invalid UTF-8 is replaced, not refused.
func Marshal(v any) (jsontext.Value, error) {
	return json.Marshal(v, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
}

// mustMarshal is for values whose types cannot fail to encode.
func mustMarshal(v any) jsontext.Value {
	encoded, err := Marshal(v)
	if err != nil {
		panic(err)
	}
	return encoded
}

// lenient admits repeated keys, and the lone surrogates that JavaScript writes when it cuts a string.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Unmarshal decodes JSON from outside.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v, lenient) }

// Unquote returns the content of a valid JSON string, in the same memory if it has no escapes.
func Unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // invalid UTF-8 is replaced
	return text
}

// decoder reads from a Buffer, which jsontext does without copying.
type decoder struct {
	jsontext.Decoder
	source bytes.Buffer
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// EachMember checks a JSON object from outside and visits its members in order, until it finds
// a fault. The values are slices of object.
func EachMember(object []byte, visit func(name []byte, value jsontext.Value)) error {
	dec := decoders.Get().(*decoder)
	defer decoders.Put(dec)
	dec.source = *bytes.NewBuffer(object)
	dec.Reset(&dec.source, lenient)
	next := func() (jsontext.Value, error) {
		value, err := dec.ReadValue()
		end := int(dec.InputOffset())
		return object[end-len(value) : end : end], err
	}
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return fmt.Errorf("it starts with %.40q", object)
	}
	for dec.PeekKind() != '}' {
		name, err := next()
		if err != nil {
			return err
		}
		value, err := next()
		if err != nil {
			return err
		}
		visit(Unquote(name), value)
	}
	_, _ = dec.ReadToken() // the closing brace, already seen
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("more follows its end")
	}
	return nil
}
