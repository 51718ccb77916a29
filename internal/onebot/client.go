// Package onebot is a OneBot 11 client, as NapCat speaks it, over a forward or reverse WebSocket
// or over HTTP with signed events. It reconnects by itself, sends only [Allowed] actions, and
// tells a call that was never sent from one whose outcome is unknown.
package onebot

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"magpie/internal/secret"
)

const (
	// maxFrame bounds a frame or a body from NapCat, whose own limit it is.
	maxFrame = 50 << 20
	// A probe doubles as the sign of life: heartbeats can be off, and HTTP has none.
	probeEvery   = 15 * time.Second
	probeTimeout = 10 * time.Second
	firstRetry   = 50 * time.Millisecond
	lastRetry    = 3 * time.Second
)

// Options chooses the transport: a ws:// URL, an http:// URL with or without Listen for its
// events, or Listen alone for a reverse WebSocket.
type Options struct {
	URL   string
	Token secret.String
	// Listen is the host:port to which NapCat connects or posts, with ListenToken.
	Listen      string
	ListenToken secret.String
	// Account is the only account to work with. Zero takes whichever is logged in.
	Account ID
	// Timeout bounds a call.
	Timeout time.Duration
}

// Streams reports whether events come over a socket, and so in order and with no silent loss.
func (o Options) Streams() bool { return !strings.HasPrefix(strings.ToLower(o.URL), "http") }

// Handler hears from a running client. Its methods must not block.
type Handler interface {
	Event(*Event)
	// Gap says that events may have been missed. It comes before any event that follows the gap.
	Gap()
	Changed(Status)
}

// Client is one link to NapCat.
type Client struct {
	opts    Options
	handler Handler
	recheck chan struct{} // asks for a probe ahead of time
	uploads atomic.Int32

	mu     sync.Mutex // guards the rest, and orders calls of Changed
	status Status
	wire   Caller // nil unless the status is linked
	// probed is closed, and replaced, when a probe ends.
	probed chan struct{}
	// eventFault says why posted events do not get through, though actions may.
	eventFault string
}

// New makes a client. It does nothing until [Client.Run].
func New(opts Options, handler Handler) *Client {
	return &Client{opts: opts, handler: handler, recheck: make(chan struct{}, 1), probed: make(chan struct{}), status: Status{State: Connecting}}
}

// Run keeps the link up until ctx ends.
func (c *Client) Run(ctx context.Context) {
	switch {
	case c.opts.URL == "":
		// NapCat redials every 5 s, so until then its absence means nothing.
		defer time.AfterFunc(6*time.Second, c.missNapCat).Stop()
		c.listen(ctx, &reverse{client: c}, func() {})
	case c.opts.Streams():
		c.keep(ctx, c.dial)
	default:
		var events sync.WaitGroup
		if c.opts.Listen != "" {
			// Listening comes first, so that nothing falls between a gap's filling and the first event.
			tried := make(chan struct{})
			events.Go(func() { c.listen(ctx, postedEvents{c}, sync.OnceFunc(func() { close(tried) })) })
			<-tried
		}
		api := newHTTPAPI(c.opts)
		c.keep(ctx, func(ctx context.Context) error { return c.watch(ctx, api) })
		api.client.CloseIdleConnections()
		events.Wait()
	}
}

// Status is the link's present condition.
func (c *Client) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status
}

// Call runs an action. It fails with [ErrDown], [ErrUnknown] or a [*Refusal].
func (c *Client) Call(ctx context.Context, request Request) (jsontext.Value, error) {
	if !Allowed(request.Action) {
		return nil, &Refusal{Message: fmt.Sprintf("magpie never sends the action %.60q", request.Action)}
	}
	c.mu.Lock()
	wire := c.wire
	c.mu.Unlock()
	if wire == nil || ctx.Err() != nil {
		return nil, ErrDown
	}
	extra := uploadTime(request)
	if extra > 0 {
		c.uploads.Add(1)
		defer c.uploads.Add(-1)
	}
	ctx, cancel := context.WithTimeout(ctx, c.opts.Timeout+extra)
	defer cancel()
	data, err := wire.Call(ctx, request)
	if errors.Is(err, ErrDown) || errors.Is(err, ErrBroke) {
		c.hurry()
	}
	return data, err
}

func (c *Client) hurry() {
	select {
	case c.recheck <- struct{}{}:
	default:
	}
}

// Refresh asks NapCat now if the status may be out of date, and waits a moment for the answer.
// An open socket needs no asking, and one that NapCat has to open allows none.
func (c *Client) Refresh(ctx context.Context) {
	c.mu.Lock()
	probed, linked := c.probed, c.status.Linked()
	c.mu.Unlock()
	if c.opts.URL == "" || linked && c.opts.Streams() {
		return
	}
	c.hurry()
	select {
	case <-probed:
	case <-time.After(lastRetry):
	case <-ctx.Done():
	}
}

// uploadTime is what NapCat itself allows for media, a second for each 256 KiB.
// Media comes from the outbox, and so is already encoded.
func uploadTime(request Request) time.Duration {
	size := 0
	for _, value := range request.Params {
		encoded, _ := value.(jsontext.Value)
		size += len(encoded)
	}
	return time.Duration(size>>18) * time.Second
}

// keep runs session again whenever it ends, with a pause that grows while it ends quickly.
func (c *Client) keep(ctx context.Context, session func(context.Context) error) {
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		began := time.Now()
		err := session(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > time.Second {
			pause = firstRetry
		}
		c.fail(err)
		select {
		case <-ctx.Done():
			return
		case <-c.recheck:
		case <-time.After(pause):
		}
	}
}

func (c *Client) fail(err error) {
	if errors.Is(err, errToken) {
		c.set(tokenRefused(), nil)
		return
	}
	cause := strings.TrimPrefix(strings.TrimPrefix(err.Error(), ErrDown.Error()+": "), ErrUnknown.Error()+": ")
	if errors.Is(err, io.EOF) {
		cause = "the connection was closed"
	}
	c.set(Status{State: Unreachable, Detail: cause + "; check that NapCat is running and that its network settings match " + c.address()}, nil)
}

// address is the configured address without the token that it may hold.
func (c *Client) address() string {
	if u, err := url.Parse(c.opts.URL); err == nil && u.Host != "" {
		return u.Scheme + "://" + u.Host
	}
	return c.opts.Listen
}

// watch probes the wire until it fails, and keeps the status true meanwhile.
func (c *Client) watch(ctx context.Context, wire Caller) error {
	for {
		status, err := c.probe(ctx, wire)
		// A probe may be stuck behind an upload, which has a deadline of its own.
		if err != nil && (!errors.Is(err, ErrUnknown) || c.uploads.Load() == 0) {
			return err
		}
		if err == nil {
			c.set(status, wire)
		}
		pause := probeEvery
		if status.State != Online {
			pause = lastRetry
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-c.recheck:
		case <-time.After(pause):
		}
	}
}

func (c *Client) probe(ctx context.Context, wire Caller) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, min(probeTimeout, c.opts.Timeout))
	defer cancel()
	health, err := Ask[Health](ctx, wire, "get_status", nil)
	if _, refused := errors.AsType[*Refusal](err); err != nil && !refused {
		return Status{}, err
	}
	online := c.Status().State != LoggedOut // where a server cannot tell, its events have the last word
	if health.Online != nil {
		online = *health.Online
	}
	login, err := Ask[Member](ctx, wire, "get_login_info", nil)
	if _, refused := errors.AsType[*Refusal](err); err != nil && (online || !refused) {
		return Status{}, err
	}
	if c.foreign(login.UserID) {
		return wrongAccount(login.UserID, c.opts.Account), nil
	}
	return Status{Account: login.UserID, Nickname: login.Nickname}.withHealth(online), nil
}

func (c *Client) foreign(account ID) bool {
	return c.opts.Account != 0 && account != 0 && account != c.opts.Account
}

func (c *Client) set(status Status, wire Caller) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.wire = nil; status.Linked() {
		c.wire = wire
	}
	c.change(status)
	close(c.probed)
	c.probed = make(chan struct{})
}

// amend changes the status only if the link is in the given condition.
func (c *Client) amend(linked bool, edit func(Status) Status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.status.Linked() == linked {
		c.change(edit(c.status))
	}
}

func (c *Client) change(status Status) {
	if status.State == Online {
		status.Detail = c.eventFault
	}
	if status == c.status {
		return
	}
	if status.State == Online && c.status.State != Online {
		c.handler.Gap()
	}
	c.status = status
	c.handler.Changed(status)
}

func (c *Client) dispatch(e *Event) {
	if c.foreign(e.SelfID) {
		return
	}
	switch {
	case e.NoticeType == "bot_offline":
		c.amend(true, func(s Status) Status { return s.withHealth(false) })
	case e.MetaEventType == "heartbeat" && e.Status.Online != nil:
		c.amend(true, func(s Status) Status { return s.withHealth(*e.Status.Online) })
	}
	c.handler.Event(e)
}

// withoutURL drops the address, and with it any token, that net/http puts in its errors.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
