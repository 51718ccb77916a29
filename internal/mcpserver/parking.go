package mcpserver

import (
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"strings"
	"sync"
	"time"

	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

const (
	ticketPrefix = "magpie-parked-"
	parkingTime  = 10 * time.Minute
	maxParked    = 1024
)

// parking lets an upstream of the session era question a stateless client, which cannot be sent
// requests. The call is parked, the client is told input_required with a ticket as its
// requestState, and its repeated request brings the answer and takes up the same call.
type parking struct {
	mu      sync.Mutex // guards waiting
	waiting map[string]*parkedCall
}

// parkedCall runs apart from the requests that attend to it in turn.
type parkedCall struct {
	caller       tool.Caller
	capabilities jsontext.Value
	cancel       context.CancelFunc
	events       chan event
	// answer is where the answer to the question that parked the call goes.
	answer chan<- jsontext.Value

	done   chan struct{} // closed once result and err are set
	result jsontext.Value
	err    error
}

// event is a notification or, with a way to answer it, a question.
type event struct {
	method string
	params jsontext.Value
	answer chan<- jsontext.Value
}

// run does the work of a request that may reach an upstream.
func (p *parking) run(ctx context.Context, x *exchange, work func(context.Context, *tool.Request) (jsontext.Value, error)) (jsontext.Value, error) {
	req := x.request()
	if !req.Stateless {
		return work(ctx, req)
	}
	if ticket := mcpwire.Text(mcpwire.Get(x.Params, "requestState")); strings.HasPrefix(ticket, ticketPrefix) {
		return p.resume(ctx, x, ticket)
	}
	if mcpwire.Get(req.Capabilities, "elicitation") == nil && mcpwire.Get(req.Capabilities, "sampling") == nil {
		return work(ctx, req)
	}
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	call := &parkedCall{
		caller: x.caller, capabilities: req.Capabilities, cancel: cancel,
		events: make(chan event), done: make(chan struct{}),
	}
	req.Client = call
	go func() {
		defer cancel()
		call.result, call.err = work(detached, req)
		close(call.done)
	}()
	return p.attend(ctx, x, call)
}

func (p *parking) resume(ctx context.Context, x *exchange, ticket string) (jsontext.Value, error) {
	answer := mcpwire.Get(x.Params, "inputResponses", "answer")
	if answer == nil {
		return nil, tool.Errorf(tool.Invalid, `inputResponses lacks "answer"`)
	}
	call := p.claim(ticket, x.caller)
	if call == nil {
		return nil, tool.Errorf(tool.Invalid, "the call that asked this question has ended; make the call again without requestState")
	}
	call.answer <- answer
	return p.attend(ctx, x, call)
}

func (p *parking) attend(ctx context.Context, x *exchange, call *parkedCall) (jsontext.Value, error) {
	for {
		select {
		case <-ctx.Done():
			call.cancel()
			<-call.done
		case <-call.done:
		case event := <-call.events:
			if event.answer != nil {
				return p.park(call, event)
			}
			if event.method == progress {
				// Each repeated request has a token of its own, or none.
				token := mcpwire.Get(x.meta, "progressToken")
				if token == nil {
					continue
				}
				event.params = mcpwire.Edit(event.params, mcpwire.Set{Name: "progressToken", Value: token})
			}
			_ = x.Notify(ctx, event.method, event.params) // a client that is gone also ends ctx
			continue
		}
		return call.result, call.err
	}
}

func (p *parking) park(call *parkedCall, question event) (jsontext.Value, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) >= maxParked {
		call.cancel()
		return nil, tool.Errorf(tool.RateLimited, "%d calls are already waiting for answers; try again later", maxParked)
	}
	if p.waiting == nil {
		p.waiting = map[string]*parkedCall{}
	}
	ticket := ticketPrefix + rand.Text()
	p.waiting[ticket], call.answer = call, question.answer
	time.AfterFunc(parkingTime, func() {
		if abandoned := p.claim(ticket, call.caller); abandoned != nil {
			abandoned.cancel()
		}
	})
	return tool.Marshal(mcpwire.Object{
		"resultType":    "input_required",
		"requestState":  ticket,
		"inputRequests": mcpwire.Object{"answer": mcpwire.Object{"method": question.method, "params": mcpwire.Edit(question.params)}},
	})
}

// claim takes a parked call out for the caller who made it.
func (p *parking) claim(ticket string, caller tool.Caller) *parkedCall {
	p.mu.Lock()
	defer p.mu.Unlock()
	call := p.waiting[ticket]
	if call == nil || call.caller.Name != caller.Name || call.caller.Speaker != caller.Speaker {
		return nil
	}
	delete(p.waiting, ticket)
	return call
}

func (c *parkedCall) Notify(ctx context.Context, method string, params jsontext.Value) error {
	return c.tell(ctx, event{method, params, nil})
}

func (c *parkedCall) Ask(ctx context.Context, method string, params jsontext.Value) (jsontext.Value, error) {
	if err := checkCapable(c.capabilities, method, params); err != nil {
		return nil, err
	}
	answers := make(chan jsontext.Value, 1)
	if err := c.tell(ctx, event{method, params, answers}); err != nil {
		return nil, err
	}
	select {
	case answer := <-answers:
		return answer, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *parkedCall) tell(ctx context.Context, e event) error {
	select {
	case c.events <- e:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
