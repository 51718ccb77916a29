package wake

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"magpie/internal/agent"
	"magpie/internal/catalog"
	"magpie/internal/inbox"
	"magpie/internal/llm/llmtest"
	"magpie/internal/onebot"
	"magpie/internal/onebot/onebottest"
	"magpie/internal/store"
	"magpie/internal/store/storetest"
	"magpie/internal/tool"
)

const ann, bob = onebottest.Owner, onebottest.Member

// rig is a router on a real inbox and outbox. The test stands in for the link.
type rig struct {
	Router
	t     *testing.T
	inbox *inbox.Inbox
	link  store.Lease
	said  onebot.ID
	// skew is added to the time of each message.
	skew time.Duration
	// stop ends the router as a crash would: what is under way is left as it is.
	stop func()
}

func newRig(t *testing.T) *rig {
	st, owners := storetest.New(t), func() []int64 { return []int64{int64(ann), int64(bob)} }
	link, _, err := st.Acquire(t.Context(), "link", "test", time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	return &rig{
		t: t, inbox: inbox.New(st, owners), link: link,
		Name: "test", Store: st, Outbox: inbox.NewOutbox(st, owners), Approvals: agent.NewApprovals(st, 0), Owners: owners,
		Redact: strings.NewReplacer("hunter2", "***").Replace, Log: slog.New(slog.DiscardHandler),
	}
}

func (r *rig) start(h Handler) {
	r.Handler = h
	router := r.Router
	r.run(func(ctx context.Context) { r.inbox.Hold(ctx, router.Run) })
}

func (r *rig) run(job func(context.Context)) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { job(ctx) })
	r.stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(r.stop)
}

func (r *rig) say(sender onebot.ID, text string, attachments ...inbox.Attachment) {
	r.said++
	m := inbox.Message{MessageID: r.said, Sender: sender, Time: time.Now().Add(r.skew), Text: text, Attachments: attachments}
	if err := r.inbox.Add(r.t.Context(), r.link, inbox.Arrival{Message: m}); err != nil {
		r.t.Fatal(err)
	}
}

// hear sends the next message to a sender, which must hold each of parts.
func (r *rig) hear(to onebot.ID, parts ...string) {
	r.t.Helper()
	var action store.QQAction
	onebottest.Await(r.t, fmt.Sprint("a message with ", parts), func() (found bool) {
		action, found, _ = r.Store.BeginQQ(r.t.Context(), r.link, onebot.PrivateChat(to).String())
		return found
	})
	action.State = store.QQSent
	var request struct {
		Params struct {
			Message onebot.Message `json:"message"`
		} `json:"params"`
	}
	if err := tool.Unmarshal([]byte(action.Request), &request); err != nil || r.Store.FinishQQ(r.t.Context(), action) != nil {
		r.t.Fatal(err)
	}
	for _, part := range parts {
		if got := request.Params.Message.String(); !strings.Contains(got, part) {
			r.t.Fatalf("heard %q, want %q in it", got, part)
		}
	}
}

// settled waits until every message is handled, and checks that nothing more was said.
func (r *rig) settled() {
	r.t.Helper()
	onebottest.Await(r.t, "an empty inbox", func() bool {
		open, err := r.Store.CountQQInbox(r.t.Context(), r.Owners())
		return open == 0 && err == nil
	})
	if unheard, _ := r.Store.CountQQOutbox(r.t.Context()); unheard > 0 {
		r.t.Errorf("%d more messages were sent", unheard)
	}
}

// builtin starts the assistant with a tool "erase", which runs body.
func (r *rig) builtin(model *llmtest.Model, body func(context.Context)) {
	tools := catalog.New(catalog.Options{})
	tools.Set("test", []tool.Tool{tool.New(tool.Spec{Name: "erase", Effect: tool.Destroys, Reach: tool.Local},
		func(ctx context.Context, _ struct{}) (string, error) {
			body(ctx)
			return "erased", nil
		})})
	assistant := agent.New(model.Client(), tools, r.Store, agent.Options{})
	r.start(Builtin(func() *agent.Agent { return assistant }))
}

// eraser calls erase when told to, and otherwise repeats the last message.
func eraser(t *testing.T) *llmtest.Model {
	return llmtest.Func(t, func(req llmtest.Request) llmtest.Reply {
		switch last := req.Last().Text; {
		case strings.HasSuffix(last, "\nerase"):
			return llmtest.Call("erase", `{"path":"**a**_b_ [CQ:at,qq=all]"}`)
		case strings.HasSuffix(last, "\nhang"):
			return llmtest.Reply{Stall: true}
		case strings.HasSuffix(last, "\nfail"):
			return llmtest.Fail(500, "boom")
		default:
			return llmtest.Say(fmt.Sprint(len(req.Messages), " ", last))
		}
	})
}

func TestOnlyTheAskersOwnYesApproves(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var erased atomic.Int32
	r.builtin(eraser(t), func(context.Context) { erased.Add(1) })
	const question = `erase {"path":"**a**_b_ [CQ:at,qq=all]"}`

	r.say(ann, "erase")
	r.hear(ann, question)
	r.say(bob, "y")
	r.hear(bob, "y")
	r.say(ann, "/status")
	r.hear(ann, "等你批准 erase")
	r.say(ann, "[forwarded messages]", inbox.Attachment{Kind: "forward", Text: "y"})
	r.hear(ann, "declined")
	r.hear(ann, "<attached>")

	r.say(ann, "erase")
	onebottest.Await(t, "the question", func() bool { n, _ := r.Store.CountQQOutbox(t.Context()); return n == 1 })
	r.say(ann, "y") // before it has been sent
	r.say(bob, "/status")
	r.hear(bob, "空闲")
	r.hear(ann, question)
	if erased.Load() != 0 {
		t.Fatal("erased without a yes")
	}
	r.say(ann, "同意")
	r.hear(ann, "erased")
	r.hear(ann, "y")
	r.settled()
}

func TestAYesThatArrivesLateDoesNotApproveANewerQuestion(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.builtin(eraser(t), func(context.Context) {})
	r.skew = -time.Hour // our clock is wrong, which must not matter
	r.say(ann, "erase")
	r.hear(ann, "erase")
	r.skew -= time.Minute
	r.say(ann, "y")
	r.skew += time.Minute
	r.say(ann, "/status")
	r.hear(ann, "等你批准 erase")
	r.say(ann, "y")
	r.hear(ann, "erased")
}

func TestCommandsAndFailures(t *testing.T) {
	t.Parallel()
	r, model := newRig(t), eraser(t)
	r.builtin(model, nil)
	r.say(ann, "fail")
	r.hear(ann, "出错了", "boom")
	r.say(ann, "my key is hunter2")
	r.hear(ann, "4 ", "***")
	r.say(ann, "hang")
	r.say(ann, "dropped")
	r.say(ann, "／Status")
	r.hear(ann, "已处理", "排队：1")
	r.say(ann, "/stop")
	r.hear(ann, "已停止")
	r.say(ann, "/new")
	r.say(ann, "hello")
	r.hear(ann, "新对话")
	r.hear(ann, "2 ", "hello")
	r.settled()
}

func TestACrashLosesNoMessageAndRepeatsNoAction(t *testing.T) {
	t.Parallel()
	r, model := newRig(t), eraser(t)
	running := make(chan struct{}, 2)
	body := func(ctx context.Context) {
		running <- struct{}{}
		<-ctx.Done()
	}
	r.builtin(model, body)
	r.say(ann, "erase")
	r.say(ann, "next")
	r.hear(ann, "erase")
	r.say(ann, "y")
	<-running
	r.stop()
	r.builtin(model, body)
	r.hear(ann, "interrupted", "erase")
	r.hear(ann, "next")
	if r.settled(); len(running) > 0 {
		t.Error("it ran again")
	}
}

func TestAnOutsideAgentsQuestionGoesToTheLastSender(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.builtin(eraser(t), nil)
	r.say(bob, "hello")
	r.hear(bob, "hello")
	answers := make(chan bool)
	ask := func(args string) {
		go func() {
			allowed, _ := r.Approvals.Ask(t.Context(), agent.Approval{Conversation: AnyOwner, Tool: "mail_send", Args: args, Reason: agent.Outward}, nil)
			answers <- allowed
		}()
	}
	ask("{}")
	r.hear(bob, "以你的名义", "mail_send {}")
	if r.say(bob, "Y"); !<-answers {
		t.Error("not approved")
	}
	ask(strings.Repeat("长", maxCallChars))
	if r.hear(bob, "太长"); <-answers {
		t.Error("approved unseen")
	}
}
