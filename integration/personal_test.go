//go:build integration

package integration

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"magpie/internal/testenv"
)

// personalHome is a folder with a config, whose tools are called through the built binary.
type personalHome struct {
	t   *testing.T
	dir string
}

func newPersonalHome(t *testing.T, config string) personalHome {
	home := personalHome{t, t.TempDir()}
	home.write("config.yaml", []byte(config))
	return home
}

func (h personalHome) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h personalHome) write(name string, data []byte) {
	h.t.Helper()
	path := filepath.Join(h.dir, name)
	h.check(os.MkdirAll(filepath.Dir(path), 0o755))
	h.check(os.WriteFile(path, data, 0o600))
}

func (h personalHome) command(tool string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(h.t.Context(), testenv.Magpie(h.t), append([]string{"call", tool, "--json"}, args...)...)
	cmd.Dir, cmd.Env = h.dir, plantedEnviron(h.t, h.dir)
	return cmd
}

// call decodes into out the answer of a tool that must succeed. Args are key=value pairs.
func (h personalHome) call(out any, tool string, args ...string) {
	h.t.Helper()
	cmd := h.command(tool, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	answer, err := cmd.Output()
	if err != nil {
		h.t.Fatalf("%s %q: %v\n%s%s", tool, args, err, answer, &stderr)
	}
	noSecret(h.t, tool, string(answer)+stderr.String())
	h.check(json.Unmarshal(answer, out))
}

func (h personalHome) fails(want, tool string, args ...string) {
	h.t.Helper()
	answer, err := h.command(tool, args...).CombinedOutput()
	if noSecret(h.t, tool, answer); err == nil || !bytes.Contains(answer, []byte(want)) {
		h.t.Errorf("%s %q should fail with %q: %s", tool, args, want, answer)
	}
}
