package mcpserver

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

func (p *port) serveStreamable(w http.ResponseWriter, r *http.Request, token *knownToken) {
	revision, id := r.Header.Get(mcpwire.HeaderVersion), r.Header.Get(mcpwire.HeaderSession)
	if revision >= mcpwire.StatelessRevision {
		id = ""
	}
	if r.Method != http.MethodPost && (id == "" || r.Method != http.MethodGet && r.Method != http.MethodDelete) {
		w.Header().Set("Allow", "POST")
		writeProblem(w, http.StatusMethodNotAllowed, "method not allowed", "POST JSON-RPC here; clients of the older SSE transport connect to "+p.SSEPath)
		return
	}
	sess, ok := p.sessions.find(token, id, p.open.Done())
	switch {
	case !ok:
		writeRefusal(w, http.StatusNotFound, nil, mcpwire.Errorf(mcpwire.CodeInvalidRequest, "the session has ended; initialize a new one"))
	case r.Method == http.MethodPost:
		p.servePost(w, r, sess, token)
	case r.Method == http.MethodGet:
		p.serveAnnouncements(w, r, sess, token)
	default:
		sess.abort()
	}
}

func (p *port) servePost(w http.ResponseWriter, r *http.Request, sess *session, token *knownToken) {
	body, ok := readBody(w, r)
	if !ok {
		return
	}
	if batch := mcpwire.Unbatch(body); len(batch) > 0 {
		p.serveBatch(w, r, batch, sess, token)
		return
	}
	m, refusal := mcpwire.Parse(body)
	if refusal == nil && !m.IsRequest() {
		sess.hear(m)
		w.WriteHeader(http.StatusAccepted)
		return
	}
	x := newExchange(m, sess, token.caller, nil)
	if refusal == nil {
		refusal = p.checkHeaders(r, x)
	}
	if refusal != nil {
		writeRefusal(w, http.StatusBadRequest, m.ID, refusal)
		return
	}
	p.serveRequest(w, r, x, token)
}

// briefCall is how long a call runs before it is worth watching for its client to leave,
// and keeping its connection alive. Setting that up is a good part of what a small call costs.
const briefCall = 100 * time.Millisecond

func (p *port) serveRequest(w http.ResponseWriter, r *http.Request, x *exchange, token *knownToken) {
	ctx, reply := context.WithoutCancel(r.Context()), p.newReply(w, r, x.session)
	if x.Method == "subscriptions/listen" {
		var cancel context.CancelFunc
		ctx, cancel = p.lifetime(ctx, token)
		defer cancel()
		reply.aside = nil
	}
	ctx, request, refusal := x.session.begin(ctx, x.ID)
	if refusal != nil {
		writeRefusal(w, http.StatusOK, x.ID, refusal)
		return
	}
	defer x.session.end(request)
	defer time.AfterFunc(briefCall, func() {
		context.AfterFunc(r.Context(), func() { request.cancel(errCancelled) })
		reply.keepAlive()
	}).Stop()
	if x.Method == "initialize" && !x.stateless() && !p.settings.Load().NoSessions {
		w.Header().Set(mcpwire.HeaderSession, newSessionID(mcpwire.Get(x.Params, "capabilities")))
	}
	x.send = reply.send
	response := p.answer(ctx, x)
	reply.finish(statusOf(x, response.Error), response.Frame())
}

func (p *port) serveBatch(w http.ResponseWriter, r *http.Request, batch []jsontext.Value, sess *session, token *knownToken) {
	reply := p.newReply(w, r, sess)
	reply.keepAlive()
	if frame, ok := p.startBatch(r.Context(), batch, sess, token.caller, reply.send)(); ok {
		reply.finish(http.StatusOK, frame)
	} else {
		reply.finish(http.StatusAccepted, mcpwire.Frame{})
	}
}

func (p *port) newReply(w http.ResponseWriter, r *http.Request, sess *session) *reply {
	streams := func(accept string) bool { return strings.Contains(accept, "text/") || strings.Contains(accept, "*/*") }
	if accept := r.Header["Accept"]; p.settings.Load().JSONOnly || accept != nil && !slices.ContainsFunc(accept, streams) {
		return &reply{w: w, aside: sess.sendAside}
	}
	return &reply{w: w}
}

// sendAside serves a request whose response cannot be a stream. Its questions go by the session's
// own stream. Its notifications are dropped, since there they could come after the result.
func (s *session) sendAside(ctx context.Context, m mcpwire.Message) error {
	s.mu.Lock()
	outlet := s.outlet
	s.mu.Unlock()
	switch {
	case !m.IsRequest():
		return nil
	case outlet == nil:
		return errors.New("the calling client takes no event stream, so it cannot be asked")
	}
	return outlet.Send(ctx, m.Frame())
}

func statusOf(x *exchange, failure *mcpwire.Error) int {
	switch {
	case failure == nil:
	case failure.Code == mcpwire.CodeUnsupportedVersion:
		return http.StatusBadRequest
	case !x.stateless():
	case failure.Code == mcpwire.CodeMethodNotFound:
		return http.StatusNotFound
	case failure.Code == mcpwire.CodeInvalidParams, failure.Code == mcpwire.CodeMissingCapability:
		return http.StatusBadRequest
	}
	return http.StatusOK
}

// checkHeaders refuses a request whose headers tell a proxy something else than its body tells us.
func (p *port) checkHeaders(r *http.Request, x *exchange) *mcpwire.Error {
	inHeader, inBody := r.Header.Get(mcpwire.HeaderVersion), x.revision
	switch {
	case inBody != "" && inBody != inHeader:
		return mcpwire.Errorf(mcpwire.CodeHeaderMismatch, "the %s header must be %.40q, as in _meta", mcpwire.HeaderVersion, inBody)
	case inHeader < mcpwire.StatelessRevision:
		return checkRevision(inHeader)
	case inBody == "":
		return mcpwire.Errorf(mcpwire.CodeInvalidParams, "_meta lacks %q", mcpwire.MetaVersion)
	}
	var schema jsontext.Value
	if x.Method == "tools/call" {
		t, _ := p.opts.Tools.Lookup(x.caller, x.name)
		schema = t.Schema
	}
	for name, want := range mcpwire.Mirror(x.Message, schema) {
		same := slices.EqualFunc(r.Header[name], want, func(got, want string) bool {
			decoded, err := mcpwire.DecodeHeader(got)
			return err == nil && decoded == want
		})
		if !same {
			return mcpwire.Errorf(mcpwire.CodeHeaderMismatch, "the %s header is %.80q, but the body has %.80q", name, r.Header[name], want)
		}
	}
	return nil
}

func checkRevision(revision string) *mcpwire.Error {
	if revision == "" || revision == mcpwire.SessionRevision || slices.Contains(mcp.SupportedProtocolVersions(), revision) {
		return nil
	}
	refusal := mcpwire.Errorf(mcpwire.CodeUnsupportedVersion, "unsupported protocol version")
	refusal.Data, _ = tool.Marshal(mcp.UnsupportedProtocolVersionData{Supported: mcp.SupportedProtocolVersions(), Requested: revision})
	return refusal
}

// serveAnnouncements holds a session's GET stream. A newer one takes over from an older,
// which the client may have lost without our noticing.
func (p *port) serveAnnouncements(w http.ResponseWriter, r *http.Request, sess *session, token *knownToken) {
	ctx, cancel := p.lifetime(r.Context(), token)
	defer cancel()
	ctx, request, refusal := sess.begin(ctx, jsontext.Value("stream"))
	if refusal != nil {
		writeRefusal(w, http.StatusServiceUnavailable, nil, refusal)
		return
	}
	defer sess.end(request)
	reply, outlet := &reply{w: w}, mcpwire.NewOutbox()
	defer reply.end()
	defer p.attach(sess, token.caller, outlet)()
	if reply.writeText(":\n\n") == nil {
		_ = outlet.Run(ctx.Done(), reply.writeEvent) // the client reconnects if it still wants to
	}
}
