// Package dshtest is a fake of DeepSeek Harness's web API, in its earlier and its later form.
package dshtest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"magpie/internal/tool"
)

// Session is one of the fake's sessions.
type Session struct {
	ID, Title, Origin string
	Running           bool
}

// Prompt is text that a session was given.
type Prompt struct{ Session, Text string }

// DSH is the fake.
type DSH struct {
	// URL is what "dsh web" would print.
	URL     string
	Prompts chan Prompt
	// HangUp takes prompts without answering.
	HangUp atomic.Bool
	token  string

	mu       sync.Mutex // guards sessions
	sessions []Session
}

// New starts the later form, which has a login, or with an empty token the earlier one.
func New(t testing.TB, token string, sessions ...Session) *DSH {
	d := &DSH{Prompts: make(chan Prompt, 16), token: token, sessions: sessions}
	server := httptest.NewServer(d)
	t.Cleanup(server.Close)
	if d.URL = server.URL; token != "" {
		d.URL += "/?token=" + token
	}
	return d
}

// Add adds sessions, each newer than those before.
func (d *DSH) Add(sessions ...Session) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sessions = append(d.sessions, sessions...)
}

// Running reports whether a session is in the middle of a turn.
func (d *DSH) Running(id string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.ContainsFunc(d.sessions, func(s Session) bool { return s.ID == id && s.Running })
}

type request struct {
	SessionID string       `json:"sessionId"`
	RequestID string       `json:"requestId"`
	Mode      string       `json:"mode"`
	Title     string       `json:"title"`
	Content   []tool.Block `json:"content"`
}

type object = map[string]any

func (d *DSH) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	prefix := "/api/session."
	if d.token != "" {
		prefix = "/api/session/"
		if r.URL.Path == "/" && r.URL.Query().Get("token") == d.token {
			http.SetCookie(w, &http.Cookie{Name: "dsh-auth-1", Value: "in", Path: "/"})
			http.Redirect(w, r, "/", http.StatusSeeOther)
			return
		}
		if _, err := r.Cookie("dsh-auth-1"); err != nil {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
	}
	var call struct {
		Type    string `json:"type"`
		ID      string `json:"rpcId"`
		Method  string `json:"method"`
		Payload struct {
			request
			Args map[string]*request `json:"args"`
		} `json:"payload"`
	}
	body, _ := io.ReadAll(r.Body)
	verb, known := strings.CutPrefix(r.URL.Path, prefix)
	if !known || tool.Unmarshal(body, &call) != nil || r.Header.Get("Content-Type") != "application/json" {
		http.NotFound(w, r)
		return
	}
	req := &call.Payload.request
	if d.token != "" && verb == "list" {
		req = call.Payload.Args["_request"]
	} else if d.token != "" {
		req = call.Payload.Args["request"]
	}
	result := object{"ok": false, "error": object{"code": "bad-request", "message": "no such request"}}
	if req != nil && call.Type == "client-request" && "/api/"+call.Method == r.URL.Path {
		if value := d.run(verb, req); value != nil {
			result = object{"ok": true, "value": value}
		}
	}
	encoded, _ := tool.Marshal(object{"type": "server-response", "rpcId": call.ID, "result": result})
	_, _ = w.Write(encoded)
}

func (d *DSH) run(verb string, req *request) object {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.sessions, func(s Session) bool { return s.ID == req.SessionID })
	switch {
	case verb == "list":
		items := []object{}
		for i, s := range d.sessions {
			items = append(items, object{"sessionId": s.ID, "updatedAt": i, "running": s.Running, "origin": s.Origin, "projections": object{"values": object{"title": s.Title}}})
		}
		return object{"items": items}
	case verb == "create":
		d.sessions = append(d.sessions, Session{ID: "created"})
		return object{"sessionId": "created"}
	case i < 0:
		return nil
	case verb == "rename":
		d.sessions[i].Title = req.Title
	case verb == "cancel":
		d.sessions[i].Running = false
	case verb == "prompt" && req.Mode == "queue" && (req.RequestID == "") == (d.token == ""):
		d.sessions[i].Running = true
		if d.Prompts <- (Prompt{req.SessionID, req.Content[0].Text}); d.HangUp.Load() {
			panic(http.ErrAbortHandler)
		}
	default:
		return nil
	}
	return object{"accepted": true}
}
