package index

import "slices"

// Hit is an entry that was found.
type Hit struct {
	ID    int64
	Score float32
	// Matched is the share of a keyword query that the entry holds. See [keyword.Query.Matched].
	Matched float64
}

// Top keeps the best hits that it is offered. Of equals it prefers the newer.
type Top struct {
	Limit int
	// Hits is sorted, the best first.
	Hits []Hit
}

// Floor is the score below which a hit has no chance, or zero while there is room.
func (t *Top) Floor() float32 {
	if len(t.Hits) < t.Limit {
		return 0
	}
	return t.Hits[len(t.Hits)-1].Score
}

// Offer keeps hit if it is among the best so far.
func (t *Top) Offer(hit Hit) {
	at := len(t.Hits)
	for at > 0 && (t.Hits[at-1].Score < hit.Score || t.Hits[at-1].Score == hit.Score && t.Hits[at-1].ID < hit.ID) {
		at--
	}
	if at < t.Limit {
		t.Hits = slices.Insert(t.Hits[:min(len(t.Hits), t.Limit-1)], at, hit)
	}
}
