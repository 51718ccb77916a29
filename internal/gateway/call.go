package gateway

import (
	"context"
	"encoding/json/jsontext"
	"sync"

	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

// maxQueued bounds the bytes of notifications held for a client that reads slowly.
const maxQueued = 1 << 20

// party is whom a call is for, as far as the people behind calls can be told apart.
type party struct{ name, speaker, session string }

// call is a request of ours while it is open.
type call struct {
	id int64
	// client hears what the upstream says meanwhile. It may be nil.
	client tool.Client
	// party is zero for the gateway's own requests.
	party party
	// token is the client's own progress token.
	token jsontext.Value
	// schema is that of the tool being called.
	schema jsontext.Value
	wake   chan struct{}

	mu       sync.Mutex // guards the rest
	queue    []mcpwire.Message
	queued   int
	finished bool
	result   jsontext.Value
	err      error
}

// push queues a message for the call's client, and reports whether there was room.
func (c *call) push(m mcpwire.Message) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished || c.client == nil || c.queued > maxQueued {
		return false
	}
	c.queue, c.queued = append(c.queue, m), c.queued+len(m.Params)+200
	poke(c.wake)
	return true
}

func (c *call) finish(result jsontext.Value, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.finished {
		c.finished, c.result, c.err = true, result, err
		poke(c.wake)
	}
}

func (c *call) isFinished() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.finished
}

func (c *call) drain() (queue []mcpwire.Message, finished bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	queue, c.queue, c.queued = c.queue, nil, 0
	return queue, c.finished
}

func (c *call) notify(ctx context.Context, m mcpwire.Message) {
	if m.Method == "notifications/progress" {
		if c.token == nil {
			return
		}
		m.Params = mcpwire.Edit(m.Params, mcpwire.Set{Name: "progressToken", Value: c.token})
	}
	_ = c.client.Notify(ctx, m.Method, m.Params) // a client that is gone also ends ctx
}
