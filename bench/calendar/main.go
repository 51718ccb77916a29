// Calendar times the listing of one month against Python's recurring-ical-events.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"magpie/bench/internal/harness"
	"magpie/internal/testenv"
)

const month = `{"start":"2026-06-01","end":"2026-06-30","max_results":500}`

type event struct{ UID, Start string }

// run is one program's answer, and its seconds from the file and from a calendar already parsed.
type run struct {
	Whole, Again float64
	Events       []event
}

func main() {
	harness.Section("Calendar", `
One month from a generated calendar that spans ten years and four time zones, in which one event in twenty repeats,
with exceptions and moved occurrences. Both programs must give the same occurrences. magpie's first listing is a whole
`+"`magpie call`"+` process; a later one is a call over stdio, in which it still reads the file to see whether it has changed.
recurring-ical-events is timed inside Python, after start-up and imports: from the file, and then again on the calendar
that it has parsed. Medians of three rounds.`)
	rows := [][]string{{"Events", "Listing", "magpie", "recurring-ical-events", "Ratio", "Target"}}
	harness.Table(slices.Concat(rows, measure(100, 0), measure(10_000, 10))...)
}

// measure gives the table's rows for one calendar. A zero target is none.
func measure(size int, target float64) [][]string {
	home := harness.Home("services:\n  calendar:\n    enabled: true\n    root: .\n")
	defer os.RemoveAll(home)
	file := filepath.Join(home, "default.ics")
	harness.Check(os.WriteFile(file, generate(size), 0o600))
	magpie := testenv.Magpie(harness.T)
	python := filepath.Join(testenv.Program(harness.T, "recurring-ical-events"), "bin", "python")
	script := filepath.Join(testenv.Root(harness.T), "bench", "calendar", "peer.py")

	runs := harness.Alternate(3,
		func() run {
			report := harness.Load(home, "-c", "1", "-d", "1s", "-tool", "calendar_list_events", "-args", month, "-expect", "window_end", "--", magpie, "stdio")
			began := time.Now()
			r := answer(home, magpie, "call", "calendar_list_events", "--json", "--args", month)
			return run{time.Since(began).Seconds(), report.P50Micros / 1e6, r.Events}
		},
		func() run { return answer(home, python, script, file) })
	ours, theirs := runs[0][0].Events, runs[1][0].Events
	if !slices.Equal(ours, theirs) {
		log.Fatalf("magpie lists %d occurrences and Python %d, and they differ:\n%v\n%v", len(ours), len(theirs), ours, theirs)
	}

	row := func(listing string, seconds func(run) float64) []string {
		mine, peer, verdict := harness.MedianOf(runs[0], seconds), harness.MedianOf(runs[1], seconds), ""
		if target > 0 {
			verdict = harness.Target(fmt.Sprintf("%g×", target), peer >= target*mine)
		}
		return []string{fmt.Sprintf("%d (%d in the month)", size, len(ours)), listing,
			fmt.Sprintf("%.2f ms", mine*1000), fmt.Sprintf("%.2f ms", peer*1000), fmt.Sprintf("%.1f×", peer/mine), verdict}
	}
	return [][]string{row("first", func(r run) float64 { return r.Whole }), row("later", func(r run) float64 { return r.Again })}
}

// answer runs a program that prints JSON, and sorts the events in it.
func answer(home, program string, args ...string) (r run) {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = home, testenv.Environ(home), os.Stderr
	harness.Check(json.Unmarshal(harness.Must(cmd.Output()), &r))
	slices.SortFunc(r.Events, func(a, b event) int { return strings.Compare(a.Start+a.UID, b.Start+b.UID) })
	return r
}
