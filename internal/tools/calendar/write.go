package calendar

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"magpie/internal/tool"
	"magpie/internal/tools/calendar/ical"
)

type addIn struct {
	Title string `json:"title" alias:"summary"`
	Start string `json:"start"`
	details
}

type savedOut struct {
	Created bool `json:"created,omitzero"`
	Updated bool `json:"updated,omitzero"`
	placed
	Repeat string `json:"repeat,omitempty"`
}

func (s *Service) addEvent(ctx context.Context, in addIn) (savedOut, error) {
	change, err := s.change(in.Title, in.Start, in.details)
	if err != nil {
		return savedOut{}, err
	}
	if change.Summary == nil || change.Start.IsZero() {
		return savedOut{}, tool.Errorf(tool.Invalid, "title and start cannot be empty")
	}
	name, err := s.fileFor(cmp.Or(strings.TrimSpace(in.Calendar), s.Default))
	if err != nil {
		return savedOut{}, err
	}
	uid := strings.ToLower(rand.Text()) + "@magpie"
	var saved ical.Saved
	err = s.edit(ctx, name, func(file *ical.File) (err error) {
		saved, err = file.Add(uid, change)
		return err
	})
	if err != nil {
		return savedOut{}, err
	}
	return savedOut{Created: true, placed: s.place(name, uid, saved.Summary, saved.Start, saved.End), Repeat: saved.Rule}, nil
}

// target names an event, or one occurrence of it.
type target struct {
	UID        string `json:"uid"`
	Occurrence string `json:"occurrence,omitempty" jsonschema:"its listed start"`
}

type updateIn struct {
	target
	Title string `json:"title,omitempty" alias:"summary"`
	Start string `json:"start,omitempty"`
	details
	Clear tool.List `json:"clear,omitempty" jsonschema:"description, location or repeat"`
}

func (s *Service) updateEvent(ctx context.Context, in updateIn) (savedOut, error) {
	change, err := s.change(in.Title, in.Start, in.details)
	if err != nil {
		return savedOut{}, err
	}
	change.Once = strings.EqualFold(strings.TrimSpace(in.Repeat), "none")
	for _, field := range in.Clear {
		switch strings.ToLower(field) {
		case "description":
			change.Description = new("")
		case "location":
			change.Location = new("")
		case "repeat":
			change.Once = true
		default:
			return savedOut{}, tool.Errorf(tool.Invalid, "clear takes description, location or repeat, not %.40q", field)
		}
	}
	if change == (ical.Change{KeepZone: change.KeepZone}) {
		return savedOut{}, tool.Errorf(tool.Invalid, "nothing to change; give a new value, or name a field in clear to empty it")
	}
	var saved ical.Saved
	name, err := s.editEvent(ctx, in.Calendar, in.target, func(file *ical.File, series *ical.Series, one *ical.Occurrence) (err error) {
		if one != nil {
			saved, err = file.UpdateOccurrence(series, *one, change)
		} else {
			saved, err = file.Update(series, change)
		}
		return err
	})
	if err != nil {
		return savedOut{}, err
	}
	return savedOut{Updated: true, placed: s.place(name, in.UID, saved.Summary, saved.Start, saved.End), Repeat: saved.Rule}, nil
}

type deleteIn struct {
	target
	Calendar string `json:"calendar_name,omitempty"`
}

type deleteOut struct {
	Deleted  int    `json:"deleted"`
	UID      string `json:"uid"`
	Calendar string `json:"calendar"`
}

func (s *Service) deleteEvent(ctx context.Context, in deleteIn) (deleteOut, error) {
	deleted := 1
	name, err := s.editEvent(ctx, in.Calendar, in.target, func(file *ical.File, series *ical.Series, one *ical.Occurrence) error {
		if one != nil {
			return file.DeleteOccurrence(series, *one)
		}
		deleted = series.Len()
		file.Delete(series)
		return nil
	})
	return deleteOut{deleted, in.UID, name.calendar()}, err
}

// editEvent finds the target and hands it to change, with a nil occurrence if it names none.
func (s *Service) editEvent(ctx context.Context, calendar string, t target, change func(*ical.File, *ical.Series, *ical.Occurrence) error) (fileName, error) {
	uid := strings.TrimSpace(t.UID)
	when, err := readTime("occurrence", t.Occurrence, s.Zone)
	if err != nil {
		return "", err
	}
	var holders []fileName
	warnings, err := s.each(ctx, calendar, func(name fileName, file *ical.File) error {
		if file.Find(uid) != nil {
			holders = append(holders, name)
		}
		return nil
	})
	missing := tool.Errorf(tool.NotFound, "no event %.200q; calendar_list_events shows current uids", uid)
	switch {
	case err != nil:
		return "", err
	case len(holders) == 0 && len(warnings) > 0: // it may be in what could not be read
		return "", missing.WithDetail(warnings)
	case len(holders) == 0:
		return "", missing
	case len(holders) > 1:
		return "", tool.Errorf(tool.Conflict, "this uid is in each of %q; choose one with calendar_name", holders)
	}
	return holders[0], s.edit(ctx, holders[0], func(file *ical.File) error {
		series := file.Find(uid)
		if series == nil {
			return missing
		}
		if when.IsZero() {
			return change(file, series, nil)
		}
		one, err := s.occurrence(file, series, when)
		if err != nil {
			return err
		}
		return change(file, series, &one)
	})
}

// occurrence finds the one that starts at a time, or on a day.
func (s *Service) occurrence(file *ical.File, series *ical.Series, when ical.Time) (ical.Occurrence, error) {
	from, to := when.Instant(), when.Instant().Add(time.Second)
	if when.Date {
		to = when.AddDays(1).Instant()
	}
	var found []ical.Occurrence
	for _, o := range file.Occurrences(series, &ical.Query{From: from, To: to, Limit: 1000}) {
		if !o.At.Before(from) {
			found = append(found, o)
		}
	}
	switch len(found) {
	case 0:
		return ical.Occurrence{}, tool.Errorf(tool.NotFound, "no occurrence of this event starts at %s; calendar_list_events shows their starts", when.Format(s.Zone))
	case 1:
		return found[0], nil
	}
	return ical.Occurrence{}, tool.Errorf(tool.Conflict, "%d occurrences start at %s; give the exact start, such as %s", len(found), when.Format(s.Zone), found[0].Start.Format(s.Zone))
}
