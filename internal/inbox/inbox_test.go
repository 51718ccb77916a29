package inbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"magpie/internal/onebot"
	"magpie/internal/onebot/onebottest"
	"magpie/internal/store"
	"magpie/internal/store/storetest"
	"magpie/internal/tool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const ann, bob = onebottest.Owner, onebottest.Member

// process is what one magpie has of the inbox.
type process struct {
	*Desk
	t      *testing.T
	opts   store.Options
	store  *store.Store
	inbox  *Inbox
	outbox *Outbox
}

func start(t *testing.T) *process { return open(t, storetest.Options(t)) }

func open(t *testing.T, opts store.Options) *process {
	senders := func() []int64 { return []int64{int64(ann), int64(bob)} }
	p := &process{t: t, opts: opts, store: storetest.Open(t, opts)}
	p.inbox, p.outbox = New(p.store, senders), NewOutbox(p.store, senders)
	p.Desk = NewDesk(p.inbox, func() func() { return func() {} })
	t.Cleanup(p.Close)
	return p
}

func (p *process) another() *process { return open(p.t, p.opts) }

func (p *process) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *process) link() store.Lease {
	lease, _, err := p.store.Acquire(p.t.Context(), "link", "test", time.Hour)
	p.must(err)
	return lease
}

// lapse stands for the time in which a dead holder's lease runs out.
func (p *process) lapse(name string) {
	lease, _, err := p.store.Holder(p.t.Context(), name)
	p.must(errors.Join(err, p.store.Release(p.t.Context(), lease)))
}

// add commits messages. The same text is the same message.
func (p *process) add(sender onebot.ID, texts ...string) {
	var arrivals []Arrival
	for _, text := range texts {
		id := onebot.ID(0)
		for _, r := range text {
			id = (31*id + onebot.ID(r)) % 1e9
		}
		arrivals = append(arrivals, Arrival{MessageID: id, Sender: sender, Time: time.Unix(1, 0), Text: text})
	}
	p.must(p.inbox.Add(p.t.Context(), p.link(), arrivals...))
}

// show writes a delivery as its texts, with a star after each repeat.
func show(messages []Message, err error) string {
	if err != nil {
		return string(tool.CodeOf(err)) + ": " + err.Error()
	}
	var texts []string
	for _, m := range messages {
		texts = append(texts, m.Text+map[bool]string{true: "*"}[m.Redelivered])
	}
	return strings.Join(texts, " ")
}

func (p *process) poll(h Host, want string) {
	p.t.Helper()
	if got := show(p.Wait(p.t.Context(), h, 0)); got != want {
		p.t.Fatalf("%s got %q, want %q", h.Label, got, want)
	}
}

// waitAside starts a long wait, and returns once it is waiting.
func (p *process) waitAside(ctx context.Context, h Host) <-chan string {
	got := make(chan string, 1)
	go func() { got <- show(p.Wait(ctx, h, time.Minute)) }()
	onebottest.Await(p.t, "the wait", func() bool { return p.inbox.parked.Load() != nil })
	return got
}

func host(label string) Host { return Host{Label: label, Session: "s", Lease: time.Hour} }

func TestDeliversOnceInOrderBySender(t *testing.T) {
	p, h := start(t), host("a")
	p.add(ann, "1", "2")
	p.add(bob, "3")
	p.add(onebottest.Stranger, "no longer allowed")
	p.add(ann, "2", "", "4")
	p.poll(h, "1 2 4")
	p.poll(h, "3")
	p.poll(h, "")
	if summary, err := p.inbox.Summary(t.Context()); err != nil || summary.Unhandled != 0 || summary.Holder != "a" {
		t.Errorf("got %+v, %v", summary, err)
	}
}

func TestMessagesThatShareAnIDAreBothKept(t *testing.T) {
	p := start(t)
	for i := range int64(2) {
		p.must(p.inbox.Add(t.Context(), p.link(), Arrival{MessageID: 7, Sender: ann, Time: time.Unix(i+1, 0), Text: fmt.Sprint(i)}))
	}
	p.poll(host("a"), "0 1")
}

func TestWaitIsWokenFromHereAndFromAnotherProcess(t *testing.T) {
	p := start(t)
	for i, adder := range []*process{p, p.another()} {
		got := p.waitAside(t.Context(), host("a"))
		adder.add(ann, fmt.Sprint(i))
		if text := <-got; text != fmt.Sprint(i) {
			t.Errorf("got %q", text)
		}
	}
}

func TestClaimIsExclusiveUntilItLapses(t *testing.T) {
	p := start(t)
	q := p.another()
	p.add(ann, "1")
	p.poll(host("a"), "1")
	if _, err := q.Attach(t.Context(), host("b")); tool.CodeOf(err) != tool.Conflict || strings.Contains(err.Error(), "#") {
		t.Fatalf("got %v", err)
	}
	p.lapse(leaseName)
	q.poll(host("b"), "1*")
	p.must(p.Handled(t.Context(), host("a"))) // too late: it is b's now
	p.lapse(leaseName)
	q.poll(host("b"), "1*")
}

func TestLiveProcessKeepsItsClaimAndFreesItOnExit(t *testing.T) {
	p := start(t)
	q := p.another()
	p.add(ann, "1")
	p.poll(Host{Label: "a"}, "1")
	if _, err := q.Attach(t.Context(), Host{Label: "b"}); tool.CodeOf(err) != tool.Conflict {
		t.Fatalf("got %v", err)
	}
	p.Close()
	q.poll(Host{Label: "b"}, "1*")
}

func TestAttachOutwaitsADeadProcess(t *testing.T) {
	p := start(t)
	_, _, err := p.store.Acquire(t.Context(), leaseName, "dead#1", 300*time.Millisecond)
	p.must(err)
	p.poll(host("a"), "")
}

func TestSendAndDetachCountAsHandled(t *testing.T) {
	p, h := start(t), host("a")
	p.add(ann, "1")
	p.poll(h, "1")
	p.lapse(leaseName) // a long turn
	p.must(p.Handled(t.Context(), h))
	p.add(ann, "2")
	p.poll(h, "2")
	if had, err := p.Detach(t.Context(), h); !had || err != nil {
		t.Fatalf("got %v, %v", had, err)
	}
	p.poll(host("b"), "")
}

func TestLateCancellationDeliversAgain(t *testing.T) {
	p, h := start(t), host("a")
	var cancel func()
	h.OnCancel = func(cancelled func()) func() { cancel = cancelled; return func() {} }
	p.add(ann, "1")
	p.poll(h, "1")
	p.add(bob, "2")
	p.poll(h, "2")
	p.must(p.Handled(t.Context(), h)) // a send that ran beside the wait
	cancel()
	if last, err := p.LastDelivered(t.Context(), h); err != nil || last.Sender != ann {
		t.Errorf("a reply would go to %v (%v)", last.Sender, err)
	}
	p.poll(h, "2*")
}

func TestCancelledAndAbandonedWaitsLoseNothing(t *testing.T) {
	p, h := start(t), host("a")
	ctx, cancel := context.WithCancel(t.Context())
	cancelled := p.waitAside(ctx, h)
	cancel()
	if got := <-cancelled; !strings.Contains(got, "cancel") {
		t.Errorf("a cancelled wait got %q", got)
	}
	abandoned := p.waitAside(t.Context(), h)
	p.poll(h, "")
	p.add(ann, "1")
	if got := <-abandoned; got != "" {
		t.Errorf("an abandoned wait got %q", got)
	}
	p.poll(h, "1")
}

func TestHostMayMoveBetweenReplicas(t *testing.T) {
	p, h := start(t), host("a")
	q := p.another()
	p.add(ann, "1")
	p.poll(h, "1")
	p.lastReceipt().record()
	q.poll(h, "")

	p.add(ann, "2")
	lease, err := p.Attach(t.Context(), h)
	p.must(err)
	_, err = (&Claim{p.inbox, lease}).Receive(t.Context()) // and the replica dies with its reply unwritten
	p.must(err)
	q.poll(h, "2*")
}

func TestDeliveriesAreBounded(t *testing.T) {
	p, h := start(t), host("a")
	p.add(ann, strings.Repeat("长", 50_000), strings.Repeat("文", 50_000))
	for range 2 {
		messages, err := p.Wait(t.Context(), h, 0)
		if err != nil || len(messages) != 1 || !strings.Contains(messages[0].Brief(), "offset=8000") {
			t.Fatalf("got %d messages, %v", len(messages), err)
		}
	}
}

func TestHoldReceivesDuringATurnAndRepeatsWhatWasNotAcknowledged(t *testing.T) {
	p := start(t)
	p.add(ann, "1")
	var got []string
	hold := func(job func(context.Context, *Claim)) {
		ctx, stop := context.WithCancel(t.Context())
		p.inbox.Hold(ctx, func(ctx context.Context, c *Claim) { defer stop(); job(ctx, c) })
	}
	receive := func(ctx context.Context, c *Claim) []Message {
		messages, err := c.Receive(ctx)
		got = append(got, show(messages, err))
		return messages
	}
	hold(func(ctx context.Context, c *Claim) {
		receive(ctx, c)
		p.add(ann, "yes")
		got = append(got, fmt.Sprint(c.Ack(ctx, receive(ctx, c)...)))
	})
	hold(func(ctx context.Context, c *Claim) {
		messages := receive(ctx, c)
		p.lapse(leaseName)
		got = append(got, fmt.Sprint(errors.Is(c.Ack(ctx, messages...), store.ErrLeaseLost)))
	})
	if want := "[1 yes <nil> 1* true]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestLapsedLinkCannotAdd(t *testing.T) {
	p := start(t)
	link := p.link()
	p.lapse("link")
	if err := p.inbox.Add(t.Context(), link, Arrival{Sender: ann, Text: "x"}); !errors.Is(err, store.ErrLeaseLost) {
		t.Errorf("got %v", err)
	}
}

func TestStates(t *testing.T) {
	p, h := start(t), host("a")
	p.add(ann, "a")
	p.poll(h, "a")
	_, err := p.outbox.Tell(t.Context(), "", ann, "reply")
	p.must(err)
	p.add(ann, "b")
	p.poll(h, "b")
	p.add(ann, "c")
	p.poll(h, "c")
	p.add(ann, "d", "", "e")
	p.must(p.inbox.Recall(t.Context(), ann, 'e'))
	entries, err := p.inbox.List(t.Context(), 0, 10)
	p.must(err)
	var got []string
	for _, e := range entries {
		got = append(got, e.Text+":"+string(e.State))
	}
	if want := "[:recalled :empty d:waiting c:delivered b:no_reply a:answered]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

// quiet is a handler that passes on only changes of status.
type quiet chan struct{}

func (quiet) Event(*onebot.Event) {}
func (quiet) Gap()                {}
func (q quiet) Changed(onebot.Status) {
	select {
	case q <- struct{}{}:
	default:
	}
}

// deliver runs a courier until the test ends.
func (p *process) deliver(napcat *onebottest.NapCat, link store.Lease, pace time.Duration) {
	changed := make(quiet, 1)
	client := onebot.New(napcat.Options(onebottest.Forward), changed)
	courier := Courier{p.outbox, link, client, func() time.Duration { return pace }, func(onebot.Chat, onebot.ID, onebot.Message) {}}
	var running sync.WaitGroup
	running.Go(func() { client.Run(p.t.Context()) })
	running.Go(func() { courier.Run(p.t.Context(), changed) })
	p.t.Cleanup(running.Wait)
}

func (p *process) tell(key, text string) Outcome {
	p.t.Helper()
	key, err := p.outbox.Tell(p.t.Context(), key, ann, text)
	p.must(err)
	outcome, err := p.outbox.Await(p.t.Context(), key)
	p.must(err)
	return outcome
}

func TestLettersGoOutOncePacedAndInOrder(t *testing.T) {
	const pace = 30 * time.Millisecond
	p, napcat := start(t), onebottest.New(t)
	q := p.another()
	_, err := q.outbox.Tell(t.Context(), "first", ann, "**"+strings.Repeat("一", 1000)+"**\n\n"+strings.Repeat("二", 1000))
	p.must(err)
	p.deliver(napcat, p.link(), pace)
	if outcome := q.tell("first", "the same key"); outcome.Sent != 2 || len(outcome.MessageIDs) != 2 {
		t.Errorf("got %+v", outcome)
	}
	q.tell("", "三")
	var got []string
	for i, sent := range napcat.Sent() {
		got = append(got, sent.Message.String()[:3])
		if i > 0 && sent.At.Sub(napcat.Sent()[i-1].At) < pace {
			t.Errorf("part %d was not paced", i)
		}
	}
	if fmt.Sprint(got) != "[一 二 三]" {
		t.Errorf("sent %s", got)
	}
	if _, err := q.outbox.Tell(t.Context(), "", onebottest.Stranger, "x"); tool.CodeOf(err) != tool.Denied {
		t.Errorf("a letter to a stranger gave %v", err)
	}
}

func TestUnknownOutcomeIsNeverRepeated(t *testing.T) {
	p, napcat := start(t), onebottest.New(t)
	_, err := p.outbox.Tell(t.Context(), "cut off", ann, "cut off")
	p.must(err)
	dead := p.link()
	_, _, err = p.store.BeginQQ(t.Context(), dead, onebot.PrivateChat(ann).String())
	p.must(err)
	p.lapse("link")
	if _, _, err := p.store.BeginQQ(t.Context(), dead, "any"); !errors.Is(err, store.ErrLeaseLost) {
		t.Errorf("a lapsed holder began a send: %v", err)
	}
	p.deliver(napcat, p.link(), 0)
	napcat.Handle("send_private_msg", func(_ onebottest.Call, normal func() (any, error)) (any, error) {
		defer napcat.Drop()
		defer napcat.Handle("send_private_msg", nil)
		return normal()
	})
	for _, key := range []string{"cut off", "dropped"} {
		if outcome := p.tell(key, key); outcome.Unknown != 1 {
			t.Errorf("%s: got %+v", key, outcome)
		}
	}
	p.tell("", "next")
	reasons, err := p.store.QQUnanswered(t.Context(), 5)
	if sent := napcat.Sent(); len(sent) != 2 || err != nil || len(reasons) != 1 || reasons[0].Reason != "send_unknown" || reasons[0].Count != 2 {
		t.Errorf("sent %v, noted %+v (%v)", sent, reasons, err)
	}
}

func TestRefusalEndsTheLetter(t *testing.T) {
	p, napcat := start(t), onebottest.New(t)
	p.deliver(napcat, p.link(), 0)
	napcat.Handle("send_private_msg", func(onebottest.Call, func() (any, error)) (any, error) { return nil, errors.New("EventChecker Failed") })
	outcome := p.tell("", strings.Repeat("字", 4000))
	if outcome.Failed != 3 || len(napcat.Calls("send_private_msg")) != 1 || !strings.Contains(outcome.Problem, "EventChecker") {
		t.Errorf("got %+v", outcome)
	}
}

func TestWhatWasGivenUpIsNeverSentLater(t *testing.T) {
	p, napcat := start(t), onebottest.New(t)
	chat := onebot.PrivateChat(ann)
	_, err := p.outbox.Post(t.Context(), Letter{Key: "expired", Chat: chat, Requests: Prose(chat, "expired"), Patience: -time.Second})
	p.must(err)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		onebottest.Await(t, "the letter", func() bool { count, _ := p.store.CountQQOutbox(ctx); return count == 2 })
	}()
	if outcome, err := p.outbox.Send(ctx, Letter{Chat: chat, Requests: Prose(chat, "withdrawn"), Patience: time.Hour}); err != nil || outcome.Failed != 1 {
		t.Errorf("got %+v, %v", outcome, err)
	}
	p.deliver(napcat, p.link(), 0)
	if outcome := p.tell("expired", "x"); outcome.Failed != 1 || len(napcat.Sent()) > 0 {
		t.Errorf("got %+v, and sent %v", outcome, napcat.Sent())
	}
}
