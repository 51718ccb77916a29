package store_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"magpie/internal/store"
	"magpie/internal/store/storetest"
	"magpie/internal/tool"
)

func TestProcessesThatStartTogetherAgree(t *testing.T) {
	opts := storetest.Options(t)
	got := make([]string, 6)
	var started sync.WaitGroup
	for i := range got {
		s := storetest.Open(t, opts)
		started.Go(func() {
			var err error
			if got[i], err = s.SettingOr(t.Context(), "token", fmt.Sprint("mine", i)); err != nil {
				t.Error(err)
			}
		})
	}
	started.Wait()
	for _, token := range got {
		if token == "" || token != got[0] {
			t.Fatalf("tokens differ: %q", got)
		}
	}
}

func TestTextThatPostgresRefusesIsStored(t *testing.T) {
	s := storetest.New(t)
	if err := s.SetSetting(t.Context(), "k", "a\x00b\xff$1"); err != nil {
		t.Fatal(err)
	}
	if got, _, err := s.Setting(t.Context(), "k"); got != "a\uFFFDb\uFFFD$1" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestDatabaseIsPrivateInAnyFolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "我的 data+100% #1&2", "magpie.db")
	s := storetest.Open(t, store.Options{Path: path})
	if err := s.SetSetting(t.Context(), "k", "v"); err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{path, path + "-wal"} {
		info, err := os.Stat(file)
		if err != nil {
			t.Fatal(err)
		}
		if info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", file, info.Mode())
		}
	}
}

func TestUnusableDatabaseIsExplainedAndRetried(t *testing.T) {
	path := filepath.Join(t.TempDir(), "magpie.db")
	if err := os.WriteFile(path, []byte(strings.Repeat("not a database ", 100)), 0o600); err != nil {
		t.Fatal(err)
	}
	s := storetest.Open(t, store.Options{Path: path})
	if err := s.Ping(t.Context()); tool.CodeOf(err) != tool.Unavailable || !strings.Contains(err.Error(), "damaged") {
		t.Fatalf("got %v", err)
	}
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if err := s.Ping(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestHintsCrossProcesses(t *testing.T) {
	opts := storetest.Options(t)
	here, there := storetest.Open(t, opts), storetest.Open(t, opts)
	changed, cancel := here.Subscribe("inbox")
	defer cancel()
	other, cancel := here.Subscribe("other")
	defer cancel()
	<-changed // everyone is woken once listening has begun
	select {
	case <-other:
	default:
	}
	there.Notify(t.Context(), "inbox")
	<-changed
	select {
	case <-other:
		t.Error("another topic was woken")
	default:
	}
}

func TestLeaseIsExclusiveUntilItLapses(t *testing.T) {
	s, ctx := storetest.New(t), t.Context()
	acquire := func(holder string, ttl time.Duration, want bool) store.Lease {
		t.Helper()
		lease, won, err := s.Acquire(ctx, "link", holder, ttl)
		if err != nil || won != want {
			t.Fatalf("%s: won %v, want %v (%v)", holder, won, want, err)
		}
		return lease
	}
	first := acquire("a", time.Hour, true)
	if theirs := acquire("b", time.Hour, false); theirs.Holder != "a" {
		t.Errorf("holder is %q", theirs.Holder)
	}
	if renewed := acquire("a", 0, true); renewed.Fence != first.Fence {
		t.Error("renewing changed the fence")
	}
	if second := acquire("b", time.Hour, true); second.Fence <= first.Fence {
		t.Error("taking over did not raise the fence")
	}
	if err := s.Release(ctx, first); err != nil {
		t.Fatal(err)
	}
	acquire("a", time.Hour, false) // a stale release frees nothing
}

func TestHoldPassesToAnotherProcess(t *testing.T) {
	opts := storetest.Options(t)
	holding := make(chan context.CancelFunc)
	var running, holders sync.WaitGroup
	var mu sync.Mutex
	for range 2 {
		s := storetest.Open(t, opts)
		ctx, stop := context.WithCancel(t.Context())
		holders.Add(1)
		running.Go(func() {
			s.Hold(ctx, "job", func(ctx context.Context, _ store.Lease) {
				if !mu.TryLock() {
					t.Error("two holders at once")
					return
				}
				defer mu.Unlock()
				holding <- stop
				<-ctx.Done()
				holders.Done()
			})
		})
	}
	(<-holding)()
	(<-holding)()
	holders.Wait()
	running.Wait()
}

func TestAuditTrail(t *testing.T) {
	s, ctx := storetest.New(t), t.Context()
	start := time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC)
	var calls []store.AuditedCall
	for i := range 250 {
		call := store.AuditedCall{At: start.Add(time.Duration(i) * time.Second), Caller: "owner", Tool: "get_time", Micros: 10, Outcome: store.Succeeded}
		if i%50 == 0 {
			call.Caller, call.Tool, call.Outcome = "bot", "fs_read", "DENIED"
		}
		calls = append(calls, call)
	}
	if err := s.AddAudit(ctx, calls); err != nil {
		t.Fatal(err)
	}
	count := func(f store.AuditFilter, want int) {
		t.Helper()
		f.Limit = 1000
		if got, err := s.Audit(ctx, f); len(got) != want {
			t.Errorf("%+v: %d calls, want %d (%v)", f, len(got), want, err)
		}
	}
	count(store.AuditFilter{}, 250)
	count(store.AuditFilter{Caller: "bot", Outcome: "failed"}, 5)
	count(store.AuditFilter{Tool: "get_time", Outcome: "DENIED"}, 0)
	count(store.AuditFilter{After: 10, Before: 21}, 10)
	totals, err := s.AuditTotals(ctx, start, 2*time.Minute)
	if len(totals) != 3 || totals[0].Calls != 120 || totals[0].Errors != 3 || totals[0].Micros != 1200 {
		t.Errorf("totals: %+v, %v", totals, err)
	}
	if err := s.PruneAudit(ctx, start.Add(time.Minute), 1000); err != nil {
		t.Fatal(err)
	}
	count(store.AuditFilter{}, 190)
	if err := s.PruneAudit(ctx, start, 7); err != nil {
		t.Fatal(err)
	}
	count(store.AuditFilter{}, 7)
}

func TestStaleFenceIsRefused(t *testing.T) {
	s, ctx := storetest.New(t), t.Context()
	check(t, s.PostQQ(ctx, store.QQLetter{Key: "k", Chat: "private:1", Requests: []string{"{}"}, Expires: time.Now().Add(time.Hour)}))
	stale, _, err := s.Acquire(ctx, "link", "a", 0)
	check(t, err)
	refused := func(when string) {
		t.Helper()
		_, _, sending := s.BeginQQ(ctx, stale, "private:1")
		_, adding := s.AddQQInbox(ctx, stale, []store.QQInboxRow{{Sender: 1}}, nil)
		for _, err := range []error{sending, adding, s.SetQQStatus(ctx, stale, "online"), s.CloseQQInbox(ctx, stale, []int64{1})} {
			if !errors.Is(err, store.ErrLeaseLost) {
				t.Errorf("%s: got %v", when, err)
			}
		}
	}
	refused("once it has lapsed")
	current, _, err := s.Acquire(ctx, "link", "a", time.Hour)
	check(t, err)
	refused("once it is taken anew")
	if _, found, err := s.BeginQQ(ctx, current, "private:1"); !found {
		t.Errorf("the current holder found nothing to send: %v", err)
	}
}

func TestNewerSchemaIsRefused(t *testing.T) {
	opts := storetest.Options(t)
	check(t, storetest.Open(t, opts).Ping(t.Context()))
	rowsOf(t, raw(t, opts), `INSERT INTO migrations VALUES ('999_future.sql')`)
	if err := storetest.Open(t, opts).SetSetting(t.Context(), "k", "v"); tool.CodeOf(err) != tool.Unavailable || !strings.Contains(err.Error(), "newer magpie") {
		t.Errorf("got %v", err)
	}
}

func TestAnotherProgramsTablesAreLeftAlone(t *testing.T) {
	for _, table := range []string{"migrations (id BIGINT)", "settings (id BIGINT)"} {
		opts := storetest.Options(t)
		rowsOf(t, raw(t, opts), `CREATE TABLE `+table)
		if err := storetest.Open(t, opts).Ping(t.Context()); tool.CodeOf(err) != tool.Unavailable || !strings.Contains(err.Error(), "another program") {
			t.Errorf("%s: got %v", table, err)
		}
	}
}

func TestWritersOfAnAreaTakeTurns(t *testing.T) {
	opts := storetest.Options(t)
	var writers sync.WaitGroup
	for range 3 {
		s := storetest.Open(t, opts)
		for i := range 20 { // more than there are connections
			writers.Go(func() {
				if _, err := s.AddReminder(t.Context(), store.Reminder{Recipient: int64(i)}, 15); err != nil {
					t.Error(err)
				}
			})
		}
	}
	writers.Wait()
	all, err := storetest.Open(t, opts).Reminders(t.Context(), 0, 99)
	recipients := map[int64]bool{}
	for _, r := range all {
		recipients[r.Recipient] = true
	}
	if len(all) != 15 || len(recipients) != 15 {
		t.Errorf("%d reminders for %d recipients, %v", len(all), len(recipients), err)
	}
}

func TestJobWhoseLeaseHasLapsedCannotAct(t *testing.T) {
	s := storetest.New(t)
	running, stop := context.WithCancel(t.Context())
	defer stop()
	s.Hold(running, "job", func(ctx context.Context, lease store.Lease) {
		defer stop()
		ctx = context.WithoutCancel(ctx)
		for next, want := range []error{nil, store.ErrLeaseLost} {
			posted := s.PostQQ(ctx, store.QQLetter{Key: fmt.Sprint(next), Requests: []string{"{}"}})
			if added := s.AppendEntries(ctx, "c", int64(next), []string{"{}"}); !errors.Is(posted, want) || !errors.Is(added, want) {
				t.Errorf("got %v and %v, want %v", posted, added, want)
			}
			if err := s.Release(ctx, lease); err != nil {
				t.Error(err)
			}
		}
	})
}
