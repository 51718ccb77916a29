package llm

import (
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"magpie/internal/tool"
)

func deltas(all ...string) string {
	var stream strings.Builder
	for _, d := range all {
		stream.WriteString(`data: {"choices":[{"delta":` + d + "}]}\n\n")
	}
	return stream.String()
}

func calls(all ...string) (stream string) {
	for _, call := range all {
		stream += deltas(`{"tool_calls":[` + call + `]}`)
	}
	return stream
}

// pieces is a whole stream of one call, with its arguments in these pieces.
func pieces(all ...string) (stream string) {
	for _, piece := range all {
		stream += calls(`{"index":0,"id":"2","function":{"name":"b","arguments":` + strconv.Quote(piece) + `}}`)
	}
	return stream + done
}

func finish(reason string) string {
	return `data: {"choices":[{"delta":{},"finish_reason":"` + reason + "\"}]}\n\n"
}

const done = "data: [DONE]\n\n"

func assemble(stream string) (Reply, error) {
	a := assembler{alive: func() {}}
	err := a.read(strings.NewReader(stream))
	return a.reply(), err
}

func TestStreamQuirks(t *testing.T) {
	const signature = `{"google":{"thought_signature":"abc"}}`
	const callA = `{"id":"1","function":{"name":"a","arguments":"{}"}}`
	called := func(calls ...Call) Reply { return Reply{Calls: calls} }
	said := func(text string) Reply { return Reply{Text: text} }
	a, b := Call{ID: "1", Name: "a", Args: "{}"}, Call{ID: "2", Name: "b", Args: `{"x":1}`}
	signed := Call{ID: "1", Name: "a", Args: "{}", Extra: []byte(signature)}
	for name, c := range map[string]struct {
		stream string
		want   Reply
	}{
		"interleaved calls": {calls(`{"index":0,"id":"1","function":{"name":"a"}}`, `{"index":1,"id":"2","function":{"name":"b","arguments":"{\"x\""}}`,
			`{"index":0,"function":{"arguments":"{}"}}`, `{"index":1,"function":{"arguments":":1}"}}`) + done, called(a, b)},
		"no index":             {calls(callA, `{"id":"2","function":{"name":"b","arguments":"{\"x\""}}`, `{"function":{"arguments":":1}"}}`) + done, called(a, b)},
		"index 0 for all":      {calls(`{"index":0,"id":"1","function":{"name":"a"}}`, `{"index":0,"id":"2","function":{"name":"b","arguments":"{\"x\":1}"}}`) + done, called(a, b)},
		"empty id and name":    {calls(`{"index":0,"id":"2","function":{"name":"b","arguments":"{\"x\""}}`, `{"index":0,"id":"","type":"","function":{"name":"","arguments":":1}"}}`) + done, called(b)},
		"repeated id and name": {calls(`{"id":"2","function":{"name":"b","arguments":"{\"x\""}}`, `{"id":"2","function":{"name":"b","arguments":":1}"}}`) + done, called(b)},
		"arguments sent again": {pieces(`{"x"`, `:1}`, `{"x":1}`), called(b)},
		"cumulative arguments": {pieces(`{`, `{"x"`, `{"x":1}`), called(b)},
		"placeholders":         {pieces(`{}`, `{"x"`, `:1}`, `{}`), called(b)},
		"only like a repeat":   {pieces(`{"x":`, `{"x":1}`, `}`), called(Call{ID: "2", Name: "b", Args: `{"x":{"x":1}}`})},
		"content in parts": {deltas(`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]}]}`,
			`{"content":[{"type":"text","text":"你"}]}`, `{"content":"好"}`) + done, said("你好")},
		"remark beside an answer": {`data: {"message":"Success"}` + "\n\n" + deltas(`{"content":"hi"}`) + done, said("hi")},
		"ping, empty error, float usage": {"event: ping\ndata: ping\n\n" + deltas(`{"content":"hi"}`) +
			`data: {"error":{},"usage":{"total_tokens":7.0}}` + "\n\n" + done, Reply{Text: "hi", Tokens: 7}},
		"stop with calls":      {calls(callA) + finish("stop"), called(a)},
		"signature after":      {calls(callA, `{"extra_content":`+signature+`}`) + done, called(signed)},
		"signature before":     {calls(`{"extra_content":`+signature+`}`, callA) + done, called(signed)},
		"signature, own index": {calls(`{"index":0,"id":"1","function":{"name":"a"}}`, `{"index":1,"extra_content":`+signature+`}`) + done, called(signed)},
		"signature outside":    {calls(callA) + deltas(`{"extra_content":`+signature+`}`) + done, called(signed)},
		"empty arguments":      {calls(`{"id":"1","function":{"name":"a","arguments":""}}`) + done, called(a)},
		"null arguments":       {calls(`{"id":"1","function":{"name":"a","arguments":null}}`) + done, called(a)},
		"object arguments":     {calls(`{"id":"2","function":{"name":"b","arguments":{"x":1}}}`) + done, called(b)},
		"broken arguments":     {calls(`{"id":"1","function":{"name":"a","arguments":"{\"x"}}`) + done, called(Call{ID: "1", Name: "a", Args: `{"x`})},
		"cut before arguments": {calls(`{"id":"1","function":{"name":"a"}}`) + finish("length"), Reply{Calls: []Call{{ID: "1", Name: "a"}}, Truncated: true}},
		"reasoning":            {deltas(`{"reasoning_content":"hm","content":null}`, `{"reasoning":"x"}`, `{"content":"好"}`) + done, Reply{Text: "好", Reasoning: "hm"}},
		"think across chunks":  {deltas(`{"content":"<thi"}`, `{"content":"nk>hm</th"}`, `{"content":"ink>\n\n好"}`) + done, said("好")},
		"lone end of think":    {deltas(`{"content":"hm</"}`, `{"content":"think>好"}`) + done, said("好")},
		"empty choices, null delta, usage in a choice": {"data: {\"choices\":[]}\n\n: keep-alive\n\n" + deltas(`null`, `{"content":"hi"}`) +
			`data: {"choices":[{"finish_reason":"stop","usage":{"total_tokens":7}}],"error":null}` + "\n\n", Reply{Text: "hi", Tokens: 7}},
		"BOM, CRLF and no space": {"\ufeffdata:{\"choices\":[{\"delta\":{\"content\":\"hi\"}}]}\r\n\r\ndata:[DONE]\r\n", said("hi")},
		"not streamed":           {"{\n  \"choices\": [{\"message\": {\"content\": \"hi\"}}]\n}", said("hi")},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := assemble(c.stream)
			c.want.Role = Assistant
			if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
				t.Errorf("error %v, (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestCallsWithoutIDsGetDistinctOnes(t *testing.T) {
	got, _ := assemble(calls(`{"id":"","function":{"name":"a","arguments":"{}"}}`, `{"id":"","function":{"name":"a","arguments":"{}"}}`) + done)
	if len(got.Calls) != 2 || got.Calls[0].ID == "" || got.Calls[0].ID == got.Calls[1].ID {
		t.Errorf("got %+v", got.Calls)
	}
}

func TestEncryptedReasoningGoesBackWithItsCalls(t *testing.T) {
	const sealed = `{"type":"reasoning.encrypted","data":"abc"}`
	reply, _ := assemble(deltas(`{"reasoning_details":[{"type":"reasoning.text","text":"hm"},`+sealed+`]}`) + pieces("{}"))
	body, err := New(nil, Options{}).encode(Request{Messages: []Message{reply.Message}})
	if !strings.Contains(string(body), `"reasoning_details":[`+sealed+`]`) {
		t.Errorf("sent %s, %v", body, err)
	}
}

func TestBadStreams(t *testing.T) {
	for want, stream := range map[string]string{
		"broke off":      deltas(`{"content":"half"}`),
		"cannot be read": "data: {oops\n\n",
		"overloaded":     `data: {"error":{"message":"overloaded"}}` + "\n\n",
		"content filter": deltas(`{"content":"half"}`) + finish("content_filter") + done,
		"off (error)":    deltas(`{"content":"half"}`) + finish("error") + done,
		"令牌已过期":          `{"code":401,"msg":"令牌已过期","success":false}`,
		"no balance":     `data: {"choices":null,"base_resp":{"status_code":1008,"status_msg":"no balance"}}` + "\n\n",
		"the cause":      `data: {"error":{"message":"Provider returned error","metadata":{"raw":"the cause"}}}` + "\n\n",
		"inappropriate":  deltas(`{"content":"half"}`) + "event: error\ndata: {\"message\":\"inappropriate\"}\n\n" + done,
		"would not end":  strings.Repeat(deltas(`{"content":"`+strings.Repeat("la", 50_000)+`"}`), 50),
	} {
		if _, err := assemble(stream); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnswer(t *testing.T) {
	for content, want := range map[string]string{
		"a <think>x</think>b":              "a b",
		"<think>never closed":              "",
		"<think>x</think>a</think>b":       "ab",
		"the <think> tag":                  "the <think> tag",
		"use `<think>` and `</think>`, ok": "use `<think>` and `</think>`, ok",
		"1 < 2 <":                          "1 < 2 <",
	} {
		if got := Answer(content); got != want {
			t.Errorf("Answer(%q) = %q, want %q", content, got, want)
		}
	}
}

func TestThoughtsNeverShowHoweverChunksAreCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		answer := rapid.StringMatching(`[a<>/ ]{0,12}`).Draw(t, "answer")
		doubtful := rapid.Bool().Draw(t, "doubtful")
		content := "secret</think>" + answer
		if !doubtful {
			content = rapid.SampledFrom([]string{"<think>secret</think>", "<thought>secret</thought>"}).Draw(t, "thoughts") + answer
		}
		var shown string
		f := thinkFilter{emit: func(s string) { shown += s }, doubtful: doubtful}
		for content != "" {
			n := rapid.IntRange(1, len(content)).Draw(t, "cut")
			f.write(content[:n])
			content = content[n:]
		}
		if got := f.end(); got != strings.TrimSpace(answer) || strings.TrimSpace(shown) != got {
			t.Fatalf("answer %q, shown %q", got, shown)
		}
	})
}

func FuzzStream(f *testing.F) {
	f.Add(deltas(`{"content":"a<think>b</think>"}`) + calls(`{"id":"1","function":{"name":"a","arguments":"{"},"extra_content":{}}`) + done)
	f.Fuzz(func(t *testing.T, stream string) {
		reply, err := assemble(stream)
		if err != nil {
			return
		}
		for _, call := range reply.Calls {
			if call.ID == "" || call.Name == "" {
				t.Errorf("incomplete call %+v", call)
			}
		}
		if _, err := tool.Marshal(reply.Text); err != nil {
			t.Error(err)
		}
	})
}
