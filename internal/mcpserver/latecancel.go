package mcpserver

import "errors"

// OnCancel calls cancelled if the client cancels this request, even after its result has gone
// out: a client that gave up just then has thrown the result away. It is for tools that hand
// over something that must not be lost. Cancelled must not block.
func (x *exchange) OnCancel(cancelled func()) (stop func()) {
	s := x.session
	watch := &running{id: string(x.ID), cancel: func(cause error) {
		if errors.Is(cause, errCancelled) {
			cancelled()
		}
	}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests[watch] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.requests, watch)
	}
}
