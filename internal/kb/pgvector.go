package kb

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"magpie/internal/kb/index"
	"magpie/internal/kb/vector"
	"magpie/internal/store"
)

// inDatabase has pgvector search where the database has it, so that no process holds the
// vectors. Elsewhere it searches in memory.
type inDatabase struct {
	db       store.KB
	model    string
	fallback neighbours

	usable atomic.Pointer[bool] // nil until the database has said
}

func (d *inDatabase) nearest(ctx context.Context, state store.KBState, query []float32, admitted index.Set, limit int) ([]index.Hit, error) {
	usable, err := d.hasPgvector(ctx)
	if err != nil {
		return nil, err
	}
	if !usable {
		return d.fallback.nearest(ctx, state, query, admitted, limit)
	}
	found, err := d.db.Nearest(ctx, d.model, unit(query), admitted, limit)
	hits := make([]index.Hit, len(found))
	for i, n := range found {
		hits[i] = index.Hit{ID: n.Chunk, Score: n.Cosine}
	}
	return hits, err
}

func (d *inDatabase) hasPgvector(ctx context.Context) (bool, error) {
	if known := d.usable.Load(); known != nil {
		return *known, nil
	}
	usable, err := d.db.UsePgvector(ctx)
	if err == nil {
		d.usable.Store(&usable)
	}
	return usable, err
}

// catchUp hands pgvector the stored vectors that it lacks, as it does all after a copy, and
// reports whether it got through them in the time.
func (d *inDatabase) catchUp(ctx context.Context, patience time.Duration) (done bool, err error) {
	if usable, err := d.hasPgvector(ctx); !usable {
		return true, err
	}
	for began := time.Now(); !done && err == nil && time.Since(began) < patience; {
		done, err = d.db.MirrorVectors(ctx, func(data []byte) []float32 { return unit(vector.Decode(nil, data)) })
	}
	return done, err
}

// unit is v with a length of one, or nil if it has no direction.
func unit(v []float32) []float32 {
	var squares float64
	for _, x := range v {
		squares += float64(x) * float64(x)
	}
	if !(squares > 0 && squares <= math.MaxFloat64) {
		return nil
	}
	scaled, length := make([]float32, len(v)), math.Sqrt(squares)
	for i, x := range v {
		scaled[i] = float32(float64(x) / length)
	}
	return scaled
}
