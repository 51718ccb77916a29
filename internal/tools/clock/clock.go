// Package clock offers get_time.
package clock

import (
	"context"
	"strings"
	"time"

	"magpie/internal/tool"
	"magpie/internal/zone"
)

type timeIn struct {
	Timezone string `json:"timezone,omitempty" jsonschema:"such as Asia/Tokyo, UTC+8 or 北京; default: the owner's"`
}

type timeOut struct {
	Timezone       string  `json:"timezone"`
	ISO            string  `json:"iso"`
	Date           string  `json:"date"`
	Time           string  `json:"time"`
	Weekday        string  `json:"weekday"`
	UTCOffsetHours float64 `json:"utc_offset_hours"`
	Unix           int64   `json:"unix"`
}

// Tools returns get_time, which answers for home unless asked for another zone.
func Tools(home *time.Location) []tool.Tool {
	return []tool.Tool{tool.New(tool.Spec{
		Name: "get_time", Description: "Current date, time and weekday.", Effect: tool.Reads, Reach: tool.Local,
	}, func(_ context.Context, in timeIn) (timeOut, error) {
		if in.Timezone == "" {
			return describe(time.Now().In(home)), nil
		}
		loc, err := zone.Parse(in.Timezone)
		if err != nil {
			return timeOut{}, err
		}
		return describe(time.Now().In(loc)), nil
	})}
}

var weekdays = [...]string{"星期日", "星期一", "星期二", "星期三", "星期四", "星期五", "星期六"}

func describe(t time.Time) timeOut {
	_, offset := t.Zone()
	iso := t.Format("2006-01-02T15:04:05-07:00")
	date, clock, _ := strings.Cut(iso, "T")
	return timeOut{
		Timezone: t.Location().String(), ISO: iso, Date: date, Time: clock[:len(time.TimeOnly)], Weekday: weekdays[t.Weekday()],
		UTCOffsetHours: float64(offset) / 3600, Unix: t.Unix(),
	}
}
