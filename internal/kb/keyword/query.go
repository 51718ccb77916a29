package keyword

import (
	"math"
	"slices"
	"strings"
)

// Query is a question or a few keywords, ready for ranking.
type Query struct {
	// Terms holds each term once.
	Terms []QueryTerm
	place map[Term]int // in Terms
	// covers pairs the place of an alias with that of each term that it stands for.
	covers [][2]int
}

// QueryTerm is a term and how much it counts beside a whole word.
type QueryTerm struct {
	Term   Term
	Weight float32
	kind   kind
}

// Parse reads a query. Words that only make it a question are left out, unless it has no others.
func Parse(text string) Query {
	s := scan(text)
	defer s.release()
	whole := s.query(func(token) bool { return true })
	s.blankQuestionWords()
	s.tokenise()
	if q := s.query(s.tells); len(q.Terms) > 0 {
		return q
	}
	return whole
}

func (s *scanner) query(keep func(token) bool) Query {
	q := Query{place: make(map[Term]int, len(s.tokens))}
	kept := slices.DeleteFunc(slices.Clone(s.tokens), func(t token) bool { return !keep(t) })
	mixed := slices.ContainsFunc(kept, func(t token) bool { return t.kind == pair })
	for _, t := range kept {
		term := QueryTerm{t.term, [...]float32{word: 1, part: 0.25, char: 1, pair: 0.5, alias: 0}[t.kind], t.kind}
		if mixed && t.kind == word && t.to-t.from > 2 {
			term.Weight = 2.5 // what a word of two characters has, with its pair
		}
		i, known := q.place[t.term]
		if !known {
			i, q.place[t.term], q.Terms = len(q.Terms), len(q.Terms), append(q.Terms, term)
		} else if t.kind == word {
			q.Terms[i] = term
		}
		if t.kind != alias {
			continue
		}
		// It weighs nearly what its words do, so that a text that spells them otherwise beats one that has some.
		var weight float32
		for _, inner := range kept {
			if j, ok := q.place[inner.term]; ok && inner.kind != alias && t.from <= inner.from && inner.to <= t.to {
				q.covers = append(q.covers, [2]int{i, j})
				weight += 0.75 * q.Terms[j].Weight
			}
		}
		if weight == 0 { // its words were all left out, as in "to-do", so it is the word
			q.Terms[i].kind, weight = word, 1
		}
		q.Terms[i].Weight = max(q.Terms[i].Weight, weight, 0.25)
	}
	return q
}

// tells reports whether a token is more than a stop word. In capitals IT and WHO are names, and so
// is Will inside a sentence.
func (s *scanner) tells(t token) bool {
	inSentence := s.at(t.from-1).r == ' ' && s.at(t.from-2).class == lower || s.at(t.from-1).class == gram || s.at(t.to).class == gram
	isName := t.to-t.from > 1 && (s.letters[t.to-1].class == upper || s.letters[t.from].class == upper && inSentence)
	return t.kind == char || t.kind == pair || isName || !stopWords()[string(s.spell(t.from, t.to))]
}

func (s *scanner) blankQuestionWords() {
	for i, l := range s.letters {
		if l.class == gram && strings.ContainsRune(questionWords, l.r) && prefixAmong(s.letters[i:], notQuestions) == 0 {
			for j := range prefixAmong(s.letters[i:], questionWords) {
				s.letters[i+j].class = gap
			}
		}
	}
}

// prefixAmong returns the length of the first of words that letters start with, or zero.
func prefixAmong(letters []letter, words string) int {
	for w := range strings.FieldsSeq(words) {
		runes := []rune(w)
		if len(runes) <= len(letters) && slices.EqualFunc(runes, letters[:len(runes)], func(r rune, l letter) bool { return r == l.r }) {
			return len(runes)
		}
	}
	return 0
}

func (t Term) chars() (first, second rune) { return rune(t >> runeBits), rune(t & (1<<runeBits - 1)) }

func isParticle(r rune) bool { return strings.ContainsRune(particles, r) }

// Matched is the share of the query that the text holds, from 0 to 1. It depends on no other
// text, so one floor suits a collection of any size. A word counts as two characters. A character
// that is found without its neighbours in the query counts half, and less in a long text,
// which holds most characters by chance.
func (q Query) Matched(text Text) float64 {
	found := make([]bool, len(q.Terms))
	terms := text.AppendTerms(nil)
	for _, term := range terms {
		if i, ok := q.place[term]; ok {
			found[i] = true
		}
	}
	return q.Share(found, len(terms))
}

// Share is [Query.Matched] for a text of length terms, among them those marked in found.
func (q Query) Share(found []bool, length int) float64 {
	const shortText = 100     // terms, or about fifty Chinese characters
	paired := map[rune]bool{} // for each character that has neighbours, whether it was found with one
	found = slices.Clone(found)
	for _, c := range q.covers {
		found[c[1]] = found[c[1]] || found[c[0]]
	}
	for i, t := range q.Terms {
		if t.kind == pair {
			a, b := t.Term.chars()
			paired[a], paired[b] = paired[a] || found[i], paired[b] || found[i]
		}
	}
	var got, all float64
	for i, t := range q.Terms {
		weight, credit := 2.0, 1.0
		switch t.kind {
		case part:
			weight = 0.5
		case pair, alias:
			continue
		case char:
			r, _ := t.Term.chars()
			if weight = 1; isParticle(r) {
				weight = 0.2
			}
			if together, hasNeighbours := paired[r]; hasNeighbours && !together {
				credit = 0.5 * math.Sqrt(shortText/float64(max(shortText, length)))
			}
		}
		if all += weight; found[i] {
			got += weight * credit
		}
	}
	if got == 0 {
		return 0
	}
	return got / all
}

// Span is a range of bytes.
type Span struct{ Start, End int }

// Highlights returns the places in text that match, in order and apart from each other.
func (q Query) Highlights(text string) []Span {
	s := scan(text)
	defer s.release()
	var spans []Span
	for _, t := range s.tokens {
		if _, ok := q.place[t.term]; !ok || t.kind == char && isParticle(s.letters[t.from].r) && len(q.Terms) > 1 {
			continue
		}
		span := Span{int(s.letters[t.from].start), int(s.letters[t.to-1].end)}
		for len(spans) > 0 && spans[len(spans)-1].End >= span.Start {
			last := spans[len(spans)-1]
			span, spans = Span{min(last.Start, span.Start), max(last.End, span.End)}, spans[:len(spans)-1]
		}
		spans = append(spans, span)
	}
	return spans
}
