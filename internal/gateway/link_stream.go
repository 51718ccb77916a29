package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coder/websocket"

	"magpie/internal/child"
	"magpie/internal/mcpwire"
)

// stream is a link with one ordered channel each way: a program's pipes, or a WebSocket.
type stream struct {
	out  *mcpwire.Outbox
	shut func()
}

// runStream reads and writes until either fails, which explain then puts into words.
func runStream(c *conn, read func() ([]byte, error), write mcpwire.Writer, explain func(error) error, shut func()) *stream {
	s := &stream{mcpwire.NewOutbox(), shut}
	go func() {
		if err := s.out.Run(c.alive.Done(), write); err != nil {
			c.broke(explain(err))
		}
	}()
	go func() {
		var err error
		for err == nil {
			frame, readErr := read()
			err = c.receive(frame, readErr, nil)
		}
		c.broke(explain(err))
	}()
	return s
}

func (s *stream) send(ctx context.Context, m mcpwire.Message, about *call) error {
	err := s.out.Send(ctx, m.Frame())
	if about != nil {
		return nil // the call learns the better cause from conn.broke or its context
	}
	return err
}

func (s *stream) close() { s.shut() }

func startProgram(c *conn) (link, error) {
	u := c.upstream
	program, err := child.Start(child.Command{
		Name: u.server.Command, Args: u.server.Args, Env: u.server.Env, Dir: u.server.Dir,
		OnStderr: func(line string) { u.log.Debug("upstream printed", "line", line) },
	})
	if err != nil {
		return nil, err
	}
	u.mu.Lock()
	u.stderr = program.Stderr
	u.mu.Unlock()
	explain := func(error) error {
		select {
		case <-program.Done():
			return program.Err()
		case <-time.After(2 * time.Second):
			return errors.New("the program closed its input or output")
		}
	}
	return runStream(c, mcpwire.Lines(program.Stdout, c.limit()), mcpwire.LineWriter(program.Stdin), explain, program.Stop), nil
}

func dialSocket(ctx context.Context, c *conn) (link, error) {
	remote := newRemote(c)
	socket, resp, err := websocket.Dial(ctx, remote.url, &websocket.DialOptions{ //nolint:bodyclose // the socket owns it
		HTTPClient: remote.client, HTTPHeader: remote.header, Subprotocols: []string{"mcp"},
	})
	if err != nil && resp != nil {
		return nil, remote.refusal(resp, nil)
	} else if err != nil {
		return nil, unreachable(ctx, err)
	}
	open, shut := context.WithCancel(context.Background())
	go mcpwire.KeepAlive(open, socket)
	explain := func(err error) error { return fmt.Errorf("the connection was lost: %w", err) }
	return runStream(c, mcpwire.Frames(socket, c.limit()), mcpwire.SocketWriter(socket), explain, shut), nil
}
