package schema

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"pgregory.net/rapid"
)

func withProperty(schema string) string { return `{"type":"object","properties":{"a":` + schema + `}}` }

var repairs = map[string][2]string{
	"absent":             {``, `{"type":"object","properties":{}}`},
	"null":               {`null`, `{"type":"object","properties":{}}`},
	"PHP's empty object": {`{"type":"object","properties":[],"required":null}`, `{"type":"object","properties":{}}`},
	"sent as a string":   {`"{\"type\":\"object\",\"properties\":{}}"`, `{"type":"object","properties":{}}`},
	"nullable root":      {`{"type":["object","null"],"properties":{}}`, `{"type":"object","properties":{}}`},
	"repeated key":       {`{"type":"x","type":"object","properties":{}}`, `{"type":"object","properties":{}}`},
	"Python's types":     {withProperty(`{"type":["Float","str"]}`), withProperty(`{"type":["number","string"]}`)},
	"unknown type":       {withProperty(`{"type":"any","x-own":1}`), withProperty(`{"x-own":1}`)},
	"bare type":          {withProperty(`"int"`), withProperty(`{"type":"integer"}`)},
	"boolean schema":     {withProperty(`true`), withProperty(`{}`)},
	"array, no items":    {withProperty(`{"type":"array"}`), withProperty(`{"type":"array","items":{}}`)},
	"tuple":              {withProperty(`{"type":"array","items":[{"type":"number"}]}`), withProperty(`{"type":"array","items":{},"prefixItems":[{"type":"number"}]}`)},
	"draft 4 bound":      {withProperty(`{"minimum":0,"exclusiveMinimum":true}`), withProperty(`{"exclusiveMinimum":0}`)},
	"quoted and null":    {withProperty(`{"maximum":"9007199254740993","description":null,"minLength":-1}`), withProperty(`{"maximum":9007199254740993}`)},
	"dangling reference": {withProperty(`{"$ref":"#/$defs/gone","title":"甲"}`), withProperty(`{"title":"甲"}`)},
	"outside reference":  {withProperty(`{"$ref":"https://example.com/s.json"}`), withProperty(`{}`)},
	"draft 3 required":   {withProperty(`{"required":true}`), `{"type":"object","properties":{"a":{}},"required":["a"]}`},
	"undeclared":         {`{"type":"object","properties":{},"required":["a","a"]}`, `{"type":"object","properties":{"a":{}},"required":["a"]}`},
	"root reference": {
		`{"$ref":"#/$defs/In","$defs":{"In":{"properties":{"a":{}},"required":["a"]}}}`,
		`{"$defs":{"In":{"properties":{"a":{}},"required":["a"]}},"type":"object","properties":{"a":{}},"required":["a"]}`,
	},
	"root union": {
		`{"type":"object","oneOf":[{"properties":{"op":{"const":1},"x":{}},"required":["op","x"]},{"properties":{"op":{"const":2}},"required":["op"]}]}`,
		`{"type":"object","properties":{"op":{"anyOf":[{"const":1},{"const":2}]},"x":{}},"required":["op"]}`,
	},
}

func TestRepairs(t *testing.T) {
	for name, test := range repairs {
		got, notes, err := Input([]byte(test[0]))
		if err != nil || string(got) != test[1] || len(notes) == 0 {
			t.Errorf("%s: got %s, %q, %v\nwant %s", name, got, notes, err, test[1])
		}
	}
}

func TestSoundSchemaIsUntouched(t *testing.T) {
	raw := `{ "$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "additionalProperties": false,
		"$defs": {"a/b": {"$anchor": "here", "properties": {"next": {"$ref": "#/$defs/a~1b"}}}},
		"properties": {"type": {"$ref": "#here"}, "required": {"type": ["string", "null"], "default": {"type": 1}},
			"items": {"type": "integer", "x-mcp-header": "Items", "maximum": 18446744073709551615}}}`
	if got, notes, err := Input([]byte(raw)); string(got) != raw || notes != nil || err != nil {
		t.Errorf("got %s, %q, %v", got, notes, err)
	}
}

func TestReasonsToDrop(t *testing.T) {
	for raw, want := range map[string]string{
		`{"type":"string"}`: `its type is "string"`,
		`42`:                "not a JSON object",
		`{"type":`:          "not JSON",
		strings.Repeat(`{"not":`, 5000) + "{}" + strings.Repeat("}", 5000): "nested",
		`{"title":"` + strings.Repeat("x", MaxBytes) + `"}`:                "the limit is",
	} {
		if _, _, err := Input([]byte(raw)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: got %v, want %q", raw, err, want)
		}
	}
}

func TestOutput(t *testing.T) {
	for raw, kept := range map[string]bool{
		`{"type":"object"}`:                    true,
		withProperty(`{"type":"array"}`):       true,
		`{"type":"array"}`:                     false,
		`null`:                                 false,
		withProperty(`{"$ref":"#/$defs/out"}`): false,
	} {
		if got := Output([]byte(raw)); (string(got) == raw) != kept || !kept && got != nil {
			t.Errorf("%s became %s", raw, got)
		}
	}
}

// mendedIsFinal returns the mended schema, having checked that it needs no further repair.
func mendedIsFinal(t interface{ Fatalf(string, ...any) }, raw []byte) []byte {
	got, _, err := Input(raw)
	if err != nil || len(got) > MaxBytes {
		return nil
	}
	if again, notes, err := Input(got); err != nil || notes != nil || !got.IsValid() {
		t.Fatalf("%s became %s and then %s: %q, %v", raw, got, again, notes, err)
	}
	return got
}

func TestAnySchemaBecomesOneThatALibraryReads(t *testing.T) {
	keys := rapid.SampledFrom(strings.Fields(`type properties required items prefixItems anyOf allOf oneOf not enum $ref $defs
		minimum exclusiveMinimum minLength title uniqueItems additionalProperties dependentRequired a b`))
	leaves := rapid.SampledFrom([]any{nil, true, false, 1, -1.5, "a", "array", "object", "int", "7", "#", "#/$defs/a", "#/anyOf/0"})
	var value func(depth int) *rapid.Generator[any]
	value = func(depth int) *rapid.Generator[any] {
		if depth == 0 {
			return leaves
		}
		inner := value(depth - 1)
		return rapid.OneOf(leaves, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(keys, inner, 0, 4).AsAny())
	}
	rapid.Check(t, func(t *rapid.T) {
		raw, _ := json.Marshal(rapid.MapOfN(keys, value(3), 0, 5).Draw(t, "schema"))
		if got := mendedIsFinal(t, raw); got != nil {
			if err := json.Unmarshal(got, new(jsonschema.Schema)); err != nil {
				t.Fatalf("%s became %s: %v", raw, got, err)
			}
		}
	})
}

func FuzzInput(f *testing.F) {
	for _, test := range repairs {
		f.Add([]byte(test[0]))
	}
	f.Fuzz(func(t *testing.T, raw []byte) { mendedIsFinal(t, raw) })
}
