package ical

import (
	"slices"
	"time"
)

// Occurrence is one time at which an event takes place.
type Occurrence struct {
	*Event
	// End is exclusive: for an all-day event it is the day after the last.
	Start, End Time
	// At is the moment of Start.
	At time.Time
	// Repeats is set for an occurrence of a series.
	Repeats bool

	master *Event // nil for a change whose master is not in the file
	id     Time   // the start that the series gave it, before any change
	own    bool   // Event describes this occurrence and no other
}

// Query asks for the occurrences that overlap the time from From up to To.
type Query struct {
	From, To time.Time
	// Limit is the most that one series gives.
	Limit int
	// Keep, if set, chooses the events.
	Keep func(*Event) bool
	// Warnings collects doubts about the answers.
	Warnings Warnings
}

// Occurrences lists in order the first occurrences of s that q asks for, without cancelled ones.
func (f *File) Occurrences(s *Series, q *Query) []Occurrence {
	if q.To.Unix() < s.earliest || q.From.Unix() > s.latest {
		return nil
	}
	w := window{Query: q, local: f.zones.local}
	var master *Event
	for _, master = range s.masters {
		if master.Status != "CANCELLED" {
			w.expand(s, master)
		}
	}
	if master == nil || master.Status != "CANCELLED" {
		for _, e := range s.changes {
			if w.wants(e) {
				w.add(Occurrence{Event: e, Repeats: true, master: master, id: s.replaced(e), own: !e.onward}, e.start, e.length)
			}
		}
	}
	slices.SortStableFunc(w.found, func(a, b Occurrence) int { return a.At.Compare(b.At) })
	return w.found[:min(len(w.found), q.Limit)]
}

// window collects the occurrences of one series.
type window struct {
	*Query
	local *time.Location
	found []Occurrence
}

func (w *window) wants(e *Event) bool {
	return e.Status != "CANCELLED" && (w.Keep == nil || w.Keep(e))
}

// reach is the range of wall-clock starts, in any zone, from which an event may overlap the window.
func (w *window) reach(l length) (from, to time.Time) {
	return time.Unix(w.From.Unix()-l.atMost(), 0).UTC().Add(-day), w.To.UTC().Add(day)
}

func (w *window) add(o Occurrence, start Time, l length) bool {
	if from, to := w.reach(l); start.wall.Before(from) || start.wall.After(to) {
		return false
	}
	o.Start = o.shown(start, w.local)
	o.At, o.End = o.Start.Instant(), l.after(o.Start)
	if !o.At.Before(w.To) || o.At.Before(w.From) && !o.End.Instant().After(w.From) {
		return false
	}
	if o.doubt != "" {
		w.Warnings.add("%s", o.doubt)
	}
	w.found = append(w.found, o)
	return true
}

// stretch is the part of a series that one event describes: the master, or a change that
// holds from one occurrence onward.
type stretch struct {
	event       *Event
	first, next time.Time // wall-clock bounds on the occurrences; next is zero for the last stretch
	shift       time.Duration
}

func stretches(s *Series, master *Event) []stretch {
	all := []stretch{{event: master}}
	for _, e := range s.changes {
		if e.onward {
			first := s.replaced(e).wall
			all[len(all)-1].next = first
			all = append(all, stretch{event: e, first: first, shift: master.inSeries(e.start).wall.Sub(first)})
		}
	}
	return all
}

func (w *window) expand(s *Series, master *Event) {
	if !master.repeats() && len(s.changes) == 0 && len(master.excluded) == 0 {
		if w.wants(master) {
			w.add(Occurrence{Event: master, master: master, id: master.start, own: true}, master.start, master.length)
		}
		return
	}
	// taken holds the occurrences that are excluded, replaced or already listed.
	taken, takenDays := map[int64]bool{}, map[time.Time]bool{}
	for _, t := range master.excluded {
		if t.Date {
			takenDays[t.wall] = true
		}
		taken[master.inSeries(t).Instant().Unix()] = true
	}
	for _, e := range s.changes {
		taken[s.replaced(e).Instant().Unix()] = true
	}
	for _, part := range stretches(s, master) {
		if !w.wants(part.event) {
			continue
		}
		offer := func(id Time, l length) bool {
			key := id.Instant().Unix()
			if taken[key] || takenDays[midnight(id.wall)] || id.wall.Before(part.first) || !part.next.IsZero() && !id.wall.Before(part.next) {
				return false
			}
			if part.event != master {
				l = part.event.length
			}
			added := w.add(Occurrence{Event: part.event, Repeats: true, master: master, id: id}, id.reading(id.wall.Add(part.shift)), l)
			if added {
				taken[key] = true
			}
			return added
		}
		for _, extra := range master.extra {
			offer(extra.start, extra.length)
		}
		if !master.endsBeforeStart() {
			offer(master.start, master.length)
		}
		from, to := w.reach(part.event.length)
		for _, r := range master.rules {
			added := 0
			err := r.each(master.start, from.Add(-part.shift), to.Add(-part.shift), func(id Time) bool {
				if offer(id, master.length) {
					added++
				}
				return added < w.Limit
			})
			if err != nil {
				w.Warnings.add("repeats of %s are missing: %v", master, err)
			}
		}
	}
}
