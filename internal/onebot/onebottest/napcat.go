// Package onebottest is a fake NapCat for tests and benchmarks. It speaks all four transports
// with NapCat's quirks, keeps history, and records what it was asked to do.
package onebottest

import (
	"context"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"magpie/internal/onebot"
	"magpie/internal/tool"
)

// The accounts and groups of the fake's world, which are those of the sample events.
const (
	Bot      onebot.ID = 1000000001
	Owner    onebot.ID = 1000000002
	Member   onebot.ID = 3000000003
	Stranger onebot.ID = 1000000004

	Group      onebot.ID = 700000001
	OtherGroup onebot.ID = 700000002
	NewGroup   onebot.ID = 700000003

	// Token is the access token on every transport.
	Token = "napcat-test-token"
)

// T is the part of testing.TB that the fake needs, so that benchmark programs can stand in.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// NapCat is the fake. Its methods may be called from any goroutine.
type NapCat struct {
	t          T
	http, ws   *httptest.Server
	life       context.Context
	background sync.WaitGroup

	emit sync.Mutex // keeps the order of events the order of history

	mu       sync.Mutex // guards the rest
	account  onebot.ID
	online   bool
	away     bool
	strings  bool
	groups   []onebot.ID
	invites  map[string]onebot.ID     // by flag
	sockets  map[*websocket.Conn]bool // true for those that get events
	postURL  string
	history  map[onebot.Chat][]*onebot.Event
	byID     map[onebot.ID]*onebot.Event
	counter  int64
	calls    []Call
	sent     []Sent
	handlers map[string]Handler
	forwards map[string][]onebot.Event
}

// New starts a fake on loopback, and stops it when the test ends.
func New(t T) *NapCat {
	life, stop := context.WithCancel(context.Background())
	n := &NapCat{
		t: t, life: life, account: Bot, online: true, groups: []onebot.ID{Group, OtherGroup},
		invites: map[string]onebot.ID{}, sockets: map[*websocket.Conn]bool{},
		history: map[onebot.Chat][]*onebot.Event{}, byID: map[onebot.ID]*onebot.Event{},
		handlers: map[string]Handler{}, forwards: map[string][]onebot.Event{},
	}
	n.http, n.ws = httptest.NewServer(n.httpServer()), httptest.NewServer(n.socketServer())
	t.Cleanup(func() {
		stop()
		n.SetAway(true)
		n.http.Close()
		n.ws.Close()
		n.background.Wait()
	})
	return n
}

// HTTPURL is the address of the HTTP server.
func (n *NapCat) HTTPURL() string { return n.http.URL }

// WSURL is the address of the forward WebSocket server.
func (n *NapCat) WSURL() string { return "ws" + strings.TrimPrefix(n.ws.URL, "http") }

func (n *NapCat) locked(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
}

// SetAccount logs in another account.
func (n *NapCat) SetAccount(account onebot.ID) { n.locked(func() { n.account = account }) }

// UseStrings makes messages CQ strings in events and answers.
func (n *NapCat) UseStrings() { n.locked(func() { n.strings = true }) }

// SetOnline logs the account in or out, and sends a heartbeat that says so.
func (n *NapCat) SetOnline(online bool) {
	n.Emit(`{"time":` + strconv.FormatInt(time.Now().Unix(), 10) + `,"self_id":` + Bot.String() +
		`,"post_type":"meta_event","meta_event_type":"heartbeat","status":{"online":` + strconv.FormatBool(online) + `,"good":true},"interval":30000}`)
}

// SetAway cuts every connection and refuses new ones, or ends that. Meanwhile messages only reach history.
func (n *NapCat) SetAway(away bool) {
	n.locked(func() { n.away = away })
	if away {
		n.Drop()
	}
}

// AddForward makes the content of a merged forward known.
func (n *NapCat) AddForward(id string, messages ...onebot.Event) {
	n.locked(func() { n.forwards[id] = messages })
}

// Say has a person write to the bot in private.
func (n *NapCat) Say(user onebot.ID, text string) onebot.Event {
	return n.Post(n.Compose(onebot.PrivateChat(user), user, onebot.Text(text)))
}

// At makes a mention.
func At(user onebot.ID) onebot.Segment {
	return onebot.Segment{Type: "at", Data: onebot.Data{"qq": user.String()}}
}

// Mention has a person address the bot in a group.
func (n *NapCat) Mention(group, user onebot.ID, text string) onebot.Event {
	return n.Post(n.Compose(onebot.GroupChat(group), user, At(Bot), onebot.Text(" "+text)))
}

// Compose makes the event of a new message, for [NapCat.Post] or [NapCat.Remember].
func (n *NapCat) Compose(chat onebot.Chat, user onebot.ID, segments ...onebot.Segment) onebot.Event {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.counter++
	e := onebot.Event{
		Time: time.Now().Unix(), SelfID: n.account, PostType: "message", MessageType: "private", SubType: "friend",
		UserID: user, TargetID: chat.ID, Sender: person(user), Message: append(onebot.Message{}, segments...),
		MessageID: onebot.ID(n.counter * 1103515245 % (1<<31 - 1)), // unordered, like NapCat's hash
		RealSeq:   onebot.ID(n.counter),
	}
	if chat.Group {
		e.MessageType, e.SubType, e.GroupID, e.GroupName, e.TargetID = "group", "normal", chat.ID, "群"+chat.ID.String(), 0
	}
	if user == n.account {
		e.PostType, e.TargetID = "message_sent", chat.ID
	}
	return e
}

func person(user onebot.ID) onebot.Member {
	names := map[onebot.ID]string{Bot: "Magpie", Owner: "主人", Member: "小明", Stranger: "路人"}
	return onebot.Member{UserID: user, Nickname: names[user]}
}

// Post lets an event happen.
func (n *NapCat) Post(e onebot.Event) onebot.Event {
	n.emit.Lock()
	defer n.emit.Unlock()
	n.Remember(e)
	n.broadcast(n.encode(n.wireForm(&e)))
	return e
}

// Emit sends a frame as it is. If it is an event, that also happens.
func (n *NapCat) Emit(frame string) {
	n.emit.Lock()
	defer n.emit.Unlock()
	var e onebot.Event
	if tool.Unmarshal([]byte(frame), &e) == nil {
		n.Remember(e)
	}
	n.broadcast([]byte(frame))
}

// Remember lets an event happen without telling anyone.
func (n *NapCat) Remember(e onebot.Event) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case e.MessageType != "":
		if old := n.byID[e.MessageID]; old == nil || old.Time != e.Time || old.RealSeq != e.RealSeq {
			n.byID[e.MessageID] = &e
			n.history[e.Chat()] = append(n.history[e.Chat()], &e)
		}
	case strings.HasSuffix(e.NoticeType, "_recall"):
		n.forget(e.MessageID)
	case e.NoticeType == "bot_offline":
		n.online = false
	case e.Status.Online != nil:
		n.online = *e.Status.Online
	case e.SubType == "invite" && e.PostType == "request":
		n.invites[e.Flag] = e.GroupID
	case e.NoticeType == "group_increase" && e.UserID == n.account && !slices.Contains(n.groups, e.GroupID):
		n.groups = append(n.groups, e.GroupID)
	case e.NoticeType == "group_decrease" && e.UserID == n.account:
		n.groups = slices.DeleteFunc(n.groups, func(id onebot.ID) bool { return id == e.GroupID })
	}
}

func (n *NapCat) forget(id onebot.ID) {
	if e := n.byID[id]; e != nil {
		delete(n.byID, id)
		n.history[e.Chat()] = slices.DeleteFunc(n.history[e.Chat()], func(other *onebot.Event) bool { return other == e })
	}
}

// wireForm adds the fields that NapCat derives from a message.
func (n *NapCat) wireForm(e *onebot.Event) any {
	if e.MessageType == "" {
		return e
	}
	form := struct {
		*onebot.Event
		Message    any       `json:"message"`
		Format     string    `json:"message_format"`
		RawMessage string    `json:"raw_message"`
		Seq        onebot.ID `json:"message_seq"`
		RealID     onebot.ID `json:"real_id"`
		RealSeq    string    `json:"real_seq"`
	}{e, e.Message, "array", strings.TrimSpace(e.Message.CQ()), e.MessageID, e.MessageID, e.RealSeq.String()}
	n.locked(func() {
		if n.strings {
			form.Message, form.Format = e.Message.CQ(), "string"
		}
	})
	return form
}

func (n *NapCat) encode(v any) []byte {
	data, err := tool.Marshal(v)
	if err != nil {
		n.t.Fatalf("encode %T: %v", v, err)
	}
	return data
}

// Calls lists the calls of an action so far, or of all actions for "".
func (n *NapCat) Calls(action string) []Call {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(n.calls), func(c Call) bool { return action != "" && c.Action != action })
}

// Sent lists the messages and files that reached a chat.
func (n *NapCat) Sent() []Sent {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.sent)
}

// AwaitSent waits until count messages have reached a chat, and lists them.
func (n *NapCat) AwaitSent(count int) []Sent {
	n.t.Helper()
	Await(n.t, strconv.Itoa(count)+" sent messages", func() bool { return len(n.Sent()) >= count })
	return n.Sent()
}

// AwaitLink waits until a socket that takes events is open.
func (n *NapCat) AwaitLink() {
	n.t.Helper()
	Await(n.t, "a connection", func() bool { return n.Links() > 0 })
}

// Await waits until done holds, and fails the test if that takes absurdly long.
func Await(t T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
