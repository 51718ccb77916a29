package calendar

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"magpie/internal/text"
	"magpie/internal/tool"
	"magpie/internal/tools/calendar/ical"
)

const (
	maxWindowYears = 200
	// A listing cuts long text, which meeting invitations are full of, unless one event is asked for.
	briefChars = 500
	fullChars  = 50_000
	cutMark    = "\n...[truncated;"
)

type listIn struct {
	Calendar string `json:"calendar_name,omitempty"`
}

type listOut struct {
	Calendars []calendarInfo `json:"calendars"`
	Warnings  []string       `json:"warnings,omitempty"`
}

type calendarInfo struct {
	Name     string `json:"name"`
	Title    string `json:"title,omitempty"`
	Path     string `json:"path"`
	Events   int    `json:"events"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
}

func (s *Service) list(ctx context.Context, in listIn) (out listOut, err error) {
	out.Warnings, err = s.each(ctx, in.Calendar, func(name fileName, file *ical.File) error {
		info := calendarInfo{Name: name.calendar(), Title: file.Title, Path: string(name)}
		for _, series := range file.Series {
			info.Events += series.Len()
		}
		if stat, err := s.Root.Stat(string(name)); err == nil {
			info.Size, info.Modified = stat.Size(), stat.ModTime().Unix()
		}
		out.Calendars = append(out.Calendars, info)
		return nil
	})
	return out, err
}

type eventsIn struct {
	Days        int    `json:"days" default:"7" range:"1,365"`
	Start       string `json:"start,omitempty"`
	End         string `json:"end,omitempty"`
	Query       string `json:"query,omitempty" jsonschema:"words to find, or a uid"`
	Calendar    string `json:"calendar_name,omitempty"`
	IncludePast bool   `json:"include_past,omitempty" jsonschema:"also go back that many days"`
	MaxResults  int    `json:"max_results" default:"50" range:"1,500"`
	Offset      int    `json:"offset,omitempty" range:"0,100000"`
}

type eventsOut struct {
	WindowStart string      `json:"window_start"`
	WindowEnd   string      `json:"window_end"`
	Count       int         `json:"count"`
	Truncated   bool        `json:"truncated"`
	Note        string      `json:"note,omitempty"`
	Events      []eventInfo `json:"events"`
	Warnings    []string    `json:"warnings,omitempty"`
}

// placed is what every result says about an event.
type placed struct {
	Calendar string `json:"calendar"`
	UID      string `json:"uid"`
	Summary  string `json:"summary"`
	Start    string `json:"start"`
	End      string `json:"end"`
	AllDay   bool   `json:"all_day"`
}

func (s *Service) place(name fileName, uid, summary string, start, end ical.Time) placed {
	return placed{name.calendar(), uid, summary, start.Format(s.Zone), end.Format(s.Zone), start.Date}
}

type eventInfo struct {
	placed
	Location    string `json:"location"`
	Description string `json:"description"`
	Repeats     bool   `json:"repeats,omitzero"`
	Tentative   bool   `json:"tentative,omitzero"`
}

type hit struct {
	ical.Occurrence
	file fileName
}

func (s *Service) listEvents(ctx context.Context, in eventsIn) (eventsOut, error) {
	from, to, err := s.window(in)
	if err != nil {
		return eventsOut{}, err
	}
	out := eventsOut{WindowStart: ical.TimeOf(from).Format(s.Zone), WindowEnd: ical.TimeOf(to).Format(s.Zone)}
	query := strings.TrimSpace(in.Query)
	wanted := in.Offset + in.MaxResults + 1
	q := ical.Query{From: from, To: to, Limit: wanted, Keep: matcher(query)}
	var doubts []string
	var hits []hit
	// trim keeps the earliest hits, and closes the window on whatever could no longer be among them.
	trim := func() {
		slices.SortStableFunc(hits, func(a, b hit) int { return a.At.Compare(b.At) })
		if len(hits) >= wanted {
			hits = hits[:wanted]
			if last := hits[wanted-1].At; last.After(from) {
				q.To = last
			}
		}
	}
	out.Warnings, err = s.each(ctx, in.Calendar, func(name fileName, file *ical.File) error {
		for _, series := range file.Series {
			for _, o := range file.Occurrences(series, &q) {
				hits = append(hits, hit{o, name})
			}
			if len(hits) > 2*wanted {
				trim()
			}
			if err := ctx.Err(); err != nil {
				return err
			}
		}
		doubts, q.Warnings = append(doubts, name.blame(q.Warnings)...), nil
		return nil
	})
	out.Warnings = append(out.Warnings, doubts...)
	trim()
	if out.Truncated = len(hits) == wanted; out.Truncated {
		hits = hits[:wanted-1]
		out.Note = fmt.Sprintf("there are more events; call again with offset=%d", len(hits))
	}
	for _, h := range hits[min(in.Offset, len(hits)):] {
		full := h.UID == query && len(out.Events) < 3
		out.Events = append(out.Events, eventInfo{
			s.place(h.file, h.UID, shorten(h.Summary(), full), h.Start, h.End),
			shorten(h.Location(), full), shorten(h.Description(), full), h.Repeats, h.Status == "TENTATIVE",
		})
	}
	out.Count = len(out.Events)
	return out, err
}

func shorten(s string, full bool) string {
	limit, note := briefChars, cutMark+" give this uid as query for the rest]"
	if full {
		limit, note = fullChars, cutMark+" the rest is in the calendar's file]"
	}
	if short, cut := text.Cut(s, limit); cut {
		return short + note
	}
	return s
}

// matcher keeps the event whose UID is query, and those that hold all its words.
func matcher(query string) func(*ical.Event) bool {
	words := strings.Fields(strings.ToLower(query))
	if len(words) == 0 {
		return nil
	}
	return func(e *ical.Event) bool {
		all := strings.ToLower(e.Summary() + "\n" + e.Location() + "\n" + e.Description())
		return e.UID == query || !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(all, word) })
	}
}

// window is the time that a listing covers, up to but not including to.
func (s *Service) window(in eventsIn) (from, to time.Time, err error) {
	start, startErr := readTime("start", in.Start, s.Zone)
	end, endErr := readTime("end", in.End, s.Zone)
	if err := cmp.Or(startErr, endErr); err != nil {
		return from, to, err
	}
	now := time.Now().In(s.Zone).Truncate(time.Second)
	if end.Date {
		end = end.AddDays(1)
	}
	switch {
	case !start.IsZero():
		from = start.Instant()
	case !end.IsZero() && end.Instant().Before(now):
		from = end.AddDays(-in.Days).Instant()
	case in.IncludePast:
		from = now.AddDate(0, 0, -in.Days)
	default:
		from = now
	}
	switch {
	case !end.IsZero():
		to = end.Instant()
	case !start.IsZero():
		to = start.AddDays(in.Days).Instant()
	default:
		to = now.AddDate(0, 0, in.Days)
	}
	if to.Before(from) || end.Date && to.Equal(from) {
		return from, to, tool.Errorf(tool.Invalid, "end (%s) is before start (%s)", in.End, in.Start)
	}
	if to.After(from.AddDate(maxWindowYears, 0, 0)) {
		return from, to, tool.Errorf(tool.TooLarge, "start and end are over %d years apart; ask for less", maxWindowYears)
	}
	if to.Equal(from) { // "what is on at this moment?"
		to = to.Add(time.Second)
	}
	return from, to, nil
}
