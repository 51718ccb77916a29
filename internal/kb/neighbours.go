package kb

import (
	"context"
	"sync"

	"magpie/internal/kb/index"
	"magpie/internal/kb/vector"
	"magpie/internal/store"
)

// inMemory searches a copy of the stored vectors, which it loads when it is first asked.
type inMemory struct {
	db    store.KB
	model string

	mu     sync.RWMutex // guards the rest
	set    vector.Set
	loaded int64 // the number of the last vector that was looked at
	layout int64 // of the keyword index, when deleted chunks were last dropped
}

func (m *inMemory) nearest(ctx context.Context, state store.KBState, query []float32, admitted index.Set, limit int) ([]index.Hit, error) {
	m.mu.RLock()
	if m.loaded < state.LastVector || m.layout < state.Layout {
		m.mu.RUnlock()
		if err := m.catchUp(ctx, state); err != nil {
			return nil, err
		}
		m.mu.RLock()
	}
	defer m.mu.RUnlock()
	return m.set.Nearest(query, admitted, limit), nil
}

func (m *inMemory) catchUp(ctx context.Context, state store.KBState) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	// The layout changes when much has been deleted, a scope erased or vectors thrown away.
	if m.layout < state.Layout && m.set.Len() > 0 {
		var kept index.Set
		if err := m.db.EachEmbedded(ctx, m.model, m.loaded, kept.Add); err != nil {
			return err
		}
		if m.set.Keep(kept); m.set.Len() == 0 {
			m.loaded = 0 // vectors of a new length may have been passed over
		}
	}
	m.layout = max(m.layout, state.Layout)
	var numbers []float32
	err := m.db.EachVector(ctx, m.model, m.loaded, func(number int64, v store.Vector) {
		numbers = vector.Decode(numbers[:0], v.Data)
		m.set.Add(v.Chunk, numbers)
		m.loaded = number
	})
	if err == nil {
		m.loaded = max(m.loaded, state.LastVector)
	}
	return err
}
