package ical

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"magpie/internal/tools/calendar/recur"
)

const maxTransitions = 2000

// transition is a change of a zone's offset, in seconds east of UTC.
type transition struct {
	at       time.Time
	from, to int
}

// readZone turns a VTIMEZONE into a location that is good until 2200.
func (f *File) readZone(name string, c component) (*time.Location, error) {
	var all []transition
	for begin, i := c.begin, c.begin+1; i < c.end-1; i++ {
		switch parseProperty(f.lines[i]).name {
		case "BEGIN":
			begin = i
		case "END":
			changes, err := f.readObservance(component{begin: begin, end: i + 1})
			if all = append(all, changes...); err != nil || len(all) > maxTransitions {
				return nil, errors.New("unreadable observance")
			}
		}
	}
	if len(all) == 0 {
		return nil, errors.New("no observances")
	}
	if len(all) == 1 {
		return time.FixedZone(name, all[0].to), nil
	}
	slices.SortStableFunc(all, func(a, b transition) int { return a.at.Compare(b.at) })
	return time.LoadLocationFromTZData(name, tzif(all))
}

// readObservance lists the changes that one STANDARD or DAYLIGHT block makes.
func (f *File) readObservance(c component) ([]transition, error) {
	values := map[string]string{}
	var onsets []string
	f.properties(c, func(_ int, p property) {
		if values[p.name] = p.word(); p.name == "DTSTART" || p.name == "RDATE" {
			onsets = append(onsets, strings.Split(p.value, ",")...)
		}
	})
	to, toErr := parseOffset(values["TZOFFSETTO"])
	from, fromErr := parseOffset(cmp.Or(values["TZOFFSETFROM"], values["TZOFFSETTO"]))
	before := time.FixedZone("", from)
	start, startErr := parseTime(values["DTSTART"], before)
	if err := errors.Join(toErr, fromErr, startErr); err != nil {
		return nil, err
	}
	var changes []transition
	for _, onset := range onsets {
		if t, err := parseTime(onset, before); err == nil {
			changes = append(changes, transition{t.Instant(), from, to})
		}
	}
	if values["RRULE"] == "" {
		return changes, nil
	}
	r, err := parseRule(values["RRULE"], start, false)
	if err != nil || r.Freq != recur.Yearly {
		return nil, errors.New("unreadable rule")
	}
	err = r.each(start, yearStart(1970), yearStart(2200), func(t Time) bool {
		changes = append(changes, transition{t.Instant(), from, to})
		return len(changes) <= maxTransitions
	})
	return changes, err
}

func yearStart(year int) time.Time { return time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC) }

func parseOffset(value string) (int, error) {
	digits := strings.ReplaceAll(value, ":", "")
	if len(digits) == len("+0800") {
		digits += "00"
	}
	n, err := strconv.Atoi(digits)
	if err != nil || len(digits) != len("+080000") || max(n, -n) >= 240000 {
		return 0, fmt.Errorf("%.20q is not an offset", value)
	}
	return n/10000*3600 + n/100%100*60 + n%100, nil
}

// tzif encodes transitions as RFC 8536 does, which is the only way to make a time.Location.
func tzif(all []transition) []byte {
	offsets := []int{all[0].from} // the first type, if no transition uses it, holds before them all
	var times, indexes, types []byte
	for _, t := range all {
		i := slices.Index(offsets[1:], t.to) + 1
		if i == 0 {
			i, offsets = len(offsets), append(offsets, t.to)
		}
		times, indexes = binary.BigEndian.AppendUint64(times, uint64(t.at.Unix())), append(indexes, byte(i))
	}
	for _, offset := range offsets {
		types = append(binary.BigEndian.AppendUint32(types, uint32(offset)), 0, 0)
	}
	header := func(transitions, types, chars int) []byte {
		h := append([]byte("TZif2"), make([]byte, 15+3*4)...)
		for _, n := range []int{transitions, types, chars} {
			h = binary.BigEndian.AppendUint32(h, uint32(n))
		}
		return h
	}
	return slices.Concat(header(0, 0, 0), header(len(all), len(offsets), 1), times, indexes, types, []byte{0})
}

// observance is a change of offset that comes on the same weekday of a month, year after year.
type observance struct {
	transition
	first, latest time.Time // wall-clock readings, before the change
	summer        bool
	nth, last     bool // whether "the nth such weekday", and "the last", describe every year so far
}

// writeZone describes loc from the given year on. Rules that still hold are left without an end.
func writeZone(tzid string, loc *time.Location, year int) block {
	const horizon = 2060
	t := yearStart(min(year, 2007)).Add(-day).In(loc)
	_, offset := t.Zone()
	origin := midnight(wallOf(t))
	all := []observance{{from: offset, to: offset, first: origin, latest: origin, summer: t.IsDST()}}
	for {
		_, next := t.ZoneBounds()
		if next.IsZero() || next.Year() > horizon {
			break
		}
		if !next.After(t) { // ZoneBounds stalls on the last day of a leap year
			next = t.Add(day)
		}
		t = next
		if _, to := t.Zone(); to != offset {
			all, offset = observe(all, transition{t, offset, to}), to
		}
	}
	lines := []string{"BEGIN:VTIMEZONE", "TZID:" + escape(tzid)}
	for _, o := range all {
		kind := "STANDARD"
		if o.summer {
			kind = "DAYLIGHT"
		}
		lines = append(lines, "BEGIN:"+kind, Time{wall: o.first}.line("DTSTART"), "TZOFFSETFROM:"+formatOffset(o.from), "TZOFFSETTO:"+formatOffset(o.to))
		if o.latest != o.first {
			n := (o.first.Day() + 6) / 7
			if o.last {
				n = -1
			}
			rule := fmt.Sprintf("RRULE:FREQ=YEARLY;BYMONTH=%d;BYDAY=%d%s", o.first.Month(), n, recur.WeekdayName(o.first.Weekday()))
			if o.latest.Year() < horizon {
				// A day late, for readers that take UNTIL as local time.
				rule += ";UNTIL=" + Time{wall: o.latest.Add(day), utc: true}.value()
			}
			lines = append(lines, rule)
		}
		lines = append(lines, "END:"+kind)
	}
	return newBlock(append(lines, "END:VTIMEZONE")...)
}

// observe adds a change to the observance that it continues, or begins another.
func observe(all []observance, change transition) []observance {
	wall := change.at.UTC().Add(time.Duration(change.from) * time.Second)
	last := wall.Day()+7 > recur.DaysInMonth(wall)
	const pattern = "Jan Mon 150405"
	for i := range all {
		o := &all[i]
		nth := o.nth && (wall.Day()+6)/7 == (o.first.Day()+6)/7
		if o.from == change.from && o.to == change.to && wall.Year() == o.latest.Year()+1 &&
			wall.Format(pattern) == o.first.Format(pattern) && (nth || o.last && last) {
			o.latest, o.nth, o.last = wall, nth, o.last && last
			return all
		}
	}
	return append(all, observance{change, wall, wall, change.at.IsDST(), true, last})
}

func formatOffset(seconds int) string {
	return strings.TrimSuffix(time.Time{}.In(time.FixedZone("", seconds)).Format("-070000"), "00")
}
