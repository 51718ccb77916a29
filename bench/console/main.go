// Command console times every page of the console on a large installation.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"magpie/bench/internal/harness"
	"magpie/internal/console/consoletest"
	"magpie/internal/onebot/onebottest"
	"magpie/internal/store"
	"magpie/internal/testenv"
)

const (
	memories, people       = 100_000, 2000
	servers, toolsOfEach   = 10, 100
	calls, messages        = 1_000_000, 200
	token, rounds, allowed = "bench-token", 15, 100 * time.Millisecond
)

const recount = "The numbers beside scopes and tags, which follow the page after a change"

// forever stands in for a test whose fakes end with the program.
type forever struct{ testenv.T }

func (forever) Cleanup(func()) {}

func main() {
	napcat := onebottest.New(forever{harness.T})
	port := testenv.FreePort(harness.T)
	home := harness.Home(settings(port, napcat))
	defer os.RemoveAll(home)
	magpie := func(args ...string) *exec.Cmd {
		cmd := exec.Command(testenv.Magpie(harness.T), args...)
		cmd.Dir, cmd.Env, cmd.Stderr = home, testenv.Environ(home), os.Stderr
		return cmd
	}
	harness.Check(magpie("kb", "import", writeMemories(home)).Run())
	addCalls(home)
	server := magpie("serve")
	harness.Check(server.Start())
	defer server.Wait()                          //nolint:errcheck // the figures are in
	defer server.Process.Signal(syscall.SIGTERM) //nolint:errcheck // likewise
	napcat.AwaitLink()
	for i := range messages {
		napcat.Say(onebottest.Owner, fmt.Sprint("第 ", i, " 条消息：明天厦门会下雨吗？"))
	}

	b := browser{fmt.Sprint("http://127.0.0.1:", port), &http.Client{Jar: harness.Must(cookiejar.New(nil))}}
	b.post("/signin", url.Values{"token": {token}})
	onebottest.Await(forever{harness.T}, "every server", func() bool { return strings.Count(b.get("/servers"), "Connected") == servers })
	rows := [][]string{{"Page", "Median, ms", "Slowest, ms", "Target"}}
	for i, page := range pages() {
		took := make([]time.Duration, rounds)
		for round := range took {
			b.post("/memory/add", url.Values{"content": {fmt.Sprint("a new fact ", i, " ", round)}})
			started := time.Now()
			body := b.get(page.path)
			if took[round] = time.Since(started); !strings.Contains(body, page.holds) {
				log.Panicf("%s lacks %q", page.path, page.holds)
			}
		}
		median := harness.Percentile(took, 50)
		target := harness.Target("100 ms", median <= allowed)
		if page.name == recount {
			target = "none"
		}
		rows = append(rows, []string{page.name, millis(median), millis(slices.Max(took)), target})
	}
	harness.Section("Console", fmt.Sprintf("`make bench B=console`. One magpie on SQLite holds 100,000 memories in 2,002 scopes, 1,000 upstream tools, a million\n"+
		"audited calls over 30 days and %d QQ messages. Each page is fetched whole %d times over loopback, each time just after a\n"+
		"memory was added. The time is the server's answer, without a browser's drawing. The target is for the median.", messages, rounds))
	harness.Table(rows...)
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f", d.Seconds()*1000) }

func pages() []struct{ name, path, holds string } {
	return []struct{ name, path, holds string }{
		{"Overview", "/", "1,000 from servers"},
		{"Overview, 30 days", "/?span=30d", `class="errors"`},
		{"Tools", "/tools?name=s3_tool_7", "arg.message"},
		{"Tools, all listed", "/tools?all=1", "s9_tool_99"},
		{"Tools, searched", "/tools?q=route+tool_42", "s9_tool_42"},
		{"Servers", "/servers", "s9_tool_0"},
		{"Memory", "/memory", "a new fact"},
		{"Memory, one scope and tag", "/memory?scope=owner&tag=tag3", "document?id="},
		{"Memory, one tag", "/memory?tag=tag3", "document?id="},
		{"Memory, one person", "/memory?scope=user:qq:7", "document?id="},
		{"Memory, last page", "/memory?offset=99990", "document?id="},
		{"Memory, searched", "/memory?q=" + url.QueryEscape("小明喜欢喝什么咖啡"), "<mark>"},
		{recount, "/memory/facets", "topic1"},
		{"One memory", "/document?id=5000", "textarea"},
		{"QQ", "/qq", "条消息"},
		{"Chat, empty", "/chat", "composer"},
		{"Activity", "/activity", "kb_remember"},
		{"Activity, failures", "/activity?outcome=failed", "Timed out"},
		{"Activity, filters that match nothing", "/activity?caller=astrbot&tool=fs_read", `class="empty"`},
		{"`/metrics`", "/metrics", "magpie_tool_calls_total"},
	}
}

func settings(port int, napcat *onebottest.NapCat) string {
	var text strings.Builder
	fmt.Fprintf(&text, "server: {port: %d, auth_token: %s, log_level: ERROR}\nstorage: {audit_days: 31}\nllm: {base_url: 'http://127.0.0.1:%[1]d/unused', model: m}\n"+
		"qq: {url: %[3]q, token: %s, allowed_senders: [%d]}\nmcpServers:\n", port, token, napcat.WSURL(), onebottest.Token, onebottest.Owner)
	names := make([]string, toolsOfEach)
	for i := range names {
		names[i] = fmt.Sprint("tool_", i)
	}
	upstream := consoletest.Upstream(strings.Repeat("Plans a route between two places, by car, by bus or on foot. ", 5), names...)
	for i := range servers {
		fmt.Fprintf(&text, "  s%d: {url: %q}\n", i, upstream.URL)
	}
	return text.String()
}

// writeMemories writes an export in which half of the memories are the owner's.
func writeMemories(home string) string {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words string) string { all := strings.Fields(words); return all[random.IntN(len(all))] }
	documents := make([]map[string]any, memories)
	for i := range documents {
		documents[i] = map[string]any{
			"id": i + 1, "source": fmt.Sprint("fact:", i), "tags": fmt.Sprintf("tag%d,topic%d", random.IntN(5), random.IntN(200)),
			"scope":   []string{"owner", "owner", fmt.Sprint("user:qq:", random.IntN(people)), pick("public user:qq:0")}[i%4],
			"content": fmt.Sprint(pick("小明 小红 老王 阿杰 婷婷"), pick("喜欢 讨厌 想买 推荐"), pick("咖啡 绿茶 乐高 钢琴 火锅 骑行"), "，编号 ", random.IntN(1e6)),
		}
	}
	path := filepath.Join(home, "export.json")
	harness.Check(os.WriteFile(path, fmt.Appendf(nil, `{"version":1,"documents":%s}`, harness.Must(json.Marshal(documents))), 0o600))
	return path
}

// addCalls fills the trail. Each caller has tools of its own, so a pair of filters can match nothing.
func addCalls(home string) {
	db := store.New(store.Options{Path: filepath.Join(home, "data", "magpie.db")})
	defer db.Close()
	all := make([]store.AuditedCall, calls)
	start := time.Now().AddDate(0, 0, -30)
	for i := range all {
		all[i] = store.AuditedCall{
			At: start.Add(30 * 24 * time.Hour / calls * time.Duration(i)), Via: "http", Micros: int64(i % 9000), Outcome: store.Succeeded,
			Caller: []string{"owner", "astrbot"}[i%2], Tool: []string{"fs_read", "kb_search", "fs_read", "web_search"}[i%4],
		}
		if i%50 == 0 {
			all[i].Outcome = "TIMEOUT"
		}
	}
	for batch := range slices.Chunk(all, 100_000) {
		harness.Check(db.AddAudit(context.Background(), batch))
	}
}

type browser struct {
	address string
	client  *http.Client
}

func (b browser) get(path string) string { return b.do(http.MethodGet, path, nil) }

func (b browser) post(path string, form url.Values) { b.do(http.MethodPost, path, form) }

func (b browser) do(method, path string, form url.Values) string {
	request := harness.Must(http.NewRequest(method, b.address+path, strings.NewReader(form.Encode())))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := b.client.Do(request)
	if err != nil {
		log.Panic(err) // not Fatal, so that magpie is stopped
	}
	defer response.Body.Close()
	body := harness.Must(io.ReadAll(response.Body))
	if response.StatusCode >= http.StatusBadRequest {
		log.Panicf("%s: %s: %.2000s", path, response.Status, body)
	}
	return string(body)
}
