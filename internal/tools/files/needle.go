package files

import (
	"encoding/binary"
	"math/bits"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// needle is a text that is looked for before the regular expression is tried, which is some
// hundred times slower. It ignores the case of ASCII letters, so it may find too much.
type needle struct {
	text       []byte
	rare, mate int // the places of its two rarest bytes
}

// byFrequency lists the bytes of prose and source code, the most common first.
const byFrequency = " \tetrna0ios,lcdu()pfmx.g1h_=\"/b2v:y{}345678-9kw*[]"

func newNeedle(text string) needle {
	n := needle{text: []byte(text)}
	rarity := func(i int) int {
		if text[i] >= 0xC0 {
			return 0 // most characters of a script share their first byte
		}
		if rank := strings.IndexRune(byFrequency, unicode.ToLower(rune(text[i]))); rank >= 0 {
			return rank
		}
		return len(byFrequency)
	}
	for i := range len(text) {
		if rarity(i) > rarity(n.rare) {
			n.rare = i
		}
	}
	// Neighbours go together, as in "qu", so a distant byte tells more.
	worth := func(i int) int { return (rarity(i) + 1) * min(2, max(i-n.rare, n.rare-i)) }
	for i := range len(text) {
		if worth(i) > worth(n.mate) {
			n.mate = i
		}
	}
	return n
}

// index is the first place of the needle in data, or len(data).
func (n needle) index(data []byte) int {
	places := len(data) - len(n.text) + 1
	for at := 0; at < places; {
		at += skipPairs(data[at+n.rare:places+n.rare], data[at+n.mate:places+n.mate], n.text[n.rare], n.text[n.mate])
		if at < places && n.isAt(data[at:]) {
			return at
		}
		at++
	}
	return len(data)
}

const caseBit = 0x20

func (n needle) isAt(data []byte) bool {
	for i, b := range n.text {
		if data[i]|caseBit != b|caseBit {
			return false
		}
	}
	return true
}

// skipPairs returns how many places can be skipped before one where first may hold a and second
// b, but for the case bit. It tests eight places at a time, in machine words.
func skipPairs(first, second []byte, a, b byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	const notCase = ^uint64(ones * caseBit)
	wantA, wantB := ones*uint64(a), ones*uint64(b)
	hits := func(x, y []byte) uint64 {
		differ := (binary.LittleEndian.Uint64(x) ^ wantA | (binary.LittleEndian.Uint64(y) ^ wantB)) & notCase
		return (differ - ones) &^ differ // the lowest byte with its high bit set was zero
	}
	at := 0
	for ; at+32 <= len(first); at += 32 {
		x, y := (*[32]byte)(first[at:]), (*[32]byte)(second[at:])
		if (hits(x[:], y[:])|hits(x[8:], y[8:])|hits(x[16:], y[16:])|hits(x[24:], y[24:]))&highs != 0 {
			break
		}
	}
	for ; at+8 <= len(first); at += 8 {
		if found := hits(first[at:], second[at:]) & highs; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	return at
}

const maxNeedles = 8

// choice is a few texts of which every match contains at least one.
type choice []string

// requirements returns the choices that every match of re meets, the most telling first.
func requirements(re *syntax.Regexp) (all []choice) {
	switch re.Op {
	case syntax.OpLiteral:
		all = literalRequirements(re)
	case syntax.OpCapture, syntax.OpPlus, syntax.OpRepeat, syntax.OpConcat:
		if re.Op == syntax.OpRepeat && re.Min == 0 {
			return nil
		}
		for _, sub := range re.Sub {
			all = append(all, requirements(sub)...)
		}
	case syntax.OpAlternate:
		var either choice
		for _, sub := range re.Sub {
			required := requirements(sub)
			if len(required) == 0 || len(either)+len(required[0]) > maxNeedles {
				return nil
			}
			either = append(either, required[0]...)
		}
		return []choice{either}
	}
	slices.SortStableFunc(all, func(a, b choice) int { return b.worth() - a.worth() })
	return all[:min(len(all), maxNeedles)]
}

// literalRequirements splits a literal at letters beyond ASCII whose case is to be ignored.
// The only matches lost are the Kelvin sign for k and the long s for s.
func literalRequirements(re *syntax.Regexp) (all []choice) {
	hasCases := func(r rune) bool {
		return re.Flags&syntax.FoldCase != 0 && r >= utf8.RuneSelf && unicode.SimpleFold(r) != r
	}
	for run := range strings.FieldsFuncSeq(string(re.Rune), hasCases) {
		all = append(all, choice{run})
	}
	for _, r := range re.Rune {
		if hasCases(r) {
			cases := choice{string(r)}
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				cases = append(cases, string(other))
			}
			all = append(all, cases)
		}
	}
	return all
}

// worth is higher if the shortest text is longer, and then if there are fewer.
func (c choice) worth() int {
	shortest := slices.MinFunc(c, func(a, b string) int { return len(a) - len(b) })
	return len(shortest)*maxNeedles - len(c)
}
