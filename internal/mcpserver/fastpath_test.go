package mcpserver_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"magpie/internal/mcpserver"
	. "magpie/internal/mcpserver/mcptest"
)

// bothPaths returns a check that a tools/call gets the same bytes with the fast path and without.
func bothPaths(t *testing.T) func(fail func(string, ...any), params string) {
	fast := newFixture().owner(t)
	slow := newFixture().with(mcpserver.Settings{NoFastPath: true}).owner(t)
	return func(fail func(string, ...any), params string) {
		for range 2 { // the second time, stateless metadata has been vetted
			fast.Start("tools/call", params)
			slow.Start("tools/call", params)
			if a, b := fast.Frame(), slow.Frame(); !bytes.Equal(a, b) {
				fail("%s\nfast: %s\nslow: %s", params, a, b)
			}
		}
	}
}

func TestFastPathAnswersAsTheSDKPathDoes(t *testing.T) {
	check := bothPaths(t)
	object := func(members ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(members), 0, 5), func(m []string) string { return strings.Join(m, ",") })
	}
	const p = `"io.modelcontextprotocol/`
	meta := object(p+`protocolVersion":"2026-07-28"`, p+`protocolVersion":"2026-07-28",`+p+`clientCapabilities":{}`, p+`protocolVersion":"2025-06-18"`,
		p+`protocolVersion":"2099-01-01"`, p+`protocolVersion":7`, p+`clientCapabilities":3`, p+`clientCapabilities":{"sampling":{}}`, p+`clientInfo":{"name":1}`,
		p+`clientInfo":{"name":"a","version":"1"}`, p+`logLevel":"info"`, `"progressToken":1`, `"magpie/user":"qq:1"`, `"magpie/group":5`)
	rest := object(`"name":"echo"`, `"name":"kb_search"`, `"name":"off"`, `"name":"nope"`, `"name":null`, `"name":1`, `"Name":"echo"`, `"n\u0061me":"echo"`,
		`"arguments":{"text":"你好\ud83d"}`, `"arguments":{"text":12345678901234567890}`, `"arguments":null`, `"arguments":[1]`, `"arguments":"{}"`,
		`"_meta":null`, `"_meta":1`, `"_meta":{}`, `"requestState":1`, `"task":{}`, Meta("{}"))
	rapid.Check(t, func(t *rapid.T) {
		members := []string{`"name":"echo"`, rest.Draw(t, "members")}
		if rapid.Bool().Draw(t, "meta") {
			members = append(members, `"_meta":{`+meta.Draw(t, "_meta")+`}`)
		}
		check(t.Fatalf, "{"+strings.ReplaceAll(strings.Trim(strings.Join(members, ","), ","), ",,", ",")+"}")
	})
}

func FuzzFastPath(f *testing.F) {
	f.Add(`{"name":"echo","arguments":{"text":"a"},"_meta":{"progressToken":1}}`)
	f.Add(`{"name":"kb_search",` + Meta(`{"roots":{}}`) + `}`)
	f.Fuzz(func(t *testing.T, params string) {
		// A number beyond float64 in _meta is refused by the SDK alone.
		if json.Unmarshal([]byte(params), new(any)) != nil || strings.ContainsAny(params, "\r\n") || strings.Contains(params, "wait") || strings.Contains(params, "ask") {
			t.Skip()
		}
		bothPaths(t)(t.Fatalf, params)
	})
}
