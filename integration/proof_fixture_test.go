//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"magpie/internal/llm/llmtest"
	"magpie/internal/onebot"
	"magpie/internal/onebot/onebottest"
	"magpie/internal/testenv"
)

func proofEmbed(w http.ResponseWriter, r *http.Request) {
	var request struct{ Input []string }
	_ = json.NewDecoder(r.Body).Decode(&request) // no input gives no vectors
	var data []any
	for i, text := range request.Input {
		data = append(data, map[string]any{"index": i, "embedding": []int{1, len(text) % 7, len(text) % 5, 0}})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
}

// At a release, run this with MAGPIE_FIXTURE set to the version. That keeps the database in
// internal/store/testdata, where a test opens those of all versions.
func TestProofWriteADatabaseOfThisVersion(t *testing.T) {
	t.Parallel()
	napcat, embedder := watchedNapCat(t), httptest.NewServer(http.HandlerFunc(proofEmbed))
	defer embedder.Close()
	model := llmtest.New(t, llmtest.Call("get_time", "{}"), llmtest.Say("还早呢"))
	h := proofNewHome(t, testenv.Magpie(t), fmt.Sprintf(`
llm: {base_url: %q, model: any}
qq: {url: %q, token: %s, allowed_senders: [%d], pace: 0}
services: {knowledge: {embedding: {enabled: true, base_url: %q, model: four}}}`,
		model.URL, napcat.WSURL(), onebottest.Token, onebottest.Owner, embedder.URL))
	h.check(h.command("chat", "--conversation", "kept", "-p", "几点了").Run())
	token, err := h.command("token").Output()
	h.check(err)

	s := h.serve(strings.TrimSpace(string(token)))
	s.read(http.PostForm(s.url+"/signin", url.Values{"token": {s.token}}))
	s.must("kb_remember", `{"content":"小明的生日是3月14日","tags":"家人"}`, `"doc_id":1`)
	s.must("kb_remember", `{"content":"小明的生日是3月15日","replaces":1}`, "")
	s.must("kb_add", `{"source":"rules.md","scope":"public","content":"# 社团规则\n\n每周六在东门集合。Members are running late."}`, "")
	s.must("kb_add", `{"source":"gone","content":"作废的通知"}`, "")
	s.must("kb_reindex", "{}", "")
	s.must("kb_delete", `{"key":"gone"}`, "")
	s.must("kb_remember", `{"content":"王喆对花生过敏","scope":"user:qq:42","expires":"2099-01-01"}`, "")
	onebottest.Await(t, "the vectors", func() bool {
		return strings.Contains(s.must("kb_stats", `{"scope":"*"}`, ""), `"embedded_chunks":3`)
	})
	s.must("reminder_set", `{"message":"交房租","at":"2099-01-01T09:00","repeat":"monthly"}`, "")

	napcat.AwaitLink()
	h.check(h.command("call", "qq_allow_group", "group_id="+onebottest.Group.String()).Run())
	napcat.Say(onebottest.Owner, "在吗")
	s.must("qq_wait_inbox", "{}", "在吗")
	s.must("qq_send", `{"message":"在的"}`, "sent")
	napcat.Say(onebottest.Stranger, "你是谁")
	napcat.Post(napcat.Compose(onebot.GroupChat(onebottest.Group), onebottest.Member, onebot.Text("中午吃什么")))
	napcat.Say(onebottest.Owner, "还没处理的消息")
	awaitText := func(name, args, want string) {
		onebottest.Await(t, want, func() bool { return strings.Contains(s.must(name, args, ""), want) })
	}
	awaitText("qq_search_messages", `{"query":"吃什么"}`, "中午")
	awaitText("qq_status", "{}", `"waiting"`)
	napcat.SetAway(true)
	awaitText("qq_status", "{}", "unreachable")
	s.must("qq_send", `{"message":"还没发出的回复"}`, "queued")
	s.stop(os.Interrupt)

	kept := filepath.Join(h.dir, "kept.db")
	if version := os.Getenv("MAGPIE_FIXTURE"); version != "" {
		kept = filepath.Join(testenv.Root(t), "internal", "store", "testdata", version+".db")
	}
	h.check(h.command("storage", "backup", kept).Run())
}
