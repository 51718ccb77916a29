//go:build integration

package integration

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"magpie/internal/mcpserver/mcptest"
	"magpie/internal/mcpwire"
	"magpie/internal/testenv"
	"magpie/internal/tool"
)

const mcpToken = "integration-token"

// mcpHome makes a home for magpie with a config.
func mcpHome(t *testing.T, config any) string {
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "config.yaml"), mcpwire.JSON(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return home
}

// mcpListen runs a server until it listens on port, and returns a function that stops it.
func mcpListen(t *testing.T, port int, cmd *exec.Cmd) (stop func()) {
	t.Helper()
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
		if noSecret(t, "the log", output.Bytes()); t.Failed() {
			t.Logf("%s:\n%.4000s", cmd, &output)
		}
	})
	t.Cleanup(stop)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			conn.Close()
			return stop
		}
	}
	t.Fatalf("%s does not listen", cmd)
	return nil
}

func mcpServe(t *testing.T, home string, port int) (address string, stop func()) {
	cmd := exec.Command(testenv.Magpie(t), "serve", "--port", fmt.Sprint(port))
	cmd.Dir, cmd.Env = home, plantedEnviron(t, home, "MAGPIE_TOKEN="+mcpToken)
	return fmt.Sprint("http://127.0.0.1:", port), mcpListen(t, port, cmd)
}

// mcpNode is a command line for a script of one of the pinned npm packages.
func mcpNode(t *testing.T, script string, args ...string) []string {
	dir := testenv.Program(t, "mcp-node")
	return append([]string{
		"node", "--require", filepath.Join(dir, "loopback.cjs"),
		filepath.Join(dir, "node_modules", "@modelcontextprotocol", script),
	}, args...)
}

// mcpClient is an official client in a process of its own.
type mcpClient struct {
	t      *testing.T
	in     io.Writer
	out    *bufio.Reader
	stderr bytes.Buffer
	close  func()
}

func mcpConnect(t *testing.T, language, transport, target, home string) *mcpClient {
	env := plantedEnviron(t, home, "MAGPIE_TOKEN="+mcpToken, "PYTHONUTF8=1")
	var cmd *exec.Cmd
	if language == "python" {
		cmd = exec.Command(filepath.Join(testenv.Program(t, "mcp-python"), "bin", "python"), "testdata/mcp/client.py", transport, target)
	} else {
		dir := testenv.Program(t, "mcp-node")
		cmd = exec.Command("node", "testdata/mcp/client.cjs", transport, target)
		env = append(env, "NODE_PATH="+filepath.Join(dir, "node_modules"))
	}
	c := &mcpClient{t: t}
	cmd.Env, cmd.Stderr = env, &c.stderr
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stuck := time.AfterFunc(3*time.Minute, func() { _ = cmd.Process.Kill() })
	c.in, c.out, c.close = in, bufio.NewReader(out), sync.OnceFunc(func() {
		defer stuck.Stop()
		in.Close()
		if err := cmd.Wait(); err != nil {
			t.Errorf("the client: %v\n%s", err, &c.stderr)
		}
		noSecret(t, "the log", c.stderr.Bytes())
	})
	t.Cleanup(c.close)
	return c
}

// call returns a tool's result, which must not be a failure.
func (c *mcpClient) call(name string, args mcpwire.Object) []byte {
	c.t.Helper()
	fmt.Fprintf(c.in, "%s\n", []byte(mcpwire.JSON(mcpwire.Object{"name": name, "arguments": args})))
	result, err := c.out.ReadBytes('\n')
	if err != nil {
		c.t.Fatalf("%s: the client has ended", name)
	}
	noSecret(c.t, name, result)
	mcptest.Lacks(c.t, result, `"isError":true`)
	return result
}

func TestMCPClientsRememberAndRecall(t *testing.T) {
	for _, c := range [][2]string{
		{"python", "stdio"}, {"python", "http"}, {"python", "sse"},
		{"typescript", "stdio"}, {"typescript", "http"}, {"typescript", "sse"}, {"typescript", "ws"},
	} {
		language, transport := c[0], c[1]
		t.Run(language+" over "+transport, func(t *testing.T) {
			home, port := mcpHome(t, mcpwire.Object{}), testenv.FreePort(t)
			start := func() (target string, stop func()) {
				if transport == "stdio" {
					return testenv.Magpie(t), func() {}
				}
				return mcpServe(t, home, port)
			}
			recall := func(client *mcpClient) {
				t.Helper()
				answer := tool.Result{Raw: client.call("kb_search", mcpwire.Object{"query": "小明的生日是什么时候？"})}.Blocks()[0].Text
				hits := mcpwire.Unbatch(mcpwire.Get([]byte(answer), "results"))
				if len(hits) == 0 {
					t.Fatalf("nothing was found: %s", answer)
				}
				mcptest.Contains(t, hits[0], "小明的生日是3月14日")
			}
			target, stop := start()
			client := mcpConnect(t, language, transport, target, home)
			for _, fact := range []string{"小红的生日是7月1日", "小明的生日是3月14日", "小明喜欢吃火锅"} {
				client.call("kb_remember", mcpwire.Object{"content": fact})
			}
			recall(client)

			// Only streamable HTTP has no connection to lose.
			if transport != "http" {
				client.close()
			}
			stop()
			if target, _ = start(); transport != "http" {
				client = mcpConnect(t, language, transport, target, home)
			}
			recall(client)
			client.close()
		})
	}
}
