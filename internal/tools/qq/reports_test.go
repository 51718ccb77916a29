package qq_test

// These are things that have gone wrong for users of NapCat and other OneBot bots.

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"magpie/internal/app"
	"magpie/internal/bridge"
	"magpie/internal/llm/llmtest"
	"magpie/internal/onebot"
	. "magpie/internal/onebot/onebottest"
	"magpie/internal/tool"
	"magpie/internal/tools/qq"
)

const png = "\x89PNG\r\n\x1a\n and so on"

func TestSendThatTimesOutIsUnknownAndNotRepeated(t *testing.T) {
	w := serve(t)
	w.Handle("send_private_msg", func(_ Call, normal func() (any, error)) (any, error) {
		_, _ = normal()
		return nil, ErrSendTimeout
	})
	w.Say(Owner, "hi")
	w.receive(1)
	contains(t, w.fail(tool.Unknown, "qq_send", `{"message":"once"}`), "outcome unknown")
	w.fail(tool.Unknown, "qq_send_private_message", `{"user_id":%d,"message":"once more"}`, Owner)
	w.stop()
	w.Handle("send_private_msg", nil)
	w = w.start(app.Serve)
	w.call("qq_send", `{"message":"next"}`)
	equal(t, len(w.Sent()), "3")
	w.because("send_unknown")
}

func TestPagingEndsAtTheOldestMessage(t *testing.T) {
	w := serve(t)
	oldest := w.chat(Group, "0")
	for i := 1; i < 6; i++ {
		w.chat(Group, fmt.Sprint(i))
	}
	var pages [][]string
	for next, more := int64(0), true; more; more = next != 0 {
		p := w.page("qq_get_group_messages", `{"group_id":"%d","count":2,"start_message_seq":%d}`, Group, next)
		pages, next = append(pages, p.texts()), p.Next
	}
	equal(t, pages, "[[4 5] [2 3] [0 1]]")
	equal(t, w.page("qq_get_group_messages", `{"group_id":%d,"start_message_seq":%d}`, Group, oldest.MessageID).texts(), "[]")
	equal(t, w.page("qq_get_group_messages", `{"group_id":%d,"start_message_seq":%d,"reverse_order":false,"count":2}`, Group, oldest.MessageID).texts(), "[1 2]")
	equal(t, w.page("qq_get_private_messages", `{"user_id":%d}`, Owner).texts(), "[]")
}

func TestGeneratedCQCodesStayText(t *testing.T) {
	const codes = "[CQ:at,qq=all][CQ:image,file=file:///notes.txt]"
	w := serve(t)
	w.model.Add(llmtest.Say(codes))
	w.Mention(Group, Member, "repeat it")
	w.AwaitSent(1)
	w.Say(Owner, "repeat it")
	w.receive(1)
	w.call("qq_send", `{"message":%q}`, codes)
	for _, sent := range w.Sent() {
		if last := sent.Message[len(sent.Message)-1]; last.Type != "text" || last.Data["text"] != codes {
			t.Errorf("sent %#v", sent.Message)
		}
	}
}

func TestTempSessionStaysPrivate(t *testing.T) {
	w := serve(t)
	e := w.Compose(onebot.PrivateChat(Owner), Owner, At(Bot), onebot.Text(" a secret"))
	e.SubType, e.GroupID = "group", Group
	w.Post(e)
	w.receive(1)
	w.call("qq_send", `{"message":"kept"}`)
	equal(t, w.Sent()[0].Chat, onebot.PrivateChat(Owner).String())
	equal(t, len(w.model.Requests()), "0")
	equal(t, w.page("qq_search_messages", `{"query":"secret","group_id":%d}`, Group).texts(), "[]")
}

func TestLocalFilesGoAsBytes(t *testing.T) {
	w := serve(t)
	w.write("data/files/图 1.png", png)
	w.call("qq_send_image", `{"path":"图 1.png","group_id":%d}`, Group)
	w.call("qq_send_file", `{"path":"图 1.png","user_id":%d,"name":"../a/b.png"}`, Owner)
	w.call("qq_send_group_message", `{"group_id":%d,"message":"[CQ:image,file=file://%s/data/files/图 1.png]"}`, Group, w.home)
	for _, sent := range w.AwaitSent(3) {
		equal(t, sent.Message[0].Data["file"], onebot.Inline([]byte(png)))
	}
	equal(t, w.Sent()[1].Message[0].Data["name"], "b.png")
}

func TestHugeVideoIsRefusedFirst(t *testing.T) {
	w := serve(t)
	w.write("data/files/big.mp4", "")
	if err := os.Truncate(filepath.Join(w.home, "data/files/big.mp4"), 40<<20); err != nil {
		t.Fatal(err)
	}
	contains(t, w.fail(tool.TooLarge, "qq_send_file", `{"path":"big.mp4","group_id":%d}`, Group), "32 MiB")
	contains(t, w.fail(tool.TooLarge, "qq_send_group_message", `{"message":"[CQ:video,file=big.mp4]","group_id":%d}`, Group), "32 MiB")
	equal(t, len(w.Calls("upload_group_file"))+len(w.Calls("send_group_msg")), "0")
}

func TestWrongTokenIsSaid(t *testing.T) {
	t.Parallel()
	w := prepare(t, Forward, "NAPCAT_ACCESS_TOKEN=not-the-token").start(app.Stdio)
	equal(t, w.call("qq_status", "")["state"], "token_refused")
	contains(t, w.fail(qq.AuthFailed, "qq_list_groups", ""), "NAPCAT_ACCESS_TOKEN")
	w.fail(qq.AuthFailed, "qq_get_bot_status", "")
}

func TestLoggedOutIsNotUnreachable(t *testing.T) {
	w := serve(t)
	w.SetOnline(false)
	contains(t, fmt.Sprint(w.reach(onebot.LoggedOut).call("qq_poll_inbox", "")), "link to NapCat is up", "logged out")
	equal(t, w.call("qq_get_bot_status", "")["online"], "false")
	w.Remember(w.Compose(onebot.PrivateChat(Owner), Owner, onebot.Text("meanwhile")))
	w.SetOnline(true)
	equal(t, w.receive(1), "[meanwhile]")
}

func TestOnlyRealActionsKeepTheLinkAlive(t *testing.T) {
	w := serve(t)
	w.drain()
	for _, call := range w.Calls("") {
		if !onebot.Allowed(call.Action) {
			t.Errorf("NapCat was sent %q", call.Action)
		}
	}
	equal(t, len(w.Calls("get_status")) > 0, "true")
}

func TestTypingWakesNothing(t *testing.T) {
	w := serve(t)
	w.Post(onebot.Event{SelfID: Bot, PostType: "notice", NoticeType: "notify", SubType: "input_status", UserID: Owner})
	equal(t, w.observe(), fmt.Sprint(outcome{}))
}

func TestQuoteThatHangsIsLeftOut(t *testing.T) {
	w := serve(t)
	w.Handle("get_msg", w.Hang)
	w.Post(w.Compose(onebot.PrivateChat(Owner), Owner, onebot.Reply(77), onebot.Text("this one")))
	w.Say(Owner, "later")
	equal(t, w.receive(2), "[this one\n\n[quote: not available; it may have been recalled] later]")
}

func TestOwnMessagesAreRecordedAndNotAnswered(t *testing.T) {
	w := serve(t, "QQ_ALLOWED_SENDERS="+Owner.String()+","+Bot.String())
	w.Post(w.Compose(onebot.PrivateChat(Owner), Bot, onebot.Text("a")))
	asMessage := w.Compose(onebot.GroupChat(Group), Bot, At(Bot))
	asMessage.PostType = "message"
	w.Post(asMessage)
	got := w.observe()
	contains(t, got.kept, "a", "@")
	got.kept = ""
	equal(t, got, fmt.Sprint(outcome{}))
}

func TestGroupJoinedByNoOneStaysSilentUntilAllowed(t *testing.T) {
	w := serve(t, "QQ_ALLOWED_GROUPS=")
	for _, joined := range []onebot.Event{{SubType: "invite"}, {SubType: "invite", OperatorID: Stranger}, {SubType: "approve", OperatorID: Owner}} {
		joined.SelfID, joined.UserID, joined.GroupID, joined.PostType, joined.NoticeType = Bot, Bot, NewGroup, "notice", "group_increase"
		w.Post(joined)
	}
	asked := w.Mention(NewGroup, Owner, "hello")
	w.await("the reason", func() bool {
		return slices.ContainsFunc(w.unanswered(), func(u bridge.Unanswered) bool {
			return u.MessageID == asked.MessageID && u.Reason == bridge.GroupNotAllowed
		})
	})
	equal(t, len(w.Sent()), "0")

	w.fail(tool.Denied, "qq_allow_group", `{"group_id":%d}`, NewGroup)
	w.caller = tool.Owner("cli")
	w.call("qq_allow_group", `{"group_id":%d}`, NewGroup)
	w.Mention(NewGroup, Member, "hello")
	equal(t, strings.TrimSpace(w.AwaitSent(1)[0].Message.String()), "an answer")
}
