//go:build integration

package integration

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"magpie/internal/mcpserver/mcptest"
	"magpie/internal/mcpwire"
	"magpie/internal/testenv"
)

func gatewayEntry(command []string) mcpwire.Object {
	return mcpwire.Object{"command": command[0], "args": command[1:]}
}

// gatewayWarm has magpie meet its upstreams once, as a first run would, however slowly they start.
func gatewayWarm(t *testing.T, home string) string {
	cmd := exec.Command(testenv.Magpie(t), "tools")
	cmd.Dir, cmd.Env = home, plantedEnviron(t, home)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func TestGatewayServesTheReferenceServersAtOnce(t *testing.T) {
	const everything = "server-everything/dist/index.js"
	folder, httpPort, ssePort := t.TempDir(), testenv.FreePort(t), testenv.FreePort(t)
	listen := func(transport string, port int) func() {
		command := mcpNode(t, everything, transport)
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Env = testenv.Environ(folder, fmt.Sprint("PORT=", port))
		return mcpListen(t, port, cmd)
	}
	stopHTTP, stopSSE := listen("streamableHttp", httpPort), listen("sse", ssePort)
	home := mcpHome(t, mcpwire.Object{"mcpServers": mcpwire.Object{
		"local": gatewayEntry(mcpNode(t, everything, "stdio")),
		"http":  mcpwire.Object{"url": fmt.Sprintf("http://127.0.0.1:%d/mcp", httpPort)},
		"sse":   mcpwire.Object{"url": fmt.Sprintf("http://127.0.0.1:%d/sse", ssePort)},
		"files": gatewayEntry(mcpNode(t, "server-filesystem/dist/index.js", folder)),
	}})
	mcptest.Contains(t, gatewayWarm(t, home), "local_echo", "http_echo", "sse_echo", "files_read_text_file")
	address, _ := mcpServe(t, home, testenv.FreePort(t))
	client := mcpConnect(t, "typescript", "http", address, home)

	for _, server := range []string{"local", "http", "sse"} {
		mcptest.Contains(t, client.call(server+"_echo", mcpwire.Object{"message": "你好"}), "Echo: 你好")
		mcptest.Contains(t, client.call(server+"_get-tiny-image", nil), `"type":"image"`)
		mcptest.Contains(t, client.call(server+"_get-structured-content", mcpwire.Object{"location": "Chicago"}), `"structuredContent"`)
		mcptest.Contains(t, client.call(server+"_trigger-sampling-request", mcpwire.Object{"prompt": "hi"}), "sampled by the client")
		mcptest.Lacks(t, client.call(server+"_trigger-long-running-operation", mcpwire.Object{"duration": 0.3, "steps": 3}), `"progress":0`)
	}
	mcptest.Lacks(t, client.call("local_get-env", nil), mcpToken)

	note, text := filepath.Join(folder, "笔记.txt"), strings.Repeat("喜鹊", 200_000)
	client.call("files_write_file", mcpwire.Object{"path": note, "content": text})
	mcptest.Contains(t, mcpConnect(t, "python", "sse", address, home).call("files_read_text_file", mcpwire.Object{"path": note}), text)

	stopHTTP()
	stopSSE()
	listen("streamableHttp", httpPort)
	listen("sse", ssePort)
	for _, server := range []string{"http", "sse"} {
		mcptest.Contains(t, client.call(server+"_echo", mcpwire.Object{"message": "again"}), "Echo: again")
	}
}

func TestGatewayPassesTheConformanceSuite(t *testing.T) {
	fixture := filepath.Join(t.TempDir(), "fixture")
	if out, err := exec.Command("go", "build", "-o", fixture, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for revision, scenarios := range map[string]int{"2025-11-25": 30, "2026-07-28": 37} {
		t.Run(revision, func(t *testing.T) {
			// The scenarios call the fixture's tools by fixed names, so it is mounted bare.
			home := mcpHome(t, mcpwire.Object{"mcpServers": mcpwire.Object{"fixture": mcpwire.Object{"command": fixture, "prefix": "", "protocol": revision}}})
			address, _ := mcpServe(t, home, testenv.FreePort(t))
			// The suite cannot send a token, so a proxy adds it.
			target, _ := url.Parse(address)
			proxy := httptest.NewServer(&httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(target)
				r.Out.Host = r.In.Host
				r.Out.Header.Set("X-API-Key", mcpToken)
			}})
			defer proxy.Close()
			command := mcpNode(t, "conformance/dist/index.js", "server", "--url", proxy.URL+"/mcp", "--requirements", revision)
			cmd := exec.Command(command[0], command[1:]...)
			cmd.Dir, cmd.Env = home, plantedEnviron(t, home)
			out, err := cmd.CombinedOutput()
			_, summary, _ := strings.Cut(string(out), "=== SUMMARY ===")
			all, unscored, _ := strings.Cut(summary, "Not scored")
			if passed := strings.Count(all, "✓") - strings.Count(unscored, "✓"); err != nil || passed != scenarios {
				t.Fatalf("%d of %d scored scenarios passed: %v\n%s", passed, scenarios, err, out)
			}
			t.Logf("all %d scored scenarios passed. Not scored%s", scenarios, unscored)
		})
	}
}

func TestGatewayDrivesABrowser(t *testing.T) {
	dir := testenv.Program(t, "playwright-mcp")
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><meta charset="utf-8"><h1>喜鹊 in a browser</h1>`)
	}))
	defer page.Close()
	// The page stands in as the proxy too, so that the browser's own traffic stays on this machine.
	home := mcpHome(t, mcpwire.Object{"mcpServers": mcpwire.Object{"pw": gatewayEntry([]string{
		filepath.Join(dir, "node_modules", ".bin", "playwright-mcp"), "--headless", "--isolated", "--no-sandbox",
		"--executable-path", filepath.Join(dir, "chromium"), "--proxy-server", page.URL, "--output-dir", t.TempDir(),
	})}})
	gatewayWarm(t, home)
	client := mcpConnect(t, "typescript", "stdio", testenv.Magpie(t), home)
	client.call("pw_browser_navigate", mcpwire.Object{"url": page.URL})
	mcptest.Contains(t, client.call("pw_browser_snapshot", nil), "喜鹊 in a browser")
	mcptest.Contains(t, client.call("pw_browser_take_screenshot", mcpwire.Object{"type": "png"}), `"type":"image"`, `"iVBORw0KGgo`)
}
