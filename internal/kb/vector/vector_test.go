package vector

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"magpie/internal/kb/index"
)

func TestNearestFindsAVectorFromItsNoisyCopy(t *testing.T) {
	const dims = 1000
	r := rand.New(rand.NewPCG(1, 2))
	noisy := func(v []float32, by float32) []float32 {
		v = slices.Clone(v)
		for d := range v {
			v[d] += (r.Float32() - 0.5) * by
		}
		return v
	}
	lean := slices.Repeat([]float32{1}, dims) // so that all signs about zero agree
	var set Set
	var early [][]float32
	n := scanBytes/dims + 1000
	for id := range n {
		v := noisy(lean, 1)
		if set.Add(int64(id), v); id < 20 {
			early = append(early, v)
		}
	}
	all := index.Set(slices.Repeat([]uint64{math.MaxUint64}, n/64+1))
	odd := index.Set(slices.Repeat([]uint64{0xAAAAAAAAAAAAAAAA}, n/64+1))
	check := func(admitted, held index.Set) {
		t.Helper()
		for id, v := range early {
			hits := set.Nearest(noisy(v, 0.5), admitted, 3)
			if len(hits) != 3 || (hits[0].ID == int64(id)) != held.Has(int64(id)) || hits[0].Score > 1 || hits[0].Score < 0.9 {
				t.Errorf("vector %d: %v", id, hits)
			}
		}
	}
	check(all, all)
	check(odd, odd)
	set.Keep(odd)
	check(all, odd)
}

func TestUnusableVectorsAreLeftOut(t *testing.T) {
	var set Set
	for id, v := range [][]float32{{}, {0, 0}, {3, 4}, {1, 2, 3}, {float32(math.NaN()), 1}, {float32(math.Inf(1)), 1}} {
		set.Add(int64(id), Decode(nil, Encode(v)))
	}
	if hits := set.Nearest([]float32{6, 8}, index.Set{0xFF}, 9); len(hits) != 1 || hits[0].ID != 2 || hits[0].Score < 0.999 {
		t.Errorf("got %v", hits)
	}
	if hits := set.Nearest([]float32{1}, index.Set{0xFF}, 9); hits != nil {
		t.Errorf("got %v", hits)
	}
}
