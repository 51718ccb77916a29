package zone

import (
	"strings"
	"time"

	"magpie/internal/tool"
)

// ParseISO reads a tool's argument as a date or a time in ISO 8601, or in the near forms that
// people type. One without an offset is in loc, and so is one whose offset agrees with loc.
// For a date, t is the first moment of that day.
func ParseISO(argument, value string, loc *time.Location) (t time.Time, isDate bool, err error) {
	tidy := strings.NewReplacer("/", "-", "年", "-", "月", "-", "日", " ", "：", ":", "T", " ").Replace(strings.ToUpper(value))
	date, clock, _ := strings.Cut(strings.TrimSpace(tidy), " ")
	clock = strings.ReplaceAll(clock, " ", "")
	for _, dateLayout := range []string{"2006-1-2", "20060102"} {
		day, err := time.Parse(dateLayout, date)
		if err != nil || day.Year() < 1600 {
			continue
		}
		if clock == "" {
			if t = time.Date(day.Year(), day.Month(), day.Day(), 0, 0, 0, 0, loc); t.Day() != day.Day() {
				_, t = t.ZoneBounds() // the clocks skip this midnight
			}
			return t, true, nil
		}
		if rest, ok := strings.CutPrefix(clock, "24:00"); ok {
			day, clock = day.AddDate(0, 0, 1), "00:00"+rest
		}
		for _, clockLayout := range []string{"15:04:05", "15:04", "150405"} {
			for _, offsetLayout := range []string{"", "Z07:00", "Z0700", "Z07"} {
				t, err := time.ParseInLocation(time.DateOnly+" "+clockLayout+offsetLayout, day.Format(time.DateOnly)+" "+clock, loc)
				if err != nil {
					continue
				}
				if t.Location().String() == "" {
					_, offset := t.Zone()
					t = t.In(time.FixedZone(t.Format("UTC-07:00"), offset))
				}
				return t.Truncate(time.Second), false, nil
			}
		}
	}
	return time.Time{}, false, tool.Errorf(tool.Invalid,
		"%s must be a date such as 2026-03-14 or a time such as 2026-03-14T09:30, with an offset if need be, not %.60q", argument, value)
}
