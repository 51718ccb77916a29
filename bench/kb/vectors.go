package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/tphakala/simd/f32"

	"magpie/bench/internal/harness"
	"magpie/bench/internal/kbload"
	"magpie/internal/kb/index"
	"magpie/internal/kb/vector"
)

func vectors(n int) {
	kbload.Subsection(fmt.Sprintf("Vector search over %d x %d", n, kbload.Dims), `
The top 10 on one thread, without the provider's time. The vectors are synthetic: a common lean, 50 themes, 2,000 topics
and noise. Recall is against the exact scan.`)
	draw := kbload.Embeddings()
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
		ours = append(ours, kbload.Timed(func() { got = set.Nearest(query, admitted, kbload.TopK) }))
		plain = append(plain, kbload.Timed(func() { want = kbload.Scan(all, query, kbload.Dot) }))
		simd = append(simd, kbload.Timed(func() { kbload.Scan(all, query, f32.DotProduct) }))
		for _, hit := range got {
			if slices.ContainsFunc(want, func(w index.Hit) bool { return w.ID == hit.ID }) {
				recall += 1.0 / kbload.TopK / queries
			}
		}
	}
	harness.Table(
		[]string{"", "magpie", "Scan", "Ratio", "Target"},
		kbload.Versus("p50, beside a float32 scan in plain Go", kbload.Millis, harness.Percentile(ours, 50), harness.Percentile(plain, 50), 4),
		kbload.Versus("p50, beside a float32 scan with SIMD", kbload.Millis, harness.Percentile(ours, 50), harness.Percentile(simd, 50), 4),
		[]string{"Recall@10", score(recall), score(1), "", harness.Target("0.97", recall >= 0.97)},
	)
}
