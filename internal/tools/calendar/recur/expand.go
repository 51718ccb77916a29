package recur

import (
	"errors"
	"slices"
	"time"
)

const (
	daySeconds = 24 * 60 * 60
	// maxSteps bounds the days and times that one expansion looks at: over a thousand years of days.
	maxSteps = 500_000
)

// ErrTooDense reports a rule that would take too long to follow.
var ErrTooDense = errors.New("the repeat rule takes too many steps to follow")

// Each calls yield, in order and until it returns false, with the times from `from` to `to`
// inclusive that the rule gives for an event that begins at start. Start itself is given only
// if it fits the rule, but always counts towards COUNT, as RFC 5545 says.
func (r Rule) Each(start, from, to time.Time, yield func(time.Time) bool) error {
	x := newExpansion(r, start)
	first, low, high := start.Unix(), from.Unix(), to.Unix()
	period, counted := int64(0), 1
	if r.Count == 0 {
		period = x.periodAt(from)
	}
	var times []int64
	for x.steps < maxSteps {
		begin, end := x.bounds(period)
		if begin > high {
			return nil
		}
		times = x.timesIn(times[:0], begin, end)
		for _, t := range times {
			if t > first {
				counted++
			}
			if t > high || r.Count > 0 && counted > r.Count {
				return nil
			}
			if t >= first && t >= low && !yield(wall(t)) {
				return nil
			}
		}
		period++
		if r.Freq < Daily && len(times) == 0 && !x.dayFits(wall(begin)) {
			period = max(period, x.periodAt(wall(floor(begin, daySeconds)+daySeconds)))
		}
	}
	return ErrTooDense
}

// expansion is a rule whose unstated parts are filled in from the event's start.
type expansion struct {
	Rule
	origin  time.Time // the beginning of the first period
	unit    int64     // a period's length in seconds, up to a week
	offsets []int64   // the times within a day or a shorter period, in seconds
	steps   int
}

func newExpansion(r Rule, start time.Time) expansion {
	if r.days == nil && r.monthDays == nil && r.yearDays == nil {
		switch {
		case r.Freq == Weekly || r.weeks != nil:
			r.days = []nthWeekday{{day: start.Weekday()}}
		case r.Freq == Yearly && r.months == nil:
			r.months, r.monthDays = []int{int(start.Month())}, []int{start.Day()}
		case r.Freq >= Monthly:
			r.monthDays = []int{start.Day()}
		}
	}
	x := expansion{Rule: r, unit: [...]int64{0, 1, 60, 3600, daySeconds, 7 * daySeconds, 0, 0}[r.Freq]}
	switch r.Freq {
	case Yearly:
		x.origin = time.Date(start.Year(), 1, 1, 0, 0, 0, 0, time.UTC)
	case Monthly:
		x.origin = time.Date(start.Year(), start.Month(), 1, 0, 0, 0, 0, time.UTC)
	case Weekly:
		x.origin = wall(floor(start.Unix(), daySeconds)).AddDate(0, 0, -x.intoWeek(start))
	default:
		x.origin = wall(floor(start.Unix(), x.unit))
	}
	// A part shorter than the period multiplies its times; any other only filters them.
	within := func(part Frequency, given []int, fallback int) []int {
		switch {
		case r.Freq <= part:
			return []int{0}
		case given == nil:
			return []int{fallback}
		}
		return given
	}
	for _, hour := range within(Hourly, r.hours, start.Hour()) {
		for _, minute := range within(Minutely, r.minutes, start.Minute()) {
			for _, second := range within(Secondly, r.seconds, start.Second()) {
				x.offsets = append(x.offsets, int64(hour*3600+minute*60+second))
			}
		}
	}
	return x
}

func (x *expansion) monthsPerPeriod() int {
	if x.Freq == Yearly {
		return 12
	}
	return 1
}

// periodAt is the number of the last period that begins at or before t.
func (x *expansion) periodAt(t time.Time) int64 {
	if x.Freq < Monthly {
		return max((t.Unix()-x.origin.Unix())/x.unit/int64(x.interval), 0)
	}
	months := (t.Year()-x.origin.Year())*12 + int(t.Month()-x.origin.Month())
	return int64(max(months/x.monthsPerPeriod()/x.interval, 0))
}

func (x *expansion) bounds(period int64) (begin, end int64) {
	if x.Freq < Monthly {
		begin = x.origin.Unix() + period*int64(x.interval)*x.unit
		return begin, begin + x.unit
	}
	first := x.origin.AddDate(0, int(period)*x.interval*x.monthsPerPeriod(), 0)
	return first.Unix(), first.AddDate(0, x.monthsPerPeriod(), 0).Unix()
}

// timesIn appends the times of one period, in order. It gives none if the steps run out.
func (x *expansion) timesIn(times []int64, begin, end int64) []int64 {
	for t := begin; t < end; t += daySeconds {
		x.steps++
		if at := wall(t); x.dayFits(at) && x.clockFits(at) {
			if x.steps += len(x.offsets) - 1; x.steps > maxSteps {
				return nil
			}
			for _, offset := range x.offsets {
				times = append(times, t+offset)
			}
		}
	}
	if x.positions == nil {
		return times
	}
	chosen := times[:0]
	for i, t := range times {
		if counts(x.positions, i+1, len(times)) {
			chosen = append(chosen, t)
		}
	}
	return chosen
}

func (x *expansion) clockFits(t time.Time) bool {
	return (x.Freq > Hourly || allows(x.hours, t.Hour())) &&
		(x.Freq > Minutely || allows(x.minutes, t.Minute())) &&
		(x.Freq > Secondly || allows(x.seconds, t.Second()))
}

func (x *expansion) dayFits(t time.Time) bool {
	if x.months != nil && !slices.Contains(x.months, int(t.Month())) ||
		x.days != nil && !x.weekdayFits(t) ||
		x.monthDays != nil && !counts(x.monthDays, t.Day(), DaysInMonth(t)) ||
		x.yearDays != nil && !counts(x.yearDays, t.YearDay(), daysInYear(t)) {
		return false
	}
	if x.weeks == nil {
		return true
	}
	// A week belongs to the year that holds its fourth day.
	fourth := t.AddDate(0, 0, 3-x.intoWeek(t))
	return countsWeeks(x.weeks, fourth.YearDay(), daysInYear(fourth))
}

func (x *expansion) weekdayFits(t time.Time) bool {
	weekday := t.Weekday()
	for _, d := range x.days {
		switch {
		case d.day != weekday:
		case d.n == 0 || x.Freq < Monthly:
			return true
		case x.Freq == Monthly || x.months != nil:
			if countsWeeks([]int{d.n}, t.Day(), DaysInMonth(t)) {
				return true
			}
		case countsWeeks([]int{d.n}, t.YearDay(), daysInYear(t)):
			return true
		}
	}
	return false
}

func (x *expansion) intoWeek(t time.Time) int { return int(t.Weekday()-x.weekStart+7) % 7 }

func allows(list []int, n int) bool { return list == nil || slices.Contains(list, n) }

// counts reports whether list names the nth of total, counting from either end.
func counts(list []int, n, total int) bool {
	return slices.Contains(list, n) || slices.Contains(list, n-total-1)
}

// countsWeeks is counts among the days that share day's weekday.
func countsWeeks(list []int, day, days int) bool {
	n := (day + 6) / 7
	return counts(list, n, n+(days-day)/7)
}

// DaysInMonth is the length of t's month.
func DaysInMonth(t time.Time) int {
	return time.Date(t.Year(), t.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

func daysInYear(t time.Time) int { return time.Date(t.Year(), 12, 31, 0, 0, 0, 0, time.UTC).YearDay() }

func wall(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }

func floor(n, unit int64) int64 { return n - (n%unit+unit)%unit }
