package onebot

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/coder/websocket"

	"magpie/internal/tool"
)

// socket is a WebSocket to NapCat, whichever side dialled.
type socket struct {
	conn *websocket.Conn
	// life ends with the socket, and its cause says why.
	life context.Context

	mu      sync.Mutex // guards the rest
	last    int
	pending map[string]chan reply // by echo
}

func (c *Client) dial(ctx context.Context) error {
	dialCtx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	client := directClient()
	defer client.CloseIdleConnections()
	conn, response, err := websocket.Dial(dialCtx, c.opts.URL, &websocket.DialOptions{ //nolint:bodyclose // Dial owns the body
		HTTPClient: client, HTTPHeader: authorization(c.opts.Token),
	})
	if response != nil && refusesToken(response) {
		return errToken
	}
	if err != nil {
		return withoutURL(err)
	}
	return c.serve(ctx, conn)
}

func refusesToken(r *http.Response) bool {
	return r.StatusCode == http.StatusUnauthorized || r.StatusCode == http.StatusForbidden
}

// serve works a socket until it fails, and closes it.
func (c *Client) serve(ctx context.Context, conn *websocket.Conn) error {
	life, end := context.WithCancelCause(ctx)
	s := &socket{conn: conn, life: life, pending: map[string]chan reply{}}
	c.handler.Gap()
	var watcher sync.WaitGroup
	watcher.Go(func() {
		err := c.watch(life, s)
		// A write that fails must not hide the reader's finding that the token was refused.
		if errors.Is(err, ErrBroke) {
			select {
			case <-life.Done():
			case <-time.After(time.Second):
			}
		}
		end(err)
	})
	end(s.read(c))
	_ = conn.CloseNow()
	watcher.Wait()
	return context.Cause(life)
}

func (s *socket) read(c *Client) error {
	s.conn.SetReadLimit(-1) // the library's limit would cost the connection; ours costs one frame
	stop := context.AfterFunc(s.life, func() { _ = s.conn.CloseNow() })
	defer stop()
	var frame bytes.Buffer
	for {
		if frame.Reset(); frame.Cap() > 1<<20 {
			frame = bytes.Buffer{}
		}
		_, r, err := s.conn.Reader(context.Background())
		if err == nil {
			_, err = frame.ReadFrom(io.LimitReader(r, maxFrame+1))
		}
		if err == nil && frame.Len() > maxFrame {
			_, err = io.Copy(io.Discard, r)
			frame.Reset()
		}
		if err != nil {
			return errors.New("the connection was closed")
		}
		if err := s.take(c, frame.Bytes()); err != nil {
			return err
		}
	}
}

func (s *socket) take(c *Client, frame []byte) error {
	if event, ok := parseEvent(frame); ok {
		c.dispatch(event)
		return nil
	}
	var r reply
	understood := tool.Unmarshal(frame, &r) == nil && len(r.Echo) > 0
	if r.Retcode == retcodeBadToken {
		return errToken
	}
	if !understood {
		c.handler.Gap() // it may have been a message
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if waiter, ok := s.pending[plain(r.Echo)]; ok {
		waiter <- r
		delete(s.pending, plain(r.Echo))
	}
	return nil
}

func parseEvent(frame []byte) (*Event, bool) {
	var event Event
	return &event, tool.Unmarshal(frame, &event) == nil && event.PostType != ""
}

func (s *socket) Call(ctx context.Context, request Request) (jsontext.Value, error) {
	if s.life.Err() != nil {
		return nil, ErrDown
	}
	answer := make(chan reply, 1)
	s.mu.Lock()
	s.last++
	echo := strconv.Itoa(s.last)
	s.pending[echo] = answer
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.pending, echo)
	}()

	frame, err := tool.Marshal(Params{"action": request.Action, "params": request.Params, "echo": echo})
	if err != nil {
		return nil, &Refusal{Message: err.Error()}
	}
	// A cancelled write closes the connection, so only a deadline, never the caller, ends it.
	deadline, _ := ctx.Deadline()
	writeCtx, cancel := context.WithDeadline(s.life, deadline.Add(probeTimeout))
	err = s.conn.Write(writeCtx, websocket.MessageText, frame)
	cancel()
	if err != nil {
		return nil, ErrBroke
	}
	select {
	case r := <-answer:
		return r.outcome()
	case <-s.life.Done():
	case <-ctx.Done():
	}
	switch {
	case len(answer) > 0:
		return (<-answer).outcome()
	case s.life.Err() != nil:
		return nil, ErrBroke
	}
	return nil, silence(ctx)
}

func silence(ctx context.Context) error {
	return fmt.Errorf("%w: NapCat did not answer in time (%w)", ErrUnknown, ctx.Err())
}
