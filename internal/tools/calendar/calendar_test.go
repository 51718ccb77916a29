package calendar

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"magpie/internal/sandbox"
	"magpie/internal/testenv"
	"magpie/internal/text"
	"magpie/internal/tool"
	"magpie/internal/tool/tooltest"
	"magpie/internal/zone"
)

type args = map[string]any

// desk is a folder of calendars and the tools over it.
type desk struct {
	tooltest.Box
	dir string
}

func newDesk(t testing.TB, zoneName string) desk { return deskAt(t, t.TempDir(), zoneName) }

func deskAt(t testing.TB, dir, zoneName string) desk {
	loc, err := zone.Parse(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	s := New(Options{Enabled: true, AllowWrite: true, Root: sandbox.New(dir, sandbox.Protected{}), Default: "default", Zone: loc})
	return desk{tooltest.New(t, s.Tools()), dir}
}

func (d desk) put(name, content string) {
	if err := os.WriteFile(filepath.Join(d.dir, name), []byte(content), 0o600); err != nil {
		d.T.Fatal(err)
	}
}

func (d desk) get(name string) string {
	data, err := os.ReadFile(filepath.Join(d.dir, name))
	if err != nil {
		d.T.Fatal(err)
	}
	return string(data)
}

func (d desk) events(start, end string) (out eventsOut) {
	d.T.Helper()
	d.Into(&out, "calendar_list_events", args{"start": start, "end": end, "max_results": 500})
	return out
}

// expect compares a listing, given as "START SUMMARY" with times cut to the minute.
func (d desk) expect(start, end string, want ...string) eventsOut {
	d.T.Helper()
	out := d.events(start, end)
	var got []string
	for _, e := range out.Events {
		got = append(got, fmt.Sprintf("%.16s %s", e.Start, e.Summary))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		d.T.Errorf("from %s to %s (-want +got):\n%s%v", start, end, diff, out.Warnings)
	}
	return out
}

// ics makes a calendar of events, whose lines are parted by "|".
func ics(events ...string) string {
	out := []string{"BEGIN:VCALENDAR|VERSION:2.0"}
	for _, event := range events {
		if !strings.HasPrefix(event, "BEGIN:") {
			event = "BEGIN:VEVENT|" + event + "|END:VEVENT"
		}
		out = append(out, event)
	}
	return strings.ReplaceAll(strings.Join(out, "|")+"|END:VCALENDAR|", "|", "\r\n")
}

func contains(t testing.TB, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}

func TestSamples(t *testing.T) {
	const exchange, comma = " Exchange Recurring Test", " Example of comma-separated exdates"
	for _, c := range []struct {
		file, zone, start, end string
		want                   []string
	}{
		{"google-daily-override", "UTC+3", "2016-08-01", "2016-09-30", []string{"2016-08-25T14:00 repeated", "2016-08-26T14:00 bla bla", "2016-08-27T14:00 repeated", "2016-08-28T14:00 repeated"}},
		{"google-biweekly-exdate", "UTC-5", "2017-06-25", "2017-08-13", []string{"2017-07-03T09:00" + comma, "2017-07-31T09:00" + comma}},
		{"outlook-allday-moved", "UTC-8", "2026-02-19", "2026-03-04", []string{"2026-02-19" + exchange, "2026-02-24" + exchange, "2026-02-27" + exchange, "2026-03-03" + exchange}},
		{"outlook-allday-moved", "UTC+8", "2026-08-14", "2026-09-30", []string{"2026-08-18" + exchange}},
		{"outlook-display-name-zone", "UTC+7", "2019-01-01", "2019-12-31", []string{"2019-04-30T09:00 Test event"}},
		{"outlook-no-vtimezone", "UTC", "2020-10-01", "2020-11-05", []string{"2020-10-28T02:30 TEST Syd", "2020-10-28T17:30 TEST", "2020-11-02T18:30 TEST 3", "2020-11-02T18:30 TEST2", "2020-11-05T18:30 TEST2"}},
		{"apple-statuses", "UTC-7", "2022-07-01", "2022-07-31", []string{"2022-07-04T16:00 Tentative", "2022-07-05T09:00 Confirmed", "2022-07-07T09:00 No Status"}},
		{"apple-monthly-override", "UTC+8", "2004-02-01", "2004-04-30", []string{"2004-02-24 Pay AmEx bill", "2004-03-24 Pay AmEx bill", "2004-04-24 Pay AmEx bill"}},
		{"apple-structured-location", "UTC+2", "2026-05-22", "2026-05-22", []string{"2026-05-22T10:30 Antrag auf ID Austria"}},
		{"made-chinese", "北京", "2026-01-01", "2026-12-31", []string{"2026-01-01 元旦", "2026-01-05T07:30 周会, 产品组", "2026-01-19T07:30 周会, 产品组", "2026-01-26T07:30 周会, 产品组", "2026-01-31T07:30 周会, 产品组", "2026-01-31T09:00 交房租", "2026-03-31T09:00 交房租", "2026-05-31T09:00 交房租"}},
	} {
		t.Run(c.file, func(t *testing.T) {
			original, err := os.ReadFile(testenv.Sample(t, "samples/ics/"+c.file+".ics"))
			if err != nil {
				t.Fatal(err)
			}
			d := newDesk(t, c.zone)
			d.put("default.ics", string(original))
			out := d.expect(c.start, c.end, c.want...)
			if len(out.Warnings) > 0 {
				t.Error(out.Warnings)
			}
			if c.file == "apple-structured-location" {
				contains(t, out.Events[0].Location, "Hauptstraße 1-5; 4041 Linz")
			}
			added := d.Call("calendar_add_event", args{"title": "x", "start": "2026-01-01"})
			d.Call("calendar_delete_event", args{"uid": added["uid"]})
			if diff := cmp.Diff(string(original), d.get("default.ics")); diff != "" {
				t.Errorf("adding and deleting changed the file:\n%s", diff)
			}
			// Each occurrence can be changed alone, and then deleted alone.
			for i, e := range out.Events {
				d.Call("calendar_update_event", args{"uid": e.UID, "occurrence": e.Start, "title": "changed"})
				d.expect(c.start, c.end, append([]string{fmt.Sprintf("%.16s changed", e.Start)}, c.want[i+1:]...)...)
				d.Call("calendar_delete_event", args{"uid": e.UID, "occurrence": e.Start})
			}
			d.expect(c.start, c.end)
		})
	}
}

func TestOccurrences(t *testing.T) {
	const weekly = "UID:w|SUMMARY:w|DTSTART;TZID=America/New_York:20250303T090000|DURATION:PT1H|RRULE:FREQ=WEEKLY"
	const custom = "BEGIN:VTIMEZONE|TZID:Customized Time Zone|" +
		"BEGIN:STANDARD|DTSTART:16010101T030000|TZOFFSETFROM:+0200|TZOFFSETTO:+0100|RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10|END:STANDARD|" +
		"BEGIN:DAYLIGHT|DTSTART:16010101T020000|TZOFFSETFROM:+0100|TZOFFSETTO:+0200|RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=3|END:DAYLIGHT|END:VTIMEZONE"
	for name, c := range map[string]struct {
		events  []string
		want    string // in March 2026, in Shanghai
		warning string
	}{
		"a weekly rule begun last year, across a change of clocks": {events: []string{weekly + ";UNTIL=20260309T130000Z"}, want: "02T22:00 w,09T21:00 w"},
		"a date as UNTIL keeps the last timed event":               {events: []string{weekly + ";UNTIL=20260309"}, want: "02T22:00 w,09T21:00 w"},
		"exceptions in any form":                                   {events: []string{weekly + "|EXDATE:20260302T140000Z,20260309T130000Z|EXDATE;VALUE=DATE:20260316|EXDATE:20260323T090000"}, want: "30T21:00 w"},
		"moved in, moved out and cancelled": {events: []string{
			"UID:w|SUMMARY:in|RECURRENCE-ID:20260223T140000Z|DTSTART:20260304T000000Z", weekly + ";UNTIL=20260317",
			"UID:w|SUMMARY:out|RECURRENCE-ID:20260302T140000Z|DTSTART:20260404T000000Z",
			"UID:w|STATUS:CANCELLED|RECURRENCE-ID;TZID=America/New_York:20260309T090000"}, want: "04T08:00 in,16T21:00 w"},
		"a change without its master": {events: []string{"UID:o|SUMMARY:o|RECURRENCE-ID:20260302T140000Z|DTSTART:20260303T000000Z"}, want: "03T08:00 o"},
		"this and future": {events: []string{weekly + ";UNTIL=20260317",
			"UID:w|SUMMARY:later|RECURRENCE-ID;RANGE=THISANDFUTURE:20260309T130000Z|DTSTART:20260310T140000Z"}, want: "02T22:00 w,10T22:00 later,17T22:00 later"},
		"the newest revision wins": {events: []string{"UID:a|SUMMARY:new|SEQUENCE:2|DTSTART:20260302", "UID:a|SUMMARY:old|DTSTART:20260303"}, want: "02 new"},
		"a change left over from an old revision": {events: []string{"UID:a|SUMMARY:a|SEQUENCE:2|DTSTART:20260302|RRULE:FREQ=WEEKLY;COUNT=2|EXDATE:20260309",
			"UID:a|SUMMARY:stale|SEQUENCE:1|RECURRENCE-ID:20260309|DTSTART:20260310|RRULE:FREQ=WEEKLY"}, want: "02 a"},
		"a series that ends before it starts": {events: []string{"UID:a|DTSTART:20260302|RRULE:FREQ=DAILY;UNTIL=20260301", "UID:b|SUMMARY:b|DTSTART:20260303"}, want: "03 b"},
		"an end before the start":             {events: []string{"UID:a|SUMMARY:a|DTSTART:20260302T090000|DTEND:20260302T080000"}, want: "02T09:00 a", warning: "before its DTSTART"},
		"a reused uid":                        {events: []string{"UID:a|SUMMARY:a|DTSTART:20260302", "UID:a|SUMMARY:b|DTSTART:20260303", "UID:a|SUMMARY:b|DTSTART:20260303"}, want: "02 a,03 b"},
		"order is by instant":                 {events: []string{"UID:b|SUMMARY:b|DTSTART:20260302T030000Z", "UID:a|SUMMARY:a|DTSTART;TZID=Asia/Shanghai:20260302T090000"}, want: "02T09:00 a,02T11:00 b"},
		"the window's edges": {events: []string{"UID:a|SUMMARY:over|DTSTART:20260228|DTEND:20260301", "UID:b|SUMMARY:running|DTSTART:20260220|DTEND:20260302",
			"UID:c|SUMMARY:next|DTSTART:20260401T000000", "UID:d|SUMMARY:last|DTSTART:20260331T235900"}, want: "2026-02-20 running,31T23:59 last"},
		"skipped and repeated clock times": {events: []string{"UID:a|SUMMARY:a|DTSTART;TZID=America/New_York:20260308T023000", "UID:b|SUMMARY:b|DTSTART;TZID=Europe/Berlin:20260329T023000"}, want: "08T15:30 a,29T09:30 b"},
		"a Windows zone":                   {events: []string{"UID:a|SUMMARY:a|DTSTART;TZID=New Zealand Standard Time:20260302T090000"}, want: "02T04:00 a"},
		"the file's own zone":              {events: []string{"UID:a|SUMMARY:a|DTSTART;TZID=Customized Time Zone:20260328T090000|RRULE:FREQ=DAILY;COUNT=2", custom}, want: "28T16:00 a,29T15:00 a"},
		"AstrBot-MCP's zone": {events: []string{"BEGIN:VTIMEZONE|TZID:CST|BEGIN:DAYLIGHT|DTSTART:20270101T000000|TZOFFSETFROM:+0700|TZOFFSETTO:+0800|END:DAYLIGHT|END:VTIMEZONE",
			"UID:a|SUMMARY:a|DTSTART;TZID=CST:20260302T090000", `UID:b|SUMMARY:b|DTSTART;TZID="UTC+08:00":20260303T090000`}, want: "02T09:00 a,03T09:00 b"},
		"prefixed and displayed zones": {events: []string{"UID:a|SUMMARY:a|DTSTART;TZID=/mozilla.org/20050126_1/Asia/Tokyo:20260302T090000",
			`UID:b|SUMMARY:b|DTSTART;TZID="(UTC+09:00) 大阪，札幌，东京":20260303T090000`}, want: "02T08:00 a,03T08:00 b"},
		"a bare offset":   {events: []string{`UID:a|SUMMARY:a|DTSTART;TZID="(UTC+02:00) Somewhere":20260302T090000`}, want: "02T15:00 a", warning: "all year"},
		"an unknown zone": {events: []string{"UID:a|SUMMARY:a|DTSTART;TZID=Mars:20260302T090000"}, want: "02T09:00 a", warning: `"Mars" is unknown`},
		"Outlook's zoned all-day events": {events: []string{
			"UID:a|SUMMARY:a|X-MICROSOFT-CDO-ALLDAYEVENT:TRUE|DTSTART;TZID=Tokyo Standard Time:20260302T000000|DTEND;TZID=Tokyo Standard Time:20260303T000000|RRULE:FREQ=DAILY;UNTIL=20260303T150000Z|EXDATE:20260302T150000Z"}, want: "02 a,04 a"},
		"extra dates and periods": {events: []string{"UID:a|SUMMARY:a|DTSTART:20260302T010000Z|RDATE;VALUE=PERIOD:20260227T010000Z/P3D,20260302T010000Z/20260302T020000Z"}, want: "2026-02-27T09:00 a,02T09:00 a"},
		"a lunar rule":            {events: []string{"UID:a|SUMMARY:生日|DTSTART:20260302|RRULE:RSCALE=CHINESE;FREQ=YEARLY", "UID:b|SUMMARY:b|DTSTART:20260303"}, want: "02 生日,03 b", warning: "RSCALE=CHINESE"},
		"a bad date":              {events: []string{"UID:a|SUMMARY:a|DTSTART:20260231", "UID:b|SUMMARY:b|DTSTART:20260303"}, want: "03 b", warning: `"20260231" is not a date`},
		"an alarm's own fields":   {events: []string{"UID:a|SUMMARY:a|DTSTART:20260302|BEGIN:VALARM|UID:x|SUMMARY:alarm|END:VALARM"}, want: "02 a"},
		"a missing END":           {events: []string{"BEGIN:VEVENT|UID:a|DTSTART:20260302", "UID:b|SUMMARY:b|DTSTART:20260303"}, want: "03 b", warning: "line 3 has no END"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, "Asia/Shanghai")
			d.put("a.ics", ics(c.events...))
			want := strings.Split(c.want, ",")
			for i := range want {
				if !strings.HasPrefix(want[i], "2026") {
					want[i] = "2026-03-" + want[i]
				}
			}
			warnings := strings.Join(d.expect("2026-03-01", "2026-03-31", want...).Warnings, "\n")
			if !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
				t.Errorf("warnings %q, want %q", warnings, c.warning)
			}
		})
	}
}

func encoded(t testing.TB, label, content string) string {
	enc, err := text.Lookup(label)
	if err == nil {
		content, err = enc.NewEncoder().String(content)
	}
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := ics("UID:a|SUMMARY:周会 乗n|DTSTART:20260302T090000|X-KEEP:甲") // in GBK, 乗 ends with a backslash
	for name, content := range map[string]string{
		"BOM":                   "\uFEFF" + clean,
		"LF":                    strings.ReplaceAll(clean, "\r\n", "\n"),
		"CR":                    strings.ReplaceAll(clean, "\r\n", "\r"),
		"CR CR LF":              strings.ReplaceAll(clean, "\r\n", "\r\r\n"),
		"blank lines":           "\r\n" + strings.ReplaceAll(clean, "\r\n", " \r\n\r\n"),
		"no last line end":      strings.TrimSpace(clean),
		"lower case":            strings.ToLower(clean),
		"GBK":                   encoded(t, "gbk", clean),
		"UTF-16LE":              encoded(t, "utf-16le", "\uFEFF"+clean),
		"UTF-16BE":              encoded(t, "utf-16be", "\uFEFF"+clean),
		"folded in a character": strings.Replace(clean, "会", "会"[:1]+"\r\n\t"+"会"[1:], 1),
		"two files joined":      ics() + "\uFEFF" + clean,
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, "Asia/Shanghai")
			d.put("default.ics", content)
			added := d.Call("calendar_add_event", args{"title": "生日🎂", "start": "2026-03-03"})
			if out := d.expect("2026-03-01", "2026-03-31", "2026-03-02T09:00 周会 乗n", "2026-03-03 生日🎂"); len(out.Warnings) > 0 {
				t.Error(out.Warnings)
			}
			d.Call("calendar_delete_event", args{"uid": added["uid"]})
			if got := d.get("default.ics"); got != content {
				t.Errorf("the file changed:\n%q\n%q", content, got)
			}
		})
	}
}

func TestBrokenFiles(t *testing.T) {
	d := newDesk(t, "UTC")
	good := ics("UID:a|SUMMARY:a|DTSTART:20260302")
	broken := map[string]string{"page": "<html>404</html>", "binary": "\x00\x01\xff", "cut": good[:len(good)-10], "deep": strings.Repeat("BEGIN:VCALENDAR\n", 100)}
	d.put("工作 安排.ICS", strings.ReplaceAll(good, ":a", ":b"))
	d.put("empty.ics", "")
	for name, content := range broken {
		d.put(name+".ics", content)
		contains(t, d.Fail(tool.Unreadable, "calendar_add_event", args{"title": "x", "start": "2026-03-02", "calendar_name": name}), name+".ics")
		if d.get(name+".ics") != content {
			t.Errorf("%s.ics was changed", name)
		}
	}
	if out := d.expect("2026-03-01", "2026-03-31", "2026-03-02 a", "2026-03-02 b"); len(out.Warnings) != len(broken)+1 {
		t.Errorf("warnings: %q", out.Warnings)
	}
	var out listOut
	d.Into(&out, "calendar_list", args{"calendar_name": "工作 安排"})
	if len(out.Calendars) != 1 || out.Calendars[0].Events != 1 || out.Calendars[0].Size != int64(len(good)) {
		t.Errorf("calendars: %+v", out)
	}
	d.Fail(tool.NotFound, "calendar_list_events", args{"calendar_name": "../work"})
}

func TestPagingAndSearch(t *testing.T) {
	d := newDesk(t, "UTC")
	var events []string
	for i := range 40 {
		events = append(events, fmt.Sprintf("UID:u%d|SUMMARY:Team %d|DTSTART:2026030%dT090000Z|DURATION:P2D|RRULE:FREQ=WEEKLY", i, i, 9-i%9))
	}
	d.put("a.ics", ics(append(events, "UID:long|SUMMARY:评审会|DTSTART:20260304|DESCRIPTION:"+strings.Repeat("长", 900))...))
	all := d.events("2026-03-03", "2026-03-31").Events
	var paged []eventInfo
	for more := true; more; {
		var page eventsOut
		d.Into(&page, "calendar_list_events", args{"start": "2026-03-03", "end": "2026-03-31", "max_results": 7, "offset": len(paged)})
		paged, more = append(paged, page.Events...), page.Truncated
	}
	if diff := cmp.Diff(all, paged, cmp.AllowUnexported(eventInfo{})); diff != "" || len(all) < 150 {
		t.Errorf("%d events; pages differ:\n%s", len(all), diff)
	}
	for query, want := range map[string]string{"评审 长": "give this uid as query", "long": strings.Repeat("长", 900)} {
		var out eventsOut
		if d.Into(&out, "calendar_list_events", args{"start": "2026-03-01", "query": query}); out.Count != 1 {
			t.Fatalf("%q found %d events", query, out.Count)
		}
		contains(t, out.Events[0].Description, want)
	}
}

func TestWindowAroundNow(t *testing.T) {
	d := newDesk(t, "UTC")
	d.put("a.ics", ics("UID:a|DTSTART:20200101T120000Z|RRULE:FREQ=DAILY", "UID:b|SUMMARY:b|DTSTART:19990101"))
	for in, want := range map[string]float64{`{}`: 7, `{"days":"3","include_past":true}`: 6, `{"days":9999,"max_results":500}`: 365, `{"end":"1999-01-03"}`: 1} {
		if got := d.Call("calendar_list_events", in)["count"]; got != want {
			t.Errorf("%s: %v events, want %v", in, got, want)
		}
	}
	d.Fail(tool.Invalid, "calendar_list_events", args{"start": "2026-03-02", "end": "2026-03-01"})
	d.Fail(tool.Invalid, "calendar_list_events", args{"start": "next week"})
	d.Fail(tool.TooLarge, "calendar_list_events", args{"start": "1700-01-01", "end": "9999-01-01"})
}

func TestAFileChangedByAnotherProgramIsReadAnew(t *testing.T) {
	d := newDesk(t, "UTC")
	for _, title := range []string{"a", "a", "b"} {
		d.put("a.ics", ics("UID:a|DTSTART:20260302|SUMMARY:"+title))
		if err := os.Chtimes(filepath.Join(d.dir, "a.ics"), time.Unix(1, 0), time.Unix(1, 0)); err != nil {
			t.Fatal(err)
		}
		d.expect("2026-03-02", "2026-03-02", "2026-03-02 "+title)
	}
}

func TestSwitches(t *testing.T) {
	readOnly := tooltest.New(t, New(Options{Enabled: true}).Tools())
	for _, name := range []string{"calendar_add_event", "calendar_update_event", "calendar_delete_event"} {
		contains(t, readOnly.Fail(tool.Disabled, name, args{}), "services.calendar.allow_write")
	}
	contains(t, tooltest.New(t, New(Options{}).Tools()).Fail(tool.Disabled, "calendar_list", args{}), "services.calendar.enabled")
}

func TestAnAbbreviatedZoneIsAsTheFileDefinesIt(t *testing.T) {
	d := newDesk(t, "UTC")
	d.put("a.ics", strings.ReplaceAll("BEGIN:VCALENDAR|BEGIN:VTIMEZONE|TZID:EST|"+
		"BEGIN:STANDARD|DTSTART:19701101T020000|RRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=1SU|TZOFFSETFROM:-0400|TZOFFSETTO:-0500|END:STANDARD|"+
		"BEGIN:DAYLIGHT|DTSTART:19700308T020000|RRULE:FREQ=YEARLY;BYMONTH=3;BYDAY=2SU|TZOFFSETFROM:-0500|TZOFFSETTO:-0400|END:DAYLIGHT|END:VTIMEZONE|"+
		"BEGIN:VEVENT|UID:a|SUMMARY:a|DTSTART;TZID=EST:20260101T090000|RRULE:FREQ=MONTHLY;INTERVAL=6|END:VEVENT|END:VCALENDAR|", "|", "\r\n"))
	d.expect("2026-01-01", "2026-12-31", "2026-01-01T14:00 a", "2026-07-01T13:00 a")
}
