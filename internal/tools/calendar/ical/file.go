// Package ical reads, expands and edits iCalendar files as real programs write them.
//
// A file is never serialised again: an edit replaces only the lines that it changes.
package ical

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"magpie/internal/text"
)

const (
	maxDepth    = 16
	maxWarnings = 10

	emptyCalendar = "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nPRODID:-//magpie//calendar//EN\r\nEND:VCALENDAR\r\n"
)

// File is one parsed calendar. It may be read from many goroutines. After an edit, its only
// use is [File.Bytes], so one that is shared is edited through [File.Draft].
type File struct {
	// Title is the name that calendar programs show.
	Title string
	// Series holds the events by UID, in the order of the file.
	Series   []*Series
	Warnings Warnings

	source
	zones  zones
	byUID  map[string]*Series
	damage error // why the file's structure cannot be trusted
	// New zones and events go before these lines.
	firstEvent, lastEnd int
}

// component is the lines from a BEGIN up to just past its END.
type component struct {
	name       string
	begin, end int
}

// Parse reads a calendar. Floating times and dates take local as their zone. An empty file is
// an empty calendar, and what can be read of a damaged one is read; both get a warning.
func Parse(data []byte, decoder text.Decoder, local *time.Location) (*File, error) {
	src, err := readSource(data, decoder)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(src.lines, func(line string) bool { return strings.TrimSpace(line) != "" }) {
		f, err := Parse([]byte(emptyCalendar), decoder, local)
		if err == nil {
			f.Warnings.add("the file is empty; if it should hold events, export it again")
		}
		return f, err
	}
	f := &File{source: src, byUID: map[string]*Series{}}
	f.zones = zones{file: f, local: local, defined: map[string]component{}, known: map[string]resolvedZone{}}
	events, err := f.outline()
	if err != nil {
		return nil, err
	}
	f.firstEvent = f.lastEnd
	if len(events) > 0 {
		f.firstEvent = events[0].begin
	}
	for _, c := range events {
		event := f.readEvent(c)
		series := f.byUID[event.UID]
		if series == nil {
			series = &Series{UID: event.UID}
			f.byUID[event.UID], f.Series = series, append(f.Series, series)
		}
		series.events = append(series.events, event)
	}
	for _, series := range f.Series {
		series.arrange()
	}
	return f, nil
}

// outline finds the file's components, notes its zones and returns its events.
func (f *File) outline() (events []component, err error) {
	var open []component
	calendars := 0
	for i, line := range f.lines {
		if len(open) == 0 {
			line = strings.TrimPrefix(line, "\uFEFF") // of a second file joined to the first
		} else if len(open) > 1 && (line == "" || line[0]|0x20 != 'b' && line[0]|0x20 != 'e') {
			continue
		}
		switch p := parseProperty(line); p.name {
		case "BEGIN":
			name := p.word()
			if name == "VCALENDAR" {
				calendars++
			} else if name == "VEVENT" && len(open) > 1 {
				f.damaged(open[1], "has no END")
				open = open[:1]
			}
			if open = append(open, component{name: name, begin: i}); len(open) > maxDepth {
				return nil, fmt.Errorf("line %d: components are nested more than %d deep", f.lineNumber(i), maxDepth)
			}
		case "END":
			at := len(open) - 1
			for at >= 0 && open[at].name != p.word() {
				at--
			}
			if at < 0 {
				f.damaged(component{name: p.word(), begin: i}, "has no BEGIN")
				continue
			}
			if at < len(open)-1 {
				f.damaged(open[at+1], "has no END")
			}
			c := open[at]
			c.end, open = i+1, open[:at]
			switch c.name {
			case "VCALENDAR":
				f.lastEnd = i
			case "VEVENT":
				if events = append(events, c); at == 0 {
					f.damaged(c, "is outside the calendar")
				}
			case "VTIMEZONE":
				f.zones.define(c)
			}
		case "X-WR-CALNAME":
			f.Title = p.text()
		case "VERSION":
			if p.word() == "1.0" {
				return nil, errors.New("it is in the old vCalendar 1.0 format; export it as iCalendar 2.0")
			}
		}
	}
	if calendars == 0 {
		return nil, errors.New("it is not an iCalendar file: it has no BEGIN:VCALENDAR line")
	}
	if len(open) > 0 {
		f.damaged(open[len(open)-1], "has no END, as if the file were cut short")
	}
	return events, nil
}

func (f *File) damaged(c component, how string) {
	if f.damage == nil {
		f.damage = fmt.Errorf("the %.20s at line %d %s", c.name, f.lineNumber(c.begin), how)
		f.Warnings.add("%v, so events may be missing", f.damage)
	}
}

// properties visits the lines that belong to c itself, and not to a component within it.
func (f *File) properties(c component, visit func(index int, p property)) {
	depth := 0
	for i := c.begin + 1; i < c.end-1; i++ {
		switch p := parseProperty(f.lines[i]); {
		case p.name == "BEGIN":
			depth++
		case p.name == "END":
			depth--
		case depth == 0:
			visit(i, p)
		}
	}
}

// Warnings says what was skipped or guessed.
type Warnings []string

func (w *Warnings) add(format string, args ...any) {
	if len(*w) > maxWarnings {
		return
	}
	switch warning := fmt.Sprintf(format, args...); {
	case slices.Contains(*w, warning):
	case len(*w) < maxWarnings:
		*w = append(*w, warning)
	default:
		*w = append(*w, "there are more faults, which show once these are repaired")
	}
}

// Find returns the events with a UID, or nil.
func (f *File) Find(uid string) *Series { return f.byUID[uid] }

// Draft is a copy of an unedited file, whose edits leave the original as it is.
func (f *File) Draft() *File {
	draft := *f
	draft.zones.file, draft.zones.defined, draft.zones.known = &draft, maps.Clone(f.zones.defined), maps.Clone(f.zones.known)
	return &draft
}

// Bytes is the file with its edits. A damaged file is refused, lest an edit land in the wrong place.
func (f *File) Bytes() ([]byte, error) {
	if f.damage != nil {
		return nil, fmt.Errorf("%w; repair the file or export it again before changing it", f.damage)
	}
	return f.spliced()
}
