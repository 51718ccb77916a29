package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"magpie/internal/mcpwire"
)

// streamable is a link by streamable HTTP.
type streamable struct {
	remote
	// session is set by the answer to initialize, before anything else is sent.
	session string
}

func newStreamable(c *conn) *streamable { return &streamable{remote: newRemote(c)} }

func (l *streamable) headers(accept string) http.Header {
	header := http.Header{"Accept": {accept}}
	if l.session != "" {
		header[mcpwire.HeaderSession] = []string{l.session}
	}
	if l.conn.agreed.Load() {
		header[mcpwire.HeaderVersion] = []string{l.conn.revision}
	}
	return header
}

func (l *streamable) send(ctx context.Context, m mcpwire.Message, about *call) error {
	header := l.headers("application/json, text/event-stream")
	if about != nil && l.conn.stateless {
		for name, values := range mcpwire.Mirror(m, about.schema) {
			for _, value := range values {
				header.Add(name, mcpwire.EncodeHeader(value))
			}
		}
	}
	// A stream gets a moment to end after its result, or each call would cost a new connection.
	open, shut := context.WithCancelCause(context.Background())
	detach := context.AfterFunc(ctx, func() {
		if about != nil && about.isFinished() {
			select {
			case <-open.Done():
			case <-time.After(time.Second):
			}
		}
		shut(context.Cause(ctx))
	})
	done := func() {
		detach()
		shut(nil)
	}
	resp, err := l.do(open, http.MethodPost, l.url, header, m.Frame().Bytes()) //nolint:bodyclose // each branch does
	if err != nil {
		done()
		return l.retire(err)
	}
	if m.Method == "initialize" {
		l.session = resp.Header.Get(mcpwire.HeaderSession)
	}
	if about != nil && isEventStream(resp) {
		go func() {
			defer done()
			about.finish(nil, l.follow(open, resp, about))
		}()
		return nil
	}
	defer done()
	if resp.StatusCode/100 != 2 {
		return l.failure(resp, m)
	}
	defer resp.Body.Close()
	body, err := mcpwire.ReadAll(resp.Body, l.conn.limit())
	if about == nil {
		if m.Method == "notifications/initialized" {
			go l.listen()
		}
		return nil
	}
	if err := l.conn.receive(body, err, about); err != nil || about.isFinished() {
		return err
	}
	return l.refusal(resp, body)
}

func (l *streamable) failure(resp *http.Response, m mcpwire.Message) error {
	body := errorBody(resp)
	answer, _ := mcpwire.Parse(body)
	ours := answer.Error != nil && string(answer.ID) == string(m.ID)
	unknownMethod := ours && answer.Error.Code == mcpwire.CodeMethodNotFound // which some answer with 404 too
	switch {
	case l.session != "" && lostSession(resp, body) && !unknownMethod:
		return l.retire(unsent{errSessionLost})
	case answer.Error != nil && (ours || answer.Error.Code == mcpwire.CodeUnsupportedVersion) && resp.StatusCode != http.StatusUnauthorized:
		return answer.Error
	}
	return l.refusal(resp, body)
}

// follow reads a call's event stream to its end, and takes it up again if the upstream
// closes it early and has numbered its events. It returns why no result came.
func (l *streamable) follow(ctx context.Context, resp *http.Response, about *call) error {
	for lastID := ""; ; {
		events := mcpwire.NewEvents(resp.Body, l.conn.limit())
		err := l.conn.receiveEvents(events, about)
		_ = resp.Body.Close()
		if about.isFinished() {
			return nil
		}
		lost := fmt.Errorf("the connection was lost: %w", err)
		if lastID = cmp.Or(events.LastID, lastID); lastID == "" || !pause(ctx, max(events.Retry, 100*time.Millisecond)) {
			return lost
		}
		if resp, err = l.openStream(ctx, lastID); err != nil {
			return lost
		}
	}
}

func (l *streamable) openStream(ctx context.Context, lastID string) (*http.Response, error) {
	header := l.headers("text/event-stream")
	if lastID != "" {
		header.Set("Last-Event-ID", lastID)
	}
	resp, err := l.do(ctx, http.MethodGet, l.url, header, nil)
	if err != nil || isEventStream(resp) {
		return resp, err
	}
	body := errorBody(resp)
	if lostSession(resp, body) {
		return nil, errSessionLost
	}
	return nil, l.refusal(resp, body)
}

// listen holds the stream on which a session's upstream reports changes, if it has one.
// A restart that no call has run into yet shows here.
func (l *streamable) listen() {
	ctx, delay := l.conn.alive, newBackoff()
	for worked, misses := false, 0; ; {
		began := time.Now()
		resp, err := l.openStream(ctx, "")
		if misses++; !errors.As(err, new(unsent)) {
			misses = 0
		}
		switch {
		case err == nil:
			if worked { // a change may have come in between
				for i := range listKinds {
					l.conn.markStale(i)
				}
			}
			worked = true
			_ = l.conn.receiveEvents(mcpwire.NewEvents(resp.Body, l.conn.limit()), nil)
			if _ = resp.Body.Close(); time.Since(began) > steady {
				delay.Reset()
			}
		case !worked:
			return
		// A mere gap in the network should not cost the session, and what the upstream holds in it.
		case errors.Is(err, errSessionLost) || misses == 4:
			l.conn.end(err)
			return
		}
		if !pause(ctx, delay.NextBackOff()) {
			return
		}
	}
}

func (l *streamable) close() {
	if l.session == "" || errors.As(context.Cause(l.conn.alive), new(unsent)) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if resp, err := l.do(ctx, http.MethodDelete, l.url, l.headers("application/json"), nil); err == nil {
		_ = resp.Body.Close()
	}
}

// pause waits, and reports whether ctx outlasted the wait.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
