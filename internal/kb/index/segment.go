package index

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"math/bits"
	"slices"

	"magpie/internal/kb/keyword"
)

// MaxEntries is the most that a segment holds.
const MaxEntries = 1 << 16

// Entry is a text to be found.
type Entry struct {
	ID   int64
	Text keyword.Text
	// Labels are what a [Filter] can ask for.
	Labels []string
	// Expires is when the entry stops being found, or zero.
	Expires int64
}

// Segment indexes a run of entries, each in a slot. It is either open, when it can grow and its
// postings are in memory, or stored, when they are in rows that are read on demand.
// The zero Segment is open and empty.
type Segment struct {
	ids      []int64   // ascending
	lengths  []float32 // in terms
	sums     []int     // of lengths, for each word of a Set
	expiring []expiry
	removed  Set

	lists map[keyword.Term]*openList // of an open segment
	// Buffers for Add.
	terms   []keyword.Term
	touched []*openList

	number int64          // of a stored segment
	firsts []keyword.Term // the first term of each of its rows
}

type openList struct {
	entries []byte
	slots   int32 // the segment's number of slots when the last entry was added
}

type expiry struct {
	slot int
	at   int64
}

// Len is the number of entries, removed ones included.
func (s *Segment) Len() int { return len(s.ids) }

// Add indexes an entry whose ID is greater than all before it.
func (s *Segment) Add(e Entry) {
	if s.lists == nil {
		s.lists = map[keyword.Term]*openList{}
	}
	slot := uint16(len(s.ids))
	s.terms = e.Text.AppendTerms(s.terms[:0])
	s.addSlot(e.ID, len(s.terms), e.Expires)
	for _, label := range e.Labels {
		s.terms = append(s.terms, keyword.Label(label))
	}
	s.touched = s.touched[:0]
	for _, term := range s.terms {
		list := s.lists[term]
		if list == nil {
			list = &openList{}
			s.lists[term] = list
		}
		s.touched = append(s.touched, list)
	}
	// A loop of its own, so that the processor waits for many lists at once.
	for _, list := range s.touched {
		if list.slots != int32(len(s.ids)) {
			list.entries, list.slots = append(list.entries, byte(slot), byte(slot>>8), 1), int32(len(s.ids))
		} else if count := &list.entries[len(list.entries)-1]; *count < keyword.MaxCount {
			*count++
		}
	}
}

func (s *Segment) addSlot(id int64, length int, expires int64) {
	slot := len(s.ids)
	if slot%64 == 0 {
		s.sums, s.removed = append(s.sums, 0), append(s.removed, 0)
	}
	s.ids, s.lengths = append(s.ids, id), append(s.lengths, float32(length))
	s.sums[slot/64] += length
	if expires != 0 {
		s.expiring = append(s.expiring, expiry{slot, expires})
	}
}

// measure counts the entries in set, and their terms.
func (s *Segment) measure(set Set) (entries, terms int) {
	for w, word := range set {
		if entries += bits.OnesCount64(word); word == ^uint64(0) {
			terms += s.sums[w]
			continue
		}
		for ; word != 0; word &= word - 1 {
			terms += int(s.lengths[w<<6|bits.TrailingZeros64(word)])
		}
	}
	return entries, terms
}

// rowSize lets two rows share a page of SQLite, and keeps PostgreSQL from compressing them.
const rowSize = 1950

// Encode returns the stored form of an open segment: a head for [Load], and its rows.
//
// A row is a run of terms in ascending order, each as its distance from the one before, its number
// of holders and its postings. The head lists the slots and then the first term of each row.
func (s *Segment) Encode() (head []byte, rows [][]byte) {
	head = binary.AppendUvarint(head, uint64(len(s.ids)))
	expiring, lastID := s.expiring, int64(0)
	for slot, id := range s.ids {
		var expires int64
		if len(expiring) > 0 && expiring[0].slot == slot {
			expires, expiring = expiring[0].at, expiring[1:]
		}
		for _, n := range [...]int64{id - lastID, int64(s.lengths[slot]), expires} {
			head = binary.AppendUvarint(head, uint64(n))
		}
		lastID = id
	}
	var row []byte
	var last keyword.Term
	for _, term := range slices.Sorted(maps.Keys(s.lists)) {
		entries := s.lists[term].entries
		if len(row) > 0 && len(row)+len(entries) > rowSize {
			rows, row = append(rows, bytes.Clone(row)), row[:0]
		}
		if len(row) == 0 {
			head, last = binary.AppendUvarint(head, uint64(term)), 0
		}
		row = binary.AppendUvarint(row, uint64(term-last))
		row = binary.AppendUvarint(row, uint64(len(entries)/entrySize))
		row, last = appendPostings(row, entries, len(s.ids)), term
	}
	if len(row) > 0 {
		rows = append(rows, row)
	}
	return head, rows
}

// ErrDamaged reports a stored segment that is not what [Segment.Encode] gave.
var ErrDamaged = errors.New("the keyword index is damaged")

// reader takes numbers off the front of data, and turns bad when there is none.
type reader struct {
	data []byte
	bad  bool
}

func (r *reader) next() uint64 {
	n, size := binary.Uvarint(r.data)
	if size <= 0 {
		r.data, r.bad = nil, true
		return 0
	}
	r.data = r.data[size:]
	return n
}

// Load returns the stored segment that has this number and head, and no ID above through.
func Load(number, through int64, head []byte) (*Segment, error) {
	r := reader{data: head}
	slots := r.next()
	if slots > MaxEntries {
		return nil, ErrDamaged
	}
	s := &Segment{number: number, ids: make([]int64, 0, slots), lengths: make([]float32, 0, slots)}
	var id int64
	for range slots {
		last := id
		if id += int64(r.next()); id <= last || id > through {
			return nil, ErrDamaged
		}
		s.addSlot(id, int(r.next()), int64(r.next()))
	}
	for len(r.data) > 0 {
		s.firsts = append(s.firsts, keyword.Term(r.next()))
	}
	if r.bad {
		return nil, ErrDamaged
	}
	return s, nil
}

// rowOf returns the only row that can hold term, or -1.
func (s *Segment) rowOf(term keyword.Term) int {
	i, found := slices.BinarySearch(s.firsts, term)
	if found {
		return i
	}
	return i - 1
}

// find copies the postings of term out of a row.
func (s *Segment) find(row []byte, term keyword.Term) (postings, error) {
	var at keyword.Term
	for r := (reader{data: row}); len(r.data) > 0 && at < term; {
		at += keyword.Term(r.next())
		holders := int(min(r.next(), MaxEntries))
		bitmap, size := 0, holders*entrySize
		if common(holders, s.Len()) {
			bitmap = bitmapSize(s.Len())
			size = bitmap + holders
		}
		if r.bad || size > len(r.data) {
			return postings{}, ErrDamaged
		}
		if at == term {
			data := bytes.Clone(r.data[:size])
			p := postings{entries: data[bitmap:]}
			if bitmap > 0 {
				p.bitmap = data[:bitmap]
			}
			return p, p.check(s.Len())
		}
		r.data = r.data[size:]
	}
	return postings{}, nil
}

// check makes sure that searching p stays within its own bytes and a segment of so many slots.
func (p postings) check(slots int) error {
	held, top := 0, 0
	for w := 0; w < len(p.bitmap); w += 8 {
		if word := binary.LittleEndian.Uint64(p.bitmap[w:]); word != 0 {
			held, top = held+bits.OnesCount64(word), w*8+bits.Len64(word)
		}
	}
	for e := p.entries; p.bitmap == nil && len(e) > 0; e = e[entrySize:] {
		held, top = held+entrySize, max(top, int(binary.LittleEndian.Uint16(e))+1)
	}
	if held != len(p.entries) || top > slots {
		return ErrDamaged
	}
	return nil
}
