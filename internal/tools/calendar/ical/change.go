package ical

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Change is what to set on an event. What is nil or zero stays as it is, and empty text removes.
type Change struct {
	Summary, Description, Location *string
	Start, End                     Time
	// KeepZone restates Start in the zone that the event already has.
	KeepZone bool
	Repeat   Repeat
	// Once removes the event's repeats.
	Once bool
}

// Saved is an event as an edit left it.
type Saved struct {
	Summary    string
	Start, End Time
	Rule       string

	rule  rule
	shift time.Duration // how far the occurrences of a series moved
}

// apply writes c into b, the lines of e.
func (f *File) apply(b *block, e *Event, c Change) (saved Saved, err error) {
	b.setText("SUMMARY", c.Summary)
	// Outlook and Apple keep richer copies, which they would show in place of the new text.
	b.setText("DESCRIPTION", c.Description, "X-ALT-DESC")
	b.setText("LOCATION", c.Location, "X-APPLE-STRUCTURED-LOCATION", "GEO")
	saved.Summary = *cmp.Or(c.Summary, new(e.Summary()))
	if saved.Start, saved.End, err = c.times(e, f.zones.local); err != nil {
		return saved, err
	}
	asked := saved.Start
	if len(e.rules) > 0 {
		saved.rule = e.rules[0]
	}
	switch {
	case c.Once && c.Repeat != Repeat{}:
		return saved, errors.New("repeats cannot be both set and cleared")
	case c.Once:
		b.remove("RRULE", "RDATE", "EXDATE", "EXRULE")
		saved.rule = rule{}
	case c.Repeat != Repeat{} || !c.Start.IsZero() && len(e.rules) > 0:
		if saved.rule, saved.Start, err = c.series(e, asked); err != nil {
			return saved, err
		}
		saved.End = between(asked, saved.End).after(saved.Start)
		b.set("RRULE:" + saved.rule.text)
	}
	moved := !c.Start.IsZero() || saved.Start != asked
	if moved && e.repeats() {
		saved.shift = e.shiftTo(saved.Start)
	}
	if moved || !c.End.IsZero() {
		f.setTimes(b, saved.Start, saved.End)
	}
	saved.Rule = saved.rule.text
	return saved, nil
}

// times works out the start and end that c gives e. A new start alone keeps the length.
func (c Change) times(e *Event, local *time.Location) (start, end Time, err error) {
	start, l := e.shown(e.start, local), e.length
	if !c.Start.IsZero() {
		alike := !start.IsZero() && start.Date == c.Start.Date
		if start = c.Start; alike && c.KeepZone && !start.Date {
			start = e.start.at(start.Instant())
		}
		if !alike {
			l = length{seconds: 3600} // which rounds up to a day for a date
		}
	}
	switch {
	case c.End.IsZero():
		return start, l.after(start), nil
	case c.End.Date != start.Date:
		return start, end, errors.New("start and end must both be dates, for an all-day event, or both be times")
	case start.Date && c.End.wall.Before(start.wall) || !start.Date && c.End.Instant().Before(start.Instant()):
		return start, end, fmt.Errorf("end (%s) is before start (%s)", c.End.Format(local), start.Format(local))
	}
	return start, between(start, c.End).after(start), nil
}

func (f *File) setTimes(b *block, start, end Time) {
	b.set(start.line("DTSTART"))
	b.set(end.line("DTEND"))
	b.remove("DURATION")
	if b.has("X-MICROSOFT-CDO-ALLDAYEVENT") {
		b.set("X-MICROSOFT-CDO-ALLDAYEVENT:" + strings.ToUpper(strconv.FormatBool(start.Date)))
	}
	// A guessed zone is left undefined, so that the guess does not harden into fact.
	_, defined := f.zones.defined[unescape(start.tzid)]
	if start.tzid != "" && !defined && f.zones.known[start.tzid].doubt == "" {
		f.zones.defined[unescape(start.tzid)] = component{}
		f.replace(f.firstEvent, f.firstEvent, writeZone(unescape(start.tzid), start.loc, start.wall.Year()))
	}
}
