package console

import (
	"fmt"
	"testing"

	"magpie/internal/tool"
)

func TestFormsSeeThroughGeneratedSchemas(t *testing.T) {
	const defs = `{"State":{"type":"string","enum":["open","closed"]},"Loop":{"$ref":"#/$defs/Loop"},
		"Filter":{"type":"object","properties":{"by":{"$ref":"#/$defs/Filter"},"at":{}}}}`
	for property, want := range map[string]string{
		`{"$ref":"#/$defs/State","default":"open"}`:                                        "string [open closed] false open",
		`{"anyOf":[{"$ref":"#/$defs/State"},{"type":"null"}],"default":null}`:              "string [open closed] false ",
		`{"allOf":[{"$ref":"#/$defs/Filter"}]}`:                                            `object [] false {"at": …, "by": …}`,
		`{"anyOf":[{"type":"array","items":{"type":"string"}},{"type":"null"}]}`:           "array [] true ",
		`{"type":"array","items":{"$ref":"#/$defs/State"}}`:                                "array [] true ",
		`{"anyOf":[{"type":"string","const":"a"},{"type":"string","const":"b"}]}`:          "string [a b] false ",
		`{"anyOf":[{"type":"string","const":"auto"},{"type":"integer"}],"default":3}`:      " [] false 3",
		`{"type":["integer","null"],"enum":[1,2,null]}`:                                    "integer [1 2] false ",
		`{"type":"array","items":[{"type":"string"},{"type":"number"}],"default":["a",1]}`: `array [] false ["a",1]`,
		`{"$ref":"#/$defs/Loop"}`:                                                          " [] false ",
		`true`:                                                                             " [] false ",
	} {
		f := fieldsOf(tool.Tool{Schema: fmt.Appendf(nil, `{"$defs":%s,"properties":{"x":%s}}`, defs, property)})[0]
		if got := fmt.Sprintf("%s %v %v %s", f.Type, f.Enum, f.Words, f.Hint); got != want {
			t.Errorf("%s: got %q, want %q", property, got, want)
		}
	}
}
