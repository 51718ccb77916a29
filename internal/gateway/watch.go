package gateway

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

// watch is a subscription to a resource, by its URI for the client and for the upstream.
type watch struct{ asked, own string }

// watches counts clients' subscriptions. They outlast connections.
type watches struct {
	mu    sync.Mutex // guards count
	count map[watch]int
}

func (w *watches) add(key watch, n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.count[key] += n; w.count[key] == 0 {
		delete(w.count, key)
	}
}

func (w *watches) all() []watch {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.count))
}

// watching is what one connection has subscribed to.
type watching struct {
	mu   sync.Mutex // guards the rest, and admits one change at a time
	uris map[string]bool
	// stop ends the stateless era's subscriptions/listen.
	stop context.CancelFunc
}

// Subscribe has changes to a resource announced until release is called, which does not block.
func (g *Gateway) Subscribe(ctx context.Context, caller tool.Caller, uri string) (release func(), err error) {
	targets, err := g.view.Load().resource(caller, uri)
	for _, t := range targets {
		key := watch{uri, t.own}
		t.watches.add(key, 1)
		if err = t.resubscribe(ctx); err == nil {
			return func() {
				t.watches.add(key, -1)
				go t.unsubscribe()
			}, nil
		}
		t.watches.add(key, -1)
		err = tool.Errorf(tool.Unavailable, "the server %s did not take the subscription: %s", t.server.Name, t.explain(caller, err))
	}
	return nil, err
}

func (u *upstream) resubscribe(ctx context.Context) error {
	c, err := u.connection(ctx)
	if err != nil {
		return err
	}
	return u.syncWatches(ctx, c)
}

func (u *upstream) unsubscribe() {
	u.mu.Lock()
	c := u.conn
	u.mu.Unlock()
	if c != nil {
		_ = u.syncWatches(c.alive, c) // at worst it goes on telling us what nobody hears
	}
}

// syncWatches brings a connection's subscriptions into line with the clients'.
func (u *upstream) syncWatches(ctx context.Context, c *conn) (err error) {
	ctx, cancel := context.WithTimeout(ctx, min(lingering, u.server.ConnectTimeout/2))
	defer cancel()
	w := &c.watching
	w.mu.Lock()
	defer w.mu.Unlock()
	wanted := map[string]bool{}
	for _, key := range u.watches.all() {
		// A resource whose server cannot report changes is one that is never seen to change.
		if c.can("resources", "subscribe") {
			wanted[key.own] = true
		}
	}
	if c.stateless {
		if w.uris == nil || !maps.Equal(wanted, w.uris) {
			err = c.listen(ctx, wanted)
		}
		return err
	}
	for uri := range w.uris {
		if !wanted[uri] {
			_, _ = c.request(ctx, "resources/unsubscribe", mcpwire.JSON(mcpwire.Object{"uri": uri})) // as in unsubscribe
		}
	}
	for uri := range wanted {
		if !w.uris[uri] {
			if _, refusal := c.request(ctx, "resources/subscribe", mcpwire.JSON(mcpwire.Object{"uri": uri})); refusal != nil {
				err = refusal
				delete(wanted, uri)
			}
		}
	}
	w.uris = wanted
	return err
}

// listen opens the request on which a stateless upstream reports changes, then ends the one before.
func (c *conn) listen(ctx context.Context, uris map[string]bool) error {
	wanted := mcpwire.Object{}
	for _, list := range []string{"tools", "prompts", "resources"} {
		if c.can(list, "listChanged") {
			wanted[list+"ListChanged"] = true
		}
	}
	if len(uris) > 0 {
		wanted["resourceSubscriptions"] = slices.Sorted(maps.Keys(uris))
	}
	open, stop := context.WithCancel(c.alive)
	if len(wanted) > 0 {
		acknowledged, ended := make(acknowledgement, 1), make(chan error, 1)
		go func() {
			req := &tool.Request{Params: mcpwire.JSON(mcpwire.Object{"notifications": wanted})}
			_, err := c.roundTrip(open, "subscriptions/listen", req, &call{client: acknowledged})
			ended <- fmt.Errorf("it stopped reporting changes: %w", cmp.Or(err, io.EOF))
		}()
		select {
		case <-acknowledged:
			go func() {
				if err := <-ended; open.Err() == nil {
					c.end(err)
				}
			}()
		case err := <-ended:
			stop()
			return err
		case <-ctx.Done():
			stop()
			return context.Cause(ctx)
		}
	}
	if c.watching.stop != nil {
		c.watching.stop()
	}
	c.watching.uris, c.watching.stop = uris, stop
	return nil
}

// acknowledgement is the [tool.Client] of subscriptions/listen, to which only that is addressed.
type acknowledgement chan struct{}

func (a acknowledgement) Notify(context.Context, string, jsontext.Value) error {
	poke(a)
	return nil
}

func (a acknowledgement) Ask(context.Context, string, jsontext.Value) (jsontext.Value, error) {
	return nil, errors.ErrUnsupported
}

func (u *upstream) resourceUpdated(params jsontext.Value) {
	uri := mcpwire.Text(mcpwire.Get(params, "uri"))
	params = mcpwire.Edit(params, mcpwire.Set{Name: "_meta"}) // it names our subscription, not the client's
	for _, key := range u.watches.all() {
		if key.own == uri {
			u.gateway.opts.Announce("notifications/resources/updated", mcpwire.Edit(params, mcpwire.Set{Name: "uri", Value: mcpwire.Quote(key.asked)}))
		}
	}
}
