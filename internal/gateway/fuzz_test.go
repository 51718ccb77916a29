package gateway

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"magpie/internal/mcpwire"
)

// FuzzUpstreamOutput checks that whatever is taken from an upstream's line is fit to send on.
func FuzzUpstreamOutput(f *testing.F) {
	f.Add([]byte(`Loading{"jsonrpc":"2.0","id":1,"result":{"name":"a","description":null,"icons":[{"src":1}],"arguments":[{"name":"b","required":"no"}]}}`))
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"result":{"name":"\ud83d","inputSchema":{"type":"object"},"content":[ ],"structuredContent":{"a":1,"a":2}}}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		var m mcpwire.Message
		if responses := salvage(line); responses != nil {
			m, _ = mcpwire.Parse(responses[0])
		}
		if m.Result.Kind() != '{' {
			return
		}
		result, _ := (&mount{upstream: new(upstream)}).toolResult(m.Result)
		outputs := [][]byte{m.Frame().Bytes(), result.Wire(), readAs(m.Result, "", "a")}
		if keyOf(toolList, m.Result) != "" {
			entry := tidy(listKinds[toolList], m.Result)
			checked, _, _ := checkTool(entry)
			outputs = append(outputs, entry, mcpwire.Edit(checked.Definition))
		}
		for _, output := range outputs {
			if !json.Valid(output) || !utf8.Valid(output) {
				t.Fatalf("%q gave %q", line, output)
			}
		}
	})
}
