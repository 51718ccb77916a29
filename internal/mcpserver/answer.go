package mcpserver

import (
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"errors"
	"runtime/debug"

	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

// exchange is one request while it is open. It is the [tool.Client] that relays talk back through.
type exchange struct {
	mcpwire.Message
	// name, arguments and meta are members of Params, and revision is the one that meta names.
	name, revision  string
	arguments, meta jsontext.Value
	// plain is set if Params has no other members, nor any of a wrong type.
	plain   bool
	session *session
	caller  tool.Caller
	send    sender
}

// sender delivers a message ahead of a request's result.
type sender func(context.Context, mcpwire.Message) error

func newExchange(m mcpwire.Message, sess *session, caller tool.Caller, send sender) *exchange {
	caller.Session = sess.id
	x := &exchange{Message: m, session: sess, caller: caller, send: send, plain: true}
	for name, value := range mcpwire.Members(m.Params) {
		switch string(name) {
		case "name":
			x.name, x.plain = mcpwire.Text(value), x.plain && value.Kind() == '"'
		case "arguments":
			x.arguments = value
		case "_meta":
			x.meta, x.plain = value, x.plain && value.Kind() == '{' && x.meta == nil
		default:
			x.plain = false
		}
	}
	x.revision = mcpwire.Text(mcpwire.Get(x.meta, mcpwire.MetaVersion))
	return x
}

func (x *exchange) stateless() bool { return x.revision >= mcpwire.StatelessRevision }

// answer turns a request into its response.
func (s *Server) answer(ctx context.Context, x *exchange) (response mcpwire.Message) {
	var err error
	if s.isPlainCall(x) {
		response.Result, err = s.serve(ctx, x)
	} else {
		response.Result, err = s.throughSDK(ctx, x)
	}
	response.ID = x.ID
	if err != nil {
		response.Error = s.wireError(err)
	}
	return response
}

// serve answers a valid request for one of [Server.method]'s methods.
func (s *Server) serve(ctx context.Context, x *exchange) (result jsontext.Value, err error) {
	defer func() {
		if bug := recover(); bug != nil {
			s.opts.Log.Error("panic", "method", x.Method, "value", bug, "stack", string(debug.Stack()))
			err = mcpwire.Errorf(mcpwire.CodeInternal, "internal error; magpie's log has the cause")
		}
	}()
	if err := x.nameSpeaker(); err != nil {
		return nil, err
	}
	if result, err = s.method(x.Method)(ctx, x); err != nil || !x.stateless() {
		return result, err
	}
	return s.stampStateless(x.Method, result), nil
}

func (s *Server) method(name string) func(context.Context, *exchange) (jsontext.Value, error) {
	switch name {
	case "tools/call":
		return s.callTool
	case "tools/list":
		return s.listTools
	case "prompts/list":
		return s.listPrompts
	case "prompts/get":
		return s.getPrompt
	case "resources/list":
		return s.listResources
	case "resources/templates/list":
		return s.listTemplates
	case "resources/read":
		return s.readResource
	case "completion/complete":
		return s.complete
	case "logging/setLevel":
		return s.setLogLevel
	case "resources/subscribe":
		return s.subscribe
	case "resources/unsubscribe":
		return s.unsubscribe
	case "subscriptions/listen":
		return s.listen
	}
	return nil
}

// nameSpeaker narrows the caller. A name that cannot be read is refused, since ignoring
// it would run a stranger's call with the front end's own rights.
func (x *exchange) nameSpeaker() (err error) {
	if x.meta == nil {
		return nil
	}
	var names [2]string
	for i, key := range []string{mcpwire.MetaUser, mcpwire.MetaGroup} {
		switch value := mcpwire.Get(x.meta, key); {
		case value.Kind() == '"':
			names[i] = mcpwire.Text(value)
		case value != nil && value.Kind() != 'n':
			return tool.Errorf(tool.Invalid, `_meta[%q] must be a string such as "qq:123"`, key)
		}
	}
	if names == [2]string{} && mcpwire.Get(x.meta, mcpwire.MetaUser).Kind() == '"' {
		return tool.Errorf(tool.Invalid, "_meta[%q] is empty; name the speaker, or leave it out to call with the token's own rights", mcpwire.MetaUser)
	}
	x.caller, err = x.caller.For(names[0], names[1])
	return err
}

// private keeps a result out of shared caches, since each token sees its own.
var private = mcpwire.Set{Name: "cacheScope", Value: jsontext.Value(`"private"`)}

// stampStateless adds what the stateless era requires of a result.
func (s *Server) stampStateless(method string, result jsontext.Value) jsontext.Value {
	kind, ttl, meta := jsontext.Value(`"complete"`), jsontext.Value("0"), jsontext.Value(nil)
	for name, value := range mcpwire.Members(result) {
		switch string(name) {
		case "resultType":
			kind = value
		case "ttlMs":
			ttl = value
		case "_meta":
			meta = value
		}
	}
	changes := []mcpwire.Set{
		{Name: "resultType", Value: kind},
		{Name: "_meta", Value: mcpwire.Edit(meta, mcpwire.Set{Name: mcpwire.MetaServerInfo, Value: s.settings.Load().info})},
	}
	switch method {
	case "tools/list", "prompts/list", "resources/list", "resources/templates/list", "resources/read":
		changes = append(changes, mcpwire.Set{Name: "ttlMs", Value: ttl}, private)
	}
	return mcpwire.Edit(result, changes...)
}

// wireError words a failure for the client. What is not known to be safe to show is only logged.
func (s *Server) wireError(err error) *mcpwire.Error {
	if wire, ok := errors.AsType[*mcpwire.Error](err); ok {
		return wire
	}
	switch tool.CodeOf(err) {
	case tool.Invalid, tool.NotFound, tool.Denied:
		return mcpwire.Errorf(mcpwire.CodeInvalidParams, "%v", err)
	case tool.Internal:
		id := rand.Text()[:8]
		s.opts.Log.Error("request failed", "id", id, "error", err)
		return mcpwire.Errorf(mcpwire.CodeInternal, "internal error; magpie's log has the cause under the id %s", id)
	}
	return mcpwire.Errorf(mcpwire.CodeInternal, "%v", err)
}

// request describes the exchange to a relay.
func (x *exchange) request() *tool.Request {
	req := &tool.Request{Params: x.Params, Stateless: x.stateless(), Client: x}
	if req.Stateless {
		req.Capabilities = mcpwire.Get(x.meta, mcpwire.MetaCapabilities)
		req.LogLevel = mcpwire.Text(mcpwire.Get(x.meta, mcpwire.MetaLogLevel))
	} else {
		req.Capabilities, req.LogLevel = x.session.settings()
	}
	return req
}

// Notify passes on a notification, unless it is a log line that the client does not want.
func (x *exchange) Notify(ctx context.Context, method string, params jsontext.Value) error {
	if method == logLine {
		if req := x.request(); req.Stateless && req.LogLevel == "" || !loud(params, req.LogLevel) {
			return nil
		}
	}
	return x.send(ctx, mcpwire.Message{Method: method, Params: params})
}

// Ask puts a question to a client of the session era. See [parkedCall] for the stateless era.
func (x *exchange) Ask(ctx context.Context, method string, params jsontext.Value) (jsontext.Value, error) {
	if err := checkCapable(x.request().Capabilities, method, params); err != nil {
		return nil, err
	}
	id := mcpwire.Quote("magpie-" + rand.Text())
	answers := make(chan mcpwire.Message, 1)
	x.session.questions.Store(string(id), answers)
	defer x.session.questions.Delete(string(id))
	if err := x.send(ctx, mcpwire.Message{ID: id, Method: method, Params: params}); err != nil {
		return nil, err
	}
	select {
	case answer := <-answers:
		if answer.Error != nil {
			return nil, answer.Error
		}
		return answer.Result, nil
	case <-x.session.stopping:
		return nil, errStopping
	case <-ctx.Done():
		x.session.announce(mcpwire.Message{Method: cancelled, Params: mcpwire.JSON(mcpwire.Object{"requestId": id})})
		return nil, context.Cause(ctx)
	}
}

// checkCapable refuses a question that the client has not said it can answer.
func checkCapable(capabilities jsontext.Value, method string, params jsontext.Value) error {
	var path []string
	switch method {
	case "roots/list":
		path = []string{"roots"}
	case "sampling/createMessage":
		path = []string{"sampling"}
	case "elicitation/create":
		if path = []string{"elicitation"}; mcpwire.Text(mcpwire.Get(params, "mode")) == "url" {
			path = append(path, "url")
		}
	}
	if path == nil || mcpwire.Get(capabilities, path...).Kind() != '{' {
		return mcpwire.Errorf(mcpwire.CodeMethodNotFound, "the calling client cannot answer %s", method)
	}
	return nil
}
