package llm_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"magpie/internal/llm"
	"magpie/internal/llm/llmtest"
	"magpie/internal/tool"
)

func TestChatStreamsTextAndCalls(t *testing.T) {
	const long = "今天北京晴，最高气温二十三度，适合出门散步。"
	model := llmtest.New(t, llmtest.Say(long).And("a", `{"city":"北京","days":3}`).And("b", ""))
	var pieces []string
	reply, err := model.Client().Chat(t.Context(), llm.Request{
		Messages: []llm.Message{{Role: llm.User, Text: "hi"}},
		OnText:   func(s string) { pieces = append(pieces, s) },
	})
	if err != nil || reply.Text != long || len(pieces) < 2 || strings.Join(pieces, "") != long {
		t.Fatalf("got %+v, %q, %v", reply, pieces, err)
	}
	if got := fmt.Sprint(reply.Calls[0].Args, reply.Calls[1].Args); got != `{"city":"北京","days":3}{}` {
		t.Errorf("arguments %s", got)
	}
}

func TestRequestBody(t *testing.T) {
	tools := []tool.Tool{{Name: "a", Schema: []byte(`{"type":"object"}`)}}
	history := func(reasoning string) []llm.Message {
		return []llm.Message{
			{Role: llm.User, Text: "look", Images: []tool.Block{tool.Image("image/png", []byte("x"))}},
			{Role: llm.Assistant, Text: " "},
			{Role: llm.Assistant, Reasoning: reasoning, Calls: []llm.Call{{ID: "1", Name: "a", Args: `{"x`, Extra: []byte(`{"sig":1}`)}}},
			{Role: llm.Tool, CallID: "1", Text: "broken"},
			{Role: llm.Assistant, Text: "sorry"},
		}
	}
	for _, c := range []struct {
		model, reasoning string
		tools            []tool.Tool
		echoes           int
	}{{"gpt", "", tools, 0}, {"any", "hm", tools, 2}, {"deepseek-chat", "", tools, 2}, {"deepseek-chat", "hm", nil, 0}} {
		model := llmtest.New(t, llmtest.Say("ok"))
		client := llm.New(&http.Client{}, llm.Options{BaseURL: model.URL + "/chat/completions/", Model: c.model, APIKey: "key", Extra: map[string]any{"enable_thinking": false}})
		if _, err := client.Chat(t.Context(), llm.Request{Messages: history(c.reasoning), Tools: c.tools}); err != nil {
			t.Fatal(err)
		}
		req := model.Requests()[0]
		body := string(req.Body)
		if n := strings.Count(body, "reasoning_content"); n != c.echoes || len(req.Messages) != 4 || req.Header.Get("Authorization") != "Bearer key" {
			t.Errorf("%s: %d echoes in %s", c.model, n, body)
		}
		for _, want := range []string{`"stream":true`, `"enable_thinking":false`, `"extra_content":{"sig":1}`, `"arguments":"{}"`, "data:image/png;base64,eA=="} {
			if !strings.Contains(body, want) {
				t.Errorf("no %s in %s", want, body)
			}
		}
	}
}

func TestAnyTextMakesAValidRequest(t *testing.T) {
	model := llmtest.New(t, llmtest.Say("ok"))
	if _, err := model.Client().Ask(t.Context(), "a\xff\"\x00\n喜鹊"); err != nil {
		t.Fatal(err)
	}
	if req := model.Requests()[0]; !utf8.Valid(req.Body) || req.Last().Text != "a\ufffd\"\x00\n喜鹊" {
		t.Errorf("got %q", req.Body)
	}
}

func TestFailuresSayWhatToDo(t *testing.T) {
	busy := llmtest.Fail(429, "slow down")
	for _, c := range []struct {
		script []llmtest.Reply
		code   tool.Code
		want   string
	}{
		{[]llmtest.Reply{llmtest.Fail(401, "bad key sk-123456789")}, tool.Denied, "bad key ***); check llm.api_key"},
		{[]llmtest.Reply{llmtest.Fail(400, "This model's maximum context length is 8192")}, tool.TooLarge, "llm.context_tokens"},
		{[]llmtest.Reply{llmtest.Fail(404, "no such model")}, tool.Invalid, "llm.model"},
		{[]llmtest.Reply{busy, busy, busy, llmtest.Say("too late")}, tool.RateLimited, "slow down"},
		{[]llmtest.Reply{busy, llmtest.Fail(503, ""), llmtest.Say("at last")}, "", "at last"},
	} {
		client := llm.New(&http.Client{}, llm.Options{BaseURL: llmtest.New(t, c.script...).URL, Model: "m", APIKey: "sk-123456789"})
		answer, err := client.Ask(t.Context(), "hi")
		if tool.CodeOf(err) != c.code || !strings.Contains(fmt.Sprint(answer, err), c.want) {
			t.Errorf("got %q, %v; want %s with %q", answer, err, c.code, c.want)
		}
	}
}

func TestKeepAlivesDoNotHideAStall(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for tick := time.Tick(time.Millisecond); http.NewResponseController(w).Flush() == nil; <-tick {
			fmt.Fprint(w, ": keep-alive\n\ndata: {\"choices\":[{\"delta\":{}}]}\n\n")
		}
	}))
	defer server.Close()
	_, err := llm.New(server.Client(), llm.Options{BaseURL: server.URL, Model: "m", Timeout: 30 * time.Millisecond}).Ask(t.Context(), "hi")
	if tool.CodeOf(err) != tool.Timeout {
		t.Errorf("got %v", err)
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	model := llmtest.Func(t, func(llmtest.Request) llmtest.Reply {
		cancel()
		return llmtest.Reply{Stall: true}
	})
	if _, err := model.Client().Ask(ctx, "hi"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestUnopenedThoughtsAreHeldBackFromTheSecondReply(t *testing.T) {
	reply := llmtest.Say("let me think about that for a while</think>yes")
	client := llmtest.New(t, reply, reply).Client()
	if answer, err := client.Ask(t.Context(), "hi"); answer != "yes" {
		t.Fatalf("got %q, %v", answer, err)
	}
	var shown string
	_, err := client.Chat(t.Context(), llm.Request{Messages: []llm.Message{{Role: llm.User, Text: "hi"}}, OnText: func(s string) { shown += s }})
	if shown != "yes" {
		t.Errorf("shown %q, %v", shown, err)
	}
}
