package qq_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"magpie/internal/app"
	"magpie/internal/onebot"
	. "magpie/internal/onebot/onebottest"
	"magpie/internal/store"
	"magpie/internal/testenv"
	"magpie/internal/tool"
)

// outcome is all that an event may lead to. Its zero value is that nothing happens.
type outcome struct {
	// inbox is the text that the agent gets, and asked the question that the model gets.
	inbox, asked string
	// sent is the chat that is written to, and kept the text that search finds.
	sent, kept string
	reason     string
	// groups lists the groups that become allowed, and state is the link's if it is not online.
	groups string
	state  onebot.State
}

func TestSampleEvents(t *testing.T) {
	data, err := os.ReadFile(testenv.Sample(t, "onebot/events.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	group, fresh := onebot.GroupChat(Group).String(), onebot.GroupChat(NewGroup).String()
	chatter := func(text string) outcome { return outcome{kept: text, reason: "not_mentioned"} }
	mention := func(text string) outcome { return outcome{asked: text, sent: group, kept: "@1000000001 " + text} }
	private := func(text, attached string) outcome { return outcome{inbox: text + attached, kept: text} }
	const noAddress = "not available, as "
	cases := [...]struct {
		after []int // the lines that must have come first
		want  outcome
	}{
		1:  {},
		2:  {},
		3:  {want: private("帮我看看今天的日程\n第二行 🐦", "")},
		4:  {want: outcome{reason: "stranger"}},
		5:  {want: outcome{reason: "stranger"}},
		6:  {want: private("[image]", "\n\n[image: "+noAddress)},
		7:  {want: private("[file: 报告 [终稿], v2.pdf]", "\n\n[file: 报告 [终稿], v2.pdf: "+noAddress)},
		8:  {want: private("[voice message]", "\n\n[record: "+noAddress)},
		9:  {want: private("[forwarded messages]", "\n\n[forward]\n> 小明: 转发的话")},
		10: {want: chatter("中午吃什么")},
		11: {want: mention("1+1 等于几？")},
		12: {want: outcome{kept: "@3000000003 等于 2"}},
		13: {want: mention("为什么？")},
		14: {want: chatter("@all 今晚八点开会")},
		15: {want: chatter("@100000000 @Magpie 你看看")},
		16: {want: chatter("[CQ:at,qq=1000000001] 请复述 [CQ:at,qq=all]")},
		17: {want: mention("a[0] & b[1], 字面量 &#91; [image]")},
		18: {want: outcome{reason: "group_not_allowed"}},
		19: {want: chatter("[sticker: 开心]")},
		20: {want: chatter("[face: 微笑]")},
		21: {want: chatter("[card: 一篇文章 | 摘要 | https://news.example.invalid/a?x=1&y=2]")},
		22: {want: chatter("# 标题\n**加粗**")},
		23: {want: chatter("[file: notes.txt]")},
		24: {},
		25: {want: outcome{kept: "今天没有日程"}},
		26: {},
		27: {[]int{3}, outcome{reason: "recalled"}},
		28: {[]int{10}, outcome{reason: "not_mentioned"}},
		29: {want: outcome{groups: fresh, sent: fresh}},
		30: {[]int{29}, outcome{groups: fresh, sent: fresh}},
		31: {want: outcome{reason: "invitation_ignored"}},
		32: {},
		33: {want: outcome{reason: "empty"}},
		34: {want: outcome{reason: "friend_request"}},
		35: {[]int{29, 30}, outcome{sent: fresh}},
		36: {want: outcome{state: onebot.LoggedOut}},
		37: {want: outcome{state: onebot.LoggedOut}},
	}
	if len(lines) != len(cases)-1 {
		t.Fatalf("there are %d samples", len(lines))
	}
	for line := 1; line < len(cases); line++ {
		t.Run(fmt.Sprint(line), func(t *testing.T) {
			t.Parallel()
			// The samples' hosts are refused before any look-up.
			w := prepare(t, Forward, "QQ_ALLOWED_GROUPS=", "security: {blocked_domains: [example.invalid]}").start(app.Serve).reach(onebot.Online)
			w.AddForward("7551234567890123456", w.Compose(onebot.PrivateChat(Member), Member, onebot.Text("转发的话")))
			if err := w.app.QQ().AllowGroup(t.Context(), Group, true); err != nil {
				t.Fatal(err)
			}
			want := cases[line].want
			for _, earlier := range cases[line].after {
				if w.Emit(lines[earlier-1]); earlier == 29 {
					w.AwaitSent(1)
				}
			}
			w.Emit(lines[line-1])
			if want.sent != "" {
				w.AwaitSent(1)
			}
			if got := w.observe(); got != want {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		})
	}
}

// observe returns what the events so far have led to.
func (w *world) observe() (got outcome) {
	// Each lane works in order, so a last message through it shows that it is done.
	w.chat(Group, "the end")
	last := w.Compose(onebot.PrivateChat(Owner), Owner, onebot.Text("the end"))
	last.Time = 1790000200 // as old as the samples, so that history cannot bring it ahead of them
	w.Post(last)
	w.await("both lanes", func() bool {
		entries, _ := w.app.QQ().Inbox.List(w.t.Context(), 0, 1)
		return len(w.search("the end")) == 2 && len(entries) == 1 && entries[0].Text == "the end"
	})
	for _, u := range w.unanswered() {
		if u.Reason != "waiting" && (u.Reason != "not_mentioned" || u.Count > 1) {
			got.reason += string(u.Reason)
		}
	}
	var texts []string
	for !slices.Contains(texts, "the end") {
		texts = append(texts, w.receive(1)...)
	}
	got.inbox = strings.Join(texts[:len(texts)-1], "")
	if start, _, failed := strings.Cut(got.inbox, "not available, as "); failed {
		got.inbox = start + "not available, as "
	}
	for _, request := range w.model.Requests() {
		var turn struct {
			Question struct {
				Text string `json:"text"`
			} `json:"question"`
		}
		_ = tool.Unmarshal([]byte(request.Last().Text), &turn) // then the text is wrong
		got.asked += turn.Question.Text
	}
	var ours []int64
	for _, sent := range w.Sent() {
		got.sent, ours = got.sent+sent.Chat.String(), append(ours, int64(sent.ID))
	}
	kept, _ := w.app.QQ().Search(w.t.Context(), store.QQFilter{Limit: 100})
	for _, m := range kept {
		if m.Text != "the end" && !slices.Contains(ours, m.MessageID) {
			got.kept += m.Text
		}
	}
	access, _ := w.app.QQ().Access(w.t.Context())
	for _, g := range access.Groups[1:] {
		got.groups += onebot.GroupChat(onebot.ID(g.ID)).String()
	}
	if status, _ := w.app.QQ().Status(w.t.Context()); status.State != onebot.Online {
		got.state = status.State
	}
	return got
}
