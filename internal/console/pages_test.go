package console_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"magpie/internal/console/consoletest"
	"magpie/internal/llm/llmtest"
	"magpie/internal/mcpserver/mcptest"
	"magpie/internal/onebot/onebottest"
	"magpie/internal/store"
	"magpie/internal/tool"
)

const markup = consoletest.Markup

func TestEveryPageInBothLanguagesLinksRelatively(t *testing.T) {
	s := start(t, "")
	s.post("/memory/add", "content", "a fact").ok()
	address, han := regexp.MustCompile(`(?:href|src|action)="([^"]*)"`), regexp.MustCompile(`\p{Han}+`)
	for _, path := range []string{"/", "/?host=claude-desktop&span=7d", "/tools", "/tools?name=kb_add", "/servers", "/memory", "/memory?q=fact", "/document?id=1", "/qq", "/chat", "/activity", "/signin"} {
		s.with("Accept-Language", "zh-TW,en").get(path).ok(`<html lang="zh-CN"`)
		page := s.with("Accept-Language", "zh-CN", "Cookie", "magpie_language=en").get(path).ok(`<html lang="en"`).lacks("owner-token", "guest-token")
		if words := han.FindAllString(page.body, -1); len(words) != 1 && !strings.HasPrefix(path, "/tools") {
			t.Errorf("%s in English has %q", path, words)
		}
		for _, link := range address.FindAllStringSubmatch(page.body, -1) {
			if strings.HasPrefix(link[1], "/") || strings.Contains(link[1], "://") {
				t.Errorf("%s links to %s", path, link[1])
			} else if strings.HasPrefix(link[1], "assets/") {
				s.stranger().get("/" + link[1]).ok()
			}
		}
	}
	for _, path := range []string{"/?span=x", "/memory?offset=9223372036854775807", "/activity?before=-1&outcome=%00", "/qq?before=x", "/tools?name=nope"} {
		s.get(path).ok()
	}
	s.get("/document?id=99").want(http.StatusNotFound, "has been deleted")
}

func TestOverview(t *testing.T) {
	s := start(t, "")
	s.get("/").ok("what to do next", "No calls in this period", "Bearer ***")
	check(t, s.Store.AddAudit(t.Context(), []store.AuditedCall{
		{At: time.Now().Add(-3 * time.Hour), Via: "http", Micros: 30_000, Outcome: "TIMEOUT"}, {At: time.Now(), Via: "http", Micros: 10_000, Outcome: store.Succeeded},
	}))
	s.get("/").ok("<dd>2</dd>", "<dd>1</dd>", "<dd>20 ms</dd>").lacks("what to do next")
	s.get("/?span=1h").ok("<dd>1</dd>", "<dd>0</dd>", "<dd>10 ms</dd>")

	mcptest.Lacks(t, s.config(), "astrbot")
	entry := s.post("/hosts/reveal", "host", "astrbot").ok(s.url + "/mcp").lacks("owner-token")
	entry.ok("Bearer " + s.Config().Server.Tokens["astrbot"].Token.Reveal() + `"`)
	s.await("/activity", "hosts/reveal")
}

func TestTheCheckGivesTheModelsHealth(t *testing.T) {
	model := llmtest.New(t, llmtest.Fail(http.StatusUnauthorized, "bad key sk-secret-123"))
	s := start(t, "llm: {base_url: %q, model: m, api_key: sk-secret-123}\nservices: {web_search: {enabled: false}}", model.URL)
	s.get("/").ok("Not tried yet")
	s.post("/check").ok("bad key", "storage").lacks("sk-secret")
	s.get("/").ok("bad key", "Check llm.base_url").lacks("sk-secret")
	model.Add(llmtest.Say("hello"))
	s.post("/chat/send", "text", "hi").ok()
	s.get("/").ok("Answering")
}

func TestAFailureOnQQShowsInTheModelsHealth(t *testing.T) {
	napcat, model := onebottest.New(t), llmtest.New(t, llmtest.Fail(http.StatusPaymentRequired, "Insufficient Balance"))
	s := start(t, "llm: {base_url: %q, model: m}\nagent: {kind: builtin}\nqq: {url: %s, token: %s, allowed_senders: [%d]}", model.URL, napcat.WSURL(), onebottest.Token, onebottest.Owner)
	s.await("/qq", "Online")
	napcat.Say(onebottest.Owner, "hello")
	s.await("/", "Insufficient Balance")
	s.with("Accept-Language", "zh").get("/qq").ok("由 magpie 的助手接收")
}

func TestChatShowsOnlyWhatWasSaid(t *testing.T) {
	model := llmtest.New(t, llmtest.Fail(http.StatusUnauthorized, "bad key"), llmtest.Say("hello"))
	s := start(t, "llm: {base_url: %q, model: m}", model.URL)
	s.post("/chat/send", "text", "first").ok("bad key")
	s.post("/chat/send", "text", "second").ok()
	s.get("/chat").ok("first", "second", "hello").lacks("I was stopped")
}

func TestAToolsFormBecomesTypedArguments(t *testing.T) {
	upstream := consoletest.Upstream(markup, "echo")
	t.Cleanup(upstream.Close)
	s := start(t, "mcpServers: {up: {url: %q}}", upstream.URL)
	s.await("/tools?name=up_echo", "arg.sizes").ok(markup)
	s.with("Accept-Language", "zh").get("/tools?q=天气").ok("get_weather").lacks("kb_add")
	s.get("/tools?name=fs_write").ok("This tool is off").lacks("arg.path")
	for _, c := range [][3]string{
		{"arg.message", "007", `{"message":"007"}`},
		{"arg.count", " １２ ", `{"count":12,"message":""}`},
		{"arg.count", "12345678901234567890", `{"count":12345678901234567890,`},
		{"arg.loud", "false", `{"loud":false,`},
		{"arg.words", "a，b, 3", `"words":["a","b","3"]`},
		{"arg.words", `["a,b"]`, `"words":["a,b"]`},
		{"arg.sizes", "[1.5]", `"sizes":[1.5]`},
		{"arg.options", `{"a":null}`, `"options":{"a":null}`},
		{"json", `{"message":"kept","extra":1}`, `{"extra":1,"message":"kept"}`},
	} {
		got := s.post("/tools/run", "tool", "up_echo", c[0], c[1]).ok("data:image/png;base64,")
		got.body = strings.Join(strings.Fields(got.body), "")
		got.ok(c[2])
	}
	for _, c := range [][2]string{{"arg.count", "many"}, {"arg.loud", "1"}, {"arg.sizes", "1,2"}, {"arg.words", "[a"}, {"arg.options", "[]"}, {"json", "null"}} {
		s.post("/tools/run", "tool", "up_echo", c[0], c[1]).want(http.StatusBadRequest, "JSON")
	}
	s.post("/tools/run", "tool", "up_echo", "arg.message", strings.Repeat("x", 300_000)).ok("Cut here")
	if deep := strings.Repeat("[", 2000) + strings.Repeat("]", 2000); len(s.post("/tools/run", "tool", "up_echo", "arg.sizes", deep).ok().body) > 10_000 {
		t.Error("deep JSON was indented")
	}
	s.post("/tools/run", "tool", "fs_write").ok("Switched off")
}

func TestServers(t *testing.T) {
	upstream := consoletest.Upstream("", "echo")
	t.Cleanup(upstream.Close)
	s := start(t, "# mine\nmcpServers:\n  broken: {command: ./missing, args: [postgres://me:hunter2@db]} # keep\n")
	s.await("/servers", "Failed").ok("missing").lacks("hunter2")
	s.await("/", "A server has failed")
	s.post("/servers/reveal", "name", "broken").ok("hunter2")

	entry := fmt.Sprintf(`{"url": "%s/key-in-path", "serverName": "演示", "faviconUrl": "%[1]s/icon", "headers": {"X-Key": "key-in-header"}}`, upstream.URL)
	s.post("/servers/add", "entry", entry).want(http.StatusBadRequest, "needs a name")
	s.post("/servers/add", "entry", `{"mcpServers": {"broken": `+entry+`, "demo": `+entry+`}}`).want(http.StatusBadRequest, "Added demo, but", "already a server named broken")
	s.await("/servers", "Connected")
	s.await("/servers", "demo_echo").ok("演示").lacks("key-in-", "/icon")
	s.post("/servers/restart", "name", "demo").ok()
	s.post("/servers/switch", "name", "demo").ok("off")
	s.get("/tools").ok().lacks("demo_echo")
	s.post("/servers/switch", "name", "demo", "on", "1").ok()
	s.await("/tools", "demo_echo")
	s.post("/servers/remove", "name", "demo").ok()
	s.post("/servers/remove", "name", "demo").want(http.StatusNotFound)
	mcptest.Contains(t, s.config(), "# mine", "# keep")
	mcptest.Lacks(t, s.config(), "demo")
}

func TestMemory(t *testing.T) {
	s := start(t, "")
	s.post("/memory/add", "content", "小明对花生过敏 "+markup, "tags", "健康，"+markup).ok()
	s.post("/memory/add", "content", "likes oolong", "scope", "user:qq:1").ok()
	s.post("/memory/add", "content", " ").want(http.StatusBadRequest)
	s.get("/memory").ok("2 memories", "oolong", "Person qq:1")
	s.get("/memory/facets?scope=owner").ok("健康", "Person qq:1")
	s.get("/memory?tag=健康").ok("花生").lacks("oolong")
	s.get("/memory?q=花生").ok("小明对<mark>花生</mark>过敏", markup)
	s.get("/memory/export?scope=user:qq:1").ok("oolong").lacks("花生")

	s.get("/document?id=1").ok(markup, `name="version" value="1"`)
	s.post("/memory/edit", "id", "1", "version", "1", "content", "小明对芒果过敏").ok()
	s.post("/memory/edit", "id", "1", "version", "1", "content", "from a stale page").want(http.StatusConflict)
	s.get("/memory").ok("芒果").lacks("健康", "stale")

	s.post("/memory/erase", "scope", tool.OwnerScope).want(http.StatusBadRequest)
	s.post("/memory/erase", "scope", "*").want(http.StatusBadRequest)
	s.post("/memory/erase", "scope", "user:qq:1").ok("Erased 1 memory")
	s.get("/memory").ok("芒果").lacks("oolong", "Person qq:1")
	s.post("/memory/delete", "id", "1").ok()
	s.get("/memory").ok("Nothing here yet")
}

func TestUploads(t *testing.T) {
	s := start(t, "services: {knowledge: {max_content_bytes: 300000}}")
	s.upload("\xcf\xb2\xc8\xb5\xa1\xa3", "name", "gbk.txt", "scope", "public").ok("Learnt 3")
	s.upload("another", "name", "gbk.txt", "scope", "public").want(http.StatusConflict)
	s.get("/memory?scope=public").ok("喜鹊")
	s.upload("\xb3\xdf\xc4\x4e", "name", "gbk.txt", "scope", "public", "replace", "1", "encoding", "big5").ok()
	s.get("/memory?scope=public").ok("喜鵲", "1 memory")
	s.upload("", "name", "empty.txt").want(http.StatusBadRequest)
	s.upload("text", "name", "a.txt", "scope", "nobody").want(http.StatusBadRequest)
	s.upload(strings.Repeat("x", 300_001), "name", "big.txt").want(http.StatusBadRequest, "max_content_bytes")
	s.upload(strings.Repeat("word ", 50_000)+"finis", "name", "long.txt").ok()
	s.get("/document?id=2").ok("too long to edit").lacks("finis", "<textarea")
	s.get("/document?id=2&offset=200000").ok("finis")
}

func TestQQ(t *testing.T) {
	napcat := onebottest.New(t)
	s := start(t, "qq:\n  url: %s\n  token: %s\n  allowed_senders: [%d] # me\n", napcat.WSURL(), onebottest.Token, onebottest.Owner)
	s.await("/qq", "Online")
	napcat.Say(onebottest.Owner, "hello "+markup)
	napcat.Say(onebottest.Stranger, "hi")
	napcat.Mention(onebottest.OtherGroup, onebottest.Member, "anyone?")
	s.await("/qq", "hello "+markup).ok("Waiting", "qq_wait_inbox")
	s.await("/qq", "Not an allowed sender")
	s.await("/qq", "Allow it")
	s.post("/qq/group", "number", onebottest.OtherGroup.String(), "allow", "1").ok()
	s.get("/qq").ok(`id="group-` + onebottest.OtherGroup.String()).lacks("Allow it")

	s.post("/qq/sender", "number", "1, 2", "allow", "1").want(http.StatusBadRequest)
	s.post("/qq/sender", "number", "１２３４５", "allow", "1").ok()
	s.post("/qq/sender", "number", onebottest.Owner.String()).ok()
	s.get("/qq").ok(`id="sender-12345"`).lacks(`id="sender-` + onebottest.Owner.String())
	s.post("/qq/sender", "number", "12345").ok()
	s.get("/qq").ok().lacks(`id="sender-`)
	mcptest.Contains(t, s.config(), "# me")

	napcat.SetOnline(false)
	s.with("Accept-Language", "zh").await("/", "重新扫码")
}

func TestSendersKeepTheirComments(t *testing.T) {
	s := start(t, "qq:\n  url: %s\n  allowed_senders: # who\n    - 11 # me\n    - 22\n    - '22'\n", onebottest.New(t).WSURL())
	s.post("/qq/sender", "number", "33", "allow", "1").ok()
	s.post("/qq/sender", "number", "22").ok()
	s.post("/qq/sender", "number", "44").want(http.StatusNotFound)
	mcptest.Contains(t, s.config(), "  allowed_senders: # who\n    - 11 # me\n    - 33\n")
}

func TestADeclinedCallDoesNotRun(t *testing.T) {
	model := llmtest.New(t, llmtest.Call("kb_delete", "{\"key\":\"1\",\"x\":\"\u202e\"}"), llmtest.Say("Kept. "+markup))
	s := start(t, "llm: {base_url: %q, model: m}", model.URL)
	s.post("/memory/add", "content", "precious").ok()
	turn := make(chan answer, 1)
	go func() { turn <- s.post("/chat/send", "text", markup) }()
	s.await("/", "1 call waits for your approval")
	question := regexp.MustCompile(`name="question" value="(\w+)"`).FindStringSubmatch(s.get("/chat").ok(`\u202e`).body)[1]
	s.post("/chat/decide", "question", question, "allow", "").ok("Declined")
	if events := (<-turn).body; !strings.Contains(events, "the owner declined") || !strings.HasSuffix(events, "data: {\"end\":true}\n\n") {
		t.Errorf("the turn was: %s", events)
	}
	s.post("/chat/decide", "question", question, "allow", "1").want(http.StatusNotFound)
	s.get("/memory").ok("precious")
	s.get("/chat").ok("Kept. "+markup, "Failed")
	s.post("/chat/reset").ok()
	s.get("/chat").ok().lacks("Kept.")
}

func TestActivity(t *testing.T) {
	s := start(t, "")
	calls := []store.AuditedCall{{At: time.Now(), Caller: "guest", Tool: markup, Speaker: markup, Note: markup, Outcome: "DENIED"}}
	for range 60 {
		calls = append(calls, store.AuditedCall{At: time.Now(), Caller: "owner", Tool: "fine", Outcome: store.Succeeded})
	}
	check(t, s.Store.AddAudit(t.Context(), calls))
	s.get("/activity").ok("before=12", "Kept for 30 days").lacks(markup)
	s.get("/activity?before=12").ok(markup).lacks("Older")
	for _, filter := range []string{"caller=guest", "outcome=failed", "outcome=DENIED"} {
		s.get("/activity?" + filter).ok(markup).lacks("<code>fine")
	}
	s.get("/activity?tool=fine&caller=guest").ok("No calls")
}
