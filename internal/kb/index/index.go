// Package index is an inverted index for BM25 whose bulk stays in a database.
//
// Older entries are in stored segments, whose rows are read when a query needs them, and newer
// ones in memory. Scores depend only on the entries that a filter admits: not on how entries
// fall into segments, and not on what other people's scopes hold.
package index

import (
	"context"
	"errors"
	"slices"
	"sync"

	"magpie/internal/kb/keyword"
)

// Row names one row of a stored segment.
type Row struct {
	Segment int64
	N       int
}

// Fetch reads rows in one go, and hands each that exists to found, which keeps no hold on data.
type Fetch func(ctx context.Context, rows []Row, found func(row Row, data []byte) error) error

// ErrStale reports that rows are gone, because their segment has been replaced.
var ErrStale = errors.New("the keyword index has changed")

// Index is a list of segments. Searches may run together, but not beside a change.
type Index struct {
	fetch    Fetch
	segments []*Segment // in the order of their IDs
	cache    cache
}

// New returns an empty index.
func New(fetch Fetch) *Index { return &Index{fetch: fetch} }

// Stored returns the stored segment that has this number, or nil.
func (x *Index) Stored(number int64) *Segment {
	if i := slices.IndexFunc(x.segments, func(s *Segment) bool { return s.number == number }); i >= 0 {
		return x.segments[i]
	}
	return nil
}

// Reset makes the index hold the entries of these stored segments and no others.
func (x *Index) Reset(stored []*Segment) {
	x.segments = stored
	x.cache.keepOnly(stored)
}

// Add indexes an entry whose ID is greater than all before it.
func (x *Index) Add(e Entry) {
	last := len(x.segments) - 1
	if last < 0 || x.segments[last].lists == nil || x.segments[last].Len() == MaxEntries {
		x.segments, last = append(x.segments, &Segment{}), last+1
	}
	x.segments[last].Add(e)
}

// Remove keeps an entry from being found.
func (x *Index) Remove(id int64) {
	if i, slot := x.locate(id); i >= 0 {
		x.segments[i].removed.add(slot)
	}
}

// locate returns the segment and slot of an entry, or -1.
func (x *Index) locate(id int64) (segment, slot int) {
	for i, s := range x.segments {
		if s.Len() > 0 && id <= s.ids[s.Len()-1] {
			if slot, found := slices.BinarySearch(s.ids, id); found {
				return i, slot
			}
			break
		}
	}
	return -1, 0
}

// postings returns the postings of each of terms in each segment, with at most one fetch.
func (x *Index) postings(ctx context.Context, terms []keyword.Term) ([][]postings, error) {
	type place struct{ segment, term int }
	missing := map[Row][]place{}
	var rows []Row
	all := make([][]postings, len(x.segments))
	for i, s := range x.segments {
		all[i] = make([]postings, len(terms))
		for j, term := range terms {
			if list := s.lists[term]; list != nil {
				all[i][j].entries = list.entries
			} else if p, ok := x.cache.get(cacheKey{s, term}); ok {
				all[i][j] = p
			} else if row := (Row{s.number, s.rowOf(term)}); row.N >= 0 {
				if missing[row] == nil {
					rows = append(rows, row)
				}
				missing[row] = append(missing[row], place{i, j})
			}
		}
	}
	if len(rows) == 0 {
		return all, nil
	}
	err := x.fetch(ctx, rows, func(row Row, data []byte) error {
		for _, at := range missing[row] {
			s, term := x.segments[at.segment], terms[at.term]
			p, err := s.find(data, term)
			if err != nil {
				return err
			}
			all[at.segment][at.term] = p
			x.cache.put(cacheKey{s, term}, p)
		}
		delete(missing, row)
		return nil
	})
	if err == nil && len(missing) > 0 {
		err = ErrStale
	}
	return all, err
}

// The cache grows with the index, to hold the postings of common terms: about a third of all.
const minCacheBytes, cacheBytesPerEntry = 32 << 20, 320

type cacheKey struct {
	segment *Segment
	term    keyword.Term
}

// cache keeps the postings that queries have read.
type cache struct {
	mu      sync.Mutex // guards the rest
	lists   map[cacheKey]postings
	bytes   int
	entries int // in all stored segments
}

func (p postings) footprint() int { return len(p.bitmap) + len(p.entries) + 128 }

func (c *cache) get(key cacheKey) (postings, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, ok := c.lists[key]
	return p, ok
}

func (c *cache) put(key cacheKey, p postings) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lists == nil {
		c.lists = map[cacheKey]postings{}
	}
	if _, ok := c.lists[key]; ok {
		return
	}
	// A map's order is random, and evicting at random costs hits no bookkeeping.
	for victim := range c.lists {
		if c.bytes+p.footprint() <= max(minCacheBytes, c.entries*cacheBytesPerEntry) {
			break
		}
		c.evict(victim)
	}
	c.lists[key] = p
	c.bytes += p.footprint()
}

func (c *cache) evict(key cacheKey) {
	c.bytes -= c.lists[key].footprint()
	delete(c.lists, key)
}

func (c *cache) keepOnly(segments []*Segment) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = 0
	for _, s := range segments {
		c.entries += s.Len()
	}
	for key := range c.lists {
		if !slices.Contains(segments, key.segment) {
			c.evict(key)
		}
	}
}
