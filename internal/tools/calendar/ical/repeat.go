package ical

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"magpie/internal/tools/calendar/recur"
)

// Repeat is a wish for how an event repeats. What is left unset stays as it is.
type Repeat struct {
	// Rule is an RRULE's value.
	Rule string
	// Count and Until end the series, in place of any end that it has.
	Count int
	Until Time
}

// series works out the rule and the first occurrence that c gives e, counting from start.
func (c Change) series(e *Event, start Time) (r rule, first Time, err error) {
	moved := !c.Start.IsZero()
	if len(e.rules) > 1 && c.Repeat.Rule == "" {
		return r, start, errors.New("the event has several repeat rules; give repeat to replace them")
	}
	// Models pass the next occurrence's day when they mean only a new time for all of them.
	if moved && c.Repeat.Rule == "" && len(e.rules) > 0 && e.lastDayBy(start).After(e.start.wall) {
		return r, start, fmt.Errorf("start sets the first occurrence, now on %s, and this one would drop the earlier ones; "+
			"give that day with the new time to change them all, occurrence to move one, or repeat (now %s) to begin the series anew",
			e.start.wall.Format(time.DateOnly), e.rules[0].text)
	}
	if len(e.rules) > 0 {
		if r = e.rules[0]; moved {
			r = r.endingAt(r.until.Add(e.shiftTo(start)), start)
		}
	}
	if r, err = c.Repeat.ruleFor(r.text, start); err != nil {
		return r, start, err
	}
	if first, err = r.first(start); err != nil || c.Repeat.Rule != "" {
		return r, first, err
	}
	if moved && first != start {
		err = fmt.Errorf("the new start does not fit the event's rule %s; give repeat as well, or occurrence to move only one", r.text)
	}
	return r, start, err
}

// ruleFor applies the wish to the rule that an event has, if any, for a series from start.
func (wish Repeat) ruleFor(current string, start Time) (rule, error) {
	text := strings.ToUpper(strings.Join(strings.Fields(cmp.Or(wish.Rule, current)), ""))
	switch {
	case text == "":
		return rule{}, errors.New("count and until need repeat as well")
	case strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }):
		return rule{}, fmt.Errorf("%.60q is not a repeat rule", text)
	case wish.Count > 0 && !wish.Until.IsZero():
		return rule{}, errors.New("give count or until, not both")
	case wish.Count > 0:
		text = recur.WithPart(recur.WithPart(text, "UNTIL", ""), "COUNT", strconv.Itoa(wish.Count))
	case !wish.Until.IsZero():
		until := wish.Until
		if !until.Date {
			until = start.at(until.Instant())
		}
		text = recur.WithPart(recur.WithPart(text, "COUNT", ""), "UNTIL", until.value())
	}
	r, err := parseRule(text, start, start.Date)
	switch {
	case err != nil:
		return r, err
	case r.Count > 0 && r.Until != "":
		return r, errors.New("a repeat rule has COUNT or UNTIL, not both")
	case start.Date && (r.Freq < recur.Daily || strings.Contains(text, "BYHOUR") || strings.Contains(text, "BYMINUTE")):
		return r, errors.New("an all-day event cannot repeat within a day; give start a time")
	}
	return r.endingAt(r.until, start), nil
}

// endingAt restates UNTIL in the form that RFC 5545 demands for a series from start.
func (r rule) endingAt(wall time.Time, start Time) rule {
	if r.Until == "" {
		return r
	}
	until := start.reading(wall)
	if r.until = until.wall; until.tzid != "" {
		until = Time{loc: time.UTC, utc: true}.at(until.Instant())
	}
	if last := yearStart(10000).Add(-time.Second); until.wall.After(last) {
		until = until.reading(last)
	}
	r.text = recur.WithPart(r.text, "UNTIL", until.value())
	return r
}

// first is the earliest time from start on that fits the rule. Programs disagree about a
// series whose start does not fit, so none is ever written.
func (r rule) first(start Time) (Time, error) {
	var first Time
	r.Count = 0
	err := r.each(start, start.wall, start.wall.AddDate(400, 0, 0), func(t Time) bool {
		first = t
		return false
	})
	if err != nil || first.IsZero() {
		return first, fmt.Errorf("the rule %s gives no occurrence on or after the start", r.text)
	}
	return first, nil
}

// endsBefore reports whether a series from start is over before the day of t.
func (r rule) endsBefore(start, t Time) bool {
	over := true
	err := r.each(start, midnight(t.wall), t.wall.AddDate(400, 0, 0), func(Time) bool {
		over = false
		return false
	})
	return over && err == nil
}

// lastDayBy is the latest day that the series has up to the day of t, or else its first day.
func (e *Event) lastDayBy(t Time) time.Time {
	latest, end := midnight(e.start.wall), midnight(t.wall).Add(day-time.Second)
	for _, r := range e.rules {
		// A rule that cannot be followed gives what days it can.
		_ = r.each(e.start, end.AddDate(-8, 0, 0), end, func(each Time) bool {
			if each.wall.After(latest) {
				latest = midnight(each.wall)
			}
			return true
		})
	}
	return latest
}

// shiftTo is how far the occurrences of a series move when it is given a new start: by the
// change in the time of day, and by the days since the last day that the series had.
func (e *Event) shiftTo(start Time) time.Duration {
	return start.wall.Sub(e.lastDayBy(start)) - e.start.wall.Sub(midnight(e.start.wall))
}
