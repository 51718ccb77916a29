package tool

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"slices"

	"github.com/go-faster/jx"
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

// Unmarshal decodes JSON from outside, where lone surrogates and repeated keys do occur.
func Unmarshal(data []byte, v any) error {
	return json.Unmarshal(data, v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// EachMember checks a JSON object as [Unmarshal] would, and visits its members in order until it
// finds a fault. The values are slices of object. It uses jx, which checks Chinese text three
// times as fast as jsontext does.
func EachMember(object []byte, visit func(name []byte, value jsontext.Value)) error {
	if jsontext.Value(object).Kind() != '{' {
		return fmt.Errorf("it starts with %.40q", object)
	}
	dec := jx.GetDecoder()
	defer jx.PutDecoder(dec)
	dec.ResetBytes(object)
	err := dec.ObjBytes(func(dec *jx.Decoder, name []byte) error {
		value, err := dec.Raw()
		if err == nil {
			visit(name, slices.Clip(jsontext.Value(value)))
		}
		return err
	})
	if err == nil && dec.Skip() == io.EOF { //nolint:errorlint // a wrapped one is a second value, cut short
		return nil
	}
	return cmp.Or(Unmarshal(object, new(struct{})), err) // the same fault, in plainer words
}
