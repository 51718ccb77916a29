package reminders

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/netresearch/go-cron"
	"golang.org/x/text/width"

	"magpie/internal/tool"
	"magpie/internal/zone"
)

// also joins two schedules.
const also = "; "

// plan works out when a reminder is first due, and its schedule in the form that is kept:
// five cron fields, or "every" and a duration.
func plan(in setIn, now time.Time) (due time.Time, repeat string, err error) {
	if due, err = start(in, now); err != nil {
		return due, "", err
	}
	word := strings.Join(strings.Fields(strings.ToLower(width.Narrow.String(in.Repeat))), " ")
	if word == "" || word == "none" || word == "once" || word == "never" {
		switch {
		case due.IsZero():
			err = tool.Errorf(tool.Invalid, "say when: give at or in_minutes")
		case !due.After(now):
			err = tool.Errorf(tool.Invalid, "that time has passed: it is now %s", now.Format(time.RFC3339))
		}
		return due, "", err
	}
	if repeat = scheduleFor(word, due); repeat != word && due.IsZero() {
		return due, "", tool.Errorf(tool.Invalid, "repeat=%s needs at, for the first time", word)
	}
	after, anchor := now, due
	if due.IsZero() {
		anchor = now.Truncate(time.Second)
	} else if due.After(now) {
		// To cron, a time that the clocks skip has passed once they have jumped.
		jump := wall(due.In(now.Location())).Sub(wall(due))
		after = slices.MaxFunc([]time.Time{now, due.Truncate(time.Minute).Add(-jump - time.Second).In(now.Location())}, time.Time.Compare)
	}
	due, err = next(repeat, anchor, after, due.After(now))
	return due, repeat, err
}

// start is the time that at or in_minutes gives, or else zero.
func start(in setIn, now time.Time) (time.Time, error) {
	at := strings.TrimSpace(width.Narrow.String(in.At))
	switch {
	case at != "" && in.InMinutes != 0:
		return time.Time{}, tool.Errorf(tool.Invalid, "give at or in_minutes, not both")
	case in.InMinutes < 0 || in.InMinutes > 1e7:
		return time.Time{}, tool.Errorf(tool.Invalid, "in_minutes must be above 0 and under 19 years")
	case in.InMinutes > 0:
		return now.Add(time.Duration(in.InMinutes * float64(time.Minute))), nil
	case at == "":
		return time.Time{}, nil
	}
	for _, layout := range []string{"15:04", "15:04:05"} {
		if clock, err := time.Parse(layout, at); err == nil {
			on := func(days int) time.Time {
				return place(time.Date(now.Year(), now.Month(), now.Day()+days, clock.Hour(), clock.Minute(), clock.Second(), 0, time.UTC), now.Location())
			}
			if today := on(0); today.After(now) {
				return today, nil
			}
			return on(1), nil
		}
	}
	due, isDate, err := zone.ParseISO("at", at, now.Location())
	if err == nil && isDate {
		err = tool.Errorf(tool.Invalid, "at needs a time of day, as in %s", due.Format("2006-01-02")+"T09:00")
	}
	if written, _, _ := zone.ParseISO("at", at, time.UTC); !written.Equal(due) { // it has no offset of its own
		return place(written, now.Location()), err
	}
	return due.In(now.Location()), err
}

// wall is what the clock shows at t, as a time in UTC.
func wall(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.Add(time.Duration(offset) * time.Second).UTC()
}

// place is the inverse of [wall]. A time that the clocks skip keeps the offset from before, so
// that it is never early, and its repeats have the hour that was asked for.
func place(shown time.Time, loc *time.Location) time.Time {
	in := func(loc *time.Location) time.Time {
		return time.Date(shown.Year(), shown.Month(), shown.Day(), shown.Hour(), shown.Minute(), shown.Second(), shown.Nanosecond(), loc)
	}
	t := in(loc)
	if wall(t).Equal(shown) {
		return t
	}
	return in(time.FixedZone(t.AddDate(0, 0, -1).Zone()))
}

// scheduleFor turns a word into the schedule that passes through first. Anything else stays.
func scheduleFor(word string, first time.Time) string {
	clock := fmt.Sprint(first.Minute(), " ", first.Hour(), " ")
	day := fmt.Sprint(first.Day())
	// A day that a month lacks becomes its last, so that no rent is forgotten in February.
	switch {
	case first.Day() == 31, word == "yearly" && first.Month() == time.February && first.Day() == 29:
		day = "L"
	case first.Day() > 28 && word == "monthly":
		return clock + day + " 1,3-12 *" + also + clock + "L 2 *"
	}
	switch word {
	case "hourly":
		return fmt.Sprint(first.Minute(), " * * * *")
	case "daily":
		return clock + "* * *"
	case "weekdays":
		return clock + "* * 1-5"
	case "weekly":
		return clock + fmt.Sprintf("* * %d", first.Weekday())
	case "monthly":
		return clock + day + " * *"
	case "yearly":
		return clock + fmt.Sprintf("%s %d *", day, first.Month())
	}
	return word
}

// next is the schedule's first time after the given one, in that one's zone. An interval
// counts from anchor, which is itself the answer if it is ahead.
func next(repeat string, anchor, after time.Time, ahead bool) (time.Time, error) {
	if span, ok := strings.CutPrefix(strings.TrimPrefix(repeat, "@"), "every "); ok {
		unit := time.Duration(1)
		if days, ok := strings.CutSuffix(span, "d"); ok {
			span, unit = days+"h", 24
		}
		every, err := time.ParseDuration(strings.ReplaceAll(span, " ", ""))
		if err != nil || every > 10*365*24*time.Hour/unit || every < time.Minute/unit {
			return time.Time{}, tool.Errorf(tool.Invalid, "write an interval as 'every 90m', 'every 2h' or 'every 3d', from a minute to ten years")
		}
		if every *= unit; ahead {
			return anchor, nil
		}
		if unit == 1 {
			return step(anchor, after, every), nil
		}
		// Days go by the clock, so that the time of day holds across daylight saving.
		return place(step(wall(anchor.In(after.Location())), wall(after), every), after.Location()), nil
	}
	if one, other, both := strings.Cut(repeat, also); both && !strings.Contains(other, also) {
		a, errA := next(one, anchor, after, ahead)
		b, errB := next(other, anchor, after, ahead)
		return slices.MinFunc([]time.Time{a, b}, time.Time.Compare), cmp.Or(errA, errB)
	}
	// With both a day of the month and of the week, either will do, as in any crontab.
	const dialect = cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.DomL | cron.DowNth | cron.DowOrDom | cron.StepWildcard | cron.LenientSteps
	schedule, err := cron.MustNewParser(dialect).WithMaxSearchYears(9).Parse(repeat)
	if err != nil {
		return time.Time{}, tool.Errorf(tool.Invalid, "repeat must be daily, weekdays, weekly, monthly, yearly, 'every 90m' or five cron fields such as '0 9 * * 1-5' (%.120s)", err)
	}
	due := schedule.Next(after)
	// When the clocks go back, a set time of day comes twice, and is meant once.
	for hour := strings.Fields(repeat)[1]; !due.IsZero() && !strings.Contains(hour, "*") && !wall(due).After(wall(after)); {
		due = schedule.Next(due)
	}
	if due.IsZero() {
		return due, tool.Errorf(tool.Invalid, "the schedule %.60q never falls due", repeat)
	}
	return due, nil
}

// step is the first time past after that is a whole number of intervals from anchor.
func step(anchor, after time.Time, every time.Duration) time.Time {
	return anchor.Add(max(after.Sub(anchor), 0).Truncate(every)).Add(every)
}
