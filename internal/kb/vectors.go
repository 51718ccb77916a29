package kb

import (
	"context"
	"crypto/rand"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"magpie/internal/kb/embedding"
	"magpie/internal/kb/index"
	"magpie/internal/kb/vector"
	"magpie/internal/store"
	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	// A search waits only so long for the provider, and after a failure not at all for a while.
	queryPatience = 5 * time.Second
	queryRest     = 15 * time.Second
	// queryChars fits the 512 tokens of the smallest models, even in Chinese.
	queryChars = 400
	leaseTime  = 30 * time.Second
)

// neighbours finds the chunks whose vectors, of one model, are nearest to a query's.
type neighbours interface {
	// nearest sees at least the vectors that state counts, and only those of admitted chunks.
	nearest(ctx context.Context, state store.KBState, query []float32, admitted index.Set, limit int) ([]index.Hit, error)
}

// vectors keeps the chunks embedded, and searches by meaning.
type vectors struct {
	store    *store.Store
	db       store.KB
	embedder *embedding.Client
	search   *inDatabase
	wanted   signal
	failure  atomic.Pointer[failure] // of the last request

	holder  string        // this process, to the lease
	filling chan struct{} // holds a token while vectors are made; guards swept
	swept   bool          // whether this process has deleted the vectors of other models
}

type failure struct {
	err error
	at  time.Time
}

func newVectors(s *store.Store, embedder *embedding.Client) *vectors {
	return &vectors{
		store: s, db: s.KB(), embedder: embedder, wanted: newSignal(),
		holder: rand.Text(), filling: make(chan struct{}, 1),
		search: &inDatabase{db: s.KB(), model: embedder.Model(), fallback: &inMemory{db: s.KB(), model: embedder.Model()}},
	}
}

// report notes how a request to the provider went.
func (v *vectors) report(ctx context.Context, err error) {
	if err == nil {
		v.failure.Store(nil)
	} else if ctx.Err() == nil {
		v.failure.Store(&failure{err, time.Now()})
	}
}

func (v *vectors) embedQuery(ctx context.Context, query string) ([]float32, error) {
	// Only a provider that keeps us waiting is given a rest: one that fails at once costs nothing.
	if f := v.failure.Load(); f != nil && tool.CodeOf(f.err) == tool.Timeout && time.Since(f.at) < queryRest {
		return nil, f.err
	}
	patient, cancel := context.WithTimeout(ctx, queryPatience)
	defer cancel()
	query, _ = text.Cut(query, queryChars)
	meaning, err := v.embedder.Query(patient, query)
	if err != nil && patient.Err() != nil {
		err = tool.Errorf(tool.Timeout, "the embedding provider did not answer in time")
	}
	v.report(ctx, err)
	return meaning, err
}

// nearest searches by meaning, and notes if some chunks could not take part.
func (v *vectors) nearest(ctx context.Context, state store.KBState, query []float32, admitted index.Set, limit int) (hits []index.Hit, notes []string, err error) {
	model, err := v.db.Model(ctx, v.embedder.Model())
	if err == nil && model.Dims != len(query) {
		// Another model now answers to the name, as happens with a local server.
		_, err = v.db.Change(ctx, func(tx *store.KBTx) (err error) {
			model, err = tx.UseModel(ctx, model.Name, len(query))
			return err
		})
	}
	if err != nil {
		return nil, nil, err
	}
	searchable, err := v.search.catchUp(ctx, 200*time.Millisecond)
	if err != nil {
		return nil, nil, err
	}
	if model.Through < state.LastChunk || !searchable {
		v.wanted.send()
		if admitted.Max() > model.Through || !searchable {
			notes = []string{"some texts have no vector yet, and were searched by keywords only"}
		}
	}
	hits, err = v.search.nearest(ctx, state, query, admitted, limit)
	return hits, notes, err
}

// Embed makes the vectors that are missing, unless another process is at it.
//
// The queue is the chunks themselves: their IDs only grow, and each model has a mark that says how
// far it has come. So nothing is lost in a crash, and a new model starts at the beginning.
func (b *Base) Embed(ctx context.Context, progress func(done, all int64)) error {
	v := b.vectors
	if v == nil {
		return nil
	}
	if err := b.adopt(ctx); err != nil {
		return err
	}
	if _, err := v.search.catchUp(ctx, math.MaxInt64); err != nil {
		return err
	}
	state, err := v.db.State(ctx)
	if err != nil {
		return err
	}
	model, err := v.db.Model(ctx, v.embedder.Model())
	if err != nil {
		return err
	}
	if model.Through >= state.LastChunk {
		return nil
	}
	if err := take(ctx, v.filling); err != nil {
		return err
	}
	defer func() { <-v.filling }()
	return v.fill(ctx, func(through int64) {
		progress(min(through, state.LastChunk)-model.Through, state.LastChunk-model.Through)
	})
}

// fill works under a lease, only so that no text is paid for twice: two at once do no other harm.
func (v *vectors) fill(ctx context.Context, reached func(chunk int64)) error {
	var lease store.Lease
	defer func() {
		if lease.Holder == v.holder {
			_ = v.store.Release(context.WithoutCancel(ctx), lease) // it lapses anyway
		}
	}()
	for done := false; !done; {
		var err error
		if time.Until(lease.Expires) < leaseTime/2 {
			var won bool
			if lease, won, err = v.store.Acquire(ctx, "embedding "+v.embedder.Model(), v.holder, leaseTime); !won {
				return err
			}
		}
		if done, err = v.fillBatch(ctx, reached); err != nil {
			return err
		}
		if _, err := v.search.catchUp(ctx, math.MaxInt64); err != nil {
			return err
		}
	}
	// Only once, or two processes with different models would undo each other's work forever.
	if v.swept {
		return nil
	}
	_, err := v.db.Change(ctx, func(tx *store.KBTx) error { return tx.DropOtherModels(ctx, v.embedder.Model()) })
	v.swept = err == nil
	return err
}

func (v *vectors) fillBatch(ctx context.Context, reached func(chunk int64)) (done bool, err error) {
	state, err := v.db.State(ctx)
	if err != nil {
		return false, err
	}
	model, err := v.db.Model(ctx, v.embedder.Model())
	if err != nil || model.Through >= state.LastChunk {
		return true, err
	}
	reached(model.Through)
	size := v.embedder.BatchSize()
	passages, err := v.db.Unembedded(ctx, model, state.LastChunk, size)
	if err != nil {
		return false, err
	}
	through, dims := state.LastChunk, model.Dims
	if len(passages) == size {
		through = passages[size-1].ID
	}
	made, err := v.embed(ctx, passages)
	if err != nil {
		return false, err
	}
	for _, m := range made {
		if len(m.Data) > 0 {
			dims = len(m.Data) / 4
		}
	}
	_, err = v.db.Change(ctx, func(tx *store.KBTx) error {
		latest, err := tx.UseModel(ctx, model.Name, dims)
		if err != nil {
			return err
		}
		if latest.Through >= model.Through { // else the model has started over
			latest.Through = max(latest.Through, through)
		}
		return tx.PutVectors(ctx, latest, made)
	})
	return false, err
}

// embed returns a vector for each passage, which is empty if the provider refuses its text.
func (v *vectors) embed(ctx context.Context, passages []store.Passage) ([]store.Vector, error) {
	if len(passages) == 0 {
		return nil, nil
	}
	texts := make([]string, len(passages))
	for i, p := range passages {
		t := textOf(p)
		texts[i] = strings.TrimSpace(t.Title + "\n" + t.Body)
	}
	embeddings, err := v.embedder.Passages(ctx, texts)
	if v.report(ctx, err); err != nil {
		return nil, err
	}
	made := make([]store.Vector, len(passages))
	for i, p := range passages {
		made[i] = store.Vector{Chunk: p.ID, Data: vector.Encode(embeddings[i])}
	}
	return made, nil
}
