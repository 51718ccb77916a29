package wake

import (
	"net/http"
	"strings"
	"testing"

	"magpie/internal/secret"
	"magpie/internal/tool"
	"magpie/internal/wake/dshtest"
)

func dshAt(url, fallback string) *DSHAPI {
	return NewDSHAPI(&http.Client{}, DSHOptions{URL: secret.String(url), Titles: []string{"上号", "QQ"}, SessionID: fallback})
}

func TestDSHInBothForms(t *testing.T) {
	t.Parallel()
	for _, token := range []string{"", "login-token"} {
		fake := dshtest.New(t, token, dshtest.Session{ID: "other", Title: "Fix the build", Running: true})
		r := newRig(t)
		folder := r.folder()
		r.start(DSH{API: dshAt(fake.URL, ""), Store: r.Store, Folder: folder})

		r.say(ann, "/compact 你好")
		r.hear(ann, "no DSH session", "消息已保留")
		fake.Add(dshtest.Session{ID: "old", Title: "上号"}, dshtest.Session{ID: "idle", Title: "qq bot"}, dshtest.Session{ID: "helper", Title: "QQ", Origin: "subagent"})
		got := <-fake.Prompts
		if got.Session != "idle" || !strings.HasSuffix(got.Text, "\n/compact 你好") || !strings.Contains(got.Text, "reply_to=1") || !strings.Contains(got.Text, folder.outbox()) {
			t.Errorf("got %+v", got)
		}
		r.awaitFile(folder.Root.Dir(), "inbox/0000000001.json")
		r.settled()

		r.say(ann, "/stop")
		if r.hear(ann, "已停止"); fake.Running("idle") {
			t.Error("not cancelled")
		}
		r.say(ann, "/new")
		r.say(ann, "again")
		if r.hear(ann, "新对话"); (<-fake.Prompts).Session != "created" {
			t.Error("the old session was woken")
		}
		r.settled()
	}
}

func TestDSHFallsBackAndExplains(t *testing.T) {
	t.Parallel()
	fake := dshtest.New(t, "login-token")
	if id, err := dshAt(fake.URL, "given").Session(t.Context()); id != "given" {
		t.Errorf("got %q, %v", id, err)
	}
	_, err := dshAt(fake.URL+"-stale", "given").Session(t.Context())
	if tool.CodeOf(err) != tool.Denied || strings.Contains(err.Error(), "login-token") {
		t.Errorf("got %v", err)
	}
}

func TestAPromptThatDSHMayHaveTakenIsNotRepeated(t *testing.T) {
	t.Parallel()
	fake := dshtest.New(t, "", dshtest.Session{ID: "s", Title: "QQ"})
	fake.HangUp.Store(true)
	r := newRig(t)
	r.start(DSH{API: dshAt(fake.URL, ""), Store: r.Store})
	r.say(ann, "pay the bill")
	r.hear(ann, "did not confirm")
	if r.settled(); len(fake.Prompts) != 1 {
		t.Errorf("%d prompts", len(fake.Prompts))
	}
}
