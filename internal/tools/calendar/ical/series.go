package ical

import (
	"cmp"
	"math"
	"slices"
)

// Series is the events that share a UID.
type Series struct {
	UID string

	events  []*Event
	masters []*Event // more than one only in files that reuse a UID
	changes []*Event // the events that replace an occurrence, in the order of those
	// No occurrence lies outside these Unix times, so that a listing can pass most events by.
	earliest, latest int64
}

// Len is the number of VEVENTs.
func (s *Series) Len() int { return len(s.events) }

// arrange sorts the events into masters and changes, dropping those that a revision outdates.
func (s *Series) arrange() {
	for _, e := range s.events {
		switch {
		case e.start.IsZero():
		case !e.replaces.IsZero():
			s.changes = append(s.changes, e)
		case len(s.masters) == 0 || e.sequence == s.masters[0].sequence:
			s.masters = append(s.masters, e)
		case e.sequence > s.masters[0].sequence:
			s.masters = []*Event{e}
		}
	}
	s.masters = newest(s.masters, func(e *Event) Time { return e.start }, func(a, b *Event) bool { return a.summary == b.summary })
	s.changes = newest(s.changes, s.replaced, func(_, _ *Event) bool { return true })
	s.changes = slices.DeleteFunc(s.changes, s.leftOver)

	s.earliest, s.latest = math.MinInt64, math.MaxInt64
	if e := s.events[0]; len(s.events) == 1 && len(e.extra) == 0 {
		if s.earliest = e.start.wall.Unix() - zoneSlack; !e.repeats() {
			s.latest = e.start.wall.Unix() + e.length.atMost() + zoneSlack
		}
	}
}

// leftOver recognises a change that was copied, rule and all, from an earlier revision of the
// master, to an occurrence that the master no longer has.
func (s *Series) leftOver(e *Event) bool {
	if len(e.rules) == 0 || len(s.masters) != 1 || e.sequence >= s.masters[0].sequence {
		return false
	}
	master, id := s.masters[0], s.replaced(e)
	return slices.ContainsFunc(master.excluded, func(t Time) bool { return master.inSeries(t) == id }) ||
		len(master.rules) == 1 && master.rules[0].endsBefore(master.start, id)
}

// replaced is the start of the occurrence that e replaces.
func (s *Series) replaced(e *Event) Time {
	if len(s.masters) == 0 {
		return e.replaces
	}
	return s.masters[0].inSeries(e.replaces)
}

// newest sorts events by a time, and of those that are the same at one time keeps the latest revision.
func newest(events []*Event, when func(*Event) Time, same func(a, b *Event) bool) []*Event {
	slices.SortFunc(events, func(a, b *Event) int {
		return cmp.Or(when(a).Instant().Compare(when(b).Instant()), cmp.Compare(b.sequence, a.sequence), b.begin-a.begin)
	})
	return slices.CompactFunc(events, func(a, b *Event) bool { return when(a).Instant().Equal(when(b).Instant()) && same(a, b) })
}
