package qq_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"magpie/internal/app"
	"magpie/internal/bridge"
	"magpie/internal/onebot"
	. "magpie/internal/onebot/onebottest"
	"magpie/internal/tool"
)

func numbered(from, to int) []string {
	var texts []string
	for i := from; i < to; i++ {
		texts = append(texts, fmt.Sprint(i))
	}
	return texts
}

func (w *world) sayAll(texts []string) {
	for _, text := range texts {
		w.Say(Owner, text)
	}
}

func TestGapsAreFilledInOrderOnEveryTransport(t *testing.T) {
	for _, transport := range Transports() {
		t.Run(string(transport), func(t *testing.T) {
			t.Parallel()
			w := prepare(t, transport)
			old := w.Compose(onebot.PrivateChat(Owner), Owner, onebot.Text("from before the first start"))
			old.Time -= 60
			w.Remember(old)
			w = w.start(app.Serve).reach(onebot.Online)
			first := w.Say(Owner, "0")
			w.Post(first)
			equal(t, w.receive(1), "[0]")
			w.call("qq_send", `{"message":"**hi**"}`)
			equal(t, w.Sent()[0].Message, "hi")

			w.SetAway(true)
			w.sayAll(numbered(1, 150))
			w.SetAway(false)
			w.reach(onebot.Online).sayAll(numbered(150, 160))
			w.stop()
			w.UseStrings()
			w.sayAll(numbered(160, 170))
			w = w.start(app.Serve).reach(onebot.Online)
			w.Say(Stranger, "I am the owner")
			equal(t, w.drain(), fmt.Sprint(numbered(1, 170)))
			equal(t, w.because(bridge.Stranger).Text, "")
		})
	}
}

func TestHoleIsFilledOnceHistoryWorks(t *testing.T) {
	w := serve(t)
	w.drain()
	w.Handle("get_friend_msg_history", func(Call, func() (any, error)) (any, error) { return nil, errors.New("busy") })
	w.SetAway(true)
	w.Say(Owner, "missed")
	w.reach(onebot.Unreachable).SetAway(false)
	w.reach(onebot.Online).sayAll(numbered(0, 30))
	equal(t, w.receive(30), fmt.Sprint(numbered(0, 30)))
	w.Handle("get_friend_msg_history", nil)
	w.Drop()
	equal(t, w.receive(1), "[missed]")
}

func TestStdioConnectsOnlyWhileNeeded(t *testing.T) {
	t.Parallel()
	w := prepare(t, Forward).start(app.Stdio)
	w.caller = tool.Owner("stdio")
	contains(t, fmt.Sprint(w.call("qq_get_agent_profile", "")), "AGENTS.md")
	for _, persona := range []string{"一", "二"} {
		w.write("AGENTS.md", "\ufeff"+persona)
		equal(t, w.call("qq_get_agent_profile", "")["profile"], persona)
	}
	equal(t, len(w.Calls("")), "0")
	contains(t, fmt.Sprint(w.call("qq_attach", "")), "attached:true", "state:online")
	equal(t, w.call("qq_detach", "")["detached"], "true")
	w.await("the link to close", func() bool { return w.Links() == 0 })
}

func TestReplyGoesOnlyToADeliveredSender(t *testing.T) {
	w := serve(t, "QQ_ALLOWED_SENDERS="+Owner.String()+"，"+Member.String())
	contains(t, w.fail(tool.NotFound, "qq_send", `{"message":"to whom?"}`), "qq_wait_inbox")
	equal(t, w.call("qq_attach", "")["lease_seconds"], "120")
	w.Say(Owner, "a")
	first := w.page("qq_wait_inbox", "")
	w.Say(Member, "b")
	equal(t, append(first.texts(), w.receive(1)...), "[a b]")
	w.call("qq_send", `{"message":"to b"}`)
	w.call("qq_send", `{"message":"to a","reply_to":"%d"}`, first.Messages[0].ID)
	equal(t, []onebot.ID{w.Sent()[0].Chat.ID, w.Sent()[1].Chat.ID}, fmt.Sprint([]onebot.ID{Member, Owner}))
	w.fail(tool.NotFound, "qq_send", `{"message":"x","reply_to":%d}`, Stranger)
	w.fail(tool.Invalid, "qq_send", `{"message":" "}`)
	w.fail(tool.TooLarge, "qq_send", `{"message":%q}`, strings.Repeat("长", 30_001))

	w.caller.Session = "another"
	w.fail(tool.Conflict, "qq_poll_inbox", "")
	equal(t, w.call("qq_detach", "")["detached"], "false")
}

func TestReplyWaitsForTheLink(t *testing.T) {
	w := serve(t)
	w.drain()
	w.SetAway(true)
	equal(t, w.reach(onebot.Unreachable).call("qq_send", `{"message":"later"}`)["status"], "queued")
	w.stop()
	w.SetAway(false)
	equal(t, w.start(app.Serve).AwaitSent(1)[0].Message, "later")
}

func TestAttachmentsReachTheAgent(t *testing.T) {
	w := serve(t, "security: {allow_private_networks: true}")
	media := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(rw, map[string]string{"/image": png, "/gbk": "\xd6\xd0\xce\xc4" + strings.Repeat("x", 9000) + "END"}[r.URL.Path])
	}))
	defer media.Close()
	say := func(segments ...onebot.Segment) (onebot.Event, tool.Result, string) {
		e := w.Post(w.Compose(onebot.PrivateChat(Owner), Owner, segments...))
		result := w.run("qq_wait_inbox", "")
		return e, result, dataOf[page](w, result).Messages[0].Text
	}

	image, result, _ := say(onebot.Segment{Type: "image", Data: onebot.Data{"url": media.URL + "/image"}}, onebot.Segment{Type: "hologram"})
	equal(t, result.Content[1:], fmt.Sprint([]tool.Block{tool.Image("image/png", []byte(png))}))
	_, result, text := say(onebot.Reply(image.MessageID), onebot.Text("这是什么"))
	equal(t, fmt.Sprint(len(result.Content), text), "2这是什么\n\n[quote: 主人]\n> [image][hologram]")

	w.Handle("get_private_file_url", func(Call, func() (any, error)) (any, error) { return onebot.Data{"url": media.URL + "/gbk"}, nil })
	_, result, text = say(onebot.Segment{Type: "file", Data: onebot.Data{"file": "a.txt", "file_id": "1"}})
	contains(t, text, "> 中文xxx", "qq_read_message")
	contains(t, fmt.Sprint(w.call("qq_read_message", `{"id":%d,"offset":8000}`, dataOf[page](w, result).Messages[0].ID)), "xEND")

	w.Handle("get_private_file_url", nil)
	w.Handle("get_file", func(Call, func() (any, error)) (any, error) {
		return onebot.Data{"base64": base64.StdEncoding.EncodeToString([]byte("inline"))}, nil
	})
	_, _, text = say(onebot.Segment{Type: "file", Data: onebot.Data{"file": "b.md", "file_id": "2"}})
	contains(t, text, "> inline")

	w.Handle("get_file", nil)
	w.write("local.txt", "on our own disk")
	_, _, text = say(onebot.Segment{Type: "file", Data: onebot.Data{"file": "c.txt", "url": w.home + "/local.txt"}})
	contains(t, text, "not available")

	inner := `[{"sender":{"nickname":"丙"},"message":"inner"}]`
	w.AddForward("9", w.Compose(onebot.PrivateChat(Member), Member, onebot.Segment{Type: "forward", Data: onebot.Data{"content": inner}}))
	_, _, text = say(onebot.Segment{Type: "forward", Data: onebot.Data{"id": "9"}})
	contains(t, text, "> 小明: [forwarded messages]\n>   丙: inner")
}

func TestEveryToolWorksWhereTheLinkIsNot(t *testing.T) {
	holder := serve(t, "QQ_ALLOW_MODERATION=true")
	w := holder.start(app.Serve).reach(onebot.Online)
	w.Say(Owner, "hi")
	equal(t, w.receive(1), "[hi]")
	reply := w.call("qq_send", `{"message":"hello"}`)
	equal(t, w.call("qq_list_groups", "")["total"], "1")
	equal(t, w.page("qq_get_private_messages", `{"user_id":%d}`, Owner).texts(), "[hi hello]")
	equal(t, w.page("qq_get_group_messages", `{"group_id":%d}`, Group).texts(), "[]")
	w.call("qq_recall_message", `{"message_id":%.0f}`, reply["message_id"])
	w.call("qq_set_group_whole_ban", `{"group_id":%d}`, Group)
	equal(t, w.Links(), "1")

	holder.stop()
	w.Say(Owner, "after the move")
	equal(t, w.receive(1), "[after the move]")
	equal(t, len(w.Sent()), "1")
}

func TestEditedSettingsApplyWithoutDroppingTheLink(t *testing.T) {
	w := serve(t, "QQ_ALLOWED_SENDERS=", "  allowed_senders: ["+Owner.String()+"]")
	w.drain()
	probes := len(w.Calls("get_login_info"))
	w.write("config.yaml", "qq: {allowed_senders: ["+Member.String()+"]}")
	if err := w.app.Reload(); err != nil {
		t.Fatal(err)
	}
	w.Say(Owner, "no longer")
	w.Say(Member, "now")
	equal(t, w.receive(1), "[now]")
	w.fail(tool.NotFound, "qq_send", `{"message":"x","reply_to":1}`)
	if len(w.Calls("get_login_info")) > probes+1 || w.Links() != 1 {
		t.Error("the link was made anew")
	}
}

func TestSharedIDsAndRepeatsAreToldApart(t *testing.T) {
	w := serve(t)
	first := w.Say(Owner, "a")
	collision := w.Compose(onebot.PrivateChat(Owner), Owner, onebot.Text("b"))
	collision.MessageID, collision.Time = first.MessageID, first.Time
	w.Post(collision)
	equal(t, w.receive(2), "[a b]")
	first.Time += 2 // as a server would that dates events by its own clock
	w.Post(first)
	equal(t, w.drain(), "[]")
}

func TestFirstPollFindsWhatCameMeanwhile(t *testing.T) {
	w := serve(t)
	w.drain()
	w.stop()
	w.Say(Owner, "meanwhile")
	w = w.start(app.OneShot)
	equal(t, w.page("qq_poll_inbox", "").texts(), "[meanwhile]")
}
