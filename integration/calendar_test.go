//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"magpie/internal/testenv"
)

const (
	calendarConfig = "services:\n  calendar:\n    enabled: true\n"
	calendarFile   = "data/calendar/default.ics"
)

type calendarEvent struct{ UID, Summary, Start, End, Location, Description string }

// calendarAgrees compares magpie's listing with what Python reads in content, and returns it.
func calendarAgrees(h personalHome, content string) []calendarEvent {
	h.t.Helper()
	var ours struct {
		Events    []calendarEvent
		Truncated bool
		Warnings  []string
	}
	h.call(&ours, "calendar_list_events", "start=2026-01-01", "end=2027-12-31", "max_results=500")
	h.write("for-python.ics", []byte(content))
	python := exec.Command(filepath.Join(testenv.Program(h.t, "recurring-ical-events"), "bin", "python"),
		filepath.Join("testdata", "calendar_occurrences.py"), filepath.Join(h.dir, "for-python.ics"))
	python.Stderr = os.Stderr
	answer, err := python.Output()
	h.check(err)
	var theirs []calendarEvent
	h.check(json.Unmarshal(answer, &theirs))
	order := func(a, b calendarEvent) int { return strings.Compare(a.Start+a.UID, b.Start+b.UID) }
	slices.SortFunc(theirs, order)
	slices.SortFunc(ours.Events, order)
	if diff := cmp.Diff(theirs, ours.Events); diff != "" || len(theirs) == 0 || ours.Truncated || ours.Warnings != nil {
		h.t.Fatalf("%d events, warnings %q (-Python +magpie):\n%s", len(theirs), ours.Warnings, diff)
	}
	return theirs
}

func calendarContent(h personalHome) string {
	data, err := os.ReadFile(filepath.Join(h.dir, calendarFile))
	h.check(err)
	return string(data)
}

func TestCalendarIsReadBackAlikeByPython(t *testing.T) {
	h := newPersonalHome(t, calendarConfig)
	var uids []string
	for _, args := range [][]string{
		{"start=2026-03-02T09:00", "repeat=weekly", "count=8"},
		{"start=2026-03-01T09:00", "repeat=weekdays", "until=2026-04-10", "timezone=America/New_York"},
		{"start=2026-01-31", "end=2026-02-03", "repeat=monthly"},
		{"start=2026-01-01T18:30", "repeat=FREQ=MONTHLY;BYDAY=-1FR", "timezone=Australia/Sydney"},
		{"start=2026-01-05T12:00", "repeat=FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,TH", "timezone=Asia/Jerusalem"},
		{"start=2026-06-01T20:00-05:00", "repeat=yearly"},
		{"start=2026-06-01T23:30Z", "end=2026-06-02T09:00+05:30"},
		{"start=2026-10-01"},
	} {
		var added calendarEvent
		h.call(&added, "calendar_add_event", append(args, "title=周会, 产品组; 🎂", "location=3楼: \"东\"", "description="+strings.Repeat("很长的说明\n", 20)+"END:VEVENT")...)
		uids = append(uids, "uid="+added.UID)
	}
	before := calendarAgrees(h, calendarContent(h))

	for _, step := range [][]string{
		{"calendar_delete_event", uids[0], "occurrence=2026-03-09"},
		{"calendar_update_event", uids[0], "occurrence=2026-03-16", "start=2026-03-18T14:00", "title=改期"},
		{"calendar_update_event", uids[0], "occurrence=2026-03-23", "location=线上"},
		{"calendar_update_event", uids[0], "start=2026-03-03T10:00", "title=例会"},
		{"calendar_update_event", uids[1], "start=2026-03-02T11:00", "timezone=Europe/Berlin"},
		{"calendar_delete_event", uids[2], "occurrence=2026-03-31"},
		{"calendar_update_event", uids[2], "occurrence=2026-05-31", "start=2026-06-01"},
		{"calendar_update_event", uids[3], "until=2027-06-30", "clear=description"},
		{"calendar_delete_event", uids[6]},
		{"calendar_update_event", uids[7], "start=2026-10-01T08:00", "repeat=daily", "count=7"},
	} {
		h.call(new(any), step[0], step[1:]...)
	}
	if after := calendarAgrees(h, calendarContent(h)); len(after) != len(before)-3-6+6 {
		t.Errorf("%d occurrences became %d", len(before), len(after))
	}

	// Under names that it does not know, Python has only our VTIMEZONEs to go by.
	calendarAgrees(h, strings.NewReplacer("Asia/", "A-", "America/", "B-", "Australia/", "C-", "Europe/", "D-").Replace(calendarContent(h)))
}

func TestCalendarExportsStayAlikeAfterEdits(t *testing.T) {
	for _, name := range []string{"outlook-allday-moved", "made-chinese", "apple-structured-location"} {
		h := newPersonalHome(t, calendarConfig)
		export, err := os.ReadFile(testenv.Sample(t, "samples/ics/"+name+".ics"))
		h.check(err)
		h.write(calendarFile, export)
		var listed struct{ Events []calendarEvent }
		h.call(&listed, "calendar_list_events", "start=2026-01-05", "days=365")
		first := listed.Events[0]
		h.call(new(any), "calendar_update_event", "uid="+first.UID, "title=改名", "until=2026-07-31", "repeat=weekly")
		h.call(new(any), "calendar_update_event", "uid="+first.UID, "occurrence="+first.Start, "start=2026-12-01T09:00")
		calendarAgrees(h, calendarContent(h))
	}
}

func TestCalendarSurvivesKilledAndRivalWriters(t *testing.T) {
	h := newPersonalHome(t, calendarConfig)
	const existing = 20_000
	var original strings.Builder
	original.WriteString("BEGIN:VCALENDAR\r\n")
	for i := range existing {
		fmt.Fprintf(&original, "BEGIN:VEVENT\r\nUID:%d\r\nDTSTART:20200101T090000Z\r\nDESCRIPTION:%060d\r\nEND:VEVENT\r\n", i, i)
	}
	h.write(calendarFile, []byte(original.String()+"END:VCALENDAR\r\n"))
	add := func() *exec.Cmd { return h.command("calendar_add_event", "title=x", "start=2026-03-02") }
	timed := add()
	began := time.Now()
	h.check(timed.Run())
	whole, acknowledged := time.Since(began), 1

	const rounds = 20
	for round := range rounds {
		victim, rival := add(), add()
		h.check(victim.Start())
		h.check(rival.Start())
		kill := time.AfterFunc(2*whole*time.Duration(round)/rounds, func() { _ = victim.Process.Kill() })
		if victim.Wait() == nil {
			acknowledged++
		}
		kill.Stop()
		h.check(rival.Wait())
		acknowledged++
	}
	content := calendarContent(h)
	added := strings.Count(content, "END:VEVENT") - existing
	if added < acknowledged || added > 2*rounds+1 || !strings.HasPrefix(content, original.String()) || !strings.HasSuffix(content, "END:VEVENT\r\nEND:VCALENDAR\r\n") {
		t.Errorf("%d events were acknowledged, and the file of %d bytes gained %d", acknowledged, len(content), added)
	}
}
