package kb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"magpie/internal/kb/index"
	"magpie/internal/kb/keyword"
	"magpie/internal/store"
	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	// MaxQueryChars is as much of a query as is used.
	MaxQueryChars = 1000
	// depth is how many hits of each kind are looked at when they are fused or sifted.
	depth = 50
)

// Query is a search.
type Query struct {
	Text   string
	Scopes []string
	// Tags must all be on a document.
	Tags  []string
	Limit int
	// MinMatch drops the hits whose Matched is less.
	MinMatch     float64
	KeywordsOnly bool
}

// Hit is a chunk that was found.
type Hit struct {
	store.Passage
	Score float64
	// Matched is the share of the query's words that the chunk holds, from 0 to 1.
	Matched float64
}

// Content is the hit's text.
func (h Hit) Content() string { return strings.TrimSpace(h.Text) }

// Found is the outcome of a search.
type Found struct {
	Hits []Hit
	// KeywordHits and VectorHits count the candidates of each kind.
	KeywordHits, VectorHits int
	// Notes say why the search was less than it could be.
	Notes []string
}

// Search returns the chunks that fit the query best.
func (b *Base) Search(ctx context.Context, q Query) (Found, error) {
	if err := b.adopt(ctx); err != nil {
		return Found{}, err
	}
	var notes []string
	var cut bool
	if q.Text, cut = text.Cut(clean(q.Text), MaxQueryChars); cut {
		notes = append(notes, fmt.Sprintf("only the first %d characters of the query were used", MaxQueryChars))
	}
	if q.Text == "" || q.Limit < 1 {
		return Found{}, tool.Errorf(tool.Invalid, "give a question or keywords to search for; kb_list shows everything")
	}
	q.Tags = tidyTags(q.Tags)
	if err := checkTags(q.Tags); err != nil {
		return Found{}, err
	}
	var meaning []float32
	if b.vectors != nil && !q.KeywordsOnly {
		var err error
		if meaning, err = b.vectors.embedQuery(ctx, q.Text); err != nil {
			notes = append(notes, "searched by keywords only: "+err.Error())
		}
	}
	found, err := b.searchDistinct(ctx, q, meaning)
	found.Notes = append(notes, found.Notes...)
	return found, err
}

// searchDistinct gives a document that was added to a scope and to the public one only once.
func (b *Base) searchDistinct(ctx context.Context, q Query, meaning []float32) (Found, error) {
	found, err := b.searchSettled(ctx, q, meaning)
	if len(q.Scopes) < 2 {
		return found, err
	}
	limit, full := q.Limit, len(found.Hits) == q.Limit
	if found.Hits = withoutCopies(found.Hits); full && len(found.Hits) < limit {
		q.Limit *= 2
		found, err = b.searchSettled(ctx, q, meaning)
		found.Hits = withoutCopies(found.Hits)
	}
	found.Hits = found.Hits[:min(len(found.Hits), limit)]
	return found, err
}

// withoutCopies keeps the public copy, so that nobody takes the text for a private one.
func withoutCopies(hits []Hit) []Hit {
	public := slices.DeleteFunc(slices.Clone(hits), func(h Hit) bool { return h.Document.Scope != tool.PublicScope })
	return slices.DeleteFunc(hits, func(h Hit) bool {
		return h.Document.Scope != tool.PublicScope &&
			slices.ContainsFunc(public, func(p Hit) bool { return p.Document.Source == h.Document.Source && p.Text == h.Text })
	})
}

func (b *Base) searchSettled(ctx context.Context, q Query, meaning []float32) (Found, error) {
	// Another process may replace a segment or a hit between two reads. That is rare, and an
	// index that stays stale is damaged.
	for tries := 1; ; tries++ {
		found, err := b.search(ctx, q, meaning, tries > 3)
		switch {
		case errors.Is(err, index.ErrStale) && tries < 10:
		case errors.Is(err, index.ErrStale), errors.Is(err, index.ErrDamaged):
			return found, tool.Errorf(tool.Unavailable, "the keyword index is damaged, but the text is safe; run kb_reindex")
		default:
			return found, err
		}
	}
}

// search fails with [index.ErrStale] if a hit has just been deleted, unless it may skip those.
func (b *Base) search(ctx context.Context, q Query, meaning []float32, skipDeleted bool) (found Found, err error) {
	words, filter, limit := keyword.Parse(q.Text), index.Filter{Any: q.Scopes, Now: now()}, q.Limit
	for _, tag := range q.Tags {
		filter.All = append(filter.All, tagLabel(tag))
	}
	if meaning != nil || q.MinMatch > 0 {
		limit = max(limit, depth)
	}
	var ranked []index.Hit
	var admitted index.Set
	state, err := b.view.use(ctx, func(x *index.Index) (err error) {
		if ranked, err = x.Search(ctx, words, filter, limit); err == nil && meaning != nil {
			admitted, err = x.Admitted(ctx, filter)
		}
		return err
	})
	if err != nil {
		return found, err
	}
	if state.Backlog >= maxBacklog {
		b.untidy.send()
	}
	// The index holds no punctuation and only whole numbers, so "%" or the end of a phone number
	// is looked for as it is written. A floor asks for a good match, which this is not.
	if len(ranked) == 0 && q.MinMatch == 0 && !strings.ContainsFunc(q.Text, unicode.IsLetter) {
		ids, err := b.db.ChunksHolding(ctx, q.Text, q.Scopes, q.Tags, filter.Now, limit)
		if err != nil {
			return found, err
		}
		for _, id := range ids {
			ranked = append(ranked, index.Hit{ID: id, Score: 1, Matched: 1})
		}
	}
	var near []index.Hit
	if meaning != nil {
		if near, found.Notes, err = b.vectors.nearest(ctx, state, meaning, admitted, limit); err != nil {
			return found, err
		}
	}
	if found.KeywordHits, found.VectorHits = len(ranked), len(near); len(near) > 0 {
		ranked = fuse(ranked, near)
	}
	ranked = slices.DeleteFunc(ranked, func(h index.Hit) bool { return h.Matched < q.MinMatch })
	ranked = ranked[:min(len(ranked), q.Limit)]
	ids := make([]int64, len(ranked))
	for i, h := range ranked {
		ids[i] = h.ID
	}
	passages, err := b.db.Passages(ctx, ids)
	if err != nil {
		return found, err
	}
	for _, h := range ranked {
		p, exists := passages[h.ID]
		if !exists && !skipDeleted {
			return found, index.ErrStale
		}
		// Labels are hashes. That two collide must not be all that it takes to cross scopes.
		if exists && (slices.Contains(q.Scopes, p.Document.Scope) || slices.Contains(q.Scopes, AllScopes)) {
			if h.Matched == 0 { // it was found by meaning alone
				h.Matched = words.Matched(textOf(p))
			}
			found.Hits = append(found.Hits, Hit{p, float64(h.Score), h.Matched})
		}
	}
	return found, nil
}

// fuse merges two rankings by weighted reciprocal rank. A keyword hit weighs as much as it holds
// of the query, so exact words prevail where there are some, and meaning where there are none.
func fuse(byWords, byMeaning []index.Hit) []index.Hit {
	const damping, meaningWeight = 10, 0.5
	fused := make(map[int64]index.Hit, len(byWords)+len(byMeaning))
	for rank, h := range byWords {
		h.Score = float32(h.Matched) / float32(damping+rank+1)
		fused[h.ID] = h
	}
	for rank, h := range byMeaning {
		both := fused[h.ID]
		both.ID, both.Score = h.ID, both.Score+meaningWeight/float32(damping+rank+1)
		fused[h.ID] = both
	}
	top := index.Top{Limit: len(fused)}
	for _, h := range fused {
		top.Offer(h)
	}
	return top.Hits
}
