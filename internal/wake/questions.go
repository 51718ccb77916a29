package wake

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"magpie/internal/agent"
	"magpie/internal/inbox"
	"magpie/internal/inbox/prose"
	"magpie/internal/onebot"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// AnyOwner is the conversation of a question for whichever allowed sender wrote last.
const AnyOwner = "qq"

const (
	conversationPrefix = "qq:"
	lastSenderKey      = "agent.last_sender"
	// maxCallChars is the longest call that anyone would read on a phone.
	maxCallChars = 12_000
)

func conversationOf(sender onebot.ID) string { return conversationPrefix + sender.String() }

// lastSender is the allowed sender who wrote last, or else the first on the list, or else zero.
func lastSender(ctx context.Context, st *store.Store, owners []int64) (onebot.ID, error) {
	kept, _, err := st.Setting(ctx, lastSenderKey)
	if id, _ := onebot.ParseID(kept); slices.Contains(owners, int64(id)) {
		return id, err
	}
	if len(owners) == 0 {
		return 0, err
	}
	return onebot.ID(owners[0]), err
}

// dismissOrphans declines the questions of turns that ended with an earlier holder of the inbox.
func (s *run) dismissOrphans(ctx context.Context) error {
	open, err := s.Approvals.Pending(ctx)
	for _, q := range open {
		if strings.HasPrefix(q.Conversation, conversationPrefix) {
			_ = s.Approvals.Decide(ctx, q.ID, false) // or it expires
		}
	}
	return err
}

// putQuestions shows each sender their oldest open question, and never two at once.
func (s *run) putQuestions(ctx context.Context) {
	open, err := s.Approvals.Pending(ctx)
	if err != nil {
		return // it is tried again shortly
	}
	for _, c := range s.chats {
		if !slices.ContainsFunc(open, func(q agent.Approval) bool { return q.ID == c.question.ID }) {
			c.question = agent.Approval{}
		} else if !s.hasLeft(ctx, c.question) {
			c.asked = c.now()
		}
	}
	for _, q := range open {
		var to onebot.ID
		if number, ok := strings.CutPrefix(q.Conversation, conversationPrefix); ok {
			to, _ = onebot.ParseID(number)
		} else if q.Conversation == AnyOwner {
			to, _ = lastSender(ctx, s.Store, s.Owners())
		}
		if to != 0 && s.chat(to).question.ID == "" && !s.isPut(q) && s.put(ctx, to, q) {
			c := s.chat(to)
			c.question, c.asked = q, c.now()
		}
	}
}

func (s *run) isPut(q agent.Approval) bool {
	for _, c := range s.chats {
		if c.question.ID == q.ID {
			return true
		}
	}
	return false
}

func questionKey(q agent.Approval) string { return "ask:" + q.ID }

// put sends a question, and reports whether it now awaits an answer.
// The call goes as it is, and not as Markdown, which would lose some of its characters.
func (s *run) put(ctx context.Context, to onebot.ID, q agent.Approval) bool {
	call := s.Redact(q.Call())
	if size := utf8.RuneCountInString(call); size > maxCallChars {
		s.tell(ctx, questionKey(q), inbox.Message{Sender: to}, fmt.Sprintf("助手想调用 %.64s，但内容太长（%d 字），无法在 QQ 里给你确认，已拒绝。", q.Tool, size))
		_ = s.Approvals.Decide(ctx, q.ID, false) // or it expires
		return false
	}
	letter := inbox.Letter{Key: questionKey(q), Chat: onebot.PrivateChat(to), Patience: time.Until(q.Expires)}
	text := fmt.Sprintf("这个操作%s：\n%s\n回复 y 同意，n 拒绝；不回复即拒绝。", inChinese(q.Reason), call)
	for _, part := range prose.Split(text, inbox.MaxPart) {
		letter.Requests = append(letter.Requests, letter.Chat.Send(onebot.Message{onebot.Text(part)}))
	}
	_, err := s.Outbox.Post(ctx, letter)
	return err == nil
}

func inChinese(reason agent.Reason) string {
	switch reason {
	case agent.Destroys:
		return "会删除或覆盖内容"
	case agent.Outward:
		return "会以你的名义对外执行"
	case agent.Upstream:
		return "会调用未标明只读的外部工具"
	case agent.Publishes:
		return "会写入别人也能读到的公共记忆"
	case agent.UnknownURL:
		return "会访问你和查询结果都没给出过的网址，可能带走隐私"
	}
	return "需要你批准"
}

func (s *run) hasLeft(ctx context.Context, q agent.Approval) bool {
	parts, _ := s.Store.QQLetterParts(ctx, questionKey(q))
	unseen := func(part store.QQAction) bool { return part.State == store.QQQueued || part.State == store.QQFailed }
	return len(parts) > 0 && !slices.ContainsFunc(parts, unseen)
}

// answers takes a message as the answer to the open question, and reports whether it was only
// that. Other words decline, and go on to the agent. Nothing counts that was written before the
// question left: after a gap in the link, a yes to an earlier one can arrive with this one open.
func (s *run) answers(ctx context.Context, c *chat, m inbox.Message) bool {
	const rounding = 2 * time.Second // QQ's times are whole seconds
	if c.question.ID == "" || m.Redelivered || c.asked.Sub(m.Time) > rounding || !s.hasLeft(ctx, c.question) {
		return false
	}
	allow, isAnswer := agent.ParseAnswer(m.Text)
	if isAnswer {
		s.finish(ctx, m, "") // first, so that a crash cannot bring this yes back for another question
	}
	if !s.decide(ctx, c, allow) && allow {
		s.tell(ctx, replyKey(m), m, "这个问题已过期或已答复，你的同意没有生效。")
	}
	return isAnswer
}

// decide answers the chat's question, and reports whether one was open.
func (s *run) decide(ctx context.Context, c *chat, allow bool) (open bool) {
	id := c.question.ID
	c.question = agent.Approval{}
	return id != "" && inbox.Persist(ctx, func() error {
		err := s.Approvals.Decide(ctx, id, allow)
		if open = err == nil; tool.CodeOf(err) == tool.NotFound {
			return nil
		}
		return err
	}) && open
}
