package bridge

import (
	"context"
	"slices"
	"time"

	"magpie/internal/groupchat"
	"magpie/internal/inbox"
	"magpie/internal/onebot"
	"magpie/internal/store"
)

const (
	recentLines = 20
	// answerPatience is how long an answer is still worth sending.
	answerPatience = 5 * time.Minute
)

// answer has the model reply to a mention. A failure is noted for the owner; the group hears nothing of it.
func (l *link) answer(ctx context.Context, e *onebot.Event) {
	answerer := l.Options().Answerer
	if ctx.Err() != nil || answerer == nil {
		l.archive.note(e, Interrupted, "magpie stopped, or lost its model, before it could answer")
		return
	}
	answer, err := answerer.Answer(ctx, l.mention(ctx, e))
	switch {
	case err != nil && ctx.Err() != nil:
		l.archive.note(e, Interrupted, "magpie stopped while the model was answering")
	case err != nil:
		l.archive.note(e, ModelFailed, l.redact(err.Error()))
	default:
		l.post(ctx, inbox.Letter{
			Key: answerKey(e), Chat: e.Chat(), Patience: answerPatience, AboutUser: e.UserID, About: e.MessageID,
			Requests: inbox.Prose(e.Chat(), l.redact(answer), onebot.Reply(e.MessageID)),
		})
	}
}

// mention gathers what the model may see, all of it from the group's own archive. NapCat is not
// asked for a quote: it would fetch any id that a member names, from any chat.
func (l *link) mention(ctx context.Context, e *onebot.Event) groupchat.Mention {
	line := func(m store.QQMessage) groupchat.Line { return groupchat.Line{Name: m.Name, You: m.Own, Text: m.Text} }
	question := slices.DeleteFunc(slices.Clone(e.Message), func(s onebot.Segment) bool { return onebot.Message{s}.Mentions(e.SelfID) })
	m := groupchat.Mention{Group: e.GroupName, Question: groupchat.Line{Name: e.Sender.Name(), Text: question.String()}}
	if id := e.Message.Quoted(); id != 0 {
		quoted, _ := l.archived(ctx, e.Chat(), id)
		m.Quoted = line(quoted)
	}
	if own, found := l.archived(ctx, e.Chat(), e.MessageID); found {
		recent, _ := l.Search(ctx, store.QQFilter{Chats: []string{own.Chat}, Before: own.ID, Limit: recentLines}) // the question alone will do
		for _, earlier := range slices.Backward(recent) {
			m.Recent = append(m.Recent, line(earlier))
		}
	}
	return m
}
