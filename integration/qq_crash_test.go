//go:build integration && unix

package integration

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"magpie/internal/onebot/onebottest"
	"magpie/internal/store"
	"magpie/internal/store/storetest"
)

// qqLedger checks deliveries as an agent sees them.
type qqLedger struct {
	t             *testing.T
	next, repeats int
}

func (l *qqLedger) record(answer qqAnswer) {
	for _, m := range answer.Data.Messages {
		switch n, _ := strconv.Atoi(m.Text); {
		case n > l.next:
			l.t.Fatalf("message %d came while %d was due", n, l.next)
		case n == l.next:
			l.next++
		case m.Redelivered:
			l.repeats++
		default:
			l.t.Fatalf("message %d came again, unmarked", n)
		}
	}
}

func TestQQSurvivesKillsAndDroppedLinks(t *testing.T) {
	t.Parallel()
	const total, kills = 10_000, 50
	w, random, ledger := qqNewWorld(t), rand.New(rand.NewPCG(5, 5)), &qqLedger{t: t}
	db := storetest.Open(t, store.Options{Path: filepath.Join(w.home, "data", "magpie.db")})
	// Waiting out every dead holder's leases would take minutes, so most are cut short.
	lapse := func(name string) {
		lease, _, err := db.Holder(t.Context(), name)
		if err = errors.Join(err, db.Release(t.Context(), lease)); err != nil {
			t.Fatal(err)
		}
	}
	first := w.stdio()
	first.expect(t, "qq_attach", "{}", "")
	w.Say(onebottest.Owner, "0")
	first.expect(t, "qq_wait_inbox", "{}", "{0 false}")
	first.kill()

	said, replies, drops := 1, 0, 0
	for round := 1; round <= kills; round++ {
		// First a host that dies with its magpie, then one whose session outlives each server.
		overStdio, start := round <= kills/2, w.serve
		if overStdio {
			start = w.stdio
		}
		if round%20 != 0 {
			if lapse("qq-link"); round <= kills/2+1 {
				lapse("qq-inbox")
			}
		}
		h, goal := start(), round*total/kills
		// The kill comes some time after the agent has got this far, while more is arriving.
		killAt, delay, forget := goal-20-random.IntN(160), time.Duration(random.IntN(5000))*time.Microsecond, overStdio && round%3 == 0
		dropAt := goal - random.IntN(200)
		var owner sync.WaitGroup
		owner.Go(func() {
			for w.AwaitLink(); said < goal; said++ {
				if w.Say(onebottest.Owner, strconv.Itoa(said)); said == dropAt {
					w.Drop()
					drops++
				}
				time.Sleep(time.Millisecond)
			}
		})
		for doomed := false; ; {
			answer, err := h.call("qq_wait_inbox", `{"timeout":30}`)
			if err != nil && doomed {
				break
			}
			if err != nil || len(answer.Data.Messages) == 0 {
				t.Fatalf("round %d, with %d due: %+v, %v", round, ledger.next, answer, err)
			}
			before := ledger.next
			if ledger.record(answer); ledger.next >= killAt && forget {
				ledger.next = before // the agent dies with this delivery in its hands
				break
			}
			if ledger.next >= killAt && !doomed {
				doomed = true
				time.AfterFunc(delay, h.kill)
			}
			if random.IntN(4) == 0 {
				replies++
				_, _ = h.call("qq_send", fmt.Sprintf(`{"message":"reply %d"}`, replies)) // it may be cut off
			}
		}
		h.kill()
		owner.Wait()
	}

	last := w.serve()
	for ledger.next < total {
		answer, err := last.call("qq_wait_inbox", "{}")
		if err != nil || len(answer.Data.Messages) == 0 {
			t.Fatalf("message %d never came: %+v, %v", ledger.next, answer, err)
		}
		ledger.record(answer)
	}
	last.expect(t, "qq_send", `{"message":"done"}`, "sent")
	last.expect(t, "qq_poll_inbox", "{}", "")
	seen := map[string]bool{}
	for _, sent := range w.Sent() {
		if seen[sent.Message.String()] {
			t.Errorf("%s was sent twice", sent.Message)
		}
		seen[sent.Message.String()] = true
	}
	t.Logf("%d messages, %d kills, %d dropped links: %d marked repeats; %d of %d replies arrived", ledger.next, kills+1, drops, ledger.repeats, len(seen)-1, replies)
}

func TestQQLinkMovesFromAPausedHolder(t *testing.T) {
	t.Parallel()
	w := qqNewWorld(t)
	paused := w.serve()
	paused.expect(t, "qq_status", "{}", "online")
	other := w.serve()
	w.Say(onebottest.Owner, "before")
	other.expect(t, "qq_wait_inbox", "{}", "{before false}")

	// SQLite has one writer, so a process that is paused in the middle of a commit stalls all.
	db := storetest.Open(t, store.Options{Path: filepath.Join(w.home, "data", "magpie.db")})
	lease, _, _ := db.Holder(t.Context(), "qq-link")
	onebottest.Await(t, "a renewal", func() bool {
		now, _, _ := db.Holder(t.Context(), "qq-link")
		return now.Expires.After(lease.Expires.Add(time.Second)) && time.Until(now.Expires) < 5500*time.Millisecond
	})
	if err := paused.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	began := time.Now()
	w.Say(onebottest.Owner, "during")
	other.expect(t, "qq_send", `{"message":"once"}`, "sent")
	t.Logf("the link moved after %s", time.Since(began).Round(100*time.Millisecond))
	other.expect(t, "qq_wait_inbox", "{}", "{during false}")

	if err := paused.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	onebottest.Await(t, "the old holder to let go", func() bool { return w.Links() == 1 })
	w.Say(onebottest.Owner, "after")
	other.expect(t, "qq_wait_inbox", "{}", "{after false}")
	paused.expect(t, "qq_send", `{"message":"twice"}`, "sent")
	if sent := w.Sent(); len(sent) != 2 {
		t.Errorf("sent %v", sent)
	}
}

func TestQQClaimAcrossProcesses(t *testing.T) {
	t.Parallel()
	w := qqNewWorld(t)
	first, second := w.stdio(), w.stdio()
	first.expect(t, "qq_attach", "{}", "")
	second.expect(t, "qq_attach", "{}", "CONFLICT")
	w.Say(onebottest.Owner, "a")
	first.expect(t, "qq_wait_inbox", "{}", "{a false}")

	// The host gave up just as the answer came.
	fmt.Fprintf(first.stdin, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`+"\n", first.calls)
	first.expect(t, "qq_poll_inbox", "{}", "{a true}")

	first.kill()
	began := time.Now()
	second.expect(t, "qq_wait_inbox", "{}", "{a true}")
	t.Logf("the claim moved after %s", time.Since(began).Round(100*time.Millisecond))
}
