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
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"magpie/internal/testenv"
)

func TestXiaozhiIsDialledWithTheRightsOfItsToken(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	sockets := make(chan *websocket.Conn, 8)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if socket, err := websocket.Accept(w, r, nil); err == nil {
			sockets <- socket
		}
	}))
	defer endpoint.Close()
	home, port := t.TempDir(), testenv.FreePort(t)
	env := plantedEnviron(t, home, "MCP_ENDPOINT=ws"+endpoint.URL[4:]+"/mcp/?token=t")
	serve := exec.Command(testenv.Magpie(t), "serve", "--port", fmt.Sprint(port))
	serve.Dir, serve.Env = home, env
	mcpListen(t, port, serve)

	nextList := func() string {
		select {
		case socket := <-sockets:
			defer socket.CloseRead(ctx)
			_ = socket.Write(ctx, websocket.MessageText, []byte(`{"jsonrpc":"2.0","id":"1","method":"tools/list"}`))
			_, answer, _ := socket.Read(ctx)
			return string(answer)
		case <-ctx.Done():
			return "magpie did not dial"
		}
	}
	if list := nextList(); !strings.Contains(list, `"get_time"`) || strings.Contains(list, `"fs_read"`) {
		t.Errorf("a guest's list: %s", list)
	}
	packagesRun(t, home, env, testenv.Magpie(t), "connect", "xiaozhi", "--owner", "--write")
	if list := nextList(); !strings.Contains(list, `"fs_read"`) {
		t.Errorf("the owner's list: %s", list)
	}

	other := filepath.Join(t.TempDir(), "mcp.json")
	entry := fmt.Sprintf(`{"mcpServers": {"late": {"command": "env", "args": ["MAGPIE_HOME=%s", %q, "stdio"]}}}`, t.TempDir(), testenv.Magpie(t))
	if err := os.WriteFile(other, []byte(entry), 0o600); err != nil {
		t.Fatal(err)
	}
	packagesRun(t, home, env, testenv.Magpie(t), "init", "--from", "cursor="+other)
	if list := nextList(); !strings.Contains(list, `"late_get_time"`) {
		t.Errorf("the list after a server was added: %s", list)
	}
}
