package calendar

import (
	"cmp"
	"strings"
	"time"

	"magpie/internal/tool"
	"magpie/internal/tools/calendar/ical"
	"magpie/internal/zone"
)

const maxTextBytes = 200_000

// details are the arguments that adding and updating share.
type details struct {
	End         string `json:"end,omitempty"`
	Description string `json:"description,omitempty"`
	Location    string `json:"location,omitempty"`
	Repeat      string `json:"repeat,omitempty" alias:"rrule" jsonschema:"daily, weekdays, weekly, monthly, yearly or an RRULE"`
	Count       int    `json:"count,omitempty"`
	Until       string `json:"until,omitempty"`
	Timezone    string `json:"timezone,omitempty"`
	Calendar    string `json:"calendar_name,omitempty"`
}

// change reads what a model asks to set.
func (s *Service) change(title, start string, d details) (c ical.Change, err error) {
	if len(title)+len(d.Description)+len(d.Location)+len(d.Repeat) > maxTextBytes {
		return c, tool.Errorf(tool.TooLarge, "an event's text may have %d bytes at most; shorten it", maxTextBytes)
	}
	if strings.Contains(title+d.Description+d.Location, cutMark) {
		return c, tool.Errorf(tool.Invalid, "this text was cut short by a listing, and would replace the whole; leave out what stays as it is")
	}
	if d.Count < 0 {
		return c, tool.Errorf(tool.Invalid, "count is the number of occurrences, and cannot be %d", d.Count)
	}
	loc := s.Zone
	if d.Timezone != "" {
		if loc, err = zone.Parse(d.Timezone); err != nil {
			return c, err
		}
		if start == "" {
			return c, tool.Errorf(tool.Invalid, "timezone says how to read start; give start as well")
		}
	}
	c = ical.Change{
		Summary: given(title), Description: given(d.Description), Location: given(d.Location),
		KeepZone: d.Timezone == "" && d.Repeat == "",
		Repeat:   ical.Repeat{Rule: ruleOf(d.Repeat), Count: d.Count},
	}
	if c.Start, err = readTime("start", start, loc); err != nil {
		return c, err
	}
	if d.Timezone != "" && !c.Start.Date {
		c.Start = ical.TimeOf(c.Start.Instant().In(loc))
	}
	var endErr, untilErr error
	c.End, endErr = readTime("end", d.End, loc)
	c.Repeat.Until, untilErr = readTime("until", d.Until, loc)
	return c, cmp.Or(endErr, untilErr)
}

func given(text string) *string {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	return &text
}

// ruleOf turns a word for a repeat into an RRULE. Anything else is taken to be one already.
func ruleOf(repeat string) string {
	switch word := strings.ToUpper(strings.TrimSpace(repeat)); word {
	case "DAILY", "每天", "每日":
		return "FREQ=DAILY"
	case "WEEKDAYS", "工作日":
		return "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR"
	case "WEEKLY", "每周":
		return "FREQ=WEEKLY"
	case "BIWEEKLY", "每两周":
		return "FREQ=WEEKLY;INTERVAL=2"
	case "MONTHLY", "每月":
		return "FREQ=MONTHLY"
	case "YEARLY", "每年":
		return "FREQ=YEARLY"
	case "NONE":
		return ""
	default:
		return strings.TrimPrefix(word, "RRULE:")
	}
}

// readTime reads an argument that holds a date or a time, and gives zero for an absent one.
func readTime(argument, value string, loc *time.Location) (ical.Time, error) {
	if strings.TrimSpace(value) == "" {
		return ical.Time{}, nil
	}
	t, isDate, err := zone.ParseISO(argument, value, loc)
	if err != nil {
		return ical.Time{}, err
	}
	if isDate {
		return ical.DateOf(t), nil
	}
	return ical.TimeOf(t), nil
}
