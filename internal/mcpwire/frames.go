package mcpwire

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/coder/websocket"
)

// TooLong reports a message that was skipped for its size. Reading can go on after it.
type TooLong struct {
	Limit int
	ID    jsontext.Value // nil if it could not be found
}

func (e *TooLong) Error() string {
	return fmt.Sprintf("the message is longer than the limit of %d bytes", e.Limit)
}

// collector gathers a message up to a limit, and of a longer one only the two ends.
type collector struct {
	limit int
	data  *[]byte
	tail  []byte
}

const (
	endBytes = 256
	bom      = "\ufeff"
)

// scratch spares large messages the copying that growing a slice takes.
var scratch = sync.Pool{New: func() any { return new([]byte) }}

func (c *collector) Write(p []byte) (int, error) {
	if c.data == nil {
		c.data = scratch.Get().(*[]byte)
		*c.data = (*c.data)[:0]
	}
	switch data, size := *c.data, len(*c.data)+len(p); {
	case c.tail != nil:
		c.tail = lastBytes(append(c.tail, lastBytes(p)...))
	case size > c.limit:
		c.tail = slices.Concat(lastBytes(data), lastBytes(p))
		*c.data = slices.Concat(firstBytes(data), firstBytes(p))
	case size > cap(data):
		// Append grows large slices by a quarter, which leaves four times their size as garbage.
		*c.data = append(append(make([]byte, 0, min(2*size, c.limit)), data...), p...)
	default:
		*c.data = append(data, p...)
	}
	return len(p), nil
}

func firstBytes(p []byte) []byte { return p[:min(len(p), endBytes)] }
func lastBytes(p []byte) []byte  { return p[max(0, len(p)-endBytes):] }

// take returns the message without the white space around it, and starts on the next.
func (c *collector) take() ([]byte, error) {
	data, tail := c.data, c.tail
	if data == nil {
		return nil, nil
	}
	c.data, c.tail = nil, nil
	defer scratch.Put(data)
	// Windows shells and runtimes start their output with a byte order mark.
	message := bytes.TrimSpace(bytes.TrimPrefix(*data, []byte(bom)))
	if tail != nil {
		return nil, &TooLong{c.limit, FindID(message[:min(len(message), endBytes-len(bom))], lastBytes(tail))}
	}
	return slices.Clone(message), nil
}

// ReadAll reads one message that fills r.
func ReadAll(r io.Reader, limit int) ([]byte, error) {
	c := collector{limit: limit}
	chunk := chunks.Get().(*[32 << 10]byte)
	defer chunks.Put(chunk)
	if _, err := io.CopyBuffer(&c, r, chunk[:]); err != nil {
		return nil, err
	}
	return c.take()
}

var chunks = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// copyLine writes the rest of a line to w, however long it is.
func copyLine(w io.Writer, r *bufio.Reader) error {
	for {
		piece, err := r.ReadSlice('\n')
		_, _ = w.Write(piece) // collectors do not fail
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// Lines returns a function that reads the next line that is not blank.
func Lines(r io.Reader, limit int) func() ([]byte, error) {
	in, c := bufio.NewReaderSize(r, 64<<10), collector{limit: limit}
	return func() ([]byte, error) {
		for {
			ended := copyLine(&c, in)
			if line, err := c.take(); len(line) > 0 || err != nil {
				return line, err
			}
			if ended != nil {
				return nil, ended
			}
		}
	}
}

// Frames returns a function that reads the next message of a WebSocket.
func Frames(socket *websocket.Conn, limit int) func() ([]byte, error) {
	socket.SetReadLimit(-1) // its own limit would close the socket
	return func() ([]byte, error) {
		_, r, err := socket.Reader(context.Background())
		if err != nil {
			return nil, err
		}
		return ReadAll(r, limit)
	}
}

// Events reads a stream of server-sent events.
type Events struct {
	// LastID and Retry are what the stream has said about resuming it.
	LastID string
	Retry  time.Duration

	in   *bufio.Reader
	data collector
}

// NewEvents reads events of up to limit bytes from r.
func NewEvents(r io.Reader, limit int) *Events {
	return &Events{in: bufio.NewReader(r), data: collector{limit: limit}}
}

// Next returns the next event that has data. Its name is "message" unless the stream gives another.
func (e *Events) Next() (name string, data []byte, err error) {
	name = "message"
	for {
		line, ended := e.in.ReadSlice('\n')
		field, value, _ := bytes.Cut(line, []byte(":"))
		rest := io.Discard
		switch string(bytes.TrimSpace(field)) {
		case "data":
			_, _ = e.data.Write(value)
			rest = &e.data
		case "event":
			name = string(bytes.TrimSpace(value))
		case "id":
			e.LastID = string(bytes.TrimSpace(value))
		case "retry":
			millis, _ := strconv.Atoi(string(bytes.TrimSpace(value)))
			e.Retry = time.Duration(millis) * time.Millisecond
		}
		blank := len(bytes.TrimSpace(line)) == 0
		if errors.Is(ended, bufio.ErrBufferFull) {
			ended = copyLine(rest, e.in)
		}
		if ended != nil {
			return "", nil, ended
		}
		if blank {
			if data, err = e.data.take(); len(data) > 0 || err != nil {
				return name, data, err
			}
			name = "message"
		}
	}
}
