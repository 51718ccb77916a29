//go:build integration && linux

package integration

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"magpie/internal/llm/llmtest"
	"magpie/internal/testenv"
)

// People and a group on QQ.
const (
	astrBotAdmin = 10001
	astrBotAlice = 20001
	astrBotBob   = 20002
	astrBotClub  = 30001
)

// astrBot is the real AstrBot, with a scripted model on one side and the test as QQ on the other.
type astrBot struct {
	t      *testing.T
	root   string
	port   int
	cmd    *exec.Cmd
	socket *websocket.Conn
	sent   int
}

// astrBotModel calls the tool in a message such as `CALL get_time {}`, and repeats the result.
// Any other message is answered with all that the model was shown.
func astrBotModel(request llmtest.Request) llmtest.Reply {
	last := request.Last()
	switch call := regexp.MustCompile(`CALL (\S+) (\{.*?\})`).FindStringSubmatch(last.Text); {
	case last.Role == "tool":
		return llmtest.Say("RESULT " + last.Text)
	case strings.Contains(last.Text, "one fact to a line") && strings.Contains(last.Text, "Pixel"):
		return llmtest.Say("- Alice's cat is named Pixel.")
	case strings.Contains(last.Text, "one fact to a line"):
		return llmtest.Say("NONE")
	case call != nil:
		return llmtest.Call(call[1], call[2])
	}
	return llmtest.Say(fmt.Sprint("TOOLS ", strings.Join(request.Tools, " "), " MESSAGE ", last.Text))
}

// newAstrBot lays out AstrBot's folder. Its only way out is a proxy that refuses everything.
func newAstrBot(t *testing.T) *astrBot {
	b := &astrBot{t: t, root: t.TempDir(), port: testenv.FreePort(t)}
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	t.Cleanup(refusing.Close)
	b.write(".astrbot", "")
	b.write("data/cmd_config.json", fmt.Sprintf(`{
		"dashboard": {"enable": false, "host": "127.0.0.1"}, "disable_metrics": true, "admins_id": ["%d"], "t2i_endpoint": %[2]q, "http_proxy": %[2]q,
		"no_proxy": ["127.0.0.1"], "platform_settings": {"forward_threshold": 1000000, "rate_limit": {"time": 60, "count": 1000, "strategy": "stall"}},
		"provider_sources": [{"id": "s", "provider": "openai", "type": "openai_chat_completion", "provider_type": "chat_completion", "key": ["x"], "api_base": %q}],
		"provider": [{"id": "s/m", "provider_source_id": "s", "model": "m", "enable": true}], "provider_settings": {"default_provider_id": "s/m"},
		"platform": [{"id": "qq", "type": "aiocqhttp", "enable": true, "ws_reverse_host": "127.0.0.1", "ws_reverse_port": %d, "ws_reverse_token": "t"}]
	}`, astrBotAdmin, refusing.URL, llmtest.Func(t, astrBotModel).URL, b.port))
	if err := os.CopyFS(filepath.Join(b.root, "data", "plugins", "probe"), os.DirFS("testdata/astrbot/probe")); err != nil {
		t.Fatal(err)
	}
	b.cmd = exec.Command(filepath.Join(testenv.Program(t, "astrbot"), "bin", "astrbot"), "run")
	b.cmd.Dir = b.root
	b.cmd.Env = plantedEnviron(t, filepath.Join(b.root, "home"), "MAGPIE_HOME=", "ASTRBOT_DISABLE_METRICS=1", "PYTHONUNBUFFERED=1", "PYTHONUTF8=1",
		"http_proxy="+refusing.URL, "https_proxy="+refusing.URL, "no_proxy=127.0.0.1")
	return b
}

func (b *astrBot) write(name, content string) {
	packagesWrite(b.t, filepath.Join(b.root, name), content)
}

func (b *astrBot) start() {
	log, err := os.Create(filepath.Join(b.root, "log"))
	if err != nil {
		b.t.Fatal(err)
	}
	defer log.Close()
	b.cmd.Stdout, b.cmd.Stderr = log, log
	if err := b.cmd.Start(); err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(func() {
		_ = b.cmd.Process.Kill() // each magpie that it started ends with its input
		_ = b.cmd.Wait()
		text, _ := os.ReadFile(log.Name())
		if noSecret(b.t, "AstrBot's log", text); b.t.Failed() {
			chatter := regexp.MustCompile(`(?m)^.*(event_bus|respond\.stage|added LLM tool).*\n`)
			b.t.Logf("AstrBot's log:\n%.20000s", chatter.ReplaceAll(text, nil))
		}
	})
	b.await("AstrBot to listen", func() bool {
		header := http.Header{"X-Client-Role": {"Universal"}, "X-Self-Id": {"1"}, "Authorization": {"Bearer t"}}
		b.socket, _, err = websocket.Dial(b.t.Context(), fmt.Sprintf("ws://127.0.0.1:%d/ws", b.port), &websocket.DialOptions{HTTPHeader: header}) //nolint:bodyclose // Dial closes it
		return err == nil
	})
	b.socket.SetReadLimit(1 << 22)
	b.t.Cleanup(func() { _ = b.socket.CloseNow() })
}

func (b *astrBot) await(what string, done func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatal("waited in vain for ", what)
		}
	}
}

// say sends a message, in private if group is 0, and returns the bot's answer.
func (b *astrBot) say(user, group int, text string) string {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), 2*time.Minute)
	defer cancel()
	b.sent++
	event := map[string]any{
		"post_type": "message", "message_type": "private", "self_id": 1, "user_id": user, "message_id": b.sent, "time": time.Now().Unix(),
		"sender": map[string]any{"user_id": user, "nickname": "n"}, "message": []any{map[string]any{"type": "text", "data": map[string]any{"text": text}}},
	}
	if group != 0 {
		event["message_type"], event["group_id"] = "group", group
	}
	for err := wsjson.Write(ctx, b.socket, event); ; {
		var action struct {
			Action string
			Echo   any
			Params struct {
				Message []struct{ Data struct{ Text string } }
			}
		}
		if err == nil {
			err = wsjson.Read(ctx, b.socket, &action)
		}
		if err != nil {
			b.t.Fatalf("no answer to %q: %v", text, err)
		}
		err = wsjson.Write(ctx, b.socket, map[string]any{"status": "ok", "retcode": 0, "data": map[string]any{"message_id": 1}, "echo": action.Echo})
		if strings.HasPrefix(action.Action, "send_") {
			return fmt.Sprint(action.Params.Message)
		}
	}
}

// expect says text and looks for each of wants in the answer, or for its absence if it starts with "!".
func (b *astrBot) expect(user, group int, text string, wants ...string) {
	b.t.Helper()
	answer := b.say(user, group, text)
	for _, want := range wants {
		if phrase, absent := strings.CutPrefix(want, "!"); strings.Contains(answer, phrase) == absent {
			b.t.Errorf("%d said %q; want %q in: %.1500s", user, text, want, answer)
		}
	}
}

// descendants lists the processes that AstrBot has started, its own children first.
func (b *astrBot) descendants() []int {
	pids := []int{b.cmd.Process.Pid}
	for i := 0; i < len(pids); i++ {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pids[i]))
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			for child := range strings.FieldsSeq(string(children)) {
				pid, _ := strconv.Atoi(child)
				pids = append(pids, pid)
			}
		}
	}
	return pids[1:]
}

func astrBotRuns(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

// killMagpie kills the magpie that AstrBot has started.
func (b *astrBot) killMagpie() {
	started := b.descendants()
	if len(started) == 0 || syscall.Kill(started[0], syscall.SIGKILL) != nil {
		b.t.Fatal("AstrBot has started no magpie")
	}
	b.await("magpie to end", func() bool { return !astrBotRuns(started[0]) })
}
