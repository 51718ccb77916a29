package index

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"
	"sync"

	"magpie/internal/kb/keyword"
)

// Filter admits the entries that have one of the labels Any and all of All, and outlive Now.
type Filter struct {
	Any, All []string
	Now      int64
}

func (f Filter) terms() []keyword.Term {
	var terms []keyword.Term
	for _, label := range slices.Concat(f.Any, f.All) {
		terms = append(terms, keyword.Label(label))
	}
	return terms
}

// admitted returns the slots that pass, given the postings of f.terms().
func (s *Segment) admitted(f Filter, labels []postings) Set {
	set := newSet(s.Len())
	for _, p := range labels[:len(f.Any)] {
		p.addTo(set)
	}
	for _, p := range labels[len(f.Any):][:len(f.All)] {
		holders := newSet(s.Len())
		p.addTo(holders)
		for w := range set {
			set[w] &= holders[w]
		}
	}
	for w := range set {
		set[w] &^= s.removed[w]
	}
	for _, e := range s.expiring {
		if e.at <= f.Now {
			set.remove(e.slot)
		}
	}
	return set
}

// Admitted returns the IDs of the entries that pass the filter.
func (x *Index) Admitted(ctx context.Context, f Filter) (Set, error) {
	lists, err := x.postings(ctx, f.terms())
	if err != nil {
		return nil, err
	}
	var ids Set
	for i, s := range slices.Backward(x.segments) {
		if ids == nil && s.Len() > 0 {
			ids = newSet(int(s.ids[s.Len()-1]) + 1)
		}
		s.admitted(f, lists[i]).each(func(slot int) { ids.add(int(s.ids[slot])) })
	}
	return ids, nil
}

// step is one term of a query, in the order of scoring.
type step struct {
	list    int // its place among a segment's postings
	ceiling float32
	rest    float32 // more than this and all later steps can add to a score
}

// Search returns the best entries that pass the filter, at most limit (above zero) of them.
func (x *Index) Search(ctx context.Context, q keyword.Query, f Filter, limit int) ([]Hit, error) {
	terms := f.terms()
	labels := len(terms)
	for _, t := range q.Terms {
		terms = append(terms, t.Term)
	}
	lists, err := x.postings(ctx, terms)
	if err != nil {
		return nil, err
	}
	sets := make([]Set, len(x.segments))
	holders := make([]int, len(q.Terms))
	var entries, length int
	for i, s := range x.segments {
		sets[i] = s.admitted(f, lists[i])
		n, sum := s.measure(sets[i])
		if entries, length = entries+n, length+sum; n == 0 {
			sets[i] = nil
			continue
		}
		for j, p := range lists[i][labels:] {
			if n == s.Len() {
				holders[j] += p.holders()
			} else {
				holders[j] += p.holdersIn(sets[i])
			}
		}
	}
	steps, norm, top := plan(q, holders, entries), keyword.NewNorm(entries, length), Top{Limit: limit}
	for i, s := range x.segments {
		if sets[i] != nil && len(steps) > 0 {
			s.search(steps, lists[i][labels:], sets[i], norm, &top)
		}
	}
	found := make([]bool, len(q.Terms))
	for h, hit := range top.Hits {
		i, slot := x.locate(hit.ID)
		if i < 0 { // the segments' IDs overlap
			return nil, ErrDamaged
		}
		for j, p := range lists[i][labels:] {
			found[j] = p.has(slot)
		}
		top.Hits[h].Matched = q.Share(found, int(x.segments[i].lengths[slot]))
	}
	return top.Hits, nil
}

// plan orders the terms that some entry holds, the most telling first.
func plan(q keyword.Query, holders []int, entries int) []step {
	var steps []step
	for j, t := range q.Terms {
		if holders[j] > 0 {
			steps = append(steps, step{list: j, ceiling: t.Ceiling(holders[j], entries)})
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(b.ceiling, a.ceiling) })
	var rest float32
	for i := range slices.Backward(steps) {
		rest += steps[i].ceiling
		steps[i].rest = rest * 1.001 // room for rounding
	}
	return steps
}

var scoreBuffers = sync.Pool{New: func() any { return new([MaxEntries]float32) }}

// search offers the slots in set to top. It scores a term at a time, and before each common term
// drops from set the slots that can no longer reach the top (MaxScore).
func (s *Segment) search(steps []step, lists []postings, set Set, norm keyword.Norm, top *Top) {
	buffer := scoreBuffers.Get().(*[MaxEntries]float32)
	defer scoreBuffers.Put(buffer)
	scores := buffer[:len(set)*64]
	clear(scores)
	floor := top.Floor()
	for _, step := range steps {
		p := lists[step.list]
		if p.bitmap != nil {
			if floor <= step.rest && steps[0].rest > 2*step.rest { // else no score so far can exceed the rest
				sofar := Top{top.Limit, slices.Clone(top.Hits)}
				s.offer(&sofar, scores, set, floor)
				floor = sofar.Floor()
			}
			if floor > step.rest {
				for w, word := range set {
					set[w] = reaching(floor-step.rest, scores[w<<6:], word)
				}
			}
		}
		p.score(scores, s.lengths, set, norm, step.ceiling)
	}
	s.offer(top, scores, set, floor)
}

// offer offers top the slots in set that score floor or more, and more than nothing.
func (s *Segment) offer(top *Top, scores []float32, set Set, floor float32) {
	floor = max(floor, math.SmallestNonzeroFloat32)
	for w, admitted := range slices.Backward(set) { // the newest first, since they win ties
		for word := reaching(floor, scores[w<<6:], admitted); word != 0; word &= word - 1 {
			slot := w<<6 | bits.TrailingZeros64(word)
			top.Offer(Hit{ID: s.ids[slot], Score: scores[slot]})
			floor = max(floor, top.Floor())
		}
	}
}

// reaching returns those bits of word whose scores are least or more, which is above zero.
func reaching(least float32, scores []float32, word uint64) (kept uint64) {
	block := (*[64]float32)(scores)
	// Floats that are not negative are in the order of their bits, which compare without branching.
	under := uint64(math.Float32bits(least)) - 1
	above := func(bit int) uint64 { return (under - uint64(math.Float32bits(block[bit&63]))) >> 63 }
	if bits.OnesCount64(word) < 32 {
		for ; word != 0; word &= word - 1 {
			kept |= word & -word & -above(bits.TrailingZeros64(word))
		}
		return kept
	}
	for bit := 0; bit < 64; bit += 4 {
		kept |= (above(bit) | above(bit+1)<<1 | above(bit+2)<<2 | above(bit+3)<<3) << bit
	}
	return kept & word
}
