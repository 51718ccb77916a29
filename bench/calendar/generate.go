package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// generate makes a calendar of size events, with the properties that Google's exports carry.
func generate(size int) []byte {
	random := rand.New(rand.NewPCG(1, uint64(size)))
	zones := []string{"Asia/Shanghai", "Asia/Shanghai", "America/New_York", "Europe/Berlin", "Australia/Sydney"}
	rules := []string{"FREQ=WEEKLY;COUNT=40", "FREQ=DAILY;COUNT=30", "FREQ=WEEKLY;INTERVAL=2;UNTIL=%s", "FREQ=WEEKLY;UNTIL=%s", "FREQ=MONTHLY;UNTIL=%s", "FREQ=YEARLY"}
	var out strings.Builder
	out.WriteString("BEGIN:VCALENDAR\nVERSION:2.0\nPRODID:-//magpie//bench//EN\n")
	write := func(id int, times string) {
		fmt.Fprintf(&out, "BEGIN:VEVENT\n%sUID:%08d@example.com\nDTSTAMP:20260101T000000Z\nCREATED:20170101T000000Z\n", times, id)
		fmt.Fprintf(&out, "SUMMARY:项目评审 %d\nLOCATION:Room %d\nDESCRIPTION:Agenda: progress\\, risks and next steps.\\n请提前准备材料\n 并准时参加。\n", id, id%40)
		out.WriteString("ATTENDEE;CUTYPE=INDIVIDUAL;PARTSTAT=ACCEPTED;CN=Team:mailto:team@example.com\nSEQUENCE:0\nSTATUS:CONFIRMED\nTRANSP:OPAQUE\n")
		out.WriteString("BEGIN:VALARM\nACTION:DISPLAY\nDESCRIPTION:Reminder\nTRIGGER:-PT10M\nEND:VALARM\nEND:VEVENT\n")
	}
	for id := range size {
		start := time.Date(2017, 1, 1+random.IntN(3652), 8+random.IntN(11), 30*random.IntN(2), 0, 0, time.UTC)
		zone := zones[random.IntN(len(zones))]
		at := func(name string, t time.Time) string {
			return fmt.Sprintf("%s;TZID=%s:%s\n", name, zone, t.Format("20060102T150405"))
		}
		span := func(t time.Time) string { return at("DTSTART", t) + at("DTEND", t.Add(time.Hour)) }
		switch id % 20 {
		case 0:
			rule := strings.ReplaceAll(rules[random.IntN(len(rules))], "%s", start.AddDate(1+random.IntN(3), 0, 0).Format("20060102T150405Z"))
			times := span(start) + "RRULE:" + rule + "\n"
			if strings.Contains(rule, "WEEKLY") {
				moved := start.AddDate(0, 0, 14*(1+random.IntN(8)))
				times += at("EXDATE", moved.AddDate(0, 0, 28))
				write(id, at("RECURRENCE-ID", moved)+span(moved.Add(26*time.Hour)))
			}
			write(id, times)
		case 1, 2:
			write(id, "DTSTART;VALUE=DATE:"+start.Format("20060102")+"\nDTEND;VALUE=DATE:"+start.AddDate(0, 0, 1+random.IntN(3)).Format("20060102")+"\n")
		default:
			write(id, span(start))
		}
	}
	out.WriteString("END:VCALENDAR\n")
	return []byte(strings.ReplaceAll(out.String(), "\n", "\r\n"))
}
