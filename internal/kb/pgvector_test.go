package kb

import (
	"cmp"
	"database/sql"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"magpie/internal/kb/index"
	"magpie/internal/kb/vector"
	"magpie/internal/store"
	"magpie/internal/store/storetest"
)

// TestVectorsSurviveACopyAndAnErasure runs on pgvector where the tests' database has it.
func TestVectorsSurviveACopyAndAnErasure(t *testing.T) {
	const perScope, dims = 2500, 64
	ctx, random := t.Context(), rand.New(rand.NewPCG(3, 3))
	draw := func() []float32 {
		v := make([]float32, dims)
		for d := range v {
			v[d] = 1e5 * float32(3+random.NormFloat64()) // all lean one way, and are too large for half precision
		}
		return v
	}
	source, vectors := storetest.Open(t, store.Options{Path: filepath.Join(t.TempDir(), "magpie.db")}), map[int64][]float32{}
	must(source.KB().Change(ctx, func(tx *store.KBTx) error {
		var stored []store.Vector
		for _, scope := range []string{"owner", "user:1"} {
			first := must(tx.Insert(ctx, store.Document{Scope: scope}, make([]store.Chunk, perScope))).FirstChunk
			stored = append(stored, store.Vector{Chunk: first, Data: []byte{}}, store.Vector{Chunk: first + 1, Data: make([]byte, 4*dims)})
			for id := first + 2; id < first+perScope; id++ {
				vectors[id] = draw()
				stored = append(stored, store.Vector{Chunk: id, Data: vector.Encode(vectors[id])})
			}
		}
		return tx.PutVectors(ctx, store.Model{Name: "m", Dims: dims}, stored)
	}))

	where := storetest.Options(t)
	target := storetest.Open(t, where)
	db := target.KB()
	search := &inDatabase{db: db, model: "m", fallback: &inMemory{db: db, model: "m"}}
	// expect admits the chunks from first on, of which those up to last have a vector.
	expect := func(first, last int64) {
		t.Helper()
		var admitted index.Set
		for id := first; id <= 2*perScope; id++ {
			admitted.Add(id)
		}
		must(search.catchUp(ctx, time.Hour))
		recalled := 0
		for range 10 {
			query, cosines := draw(), map[int64]float32{}
			var exact []int64
			for id := first; id <= last; id++ {
				for d, x := range unit(vectors[id]) {
					cosines[id] += x * query[d]
				}
				exact = append(exact, id)
			}
			slices.SortFunc(exact, func(a, b int64) int { return cmp.Compare(cosines[b], cosines[a]) })
			for _, hit := range must(search.nearest(ctx, must(db.State(ctx)), query, admitted, 10)) {
				if cosines[hit.ID] == 0 {
					t.Fatalf("found %d among %d to %d", hit.ID, first, last)
				}
				if slices.Contains(exact[:10], hit.ID) {
					recalled++
				}
			}
		}
		if recalled < 85 {
			t.Errorf("among %d to %d, %d of the best 100 were found", first, last, recalled)
		}
	}
	must(source.CopyTo(ctx, target, false, func(_, _ int64) {}))
	expect(1, 2*perScope)
	expect(perScope+1, 2*perScope)
	expect(2*perScope-100, 2*perScope)

	must(db.Change(ctx, func(tx *store.KBTx) error { _, err := tx.Erase(ctx, "user:1"); return err }))
	expect(1, perScope)
	if must(search.hasPgvector(ctx)) {
		raw, left := must(sql.Open("pgx", where.URL.Reveal())), 0
		defer raw.Close()
		check(t, raw.QueryRowContext(ctx, `SELECT count(*) FROM (SELECT chunk FROM kb_halfvecs UNION ALL SELECT chunk FROM kb_signs) v WHERE chunk > $1`, perScope).Scan(&left))
		if held := search.fallback.(*inMemory).set.Len(); left > 0 || held > 0 {
			t.Errorf("%d erased rows are left, and %d vectors are in memory", left, held)
		}
	}

	must(source.CopyTo(ctx, target, true, func(_, _ int64) {}))
	search.fallback = &inMemory{db: db, model: "m"}
	expect(perScope+1, 2*perScope)
}
