package ical

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	day        = 24 * time.Hour
	daySeconds = 24 * 60 * 60
	// zoneSlack is more seconds than a wall-clock reading, or its day's midnight, can be from UTC.
	zoneSlack = 2 * daySeconds
)

// Time is a date or a time as a calendar states it: a wall-clock reading and a zone.
type Time struct {
	// Date is set for a whole day, which belongs to no zone.
	Date bool

	wall time.Time // held in UTC
	loc  *time.Location
	tzid string // empty for dates, UTC and floating times
	utc  bool
}

// DateOf is the day of t, which begins at midnight in t's zone.
func DateOf(t time.Time) Time {
	return Time{Date: true, wall: midnight(wallOf(t)), loc: t.Location()}
}

// TimeOf is t in its own zone.
func TimeOf(t time.Time) Time {
	return Time{loc: t.Location(), tzid: t.Location().String()}.at(t)
}

// Instant is the moment that t names. As RFC 5545 says, a reading that a change of clocks
// repeats means the first, and one that it skips takes the offset from before.
func (t Time) Instant() time.Time {
	offset := func(at time.Time) time.Duration {
		_, seconds := at.In(t.loc).Zone()
		return time.Duration(seconds) * time.Second
	}
	before := offset(t.wall.Add(-day))
	first := t.wall.Add(-before)
	if after := offset(first); after != before && offset(t.wall.Add(-after)) == after {
		first = t.wall.Add(-after)
	}
	return first.In(t.loc)
}

// IsZero reports whether t is unset.
func (t Time) IsZero() bool { return t.loc == nil }

// Format writes t in ISO 8601: a date as it is, and a time as seen in loc.
func (t Time) Format(loc *time.Location) string {
	if t.Date {
		return t.wall.Format(time.DateOnly)
	}
	return t.Instant().In(loc).Format("2006-01-02T15:04:05-07:00")
}

// AddDays moves t by whole days, keeping its time of day.
func (t Time) AddDays(days int) Time { return t.reading(t.wall.AddDate(0, 0, days)) }

// reading is another wall-clock reading in the form and zone of t.
func (t Time) reading(wall time.Time) Time {
	if t.wall = wall; t.Date {
		t.wall = midnight(wall)
	}
	return t
}

// at is a moment in the form and zone of t, or in UTC if that zone's clock is ambiguous then.
func (t Time) at(moment time.Time) Time {
	if t = t.reading(wallOf(moment.In(t.loc))); t.Date || t.Instant().Unix() == moment.Unix() {
		return t
	}
	return Time{wall: wallOf(moment.UTC()), loc: time.UTC, utc: true}
}

func (t Time) floating() bool { return !t.Date && !t.utc && t.tzid == "" }

// meantDay is the day that t stands for in an all-day series. Outlook names such a day by its
// local midnight, at times in UTC, which east of Greenwich falls on the day before.
func (t Time) meantDay() time.Time {
	if clock := t.wall.Sub(midnight(t.wall)); t.utc && clock > 10*time.Hour && clock%(15*time.Minute) == 0 {
		return midnight(t.wall).Add(day)
	}
	return midnight(t.wall)
}

// value is t as a property's value.
func (t Time) value() string {
	switch {
	case t.Date:
		return t.wall.Format("20060102")
	case t.utc:
		return t.wall.Format("20060102T150405Z")
	}
	return t.wall.Format("20060102T150405")
}

// line is t as a property.
func (t Time) line(name string) string {
	switch {
	case t.Date:
		name += ";VALUE=DATE"
	case strings.ContainsAny(t.tzid, ":;,"):
		name += `;TZID="` + t.tzid + `"`
	case t.tzid != "":
		name += ";TZID=" + t.tzid
	}
	return name + ":" + t.value()
}

// parseTime reads a date, a time in UTC, or a time in loc.
func parseTime(value string, loc *time.Location) (Time, error) {
	digits := strings.TrimSpace(value)
	if strings.Contains(digits, "-") { // ISO's extended form, as people type it
		digits = strings.NewReplacer("-", "", ":", "").Replace(digits)
	}
	t := Time{loc: loc}
	digits, t.utc = strings.CutSuffix(strings.ToUpper(digits), "Z")
	date, clock, _ := strings.Cut(digits, "T")
	if t.Date = clock == ""; t.Date {
		clock, t.utc = "000000", false
	} else if len(clock) == 4 {
		clock += "00"
	}
	d, dateErr := strconv.ParseUint(date, 10, 32)
	c, clockErr := strconv.ParseUint(clock, 10, 32)
	month, hour, minute, second := time.Month(d/100%100), int(c/10000), int(c/100%100), int(c%100)
	t.wall = time.Date(int(d/10000), month, int(d%100), 0, 0, 0, 0, time.UTC)
	if dateErr != nil || clockErr != nil || len(date) != 8 || len(clock) != 6 || t.wall.Month() != month || c > 240000 || minute > 59 || second > 60 {
		return Time{}, fmt.Errorf("%.40q is not a date or time", value)
	}
	if t.wall = t.wall.Add(time.Duration(hour*3600+minute*60+second) * time.Second); t.utc {
		t.loc = time.UTC
	}
	return t, nil
}

// length is how long an event lasts: days follow the wall clock, and the rest is exact.
type length struct {
	days    int
	seconds int64
}

func between(start, end Time) length {
	if start.Date {
		return length{days: max(wholeDays(end.wall.Unix()-start.wall.Unix()), 1)}
	}
	return length{seconds: max(end.Instant().Unix()-start.Instant().Unix(), 0)}
}

func wholeDays(seconds int64) int { return int((seconds + daySeconds - 1) / daySeconds) }

// atMost is in seconds, and allows for an all-day event being rounded up.
func (l length) atMost() int64 { return l.seconds + int64(l.days+1)*daySeconds }

func (l length) after(start Time) Time {
	if start.Date {
		return start.AddDays(max(l.days+wholeDays(l.seconds), 1))
	}
	return start.at(time.Unix(start.AddDays(l.days).Instant().Unix()+l.seconds, 0))
}

// parseLength reads a DURATION such as P1DT2H. A negative one counts as none.
func parseLength(value string) (length, error) {
	rest, ok := strings.CutPrefix(strings.TrimLeft(value, "+-"), "P")
	var l length
	for ok && rest != "" {
		rest = strings.TrimPrefix(rest, "T")
		unit := strings.IndexAny(rest, "WDHMS")
		n, err := strconv.ParseUint(rest[:max(unit, 0)], 10, 24)
		if ok = err == nil || rest == ""; err != nil {
			break
		}
		switch rest[unit] {
		case 'W':
			l.days += 7 * int(n)
		case 'D':
			l.days += int(n)
		case 'H':
			l.seconds += 3600 * int64(n)
		case 'M':
			l.seconds += 60 * int64(n)
		case 'S':
			l.seconds += int64(n)
		}
		rest = rest[unit+1:]
	}
	if !ok {
		return length{}, fmt.Errorf("%.40q is not a duration", value)
	}
	if value[0] == '-' {
		return length{}, nil
	}
	return l, nil
}

func wallOf(t time.Time) time.Time {
	_, offset := t.Zone()
	return time.Unix(t.Unix()+int64(offset), 0).UTC()
}

func midnight(wall time.Time) time.Time { return wall.Truncate(day) }
