//go:build integration && linux

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"magpie/internal/testenv"
)

var packagesBuilt sync.Once

// packagesFile builds this platform's packages, once, and returns the one that matches pattern.
func packagesFile(t *testing.T, pattern string) string {
	t.Helper()
	dist := filepath.Join(testenv.Root(t), "bin", "dist")
	packagesBuilt.Do(func() {
		packagesRun(t, "", nil, "rm", "-rf", dist)
		packagesRun(t, testenv.Root(t), append(os.Environ(), "DIST="+dist), "scripts/dist.sh", "linux/"+runtime.GOARCH)
	})
	found, _ := filepath.Glob(filepath.Join(dist, pattern))
	if len(found) != 1 {
		t.Fatalf("%s matches %q", pattern, found)
	}
	return found[0]
}

// packagesRun returns the output of a command that must succeed.
func packagesRun(t *testing.T, dir string, env []string, command ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

func packagesWrite(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// packagesWheel installs the wheel into a new virtual environment, and returns its Python.
func packagesWheel(t *testing.T) string {
	bin, venv := filepath.Join(testenv.Program(t, "astrbot"), "bin"), t.TempDir()
	python := filepath.Join(venv, "bin", "python")
	packagesRun(t, "", nil, filepath.Join(bin, "python"), "-m", "venv", "--without-pip", venv)
	packagesRun(t, "", nil, filepath.Join(bin, "python"), "-m", "pip", "--python", python, "install", "--no-index", packagesFile(t, "*.whl"))
	return python
}

func TestPackagesDoTheMainJob(t *testing.T) {
	for name, install := range map[string]func(t *testing.T, dir string) []string{
		"archive": func(t *testing.T, dir string) []string {
			packagesRun(t, dir, nil, "tar", "--strip-components=1", "-xf", packagesFile(t, "*.tar.gz"))
			return []string{filepath.Join(dir, "magpie")}
		},
		"wheel": func(t *testing.T, _ string) []string { return []string{packagesWheel(t), "-m", "magpie_mcp"} },
		"uvx": func(t *testing.T, dir string) []string {
			bin := filepath.Join(testenv.Program(t, "astrbot"), "bin")
			return []string{filepath.Join(bin, "uvx"), "--offline", "--cache-dir", dir, "--python", filepath.Join(bin, "python"), "--from", packagesFile(t, "*.whl"), "magpie"}
		},
		"go install": func(t *testing.T, dir string) []string {
			packagesRun(t, dir, nil, "git", "clone", "--depth=1", "file://"+testenv.Root(t), "clone")
			packagesRun(t, filepath.Join(dir, "clone"), append(os.Environ(), "GOBIN="+dir, "CGO_ENABLED=0"), "go", "install", "./cmd/magpie")
			return []string{filepath.Join(dir, "magpie")}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			magpie, home := install(t, t.TempDir()), t.TempDir()
			env := plantedEnviron(t, home)
			packagesWrite(t, filepath.Join(home, "notes", "家.md"), "# 家里\n\n备用钥匙放在蓝色花盆下面。\n")
			packagesRun(t, home, env, append(magpie, "kb", "add", "./notes")...)

			port := testenv.FreePort(t)
			serve := exec.Command(magpie[0], append(magpie[1:], "serve", "--port", fmt.Sprint(port))...)
			serve.Dir, serve.Env = home, env
			mcpListen(t, port, serve)
			token := strings.TrimSpace(packagesRun(t, home, env, append(magpie, "token")...))
			session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).
				Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: fmt.Sprintf("http://127.0.0.1:%d/mcp?token=%s", port, token)}, nil)
			if err != nil {
				t.Fatal(err)
			}
			defer session.Close()
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "kb_search", Arguments: map[string]any{"query": "备用钥匙在哪里？"}})
			if err != nil || !strings.Contains(result.Content[0].(*mcp.TextContent).Text, "蓝色花盆") {
				t.Errorf("got %+v, %v", result, err)
			}
		})
	}
}

// These files are only linted, since building an image needs a Docker engine.
func TestPackagesContainerFilesAndWorkflow(t *testing.T) {
	bin, root := filepath.Join(testenv.Program(t, "package-linters"), "bin"), testenv.Root(t)
	if findings := packagesRun(t, root, nil, filepath.Join(bin, "dockerfile-utils"), "lint", "Dockerfile"); findings != "" {
		t.Error(findings)
	}
	admitted := packagesRun(t, root, nil, "cat", ".dockerignore")
	for path := range strings.FieldsSeq(packagesRun(t, root, nil, "go", "list", "-deps", "./cmd/magpie")) {
		if parts := strings.Split(path, "/"); parts[0] == "magpie" && !strings.Contains(admitted, "!"+parts[1]+"\n") {
			t.Errorf(".dockerignore keeps %s out of the build", path)
		}
	}
	packagesRun(t, root, nil, filepath.Join(bin, "docker-compose"), "--profile", "*", "config", "--quiet")
	packagesRun(t, root, nil, filepath.Join(bin, "actionlint"), ".github/workflows/ci.yml")
}
