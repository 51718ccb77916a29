package app_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"magpie/internal/agent"
	"magpie/internal/app"
	"magpie/internal/config"
	"magpie/internal/llm/llmtest"
	"magpie/internal/onebot/onebottest"
	"magpie/internal/tool"
)

// assistant is a running magpie, for the tests that need real memory or a real QQ bridge.
type assistant struct {
	*app.App
	t *testing.T
}

func startAssistant(t *testing.T, mode app.Mode, settings string, args ...any) assistant {
	file := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(file, fmt.Appendf(nil, settings, args...), 0o600); err != nil {
		t.Fatal(err)
	}
	a, err := app.New(config.Source{File: file}, mode, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan error)
	go func() {
		stopped <- a.Run(t.Context(), func(ctx context.Context) error {
			<-ctx.Done()
			return nil
		})
	}()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	return assistant{a, t}
}

func (a assistant) use(caller tool.Caller, name string, args map[string]any) (out map[string]any) {
	a.t.Helper()
	if err := agent.Use(a.t.Context(), a.Catalog, caller, name, args, &out); err != nil {
		a.t.Fatal(err)
	}
	return out
}

func (a assistant) memories(scope string) string {
	return fmt.Sprint(a.use(tool.Owner("test"), "kb_list", map[string]any{"scope": scope})["documents"])
}

func TestOnlyMemoriesThatMatchWellAreRecalled(t *testing.T) {
	model := llmtest.New(t, llmtest.Say("ok"))
	a, owner := startAssistant(t, app.Chat, "llm: {base_url: %q, model: m}", model.URL), tool.Owner("test")
	for fact, scope := range map[string]string{"小明的生日是3月14日": "owner", "小区的快递柜在东门": "owner", "小明的生日礼物是秘密": "user:qq:7"} {
		a.use(owner, "kb_remember", map[string]any{"content": fact, "scope": scope})
	}
	if _, err := a.Assistant().Turn(t.Context(), agent.Input{Conversation: "c", Caller: owner, Text: "小明的生日是什么时候？"}); err != nil {
		t.Fatal(err)
	}
	if got := model.Requests()[0].Last().Text; !strings.Contains(got, "3月14日") || strings.Contains(got, "快递") || strings.Contains(got, "秘密") {
		t.Error(got)
	}
}

func TestAFrontEndLearnsWithItsOwnModel(t *testing.T) {
	a, owner := startAssistant(t, app.Chat, "{}"), tool.Owner("test")
	ann, _ := owner.For("qq:1", "")
	inGroup, _ := owner.For("qq:1", "qq:9")
	old := a.use(ann, "kb_remember", map[string]any{"content": "Ann lives in Beijing"})["doc_id"]
	note := a.use(ann, "kb_add", map[string]any{"source": "notes.md", "content": "A packing list"})["doc_id"]
	others := a.use(owner, "kb_remember", map[string]any{"content": "The owner moved house", "scope": "public"})["doc_id"]

	const said = "By the way, I moved to Shanghai last week."
	prompt := a.use(ann, "learn_prompt", map[string]any{"user_message": said, "reply": "Nice!", "prompt": "Mine: {conversation} End."})["prompt"].(string)
	if !strings.HasPrefix(prompt, "Mine: <conversation>\nUser: "+said) || !strings.Contains(prompt, fmt.Sprint(old, ": Ann lives in Beijing")) ||
		strings.Contains(prompt, "packing") || strings.Contains(prompt, "owner moved") {
		t.Error(prompt)
	}
	for skipped, args := range map[*tool.Caller]map[string]any{&ann: {"user_message": "hi"}, &inGroup: {"user_message": said}} {
		if got := a.use(*skipped, "learn_prompt", args); got["prompt"] != "" {
			t.Errorf("not skipped: %v", got)
		}
	}

	a.use(ann, "learn_save", map[string]any{"answer": fmt.Sprintf("- Ann lives in Shanghai [replaces %v, %v, %v, 999]\n- Ann has a cat", old, note, others)})
	got := a.memories("user:qq:1")
	if strings.Contains(got, "Beijing") || strings.Count(got, "auto-learned") != 2 || !strings.Contains(got, "packing") || !strings.Contains(a.memories("public"), "moved") {
		t.Error(got)
	}
	if strings.Contains(a.memories("owner"), "Ann") {
		t.Error("it reached the owner's scope")
	}
}

func TestLearningFromQQGoesToEachSpeakersScope(t *testing.T) {
	model := llmtest.Func(t, func(r llmtest.Request) llmtest.Reply {
		switch {
		case r.Model != "cheap":
			return llmtest.Say("好的")
		case strings.Contains(r.Text(), "爬山"):
			return llmtest.Say("- 群里周六爬山")
		}
		return llmtest.Say("- 主人对花生过敏")
	})
	nap := onebottest.New(t)
	a := startAssistant(t, app.Serve, `
llm: {base_url: %q, model: m}
qq: {url: %q, token: %q, pace: 0, allowed_senders: [%d], allowed_groups: [%d]}
agent: {kind: builtin, auto_learn: {enabled: true, model: cheap, min_message_chars: 5, learn_in_group: true}}`,
		model.URL, nap.WSURL(), onebottest.Token, onebottest.Owner, onebottest.Group)
	nap.AwaitLink()
	nap.Say(onebottest.Owner, "我对花生过敏")
	onebottest.Await(t, "the owner's fact", func() bool { return strings.Contains(a.memories("owner"), "花生") })
	nap.Mention(onebottest.Group, onebottest.Member, "我们周六去爬山")
	onebottest.Await(t, "the group's fact", func() bool { return strings.Contains(a.memories("group:qq:"+onebottest.Group.String()), "爬山") })
	if got := a.memories("owner"); strings.Contains(got, "爬山") {
		t.Error(got)
	}
}

func TestAReminderIsSetInQQAndArrivesThere(t *testing.T) {
	model := llmtest.New(t, llmtest.Call("reminder_set", `{"message":"**喝水**","in_minutes":0.001}`), llmtest.Say("好的"))
	nap := onebottest.New(t)
	startAssistant(t, app.Serve, "llm: {base_url: %q, model: m}\nqq: {url: %q, token: %q, pace: 0, allowed_senders: [%d, %d]}\nagent: {kind: builtin}",
		model.URL, nap.WSURL(), onebottest.Token, onebottest.Member, onebottest.Owner)
	nap.AwaitLink()
	nap.Say(onebottest.Owner, "提醒我喝水")
	sent := nap.AwaitSent(2)
	if got := sent[0].Message.String() + sent[1].Message.String(); !strings.Contains(got, "⏰ **喝水**") || sent[0].Chat.ID != onebottest.Owner || sent[1].Chat.ID != onebottest.Owner {
		t.Errorf("sent %+v", sent)
	}
}

func TestAFileForTheOwnerGoesUnaskedToWhoeverWantedIt(t *testing.T) {
	nap := onebottest.New(t)
	model := llmtest.Func(t, func(r llmtest.Request) llmtest.Reply {
		if !strings.HasSuffix(r.Last().Text, "发给我") {
			return llmtest.Say("好的")
		}
		nap.Say(onebottest.Member, "在吗")
		nap.AwaitSent(1)
		return llmtest.Call("qq_send_file", `{"path":"base64://aGk=","name":"a.txt"}`)
	})
	startAssistant(t, app.Serve, "llm: {base_url: %q, model: m}\nqq: {url: %q, token: %q, pace: 0, allowed_senders: [%d, %d]}\nagent: {kind: builtin}",
		model.URL, nap.WSURL(), onebottest.Token, onebottest.Member, onebottest.Owner)
	nap.AwaitLink()
	nap.Say(onebottest.Owner, "发给我")
	if sent := nap.AwaitSent(2)[1]; sent.Chat.ID != onebottest.Owner || sent.Message.String() != "[file: a.txt]" {
		t.Errorf("sent %+v", sent)
	}
}

func TestDSHsAddressSelectsItUnlessTheKindIsGiven(t *testing.T) {
	t.Setenv("DSH_API_URL", "http://127.0.0.1:1/?token=abcdef")
	for settings, want := range map[string]string{"{}": "dsh", "agent: {kind: inbox}": "inbox"} {
		if got := startAssistant(t, app.OneShot, "%s", settings).Config().Agent.Kind; got != want {
			t.Errorf("%s: kind %s", settings, got)
		}
	}
}
