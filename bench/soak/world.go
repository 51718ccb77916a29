package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"magpie/bench/internal/harness"
	"magpie/internal/llm/llmtest"
	"magpie/internal/onebot/onebottest"
	"magpie/internal/testenv"
)

const token = "soak-owner-token"

// world is magpie and everything that it talks to.
type world struct {
	home, url    string
	magpie       *exec.Cmd
	session      *mcp.ClientSession
	napcat       *onebottest.NapCat
	model        *llmtest.Model
	site, remote *httptest.Server
	remoteServer atomic.Pointer[mcp.StreamableHTTPHandler] // nil while it is away

	tally                     tally
	crash, outage, edit, drop fault
}

// forever lets the fakes run outside a test. They end with the program.
type forever struct{ testenv.T }

func (forever) Cleanup(func()) {}

func newWorld(binary string) *world {
	t, port := forever{harness.T}, fmt.Sprint(testenv.FreePort(harness.T))
	w := &world{home: harness.Home(""), url: "http://127.0.0.1:" + port, napcat: onebottest.New(t)}
	w.model = llmtest.Func(t, func(llmtest.Request) llmtest.Reply { return llmtest.Say("群里的回答") })
	w.site = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(out, "<html><body><article>", strings.Repeat("<p>喜鹊是一种聪明的鸟，常把巢筑在高高的树上。</p>", 200))
	}))
	w.startRemote()
	w.remote = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		server := w.remoteServer.Load()
		if server == nil {
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(out, r)
	}))
	w.save(w.config(0))

	w.magpie = exec.Command(binary, "serve", "--port", port)
	w.magpie.Dir, w.magpie.Env = w.home, testenv.Environ(w.home)
	w.magpie.Stderr = harness.Must(os.Create(filepath.Join(w.home, "magpie.log")))
	w.magpie.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	harness.Check(w.magpie.Start())
	onebottest.Await(t, "magpie", func() bool {
		var err error
		w.session, err = connect(&mcp.StreamableClientTransport{Endpoint: w.endpoint("/mcp")})
		return err == nil
	})
	w.napcat.AwaitLink()
	return w
}

func (w *world) endpoint(path string) string { return w.url + path + "?token=" + token }

// config gives the settings. Each edition restarts the upstream "edited".
func (w *world) config(edition int) string {
	self := harness.Must(os.Executable())
	return fmt.Sprintf(`
server: {auth_token: %[1]s, tokens: {guest: {token: guest-token-%[2]d}}}
security: {allow_private_networks: true}
services:
  files: {allow_write: true}
  sqlite: {allow_write: true}
  calendar: {enabled: true}
  knowledge: {max_results: %[3]d}
llm: {base_url: %[4]q, model: fake}
qq: {url: %[5]q, token: %[6]s, allowed_senders: [%[7]d], allowed_groups: [%[8]d], pace: 0}
mcpServers:
  steady: {command: %[9]q, args: [-upstream]}
  crashing: {command: %[9]q, args: [-upstream]}
  edited: {command: %[9]q, args: [-upstream], env: {EDITION: "%[2]d"}}
  remote: {url: %[10]q}
`, token, edition, 5+edition%3, w.model.URL, w.napcat.WSURL(), onebottest.Token, onebottest.Owner, onebottest.Group, self, w.remote.URL)
}

func (w *world) save(config string) {
	draft := filepath.Join(w.home, "draft")
	harness.Check(os.WriteFile(draft, []byte(config), 0o600))
	harness.Check(os.Rename(draft, filepath.Join(w.home, "config.yaml")))
}

func (w *world) admits(guest string) bool {
	session, err := connect(&mcp.StreamableClientTransport{Endpoint: w.url + "/mcp?token=" + guest})
	return err == nil && session.Close() == nil
}

// startRemote starts the HTTP upstream afresh, with no memory of its sessions.
func (w *world) startRemote() {
	server := newUpstream()
	w.remoteServer.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
}

// stop ends magpie, and returns the processor time that it and its children used.
func (w *world) stop() time.Duration {
	harness.Check(w.session.Close())
	started := children(w.magpie.Process.Pid)
	harness.Check(w.magpie.Process.Signal(syscall.SIGTERM))
	err := w.magpie.Wait()
	for _, pid := range started {
		if syscall.Kill(pid, 0) == nil {
			err = fmt.Errorf("process %d outlived magpie", pid)
		}
	}
	w.tally.add("Stopping, with no child left", err, false)
	return w.magpie.ProcessState.UserTime() + w.magpie.ProcessState.SystemTime()
}

func newUpstream() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "soak"}, nil)
	type args struct {
		Text string `json:"text"`
	}
	mcp.AddTool(server, &mcp.Tool{Name: "echo"}, func(_ context.Context, _ *mcp.CallToolRequest, in args) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: in.Text}}}, nil, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "hang"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		<-ctx.Done()
		return nil, nil, ctx.Err()
	})
	return server
}

func serveUpstream() {
	server := newUpstream()
	mcp.AddTool(server, &mcp.Tool{Name: "crash"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		panic("asked to crash")
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{}) // it ends with its input
}
