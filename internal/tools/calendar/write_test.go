package calendar

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"magpie/internal/tool"
)

func with(base, more args) args {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

func TestAdd(t *testing.T) {
	for _, c := range []struct {
		in         args
		start, end string
		lines      []string
	}{
		{args{"start": "2026-03-02 9:00"}, "2026-03-02T09:00:00+08:00", "2026-03-02T10:00:00+08:00", []string{"TZID:Asia/Shanghai", "TZOFFSETTO:+0800", "DTSTART;TZID=Asia/Shanghai:20260302T090000"}},
		{args{"start": "2026年3月2日", "end": "2026/03/02"}, "2026-03-02", "2026-03-03", []string{"DTEND;VALUE=DATE:20260303"}},
		{args{"start": "2026-03-02T03:00Z", "end": "2026-03-02T24:00"}, "2026-03-02T11:00:00+08:00", "2026-03-03T00:00:00+08:00", nil},
		{args{"start": "2026-03-02T09:00:00.000-05:00"}, "2026-03-02T22:00:00+08:00", "2026-03-02T23:00:00+08:00", []string{`DTSTART;TZID="UTC-05:00":20260302T090000`}},
		{args{"start": "2026-11-01T01:30-05:00", "timezone": "纽约"}, "2026-11-01T14:30:00+08:00", "2026-11-01T15:30:00+08:00", []string{"DTSTART:20261101T063000Z"}},
		{args{"start": "2026-03-01T09:00", "repeat": "weekdays", "until": "2026-03-31", "timezone": "Europe/Berlin"}, "2026-03-02T16:00:00+08:00", "2026-03-02T17:00:00+08:00",
			[]string{"RRULE:FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR;UNTIL=20260331T215959Z", "RRULE:FREQ=YEARLY;BYMONTH=3;BYDAY=-1SU"}},
		{args{"start": "2026-03-02", "repeat": "rrule:freq=monthly", "count": "3"}, "2026-03-02", "2026-03-03", []string{"RRULE:FREQ=MONTHLY;COUNT=3"}},
	} {
		d := newDesk(t, "Asia/Shanghai")
		var added savedOut
		d.Into(&added, "calendar_add_event", with(c.in, args{"title": "x", "calendar_name": "家庭"}))
		listed := d.events("2026-01-01", "2026-12-31").Events[0]
		if !added.Created || added.Calendar != "家庭" || added.Start != c.start || added.End != c.end || listed.placed != added.placed {
			t.Errorf("%v: added %+v, listed %+v", c.in, added, listed)
		}
		for _, line := range c.lines {
			contains(t, d.get("家庭.ics"), "\r\n"+line+"\r\n")
		}
	}
}

func TestAddRefuses(t *testing.T) {
	d := newDesk(t, "Asia/Shanghai")
	for want, in := range map[string]args{
		"before start":          {"end": "2026-03-02T08:00"},
		"both be dates":         {"end": "2026-03-03"},
		"start must be a date":  {"start": "2026-02-30"},
		"cannot be empty":       {"title": " "},
		"cannot name":           {"calendar_name": "../x"},
		"not understood":        {"repeat": "sometimes"},
		`"FREQ=DAILYEND:VEVENT`: {"repeat": "FREQ=DAILY\r\nEND:VEVENT"},
		"need repeat":           {"count": 3},
		"not both":              {"repeat": "daily", "count": 3, "until": "2027-01-01"},
		"no occurrence":         {"repeat": "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30"},
		"on or after":           {"repeat": "daily", "until": "2026-01-01"},
		"within a day":          {"repeat": "FREQ=HOURLY", "start": "2026-03-02"},
		"unknown time zone":     {"timezone": "Mars"},
	} {
		contains(t, d.Fail(tool.Invalid, "calendar_add_event", with(args{"title": "x", "start": "2026-03-02T09:00"}, in)), want)
	}
	if out := d.Call("calendar_list", args{}); len(out["calendars"].([]any)) > 0 {
		t.Errorf("a refused event left a file: %v", out)
	}
}

func TestTextRoundTrips(t *testing.T) {
	d := newDesk(t, "Asia/Shanghai")
	pieces := rapid.OneOf(rapid.SampledFrom([]string{"\n", `\`, `\n`, ";", ",", ":", `"`, " ", "\nEND:VEVENT\n", "会议🎂"}), rapid.StringOf(rapid.RuneFrom(nil, unicode.L)))
	rapid.Check(t, func(t *rapid.T) {
		title := "<" + strings.Join(rapid.SliceOfN(pieces, 0, 12).Draw(t, "pieces"), "") + ">"
		d.put("default.ics", "")
		d.Call("calendar_add_event", args{"title": title, "description": title, "start": "2026-03-02"})
		var out eventsOut
		d.Into(&out, "calendar_list_events", args{"start": "2026-03-02", "query": d.events("2026-03-02", "2026-03-02").Events[0].UID})
		if out.Count != 1 || out.Events[0].Summary != title || out.Events[0].Description != title {
			t.Fatalf("got %+v", out.Events)
		}
		for line := range strings.SplitSeq(d.get("default.ics"), "\r\n") {
			if len(line) > 75 || !utf8.ValidString(line) || strings.ContainsAny(line, "\r\n") {
				t.Fatalf("bad line %q", line)
			}
		}
	})
}

func TestUpdateSeries(t *testing.T) {
	const untouched = "ATTENDEE;CN=\"Li, M\":mai\r\n lto:li@example.com\r\nCATEGORIES:a,b\r\n"
	const alarm = "BEGIN:VALARM\r\nSUMMARY:alarm\r\nDURATION:PT5M\r\nEND:VALARM\r\n"
	series := ics(
		"UID:w|SUMMARY:周会|LOCATION:A|DTSTART;TZID=China Standard Time:20260302T090000|DURATION:PT30M|RRULE:FREQ=WEEKLY;BYDAY=MO;UNTIL=20260330T010000Z|EXDATE:20260309T010000Z|"+untouched+strings.TrimSpace(alarm),
		"UID:w|SUMMARY:周会|RECURRENCE-ID:20260316T010000Z|DTSTART:20260318T010000Z|DURATION:PT30M",
		"UID:w|SUMMARY:复盘|RECURRENCE-ID:20260323T010000Z|DTSTART:20260323T010000Z|DURATION:PT30M")
	for name, c := range map[string]struct {
		in   args
		want string
	}{
		"title":         {args{"title": "例会"}, "02T09:00 例会,18T09:00 例会,23T09:00 复盘,30T09:00 例会"},
		"time of day":   {args{"start": "2026-03-02T15:00"}, "02T15:00 周会,18T09:00 周会,23T15:00 复盘,30T15:00 周会"},
		"a later start": {args{"start": "2026-03-09T15:00", "repeat": "weekly", "count": 4}, "18T09:00 周会,23T15:00 复盘,30T15:00 周会"},
		"weekday":       {args{"repeat": "FREQ=WEEKLY;BYDAY=TU", "count": 5}, "03T09:00 周会,18T09:00 周会,24T09:00 复盘,31T09:00 周会"},
		"to all day":    {args{"start": "2026-03-02"}, "02 周会,18T09:00 周会,23 复盘,30 周会"},
		"zone":          {args{"start": "2026-03-02T09:00", "timezone": "Europe/London"}, "02T17:00 周会,18T09:00 周会,23T17:00 复盘,30T16:00 周会"},
		"earlier end":   {args{"until": "2026-03-20"}, "02T09:00 周会,18T09:00 周会"},
		"no repeats":    {args{"clear": "repeat,location"}, "02T09:00 周会"},
		"one":           {args{"occurrence": "2026-03-30", "start": "2026-03-31T10:00"}, "02T09:00 周会,18T09:00 周会,23T09:00 复盘,31T10:00 周会"},
		"a moved one":   {args{"occurrence": "2026-03-18T09:00", "start": "2026-03-19"}, "02T09:00 周会,19 周会,23T09:00 复盘,30T09:00 周会"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, "Asia/Shanghai")
			d.put("a.ics", series)
			d.Call("calendar_update_event", with(c.in, args{"uid": "w"}))
			d.expect("2026-03-01", "2026-12-31", strings.Split("2026-03-"+strings.ReplaceAll(c.want, ",", ",2026-03-"), ",")...)
			contains(t, d.get("a.ics"), untouched, alarm, "SEQUENCE:1")
		})
	}

	d := newDesk(t, "Asia/Shanghai")
	d.put("a.ics", series)
	for want, in := range map[string]args{
		"nothing to change": {},
		"drop the earlier":  {"start": "2026-03-23T10:00"},
		"cut short":         {"description": "Agenda\n...[truncated; give this uid as query for the rest]"},
		"does not fit":      {"start": "2026-03-03T09:00"},
		"before start":      {"end": "2026-03-01T09:00"},
		"of its own":        {"occurrence": "2026-03-02", "repeat": "daily"},
		"clear takes":       {"clear": "title"},
	} {
		contains(t, d.Fail(tool.Invalid, "calendar_update_event", with(in, args{"uid": "w"})), want)
	}
	d.Fail(tool.NotFound, "calendar_update_event", args{"uid": "w", "title": "x", "occurrence": "2026-03-09"})
	_, err := d.Run("calendar_delete_event", args{"uid": "other"})
	if failure, ok := errors.AsType[*tool.Error](err); !ok || failure.Code != tool.NotFound || failure.Detail != nil {
		t.Errorf("an unknown uid gave %#v", err)
	}
	d.put("b.ics", series)
	contains(t, d.Fail(tool.Conflict, "calendar_delete_event", args{"uid": "w"}), "calendar_name")
	if out := d.Call("calendar_delete_event", args{"uid": "w", "calendar_name": "b"}); out["deleted"] != 3.0 || d.get("b.ics") != ics() || d.get("a.ics") != series {
		t.Errorf("deleting from b gave %v", out)
	}
}

func TestExtraDatesMoveWithTheSeries(t *testing.T) {
	d := newDesk(t, "UTC")
	d.put("a.ics", ics("UID:a|SUMMARY:a|DTSTART:20260302T090000Z|RDATE:20260304T090000Z|RDATE;VALUE=PERIOD:20260305T090000Z/PT3H"))
	d.Call("calendar_update_event", args{"uid": "a", "start": "2026-03-02T10:00"})
	out := d.expect("2026-03-01", "2026-03-31", "2026-03-02T10:00 a", "2026-03-04T10:00 a", "2026-03-05T10:00 a")
	contains(t, out.Events[len(out.Events)-1].End, "T13:00")
}

func TestTwoWriters(t *testing.T) {
	dir := t.TempDir()
	reader := deskAt(t, dir, "UTC")
	var writers sync.WaitGroup
	for writer := range 4 {
		writers.Go(func() {
			d := deskAt(t, dir, "UTC")
			for i := range 10 {
				if _, err := reader.Run("calendar_list_events", args{"start": "2026-03-02"}); err != nil {
					t.Error(err)
				}
				if _, err := d.Run("calendar_add_event", args{"title": fmt.Sprint(writer, i), "start": "2026-03-02T09:00"}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if out := reader.events("2026-03-02", "2026-03-02"); out.Count != 40 || strings.Count(reader.get("default.ics"), "BEGIN:VTIMEZONE") != 1 {
		t.Errorf("%d of 40 events survived: %v", out.Count, out.Warnings)
	}
}

func TestAnEditLeavesTheKeptCalendarAsItWas(t *testing.T) {
	d := newDesk(t, "Asia/Shanghai")
	var added savedOut
	d.Into(&added, "calendar_add_event", args{"title": "first", "start": "2026-03-02T09:00", "calendar_name": "a"})
	before := d.get("a.ics")
	for range 2 {
		d.put("a.ics", before) // as when a sync program undoes the edit
		if listed := d.events("2026-01-01", "2026-12-31").Events; len(listed) != 1 {
			t.Fatalf("listed %+v", listed)
		}
		d.Into(&added, "calendar_add_event", args{"title": "second", "start": "2026-03-03T09:00", "timezone": "Europe/Berlin", "calendar_name": "a"})
		if after := d.get("a.ics"); strings.Count(after, "SUMMARY:second") != 1 || strings.Count(after, "\r\nTZID:Europe/Berlin") != 1 {
			t.Errorf("got %s", after)
		}
	}
}
