package gateway

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"magpie/internal/mcpwire"
	"magpie/internal/text"
	"magpie/internal/tool"
)

// afterthought is how long an upstream is taken to be still at a call that was given up on.
const afterthought = 10 * time.Second

// receive takes what a link has read, which came on the stream of the call about if that
// is not nil. It never waits for a client, and returns the errors after which reading cannot go on.
func (c *conn) receive(frame []byte, err error, about *call) error {
	if long, ok := errors.AsType[*mcpwire.TooLong](err); ok {
		c.reject(long.ID, about, tool.Errorf(tool.TooLarge,
			"its answer is longer than %d bytes; ask for less, or have the owner raise gateway.max_message_bytes", long.Limit))
		return nil
	}
	if err != nil {
		return err
	}
	if batch := mcpwire.Unbatch(frame); len(batch) > 0 {
		for _, frame := range batch {
			c.take(frame, about)
		}
	} else if len(frame) > 0 {
		c.take(frame, about)
	}
	return nil
}

func (c *conn) take(frame []byte, about *call) {
	m, fault := mcpwire.Parse(frame)
	if fault != nil {
		responses := salvage(frame)
		for _, response := range responses {
			c.take(response, about)
		}
		if responses == nil {
			c.skip(frame, fault, about)
		}
		return
	}
	switch {
	case m.IsRequest():
		c.asked(m, about)
	case m.Method != "":
		c.notified(m, about)
	case m.Error == nil:
		if call := c.find(m.ID); call != nil {
			call.finish(m.Result, nil)
		}
	default:
		c.reject(m.ID, about, m.Error)
	}
}

// salvage finds responses that are in the system's code page, or share their line with other output.
func salvage(frame []byte) (responses [][]byte) {
	if frame = frame[max(0, bytes.Index(frame, []byte(`{"`))):]; !utf8.Valid(frame) {
		decoded, err := text.Decoder{}.Decode(frame, "")
		if frame = bytes.ToValidUTF8(frame, []byte("\uFFFD")); err == nil {
			frame = []byte(decoded)
		}
	}
	for {
		start := bytes.Index(frame, []byte(`{"`))
		if start < 0 {
			return responses
		}
		value, err := jsontext.NewDecoder(bytes.NewBuffer(frame[start:]), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)).ReadValue()
		if err != nil {
			return responses // what follows may be nested in it
		}
		value, frame = frame[start:start+len(value)], frame[start+len(value):]
		if m, fault := mcpwire.Parse(value); fault == nil && m.Method == "" {
			responses = append(responses, value)
		}
	}
}

// skip passes over output that is no message. If it was meant as a response, its call fails.
func (c *conn) skip(frame []byte, fault error, about *call) {
	quoted := fmt.Sprintf("%.200q", c.upstream.gateway.opts.Redact(string(frame[:min(len(frame), 2000)])))
	_ = c.strays.Wait(c.alive) // once the connection has ended, there is nothing to spare
	c.upstream.strayLog.Do(func() { c.upstream.log.Warn("skipped upstream output that is not JSON-RPC", "output", quoted) })
	c.mu.Lock()
	c.stray = quoted + ", which is not JSON-RPC"
	c.mu.Unlock()
	meant := frame[0] == '{' && bytes.Contains(frame, []byte(`"jsonrpc"`)) && !bytes.Contains(frame[:min(len(frame), 64)], []byte(`"method"`))
	if id := mcpwire.FindID(frame, frame); meant && id != nil {
		c.reject(id, about, fmt.Errorf("its answer %s is malformed: %s", quoted, fault.Error()))
	}
}

// reject fails the call with an id or, failing that, the one on whose stream the fault came.
func (c *conn) reject(id jsontext.Value, about *call, err error) {
	if call := c.find(id); call != nil {
		about = call
	}
	if about != nil {
		about.finish(nil, err)
	} else if id == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.stray = fmt.Sprintf("a message for no call that could be told (%.200v)", err)
	}
}

func (c *conn) find(id jsontext.Value) *call {
	number, err := strconv.ParseInt(string(bytes.Trim(id, `"`)), 10, 64) // some servers quote ids
	if err != nil {
		number, _ = strconv.ParseInt(string(bytes.TrimSuffix(id, []byte(".0"))), 10, 64) // and Gson makes 1.0 of 1
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pending[number]
}

// addressee picks the call that a message naming none is about: the newest, provided that all
// are one party's. A question or log line must never reach another party. Idle means no party has any.
func (c *conn) addressee(about *call) (newest *call, idle bool) {
	if about != nil {
		return about, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range c.pending {
		switch {
		case call.party == party{} || call.isFinished():
		case newest != nil && (newest.party != call.party || call.party.session == ""):
			return nil, false
		case newest == nil || call.id > newest.id:
			newest = call
		}
	}
	if newest != nil && newest.party != c.dropped && time.Since(c.droppedAt) < afterthought {
		return nil, false
	}
	return newest, newest == nil
}

func (c *conn) asked(m mcpwire.Message, about *call) {
	var refusal error
	if m.Method != "ping" {
		call, _ := c.addressee(about)
		if call != nil && call.push(m) {
			return
		}
		refusal = mcpwire.Errorf(mcpwire.CodeMethodNotFound, "magpie has no one client to put %s to", m.Method)
	}
	c.answer(m, func() (jsontext.Value, error) { return jsontext.Value("{}"), refusal })
}

// answer responds to a request of the upstream's, in the background. A flood of them is ignored.
func (c *conn) answer(m mcpwire.Message, work func() (jsontext.Value, error)) {
	select {
	case c.answering <- struct{}{}:
	default:
		return
	}
	go func() {
		defer func() { <-c.answering }()
		result, err := work()
		refusal, ok := errors.AsType[*mcpwire.Error](err)
		if err != nil && !ok {
			refusal = mcpwire.Errorf(mcpwire.CodeInternal, "%v", err)
		}
		c.tell(mcpwire.Message{ID: m.ID, Result: result, Error: refusal})
	}()
}

func (c *conn) notified(m mcpwire.Message, about *call) {
	switch m.Method {
	case "notifications/progress":
		if call := c.find(mcpwire.Get(m.Params, "progressToken")); call != nil {
			call.push(m)
		}
	case "notifications/subscriptions/acknowledged":
		if call := c.find(mcpwire.Get(m.Params, "_meta", mcpwire.MetaSubscription)); call != nil {
			call.push(m)
		}
	case "notifications/message", "notifications/elicitation/complete":
		if m.Params = c.upstream.redacted(m.Params); m.Params == nil {
			return
		}
		if call, idle := c.addressee(about); call != nil {
			call.push(m)
		} else if idle && m.Method == "notifications/message" {
			c.upstream.gateway.opts.Announce(m.Method, m.Params)
		}
	case "notifications/resources/updated":
		c.upstream.resourceUpdated(m.Params)
	default:
		for i, kind := range listKinds {
			if kind.notice == m.Method {
				c.markStale(i)
			}
		}
	}
}

func (c *conn) markStale(list int) {
	c.staleLists.Or(1 << list)
	poke(c.stale)
}
