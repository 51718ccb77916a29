package kbload

import (
	"math"
	"math/rand/v2"

	"github.com/tphakala/simd/f32"

	"magpie/internal/kb/index"
)

// Dims is the length of the vectors.
const Dims = 1024

// Dot is the dot product, in plain Go.
func Dot(a, b []float32) (sum float32) {
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}

// Normalised scales v to a length of one.
func Normalised(v []float32) []float32 {
	f32.Scale(v, v, float32(1/math.Sqrt(float64(Dot(v, v)))))
	return v
}

// Scan is the exact search.
func Scan(all [][]float32, query []float32, dot func(a, b []float32) float32) []index.Hit {
	top := index.Top{Limit: TopK}
	for id, v := range all {
		top.Offer(index.Hit{ID: int64(id), Score: dot(v, query)})
	}
	return top.Hits
}

// Embeddings returns a source of synthetic vectors: a common lean, 50 themes, 2,000 topics and noise.
func Embeddings() func() []float32 {
	r := rand.New(rand.NewPCG(2, 2))
	around := func(centre []float32, spread float32) []float32 {
		v := make([]float32, Dims)
		for d := range v {
			v[d] = centre[d] + spread*float32(r.NormFloat64())
		}
		return v
	}
	centres := [][]float32{around(make([]float32, Dims), 1)}
	for _, count := range []int{50, 2000} {
		parents := centres
		centres = make([][]float32, count)
		for i := range centres {
			centres[i] = around(parents[r.IntN(len(parents))], 0.5)
		}
	}
	return func() []float32 { return Normalised(around(centres[r.IntN(len(centres))], 1)) }
}
