// Package vector finds the nearest of many embeddings in memory, at nine bits to a dimension.
//
// A small collection is scanned as 8-bit numbers. A large one is first sifted by the signs
// of its vectors, and only the best in a hundred are scored.
package vector

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/tphakala/simd/i8"

	"magpie/internal/kb/index"
)

const (
	// scanBytes is as much as is scanned whole, in about a millisecond.
	scanBytes     = 16 << 20
	minCandidates = 1500
)

// Set holds vectors of one length. Searches may run together, but not beside a change.
// The zero Set is empty.
type Set struct {
	ids    []int64
	codes  [][]int8
	scales []float32 // turn a dot product of codes into a cosine

	// signs has a bit for each dimension of each vector, set where it is above the mean.
	// Embeddings lean to one side, and about zero their signs would tell little.
	signs   []uint64
	mean    []float32
	centred int // the number of vectors that mean was taken of
}

// Len is the number of vectors.
func (s *Set) Len() int { return len(s.ids) }

// Dims is the length of the vectors, or zero while there are none.
func (s *Set) Dims() int {
	if len(s.codes) == 0 {
		return 0
	}
	return len(s.codes[0])
}

// Add adds a vector, unless it is zero or its length is not that of the others.
func (s *Set) Add(id int64, v []float32) {
	code, scale := quantise(v)
	if scale == 0 || s.Len() > 0 && len(v) != s.Dims() {
		return
	}
	s.ids, s.codes, s.scales = append(s.ids, id), append(s.codes, code), append(s.scales, scale)
	if s.Len() >= 4*s.centred {
		s.centre()
	} else {
		s.signs = s.appendSigns(s.signs, code, scale)
	}
}

// Keep drops all vectors but those with these IDs.
func (s *Set) Keep(ids index.Set) {
	n, words := 0, (s.Dims()+63)/64
	for i, id := range s.ids {
		if ids.Has(id) {
			s.ids[n], s.codes[n], s.scales[n] = id, s.codes[i], s.scales[i]
			copy(s.signs[n*words:], s.signs[i*words:][:words])
			n++
		}
	}
	clear(s.codes[n:])
	s.ids, s.codes, s.scales, s.signs, s.centred = s.ids[:n], s.codes[:n], s.scales[:n], s.signs[:n*words], min(s.centred, n)
}

// quantise returns v in 8 bits, and the factor that gives that code a length of one.
func quantise(v []float32) ([]int8, float32) {
	var peak float32
	for _, x := range v {
		peak = max(peak, x, -x)
	}
	if !(peak > 0 && peak <= math.MaxFloat32) {
		return nil, 0
	}
	code := make([]int8, len(v))
	i8.Quantize(code, v, peak/math.MaxInt8, 0)
	return code, float32(1 / math.Sqrt(float64(max(1, i8.DotProduct(code, code)))))
}

func (s *Set) centre() {
	s.mean, s.centred, s.signs = make([]float32, s.Dims()), s.Len(), s.signs[:0]
	for i, code := range s.codes {
		weight := s.scales[i] / float32(s.Len())
		for d, x := range code {
			s.mean[d] += float32(x) * weight
		}
	}
	for i, code := range s.codes {
		s.signs = s.appendSigns(s.signs, code, s.scales[i])
	}
}

func (s *Set) appendSigns(signs []uint64, code []int8, scale float32) []uint64 {
	mean := s.mean
	for part := range slices.Chunk(code, 64) {
		var word uint64
		for d, x := range part {
			word = word<<1 | uint64(math.Float32bits(mean[d]-float32(x)*scale)>>31)
		}
		signs, mean = append(signs, word), mean[len(part):]
	}
	return signs
}

// Nearest returns at most limit of the vectors with the admitted IDs, scored by cosine.
func (s *Set) Nearest(query []float32, admitted index.Set, limit int) []index.Hit {
	code, scale := quantise(query)
	if scale == 0 || len(query) != s.Dims() {
		return nil
	}
	places := make([]int32, 0, s.Len())
	for i, id := range s.ids {
		if admitted.Has(id) {
			places = append(places, int32(i))
		}
	}
	if len(places)*s.Dims() > scanBytes {
		places = s.sift(places, s.appendSigns(nil, code, scale), max(minCandidates, len(places)/100))
	}
	top := index.Top{Limit: limit}
	for _, i := range places {
		top.Offer(index.Hit{ID: s.ids[i], Score: float32(i8.DotProduct(s.codes[i], code)) * s.scales[i] * scale})
	}
	return top.Hits
}

// sift keeps the n places whose signs differ least from the query's, and those that tie with them.
func (s *Set) sift(places []int32, query []uint64, n int) []int32 {
	distances := make([]uint16, len(places))
	counts := make([]int, len(query)*64+1)
	for j, i := range places {
		d := distance(s.signs[int(i)*len(query):][:len(query)], query)
		distances[j] = uint16(d)
		counts[d]++
	}
	furthest := 0
	for ; furthest < len(counts)-1 && n > counts[furthest]; furthest++ {
		n -= counts[furthest]
	}
	kept := places[:0]
	for j, d := range distances {
		if int(d) <= furthest {
			kept = append(kept, places[j])
		}
	}
	return kept
}

func distance(a, b []uint64) int {
	d := 0
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		d += bits.OnesCount64(a[0]^b[0]) + bits.OnesCount64(a[1]^b[1]) + bits.OnesCount64(a[2]^b[2]) + bits.OnesCount64(a[3]^b[3])
	}
	for i, word := range a {
		d += bits.OnesCount64(word ^ b[i])
	}
	return d
}

// Encode returns the stored form of v: its numbers as little-endian float32.
func Encode(v []float32) []byte {
	data := make([]byte, 0, 4*len(v))
	for _, x := range v {
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(x))
	}
	return data
}

// Decode appends to v the numbers that [Encode] stored.
func Decode(v []float32, data []byte) []float32 {
	for v = slices.Grow(v, len(data)/4); len(data) >= 4; data = data[4:] {
		v = append(v, math.Float32frombits(binary.LittleEndian.Uint32(data)))
	}
	return v
}
