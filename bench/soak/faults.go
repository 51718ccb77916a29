package main

import (
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"magpie/bench/internal/harness"
	"magpie/internal/onebot/onebottest"
)

// recovery is how long after its end a fault still explains a failure.
const recovery = 5 * time.Second

// fault is one kind of disturbance.
type fault struct {
	active atomic.Bool
	ended  atomic.Int64
}

func (f *fault) during(disturb func()) {
	f.active.Store(true)
	disturb()
	f.ended.Store(time.Now().UnixNano())
	f.active.Store(false)
}

// since reports whether the fault has been active at any time since then.
func (f *fault) since(then time.Time) bool {
	return f.active.Load() || f.ended.Load() > then.UnixNano()
}

// disturb uses periods with no common factor, so that the faults meet in every combination.
func (w *world) disturb(every schedule) {
	every(17*time.Second, func(int) {
		w.crash.during(func() {
			text, err := call(w.session, "crashing_crash", nil, "")
			if strings.Contains(text, "OUTCOME_UNKNOWN") {
				err = nil
			} else {
				err = errors.Join(errors.New("a crash during a call was not reported as such"), err)
			}
			w.tally.add("Crashes, each reported to its caller", err, false)
		})
	})
	every(23*time.Second, func(int) {
		w.outage.during(func() {
			w.remoteServer.Store(nil)
			w.remote.CloseClientConnections()
			time.Sleep(2 * time.Second)
			w.startRemote()
		})
	})
	every(29*time.Second, func(int) {
		w.drop.during(func() {
			w.napcat.SetAway(true)
			time.Sleep(2 * time.Second)
			w.napcat.SetAway(false)
		})
	})
	every(19*time.Second, func(n int) {
		if n%3 == 2 {
			w.save("server: {port: [")
			return
		}
		w.edit.during(func() {
			w.save(w.config(n + 1))
			onebottest.Await(forever{harness.T}, "the edit to apply", func() bool {
				time.Sleep(100 * time.Millisecond)
				return w.admits(fmt.Sprint("guest-token-", n+1))
			})
			w.tally.add("Edits applied", nil, false)
		})
	})
}

// tally counts outcomes by their kind.
type tally struct {
	mu    sync.Mutex
	kinds map[string]outcomes
}

type outcomes struct{ all, explained, unexplained int }

func (t *tally) add(kind string, err error, explained bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kinds == nil {
		t.kinds = map[string]outcomes{}
	}
	o := t.kinds[kind]
	switch o.all++; {
	case err == nil:
	case explained:
		o.explained++
	default:
		o.unexplained++
		log.Printf("%s: %v", kind, err)
	}
	t.kinds[kind] = o
}

func (t *tally) report() (calm bool) {
	calm = true
	rows := [][]string{{"What", "Count", "Failed in a fault", "Failed otherwise"}}
	for _, kind := range slices.Sorted(maps.Keys(t.kinds)) {
		o := t.kinds[kind]
		rows = append(rows, []string{kind, fmt.Sprint(o.all), fmt.Sprint(o.explained), fmt.Sprint(o.unexplained)})
		calm = calm && o.unexplained == 0
	}
	harness.Table(rows...)
	return calm
}
