package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"magpie/bench/internal/harness"
	"magpie/bench/internal/kbload"
	"magpie/internal/kb/index"
	"magpie/internal/kb/vector"
	"magpie/internal/secret"
	"magpie/internal/store"
)

func vectors(url string, n int) {
	kbload.Subsection(fmt.Sprintf("pgvector over %d x %d", n, kbload.Dims), `
The synthetic vectors of the knowledge base's benchmark, without the provider's time. The peer is pgvector's exact scan of the
same half-precision vectors, and recall is against an exact scan in full precision.`)
	ctx, s := context.Background(), store.New(store.Options{URL: secret.String(url)})
	defer s.Close()
	db, draw := s.KB(), kbload.Embeddings()
	var all [][]float32
	var admitted index.Set
	for len(all) < n {
		harness.Must(db.Change(ctx, func(tx *store.KBTx) error {
			batch := make([]store.Vector, min(1000, n-len(all)))
			first := harness.Must(tx.Insert(ctx, store.Document{Source: fmt.Sprint(len(all))}, make([]store.Chunk, len(batch)))).FirstChunk
			for i := range batch {
				all = append(all, draw())
				batch[i] = store.Vector{Chunk: first + int64(i), Data: vector.Encode(all[len(all)-1])}
				admitted.Add(batch[i].Chunk)
			}
			return tx.PutVectors(ctx, store.Model{Name: "m", Dims: kbload.Dims}, batch)
		}))
	}
	harness.Must(db.UsePgvector(ctx))
	mirrored := kbload.Timed(func() {
		for done := false; !done; {
			done = harness.Must(db.MirrorVectors(ctx, func(data []byte) []float32 { return vector.Decode(nil, data) }))
		}
	})
	peer := harness.Must(pgx.Connect(ctx, url))
	harness.Must(peer.Exec(ctx, "VACUUM ANALYZE"))
	const queries = 30
	var ours, theirs []time.Duration
	recall := 0.0
	for range queries {
		query := draw()
		var got []store.Neighbour
		ours = append(ours, kbload.Timed(func() { got = harness.Must(db.Nearest(ctx, "m", query, admitted, kbload.TopK)) }))
		theirs = append(theirs, kbload.Timed(func() {
			harness.Must(peer.Exec(ctx, `SELECT chunk FROM kb_halfvecs ORDER BY embedding <#> (SELECT $1::real[]::halfvec) LIMIT $2`, query, kbload.TopK))
		}))
		for _, want := range kbload.Scan(all, query, kbload.Dot) {
			if slices.ContainsFunc(got, func(hit store.Neighbour) bool { return hit.Chunk == want.ID+1 }) {
				recall += 1.0 / kbload.TopK / queries
			}
		}
	}
	harness.Table(
		[]string{"", "magpie", "Exact scan", "Ratio", "Target"},
		kbload.Versus("p50", kbload.Millis, harness.Percentile(ours, 50), harness.Percentile(theirs, 50), 2),
		[]string{"Recall@10", fmt.Sprintf("%.3f", recall), "", "", harness.Target("0.97", recall >= 0.97)},
		[]string{"Database, per vector", fmt.Sprintf("%.1f KiB", tablesSize(peer)/float64(n)/1024), "", "", ""},
		[]string{"Handing all to pgvector, as after a copy", kbload.Seconds(mirrored), "", "", ""},
	)
}
