package zone

import (
	"testing"
	"time"
)

func TestParseISO(t *testing.T) {
	havana, _ := Parse("America/Havana")
	for value, want := range map[string]string{
		"2026-01-05":                   "2026-01-05T00:00:00-05:00",
		"2026-03-08":                   "2026-03-08T01:00:00-04:00", // the clocks skip midnight
		" 2026年1月5日 9：30":              "2026-01-05T09:30:00-05:00",
		"20260105t093000z":             "2026-01-05T09:30:00Z",
		"2026/1/5 09:30:15.250 +08:00": "2026-01-05T09:30:15+08:00",
		"2026-01-05T24:00":             "2026-01-06T00:00:00-05:00",
		"01/02/2026":                   "",
		"2026-02-30":                   "",
		"2026-01-05T25:00":             "",
	} {
		got, _, err := ParseISO("start", value, havana)
		if (err != nil) != (want == "") || err == nil && got.Format(time.RFC3339) != want {
			t.Errorf("%q: got %v (%v), want %q", value, got, err, want)
		}
	}
}

func FuzzParseISO(f *testing.F) {
	f.Add("2026-01-05T09:30:15+08:00")
	f.Fuzz(func(t *testing.T, value string) {
		got, _, err := ParseISO("start", value, time.UTC)
		if err != nil || got.Year() > 9999 {
			return
		}
		if again, _, err := ParseISO("start", got.Format(time.RFC3339), time.UTC); err != nil || !again.Equal(got) {
			t.Errorf("%q is %v, which reads back as %v (%v)", value, got, again, err)
		}
	})
}
