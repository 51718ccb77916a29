package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"magpie/internal/llm"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// entry is a message as it is kept.
type entry struct {
	llm.Message
	// ID is Input.ID, in the owner's message.
	ID string `json:"id,omitzero"`
	// Time and Attached go before the owner's words. They are kept, so that the start of the
	// prompt stays the same from turn to turn and providers can cache it.
	Time     string `json:"time,omitzero"`
	Attached string `json:"attached,omitzero"`
	// Acted names the tools of an assistant's message that were about to change something.
	Acted []string `json:"acted,omitempty"`
	// Origin is where a tool's result came from.
	Origin origin `json:"origin,omitzero"`
	// Fetched holds the addresses that the call behind a result was allowed to reach.
	Fetched []string `json:"fetched,omitempty"`
	// Found names the tools that a search returned.
	Found []string `json:"found,omitempty"`
}

// ends reports whether the entry is a turn's last.
func (e *entry) ends() bool { return e.Role == llm.Assistant && len(e.Calls) == 0 }

// conversation is the newest part of what the store holds, plus what is not yet committed.
type conversation struct {
	name  string
	store *store.Store
	users int
	busy  chan struct{} // held for a turn; guards the rest

	entries []entry
	unsaved int   // entries at the end
	next    int64 // the store's number for the first unsaved entry
}

// load brings in as much as could fit a context of the given size, unless it is there already.
func (c *conversation) load(ctx context.Context, tokens int) error {
	next, err := c.store.NextEntry(ctx, c.name)
	if err != nil {
		return fmt.Errorf("read conversation: %w", err)
	}
	if next == c.next && c.unsaved == 0 {
		return nil
	}
	var entries []entry
	images, whole := 0, false
	err = c.store.EachEntry(ctx, c.name, next, func(body []byte) (bool, error) {
		var e entry
		if err := tool.Unmarshal(body, &e); err != nil {
			return false, err
		}
		images = e.limitImages(images)
		entries = append(entries, e)
		tokens -= e.tokens()
		whole = whole || e.Role == llm.User
		return tokens > 0 || !whole, nil
	})
	if err != nil {
		return fmt.Errorf("read conversation: %w", err)
	}
	slices.Reverse(entries)
	c.entries, c.unsaved, c.next = entries, 0, next
	return nil
}

// lastTurn is the index of the owner's newest message, or 0.
func (c *conversation) lastTurn() int {
	for i := range slices.Backward(c.entries) {
		if c.entries[i].Role == llm.User {
			return i
		}
	}
	return 0
}

func (c *conversation) add(entries ...entry) {
	c.entries = append(c.entries, entries...)
	c.unsaved += len(entries)
}

// save commits what has been added, even for a turn that was cancelled. It fails if another
// process has written in the meantime, which stops a holder that was paused from acting.
func (c *conversation) save(ctx context.Context) error {
	if c.unsaved == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	bodies := make([]string, c.unsaved)
	for i, e := range c.entries[len(c.entries)-c.unsaved:] {
		body, err := tool.Marshal(e)
		if err != nil {
			return err
		}
		bodies[i] = string(body)
	}
	err := c.store.AppendEntries(ctx, c.name, c.next, bodies)
	if errors.Is(err, store.ErrConversationMoved) {
		return tool.Errorf(tool.Conflict, "the conversation was reset or continued elsewhere, so this turn stops here; send your message again")
	}
	if err != nil {
		return fmt.Errorf("save conversation: %w", err)
	}
	c.next, c.unsaved = c.next+int64(c.unsaved), 0
	return nil
}

// closeCalls gives a result to each call that a crash left without one.
func (c *conversation) closeCalls() {
	answered := map[string]bool{}
	for _, e := range slices.Backward(c.entries) {
		if e.Role == llm.Tool {
			answered[e.CallID] = true
			continue
		}
		for _, call := range e.Calls {
			if !answered[call.ID] {
				c.add(failed(call, tool.Errorf(tool.Unknown, "magpie stopped during this call, which may or may not have taken effect; check before repeating it")))
			}
		}
		return
	}
}

// failed is the result of a call that did not run, or not to its end.
func failed(call llm.Call, err *tool.Error) entry {
	return entry{Role: llm.Tool, CallID: call.ID, Text: tool.Failure(err).Content[0].Text}
}
