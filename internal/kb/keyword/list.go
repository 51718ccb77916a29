package keyword

import (
	"cmp"
	"math"
	"slices"
)

// The parameters of BM25.
const (
	k1 = 1.2
	b  = 0.5
)

// MaxCount is the number of occurrences of a term past which more add nothing.
const MaxCount = math.MaxUint8

// Ceiling is the score that the term approaches in a text that is full of it,
// when holders of all texts hold it.
func (t QueryTerm) Ceiling(holders, all int) float32 {
	return t.Weight * (k1 + 1) * float32(math.Log1p((float64(all-holders)+0.5)/(float64(holders)+0.5)))
}

// Norm weighs a text's length against the mean length.
type Norm float32

// NewNorm is the Norm of a number of texts that hold so many terms in all.
func NewNorm(texts, terms int) Norm { return Norm(k1 * b * float64(texts) / float64(max(terms, 1))) }

// Score is what count occurrences of a term add to the score of a text of length terms.
func (n Norm) Score(ceiling, count, length float32) float32 {
	// The conversion forbids a fused multiply-add, so that all processors agree on the order.
	return ceiling * count / (count + k1*(1-b) + float32(float32(n)*length))
}

// List ranks a few thousand texts at most, such as the descriptions of tools.
// It scores every one, and is safe for concurrent use.
type List struct {
	counts  []map[Term]int
	lengths []int
	holders map[Term]int
	norm    Norm
}

// NewList indexes texts.
func NewList(texts []Text) *List {
	l := &List{holders: map[Term]int{}}
	var terms []Term
	total := 0
	for _, text := range texts {
		terms = text.AppendTerms(terms[:0])
		counts := make(map[Term]int, len(terms))
		for _, term := range terms {
			if counts[term]++; counts[term] == 1 {
				l.holders[term]++
			}
		}
		l.counts, l.lengths = append(l.counts, counts), append(l.lengths, len(terms))
		total += len(terms)
	}
	l.norm = NewNorm(len(texts), total)
	return l
}

// Hit is a text that shares a term with the query.
type Hit struct {
	// Index is the text's place in the list.
	Index int
	Score float32
	// Matched is the share of the query that the text holds. See [Query.Matched].
	Matched float64
}

// Search returns at most limit hits, the best first and equals in the list's order.
func (l *List) Search(query string, limit int) []Hit {
	q := Parse(query)
	scores := make([]float32, len(l.counts))
	for _, t := range q.Terms {
		ceiling := t.Ceiling(l.holders[t.Term], len(l.counts))
		for i, counts := range l.counts {
			scores[i] += l.norm.Score(ceiling, float32(min(counts[t.Term], MaxCount)), float32(l.lengths[i]))
		}
	}
	var hits []Hit
	for i, score := range scores {
		if score > 0 {
			hits = append(hits, Hit{Index: i, Score: score})
		}
	}
	slices.SortStableFunc(hits, func(x, y Hit) int { return cmp.Compare(y.Score, x.Score) })
	hits = hits[:max(0, min(limit, len(hits)))]
	found := make([]bool, len(q.Terms))
	for i, hit := range hits {
		for j, t := range q.Terms {
			found[j] = l.counts[hit.Index][t.Term] > 0
		}
		hits[i].Matched = q.Share(found, l.lengths[hit.Index])
	}
	return hits
}
