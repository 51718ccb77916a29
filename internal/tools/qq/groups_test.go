package qq_test

import (
	"fmt"
	"strings"
	"testing"

	"magpie/internal/app"
	"magpie/internal/bridge"
	"magpie/internal/llm/llmtest"
	"magpie/internal/onebot"
	. "magpie/internal/onebot/onebottest"
	"magpie/internal/tool"
)

func (w *world) invite(group, inviter onebot.ID) {
	w.Post(onebot.Event{SelfID: Bot, PostType: "request", RequestType: "group", SubType: "invite", GroupID: group, UserID: inviter, Flag: group.String()})
}

func (w *world) recall(e onebot.Event) {
	w.Post(onebot.Event{SelfID: Bot, PostType: "notice", NoticeType: "group_recall", GroupID: e.GroupID, UserID: e.UserID, MessageID: e.MessageID})
}

func TestMentionIsAnsweredOnceWithContext(t *testing.T) {
	w := serve(t)
	w.write("GROUP.md", "GROUP PERSONA")
	w.recall(w.chat(Group, "taken back"))
	w.chat(Group, "said before")
	asked := w.Mention(Group, Member, "first")
	w.Post(asked)
	answer := w.AwaitSent(1)[0]
	equal(t, answer.Message.CQ(), "[CQ:reply,id="+asked.MessageID.String()+"]an answer")
	w.await("the answer in the archive", func() bool { return len(w.search("an answer")) == 1 })

	w.Post(w.Compose(onebot.GroupChat(Group), Member, onebot.Reply(answer.ID), onebot.At(Bot), onebot.Text("why")))
	w.AwaitSent(2)
	requests := w.model.Requests()
	equal(t, len(requests), "2")
	contains(t, requests[1].Text(), "GROUP PERSONA", "said before", `"quoted":{"name":"Magpie","you":true,"text":"an answer"}`)
	equal(t, strings.Contains(requests[1].Text(), "taken back"), "false")
}

func TestModelFailuresStayOutOfTheGroup(t *testing.T) {
	w := serve(t, "LLM_API_KEY=sk-very-secret")
	w.model.Add(llmtest.Fail(401, "bad key sk-very-secret"))
	asked := w.Mention(Group, Member, "one")
	failure := w.because(bridge.ModelFailed)
	if failure.MessageID != asked.MessageID || !strings.Contains(failure.Text, "one") || strings.Contains(failure.Detail, "sk-very-secret") {
		t.Errorf("got %+v", failure)
	}
	w.model.Add(llmtest.Reply{Stall: true})
	w.Mention(Group, Member, "two")
	w.await("the model to stall", func() bool { return len(w.model.Requests()) == 2 })
	w.Mention(Group, Member, "three")
	equal(t, w.AwaitSent(1)[0].Message, "an answer")
	w.drain()
	w.stop()
	w.start(app.Serve).because(bridge.Interrupted)
	equal(t, len(w.Sent()), "1")
}

func TestRatesAndMissingModelAreExplained(t *testing.T) {
	w := serve(t, "  member_rate: 1")
	w.Mention(Group, Member, "one")
	second := w.Mention(Group, Member, "two")
	w.Mention(Group, Stranger, "three")
	equal(t, w.because(bridge.RateLimited).MessageID, second.MessageID.String())
	w.AwaitSent(2)
	w.stop()
	w.env["LLM_MODEL"] = ""
	w = w.start(app.Serve).reach(onebot.Online)
	w.Mention(Group, Member, "four")
	contains(t, w.because(bridge.NoModel).Detail, "LLM_MODEL")
}

func TestInvitations(t *testing.T) {
	w := serve(t, "QQ_ALLOWED_GROUPS=")
	w.invite(OtherGroup, Stranger)
	w.invite(NewGroup, Owner)
	w.invite(NewGroup, Owner)
	equal(t, w.AwaitSent(1)[0].Chat.ID, NewGroup.String())
	// A small group adds the bot without asking.
	w.Post(onebot.Event{SelfID: Bot, PostType: "notice", NoticeType: "group_increase", SubType: "invite", GroupID: Group, UserID: Bot, OperatorID: Owner})
	w.AwaitSent(2)
	w.stop()

	w = w.start(app.Serve).reach(onebot.Online)
	equal(t, w.allowedGroups(), fmt.Sprint([]onebot.ID{Group, NewGroup}))
	w.Mention(NewGroup, Member, "hi")
	equal(t, w.AwaitSent(3)[2].Message, "an answer")
	equal(t, len(w.Calls("set_group_add_request")), "1")
	w.stop()

	w.env["QQ_ALLOWED_GROUPS"] = OtherGroup.String()
	w = w.start(app.Serve).reach(onebot.Online)
	w.invite(42, Owner)
	w.await("the refusal", func() bool { return w.because(bridge.InvitationIgnored).UserID == Owner })
	equal(t, w.allowedGroups(), "["+OtherGroup.String()+"]")
	w.caller = tool.Owner("console")
	w.fail(tool.Conflict, "qq_allow_group", `{"group_id":42}`)
}
