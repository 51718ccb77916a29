package mcpserver_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	. "magpie/internal/mcpserver/mcptest"
	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

func (f *fixture) owner(t *testing.T) *Client { return Connect(t, f.Server, tool.Owner("stdio")) }

func TestInitializeNegotiatesAndMayBeRepeated(t *testing.T) {
	c := newFixture().owner(t)
	for asked, want := range map[string]string{"2024-11-05": "2024-11-05", "2025-03-26": "2025-03-26", "2025-06-18": "2025-06-18", "2025-11-25": "2025-11-25", "1999-01-01": "2025-11-25"} {
		Contains(t, c.Result("initialize", `{"protocolVersion":"`+asked+`","capabilities":{}}`), `"protocolVersion":"`+want, "call kb_search", "call kb_search")
		c.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		Contains(t, c.Call("echo", `{"text":"hi"}`), "hi")
	}
	Contains(t, c.Result("server/discover", "{"+Meta("{}")+"}"), "2026-07-28", "2024-11-05")
	Contains(t, c.Result("tools/list", "{"+Meta("{}")+"}"), `"resultType":"complete"`, `"cacheScope":"private"`, `"ttlMs":0`)
}

func TestBadInputGetsAnErrorAndTheSessionGoesOn(t *testing.T) {
	c := newFixture().owner(t)
	for line, want := range map[string]string{
		`not json`: `"id":null,"error":{"code":-32700`,
		`[]`:       `"code":-32700`,
		`{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":`:                                      `"id":"a","error":{"code":-32700`,
		`{"jsonrpc":"2.0","id":1,"method":"no/such"}`:                                                            `"code":-32601`,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call"}`:                                                         `params`,
		`{"jsonrpc":"2.0","id":1,"method":"initialize"}`:                                                         `params`,
		`{"jsonrpc":"2.0","id":1,"method":"notifications/initialized"}`:                                          `"code":-32600`,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":5}}`:                                     `"code":-32602`,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"ecko"}}`:                                `did you mean echo?`,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"off"}}`:                                 `some.setting`,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":[]}}`:                 `"isError":true`,
		`{"jsonrpc":"2.0","id":1,"method":"logging/setLevel","params":{"level":"loud"}}`:                         `not a log level`,
		"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"\xc4\xe3\"}}":            `not UTF-8`,
		`{"method":"tools/call","params":{"name":"` + strings.Repeat("x", 49<<20) + `"},"jsonrpc":"2.0","id":8}`: `"id":8,"error":{"code":-32600,"message":"the message is longer`,
	} {
		c.Send("%s", line)
		Contains(t, c.Frame(), want)
		Contains(t, c.Call("echo", `{"text":"still here"}`), "still here")
	}
}

func TestBatch(t *testing.T) {
	c := newFixture().owner(t)
	c.Send(`[{"jsonrpc":"2.0","id":1,"method":"ping"},{"jsonrpc":"2.0","method":"notifications/initialized"},7]`)
	c.EndInput()
	Contains(t, c.Frame(), `[{"jsonrpc":"2.0","id":1,"result":{}},{"jsonrpc":"2.0","id":null,"error"`)
}

func TestSpeakerOnlyNarrows(t *testing.T) {
	f := newFixture()
	owner, guest := f.owner(t), Connect(t, f.Server, tool.Guest("bot", "stdio"))
	scope := func(c *Client, meta string) mcpwire.Message {
		return c.Request("tools/call", `{"name":"kb_search","_meta":{`+meta+`}}`)
	}
	Contains(t, scope(owner, ``).Result, `\"owner\"`)
	Contains(t, scope(owner, `"magpie/user":"qq:1"`).Result, `\"user:qq:1\"`)
	Contains(t, scope(owner, `"magpie/user":"qq:1","magpie/group":"qq:2"`).Result, `\"group:qq:2\"`)
	Contains(t, scope(guest, `"magpie/user":"qq:1"`).Result, `\"user:token:bot/qq:1\"`)
	for _, meta := range []string{`"magpie/user":123`, `"magpie/user":""`, `"magpie/group":{}`, `"magpie/user":"a\nb"`} {
		if response := scope(owner, meta); response.Error == nil {
			t.Errorf("%s ran as %s", meta, response.Result)
		}
	}
}

func TestEachCallerSeesItsOwn(t *testing.T) {
	f := newFixture()
	owner, guest := f.owner(t), Connect(t, f.Server, tool.Guest("bot", "stdio"))
	if got := guest.Keys("tools/list", "name"); !slices.Equal(got, []string{"kb_search"}) {
		t.Errorf("the guest sees %v", got)
	}
	Contains(t, guest.Call("echo", `{"text":"x"}`), "DENIED")

	Contains(t, owner.Result("resources/read", `{"uri":"kb://note/owner"}`), "你好")
	Contains(t, guest.Result("resources/list", `{}`), "kb://note/user:token:bot")
	Contains(t, guest.Result("resources/templates/list", `{}`), "kb://note/{scope}")
	Contains(t, guest.Request("resources/read", `{"uri":"kb://note/owner"}`).Error.Message, "no such note")

	Contains(t, owner.Result("prompts/get", `{"name":"greet","arguments":{"who":"小明"}}`), "Greet 小明")
	Contains(t, owner.Request("prompts/get", `{"name":"greet"}`).Error.Message, `needs the argument "who"`)
	Lacks(t, guest.Result("prompts/list", `{}`), "greet")
	Contains(t, guest.Request("prompts/get", `{"name":"greet"}`).Error.Message, "not found")
}

func TestCancellation(t *testing.T) {
	f := newFixture()
	c := f.owner(t)
	c.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, c.Start("tools/call", `{"name":"wait"}`))
	if err := <-f.left; !errors.Is(err, context.Canceled) {
		t.Errorf("the tool ended with %v", err)
	}
	c.EndInput()
	if frame := c.Frame(); frame != nil {
		t.Errorf("a cancelled request was answered: %s", frame)
	}
}

func TestEndOfInputDrains(t *testing.T) {
	for _, finishes := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture()
			c := f.owner(t)
			c.Start("tools/call", `{"name":"wait"}`)
			c.EndInput()
			synctest.Wait()
			if finishes {
				close(f.release)
				Contains(t, c.Response().Result, "released")
			}
			for c.Frame() != nil { // the server stops, at the latest when its time to drain is up
			}
		})
	}
}

func TestLogLevels(t *testing.T) {
	c := newFixture().owner(t)
	heard := func(params string) int {
		c.Result("tools/call", params)
		return len(c.Heard)
	}
	all := heard(`{"name":"talk"}`)
	c.Result("logging/setLevel", `{"level":"warning"}`)
	if loud, stateless := heard(`{"name":"talk"}`), heard(`{"name":"talk",`+Meta("{}")+`}`); all != 2 || loud != 1 || stateless != 0 {
		t.Errorf("heard %d lines, then %d at warning, and %d when stateless", all, loud, stateless)
	}
}

func TestQuestionToAStatelessClient(t *testing.T) {
	f := newFixture()
	c, meta := f.owner(t), Meta(`{"elicitation":{}}`)
	Contains(t, c.Result("tools/call", `{"name":"ask",`+Meta("{}")+`}`), "cannot answer")

	asked := c.Result("tools/call", `{"name":"ask",`+meta+`}`)
	Contains(t, asked, `"resultType":"input_required"`, "Name?")
	again := fmt.Sprintf(`{"name":"ask","requestState":%s,"inputResponses":{"answer":{"action":"decline"}},%s}`, mcpwire.Get([]byte(asked), "requestState"), meta)
	Contains(t, Connect(t, f.Server, tool.Guest("bot", "stdio")).Request("tools/call", again).Error.Message, "has ended")
	Contains(t, c.Result("tools/call", again), `"resultType":"complete"`, "decline")
	Contains(t, c.Request("tools/call", again).Error.Message, "has ended")
}

func TestAnnouncements(t *testing.T) {
	f := newFixture()
	subscriber, other, stateless := f.owner(t).Initialize("{}"), f.owner(t).Initialize("{}"), f.owner(t)
	subscriber.Result("resources/subscribe", `{"uri":"a://1"}`)
	stateless.Start("subscriptions/listen", `{"notifications":{"promptsListChanged":true},`+Meta("{}")+`}`)
	Contains(t, stateless.Next().Method, "acknowledged")

	f.Announce("notifications/resources/updated", []byte(`{"uri":"a://1"}`))
	f.Announce("notifications/prompts/list_changed", nil)
	Contains(t, subscriber.Next().Params, "a://1")
	Contains(t, other.Next().Method, "list_changed")
	Contains(t, stateless.Next().Frame().Bytes(), "list_changed", `subscriptionId":1`)
}
