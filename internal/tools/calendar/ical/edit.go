package ical

import (
	"errors"
	"strconv"
	"time"
)

// Add appends an event. Without an end it lasts an hour, or a day if Start is a date.
func (f *File) Add(uid string, c Change) (Saved, error) {
	b := newBlock("BEGIN:VEVENT", "END:VEVENT")
	b.add("UID:" + escape(uid))
	b.add(stamp("DTSTAMP"))
	saved, err := f.apply(&b, &Event{}, c)
	f.replace(f.lastEnd, f.lastEnd, b)
	return saved, err
}

// Update changes a single event or a whole series, whose exceptions move with it.
func (f *File) Update(s *Series, c Change) (Saved, error) {
	if len(s.masters) != 1 {
		if len(s.masters) == 0 && len(s.changes) == 1 {
			return f.revise(s, s.changes[0], c, Time{})
		}
		return Saved{}, errors.New("this uid has no single main event that can be read; name one event by its start in occurrence")
	}
	master := s.masters[0]
	b := f.open(s, master)
	saved, err := f.apply(&b, master, c)
	if err != nil {
		return saved, err
	}
	move := func(t Time) Time { return saved.Start.reading(master.inSeries(t).wall.Add(saved.shift)) }
	moved := !c.Start.IsZero() || saved.shift != 0
	if moved && !c.Once {
		b.remove("EXDATE", "RDATE")
		for _, t := range master.excluded {
			b.add(move(t).line("EXDATE"))
		}
		for _, extra := range master.extra {
			if start := move(extra.start); extra.length == master.length || start.Date {
				b.add(start.line("RDATE"))
			} else {
				b.add(start.line("RDATE;VALUE=PERIOD") + "/" + extra.length.after(start).value())
			}
		}
	}
	f.replace(master.begin, master.end, b)
	for _, e := range s.events {
		if e.replaces.IsZero() || e.start.IsZero() {
			continue
		}
		follow := inherited(e, master, c)
		var id Time
		if moved {
			id = move(e.replaces)
		}
		// An occurrence that was only reworded takes the series' new times too.
		if (moved || !c.End.IsZero()) && e.length == master.length && master.inSeries(e.start).wall.Equal(s.replaced(e).wall) {
			follow.Start = move(e.replaces)
			follow.End = between(saved.Start, saved.End).after(follow.Start)
		}
		if c.Once || c.Repeat != (Repeat{}) && saved.rule.endsBefore(saved.Start, move(e.replaces)) {
			f.replace(e.begin, e.end, nil)
		} else if follow != (Change{}) || moved {
			if _, err := f.revise(s, e, follow, id); err != nil {
				return saved, err
			}
		}
	}
	return saved, nil
}

// inherited is the part of a change to a series that a changed occurrence has not overridden.
func inherited(e, master *Event, c Change) (follow Change) {
	if e.Summary() == master.Summary() {
		follow.Summary = c.Summary
	}
	if e.Description() == master.Description() {
		follow.Description = c.Description
	}
	if e.Location() == master.Location() {
		follow.Location = c.Location
	}
	return follow
}

// UpdateOccurrence changes one occurrence and leaves the rest of its series alone.
func (f *File) UpdateOccurrence(s *Series, o Occurrence, c Change) (Saved, error) {
	switch {
	case o.Repeats && (c.Once || c.Repeat != Repeat{}):
		return Saved{}, errors.New("one occurrence cannot have repeats of its own; leave out occurrence to change the series")
	case o.own:
		return f.revise(s, o.Event, c, Time{})
	case o.leads(s):
		return Saved{}, errLeads
	}
	// The copy keeps the attendees, alarms and whatever else the series has.
	b := f.open(s, o.Event)
	b.remove("RRULE", "RDATE", "EXDATE", "EXRULE")
	b.set(o.id.line("RECURRENCE-ID"))
	f.setTimes(&b, o.Start, o.End)
	copied := Event{summary: o.summary, start: o.Start, allDay: o.Start.Date, length: between(o.Start, o.End)}
	saved, err := f.apply(&b, &copied, c)
	if !f.block(o.master).has("UID") {
		f.replace(o.master.begin, o.master.end, f.open(s, o.master))
	}
	f.replace(o.end, o.end, b)
	return saved, err
}

var errLeads = errors.New("this occurrence carries a change to all later ones, and cannot be changed alone")

func (o Occurrence) leads(s *Series) bool {
	return o.onward && s.replaced(o.Event).wall.Equal(o.id.wall)
}

// Delete removes an event with all its repeats.
func (f *File) Delete(s *Series) {
	for _, e := range s.events {
		f.replace(e.begin, e.end, nil)
	}
}

// DeleteOccurrence removes one occurrence and leaves the rest of its series alone.
func (f *File) DeleteOccurrence(s *Series, o Occurrence) error {
	if o.leads(s) {
		return errLeads
	}
	for _, e := range s.events {
		// Outdated revisions go too, or they would come back into force.
		outdated := !o.Repeats && (len(s.masters) == 1 || e.start == o.start && e.summary == o.summary)
		if outdated || !e.replaces.IsZero() && s.replaced(e).Instant().Equal(o.id.Instant()) {
			f.replace(e.begin, e.end, nil)
		}
	}
	if o.Repeats && o.master != nil {
		b := f.open(s, o.master)
		b.add(o.id.line("EXDATE"))
		f.replace(o.master.begin, o.master.end, b)
	}
	return nil
}

// revise changes e in place and, if id is set, makes it replace that occurrence.
func (f *File) revise(s *Series, e *Event, c Change, id Time) (Saved, error) {
	b := f.open(s, e)
	if name := "RECURRENCE-ID"; !id.IsZero() {
		if e.onward {
			name += ";RANGE=THISANDFUTURE"
		}
		b.set(id.line(name))
	}
	saved, err := f.apply(&b, e, c)
	f.replace(e.begin, e.end, b)
	return saved, err
}

func (f *File) block(e *Event) block {
	b := newBlock(f.lines[e.begin:e.end]...)
	for i := range b {
		b[i].raw = f.raw[f.offsets[e.begin+i]:f.offsets[e.begin+i+1]]
	}
	f.properties(e.component, func(i int, p property) { b[i-e.begin].name = p.name })
	return b
}

// open copies an event's lines and marks them as a new revision.
func (f *File) open(s *Series, e *Event) block {
	b := f.block(e)
	if !b.has("UID") {
		b.set("UID:" + e.UID) // or the edit would change the id that was derived from the content
	}
	b.set(stamp("DTSTAMP"))
	if b.has("LAST-MODIFIED") {
		b.set(stamp("LAST-MODIFIED"))
	}
	if len(s.masters) <= 1 { // or it would outdate the other events that reuse its UID
		b.set("SEQUENCE:" + strconv.Itoa(e.sequence+1))
	}
	return b
}

func stamp(name string) string { return Time{loc: time.UTC, utc: true}.at(time.Now()).line(name) }
