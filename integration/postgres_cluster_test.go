//go:build integration && unix

package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"magpie/internal/onebot/onebottest"
	"magpie/internal/store/storetest"
	"magpie/internal/testenv"
)

func pgCheck(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pgServer(t *testing.T, settings ...string) *storetest.Server {
	server := storetest.StartServer(t, settings...)
	t.Cleanup(server.Close)
	return server
}

// pgCluster is replicas that share nothing but a database, behind a round-robin proxy.
type pgCluster struct {
	t        *testing.T
	database string
	replicas []*pgReplica
	proxy    pgEndpoint
}

// pgEndpoint is the address of a replica or of the proxy, and the token for it.
type pgEndpoint struct{ url, token string }

type pgReplica struct {
	pgEndpoint
	cmd *exec.Cmd
}

// pgNewCluster starts a replica for each config, all at once, and waits until they are ready.
func pgNewCluster(t *testing.T, database string, configs ...string) *pgCluster {
	c := &pgCluster{t: t, database: database}
	for _, config := range configs {
		c.replicas = append(c.replicas, c.start(config))
	}
	for _, r := range c.replicas {
		r.await(t, "/ready", http.StatusOK)
	}
	c.proxy = pgEndpoint{c.balance(), strings.TrimSpace(c.run(t.TempDir(), "token"))}
	for _, r := range c.replicas {
		r.token = c.proxy.token
	}
	return c
}

func (c *pgCluster) command(home string, args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Magpie(c.t), args...)
	cmd.Dir, cmd.Env = home, plantedEnviron(c.t, home, "MAGPIE_STORAGE_URL="+c.database, "MAGPIE_LOG_LEVEL=WARNING")
	cmd.Stderr = watchedLog{c.t}
	return cmd
}

func (c *pgCluster) run(home string, args ...string) string {
	c.t.Helper()
	out, err := c.command(home, args...).Output()
	pgCheck(c.t, err)
	return string(out)
}

func (c *pgCluster) start(config string) *pgReplica {
	home, port := c.t.TempDir(), fmt.Sprint(testenv.FreePort(c.t))
	pgCheck(c.t, os.WriteFile(filepath.Join(home, "config.yaml"), []byte(config), 0o600))
	r := &pgReplica{pgEndpoint{"http://127.0.0.1:" + port, c.proxy.token}, c.command(home, "serve", "--port", port)}
	var log strings.Builder
	r.cmd.Stderr = &log
	pgCheck(c.t, r.cmd.Start())
	c.t.Cleanup(func() {
		_, _ = r.cmd.Process.Kill(), r.cmd.Wait()
		if noSecret(c.t, "the log", log.String()); c.t.Failed() {
			c.t.Logf("%s logged:\n%s", r.url, &log)
		}
	})
	return r
}

// balance starts the proxy, which gives each request to the next replica that is ready.
func (c *pgCluster) balance() string {
	var turn atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		for range c.replicas {
			if r := c.replicas[int(turn.Add(1))%len(c.replicas)]; r.status("/ready") == http.StatusOK {
				target, _ := url.Parse(r.url)
				w.Header().Set("Replica", r.url)
				httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, request)
				return
			}
		}
		http.Error(w, "no replica is ready", http.StatusServiceUnavailable)
	}))
	c.t.Cleanup(proxy.Close)
	return proxy.URL
}

// status is zero if there is no answer.
func (e pgEndpoint) status(path string) int {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get(e.url + path)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func (e pgEndpoint) await(t *testing.T, path string, status int) {
	t.Helper()
	onebottest.Await(t, fmt.Sprint(status, " from ", path), func() bool { return e.status(path) == status })
}

// pgAnswer is the text of a tool's result, or of whatever came in its place.
type pgAnswer struct {
	ok            bool
	text, replica string
}

// call calls a tool in a session that no replica has issued.
func (e pgEndpoint) call(name, args string, values ...any) pgAnswer {
	post, _ := http.NewRequest(http.MethodPost, e.url+"/mcp", strings.NewReader(
		fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, time.Now().UnixMicro(), name, fmt.Sprintf(args, values...))))
	post.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "Mcp-Session-Id": {"host"}, "X-Api-Key": {e.token}}
	response, err := (&http.Client{Timeout: 45 * time.Second}).Do(post)
	if err != nil {
		return pgAnswer{text: err.Error()}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	var reply struct {
		Result struct {
			Content []struct{ Text string }
			IsError bool
		}
	}
	if json.Unmarshal(body, &reply) != nil || len(reply.Result.Content) == 0 {
		return pgAnswer{text: string(body)}
	}
	return pgAnswer{!reply.Result.IsError, reply.Result.Content[0].Text, response.Header.Get("Replica")}
}

func (a pgAnswer) want(t *testing.T, part string) pgAnswer {
	t.Helper()
	if noSecret(t, "a result", a.text); !a.ok || !strings.Contains(a.text, part) {
		t.Fatalf("got %s, want %s in it", a.text, part)
	}
	return a
}

// pgRelay is a stretch of network in front of one of the test's own servers.
type pgRelay struct {
	address string
	// accepted is when it was last connected to, in Unix nanoseconds.
	accepted atomic.Int64
	// flow is locked while no byte gets through.
	flow sync.RWMutex
}

func pgNewRelay(t *testing.T, target string) *pgRelay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	pgCheck(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	r := &pgRelay{address: listener.Addr().String()}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			r.accepted.Store(time.Now().UnixNano())
			if far, err := net.Dial("tcp", target); err != nil {
				_ = near.Close()
			} else {
				go r.carry(near, far)
				go r.carry(far, near)
			}
		}
	}()
	return r
}

func (r *pgRelay) carry(from, to net.Conn) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		r.flow.RLock()
		_, _ = to.Write(buffer[:n]) // the other direction meets the failure
		r.flow.RUnlock()
		if err != nil {
			return
		}
	}
}
