package qq_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"magpie/internal/app"
	"magpie/internal/onebot"
	. "magpie/internal/onebot/onebottest"
	"magpie/internal/tool"
	"magpie/internal/tools/qq"
)

func TestToolsReachOnlyAllowedChats(t *testing.T) {
	w := serve(t, "QQ_ALLOW_MODERATION=yes")
	w.write("data/files/a.png", png)
	for _, name := range []string{"qq_get_group_members", "qq_get_group_messages", "qq_send_group_message", "qq_send_image", "qq_send_file", "qq_set_group_whole_ban", "qq_search_messages"} {
		contains(t, w.fail(tool.Denied, name, `{"group_id":%d,"message":"x","path":"a.png","query":"x"}`, OtherGroup), "qq.reach")
	}
	w.fail(tool.Denied, "qq_set_group_ban", `{"group_id":%d,"user_id":%d,"duration":60}`, OtherGroup, Member)
	for _, name := range []string{"qq_get_private_messages", "qq_send_private_message", "qq_send_file"} {
		w.fail(tool.Denied, name, `{"user_id":%d,"message":"x","path":"a.png"}`, Stranger)
	}
	w.fail(tool.Denied, "qq_recall_message", `{"message_id":%d}`, w.chat(OtherGroup, "elsewhere").MessageID)
	equal(t, w.call("qq_list_friends", "")["out_of_reach"], "1")
	equal(t, w.call("qq_list_groups", "")["total"], "1")
	equal(t, w.call("qq_get_group_members", `{"group_id":%d}`, Group)["total"], "3")
	equal(t, len(w.Sent())+len(w.search("elsewhere")), "0")

	w.call("qq_set_group_ban", `{"group_id":%d,"user_id":%d,"duration":"60"}`, Group, Member)
	equal(t, string(w.Calls("set_group_ban")[0].Params), `{"duration":60,"group_id":700000001,"user_id":3000000003}`)
	w.call("qq_set_group_whole_ban", `{"group_id":%d,"enable":false}`, Group)
	contains(t, string(w.Calls("set_group_whole_ban")[0].Params), `"enable":false`)
}

func TestModerationIsOffByDefault(t *testing.T) {
	w := serve(t)
	contains(t, w.fail(tool.Disabled, "qq_set_group_ban", ""), "qq.allow_moderation")
	w.fail(tool.Disabled, "qq_set_group_whole_ban", "")
	w.fail(tool.Denied, "qq_recall_message", `{"message_id":%d}`, w.chat(Group, "a member's").MessageID)
	own := w.call("qq_send_group_message", `{"group_id":%d,"message":"oops"}`, Group)
	equal(t, w.search("oops"), "[oops]")
	w.call("qq_recall_message", `{"message_id":%.0f}`, own["message_id"])
	equal(t, w.search("oops"), "[]")
	equal(t, len(w.Calls("delete_msg")), "1")
}

func TestMessagesAreParsedAndSplit(t *testing.T) {
	w := serve(t)
	for message, want := range map[string]string{
		`"[CQ:at,qq=3000000003] **hi**\n[CQ:face,id=14]"`:                            "[CQ:at,qq=3000000003] hi\n[CQ:face,id=14]",
		`[{"type":"at","data":{"qq":12,"x":1}},{"type":"text","data":{"text":"a"}}]`: "[CQ:at,qq=12]a",
		`"[1, 2]"`:           "&#91;1, 2&#93;",
		`"{\"type\":\"x\"}"`: `{"type":"x"}`,
		`"[]"`:               "&#91;&#93;",
	} {
		w.call("qq_send_group_message", `{"group_id":%d,"message":%s}`, Group, message)
		equal(t, w.Sent()[len(w.Sent())-1].Message.CQ(), want)
	}
	long := w.call("qq_send_group_message", `{"group_id":%d,"message":"[CQ:at,qq=12]%s"}`, Group, strings.Repeat("一句话。", 1000))
	equal(t, len(long["message_ids"].([]any)), "3")
	w.fail(tool.TooLarge, "qq_send_group_message", `{"group_id":%d,"message":%q}`, Group, strings.Repeat("字", 5001))
	w.fail(tool.Invalid, "qq_send_group_message", `{"group_id":%d,"message":"[CQ:at,qq=小明]"}`, Group)
	w.SetAway(true)
	w.reach(onebot.Unreachable).fail(qq.RequestFailed, "qq_send_group_message", `{"group_id":%d,"message":"x"}`, Group)
}

func TestNoSegmentGetsPastTheSandboxOrTheGuard(t *testing.T) {
	w := serve(t)
	private := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a private address was fetched") }))
	defer private.Close()
	w.write("data/files/a.png", png)
	w.write("outside.png", png)
	outside := filepath.Join(w.home, "outside.png")
	if err := os.Symlink(outside, filepath.Join(w.home, "data/files/link.png")); err != nil {
		t.Fatal(err)
	}
	for _, source := range []string{outside, "file://" + outside, "FILE://" + outside, "../../outside.png", "link.png", "../magpie.db", private.URL, " " + strings.ToUpper(private.URL), "base64://" + outside, ""} {
		for _, form := range []string{
			`"[CQ:image,file=%s]"`, `"[CQ:record,path=%s]"`, `"[CQ:video,url=%s]"`, `"[CQ:file,file=%s]"`, `"[CQ:music,type=custom,image=%s]"`,
			`[{"type":"node","data":{"content":[{"type":"image","data":{"file":"%s"}}]}}]`,
		} {
			if result := w.run("qq_send_group_message", `{"group_id":%d,"message":%s}`, Group, fmt.Sprintf(form, source)); result.Err == nil || result.Err.Code == tool.Internal {
				t.Errorf(form+" gave %s", source, result.Content[0].Text)
			}
		}
	}
	equal(t, len(w.Calls("send_group_msg")), "0")
	w.call("qq_send_group_message", `{"group_id":%d,"message":"[CQ:video,file=a.png,thumb=%s,path=%[2]s]"}`, Group, outside)
	equal(t, w.Sent()[0].Message[0].Data, fmt.Sprint(onebot.Data{"file": onebot.Inline([]byte(png))}))
}

func TestSearch(t *testing.T) {
	w := serve(t)
	recalled := w.chat(Group, "明天开会 recalled")
	for _, text := range []string{"明天开会", "Meeting 100% 明天", "a_b", "axb"} {
		w.chat(Group, text)
	}
	w.recall(recalled)
	w.Post(recalled)
	w.chat(Group, "last")
	w.await("the archive", func() bool { return len(w.search("last")) == 1 })
	for query, want := range map[string]string{"开会": "[明天开会]", "明天 meeting": "[Meeting 100% 明天]", "%": "[Meeting 100% 明天]", "a_b": "[a_b]", "' OR 1": "[]"} {
		equal(t, w.search(query), want)
	}
	first := w.page("qq_get_incoming_messages", `{"count":2}`)
	equal(t, append(first.texts(), w.page("qq_get_incoming_messages", `{"count":1,"before":%d}`, first.NextBefore).texts()...), "[last axb a_b]")

	if err := w.app.Store.PruneQQ(t.Context(), time.Now().Add(time.Second), time.Time{}, 10); err != nil {
		t.Fatal(err)
	}
	equal(t, w.search("开会"), "[]")
}

func TestQQMCPServerVariablesAloneReachEveryChat(t *testing.T) {
	t.Parallel()
	w := prepare(t, Forward, "ONEBOT_WS_URL=", "QQ_BOT=", "QQ_ALLOWED_SENDERS=", "QQ_ALLOWED_GROUPS=", "QQ_MCP_ACCESS_TOKEN=owner-token")
	w.env["NAPCAT_BASE_URL"] = w.HTTPURL()
	alone := w.start(app.Serve)
	equal(t, alone.call("qq_list_groups", "")["total"], "2")
	alone.call("qq_send_private_message", `{"user_id":%d,"message":"x"}`, Stranger)
	alone.fail(tool.Disabled, "qq_wait_inbox", "")
	alone.stop()

	w.env["QQ_ALLOWED_SENDERS"] = Owner.String()
	equal(t, w.start(app.Serve).call("qq_list_groups", "")["total"], "0")
}

func TestStatusOverHTTPIsCurrent(t *testing.T) {
	t.Parallel()
	w := prepare(t, HTTP, "ONEBOT_LISTEN=").start(app.Serve).reach(onebot.Online)
	w.SetOnline(false)
	w.reach(onebot.LoggedOut).SetOnline(true)
	w.call("qq_list_groups", "")
	probes := len(w.Calls("get_status"))
	w.call("qq_get_bot_status", "")
	w.await("a probe", func() bool { return len(w.Calls("get_status")) > probes })
	w.SetAway(true)
	contains(t, w.reach(onebot.Unreachable).fail(qq.RequestFailed, "qq_get_bot_status", ""), "NapCat is running")
}

func TestSendGivesUpWhenTheLinkGoes(t *testing.T) {
	t.Parallel()
	w := prepare(t, Forward)
	w.write("config.yaml", "qq: {pace: 1h}")
	w = w.start(app.Serve).reach(onebot.Online)
	w.call("qq_send_group_message", `{"group_id":%d,"message":"first"}`, Group)
	go func() {
		w.await("the second", func() bool { queued, _ := w.app.QQ().Queued(t.Context()); return queued == 1 })
		w.SetAway(true)
	}()
	contains(t, w.fail(qq.RequestFailed, "qq_send_group_message", `{"group_id":%d,"message":"second"}`, Group), "unreachable")
	equal(t, w.call("qq_status", "")["queued_sends"], "0")
}
