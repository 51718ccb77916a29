package hosts_test

import (
	"fmt"
	"strings"
	"testing"

	"magpie/internal/hosts"
	"magpie/internal/tool"
)

func TestMisfits(t *testing.T) {
	for properties, want := range map[string]string{
		`"type":{"type":"string"},"oneOf":{"type":"string"}`: "",
		`"context":{"type":"string"}`:                        `AstrBot's native client cannot pass an argument named "context"`,
		`"城市":{"type":"string"}`:                             "Anthropic",
		`"n":{"type":["integer","null"]}`:                    `Gemini's API may refuse its schema's use of a list of types`,
	} {
		found := hosts.Misfits([]tool.Tool{{Name: "up_t", Server: "up", Schema: []byte(`{"type":"object","properties":{` + properties + `}}`)}})
		if (len(found) == 0) != (want == "") || !strings.Contains(fmt.Sprint(found), want) {
			t.Errorf("%s: got %v, want %q", properties, found, want)
		}
	}
	many := make([]tool.Tool, 129)
	many[0].Name = strings.Repeat("n", 51)
	if found := hosts.Misfits(many); len(found) != 2 {
		t.Errorf("got %v", found)
	}
}
