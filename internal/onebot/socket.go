package onebot

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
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
		huge := frame.Len() > maxFrame
		if err == nil && huge {
			err = skim(&frame, r)
		}
		if err != nil {
			return errors.New("the connection was closed")
		}
		if huge {
			s.lose(c, frame.Bytes(), errHuge)
		} else if err := s.take(c, frame.Bytes()); err != nil {
			return err
		}
	}
}

// skim reads the rest of a frame and keeps only its two ends, at one of which an answer has its echo.
func skim(frame *bytes.Buffer, rest io.Reader) error {
	const end = 1 << 10
	for {
		read := frame.Bytes()
		copy(read[end:], read[len(read)-end:])
		frame.Truncate(2 * end)
		if n, err := frame.ReadFrom(io.LimitReader(rest, 1<<20)); err != nil || n < 1<<20 {
			return err
		}
	}
}

func (s *socket) take(c *Client, frame []byte) error {
	if event, ok := parseEvent(frame); ok {
		c.dispatch(event)
		return nil
	}
	switch r, err := decode[reply](frame); {
	case r.Retcode == retcodeBadToken:
		return errToken
	case err != nil || len(r.Echo) == 0:
		s.lose(c, frame, errForm)
	default:
		s.settle(plain(r.Echo), r)
	}
	return nil
}

// echoMember cannot match what someone wrote in a chat, since JSON escapes the quotes in that.
var echoMember = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"echo"\s*:\s*"(\d+)"`) })

// lose gives up on a frame, and fails the call that it answers.
func (s *socket) lose(c *Client, frame []byte, fault error) {
	if found := echoMember().FindSubmatch(frame); found != nil {
		s.settle(string(found[1]), reply{fault: fault})
	} else {
		c.handler.Gap() // it may have been a message
	}
}

func (s *socket) settle(echo string, r reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if waiter, ok := s.pending[echo]; ok {
		waiter <- r
		delete(s.pending, echo)
	}
}

func parseEvent(frame []byte) (*Event, bool) {
	event, err := decode[Event](frame)
	return &event, err == nil && event.PostType != ""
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
