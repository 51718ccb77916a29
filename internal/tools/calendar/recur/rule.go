// Package recur reads and expands the repeat rules of RFC 5545.
//
// It knows nothing of zones: every time here is a wall-clock reading, held in UTC. Expansion
// jumps straight to the period asked for and is bounded, also for rules that never match.
package recur

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Frequency is the length of a rule's period.
type Frequency int

// The frequencies, shortest first.
const (
	Secondly Frequency = iota + 1
	Minutely
	Hourly
	Daily
	Weekly
	Monthly
	Yearly
)

var (
	frequencies = []string{"SECONDLY", "MINUTELY", "HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"}
	weekdays    = []string{"SU", "MO", "TU", "WE", "TH", "FR", "SA"}
)

// Rule is a parsed RRULE.
type Rule struct {
	Freq Frequency
	// Count is zero where the rule has none.
	Count int
	// Until is left as written, and is the caller's to apply: its meaning depends on a zone.
	Until string

	interval  int
	weekStart time.Weekday
	days      []nthWeekday

	seconds, minutes, hours, monthDays, yearDays, weeks, months, positions []int
}

// nthWeekday is a BYDAY item. A zero n means every such day, and a negative one counts from the end.
type nthWeekday struct {
	n   int
	day time.Weekday
}

// Parse reads the value of an RRULE.
func Parse(text string) (Rule, error) {
	r := Rule{interval: 1, weekStart: time.Monday}
	for part := range strings.SplitSeq(strings.ToUpper(strings.ReplaceAll(text, " ", "")), ";") {
		name, value, found := strings.Cut(part, "=")
		if part == "" || found && value == "" || strings.HasPrefix(name, "X-") {
			continue
		}
		if !r.set(name, value) {
			return Rule{}, fmt.Errorf("%.60q is not understood in a repeat rule", part)
		}
	}
	if r.Freq == 0 {
		return Rule{}, errors.New("the repeat rule has no FREQ")
	}
	return r, nil
}

func (r *Rule) set(name, value string) (ok bool) {
	var err error
	switch name {
	case "FREQ":
		r.Freq = Frequency(slices.Index(frequencies, value) + 1)
		return r.Freq != 0
	case "UNTIL":
		r.Until = value
		return true
	case "COUNT":
		r.Count, err = strconv.Atoi(value)
		r.Count = max(r.Count, 0) // some programs write -1 for no end
		return err == nil
	case "INTERVAL":
		r.interval, err = strconv.Atoi(value)
		r.interval = max(r.interval, 1)
		return err == nil && r.interval <= 1e6
	case "WKST":
		r.weekStart = time.Weekday(slices.Index(weekdays, value))
		return r.weekStart >= 0
	case "BYDAY":
		r.days, ok = parseWeekdays(value)
	case "BYSECOND":
		r.seconds, ok = parseNumbers(value, 0, 59)
	case "BYMINUTE":
		r.minutes, ok = parseNumbers(value, 0, 59)
	case "BYHOUR":
		r.hours, ok = parseNumbers(value, 0, 23)
	case "BYMONTHDAY":
		r.monthDays, ok = parseNumbers(value, -31, 31)
	case "BYYEARDAY":
		r.yearDays, ok = parseNumbers(value, -366, 366)
	case "BYWEEKNO":
		r.weeks, ok = parseNumbers(value, -53, 53)
	case "BYMONTH":
		r.months, ok = parseNumbers(value, 1, 12)
	case "BYSETPOS":
		r.positions, ok = parseNumbers(value, -366, 366)
	case "RSCALE":
		return value == "GREGORIAN"
	case "SKIP":
		return value == "OMIT"
	}
	return ok
}

func parseNumbers(list string, low, high int) ([]int, bool) {
	var numbers []int
	for item := range strings.SplitSeq(list, ",") {
		n, err := strconv.Atoi(item)
		if err != nil || n < low || n > high || n == 0 && low < 0 {
			return nil, false
		}
		numbers = append(numbers, n)
	}
	slices.Sort(numbers)
	return slices.Compact(numbers), true
}

func parseWeekdays(list string) ([]nthWeekday, bool) {
	var days []nthWeekday
	for item := range strings.SplitSeq(list, ",") {
		split := max(len(item)-2, 0)
		day := nthWeekday{day: time.Weekday(slices.Index(weekdays, item[split:]))}
		if day.day < 0 {
			return nil, false
		}
		if split > 0 {
			n, ok := parseNumbers(item[:split], -53, 53)
			if !ok {
				return nil, false
			}
			day.n = n[0]
		}
		if !slices.Contains(days, day) {
			days = append(days, day)
		}
	}
	return days, true
}

// WeekdayName is the two letters that stand for day in a rule.
func WeekdayName(day time.Weekday) string { return weekdays[day] }

// WithPart returns the text of a rule with one part replaced, or removed if value is empty.
func WithPart(rule, name, value string) string {
	parts := slices.DeleteFunc(strings.Split(rule, ";"), func(part string) bool {
		return part == "" || strings.HasPrefix(strings.ToUpper(part), name+"=")
	})
	if value != "" {
		parts = append(parts, name+"="+value)
	}
	return strings.Join(parts, ";")
}
