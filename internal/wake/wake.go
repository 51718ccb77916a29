// Package wake gives the owner's QQ messages to an agent, and its answers and questions back to
// the owner. The agent is magpie's own, an ACP agent, DeepSeek Harness or a folder.
//
// Each sender's messages are handled in order, and acknowledged only once the answer is in the
// outbox, under a key of that message. So a crash loses no message and doubles no answer.
package wake

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/width"

	"magpie/internal/agent"
	"magpie/internal/inbox"
	"magpie/internal/onebot"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// Handler is an agent.
type Handler interface {
	// Answer returns what to send back, which is nothing if the agent answers by its own way.
	Answer(ctx context.Context, m inbox.Message) (string, error)
	// Reset starts a sender's conversation afresh.
	Reset(ctx context.Context, sender onebot.ID) error
	// Stop ends work that goes on after Answer has returned.
	Stop(ctx context.Context) error
}

// notTaken is the failure of an agent that never got the message, which is offered again.
type notTaken struct{ error }

func (e notTaken) Unwrap() error { return e.error }

// Router runs a [Handler] on the inbox.
type Router struct {
	Handler Handler
	// Name says in /status who is answering.
	Name      string
	Store     *store.Store
	Outbox    *inbox.Outbox
	Approvals *agent.Approvals
	// Owners lists the allowed senders.
	Owners func() []int64
	Redact func(string) string
	Log    *slog.Logger
}

// run is the state of a router for as long as it has the inbox. Only its loop touches it.
type run struct {
	Router
	claim    *inbox.Claim
	chats    map[onebot.ID]*chat
	last     onebot.ID
	finished chan *chat
	workers  sync.WaitGroup
}

// chat is one sender's.
type chat struct {
	queue []inbox.Message
	// stop is set while a message is being handled, which began at since.
	stop  context.CancelCauseFunc
	since time.Time
	// question is the one that has been put to the sender, if its ID is set.
	question agent.Approval
	// asked is a time, by QQ's clock, before which the sender cannot have seen the question.
	asked time.Time
	// said is the time on the sender's last message, which came in at heard.
	said, heard time.Time
}

// now is the earliest that it can be by QQ's clock, which need not agree with ours.
func (c *chat) now() time.Time { return c.said.Add(time.Since(c.heard)) }

// maxQueue bounds the messages of one sender that wait in memory.
const maxQueue = 1000

var errStopped = errors.New("stopped by the owner")

// Run is a job for [inbox.Inbox.Hold].
func (r Router) Run(ctx context.Context, claim *inbox.Claim) {
	ctx, cancel := context.WithCancel(ctx)
	s := &run{Router: r, claim: claim, chats: map[onebot.ID]*chat{}, finished: make(chan *chat)}
	defer s.workers.Wait()
	defer cancel()
	asked, unsubscribe := r.Store.Subscribe(store.ApprovalsTopic)
	defer unsubscribe()
	if !inbox.Persist(ctx, func() error { return s.dismissOrphans(ctx) }) {
		return
	}
	arrived := make(chan inbox.Message)
	s.workers.Go(func() {
		defer cancel()
		s.receive(ctx, arrived)
	})
	expiry := time.NewTicker(5 * time.Second)
	defer expiry.Stop()
	for s.putQuestions(ctx); ; {
		select {
		case m := <-arrived:
			s.route(ctx, m)
		case c := <-s.finished:
			c.stop = nil
			s.advance(ctx, c)
		case <-asked:
			s.putQuestions(ctx)
		case <-expiry.C:
			s.putQuestions(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (s *run) receive(ctx context.Context, arrived chan<- inbox.Message) {
	for {
		messages, err := s.claim.Receive(ctx)
		if err != nil {
			if ctx.Err() == nil {
				s.Log.Warn("the agent lets go of the QQ inbox, and will take it again", "error", err)
			}
			return
		}
		for _, m := range messages {
			select {
			case arrived <- m:
			case <-ctx.Done():
				return
			}
		}
	}
}

func (s *run) chat(sender onebot.ID) *chat {
	if s.chats[sender] == nil {
		s.chats[sender] = &chat{}
	}
	return s.chats[sender]
}

// command is what a message says as one, however a Chinese keyboard typed it.
func command(m inbox.Message) string {
	return strings.ToLower(width.Narrow.String(strings.TrimSpace(m.Text)))
}

func (s *run) route(ctx context.Context, m inbox.Message) {
	if m.Sender != s.last && inbox.Persist(ctx, func() error { return s.Store.SetSetting(ctx, lastSenderKey, m.Sender.String()) }) {
		s.last = m.Sender
	}
	c := s.chat(m.Sender)
	c.said, c.heard = m.Time, time.Now()
	switch word := command(m); {
	case m.Redelivered && s.replied(ctx, m):
		s.finish(ctx, m, "")
	case word == "/status":
		s.finish(ctx, m, s.status(c))
	case word == "/stop" || word == "/new":
		if c.stop != nil {
			c.stop(errStopped)
		}
		s.decide(ctx, c, false)
		inbox.Persist(ctx, func() error { return s.claim.Ack(ctx, c.queue...) })
		c.queue = []inbox.Message{m}
	case s.answers(ctx, c, m):
	case len(c.queue) == maxQueue:
		s.finish(ctx, m, fmt.Sprintf("已有 %d 条消息在排队，这条未处理；/stop 可以清空。", maxQueue))
	default:
		c.queue = append(c.queue, m)
	}
	s.advance(ctx, c)
}

func (s *run) status(c *chat) string {
	state := "空闲"
	switch {
	case c.question.ID != "":
		state = "等你批准 " + agent.Visible(c.question.Tool) + "（回复 y 或 n）"
	case c.stop != nil:
		state = "已处理 " + time.Since(c.since).Round(time.Second).String()
	}
	return fmt.Sprintf("助手：%s\n状态：%s\n排队：%d 条\n/stop 停止，/new 开始新对话", s.Name, state, len(c.queue))
}

// advance starts on a chat's next message, if it is free to.
func (s *run) advance(ctx context.Context, c *chat) {
	if c.stop != nil || len(c.queue) == 0 {
		return
	}
	m := c.queue[0]
	turn, stop := context.WithCancelCause(ctx)
	c.queue, c.stop, c.since = c.queue[1:], stop, time.Now()
	s.workers.Go(func() {
		defer stop(nil)
		reply, err := s.handle(turn, m)
		switch {
		case err != nil && errors.Is(context.Cause(turn), errStopped):
			reply = ""
		case err != nil && ctx.Err() == nil:
			reply = "出错了：" + s.explain(err)
		}
		s.finish(ctx, m, reply)
		select {
		case s.finished <- c:
		case <-ctx.Done():
		}
	})
}

// handle offers a message until the agent takes it.
func (s *run) handle(ctx context.Context, m inbox.Message) (string, error) {
	switch command(m) {
	case "/stop":
		return "已停止。", s.Handler.Stop(ctx)
	case "/new":
		return "已开始新对话。", s.Handler.Reset(ctx, m.Sender)
	}
	for pause := time.Second; ; pause = min(2*pause, 30*time.Second) {
		reply, err := s.Handler.Answer(ctx, m)
		if _, again := errors.AsType[notTaken](err); !again || ctx.Err() != nil {
			return reply, err
		}
		if pause == time.Second {
			s.tell(ctx, fmt.Sprint("waiting:", m.ID), m, "暂时联系不上助手："+s.explain(err)+"\n消息已保留，恢复后会处理；/stop 可以放弃。")
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

func (s *run) explain(err error) string {
	s.Log.Warn("a QQ message was not answered", "error", err)
	if tool.CodeOf(err) == tool.Internal {
		return "magpie failed unexpectedly; its log says why"
	}
	return err.Error()
}

func replyKey(m inbox.Message) string { return fmt.Sprint("reply:", m.ID) }

func (s *run) replied(ctx context.Context, m inbox.Message) bool {
	parts, _ := s.Store.QQLetterParts(ctx, replyKey(m)) // handlers do not repeat themselves either
	return len(parts) > 0
}

// finish sends the reply, if there is one, and closes the message. Once ctx has ended it does
// neither, and the message goes to the next holder of the inbox.
func (s *run) finish(ctx context.Context, m inbox.Message, reply string) {
	if ctx.Err() == nil && (reply == "" || s.tell(ctx, replyKey(m), m, reply)) {
		inbox.Persist(ctx, func() error { return s.claim.Ack(ctx, m) })
	}
}

func (s *run) tell(ctx context.Context, key string, to inbox.Message, text string) bool {
	return inbox.Persist(ctx, func() error {
		_, err := s.Outbox.Reply(ctx, key, to, s.Redact(text))
		if code := tool.CodeOf(err); code == tool.Denied || code == tool.Invalid {
			s.Log.Warn("an answer cannot be sent", "error", err)
			return nil
		}
		return err
	})
}
