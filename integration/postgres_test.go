//go:build integration && unix

package integration

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"magpie/internal/kb/embedding/embeddingtest"
	"magpie/internal/onebot/onebottest"
	"magpie/internal/testenv"
)

// TestPostgresPassesTheSuitesOfSQLite is not parallel, since it takes all processors.
func TestPostgresPassesTheSuitesOfSQLite(t *testing.T) {
	server := pgServer(t, "fsync=off", "max_connections=300")
	goTool := func(database string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = testenv.Root(t), append(os.Environ(), "MAGPIE_TEST_POSTGRES="+database)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return string(out)
	}
	const user = `{{if eq . "magpie/internal/store/storetest"}}{{$.ImportPath}} {{end}}`
	suites := slices.Compact(strings.Fields(goTool("", "list", "-f", "{{range .TestImports}}"+user+"{{end}}{{range .XTestImports}}"+user+"{{end}}", "./internal/...")))
	if !slices.Contains(suites, "magpie/internal/kb") {
		t.Fatalf("the suites are %v", suites)
	}
	t.Log(goTool(server.Database(true), append([]string{"test", "-count=1", "-timeout=3m"}, suites...)...))
	t.Log("without pgvector: ", goTool(server.Database(false), "test", "-count=1", "-timeout=3m", "-run=Vector|Embed|Provider", "./internal/kb"))
}

func TestPostgresReplicasActAsOne(t *testing.T) {
	t.Parallel()
	c := pgNewCluster(t, pgServer(t).Database(false), "", "", "")
	for i := range 100 {
		fact := fmt.Sprintf("第%d把钥匙在 drawer%dx", i, i)
		wrote := c.proxy.call("kb_add", `{"source":"fact%d","content":%q}`, i%40, fact).want(t, "doc_id")
		found := c.proxy.call("kb_search", `{"query":"drawer%dx"}`, i).want(t, fact)
		if wrote.replica == found.replica {
			t.Fatalf("%s served both calls", found.replica)
		}
		if replaced := c.proxy.call("kb_search", `{"query":"drawer%dx"}`, i-40).want(t, ""); strings.Contains(replaced.text, fmt.Sprintf("第%d把", i-40)) {
			t.Fatalf("what was replaced is still found: %s", replaced.text)
		}
	}

	// One session of a real client, whose every request meets another replica.
	call := qqSession(t, &mcp.StreamableClientTransport{Endpoint: c.proxy.url + "/mcp?token=" + c.proxy.token, DisableStandaloneSSE: true}, "kb_remember")
	call("kb_remember", map[string]any{"content": "主人对花生过敏"}, `"remembered":true`)
	for range c.replicas {
		call("kb_search", map[string]any{"query": "过敏"}, "花生")
	}

	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	visit := func(method, path, form string, want int) {
		request, _ := http.NewRequest(method, c.proxy.url+path, strings.NewReader(form))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := browser.Do(request)
		if pgCheck(t, err); response.Body.Close() != nil || response.StatusCode != want {
			t.Fatalf("%s gave %s, want %d", path, response.Status, want)
		}
	}
	visit(http.MethodGet, "/tools", "", http.StatusSeeOther)
	visit(http.MethodPost, "/signin", "token="+c.proxy.token, http.StatusNoContent)
	for range c.replicas {
		visit(http.MethodGet, "/tools", "", http.StatusOK)
	}
}

func TestPostgresAwayFailsQuicklyAndRecovers(t *testing.T) {
	t.Parallel()
	server := pgServer(t)
	network := pgNewRelay(t, server.Address)
	c := pgNewCluster(t, strings.Replace(server.Database(false), server.Address, network.address, 1), "", "", "")
	for _, outage := range []struct {
		name       string
		begin, end func()
	}{
		{"crashed", server.Crash, server.Start},
		{"silent", network.flow.Lock, network.flow.Unlock},
	} {
		c.proxy.call("kb_remember", `{"content":"saved before it was %s"}`, outage.name).want(t, `"remembered":true`)
		outage.begin()
		late := c.start(fmt.Sprintf("server: {auth_token: %s}", c.proxy.token))
		began := time.Now()
		var callers sync.WaitGroup
		for i := range 120 { // more than there are connections
			callers.Go(func() {
				name, args := "kb_search", `{"query":"saved %d"}`
				if i%2 == 0 {
					name, args = "kb_remember", `{"content":"unsaved%d"}`
				}
				if got := c.replicas[i%3].call(name, args, i); got.ok || !strings.Contains(got.text, "PostgreSQL cannot be used just now") {
					t.Errorf("%s: %s gave %s", outage.name, name, got.text)
				}
			})
		}
		callers.Wait()
		t.Logf("%s: all calls had failed after %s", outage.name, time.Since(began).Round(10*time.Millisecond))
		if time.Since(began) > 12*time.Second {
			t.Error("that is not quick")
		}
		c.replicas[0].call("get_time", "{}").want(t, "Asia/Shanghai")
		late.await(t, "/health", http.StatusOK)
		for _, r := range []*pgReplica{c.replicas[0], late} {
			if health, ready := r.status("/health"), r.status("/ready"); health != http.StatusOK || ready != http.StatusServiceUnavailable {
				t.Errorf("%s: /health gave %d and /ready %d", outage.name, health, ready)
			}
		}
		outage.end()
		began = time.Now()
		for _, r := range append(c.replicas[:3:3], late) {
			r.await(t, "/ready", http.StatusOK)
			r.call("kb_search", `{"query":%q}`, outage.name).want(t, "saved before it was "+outage.name)
		}
		t.Logf("%s: all had recovered after %s", outage.name, time.Since(began).Round(10*time.Millisecond))
		if all := c.proxy.call("kb_list", "{}").want(t, ""); strings.Contains(all.text, "unsaved") {
			t.Errorf("a call that failed was saved: %s", all.text)
		}
	}
}

func TestPostgresReplicaDrainsOnStop(t *testing.T) {
	t.Parallel()
	asked, answer := make(chan bool), make(chan bool)
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked <- true
		<-answer
		fmt.Fprint(w, "the slow page tells of magpies")
	}))
	defer page.Close()
	defer close(answer)
	const config = "security: {allow_private_networks: true}"
	c := pgNewCluster(t, pgServer(t).Database(false), config, config, config)
	leaving, running := c.replicas[0], make(chan pgAnswer, 1)
	go func() { running <- leaving.call("kb_learn_url", `{"url":%q}`, page.URL) }()
	select {
	case <-asked:
	case early := <-running:
		t.Fatal(early.text)
	}
	pgCheck(t, leaving.cmd.Process.Signal(syscall.SIGTERM))
	onebottest.Await(t, "the replica to leave", func() bool { return leaving.status("/ready") != http.StatusOK })
	for range 6 {
		c.proxy.call("kb_stats", "{}").want(t, "")
	}
	answer <- true
	(<-running).want(t, "doc_id")
	pgCheck(t, leaving.cmd.Wait())
	c.proxy.call("kb_search", `{"query":"magpies"}`).want(t, "the slow page")
}

func TestPostgresCopyKeepsTheTokenAndTheRanking(t *testing.T) {
	t.Parallel()
	server, home := pgServer(t), t.TempDir()
	c, database := &pgCluster{t: t}, server.Database(true)
	var corpus strings.Builder
	words := strings.Fields("喜鹊 花园 钥匙 天气 北京 会议 garden keys weather meeting Zebra apple")
	for i := range 3000 {
		fmt.Fprintf(&corpus, `{"id":"d%d","text":"%s %s %s %s n%d"}`+"\n", i, words[i%12], words[i%11], words[i%7], strings.Repeat("和", i%5), i)
	}
	pgCheck(t, os.WriteFile(filepath.Join(home, "corpus.jsonl"), []byte(corpus.String()), 0o600))
	c.run(home, "kb", "import", "corpus.jsonl")
	observe := func(home string) string {
		seen := []string{c.run(home, "token")}
		for _, query := range []string{"花园的钥匙", "weather meeting 北京", "zebra n77"} {
			seen = append(seen, c.run(home, "call", "kb_search", "query="+query, "top_k=20"))
		}
		return strings.Join(seen, "")
	}
	original, back := observe(home), t.TempDir()
	// What a magpie leaves in the target by merely starting is no data to be kept.
	pgCheck(t, pgNewCluster(t, database, "").replicas[0].cmd.Process.Kill())
	c.run(home, "storage", "copy", "--to", database)
	c.database = database
	there := observe(t.TempDir())
	c.run(back, "storage", "copy", "--to", "sqlite")
	c.database = ""
	if again := observe(back); there != original || again != original || !strings.Contains(original, "n77") {
		t.Errorf("SQLite gave\n%s\nPostgreSQL\n%s\nand SQLite again\n%s", original, there, again)
	}
}

func TestPostgresVectorsAreSearchedByTheServer(t *testing.T) {
	t.Parallel()
	server, provider := pgServer(t), embeddingtest.New(t, "cat kitten", "dog puppy")
	config := fmt.Sprintf("services: {knowledge: {embedding: {enabled: true, base_url: %q, model: m}}}", provider.URL)
	c := pgNewCluster(t, server.URL("postgres", "postgres"), config, config, config) // a superuser, who may add the extension
	for _, fact := range []string{"the cat sleeps", "the dog barks"} {
		c.proxy.call("kb_remember", `{"content":%q}`, fact).want(t, "doc_id")
	}
	onebottest.Await(t, "the vectors", func() bool {
		return strings.Contains(c.proxy.call("kb_search", `{"query":"puppy"}`).text, `"vector_hits":2`)
	})
	for range c.replicas {
		c.proxy.call("kb_search", `{"query":"puppy","top_k":1}`).want(t, "the dog barks")
	}
	server.Exec("postgres", "UPDATE kb_halfvecs SET embedding = NULL WHERE chunk = 2")
	for range c.replicas { // none has a copy of its own
		c.proxy.call("kb_search", `{"query":"puppy"}`).want(t, `"vector_hits":1`)
	}
}

func TestPostgresReplicaWaitsForTheDatabaseAtStart(t *testing.T) {
	t.Parallel()
	server := pgServer(t)
	cluster := &pgCluster{t: t, database: server.Database(false)}
	server.Crash()
	port := fmt.Sprint(testenv.FreePort(t))
	cmd := cluster.command(t.TempDir(), "serve", "--port", port)
	cmd.Stderr = nil
	log, err := cmd.StderrPipe()
	pgCheck(t, err)
	pgCheck(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	for lines := bufio.NewScanner(log); !strings.Contains(lines.Text(), "waiting for the database"); {
		if !lines.Scan() {
			t.Fatal("magpie ended")
		}
	}
	server.Start()
	pgEndpoint{url: "http://127.0.0.1:" + port}.await(t, "/ready", http.StatusOK)
}

func TestPostgresMistakesAreExplained(t *testing.T) {
	t.Parallel()
	server := pgServer(t)
	server.Exec("postgres", "CREATE DATABASE latin OWNER magpie TEMPLATE template0 ENCODING 'LATIN1' LOCALE_PROVIDER libc")
	for database, want := range map[string]string{
		server.URL("magpie", "absent"):                                   `database "absent" does not exist`,
		server.URL("magpie", "postgres"):                                 "that the user owns the database",
		server.URL("magpie", "latin"):                                    "ENCODING 'UTF8'",
		"postgres://magpie:wrong-word@" + server.Address + "/latin":      "check the user, password and database",
		"postgres://magpie:wrong-word#%@" + server.Address + "/postgres": "special characters",
	} {
		cmd := (&pgCluster{t: t, database: database}).command(t.TempDir(), "kb", "list")
		cmd.Stderr = nil
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), want) || strings.Contains(string(out), "wrong-word") {
			t.Errorf("got %s, want %s in it", out, want)
		}
	}
}
