package mcpserver

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"magpie/internal/mcpwire"
)

// maxSilence is well under the minute of silence after which proxies close a response.
const maxSilence = 20 * time.Second

func writeJSON(w http.ResponseWriter, status int, frame mcpwire.Frame) {
	w.Header()["Content-Type"] = []string{"application/json"}
	// net/http counts a short body itself, for less, and would send a long one in chunks.
	if size := len(frame[0]) + len(frame[1]) + len(frame[2]); size > 1024 {
		w.Header().Set("Content-Length", strconv.Itoa(size))
	}
	w.WriteHeader(status)
	for _, piece := range frame {
		_, _ = w.Write(piece) // nothing can be done for a client that has gone
	}
}

func writeProblem(w http.ResponseWriter, status int, problem, advice string) {
	writeJSON(w, status, mcpwire.Frame{mcpwire.JSON(mcpwire.Object{"error": problem, "message": advice})})
}

func writeRefusal(w http.ResponseWriter, status int, id []byte, refusal *mcpwire.Error) {
	writeJSON(w, status, mcpwire.Message{ID: id, Error: refusal}.Frame())
}

// readBody returns the message that a POST carries, or answers the request itself.
func readBody(w http.ResponseWriter, r *http.Request) (body []byte, ok bool) {
	var err error
	if r.ContentLength > maxMessage {
		err = &mcpwire.TooLong{Limit: maxMessage}
	} else {
		body, err = mcpwire.ReadAll(io.LimitReader(r.Body, maxMessage+1), maxMessage)
	}
	if err != nil {
		status := http.StatusBadRequest
		if errors.As(err, new(*mcpwire.TooLong)) {
			status = http.StatusRequestEntityTooLarge
		}
		writeRefusal(w, status, nil, mcpwire.Errorf(mcpwire.CodeInvalidRequest, "%v", err))
	}
	return body, err == nil
}

// reply is an HTTP response that is plain JSON unless something must go ahead of
// the result, or the result is long in coming. Then it becomes an event stream.
type reply struct {
	// aside, if set, takes what would go ahead, for a client that wants nothing but JSON.
	aside sender

	mu        sync.Mutex // guards the rest
	w         http.ResponseWriter
	timer     *time.Timer
	streaming bool
	ended     bool
}

// keepAlive has a comment sent whenever the response has been silent for long.
func (r *reply) keepAlive() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.aside == nil && !r.ended {
		r.resetTimer()
	}
}

func (r *reply) resetTimer() {
	if r.timer == nil {
		r.timer = time.AfterFunc(maxSilence, func() { _ = r.writeText(":\n\n") })
	}
	r.timer.Reset(maxSilence)
}

// stream runs write on the event stream, which it starts if need be.
func (r *reply) stream(flush bool, write func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return io.ErrClosedPipe
	}
	if !r.streaming {
		r.streaming = true
		r.w.Header().Set("Content-Type", "text/event-stream")
		r.w.Header().Set("Cache-Control", "no-cache, no-transform")
		r.w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	}
	r.resetTimer()
	control := http.NewResponseController(r.w)
	_ = control.SetWriteDeadline(time.Now().Add(2 * time.Minute)) // frees us from a client that stops reading
	if err := write(); err != nil || !flush {
		return err
	}
	return control.Flush()
}

func (r *reply) writeText(text string) error {
	return r.stream(true, func() error {
		_, err := io.WriteString(r.w, text)
		return err
	})
}

func (r *reply) writeEvent(frame mcpwire.Frame, more bool) error {
	return r.stream(!more, func() error { return mcpwire.WriteEvent(r.w, frame) })
}

func (r *reply) send(ctx context.Context, m mcpwire.Message) error {
	if r.aside != nil {
		return r.aside(ctx, m)
	}

	return r.writeEvent(m.Frame(), false)
}

// finish writes the result. The status counts only if nothing has gone ahead.
func (r *reply) finish(status int, frame mcpwire.Frame) {
	if r.end() {
		_ = mcpwire.WriteEvent(r.w, frame) // nothing can be done for a client that has gone
	} else {
		writeJSON(r.w, status, frame)
	}
}

// end takes the response back from other goroutines, and reports whether it has become a stream.
func (r *reply) end() (streaming bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
	if r.timer != nil {
		r.timer.Stop()
	}
	return r.streaming
}
