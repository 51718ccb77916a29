//go:build integration

package integration

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"magpie/internal/llm"
	"magpie/internal/llm/llmtest"
	"magpie/internal/onebot/onebottest"
	"magpie/internal/testenv"
	"magpie/internal/wake/dshtest"
)

// agentWorld is a magpie with a file to delete, an upstream (a second magpie) and a fake NapCat.
type agentWorld struct {
	*onebottest.NapCat
	t     *testing.T
	home  string
	heard int
}

const agentRequest = "看看时间，然后删掉 old.txt"

func newAgentWorld(t *testing.T, settings string, args ...any) *agentWorld {
	w := &agentWorld{NapCat: watchedNapCat(t), t: t, home: t.TempDir()}
	w.write("files/old.txt", "old")
	w.write("config.yaml", fmt.Sprintf(`
qq: {url: %q, token: %q, pace: 0, allowed_senders: [%d]}
services: {files: {root: files, allow_write: true, allow_delete: true}}
mcpServers: {far: {command: %q, args: [stdio], env: {MAGPIE_HOME: %q, MAGPIE_TIMEZONE: Europe/Paris}}}
`, w.WSURL(), onebottest.Token, onebottest.Owner, testenv.Magpie(t), t.TempDir())+fmt.Sprintf(settings, args...))
	return w
}

func (w *agentWorld) write(name, content string) {
	path := filepath.Join(w.home, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
		w.t.Fatal("cannot write", path, err)
	}
}

func (w *agentWorld) magpie(args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Magpie(w.t), args...)
	cmd.Dir, cmd.Env = w.home, plantedEnviron(w.t, w.home)
	return cmd
}

func (w *agentWorld) launch(cmd *exec.Cmd) *exec.Cmd {
	var output bytes.Buffer
	if cmd.Stdout == nil {
		cmd.Stdout, cmd.Stderr = &output, &output
	}
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
		if noSecret(w.t, "the log", output.Bytes()); w.t.Failed() {
			w.t.Logf("%s:\n%s", cmd, &output)
		}
	})
	return cmd
}

func (w *agentWorld) serve(env ...string) *exec.Cmd {
	cmd := w.magpie("serve", "--port", fmt.Sprint(testenv.FreePort(w.t)))
	cmd.Env = append(cmd.Env, env...)
	return w.launch(cmd)
}

func (w *agentWorld) say(text string) {
	w.AwaitLink()
	w.Say(onebottest.Owner, text)
}

func (w *agentWorld) hear(parts ...string) {
	w.t.Helper()
	w.heard++
	got := w.AwaitSent(w.heard)[w.heard-1].Message.String()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			w.t.Fatalf("the owner got %q, want %q in it", got, part)
		}
	}
}

func (w *agentWorld) wantDeleted(want bool) {
	w.t.Helper()
	if _, err := os.Stat(filepath.Join(w.home, "files", "old.txt")); (err != nil) != want {
		w.t.Fatalf("deleted: %v, want %v", !want, want)
	}
}

// approveAndHear is the owner's part in every journey.
func (w *agentWorld) approveAndHear() {
	w.t.Helper()
	w.hear(`fs_delete {"path":"old.txt"}`, "回复 y")
	w.wantDeleted(false)
	w.say("y")
	w.hear("Asia/Shanghai", "Europe/Paris", "deleted")
	w.wantDeleted(true)
}

// agentFindings is an answer that only the results of all three calls can make up.
func agentFindings(results string) string {
	return strings.Join(regexp.MustCompile(`Asia/Shanghai|Europe/Paris|deleted`).FindAllString(results, -1), " ")
}

// agentModel reads both clocks, deletes the file, and then does last with its findings.
func agentModel(t *testing.T, prefix string, last func(findings string) llmtest.Reply) *llmtest.Model {
	return llmtest.Func(t, func(r llmtest.Request) llmtest.Reply {
		var results []string
		for _, m := range r.Messages {
			if m.Role == llm.Tool {
				results = append(results, m.Text)
			}
		}
		switch {
		case len(r.Tools) == 0 || len(results) > 3:
			return llmtest.Say("done")
		case len(results) == 0:
			return llmtest.Call(prefix+"get_time", "{}").And(prefix+"far_get_time", "{}")
		case len(results) == 2:
			return llmtest.Call(prefix+"fs_delete", `{"path":"old.txt"}`)
		}
		return last(agentFindings(strings.Join(results, " ")))
	})
}

func TestAgentBuiltin(t *testing.T) {
	t.Parallel()
	w := newAgentWorld(t, "agent: {kind: builtin}\nllm: {base_url: %q, model: m}", agentModel(t, "", llmtest.Say).URL)
	w.serve()
	w.say(agentRequest)
	w.approveAndHear()
}

func TestAgentTakesOverFromOneThatIsKilled(t *testing.T) {
	t.Parallel()
	model := agentModel(t, "", llmtest.Say)
	w := newAgentWorld(t, "agent: {kind: builtin}\nllm: {base_url: %q, model: m}", model.URL)
	first := w.serve()
	w.say(agentRequest)
	w.hear("fs_delete")
	w.serve()
	_ = first.Process.Kill()
	w.hear("interrupted", "fs_delete", "nothing was repeated")
	if w.wantDeleted(false); len(model.Requests()) != 2 {
		t.Errorf("the model was asked %d times", len(model.Requests()))
	}
}

func agentOverACP(t *testing.T, source string, env ...string) *agentWorld {
	program := filepath.Join(t.TempDir(), "agent")
	if out, err := exec.Command("go", "build", "-o", program, source).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	w := newAgentWorld(t, "agent: {kind: acp, acp: {command: %q}}", program)
	w.serve(env...)
	return w
}

func TestAgentACPUsesMagpiesTools(t *testing.T) {
	t.Parallel()
	w := agentOverACP(t, "./testdata/acpagent")
	w.say("call get_time {}\ncall far_get_time {}\ncall fs_delete {\"path\":\"old.txt\"}")
	w.approveAndHear()
}

func TestAgentACPToolsHaveSettingsThatAreOnlyVariables(t *testing.T) {
	t.Parallel()
	w := agentOverACP(t, "./testdata/acpagent", "MAGPIE_TIMEZONE=Pacific/Fiji")
	w.say("call get_time {}")
	w.hear("Pacific/Fiji")
}

func TestAgentACPExample(t *testing.T) {
	t.Parallel()
	w := agentOverACP(t, "github.com/coder/acp-go-sdk/example/agent")
	w.say("改一下配置")
	w.hear("write_file", `"path":"/project/config.json"`, "回复 y")
	w.say("y")
	w.hear("I'll help you with that", "successfully updated")
}

// Only the API is faked: the agent's part is played over MCP, as DSH would play it.
func TestAgentDSHWithLogin(t *testing.T) {
	t.Parallel()
	dsh, w := dshtest.New(t, "login-token", dshtest.Session{ID: "s", Title: "上号"}), newAgentWorld(t, "")
	w.serve("DSH_API_URL=" + dsh.URL)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "dsh"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: w.magpie("agent-tools")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	onebottest.Await(t, "the upstream's tools", func() bool {
		listed, err := session.ListTools(t.Context(), nil)
		return err == nil && slices.ContainsFunc(listed.Tools, func(t *mcp.Tool) bool { return t.Name == "far_get_time" })
	})
	call := func(name string, args map[string]any) string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: args})
		if err != nil {
			return err.Error()
		}
		return result.Content[0].(*mcp.TextContent).Text
	}
	go func() {
		id := regexp.MustCompile(`reply_to=(\d+)`).FindStringSubmatch((<-dsh.Prompts).Text)[1]
		results := call("get_time", nil) + call("far_get_time", nil) + call("fs_delete", map[string]any{"path": "old.txt"})
		call("qq_send", map[string]any{"message": agentFindings(results), "reply_to": id})
	}()
	w.say(agentRequest)
	w.approveAndHear()
}

func TestAgentRealDSH(t *testing.T) {
	t.Parallel()
	installed := testenv.Program(t, "dsh")
	model := agentModel(t, "mcp__magpie__", func(findings string) llmtest.Reply {
		return llmtest.Call("mcp__magpie__qq_send", fmt.Sprintf(`{"message":%q,"reply_to":2}`, findings))
	})
	port := fmt.Sprint(testenv.FreePort(t))
	w := newAgentWorld(t, "agent: {dsh: {url: 'http://127.0.0.1:%s'}}", port)
	for from, to := range map[string]string{"contrib/dsh": ".dsh/profiles/web", "skills/qq-online": ".dsh/skills/qq-online"} {
		if err := os.CopyFS(filepath.Join(w.home, to), os.DirFS(filepath.Join(testenv.Root(t), from))); err != nil {
			t.Fatal(err)
		}
	}
	dsh := exec.Command(filepath.Join(installed, "node_modules", ".bin", "dsh"), "web", "--no-open", "--port", port)
	dsh.Dir, dsh.Env = w.home, testenv.Environ(w.home,
		"PATH="+filepath.Dir(testenv.Magpie(t))+":"+os.Getenv("PATH"),
		"DSH_TELEMETRY_DISABLED=1", "DEEPSEEK_API_KEY=scripted", "DEEPSEEK_BASE_URL="+model.URL, "DEEPSEEK_SEARCH_BASE_URL="+model.URL)
	w.launch(dsh)
	onebottest.Await(t, "DSH", func() bool {
		resp, err := http.Post("http://127.0.0.1:"+port+"/api/session.list", "application/json", strings.NewReader("{}"))
		return err == nil && resp.Body.Close() == nil && resp.StatusCode != http.StatusNotFound && resp.StatusCode != http.StatusMethodNotAllowed
	})
	w.say("/new")
	w.hear("新对话")
	w.say(agentRequest)
	w.approveAndHear()
	w.say("/stop")
	w.hear("已停止")
	if !slices.ContainsFunc(model.Requests(), func(r llmtest.Request) bool { return strings.Contains(r.Text(), "qq-online") }) {
		t.Error("DSH did not offer the skill")
	}
}
