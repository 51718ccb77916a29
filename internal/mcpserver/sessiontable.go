package mcpserver

import (
	"crypto/rand"
	"encoding/json/jsontext"
	"strings"
	"sync"
	"time"

	"magpie/internal/mcpwire"
)

const (
	maxSessions  = 10_000
	maxSessionID = 128
	sessionIdle  = time.Hour
)

// newSessionID writes into the id which questions the client can answer. That is all that
// a call needs of its session, so any process can take up an id that it has never seen.
// A client that forges one claims nothing that it could not claim in initialize.
func newSessionID(capabilities jsontext.Value) string {
	id := []string{rand.Text()}
	for _, name := range []string{"sampling", "roots", "elicitation"} {
		if mcpwire.Get(capabilities, name) != nil {
			id = append(id, name)
		}
	}
	if mcpwire.Get(capabilities, "elicitation", "url") != nil {
		id = append(id, "url")
	}
	return strings.Join(id, ".")
}

func capabilitiesIn(id string) jsontext.Value {
	capabilities := mcpwire.Object{}
	for _, name := range strings.Split(id, ".")[1:] {
		switch name {
		case "sampling", "roots", "elicitation":
			capabilities[name] = mcpwire.Object{}
		case "url":
			capabilities["elicitation"] = mcpwire.Object{"form": mcpwire.Object{}, "url": mcpwire.Object{}}
		}
	}
	return mcpwire.JSON(capabilities)
}

// sessionTable holds the sessions of streamable HTTP. Forgetting an idle one costs its client
// only its log level and subscriptions.
type sessionTable struct {
	mu      sync.Mutex // guards the rest
	entries map[sessionKey]*sessionEntry
	swept   time.Time
}

// sessionKey has the token in it, so that no caller can enter another's session.
type sessionKey struct {
	token *knownToken
	id    string
}

type sessionEntry struct {
	*session
	used bool // since the last sweep
}

// find returns the session with an id, making it if need be, unless the client has ended it.
// A request without an id gets a session to itself.
func (t *sessionTable) find(token *knownToken, id string, stopping <-chan struct{}) (*session, bool) {
	if id == "" || len(id) > maxSessionID {
		return newSession("", stopping), true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := t.entries[sessionKey{token, id}]
	if entry == nil {
		t.sweep()
		entry = &sessionEntry{session: newSession(id, stopping)}
		entry.initialize(capabilitiesIn(id))
		t.entries[sessionKey{token, id}] = entry
	}
	entry.used = true
	entry.mu.Lock()
	defer entry.mu.Unlock()
	return entry.session, !entry.closed
}

// sweep forgets, every so often, the sessions that have been idle since the last time.
// In a full table it makes room by forgetting any one that is idle now.
func (t *sessionTable) sweep() {
	due := time.Since(t.swept) > sessionIdle
	if due {
		t.swept = time.Now()
	}
	for key, entry := range t.entries {
		if !due && len(t.entries) < maxSessions {
			return
		}
		entry.mu.Lock()
		idle := len(entry.requests) == 0
		entry.mu.Unlock()
		if idle && (!due || !entry.used) {
			delete(t.entries, key)
			entry.unwatch()
		}
		entry.used = entry.used && !due
	}
}

func (t *sessionTable) abortAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, entry := range t.entries {
		entry.abort()
	}
}
