// Package testenv gives tests and benchmarks what lies outside their package:
// the public samples, the built binary and other programs.
package testenv

import (
	"crypto/sha256"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

// T is the part of testing.TB that is needed here, so that benchmark programs can stand in.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Main is the T of a program. A failure or a skip ends it.
var Main T = exiting{}

type exiting struct{}

func (exiting) Helper()                           {}
func (exiting) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }
func (exiting) Skipf(format string, args ...any) {
	log.Printf("skipped: "+format, args...)
	os.Exit(0)
}

// Root is the top folder of the repository.
func Root(t T) string {
	t.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "magpie")); err == nil {
			return dir
		}
	}
	t.Fatalf("not inside the repository")
	return ""
}

// Sample is the path of a public sample in ../shared/data. The test is skipped without it.
func Sample(t T, name string) string {
	t.Helper()
	path := filepath.Join(Root(t), "..", "shared", "data", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("the public sample ../shared/data/%s is absent", name)
	}
	return path
}

// Program returns the folder into which scripts/programs/NAME.sh installs a program, and
// runs that script first if need be. Installs are cached by the script's content.
func Program(t T, name string) string {
	t.Helper()
	script := filepath.Join(Root(t), "scripts", "programs", name+".sh")
	source, err := os.ReadFile(script)
	check(t, err)
	dir := filepath.Join(cacheDir(t), fmt.Sprintf("%s-%.6x", name, sha256.Sum256(source)))
	lock := flock.New(dir + ".lock")
	check(t, lock.Lock())
	defer lock.Close()
	if _, err := os.Stat(dir + ".done"); err == nil {
		return dir
	}
	check(t, os.RemoveAll(dir))
	run(t, exec.Command("bash", "-euo", "pipefail", script, dir))
	check(t, os.WriteFile(dir+".done", nil, 0o600))
	return dir
}

var build sync.Once

// Magpie builds the binary as it is released, once a process, and returns its path.
func Magpie(t T) string {
	t.Helper()
	root := Root(t)
	path := filepath.Join(root, "bin", "magpie")
	build.Do(func() { run(t, exec.Command("make", "-C", root, "build")) })
	return path
}

// Environ is an environment for a child process that knows nothing of the user's own:
// no settings, no proxy, and home as its home. Extra holds NAME=value pairs.
func Environ(home string, extra ...string) []string {
	env := []string{"HOME=" + home, "MAGPIE_HOME=" + home, "DO_NOT_TRACK=1", "NO_UPDATE_NOTIFIER=1"}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); name == "PATH" || name == "TMPDIR" || name == "SYSTEMROOT" {
			env = append(env, pair)
		}
	}
	return append(env, extra...)
}

// FreePort returns a loopback port that nothing listens on.
func FreePort(t T) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func cacheDir(t T) string {
	t.Helper()
	base, err := os.UserCacheDir()
	check(t, err)
	dir := filepath.Join(base, "magpie-programs")
	check(t, os.MkdirAll(dir, 0o755))
	return dir
}

func run(t T, cmd *exec.Cmd) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

func check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
