package ical

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"magpie/internal/tools/calendar/recur"
)

// Event is one VEVENT: a single event, the master of a series, or one changed occurrence.
type Event struct {
	// UID is derived from the content where the file gives none.
	UID string
	// Status is TENTATIVE, CONFIRMED, CANCELLED or empty.
	Status string

	component
	summary, description, location property

	start    Time // as written, which for some of Outlook's all-day events is a zoned midnight
	allDay   bool
	length   length
	rules    []rule
	extra    []period // RDATE
	excluded []Time   // EXDATE
	replaces Time     // RECURRENCE-ID
	onward   bool     // RANGE=THISANDFUTURE
	sequence int
	doubt    string // a warning that is due if the event is shown
	opaque   bool   // it has a rule that cannot be followed
}

type period struct {
	start  Time
	length length
}

// Summary is the event's title.
func (e *Event) Summary() string { return e.summary.text() }

// Description is the event's notes.
func (e *Event) Description() string { return e.description.text() }

// Location is where the event takes place.
func (e *Event) Location() string { return e.location.text() }

func (e *Event) repeats() bool { return len(e.rules) > 0 || len(e.extra) > 0 || e.opaque }

// endsBeforeStart recognises what some programs leave of a series deleted from its first day on.
func (e *Event) endsBeforeStart() bool {
	return len(e.rules) == 1 && e.rules[0].Until != "" && e.rules[0].until.Before(midnight(e.start.wall))
}

// shown is t as the event's start is shown.
func (e *Event) shown(t Time, local *time.Location) Time {
	if e.allDay {
		return Time{Date: true, wall: midnight(t.wall), loc: local}
	}
	return t
}

// readEvent leaves start unset, with a warning, for an event that cannot be placed in time.
func (f *File) readEvent(c component) *Event {
	e := &Event{component: c}
	var start, end, duration, replaces property
	var repeats []property
	f.properties(c, func(_ int, p property) {
		switch p.name {
		case "UID":
			e.UID = p.text()
		case "SUMMARY":
			e.summary = p
		case "DESCRIPTION":
			e.description = p
		case "LOCATION":
			e.location = p
		case "STATUS":
			e.Status = p.word()
		case "SEQUENCE":
			e.sequence, _ = strconv.Atoi(p.word())
		case "DTSTART":
			start = p
		case "DTEND":
			end = p
		case "DURATION":
			duration = p
		case "RECURRENCE-ID":
			replaces = p
		case "RRULE", "EXRULE", "RDATE", "EXDATE":
			repeats = append(repeats, p)
		case "X-MICROSOFT-CDO-ALLDAYEVENT":
			e.allDay = p.word() == "TRUE"
		}
	})
	if e.UID == "" {
		e.UID = fmt.Sprintf("%.10x@no-uid", sha256.Sum256([]byte(strings.Join(f.lines[c.begin:c.end], "\n"))))
	}
	if start.name == "" {
		start = replaces // a cancellation need not say more
	}
	if err := f.readTimes(e, start, end, duration, replaces); err != nil {
		e.start = Time{}
		f.Warnings.add("%s is skipped: %v", e, err)
		return e
	}
	for _, p := range repeats {
		if err := f.readRepeat(e, p); err != nil {
			f.Warnings.add("the repeats of %s may be wrong or missing: %v", e, err)
		}
	}
	return e
}

// String names the event in a message.
func (e *Event) String() string { return fmt.Sprintf("%.40q (uid %.200s)", e.Summary(), e.UID) }

func (f *File) readTimes(e *Event, start, end, duration, replaces property) (err error) {
	if start.name == "" {
		return errors.New("it has no DTSTART")
	}
	if e.start, e.doubt, err = f.zones.read(start, start.value, Time{loc: f.zones.local}); err != nil {
		return err
	}
	e.allDay = e.start.Date || e.allDay && !e.start.utc && e.start.wall.Equal(midnight(e.start.wall))
	if e.length, err = f.readLength(e, end, duration); err != nil {
		e.doubt, err = fmt.Sprintf("the end of %s is unknown: %v", e, err), nil
	}
	if replaces.word() != "" {
		e.replaces, _, err = f.zones.read(replaces, replaces.value, Time{loc: f.zones.local})
		e.onward = strings.EqualFold(replaces.param("RANGE"), "THISANDFUTURE")
	}
	return err
}

func (f *File) readLength(e *Event, end, duration property) (length, error) {
	if end.word() == "" {
		return parseLength(cmp.Or(duration.word(), "P0D"))
	}
	t, _, err := f.zones.read(end, end.value, e.start)
	if err != nil {
		return length{}, err
	}
	start := e.shown(e.start, f.zones.local)
	l := between(start, t)
	if l.seconds == 0 && t.wall.Before(start.wall) {
		err = errors.New("its DTEND is before its DTSTART")
	}
	return l, err
}

func (f *File) readRepeat(e *Event, p property) (failed error) {
	switch {
	case p.word() == "":
		return nil
	case p.name == "EXRULE":
		return errors.New("EXRULE is not supported")
	case p.name == "RRULE":
		r, err := parseRule(p.word(), e.start, e.allDay)
		if err == nil {
			e.rules = append(e.rules, r)
		}
		e.opaque = e.opaque || err != nil
		return err
	}
	for value := range strings.SplitSeq(strings.TrimSuffix(p.word(), ","), ",") {
		value, periodEnd, _ := strings.Cut(value, "/")
		t, _, err := f.zones.read(p, value, e.start)
		switch {
		case err != nil:
			failed = err
		case p.name == "EXDATE":
			e.excluded = append(e.excluded, t)
		default:
			extra := period{e.inSeries(t), e.length}
			if end, _, err := f.zones.read(p, periodEnd, e.start); err == nil {
				extra.length = between(t, end)
			} else if l, err := parseLength(periodEnd); err == nil {
				extra.length = l
			}
			e.extra = append(e.extra, extra)
		}
	}
	return failed
}

// inSeries restates an EXDATE, RDATE or RECURRENCE-ID in the form and zone of the event's start.
func (e *Event) inSeries(t Time) Time {
	switch {
	case e.allDay:
		return e.start.reading(t.meantDay())
	case t.Date:
		return e.start.reading(t.wall.Add(e.start.wall.Sub(midnight(e.start.wall))))
	case t.floating():
		return e.start.reading(t.wall)
	}
	return e.start.at(t.Instant())
}

// rule is an RRULE with its UNTIL on the event's own clock.
type rule struct {
	recur.Rule
	text  string
	until time.Time // zero for none
}

func parseRule(text string, start Time, allDay bool) (rule, error) {
	parsed, err := recur.Parse(text)
	r := rule{Rule: parsed, text: text}
	if err != nil || r.Until == "" {
		return r, err
	}
	until, err := parseTime(r.Until, start.loc)
	switch {
	case err != nil:
		return r, err
	case allDay:
		r.until = until.meantDay()
	case until.Date:
		r.until = until.wall.Add(day - time.Second)
	default:
		r.until = wallOf(until.Instant().In(start.loc))
	}
	return r, nil
}

// each gives the rule's times between two wall-clock readings, in the form of start.
func (r rule) each(start Time, from, to time.Time, yield func(Time) bool) error {
	if !r.until.IsZero() && r.until.Before(to) {
		to = r.until
	}
	if to.Before(from) {
		return nil
	}
	return r.Each(start.wall, from, to, func(wall time.Time) bool { return yield(start.reading(wall)) })
}
