package store

import (
	"context"
	"sync"
	"time"
)

// hints wakes subscribers in this process, for what happened here or in another.
type hints struct {
	mu          sync.Mutex // guards subscribers, cancel and stopped
	subscribers map[chan struct{}]string
	cancel      context.CancelFunc
	stopped     bool
	listening   sync.WaitGroup
}

// Subscribe returns a channel that receives when something about topic may have changed, in
// this process or another. It is only a hint: subscribe, then read the table, then wait.
// Hints merge and may be spurious. Call cancel when done.
func (s *Store) Subscribe(topic string) (changed <-chan struct{}, cancel func()) {
	h, ch := &s.hints, make(chan struct{}, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.subscribers == nil {
		h.subscribers = map[chan struct{}]string{}
	}
	h.subscribers[ch] = topic
	if h.cancel == nil && !h.stopped {
		var ctx context.Context
		ctx, h.cancel = context.WithCancel(context.Background())
		h.listening.Go(func() { s.listen(ctx) })
	}
	return ch, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.subscribers, ch)
	}
}

// Notify wakes the subscribers of topic in every process. Topics are a few fixed names.
func (s *Store) Notify(ctx context.Context, topic string) {
	s.hints.wake(topic)
	s.dialect.announce(ctx, s, topic)
}

// listen runs until the store closes. Hints are missed while it is deaf, so it wakes everyone
// whenever it starts to hear, and each second for as long as it cannot.
func (s *Store) listen(ctx context.Context) {
	wakeAll := func() { s.hints.wake("") }
	for {
		_ = s.dialect.listen(ctx, wakeAll, s.hints.wake) // subscribers meet the cause when they read
		select {
		case <-time.After(time.Second):
			wakeAll()
		case <-ctx.Done():
			return
		}
	}
}

// wake wakes the subscribers of topic, or all of them if it is empty.
func (h *hints) wake(topic string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for ch, subscribed := range h.subscribers {
		if topic == "" || topic == subscribed {
			select {
			case ch <- struct{}{}:
			default:
			}
		}
	}
}

func (h *hints) stop() {
	h.mu.Lock()
	h.stopped = true
	if h.cancel != nil {
		h.cancel()
	}
	h.mu.Unlock()
	h.listening.Wait()
}
