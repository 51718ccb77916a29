package onebot

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"magpie/internal/secret"
)

// maxPost bounds a posted event, which has to be read before its signature can be checked.
const maxPost = 4 << 20

// listen serves NapCat's requests until ctx ends. The port may be busy for a while, since
// the link's last holder may still have it. Tried is called after each attempt to listen.
func (c *Client) listen(ctx context.Context, handler http.Handler, tried func()) {
	defer tried()
	for busy := false; ctx.Err() == nil; {
		listener, err := net.Listen("tcp", c.opts.Listen)
		tried()
		if err != nil {
			busy = true
			c.trouble(Status{State: Unreachable, Detail: err.Error() + "; free that port or change qq.listen"})
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
			continue
		}
		if busy && c.opts.URL == "" {
			c.trouble(c.absent())
		} else if busy {
			c.trouble(Status{})
		}
		var running sync.RWMutex // read-locked by handlers, which Close does not wait for
		server := &http.Server{
			ReadHeaderTimeout: probeTimeout, IdleTimeout: time.Minute,
			BaseContext: func(net.Listener) context.Context { return ctx },
			Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if running.TryRLock() {
					defer running.RUnlock()
					handler.ServeHTTP(w, r)
				}
			}),
		}
		stop := context.AfterFunc(ctx, func() { _ = server.Close() })
		_ = server.Serve(listener) // the loop listens again unless ctx has ended
		if !stop() {
			running.Lock()
		}
	}
}

func (c *Client) absent() Status {
	return Status{State: Unreachable, Detail: "NapCat has not connected; give it a WebSocket client for ws://" + c.opts.Listen}
}

func (c *Client) missNapCat() {
	c.amend(false, func(s Status) Status {
		if s.State == Connecting {
			return c.absent()
		}
		return s
	})
}

// trouble reports a fault on the listening side. Anyone can knock there, so it never
// changes the state of a link that works.
func (c *Client) trouble(status Status) {
	if c.opts.URL == "" {
		c.amend(false, func(Status) Status { return status })
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.eventFault = status.Detail
	c.change(c.status)
}

// reverse accepts NapCat's WebSocket. The newest one replaces the last, which may be dead unnoticed.
type reverse struct {
	client *Client

	mu   sync.Mutex // guards the rest
	end  context.CancelFunc
	done chan struct{}
}

func (v *reverse) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := v.client
	if r.Header.Get("Upgrade") == "" {
		http.Error(w, "magpie expects a WebSocket here; for HTTP events, set qq.url too", http.StatusUpgradeRequired)
		return
	}
	_, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token := c.opts.ListenToken; token == "" || !hmac.Equal([]byte(cmp.Or(bearer, r.URL.Query().Get("access_token"))), []byte(token)) {
		c.trouble(tokenRefused())
		http.Error(w, "wrong token", http.StatusForbidden)
		return
	}
	if account, _ := ParseID(r.Header.Get("X-Self-ID")); c.foreign(account) {
		c.trouble(wrongAccount(account, c.opts.Account))
		http.Error(w, "wrong account", http.StatusForbidden)
		return
	}
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	ctx, end := context.WithCancel(r.Context())
	defer end()
	done := make(chan struct{})
	defer close(done)
	v.mu.Lock()
	if v.end != nil {
		v.end()
		<-v.done
	}
	v.end, v.done = end, done
	v.mu.Unlock()
	c.fail(c.serve(ctx, conn))
}

// postedEvents takes the events that NapCat posts.
type postedEvents struct{ client *Client }

func (p postedEvents) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := p.client
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(probeTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxPost))
	if err != nil || r.Method != http.MethodPost {
		http.Error(w, "magpie expects a posted event of at most 4 MiB here", http.StatusBadRequest)
		return
	}
	if token := c.opts.ListenToken; token == "" || !hmac.Equal([]byte(r.Header.Get("X-Signature")), []byte(Signature(token, body))) {
		c.trouble(Status{Detail: "an event with a wrong signature was refused; give NapCat's HTTP client the token of qq.listen_token"})
		http.Error(w, "wrong signature", http.StatusForbidden)
		return
	}
	c.trouble(Status{})
	if event, ok := parseEvent(body); ok {
		c.dispatch(event)
	}
	w.WriteHeader(http.StatusNoContent) // NapCat would run a body as an operation
}

// Signature is the X-Signature header of a posted event.
func Signature(token secret.String, body []byte) string {
	mac := hmac.New(sha1.New, []byte(token))
	mac.Write(body)
	return "sha1=" + hex.EncodeToString(mac.Sum(nil))
}
