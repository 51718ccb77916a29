package mcpserver

import (
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"errors"
	"io"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

// errInputEnded is the one way for a read to end that leaves the client listening.
var errInputEnded = errors.New("end of input")

// ServeStdio serves one client that sends a message to a line, until in or ctx ends.
// Requests that are running then get a short while to finish. Caller gives the client's current rights.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer, caller func() tool.Caller) error {
	lines := mcpwire.Lines(in, maxMessage)
	return s.serveStream(ctx, caller, mcpwire.LineWriter(out), func() ([]byte, error) {
		// A read of stdin keeps its thread, so the request just read would wait for another to wake.
		runtime.Gosched()
		line, err := lines()
		if errors.Is(err, io.EOF) {
			return nil, errInputEnded
		}
		return line, err
	})
}

// ServeWebSocket serves the client at the other end of an open socket, whichever end dialled,
// and closes the socket. It returns why the socket broke, or nil when ctx ends.
func (s *Server) ServeWebSocket(ctx context.Context, socket *websocket.Conn, caller tool.Caller) error {
	alive, stop := context.WithCancel(context.Background())
	defer stop()
	go mcpwire.KeepAlive(alive, socket)
	defer socket.Close(websocket.StatusGoingAway, "")
	return s.serveStream(ctx, func() tool.Caller { return caller }, mcpwire.SocketWriter(socket), mcpwire.Frames(socket, maxMessage))
}

// stream is a session whose messages share one ordered channel each way.
type stream struct {
	server  *Server
	session *session
	caller  func() tool.Caller
	out     *mcpwire.Outbox
	// work is the context of requests, which outlives the signal to stop.
	work context.Context
	// idle hands a request to a goroutine that has finished another, and whose stack has grown already.
	idle    chan func()
	waiting atomic.Int32
}

func (s *Server) serveStream(ctx context.Context, caller func() tool.Caller, write mcpwire.Writer, read func() ([]byte, error)) error {
	intake, stopIntake := context.WithCancelCause(ctx)
	defer stopIntake(nil)
	work, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWork()
	c := &stream{
		server: s, session: newSession(rand.Text(), intake.Done()), caller: caller,
		out: mcpwire.NewOutbox(), work: work, idle: make(chan func()),
	}
	defer s.attach(c.session, caller(), c.out)()

	end := func(err error) {
		if stopIntake(err); !errors.Is(err, errInputEnded) {
			stopWork()
		}
	}
	answered := make(chan struct{})
	go func() { end(c.out.Run(answered, write)) }()
	// Nothing can interrupt a read from stdin, so this goroutine is not waited for.
	go func() { end(c.receive(read)) }()

	<-intake.Done()
	c.session.close()
	defer time.AfterFunc(drainTime, stopWork).Stop()
	c.session.running.Wait()
	close(answered)
	<-work.Done() // the last answer is written, or time is up
	if err := context.Cause(intake); ctx.Err() == nil && !errors.Is(err, errInputEnded) {
		return err
	}
	return nil
}

func (c *stream) receive(read func() ([]byte, error)) error {
	for {
		frame, err := read()
		if long, ok := errors.AsType[*mcpwire.TooLong](err); ok {
			_ = c.send(c.work, mcpwire.Message{ID: long.ID, Error: mcpwire.Errorf(mcpwire.CodeInvalidRequest, "%v", long)})
		} else if err != nil {
			return err
		} else if batch := mcpwire.Unbatch(frame); len(batch) > 0 {
			c.takeBatch(batch)
		} else {
			c.take(frame)
		}
	}
}

func (c *stream) send(ctx context.Context, m mcpwire.Message) error {
	return c.out.Send(ctx, m.Frame())
}

func (c *stream) take(frame []byte) {
	m, refusal := mcpwire.Parse(frame)
	if refusal == nil && !m.IsRequest() {
		c.session.hear(m)
		return
	}
	var ctx context.Context
	var request *running
	if refusal == nil {
		ctx, request, refusal = c.session.begin(c.work, m.ID)
	}
	if refusal != nil {
		_ = c.send(c.work, mcpwire.Message{ID: m.ID, Error: refusal}) // a failed write ends the stream
		return
	}
	job := func() {
		defer c.session.end(request)
		response := c.server.answer(ctx, newExchange(m, c.session, c.caller(), c.send))
		if !errors.Is(context.Cause(ctx), errCancelled) {
			_ = c.send(c.work, response)
		}
	}
	if m.Method == "initialize" || m.Method == "logging/setLevel" {
		job() // the next request may depend on it
		return
	}
	c.spawn(job)
}

func (c *stream) takeBatch(batch []jsontext.Value) {
	ctx, request, refusal := c.session.begin(c.work, nil)
	if refusal != nil {
		_ = c.send(c.work, mcpwire.Message{Error: refusal})
		return
	}
	wait := c.server.startBatch(ctx, batch, c.session, c.caller(), c.send)
	c.spawn(func() {
		defer c.session.end(request)
		if frame, ok := wait(); ok {
			_ = c.out.Send(c.work, frame)
		}
	})
}

func (c *stream) spawn(job func()) {
	select {
	case c.idle <- job:
	default:
		go c.keepWorking(job)
	}
}

func (c *stream) keepWorking(job func()) {
	const maxIdle = 32
	for job(); c.waiting.Add(1) <= maxIdle; job() {
		select {
		case job = <-c.idle:
			c.waiting.Add(-1)
		case <-c.work.Done():
			return
		}
	}
	c.waiting.Add(-1)
}
