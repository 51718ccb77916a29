package mcpserver

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"path"
	"strings"

	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

// inbox is where the POSTs of an SSE client meet its stream.
type inbox struct {
	token  *knownToken
	frames chan []byte
	closed <-chan struct{}
}

// serveSSE holds the stream of the HTTP+SSE transport of revision 2024-11-05.
func (p *port) serveSSE(w http.ResponseWriter, r *http.Request, token *knownToken) {
	if r.Method != http.MethodGet {
		w.Header().Set("Allow", "GET")
		writeProblem(w, http.StatusMethodNotAllowed, "method not allowed", "this is the SSE endpoint; streamable HTTP clients connect to "+p.MCPPath)
		return
	}
	ctx, cancel := p.lifetime(r.Context(), token)
	defer cancel()
	id, in := rand.Text(), &inbox{token, make(chan []byte), r.Context().Done()}
	p.inboxes.Store(id, in)
	defer p.inboxes.Delete(id)
	reply := &reply{w: w}
	defer reply.end()
	if reply.writeText("event: endpoint\ndata: "+p.messageURL(r, id)+"\n\n") != nil {
		return
	}
	err := p.serveStream(ctx, func() tool.Caller { return token.caller }, reply.writeEvent, func() ([]byte, error) {
		select {
		case frame := <-in.frames:
			return frame, nil
		case <-in.closed:
			return nil, r.Context().Err()
		}
	})
	p.opts.Log.Debug("SSE client left", "caller", token.caller.Name, "reason", err)
}

// messageURL is relative to the stream's, so it holds behind a proxy that strips a prefix.
func (p *port) messageURL(r *http.Request, id string) string {
	query := url.Values{"session_id": {id}}
	if p.headerToken(r) == nil {
		query.Set("token", r.URL.Query().Get("token")) // such a client has no other way to show it
	}
	target := strings.Repeat("../", strings.Count(r.URL.Path, "/")-1) + p.MessagePath[1:]
	if mount := path.Join("/", p.MountPath); mount != "/" {
		target = mount + p.MessagePath
	}
	return target + "/?" + query.Encode()
}

func (p *port) serveSSEMessage(w http.ResponseWriter, r *http.Request, token *knownToken) {
	found, _ := p.inboxes.Load(r.URL.Query().Get("session_id"))
	if in, _ := found.(*inbox); in != nil && in.token == token && r.Method == http.MethodPost {
		body, ok := readBody(w, r)
		if !ok {
			return
		}
		select {
		case in.frames <- body:
			w.WriteHeader(http.StatusAccepted)
			return
		case <-in.closed:
		}
	}
	writeRefusal(w, http.StatusNotFound, nil, mcpwire.Errorf(mcpwire.CodeInvalidRequest, "no such SSE session; connect to %s again", p.SSEPath))
}
