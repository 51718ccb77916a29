package mcpwire

import (
	"bufio"
	"context"
	"io"
	"runtime"
	"time"

	"github.com/coder/websocket"
)

// Writer writes one frame. More says that another follows at once, so flushing can wait.
type Writer func(frame Frame, more bool) error

// LineWriter writes a frame to a line.
func LineWriter(w io.Writer) Writer {
	out := bufio.NewWriterSize(w, 32<<10)
	return func(frame Frame, more bool) error {
		for _, piece := range frame {
			_, _ = out.Write(piece) // the buffer repeats its first error below
		}
		if err := out.WriteByte('\n'); err != nil || more {
			return err
		}
		return out.Flush()
	}
}

// SocketWriter writes a frame to a text message.
func SocketWriter(socket *websocket.Conn) Writer {
	return func(frame Frame, _ bool) error {
		return socket.Write(context.Background(), websocket.MessageText, frame.Bytes())
	}
}

// WriteEvent writes a frame as a server-sent event.
func WriteEvent(w io.Writer, frame Frame) error {
	_, _ = io.WriteString(w, "event: message\ndata: ") // a response repeats its first error below
	for _, piece := range frame {
		_, _ = w.Write(piece)
	}
	_, err := io.WriteString(w, "\n\n")
	return err
}

// Outbox queues frames for one connection, so that a peer that stops reading holds up
// nobody past their own deadline, and frames that come together are written together.
type Outbox struct {
	queue chan Frame
	done  chan struct{}
}

// NewOutbox returns an outbox, which [Outbox.Run] must empty.
func NewOutbox() *Outbox {
	return &Outbox{queue: make(chan Frame, 64), done: make(chan struct{})}
}

// Send queues a frame, waiting for room.
func (o *Outbox) Send(ctx context.Context, frame Frame) error {
	if o.Offer(frame) {
		return nil
	}
	select {
	case o.queue <- frame:
		return nil
	case <-o.done:
		return io.ErrClosedPipe
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Offer queues a frame if there is room.
func (o *Outbox) Offer(frame Frame) bool {
	select {
	case o.queue <- frame:
		return true
	default:
		return false
	}
}

// Run writes frames until a write fails, or stop is closed and the queue is empty.
func (o *Outbox) Run(stop <-chan struct{}, write Writer) error {
	defer close(o.done)
	for {
		select {
		case frame := <-o.queue:
			if len(o.queue) == 0 {
				runtime.Gosched() // senders that are about to run get to share the write
			}
			if err := write(frame, len(o.queue) > 0); err != nil {
				return err
			}
		case <-stop:
			if len(o.queue) == 0 {
				return nil
			}
		}
	}
}

// KeepAlive pings a socket, so that proxies keep it open, and closes it when its peer
// is gone or ctx ends.
func KeepAlive(ctx context.Context, socket *websocket.Conn) {
	defer func() { _ = socket.CloseNow() }()
	for alive := true; alive; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(25 * time.Second):
		}
		// Patient, since a slow tool can block a Python peer's whole event loop.
		wait, cancel := context.WithTimeout(ctx, 3*time.Minute)
		alive = socket.Ping(wait) == nil
		cancel()
	}
}
