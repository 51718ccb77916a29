//go:build integration

package integration

import (
	"bytes"
	"encoding/json"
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

// proofHome is a folder with a config, for magpie's commands and its server.
type proofHome struct {
	t           *testing.T
	binary, dir string
}

func proofNewHome(t *testing.T, binary, config string) proofHome {
	h := proofHome{t, binary, t.TempDir()}
	h.check(os.WriteFile(filepath.Join(h.dir, "config.yaml"), []byte(config), 0o600))
	return h
}

func (h proofHome) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h proofHome) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(h.t.Context(), h.binary, args...)
	cmd.Dir, cmd.Env = h.dir, plantedEnviron(h.t, h.dir)
	return cmd
}

// run returns all that a command prints, whether or not it succeeds.
func (h proofHome) run(args ...string) string {
	out, _ := h.command(args...).CombinedOutput()
	return string(out)
}

type proofServer struct {
	proofHome
	url, token string
	// stop ends the server with a signal, and returns all that it printed.
	stop func(os.Signal) string
}

func (h proofHome) serve(token string) proofServer {
	port := fmt.Sprint(testenv.FreePort(h.t))
	cmd, log := h.command("serve", "--port", port), new(bytes.Buffer)
	cmd.Stdout, cmd.Stderr = log, log
	h.check(cmd.Start())
	s := proofServer{h, "http://127.0.0.1:" + port, token, func(signal os.Signal) string {
		_ = cmd.Process.Signal(signal) // it may have been stopped before
		_ = cmd.Wait()
		noSecret(h.t, "the log", log.String())
		return log.String()
	}}
	h.t.Cleanup(func() {
		if log := s.stop(os.Kill); h.t.Failed() {
			h.t.Logf("magpie printed:\n%.6000s", log)
		}
	})
	onebottest.Await(h.t, "the port", func() bool {
		response, err := http.Get(s.url + "/health")
		return err == nil && response.Body.Close() == nil
	})
	return s
}

// request returns the body of the answer, whatever its status.
func (s proofServer) request(method, path, body string) string {
	s.t.Helper()
	request, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	s.check(err)
	request.Header = http.Header{"Authorization": {"Bearer " + s.token}, "Content-Type": {"application/json"}, "Accept": {"application/json"}}
	return s.read(http.DefaultClient.Do(request))
}

func (s proofServer) read(response *http.Response, err error) string {
	s.t.Helper()
	s.check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	s.check(err)
	noSecret(s.t, response.Request.URL.Path, body)
	return string(body)
}

// call returns the text of a tool's result, and whether it succeeded.
func (s proofServer) call(name, args string) (string, bool) {
	s.t.Helper()
	body := s.request("POST", "/mcp", fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, name, args))
	var answer struct {
		Result struct {
			Content []struct{ Text string }
			IsError bool
		}
	}
	if json.Unmarshal([]byte(body), &answer) != nil || len(answer.Result.Content) == 0 {
		return body, false
	}
	return answer.Result.Content[0].Text, !answer.Result.IsError
}

// must makes a call that has to succeed, with want in its result.
func (s proofServer) must(name, args, want string) string {
	s.t.Helper()
	text, ok := s.call(name, args)
	if !ok || !strings.Contains(text, want) {
		s.t.Errorf("%s %.100s gave %.500s, want %.100s in it", name, args, text, want)
	}
	return text
}
