package mcpserver

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"sync"

	"magpie/internal/mcpwire"
)

var (
	errCancelled = errors.New("the client cancelled the request")
	errStopping  = &mcpwire.Error{Code: mcpwire.CodeInternal, Message: "magpie is stopping, or the session has ended; connect again"}
)

// session is what one client has said that outlasts a request.
type session struct {
	id string
	// stopping is closed when the transport takes no more requests.
	stopping  <-chan struct{}
	questions sync.Map // id of a question to the client: chan mcpwire.Message for its answer
	running   sync.WaitGroup

	mu           sync.Mutex // guards the rest
	capabilities jsontext.Value
	initialized  bool
	logLevel     string
	requests     map[*running]bool
	watched      map[string]func() // URI of a subscription: its release
	// outlet carries what belongs to no request. It is nil while the client holds no stream.
	outlet *mcpwire.Outbox
	closed bool
}

// running is a request in flight. Ids may repeat: xiaozhi's devices share one socket.
type running struct {
	id     string
	cancel context.CancelCauseFunc
}

func newSession(id string, stopping <-chan struct{}) *session {
	return &session{id: id, stopping: stopping, requests: map[*running]bool{}}
}

func (s *session) initialize(capabilities jsontext.Value) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.capabilities, s.initialized = capabilities, true
}

func (s *session) settings() (capabilities jsontext.Value, logLevel string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.capabilities, s.logLevel
}

// begin admits a request, which the client can cancel until it is passed to [session.end].
func (s *session) begin(ctx context.Context, id jsontext.Value) (context.Context, *running, *mcpwire.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return nil, nil, errStopping
	case len(s.requests) >= maxInFlight:
		return nil, nil, mcpwire.Errorf(mcpwire.CodeInternal, "%d requests are already running; wait for some to finish", maxInFlight)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	request := &running{string(id), cancel}
	s.requests[request] = true
	s.running.Add(1)
	return ctx, request, nil
}

func (s *session) end(request *running) {
	request.cancel(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.requests, request)
	s.running.Done()
}

// hear takes a message that gets no response.
func (s *session) hear(m mcpwire.Message) {
	switch m.Method {
	case "":
		if answers, ok := s.questions.LoadAndDelete(string(m.ID)); ok {
			answers.(chan mcpwire.Message) <- m
		}
	case cancelled:
		id := string(mcpwire.Get(m.Params, "requestId"))
		s.mu.Lock()
		defer s.mu.Unlock()
		for request := range s.requests {
			if request.id == id {
				request.cancel(errCancelled)
			}
		}
	}
}

// announce sends a notification that belongs to no request, unless the client is not reading.
func (s *session) announce(m mcpwire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outlet != nil && s.initialized {
		s.outlet.Offer(m.Frame())
	}
}

// close refuses further requests and releases the subscriptions. Requests that run go on.
func (s *session) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.unwatch()
}

func (s *session) unwatch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, release := range s.watched {
		release()
	}
	s.watched = nil
}

// abort closes the session and cancels its requests.
func (s *session) abort() {
	s.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	for request := range s.requests {
		request.cancel(errStopping)
	}
}
