package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"magpie/internal/store"
)

// span is a stretch of time to chart, and the width of one bar.
type span struct {
	Name, Title string
	length, bar time.Duration
}

func (l language) spans() []span {
	const day = 24 * time.Hour
	return []span{
		{"1h", l.say("1 hour", "1 小时"), time.Hour, time.Minute},
		{"24h", l.say("24 hours", "24 小时"), day, 30 * time.Minute},
		{"7d", l.say("7 days", "7 天"), 7 * day, 3 * time.Hour},
		{"30d", l.say("30 days", "30 天"), 30 * day, 12 * time.Hour},
	}
}

// chart is calls, errors and latency over time. In its drawing a bar is 10 wide, and 100 is the top.
type chart struct {
	Spans   []span
	Current string

	Calls, Errors, Mean int64
	// MostCalls and Slowest stand at the top of the two drawings.
	MostCalls, Slowest int64
	Bars               []bar
	Width              int
	// Latency is an SVG path, with gaps where there were no calls.
	Latency string
	Ticks   []string
}

type bar struct {
	X             int
	Calls, Errors float64
	Label         string
}

func (c *Console) chart(v *visit) (chart, error) {
	spans := v.spans()
	name := cmp.Or(v.field("span"), "24h")
	chosen := spans[max(0, slices.IndexFunc(spans, func(s span) bool { return s.Name == name }))]
	now := time.Now().UnixMilli()
	start := time.UnixMilli(now - now%chosen.bar.Milliseconds()).Add(chosen.bar - chosen.length).In(c.Config().Location)
	totals, err := c.Store.AuditTotals(v.Context(), start, chosen.bar)
	drawn := v.draw(totals, start, chosen)
	drawn.Spans, drawn.Current = spans, chosen.Name
	return drawn, err
}

func (l language) draw(totals []store.AuditTotal, start time.Time, s span) chart {
	bars := int(s.length / s.bar)
	ch := chart{Width: 10 * bars}
	var micros int64
	for _, t := range totals {
		ch.Calls, ch.Errors, micros = ch.Calls+t.Calls, ch.Errors+t.Errors, micros+t.Micros
		ch.MostCalls, ch.Slowest = max(ch.MostCalls, t.Calls), max(ch.Slowest, t.Micros/t.Calls)
	}
	ch.Mean = micros / max(ch.Calls, 1)
	height := func(n, most int64) float64 {
		if n == 0 {
			return 0
		}
		return float64(max(1000*n/most, 15)) / 10 // the least is still seen
	}
	var line strings.Builder
	previous := -2
	for _, t := range totals {
		i, mean := int(t.At.Sub(start)/s.bar), t.Micros/t.Calls
		ch.Bars = append(ch.Bars, bar{
			X: 10 * i, Calls: height(t.Calls, ch.MostCalls), Errors: height(t.Errors, ch.MostCalls),
			Label: l.sayf("%s\nCalls: %s\nErrors: %s\nMean: %s", "%s\n调用 %s 次\n失败 %s 次\n平均 %s",
				t.At.In(start.Location()).Format(l.dayAndTime()), digits(t.Calls), digits(t.Errors), took(mean)),
		})
		if y := 100 - height(mean, ch.Slowest); i == previous+1 {
			fmt.Fprintf(&line, "L%d %.1f", 10*i+5, y)
		} else {
			fmt.Fprintf(&line, "M%d %.1fh1", 10*i+4, y)
		}
		previous = i
	}
	ch.Latency = line.String()
	layout := "15:04"
	if s.bar > time.Hour {
		layout = l.say("2 Jan", "1月2日")
	}
	for i := range time.Duration(4) {
		ch.Ticks = append(ch.Ticks, start.Add(s.length*i/4).Format(layout))
	}
	return ch
}
