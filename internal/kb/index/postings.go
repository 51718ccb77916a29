package index

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sort"

	"magpie/internal/kb/keyword"
)

// Set is a set of small numbers.
type Set []uint64

func newSet(size int) Set { return make(Set, (size+63)/64) }

// Has reports whether i is in the set.
func (s Set) Has(i int64) bool { return i>>6 < int64(len(s)) && s[i>>6]>>(i&63)&1 != 0 }

// Add adds i, and makes room for it if need be.
func (s *Set) Add(i int64) {
	for int64(len(*s)) <= i>>6 {
		*s = append(*s, 0)
	}
	s.add(int(i))
}

// Max is the greatest number in the set, or -1.
func (s Set) Max() int64 {
	for w, word := range slices.Backward(s) {
		if word != 0 {
			return int64(w<<6 + bits.Len64(word) - 1)
		}
	}
	return -1
}

func (s Set) add(i int)    { s[i>>6] |= 1 << (i & 63) }
func (s Set) remove(i int) { s[i>>6] &^= 1 << (i & 63) }

func (s Set) each(visit func(int)) {
	for w, word := range s {
		for ; word != 0; word &= word - 1 {
			visit(w<<6 | bits.TrailingZeros64(word))
		}
	}
}

// postings says which slots of a segment hold a term, and how often. Both forms are searched
// as they are stored, with no decoding.
type postings struct {
	// bitmap has a bit for each slot, and is nil for a rare term.
	bitmap []byte
	// entries holds a count for each bit of the bitmap, or else a 16-bit slot and a count each.
	entries []byte
}

const entrySize = 3

func bitmapSize(slots int) int { return (slots + 63) / 64 * 8 }

// common reports whether the postings take less room with a bitmap.
func common(holders, slots int) bool { return bitmapSize(slots)+holders < holders*entrySize }

// appendPostings appends the stored form of a list of entries.
func appendPostings(row, entries []byte, slots int) []byte {
	if !common(len(entries)/entrySize, slots) {
		return append(row, entries...)
	}
	bitmap := len(row)
	row = append(row, make([]byte, bitmapSize(slots))...)
	for ; len(entries) > 0; entries = entries[entrySize:] {
		slot := int(binary.LittleEndian.Uint16(entries))
		row[bitmap+slot>>3] |= 1 << (slot & 7)
		row = append(row, entries[2])
	}
	return row
}

// addTo adds the slots that hold the term to set.
func (p postings) addTo(set Set) {
	if p.bitmap != nil {
		for w := range set {
			set[w] |= binary.LittleEndian.Uint64(p.bitmap[w*8:])
		}
		return
	}
	for e := p.entries; len(e) >= entrySize; e = e[entrySize:] {
		set.add(int(binary.LittleEndian.Uint16(e)))
	}
}

// holders counts the slots that hold the term.
func (p postings) holders() int {
	if p.bitmap != nil {
		return len(p.entries)
	}
	return len(p.entries) / entrySize
}

func (p postings) has(slot int) bool {
	if p.bitmap != nil {
		return p.bitmap[slot>>3]>>(slot&7)&1 != 0
	}
	_, found := sort.Find(p.holders(), func(i int) int { return slot - int(binary.LittleEndian.Uint16(p.entries[i*entrySize:])) })
	return found
}

// holdersIn counts the slots of set that hold the term.
func (p postings) holdersIn(set Set) int {
	n := 0
	if p.bitmap != nil {
		for w, word := range set {
			n += bits.OnesCount64(word & binary.LittleEndian.Uint64(p.bitmap[w*8:]))
		}
		return n
	}
	for e := p.entries; len(e) >= entrySize; e = e[entrySize:] {
		slot := binary.LittleEndian.Uint16(e)
		n += int(set[slot>>6] >> (slot & 63) & 1)
	}
	return n
}

// score adds the term's share to the scores of the slots in set.
func (p postings) score(scores, lengths []float32, set Set, norm keyword.Norm, ceiling float32) {
	if p.bitmap == nil {
		for e := p.entries; len(e) >= entrySize; e = e[entrySize:] {
			if slot := binary.LittleEndian.Uint16(e); set[slot>>6]>>(slot&63)&1 != 0 {
				scores[slot] += norm.Score(ceiling, float32(e[2]), lengths[slot])
			}
		}
		return
	}
	before := 0 // holders in earlier words
	for w, wanted := range set {
		held := binary.LittleEndian.Uint64(p.bitmap[w*8:])
		for wanted &= held; wanted != 0; wanted &= wanted - 1 {
			bit := bits.TrailingZeros64(wanted)
			count := p.entries[before+bits.OnesCount64(held&(1<<(bit&63)-1))]
			scores[w<<6|bit] += norm.Score(ceiling, float32(count), lengths[w<<6|bit])
		}
		before += bits.OnesCount64(held)
	}
}
