package onebot_test

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"magpie/internal/onebot"
	. "magpie/internal/onebot/onebottest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// link is a running client and all that its handler heard.
type link struct {
	*onebot.Client
	t     *testing.T
	mu    sync.Mutex
	heard []string
}

func (l *link) note(what string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heard = append(l.heard, what)
}

func (l *link) Gap()                    { l.note("gap") }
func (l *link) Changed(s onebot.Status) { l.note(string(s.State)) }
func (l *link) Event(e *onebot.Event) {
	if e.PostType == "message" {
		l.note(e.Message.String())
	}
}

func (l *link) count(what string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(l.heard), func(s string) bool { return s != what }))
}

func (l *link) hear(what string) {
	l.t.Helper()
	Await(l.t, what, func() bool { return l.count(what) > 0 })
}

func (l *link) reach(state onebot.State) {
	l.t.Helper()
	Await(l.t, string(state), func() bool { return l.Status().State == state })
}

func start(t *testing.T, opts onebot.Options) *link {
	l := &link{t: t}
	l.Client = onebot.New(opts, l)
	var running sync.WaitGroup
	running.Go(func() { l.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return l
}

func onEachTransport(t *testing.T, test func(*testing.T, *NapCat, onebot.Options)) {
	for _, transport := range Transports() {
		t.Run(string(transport), func(t *testing.T) {
			napcat := New(t)
			test(t, napcat, napcat.Options(transport))
		})
	}
}

func hello() onebot.Request {
	return onebot.PrivateChat(Owner).Send(onebot.Message{onebot.Text("[CQ:at,qq=all]")})
}

func TestEventsAndActions(t *testing.T) {
	onEachTransport(t, func(t *testing.T, napcat *NapCat, opts onebot.Options) {
		l := start(t, opts)
		l.reach(onebot.Online)
		napcat.Say(Owner, "array")
		napcat.UseStrings()
		napcat.Say(Owner, "a[0] & b")
		l.hear("array")
		l.hear("a[0] & b")
		if _, err := l.Call(t.Context(), hello()); err != nil {
			t.Fatal(err)
		}
		if sent := napcat.Sent(); len(sent) != 1 || sent[0].Message[0].Type != "text" {
			t.Errorf("sent %+v", sent)
		}
		_, err := l.Call(t.Context(), onebot.GroupChat(NewGroup).Send(onebot.Message{onebot.Text("x")}))
		if _, ok := errors.AsType[*onebot.Refusal](err); !ok {
			t.Errorf("a send to a foreign group gave %v", err)
		}
	})
}

func TestComesBackAndReportsTheGap(t *testing.T) {
	onEachTransport(t, func(t *testing.T, napcat *NapCat, opts onebot.Options) {
		if !opts.Streams() {
			napcat.SetAway(true) // HTTP would notice only at its next probe
		}
		l := start(t, opts)
		if opts.Streams() {
			l.reach(onebot.Online)
			napcat.SetAway(true)
		}
		l.reach(onebot.Unreachable)
		if _, err := l.Call(t.Context(), hello()); !errors.Is(err, onebot.ErrDown) {
			t.Errorf("a call on a dead link gave %v", err)
		}
		gaps := l.count("gap")
		napcat.SetAway(false)
		l.reach(onebot.Online)
		if l.count("gap") == gaps {
			t.Error("no gap was reported")
		}
	})
}

func TestWrongTokenIsNeverOnline(t *testing.T) {
	onEachTransport(t, func(t *testing.T, _ *NapCat, opts onebot.Options) {
		opts.Token, opts.ListenToken = "wrong", "wrong"
		l := start(t, opts)
		l.reach(onebot.TokenRefused)
		if l.count("online") > 0 {
			t.Error("the link was shown as online")
		}
	})
}

func TestWrongAccount(t *testing.T) {
	onEachTransport(t, func(t *testing.T, napcat *NapCat, opts onebot.Options) {
		opts.Account = 42
		l := start(t, opts)
		l.reach(onebot.WrongAccount)
		if _, err := l.Call(t.Context(), hello()); !errors.Is(err, onebot.ErrDown) || len(napcat.Sent()) > 0 {
			t.Errorf("a call for the wrong account gave %v", err)
		}
	})
}

func TestLoggedOut(t *testing.T) {
	onEachTransport(t, func(t *testing.T, napcat *NapCat, opts onebot.Options) {
		l := start(t, opts)
		l.reach(onebot.Online)
		napcat.SetOnline(false)
		l.reach(onebot.LoggedOut)
		napcat.SetOnline(true)
		l.reach(onebot.Online)
	})
}

func TestUnknownOutcomes(t *testing.T) {
	onEachTransport(t, func(t *testing.T, napcat *NapCat, opts onebot.Options) {
		l := start(t, opts)
		l.reach(onebot.Online)
		napcat.Handle("send_private_msg", func(Call, func() (any, error)) (any, error) { return nil, ErrSendTimeout })
		if _, err := l.Call(t.Context(), hello()); !errors.Is(err, onebot.ErrUnknown) {
			t.Errorf("NapCat's timeout gave %v", err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		napcat.Handle("send_private_msg", func(call Call, normal func() (any, error)) (any, error) {
			cancel()
			return napcat.Hang(call, normal)
		})
		if _, err := l.Call(ctx, hello()); !errors.Is(err, onebot.ErrUnknown) {
			t.Errorf("silence gave %v", err)
		}
		if _, err := l.Call(t.Context(), onebot.Request{Action: "get_status"}); err != nil {
			t.Errorf("a cancelled call cost the link: %v", err)
		}
	})
}

func TestOnlyListedActionsAreSent(t *testing.T) {
	napcat := New(t)
	l := start(t, napcat.Options(HTTP))
	l.reach(onebot.Online)
	for _, action := range []string{"get_cookies", "get_status_async", "get_status/../get_cookies", "send_msg", ".handle_quick_operation"} {
		if _, err := l.Call(t.Context(), onebot.Request{Action: action}); err == nil {
			t.Errorf("%s was allowed", action)
		}
	}
	for _, call := range napcat.Calls("") {
		if !onebot.Allowed(call.Action) {
			t.Errorf("%s reached NapCat", call.Action)
		}
	}
}

func TestBadFramesCostOnlyThemselves(t *testing.T) {
	napcat := New(t)
	l := start(t, napcat.Options(Forward))
	l.reach(onebot.Online)
	for _, frame := range []string{"", "not json", "[]", `{"post_type":"message","message":7}`, `{"echo":"99","retcode":0}`,
		strings.Repeat("[", 100_000), strings.Repeat("x", 51<<20),
		`{"post_type":"message","self_id":42,"message":"another account"}`} {
		napcat.Emit(frame)
	}
	napcat.Say(Owner, "still here")
	l.hear("still here")
	if l.count("unreachable") > 0 || l.count("another account") > 0 {
		t.Errorf("heard %q", l.heard)
	}
}

func TestAnAnswerThatCannotBeReadFailsItsCallAtOnce(t *testing.T) {
	for _, transport := range []Transport{Forward, HTTP} {
		napcat := New(t)
		l := start(t, napcat.Options(transport))
		l.reach(onebot.Online)
		napcat.Handle("get_file", func(Call, func() (any, error)) (any, error) { return strings.Repeat("x", 53<<20), nil })
		if _, err := l.Call(t.Context(), onebot.Request{Action: "get_file"}); !errors.Is(err, onebot.ErrUnknown) || !strings.Contains(err.Error(), "50 MiB") {
			t.Errorf("%s: a huge answer gave %v", transport, err)
		}
		if _, err := l.Call(t.Context(), hello()); err != nil {
			t.Errorf("%s: it cost the link: %v", transport, err)
		}
	}
}

func TestFieldsOfAnotherTypeCostNothing(t *testing.T) {
	const odd = `{"post_type":"message","time":"1700000000","flag":17,"sub_type":false,"sender":{"nickname":233,"title":{}},
		"message":[{"type":"reply","data":{"id":5}},null,{"type":"text","data":{"text":"odd"}}]}`
	napcat := New(t)
	l := start(t, napcat.Options(Forward))
	l.reach(onebot.Online)
	napcat.Emit(odd)
	l.hear("odd")
	napcat.Handle("get_friend_msg_history", func(Call, func() (any, error)) (any, error) {
		return jsontext.Value(`{"messages":[` + odd + `,{"time":1700000001.5}]}`), nil
	})
	page, err := onebot.History(t.Context(), l, onebot.PrivateChat(Owner), onebot.Page{Count: 2})
	if err != nil || page[0].Time != 1700000000 || page[0].Flag != "17" || page[0].Sender.Name() != "233" || page[1].Time != 1700000001 {
		t.Errorf("got %+v, %v", page, err)
	}
}

func TestAForwardInTheStandardsForm(t *testing.T) {
	napcat := New(t)
	l := start(t, napcat.Options(Forward))
	l.reach(onebot.Online)
	napcat.Handle("get_forward_msg", func(Call, func() (any, error)) (any, error) {
		return jsontext.Value(`{"message":[{"type":"node","data":{"nickname":"甲","content":"你好"}},
			{"type":"node","data":{"nickname":"乙","content":[],"message":[{"type":"text","data":{"text":"在"}}]}}]}`), nil
	})
	if got, err := onebot.Transcript(t.Context(), l, onebot.Segment{Type: "forward"}); got != "甲: 你好\n乙: 在" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestUnsignedEventsAreRefused(t *testing.T) {
	opts := New(t).Options(HTTP)
	l := start(t, opts)
	l.reach(onebot.Online)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	response, err := client.Post("http://"+opts.Listen, "application/json", strings.NewReader(`{"post_type":"message","message":"unsigned"}`))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if status := l.Status(); response.StatusCode != http.StatusForbidden || l.count("unsigned") > 0 || !strings.Contains(status.Detail, "signature") {
		t.Errorf("got %s and %+v", response.Status, status)
	}
}

func TestSignatureIsHMACSHA1(t *testing.T) {
	// Test case 2 of RFC 2202.
	if got := onebot.Signature("Jefe", []byte("what do ya want for nothing?")); got != "sha1=effcdf6ae5eb2fa2d27416d5f184df9c259a7c79" {
		t.Error(got)
	}
}

func TestStatusHidesATokenInTheURL(t *testing.T) {
	napcat := New(t)
	napcat.SetAway(true)
	for _, url := range []string{napcat.WSURL(), napcat.HTTPURL()} {
		l := start(t, onebot.Options{URL: url + "/?access_token=" + Token, Timeout: time.Minute})
		l.hear("unreachable")
		if detail := l.Status().Detail; strings.Contains(detail, Token) {
			t.Error(detail)
		}
	}
}

func TestHistoryPagesToBothEnds(t *testing.T) {
	napcat := New(t)
	l := start(t, napcat.Options(Forward))
	l.reach(onebot.Online)
	read := func(page onebot.Page) string {
		events, err := onebot.History(t.Context(), l, onebot.PrivateChat(Owner), page)
		if err != nil {
			t.Fatal(err)
		}
		var texts []onebot.Message
		for _, e := range events {
			texts = append(texts, e.Message)
		}
		return fmt.Sprint(texts)
	}
	if got := read(onebot.Page{Count: 2}); got != "[]" {
		t.Errorf("an empty chat gave %s", got)
	}
	var ids []onebot.ID
	for i := range 5 {
		ids = append(ids, napcat.Say(Owner, strconv.Itoa(i)).MessageID)
	}
	for page, want := range map[onebot.Page]string{
		{Count: 2}:                            "[3 4]",
		{Count: 2, From: ids[3]}:              "[1 2]",
		{Count: 2, From: ids[1]}:              "[0]",
		{Count: 2, From: ids[0]}:              "[]",
		{Count: 2, From: ids[0], Newer: true}: "[1 2]",
		{Count: 2, From: ids[4], Newer: true}: "[]",
	} {
		if got := read(page); got != want {
			t.Errorf("%+v gave %s, want %s", page, got, want)
		}
	}
}
