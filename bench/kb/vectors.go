package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tphakala/simd/f32"

	"magpie/bench/internal/harness"
	"magpie/internal/kb/index"
	"magpie/internal/kb/vector"
)

const dims = 1024

func dot(a, b []float32) (sum float32) {
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}

func normalised(v []float32) []float32 {
	f32.Scale(v, v, float32(1/math.Sqrt(float64(dot(v, v)))))
	return v
}

func scan(all [][]float32, query []float32, dot func(a, b []float32) float32) []index.Hit {
	top := index.Top{Limit: topK}
	for id, v := range all {
		top.Offer(index.Hit{ID: int64(id), Score: dot(v, query)})
	}
	return top.Hits
}

func vectors(n int) {
	subsection(fmt.Sprintf("Vector search over %d x %d", n, dims), `
The top 10 on one thread, without the provider's time. The vectors are synthetic: a common lean, 50 themes, 2,000 topics
and noise. Recall is against the exact scan.`)
	r := rand.New(rand.NewPCG(2, 2))
	around := func(centre []float32, spread float32) []float32 {
		v := make([]float32, dims)
		for d := range v {
			v[d] = centre[d] + spread*float32(r.NormFloat64())
		}
		return v
	}
	centres := [][]float32{around(make([]float32, dims), 1)}
	for _, count := range []int{50, 2000} {
		parents := centres
		centres = make([][]float32, count)
		for i := range centres {
			centres[i] = around(parents[r.IntN(len(parents))], 0.5)
		}
	}
	draw := func() []float32 { return normalised(around(centres[r.IntN(len(centres))], 1)) }
	var set vector.Set
	var admitted index.Set
	all := make([][]float32, n)
	for id := range all {
		all[id] = draw()
		set.Add(int64(id), all[id])
		admitted.Add(int64(id))
	}
	const queries = 40
	var ours, plain, simd []time.Duration
	recall := 0.0
	for range queries {
		query := draw()
		var got, want []index.Hit
		ours = append(ours, timed(func() { got = set.Nearest(query, admitted, topK) }))
		plain = append(plain, timed(func() { want = scan(all, query, dot) }))
		simd = append(simd, timed(func() { scan(all, query, f32.DotProduct) }))
		for _, hit := range got {
			if slices.ContainsFunc(want, func(w index.Hit) bool { return w.ID == hit.ID }) {
				recall += 1.0 / topK / queries
			}
		}
	}
	harness.Table(
		[]string{"", "magpie", "Scan", "Ratio", "Target"},
		versus("p50, beside a float32 scan in plain Go", ms, harness.Percentile(ours, 50), harness.Percentile(plain, 50), 4),
		versus("p50, beside a float32 scan with SIMD", ms, harness.Percentile(ours, 50), harness.Percentile(simd, 50), 4),
		[]string{"Recall@10", score(recall), score(1), "", harness.Target("0.97", recall >= 0.97)},
	)
}
