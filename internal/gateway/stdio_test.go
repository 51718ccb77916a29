package gateway_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"magpie/internal/gateway"
	. "magpie/internal/mcpserver/mcptest"
	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

func TestArgumentsAndResultsPassUnchanged(t *testing.T) {
	c := serve(t, fake("a")).owner()
	const args = `{"id":12345678901234567890,"price":1.10,"cut":"\ud83d","nested":{"name":"<&>"}}`
	Contains(t, c.Result("tools/call", `{"name":"a_echo","Name":"say","arguments":`+args+`,"future":[1],"_meta":{"trace":"t"}}`),
		`"request":{"name":"echo","arguments":`+args+`,"_meta":{"trace":"t"},"future":[1]}`)
	Contains(t, c.Result("tools/list", "{}"), `"x-vendor":1`)

	const result = `{"content":[{"type":"image","data":"AAAA","mimeType":"image/png"},{"type":"hologram","depth":3}],"isError":true,"future":12345678901234567890}`
	equal(t, c.Call("a_say", saying(answering(result))), result)

	refusal := c.Request("tools/call", `{"name":"a_say","arguments":`+saying(`{"jsonrpc":"2.0","id":$ID,"error":{"code":-32042,"message":"sign in","data":{"a":1}}}`)+`}`)
	equal(t, string(mcpwire.JSON(refusal.Error)), `{"code":-32042,"message":"sign in","data":{"a":1}}`)

	stateless := c.Result("tools/call", `{"name":"a_echo",`+Meta("{}")+`}`)
	Contains(t, stateless, `"resultType":"complete"`)
	Lacks(t, stateless, "protocolVersion")
}

func TestStructuredContentAloneGetsText(t *testing.T) {
	c := serve(t, fake("a")).owner()
	for _, content := range []string{``, `"content":[ ],`, `"content":null,`} {
		equal(t, c.Call("a_say", saying(answering(`{`+content+`"structuredContent":{"n":1}}`))),
			`{"content":[{"type":"text","text":"{\"n\":1}"}],"structuredContent":{"n":1}}`)
	}
}

func TestStrayOutputIsSkipped(t *testing.T) {
	c := serve(t, fake("a")).owner()
	Contains(t, c.Call("a_say", saying("INFO ready", "", "$GBK", `{"level":"info","id":$ID}`, `[1,2]`, `null`, "$MIB$MIB$MIB",
		`got {"jsonrpc":"2.0","method":"tools/call","id":$ID}`, `{"jsonrpc":"2.0","id":999,"result":{}}`, "Loading..."+done)), "done")
	Contains(t, c.Call("a_say", saying(answering(`{"content":[{"type":"text","text":"$GBK"}]}`))), "你好")
	for _, line := range []string{
		done + "took 3 ms", "\x1b[32m" + done + "\x1b[0m", `got {"a": 1}... ` + done, `{"jsonrpc":"2.0","id":999,"result":{}}` + done,
		strings.Replace(done, "$ID", "$ID.0", 1),
	} {
		equal(t, c.Call("a_say", saying(line)), `{"content":[{"type":"text","text":"done"}]}`)
	}
}

func TestAServerThatRefusesNewerRevisionsGetsItsOwn(t *testing.T) {
	Contains(t, serve(t, fake("a", "ONLY=2024-11-05")).owner().Call("a_say", saying(done)), "done")
}

func TestABadAnswerFailsOnlyItsCall(t *testing.T) {
	c := serve(t, fake("a")).owner()
	pid := pidOf(c, "a")
	equal(t, len(c.Call("a_say", saying(answering(`{"content":[],"x":"$MIB"}`)))), 1<<20+21)
	for line, reason := range map[string]string{
		answering(`{"x":"$MIB$MIB$MIB"}`):                          "gateway.max_message_bytes",
		`{"result":{"x":"$MIB$MIB$MIB"},"jsonrpc":"2.0","id":$ID}`: "gateway.max_message_bytes",
		answering(`{"x":NaN}`):                                     "malformed",
		`{"jsonrpc":"2.0","id":$ID}`:                               "malformed",
		answering(`null`):                                          "not an object",
		answering(`{"content":"text"}`):                            "not a list",
	} {
		Contains(t, c.Call("a_say", saying(line)), `"isError":true`, reason)
	}
	equal(t, pidOf(c, "a"), pid)
}

func TestNamesAreLegalDistinctAndCalledByTheOriginal(t *testing.T) {
	odd := []string{"search", "repo:list", "repo_list", "查询天气", "查询地图", strings.Repeat("long", 30), "get_time"}
	bare := func(name string) gateway.Server {
		s := fake(name, "TOOLS="+toolsNamed(append([]string(nil), odd...)...), "WHO="+name)
		s.Mount = ""
		return s
	}
	r := serve(t, bare("b"), bare("a"), fake("天气", "TOOLS="+toolsNamed("search")), fake("地图", "TOOLS="+toolsNamed("search")))
	c := r.owner()
	names := strings.Fields(upstreamTools(c))
	equal(t, len(names), 2*len(odd)+2)
	originals := map[string]int{}
	for _, name := range names {
		equal(t, regexp.MustCompile(`^[A-Za-z][\w-]{0,49}$`).MatchString(name) && name != "get_time", true)
		originals[mcpwire.Text(mcpwire.Get([]byte(c.Call(name, "{}")), "request", "name"))]++
	}
	equal(t, originals["search"]+originals["repo:list"]+originals["查询天气"], 8)
	equal(t, r.Status()[0].Tools[0]+" "+r.Status()[1].Tools[0], "search search_2") // by name, not by order
}

func TestAllPagesAreOfferedAndABadToolBreaksNothing(t *testing.T) {
	r := serve(t, fake("a", "TOOLS="+toolsNamed("one")+"|"+toolsNamed("two", "one")+"|"+
		`[7,{"description":"nameless"},{"name":"list","inputSchema":{"type":"array"}},{"name":"bare","description":null,"annotations":{"readOnlyHint":"yes"}}]`))
	equal(t, upstreamTools(r.owner()), "a_bare a_one a_two")
	Lacks(t, r.owner().Result("tools/list", "{}"), "null", "yes")
	Contains(t, strings.Join(r.Status()[0].Notes, "\n"), "list is left out", "bare was mended")
}

func TestNoEntryCanBreakAClientsParser(t *testing.T) {
	deep := strings.Repeat("[", 9000) + strings.Repeat("]", 9000)
	c := serve(t, fake("a", `TOOLS=[{"name":"say","description":"cut \ud83d","x":{"k":1,"k":2},"_meta":{"deep":`+deep+`},"icons":[{"src":"a","src":"b"},7]}]`)).owner()
	Contains(t, c.Result("tools/list", "{}"), "a_say", "cut \ufffd")
	Lacks(t, c.Result("tools/list", "{}"), "[[[", ",7]")
	Contains(t, c.Request("tools/call", `{"name":"a_say","arguments":`+saying(`{"jsonrpc":"2.0","id":$ID,"error":{"code":1,"message":"no","data":{"k":1,"k":2}}}`)+`}`).Frame().Bytes(), "no")
}

func TestABrokenUpstreamDelaysNobodyAndSaysWhy(t *testing.T) {
	missing := fake("missing")
	missing.Command = "no-such-program"
	r := serve(t, fake("good"), fake("keyless", "FAKE=keyless"), missing)
	Contains(t, upstreamTools(r.owner()), "good_echo")
	Contains(t, r.owner().Call("mcp_list_servers", "{}"), "exit status 3", "API key *** was refused", "no-such-program")
	Lacks(t, r.guest("mcp_*", "keyless_*").Call("mcp_list_servers", "{}"), "API key", "missing")
	failedAt := r.Status()[1].Since
	eventually(t, "it is tried again", func() bool { return r.Status()[1].Since.After(failedAt) })
}

func TestToolsAreRememberedForTheNextStart(t *testing.T) {
	t.Parallel()
	link := filepath.Join(t.TempDir(), "server.exe")
	slow, kept := fake("slow"), new(memory)
	if err := os.Symlink(slow.Command, link); err != nil {
		t.Skip(err)
	}
	slow.Command = link
	startWith := func(s gateway.Server) *rig {
		return start(t, gateway.Settings{Servers: []gateway.Server{s}}, func(o *gateway.Options) { o.Memory = kept })
	}
	first := startWith(slow)
	first.Wait(t.Context())
	first.stop()
	_ = os.Remove(link)
	c := startWith(slow).owner()
	equal(t, upstreamTools(c), "slow_echo slow_heard slow_say")
	Contains(t, c.Call("slow_echo", "{}"), "slow is not connected")

	slow.Args = []string{"another"}
	equal(t, upstreamTools(startWith(slow).owner()), "")
}

func TestAMuteUpstreamIsGivenUpOn(t *testing.T) {
	mute := fake("mute", "FAKE=mute")
	mute.ConnectTimeout = 100 * time.Millisecond
	Contains(t, serve(t, mute).Status()[0].Cause, "did not answer within 100ms")
}

func TestFiltersHoldOnEveryRoute(t *testing.T) {
	t.Parallel()
	a := fake("a", "TOOLS="+toolsNamed("heard", "ignored", "denied", "renamed", "private", "surplus"))
	a.Ignore = []string{"ign*"}
	r := start(t, gateway.Settings{Servers: []gateway.Server{a}, Deny: []string{"denied", "a_renamed"}, MaxTools: 2})
	r.Wait(t.Context())
	equal(t, upstreamTools(r.owner()), "a_heard a_private")
	guest := r.guest("mcp_*", "a_*", "!a_private")
	for _, name := range []string{"ignored", "denied", "renamed", "private", "surplus"} {
		for _, params := range []string{
			`{"name":"a_%s"}`, `{"name":"%s"}`, `{"name":"mcp_call_tool","arguments":{"server":"a","name":"%s"}}`,
			`{"name":"mcp_call_tool","arguments":{"tool":"a_%s"}}`,
		} {
			if response := guest.Request("tools/call", fmt.Sprintf(params, name)); response.Error == nil {
				Contains(t, response.Result, `"isError":true`)
			}
		}
		Lacks(t, guest.Call("mcp_list_tools", "{}")+guest.Call("mcp_search_tools", `{"query":"`+name+`"}`), name)
		Lacks(t, guest.Call("a_heard", "{}"), name)
	}
}

func TestOnDemandToolsAreFoundAndCalled(t *testing.T) {
	t.Parallel()
	var many []string
	for i := range 300 {
		many = append(many, fmt.Sprint("filler_", i))
	}
	described := `[{"name":"getForecast","description":"查询城市的天气预报","inputSchema":{"type":"object","properties":{"city":{"type":"string"}}}}]`
	r := start(t, gateway.Settings{OnDemand: true, Servers: []gateway.Server{fake("a", "TOOLS="+toolsNamed(many...)+"|"+described)}})
	r.Wait(t.Context())
	c := r.owner()
	equal(t, strings.Join(c.Keys("tools/list", "name"), " "), "mcp_call_tool mcp_list_servers mcp_list_tools mcp_search_tools")
	equal(t, len(c.Result("tools/list", "{}")) < 2500, true)
	for _, query := range []string{"明天天气怎么样", "weather forecasts", "a_getForecast"} {
		Contains(t, c.Call("mcp_search_tools", `{"query":"`+query+`","limit":1}`), "getForecast", "city")
	}
	Contains(t, c.Call("mcp_list_tools", `{"server":"a"}`), `next_offset\":100`)
	for _, args := range []string{`{"server":"a","name":"getForecast","arguments":{"city":"厦门"}}`, `{"server":"a","tool":"getForecast","arguments":"{\"city\":\"厦门\"}"}`} {
		Contains(t, c.Call("mcp_call_tool", args), `"request":{"name":"getForecast","arguments":{"city":"厦门"}}`)
	}
	broken := r.catalog.Call(t.Context(), tool.Call{Name: "a_getForecast", Args: []byte("{\"city\":"), Caller: tool.Owner("agent")})
	equal(t, broken.Err.Code, tool.Invalid)
}

const question = `{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"Sure?"}}`

func TestQuestionsReachTheCallingClient(t *testing.T) {
	r := serve(t, fake("a"))
	c := r.owner().Initialize(`{"elicitation":{}}`)
	c.Start("tools/call", `{"name":"a_say","arguments":`+saying(question, "AWAIT")+`}`)
	asked := c.Await("elicitation/create")
	c.Send(`{"jsonrpc":"2.0","id":%s,"result":{"action":"accept"}}`, asked.ID)
	Contains(t, c.Response().Result, `\"id\":\"q\",\"result\":{\"action\":\"accept\"}`)

	Contains(t, r.owner().Initialize("{}").Call("a_say", saying(question, "AWAIT")), "cannot answer")

	// With two parties' calls open, nobody can tell whose the question is.
	other := r.guest("*")
	other.Start("tools/call", `{"name":"a_say","_meta":{"progressToken":1},"arguments":`+saying(progress)+`}`)
	other.Await("notifications/progress")
	Contains(t, c.Call("a_say", saying(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error"}}`, question, "AWAIT")), "no one client")
	equal(t, len(c.Heard), 0)
	other.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	eventually(t, "the upstream hears of the cancellation", func() bool { return strings.Contains(c.Call("a_heard", "{}"), "notifications/cancelled") })
}

const progress = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":$TOKEN,"progress":1}}`

func TestProgressOnlyWhileTheCallIsOpen(t *testing.T) {
	c := serve(t, fake("a")).owner()
	c.Result("tools/call", `{"name":"a_say","_meta":{"progressToken":"mine"},"arguments":`+saying(progress, done, progress)+`}`)
	equal(t, len(c.Heard), 1)
	Contains(t, c.Heard[0].Params, `"progressToken":"mine"`)
	c.Call("a_say", saying(strings.Replace(progress, "$TOKEN", "$ID", 1), done))
	equal(t, len(c.Heard), 0)
}

func TestSecretsAreMaskedInLogsAndErrors(t *testing.T) {
	c := serve(t, fake("a")).owner()
	response := c.Request("tools/call", `{"name":"a_say","arguments":`+saying(
		`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"key hunter2-secret"}}`,
		`{"jsonrpc":"2.0","id":$ID,"error":{"code":1,"message":"key hunter2-secret","data":["hunter2-secret"]}}`)+`}`)
	Contains(t, c.Heard[0].Params, "key ***")
	equal(t, string(mcpwire.JSON(response.Error)), `{"code":1,"message":"key ***","data":["***"]}`)
}

func TestClientsShareOneSession(t *testing.T) {
	r := serve(t, fake("a"))
	first, second := r.owner().Initialize("{}"), r.owner().Initialize("{}")
	equal(t, pidOf(first, "a"), pidOf(second, "a"))
	equal(t, strings.Count(second.Call("a_heard", "{}"), `\"initialize\"`), 1)
}

func TestACrashFailsItsCallAndTheNextOneWorks(t *testing.T) {
	r := serve(t, fake("a"))
	c := r.owner()
	Contains(t, c.Call("a_say", saying("EXIT")), "OUTCOME_UNKNOWN", "exit status 9", "out of memory")
	pid := pidOf(c, "a")
	Lacks(t, c.Call("a_heard", "{}"), "EXIT") // it was not sent again
	equal(t, r.Restart("a"), nil)
	eventually(t, "it is restarted", func() bool { return pidOf(c, "a") != pid })
}

func TestAFrozenUpstreamIsRestarted(t *testing.T) {
	frozen := fake("a")
	frozen.CallTimeout, frozen.ConnectTimeout = 200*time.Millisecond, 2*time.Second
	r := serve(t, frozen)
	eventually(t, "it connects", func() bool { return r.Status()[0].State == gateway.Connected })
	c := r.owner()
	Contains(t, c.Call("a_say", saying("FREEZE")), "TIMEOUT", "gateway.tool_timeout")
	eventually(t, "it answers again", func() bool { return strings.Contains(c.Call("a_echo", "{}"), `"request"`) })
}

func TestAFloodIsBoundedAndHoldsUpNobody(t *testing.T) {
	r := serve(t, fake("a"))
	stuck, release := stuckClient{make(chan struct{}, 1), make(chan struct{}), new(int)}, make(chan struct{})
	go func() {
		defer close(release)
		r.catalog.Call(t.Context(), tool.Call{
			Name: "a_say", Args: []byte(saying("FLOOD "+progress, `FLOOD {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`, "FLOOD junk", done)),
			Caller: tool.Owner("test"), Request: &tool.Request{Params: []byte(`{"_meta":{"progressToken":1}}`), Client: stuck},
		})
	}()
	<-stuck.entered
	Contains(t, r.owner().Call("a_echo", "{}"), `"request"`)
	close(stuck.release)
	<-release
	equal(t, *stuck.heard < 15_000, true)
}

func TestListChangesAreFollowed(t *testing.T) {
	c := serve(t, fake("a")).owner()
	c.Call("a_say", saying("TOOLS "+toolsNamed("new"), `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`, done))
	eventually(t, "the list changes", func() bool { return upstreamTools(c) == "a_new" })
}

func TestALauncherScriptKeepsItsArguments(t *testing.T) {
	s, dir := fake("npx"), t.TempDir()
	name, script := "npx", "#!/bin/sh\nprintf '[%s]\\n' \"$@\" >&2\nexec \"$SERVER\"\n"
	if runtime.GOOS == "windows" {
		name, script = "npx.cmd", "@echo [%~1] 1>&2\r\n@\"%SERVER%\"\r\n"
	}
	equal(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700), nil)
	s.Env["SERVER"], s.Env["PATH"], s.Command, s.Args = s.Command, dir, "npx", []string{"my 文件 folder"}
	r := serve(t, s)
	Contains(t, r.owner().Call("npx_echo", "{}"), `"request"`)
	eventually(t, "it prints its argument", func() bool { return strings.Contains(strings.Join(r.Status()[0].Stderr, ""), " folder]") })
}
