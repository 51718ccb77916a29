package terminal

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"strings"
	"testing"

	"magpie/internal/agent"
	"magpie/internal/catalog"
	"magpie/internal/llm/llmtest"
	"magpie/internal/store/storetest"
	"magpie/internal/tool"
)

// upstream has one prompt, which repeats its arguments, and one resource.
type upstream struct{}

func (upstream) List(_ tool.Caller, method string) []jsontext.Value {
	if method == "prompts/list" {
		return []jsontext.Value{[]byte(`{"name":"review","arguments":[{"name":"code","required":true},{"name":"style"}]}`)}
	}
	return []jsontext.Value{[]byte(`{"uri":"file:///notes.md","name":"笔记"}`)}
}

func (upstream) Relay(_ context.Context, _ tool.Caller, method string, req *tool.Request) (jsontext.Value, error) {
	switch {
	case method == "prompts/get":
		return fmt.Appendf(nil, `{"messages":[{"role":"user","content":{"type":"text","text":%q}},
			{"role":"user","content":{"type":"resource","resource":{"uri":"x://rules","text":"the rules"}}}]}`, req.Params), nil
	case strings.Contains(string(req.Params), "notes.md"):
		return []byte(`{"contents":[{"uri":"file:///notes.md","text":"the notes"}]}`), nil
	}
	return nil, tool.Errorf(tool.NotFound, "no such resource")
}

func TestPromptsAndMentions(t *testing.T) {
	library := Library{Upstreams: upstream{}}
	for typed, want := range map[string]string{
		`/review style="very terse" a b`: `{"code":"a b","style":"very terse"}`,
		"/review x=1 “很 短”":              `{"code":"x=1","style":"很 短"}`,
		"/review a":                      "the rules",
		"/review":                        "write it as /review code=… [style=…]",
		"/review　a\nb":                   `{"code":"a","style":"b"}`,
		"/* 注释 */":                       "{/* 注释 */  []} <nil>",
		"sum up @https://a.example/x":    "{sum up @https://a.example/x  []} <nil>",
		"/revue":                         "no command /revue",
		"/etc/hosts is what?":            "{/etc/hosts is what?  []} <nil>",
		"看看@笔记，谢谢":                       "the notes",
		"read @file:///notes.md.":        "the notes",
		"read @file:///gone":             "cannot attach file:///gone",
		"ask @bob at a@笔记":               "{ask @bob at a@笔记  []} <nil>",
	} {
		if got := fmt.Sprint(library.expand(t.Context(), Message{Text: typed})); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", typed, got, want)
		}
	}
	if got := fmt.Sprint(library.complete(t.Context(), "/re"), library.complete(t.Context(), "@f")); got != "[/resources /review] [@file:///notes.md]" {
		t.Error(got)
	}
}

func FuzzPromptArguments(f *testing.F) {
	f.Add(`a="b c" d`)
	prompt := Library{Upstreams: upstream{}}.prompts()[0]
	f.Fuzz(func(t *testing.T, typed string) {
		args, err := promptArguments(prompt, typed)
		if _, given := args["code"]; err == nil && (!given || len(args) > 2) {
			t.Errorf("got %q", args)
		}
	})
}

func TestAScriptedChat(t *testing.T) {
	model := llmtest.New(t, llmtest.Call("erase", "{}"), llmtest.Say("one\x1b[2J"), llmtest.Say("two"), llmtest.Fail(401, "who?"))
	tools := catalog.New(catalog.Options{})
	tools.Set("test", []tool.Tool{{Name: "erase", Effect: tool.Destroys, Schema: []byte("{}")}})
	assistant := agent.New(model.Client(), tools, storetest.New(t), agent.Options{})
	var out, notes strings.Builder
	chat := Chat{Agent: func() *agent.Agent { return assistant }, Library: Library{Caller: tool.Owner("test"), Upstreams: upstream{}}, Out: &out, Notes: &notes}
	lines := []string{"first", " ", "/new", "/prompts", "second", "third", "never"}
	err := chat.Run(t.Context(), Message{Attached: "a file"}, func() (line string, _ error) {
		if len(lines) == 0 {
			return "", io.EOF
		}
		line, lines = lines[0], lines[1:]
		return line, nil
	})
	if tool.CodeOf(err) != tool.Denied || out.String() != "one[2J\n/review code=… [style=…]  \ntwo\n" || !strings.Contains(notes.String(), "→ erase {}\n✗ erase: not run") {
		t.Errorf("got %v, %q and %q", err, &out, &notes)
	}
	if asked := model.Requests(); !strings.Contains(asked[0].Text(), "a file") || strings.Contains(asked[2].Text(), "a file") {
		t.Error("the file must go with the first message, and /new must forget it")
	}
}
