// Package calendar offers the calendar tools over a folder of .ics files.
//
// The files are the only state: other programs may add to them or replace them at any time.
package calendar

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"magpie/internal/sandbox"
	"magpie/internal/text"
	"magpie/internal/tool"
	"magpie/internal/tools/calendar/ical"
)

const (
	maxFileBytes = 64 << 20
	maxNameChars = 64
)

// Options configures the tools.
type Options struct {
	Enabled    bool
	AllowWrite bool
	Root       *sandbox.Root
	// Default names the calendar that takes new events.
	Default string
	// Zone is the user's: times are shown in it, and read in it unless they name another.
	Zone    *time.Location
	Decoder text.Decoder
}

// Service holds the tools.
type Service struct {
	Options
	recent cache
}

// New does no I/O.
func New(opts Options) *Service { return &Service{Options: opts} }

// Tools declares the calendar tools.
func (s *Service) Tools() []tool.Tool {
	spec := func(name, description string, effect tool.Effect) tool.Spec {
		return tool.Spec{Name: name, Description: description, Effect: effect, Reach: tool.Local}.
			Needs(s.Enabled, "services.calendar.enabled").
			Needs(s.AllowWrite || effect == tool.Reads, "services.calendar.allow_write")
	}
	return []tool.Tool{
		tool.New(spec("calendar_list", "List the calendars.", tool.Reads), s.list),
		tool.New(spec("calendar_list_events", "List events in the next days, or from start to end (ISO dates, inclusive, or times).", tool.Reads), s.listEvents),
		tool.New(spec("calendar_add_event", "Add an event. start and end are ISO times, or dates for all day (end exclusive).", tool.Adds), s.addEvent),
		tool.New(spec("calendar_update_event", "Change an event with all its repeats, or one occurrence. Values as in calendar_add_event.", tool.Destroys), s.updateEvent),
		tool.New(spec("calendar_delete_event", "Delete an event with all its repeats, or one occurrence.", tool.Destroys), s.deleteEvent),
	}
}

// fileName is a calendar's file in the root.
type fileName string

func (n fileName) calendar() string { return strings.TrimSuffix(string(n), path.Ext(string(n))) }

// blame puts the file's name before each of its warnings.
func (n fileName) blame(warnings []string) (blamed []string) {
	for _, warning := range warnings {
		blamed = append(blamed, fmt.Sprintf("%s: %s", n, warning))
	}
	return blamed
}

func isICS(name string) bool { return strings.EqualFold(path.Ext(name), ".ics") }

// files lists the calendar that is named, or all of them.
func (s *Service) files(name string) ([]fileName, error) {
	entries, err := s.Root.ReadDir(".")
	if err != nil {
		return nil, err
	}
	var all []fileName
	for _, entry := range entries {
		if !entry.IsDir() && isICS(entry.Name()) && !strings.HasPrefix(entry.Name(), ".") {
			all = append(all, fileName(entry.Name()))
		}
	}
	if name = strings.TrimSpace(name); name == "" {
		return all, nil
	}
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		if i := slices.IndexFunc(all, func(f fileName) bool { return same(f.calendar(), name) || same(string(f), name) }); i >= 0 {
			return all[i : i+1], nil
		}
	}
	if name == s.Default {
		return nil, nil // it is there to be written to, and so far empty
	}
	return nil, tool.Errorf(tool.NotFound, "no calendar %.80q; calendar_list shows their names", name)
}

// fileFor is the file of a calendar that may not exist yet.
func (s *Service) fileFor(name string) (fileName, error) {
	existing, err := s.files(name)
	if len(existing) > 0 {
		return existing[0], nil
	}
	if err != nil && tool.CodeOf(err) != tool.NotFound {
		return "", err
	}
	if isICS(name) {
		name = fileName(name).calendar()
	}
	if name == "" || name[0] == '.' || utf8.RuneCountInString(name) > maxNameChars ||
		strings.ContainsAny(name, `/\:*?"<>|`) || strings.ContainsFunc(name, unicode.IsControl) {
		return "", tool.Errorf(tool.Invalid, `%.80q cannot name a calendar: use up to %d characters, without / \ : * ? " < > | or a leading dot`, name, maxNameChars)
	}
	return fileName(name + ".ics"), nil
}

func (s *Service) parse(name fileName, data []byte) (*ical.File, error) {
	file, err := ical.Parse(data, s.Decoder, s.Zone)
	if err != nil {
		return nil, tool.Errorf(tool.Unreadable, "%s cannot be read: %w", name, err)
	}
	return file, nil
}

// load reads a file that is not to be edited.
func (s *Service) load(name fileName) (*ical.File, error) {
	open, _, err := s.Root.Open(string(name))
	if err != nil {
		return nil, err
	}
	defer open.Close()
	if known := s.recent.get(name); known.file != nil && yields(open, known.data) {
		return known.file, nil
	}
	data, err := sandbox.ReadAll(string(name), open, maxFileBytes)
	if err != nil {
		return nil, err
	}
	file, err := s.parse(name, data)
	if err == nil {
		s.recent.put(name, data, file)
	}
	return file, err
}

// each visits the calendar that is named, or all of them. Among all, one that cannot be read
// costs only a warning.
func (s *Service) each(ctx context.Context, name string, visit func(fileName, *ical.File) error) (warnings []string, err error) {
	names, err := s.files(name)
	if err != nil {
		return nil, err
	}
	for _, each := range names {
		file, err := s.load(each)
		if err != nil {
			if name != "" {
				return nil, err
			}
			warnings = append(warnings, err.Error())
			continue
		}
		if err := visit(each, file); err != nil {
			return nil, err
		}
		warnings = append(warnings, each.blame(file.Warnings)...)
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return warnings, nil
}

// draft is data to edit. Nearly always it has just been parsed, to find the event or a free time.
func (s *Service) draft(name fileName, data []byte) (*ical.File, error) {
	if known := s.recent.get(name); known.file != nil && bytes.Equal(known.data, data) {
		return known.file.Draft(), nil
	}
	return s.parse(name, data)
}

// edit changes one file, atomically and with no other writer in between.
func (s *Service) edit(ctx context.Context, name fileName, change func(*ical.File) error) error {
	return s.Root.Update(ctx, string(name), maxFileBytes, func(old []byte) ([]byte, error) {
		file, err := s.draft(name, old)
		if err != nil {
			return nil, err
		}
		if err := change(file); tool.CodeOf(err) == tool.Internal {
			return nil, tool.Errorf(tool.Invalid, "%w", err) // ical words its refusals for the caller
		} else if err != nil {
			return nil, err
		}
		data, err := file.Bytes()
		switch {
		case err != nil:
			return nil, tool.Errorf(tool.Unreadable, "%s was left as it is: %w", name, err)
		case len(data) > maxFileBytes:
			return nil, tool.Errorf(tool.TooLarge, "%s would pass the limit of %d MiB; use another calendar", name, maxFileBytes>>20)
		}
		return data, nil
	})
}
