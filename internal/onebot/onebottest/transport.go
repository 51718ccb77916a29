package onebottest

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"

	"magpie/internal/onebot"
	"magpie/internal/tool"
)

func authorized(r *http.Request) bool {
	return cmp.Or(r.URL.Query().Get("access_token"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) == Token
}

func (n *NapCat) isAway() (away bool) {
	n.locked(func() { away = n.away })
	return away
}

func (n *NapCat) httpServer() http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if n.isAway() {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		if !authorized(r) {
			w.WriteHeader(http.StatusForbidden)
			_, _ = io.WriteString(w, `{"message":"token verify failed!"}`)
			return
		}
		call := Call{Action: strings.Split(r.URL.Path, "/")[1]}
		call.Params, _ = io.ReadAll(r.Body)
		data, err := n.run(call)
		_, _ = w.Write(n.encode(answer(data, err, nil, false)))
	}
}

func (n *NapCat) socketServer() http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if n.isAway() {
			panic(http.ErrAbortHandler)
		}
		n.background.Add(1)
		defer n.background.Done()
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		if !authorized(r) { // NapCat refuses only after the upgrade
			_ = conn.Write(n.life, websocket.MessageText, n.encode(answer(nil, &onebot.Refusal{Retcode: 1403, Message: "token验证失败"}, nil, true)))
			_ = conn.Close(websocket.StatusNormalClosure, "")
			return
		}
		n.serve(conn, r.URL.Path != "/api")
	}
}

// Dial makes the fake a reverse WebSocket client of url, which redials until the test ends.
func (n *NapCat) Dial(url, token string) {
	n.background.Go(func() {
		client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
		for ; n.life.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if n.isAway() {
				continue
			}
			header := http.Header{"X-Client-Role": {"Universal"}, "Authorization": {"Bearer " + token}}
			n.locked(func() { header.Set("X-Self-ID", n.account.String()) })
			conn, _, err := websocket.Dial(n.life, url, &websocket.DialOptions{HTTPHeader: header, HTTPClient: client}) //nolint:bodyclose // Dial owns the body
			if err == nil {
				n.serve(conn, true)
			}
		}
	})
}

// PostTo makes the fake post each event to url, once and signed.
func (n *NapCat) PostTo(url string) { n.locked(func() { n.postURL = url }) }

// Drop cuts every socket, with no closing handshake.
func (n *NapCat) Drop() {
	n.mu.Lock()
	sockets := n.sockets
	n.sockets = map[*websocket.Conn]bool{}
	n.mu.Unlock()
	for conn := range sockets {
		_ = conn.CloseNow()
	}
}

// Links counts the open sockets.
func (n *NapCat) Links() (count int) {
	n.locked(func() { count = len(n.sockets) })
	return count
}

func (n *NapCat) serve(conn *websocket.Conn, events bool) {
	defer conn.CloseNow() //nolint:errcheck // it is broken already
	conn.SetReadLimit(50 << 20)
	n.emit.Lock()
	hello := onebot.Event{Time: time.Now().Unix(), PostType: "meta_event", MetaEventType: "lifecycle", SubType: "connect"}
	n.locked(func() { n.sockets[conn], hello.SelfID = events, n.account })
	if events {
		_ = conn.Write(n.life, websocket.MessageText, n.encode(hello))
	}
	n.emit.Unlock()
	defer n.locked(func() { delete(n.sockets, conn) })
	for !n.isAway() {
		_, frame, err := conn.Read(n.life)
		if err != nil {
			return
		}
		n.background.Go(func() { // so answers may come out of order
			var request struct {
				Call
				Echo jsontext.Value `json:"echo"`
			}
			_ = tool.Unmarshal(frame, &request) // an unknown action, then
			data, err := n.run(request.Call)
			_ = conn.Write(n.life, websocket.MessageText, n.encode(answer(data, err, request.Echo, true)))
		})
	}
}

func (n *NapCat) broadcast(frame []byte) {
	n.mu.Lock()
	sockets, url, account, away := maps.Clone(n.sockets), n.postURL, n.account, n.away
	n.mu.Unlock()
	for conn, events := range sockets {
		if events {
			_ = conn.Write(n.life, websocket.MessageText, frame) // a dead socket misses the event
		}
	}
	if url == "" || away {
		return
	}
	// A reader of unknown length makes the request chunked, as NapCat's is.
	post, err := http.NewRequestWithContext(n.life, http.MethodPost, url, io.MultiReader(bytes.NewReader(frame)))
	if err != nil {
		n.t.Fatalf("post an event: %v", err)
	}
	post.Close = true
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set("X-Self-ID", account.String())
	post.Header.Set("X-Signature", onebot.Signature(Token, frame))
	if response, err := n.http.Client().Do(post); err == nil {
		_ = response.Body.Close()
	}
}
