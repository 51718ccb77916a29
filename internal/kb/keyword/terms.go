// Package keyword turns Chinese, English and other text into search terms and ranks by BM25.
// It needs no dictionary of words and no model, and does no I/O.
package keyword

import (
	"hash/fnv"
	"sync"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

// Version changes whenever the same text would give other terms, which outdates stored indexes.
const Version = 3

// Term stands for a word's stem, a character or a pair of characters. It is the same in every process.
type Term uint64

const (
	runeBits  = 21
	hashedBit = 1 << 63
)

func charTerm(r rune) Term    { return Term(r) << runeBits }
func pairTerm(a, b rune) Term { return charTerm(a) | Term(b) }

func hashTerm(s string) Term {
	h := fnv.New64a()
	h.Write([]byte(s))
	return Term(h.Sum64()) | hashedBit
}

// Label is a term that no text gives, for marking texts with what they can be filtered by.
func Label(name string) Term { return hashTerm(" " + name) }

type kind uint8

const (
	word kind = iota
	part      // of a word such as getWeather or iPhone15
	char
	pair
	alias
)

// token is a term and the letters, from and up to, that it stands for.
type token struct {
	term     Term
	kind     kind
	from, to int32
}

const (
	maxParts     = 6 // a word of more is a hash or a key
	maxStemmed   = 40
	stemsToCache = 1 << 15
)

// scanner holds the buffers and the stems that one text leaves to the next.
type scanner struct {
	letters  []letter
	tokens   []token
	spelling []byte
	stems    map[string]Term
}

var scanners = sync.Pool{New: func() any { return &scanner{stems: map[string]Term{}} }}

// scan returns a scanner that holds the letters and tokens of text. The caller releases it.
func scan(text string) *scanner {
	s := scanners.Get().(*scanner)
	s.letters = fold(s.letters[:0], text)
	s.tokenise()
	return s
}

func (s *scanner) release() { scanners.Put(s) }

func (s *scanner) tokenise() {
	s.tokens = s.tokens[:0]
	letters := s.letters
	for i := int32(0); int(i) < len(letters); i++ {
		switch l := letters[i]; l.class {
		case gap:
		case gram:
			s.tokens = append(s.tokens, token{charTerm(l.r), char, i, i + 1})
			if i > 0 && letters[i-1].class == gram {
				s.tokens = append(s.tokens, token{pairTerm(letters[i-1].r, l.r), pair, i - 1, i + 1})
			}
			s.addCharAliases(i)
		default:
			from := i
			i = s.addWord(from) - 1
			s.addWordAliases(from, i+1)
		}
	}
}

// addWord adds the word that starts at from, and its parts, and returns where it ends.
func (s *scanner) addWord(from int32) int32 {
	starts := append(make([]int32, 0, maxParts+2), from)
	to := from + 1
	for ; int(to) < len(s.letters) && s.letters[to].class != gap && s.letters[to].class != gram; to++ {
		before, now := s.letters[to-1].class, s.letters[to].class
		if before != now && (before != upper || now != lower) && len(starts) <= maxParts {
			starts = append(starts, to)
		}
	}
	s.tokens = append(s.tokens, token{s.stem(from, to), word, from, to})
	if len(starts) > 1 && len(starts) <= maxParts {
		starts = append(starts, to)
		for i, end := range starts[1:] {
			s.tokens = append(s.tokens, token{s.stem(starts[i], end), part, starts[i], end})
		}
	}
	return to
}

// spell returns the letters, without gaps, as UTF-8, valid until the next call.
func (s *scanner) spell(from, to int32) []byte {
	s.spelling = s.spelling[:0]
	for _, l := range s.letters[from:to] {
		if l.class != gap {
			s.spelling = utf8.AppendRune(s.spelling, l.r)
		}
	}
	return s.spelling
}

func (s *scanner) stem(from, to int32) Term {
	spelling := s.spell(from, to)
	if term, ok := s.stems[string(spelling)]; ok {
		return term
	}
	spelled := string(spelling)
	if len(spelled) > maxStemmed {
		return hashTerm(spelled)
	}
	env := snowballstem.NewEnv(spelled)
	if plain, ok := irregular()[spelled]; ok {
		env.SetCurrent(plain)
	}
	english.Stem(env)
	if len(s.stems) >= stemsToCache {
		clear(s.stems)
	}
	term := hashTerm(env.Current())
	s.stems[spelled] = term
	return term
}

// Text is what can be found.
type Text struct {
	// Title counts twice.
	Title string
	Body  string
}

// AppendTerms appends a term for each occurrence in the text.
func (t Text) AppendTerms(terms []Term) []Term {
	start := len(terms)
	terms = appendTerms(terms, t.Title)
	return appendTerms(append(terms, terms[start:]...), t.Body)
}

func appendTerms(terms []Term, text string) []Term {
	s := scan(text)
	defer s.release()
	for _, t := range s.tokens {
		terms = append(terms, t.term)
	}
	return terms
}
