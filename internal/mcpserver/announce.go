package mcpserver

import (
	"context"
	"encoding/json/jsontext"
	"slices"

	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

// The notifications that the server looks into.
const (
	cancelled       = "notifications/cancelled"
	progress        = "notifications/progress"
	logLine         = "notifications/message"
	resourceUpdated = "notifications/resources/updated"
)

const maxSubscriptions = 1000

// listener takes the announcements that one client wants. It must not block.
type listener func(mcpwire.Message)

// Announce passes a notification that belongs to no request, such as a changed list,
// to the clients that want it. It never waits for one.
func (s *Server) Announce(method string, params jsontext.Value) {
	for l := range s.listeners.Range {
		(*l.(*listener))(mcpwire.Message{Method: method, Params: params})
	}
}

func (s *Server) addListener(l listener) (remove func()) {
	s.listeners.Store(&l, nil)
	return func() { s.listeners.Delete(&l) }
}

// attach makes outlet the stream for a session's announcements, in place of any other.
func (s *Server) attach(sess *session, caller tool.Caller, outlet *mcpwire.Outbox) (detach func()) {
	sess.mu.Lock()
	defer sess.mu.Unlock()
	sess.outlet = outlet
	remove := s.addListener(func(m mcpwire.Message) {
		sess.mu.Lock()
		wanted := sess.outlet == outlet
		switch m.Method {
		case resourceUpdated:
			wanted = wanted && sess.watched[mcpwire.Text(mcpwire.Get(m.Params, "uri"))] != nil
		case logLine: // an upstream's own chatter may tell of anybody's calls
			wanted = wanted && caller.Owner && sess.logLevel != "" && loud(m.Params, sess.logLevel)
		}
		sess.mu.Unlock()
		if wanted {
			sess.announce(m)
		}
	})
	return func() {
		remove()
		sess.mu.Lock()
		defer sess.mu.Unlock()
		if sess.outlet == outlet {
			sess.outlet = nil
		}
	}
}

// loud reports whether a log line reaches a level.
func loud(params jsontext.Value, level string) bool {
	return mcpwire.Severity(mcpwire.Text(mcpwire.Get(params, "level"))) >= mcpwire.Severity(level)
}

func (s *Server) setLogLevel(_ context.Context, x *exchange) (jsontext.Value, error) {
	level := mcpwire.Text(mcpwire.Get(x.Params, "level"))
	if mcpwire.Severity(level) == 0 {
		return nil, tool.Errorf(tool.Invalid, "%.40q is not a log level; use debug, info, warning or error", level)
	}
	x.session.mu.Lock()
	defer x.session.mu.Unlock()
	x.session.logLevel = level
	return jsontext.Value("{}"), nil
}

// watch subscribes to a resource. A built-in one is accepted, and never reported as changed.
func (s *Server) watch(ctx context.Context, caller tool.Caller, uri string) (release func(), err error) {
	if _, own := s.shelfOf(caller, uri); own {
		return func() {}, nil
	}
	s.opts.Upstreams.Settle(ctx)
	return s.opts.Upstreams.Subscribe(ctx, caller, uri)
}

func (s *Server) subscribe(ctx context.Context, x *exchange) (jsontext.Value, error) {
	uri := mcpwire.Text(mcpwire.Get(x.Params, "uri"))
	release, err := s.watch(ctx, x.caller, uri)
	if err != nil {
		return nil, err
	}
	sess := x.session
	sess.mu.Lock()
	defer sess.mu.Unlock()
	switch {
	case sess.closed || sess.watched[uri] != nil:
		release()
	case len(sess.watched) >= maxSubscriptions:
		release()
		return nil, errTooManySubscriptions()
	case sess.watched == nil:
		sess.watched = map[string]func(){uri: release}
	default:
		sess.watched[uri] = release
	}
	return jsontext.Value("{}"), nil
}

func errTooManySubscriptions() error {
	return tool.Errorf(tool.Invalid, "a client may subscribe to at most %d resources", maxSubscriptions)
}

func (s *Server) unsubscribe(_ context.Context, x *exchange) (jsontext.Value, error) {
	uri := mcpwire.Text(mcpwire.Get(x.Params, "uri"))
	x.session.mu.Lock()
	defer x.session.mu.Unlock()
	if release := x.session.watched[uri]; release != nil {
		release()
		delete(x.session.watched, uri)
	}
	return jsontext.Value("{}"), nil
}

// interests is what a stateless client asks to be told.
type interests struct {
	Tools     bool     `json:"toolsListChanged,omitzero"`
	Prompts   bool     `json:"promptsListChanged,omitzero"`
	Resources bool     `json:"resourcesListChanged,omitzero"`
	URIs      []string `json:"resourceSubscriptions,omitempty"`
}

func (i interests) include(m mcpwire.Message) bool {
	switch m.Method {
	case "notifications/tools/list_changed":
		return i.Tools
	case "notifications/prompts/list_changed":
		return i.Prompts
	case "notifications/resources/list_changed":
		return i.Resources
	}
	return m.Method == resourceUpdated && slices.Contains(i.URIs, mcpwire.Text(mcpwire.Get(m.Params, "uri")))
}

// listen serves announcements to a stateless client, as a request that stays open.
func (s *Server) listen(ctx context.Context, x *exchange) (jsontext.Value, error) {
	var asked interests
	if tool.Unmarshal(mcpwire.Get(x.Params, "notifications"), &asked) != nil {
		return nil, tool.Errorf(tool.Invalid, `subscriptions/listen needs a "notifications" object`)
	}
	if len(asked.URIs) > maxSubscriptions {
		return nil, errTooManySubscriptions()
	}
	agreed := asked
	agreed.URIs = nil
	for _, uri := range asked.URIs {
		if release, err := s.watch(ctx, x.caller, uri); err == nil {
			defer release()
			agreed.URIs = append(agreed.URIs, uri)
		}
	}
	queue := make(chan mcpwire.Message, 64)
	queue <- mcpwire.Message{Method: "notifications/subscriptions/acknowledged", Params: mcpwire.JSON(mcpwire.Object{"notifications": agreed})}
	defer s.addListener(func(m mcpwire.Message) {
		if agreed.include(m) {
			select {
			case queue <- m:
			default: // the client is not reading
			}
		}
	})()
	tagged := func(object jsontext.Value) jsontext.Value {
		meta := mcpwire.Edit(mcpwire.Get(object, "_meta"), mcpwire.Set{Name: mcpwire.MetaSubscription, Value: x.ID})
		return mcpwire.Edit(object, mcpwire.Set{Name: "_meta", Value: meta})
	}
	for {
		select {
		case m := <-queue:
			if m.Params = tagged(m.Params); x.send(ctx, m) == nil {
				continue
			}
		case <-ctx.Done():
		case <-x.session.stopping:
		}
		return tagged(nil), nil
	}
}
