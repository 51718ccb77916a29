//go:build unix

package sandbox

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"magpie/internal/tool"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %.40q (%v), want %q", path, got, err, want)
	}
}

func wantCode(t *testing.T, what string, err error, want tool.Code) {
	t.Helper()
	if tool.CodeOf(err) != want {
		t.Errorf("%s: got %q (%v), want %q", what, tool.CodeOf(err), err, want)
	}
}

func TestNothingLeadsOutside(t *testing.T) {
	top := t.TempDir()
	outside := put(t, top, "root-sibling/x", "outside")
	inside := put(t, top, "root/a.txt", "inside")
	root := New(filepath.Join(top, "root"), Protected{})
	must(t, os.Symlink(outside, filepath.Join(root.Dir(), "absolute")))
	must(t, os.Symlink("../root-sibling", filepath.Join(root.Dir(), "folder")))
	must(t, os.Symlink("../new", filepath.Join(root.Dir(), "dangling")))
	for _, name := range []string{"../root-sibling/x", outside, "absolute", "folder/x", "folder/sub/new", "dangling", "a/../.."} {
		_, err := root.ReadFile(name, 100)
		wantCode(t, "read "+name, err, tool.Denied)
		wantCode(t, "write "+name, root.WriteFile(t.Context(), name, nil), tool.Denied)
	}
	wantCode(t, "move out", root.Move(t.Context(), "a.txt", "folder/x", true), tool.Denied)
	wantCode(t, "remove", root.Remove(t.Context(), "folder/x", true), tool.Denied)
	must(t, root.Remove(t.Context(), "folder", true))
	wantContent(t, outside, "outside")
	for _, name := range []string{inside, "./a.txt", "sub/../a.txt"} {
		if got, err := root.ReadFile(name, 100); string(got) != "inside" {
			t.Errorf("read %s: %q, %v", name, got, err)
		}
	}
}

func TestProtectedFilesByAnyName(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	db, persona := put(t, dir, "data/magpie.db", "db"), put(t, dir, "souls/me.md", "persona")
	put(t, dir, "data/magpie.db-wal", "wal")
	put(t, dir, "dotfiles/real.yaml", "config")
	put(t, dir, "mine/next.md", "mine")
	must(t, os.Symlink("dotfiles/real.yaml", filepath.Join(dir, "config.yaml")))
	must(t, os.Symlink("data", filepath.Join(dir, "alias")))
	must(t, os.Symlink(".env", filepath.Join(dir, "to-env")))
	must(t, os.Link(db, filepath.Join(dir, "hard")))
	root := New(dir, Protected{
		Databases: []string{db},
		Secrets:   []string{filepath.Join(dir, "config.yaml"), filepath.Join(dir, ".env"), ""},
		ReadOnly:  []string{persona, filepath.Join(dir, "later/next.md")},
	})
	secret := []string{"data/magpie.db", "data/magpie.db-wal", "alias/magpie.db", "hard", "config.yaml", "dotfiles/real.yaml"}
	for _, name := range secret {
		_, err := root.ReadFile(name, 100)
		wantCode(t, "read "+name, err, tool.Denied)
	}
	for _, name := range append(secret, ".env", ".ENV", "to-env", ".env/x", "alias/magpie.db-journal", "souls/me.md", "later/next.md") {
		wantCode(t, "write "+name, root.WriteFile(ctx, name, nil), tool.Denied)
	}
	for _, name := range append(secret, "data", "dotfiles", "souls", "souls/me.md") {
		wantCode(t, "remove "+name, root.Remove(ctx, name, true), tool.Denied)
		wantCode(t, "move "+name, root.Move(ctx, name, "moved", false), tool.Denied)
		wantCode(t, "replace "+name, root.Move(ctx, "mine/next.md", name, true), tool.Denied)
	}
	wantCode(t, "move a folder into place", root.Move(ctx, "mine", "later", false), tool.Denied)
	if got, err := root.ReadFile("souls/me.md", 100); string(got) != "persona" {
		t.Errorf("persona: %q, %v", got, err)
	}
	must(t, root.WriteFile(ctx, "data/notes.txt", nil))
	wantContent(t, db, "db")
}

func TestWritesKeepLinksAndPermissions(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	root := New(dir, Protected{})
	script := put(t, dir, "bin/run.sh", "old")
	must(t, os.Chmod(script, 0o775))
	must(t, os.Mkdir(filepath.Join(dir, "links"), 0o755))
	must(t, os.Symlink("../bin/run.sh", filepath.Join(dir, "links/run")))
	must(t, root.WriteFile(ctx, "links/run", []byte("new")))
	wantContent(t, script, "new")
	if info, _ := os.Stat(script); info.Mode().Perm() != 0o775 {
		t.Errorf("mode %v", info.Mode())
	}
	refusal := errors.New("no")
	if err := root.Update(ctx, "bin/run.sh", 10, func([]byte) ([]byte, error) { return nil, refusal }); !errors.Is(err, refusal) {
		t.Errorf("update: %v", err)
	}
	if err := root.Create(ctx, "bin/run.sh", nil); !errors.Is(err, fs.ErrExist) {
		t.Errorf("create: %v", err)
	}
	must(t, os.Chmod(script, 0o444))
	wantCode(t, "read-only", root.WriteFile(ctx, "bin/run.sh", nil), tool.Denied)
	wantContent(t, script, "new")
	if entries, _ := root.ReadDir("bin"); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
}

func TestReadRefusals(t *testing.T) {
	dir := t.TempDir()
	root := New(dir, Protected{})
	put(t, dir, "big", "12345")
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	for name, code := range map[string]tool.Code{
		"big": tool.TooLarge, "pipe": tool.Invalid, ".": tool.Invalid, "big/x": tool.Invalid, "none": tool.NotFound, "a\x00": tool.Invalid,
	} {
		_, err := root.ReadFile(name, 4)
		wantCode(t, name, err, code)
	}
}

func TestTwoWritersLoseNothing(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	for _, w := range []struct{ root, name string }{{dir, "sub/log"}, {filepath.Join(dir, "sub"), "log"}} {
		writers.Go(func() {
			for range 20 {
				err := New(w.root, Protected{}).Update(t.Context(), w.name, 100, func(old []byte) ([]byte, error) { return append(old, 'x'), nil })
				wantCode(t, "update", err, "")
			}
		})
	}
	writers.Wait()
	wantContent(t, filepath.Join(dir, "sub/log"), strings.Repeat("x", 40))
}

func TestKillMidWriteLeavesTheOldFile(t *testing.T) {
	if dir := os.Getenv("DIE_WRITING_IN"); dir != "" {
		_ = New(dir, Protected{}).Rewrite(t.Context(), "a", func(_ *os.File, w io.Writer) error {
			_, _ = io.WriteString(w, "half")
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		})
	}
	dir := t.TempDir()
	path := put(t, dir, "a", "old")
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = []string{"DIE_WRITING_IN=" + dir}
	_ = child.Run()
	wantContent(t, filepath.Join(dir, scratch), "half")
	wantContent(t, path, "old")
	must(t, New(dir, Protected{}).WriteFile(t.Context(), "a", []byte("new")))
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
}
