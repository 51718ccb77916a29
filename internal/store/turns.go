package store

import (
	"context"
	"sync"
)

// turns lets one of this process's writers in each area go to the database. Waiting there would
// take up the pool, and a paused replica would block the area once for each waiting connection.
type turns struct {
	mu    sync.Mutex // guards areas
	areas map[string]*turn
}

type turn struct {
	taken  chan struct{}
	wanted int
}

// take waits for the area's turn, which lasts until done is called.
func (t *turns) take(ctx context.Context, area string) (done func(), err error) {
	t.mu.Lock()
	if t.areas == nil {
		t.areas = map[string]*turn{}
	}
	queue := t.areas[area]
	if queue == nil {
		queue = &turn{taken: make(chan struct{}, 1)}
		t.areas[area] = queue
	}
	queue.wanted++
	t.mu.Unlock()
	leave := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if queue.wanted--; queue.wanted == 0 {
			delete(t.areas, area)
		}
	}
	select {
	case queue.taken <- struct{}{}:
		return func() { <-queue.taken; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
}
