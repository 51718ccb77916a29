//go:build integration

package integration

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"magpie/internal/onebot/onebottest"
	"magpie/internal/testenv"
)

// qqWorld is a fake NapCat and a home for the magpies that use it.
type qqWorld struct {
	*onebottest.NapCat
	t    *testing.T
	home string
	env  []string
}

func qqNewWorld(t *testing.T) *qqWorld {
	w := &qqWorld{NapCat: watchedNapCat(t), t: t, home: t.TempDir()}
	w.env = []string{
		"QQ_BOT=" + onebottest.Bot.String(), "QQ_ALLOWED_SENDERS=" + onebottest.Owner.String(),
		"ONEBOT_WS_URL=" + w.WSURL(), "NAPCAT_ACCESS_TOKEN=" + onebottest.Token, "MAGPIE_TOKEN=owner-token", "MAGPIE_LOG_LEVEL=ERROR",
	}
	if err := os.WriteFile(filepath.Join(w.home, "config.yaml"), []byte("qq: {pace: 0}"), 0o600); err != nil {
		t.Fatal(err)
	}
	return w
}

func (w *qqWorld) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Magpie(w.t), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = w.home, plantedEnviron(w.t, w.home, w.env...), watchedLog{w.t}
	return cmd
}

// qqHost is a magpie process and a bare MCP client of it, which outlives the process calmly.
type qqHost struct {
	*os.Process
	t        *testing.T
	exited   chan struct{}
	exchange func(request string) ([]byte, error)
	stdin    io.Writer
	calls    int
}

func (w *qqWorld) launch(cmd *exec.Cmd) *qqHost {
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	h := &qqHost{t: w.t, Process: cmd.Process, exited: make(chan struct{})}
	go func() {
		defer close(h.exited)
		_, _ = cmd.Process.Wait() // it is killed
	}()
	w.t.Cleanup(func() {
		h.kill()
		_ = cmd.Wait() // only for its pipes
	})
	return h
}

func (h *qqHost) kill() {
	_ = h.Kill() // it may be dead already
	<-h.exited
}

func (w *qqWorld) stdio() *qqHost {
	cmd := w.command("stdio")
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	h, lines := w.launch(cmd), bufio.NewReader(out)
	h.stdin, h.exchange = in, func(request string) ([]byte, error) {
		if _, err := io.WriteString(in, request+"\n"); err != nil {
			return nil, err
		}
		return lines.ReadBytes('\n')
	}
	return h
}

// serve starts a server. Its client has the same session whichever server it calls.
func (w *qqWorld) serve() *qqHost {
	port := fmt.Sprint(testenv.FreePort(w.t))
	h := w.launch(w.command("serve", "--port", port))
	h.exchange = func(request string) ([]byte, error) {
		post, _ := http.NewRequest(http.MethodPost, "http://127.0.0.1:"+port+"/mcp?token=owner-token", strings.NewReader(request))
		post.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "Mcp-Session-Id": {"agent"}}
		response, err := http.DefaultClient.Do(post)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		return io.ReadAll(response.Body)
	}
	onebottest.Await(w.t, "the port", func() bool { _, err := h.call("qq_get_agent_profile", "{}"); return err == nil })
	return h
}

type qqAnswer struct {
	Data struct {
		State    string
		Status   string
		Messages []struct {
			Text        string
			Redelivered bool
		}
	}
	Error struct{ Code, Message string }
}

func (h *qqHost) call(name, args string) (answer qqAnswer, err error) {
	h.calls++
	body, err := h.exchange(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, h.calls, name, args))
	if err != nil {
		return answer, err
	}
	noSecret(h.t, name, body)
	var response struct {
		Result struct{ Content []struct{ Text string } }
	}
	if json.Unmarshal(body, &response) != nil || len(response.Result.Content) == 0 {
		return answer, errors.New(string(body))
	}
	return answer, json.Unmarshal([]byte(response.Result.Content[0].Text), &answer)
}

// expect makes a call and compares its data, or else its error's code.
func (h *qqHost) expect(t *testing.T, name, args, want string) {
	t.Helper()
	answer, err := h.call(name, args)
	got := answer.Error.Code + answer.Data.State + answer.Data.Status + strings.Trim(fmt.Sprint(answer.Data.Messages), "[]")
	if got != want || err != nil {
		t.Fatalf("%s gave %q (%s, %v), want %q", name, got, answer.Error.Message, err, want)
	}
}
