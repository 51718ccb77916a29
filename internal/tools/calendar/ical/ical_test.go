package ical

import (
	"strings"
	"testing"
	"time"

	"magpie/internal/text"
)

// A zone that we write must read back with the offsets that it was written from.
func TestZonesRoundTrip(t *testing.T) {
	for _, name := range []string{"Asia/Shanghai", "America/New_York", "Europe/Dublin", "Australia/Lord_Howe", "Asia/Jerusalem",
		"America/Sao_Paulo", "Africa/Casablanca", "Asia/Kathmandu", "America/St_Johns", "America/Santiago", "Pacific/Apia", "UTC"} {
		want, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		lines := []string{"BEGIN:VCALENDAR"}
		for _, l := range writeZone("Mine", want, 1985) {
			lines = append(lines, l.text)
		}
		file, err := Parse([]byte(strings.Join(append(lines, "END:VCALENDAR"), "\n")), text.Decoder{}, time.UTC)
		if err != nil {
			t.Fatal(err)
		}
		got := file.zones.resolve("Mine")
		for at := yearStart(1985); at.Year() < 2060; at = at.Add(7 * time.Hour) {
			if a, b := wallOf(at.In(got.loc)), wallOf(at.In(want)); !a.Equal(b) || got.doubt != "" {
				t.Fatalf("%s at %v: got %v, want %v %s", name, at, a, b, got.doubt)
			}
		}
	}
	if lines := writeZone("Asia/Shanghai", time.FixedZone("", 8*3600), 2026); len(lines) != 8 {
		t.Errorf("a zone that never changes takes %d lines", len(lines))
	}
}

func FuzzFile(f *testing.F) {
	f.Add("BEGIN:VCALENDAR\r\nBEGIN:VTIMEZONE\r\nTZID:Z1\r\nBEGIN:STANDARD\r\nDTSTART:16010101T030000\r\nTZOFFSETFROM:+0200\r\nTZOFFSETTO:+0100\r\n" +
		"RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10\r\nEND:STANDARD\r\nEND:VTIMEZONE\r\nBEGIN:VEVENT\r\nUID:a\r\nSUMMARY:a\\,\r\n b\r\nDTSTART;TZID=\"Z1\":20260302T090000\r\n" +
		"DURATION:P1DT2H\r\nRRULE:FREQ=WEEKLY;UNTIL=20270101\r\nEXDATE:20260309\r\nRDATE:20260304T010000Z/PT1H\r\nBEGIN:VALARM\r\nEND:VALARM\r\nEND:VEVENT\r\n" +
		"BEGIN:VEVENT\r\nUID:a\r\nRECURRENCE-ID;RANGE=THISANDFUTURE:20260316T080000Z\r\nDTSTART:20260317\r\nDTEND:20260319\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n")
	f.Add("BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20260302\nRRULE:FREQ=DAILY\nEND:VEVENT\nBEGIN:VEVENT\nDTSTART:20260302\nEND:VEVENT\nEND:VCALENDAR")
	from := yearStart(2026)
	moved := Change{Summary: new("新"), Start: TimeOf(from.Add(1450 * time.Hour)), KeepZone: true}
	f.Fuzz(func(t *testing.T, data string) {
		for _, edit := range []func(*File, *Series, Occurrence) error{
			func(f *File, _ *Series, _ Occurrence) error { _, err := f.Add("new", moved); return err },
			func(f *File, s *Series, _ Occurrence) error { _, err := f.Update(s, moved); return err },
			func(f *File, s *Series, o Occurrence) error { _, err := f.UpdateOccurrence(s, o, moved); return err },
			(*File).DeleteOccurrence,
		} {
			file, err := Parse([]byte(data), text.Decoder{}, time.UTC)
			if err != nil || len(file.Series) == 0 {
				return
			}
			found := file.Occurrences(file.Series[0], &Query{From: from, To: from.AddDate(1, 0, 0), Limit: 5})
			if len(found) == 0 || edit(file, file.Series[0], found[len(found)-1]) != nil {
				continue
			}
			edited, err := file.Bytes()
			if err != nil {
				continue
			}
			if again, err := Parse(edited, text.Decoder{}, time.UTC); err != nil || again.damage != nil {
				t.Fatalf("an edit damaged the file (%v):\n%q", err, edited)
			}
		}
	})
}
