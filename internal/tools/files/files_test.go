package files

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"magpie/internal/sandbox"
	"magpie/internal/tool"
	"magpie/internal/tool/tooltest"
)

type args = map[string]any

// fixture is the tools, all switched on, over a fresh folder in which config.yaml is protected.
type fixture struct {
	tooltest.Box
	*Service
	dir string
}

// newFixture takes pairs of name and content.
func newFixture(t *testing.T, pairs ...string) fixture {
	dir := filepath.Join(t.TempDir(), "root")
	service := New(Options{
		Enabled: true, AllowWrite: true, AllowDelete: true, MaxReadBytes: 1 << 20, MaxWriteBytes: 1 << 20,
		Root: sandbox.New(dir, sandbox.Protected{Secrets: []string{filepath.Join(dir, "config.yaml")}}),
	})
	f := fixture{tooltest.New(t, service.Tools()), service, dir}
	for pair := range slices.Chunk(pairs, 2) {
		f.put(pair[0], pair[1])
	}
	return f
}

func (f fixture) put(name, content string) {
	f.T.Helper()
	path := filepath.Join(f.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		f.T.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		f.T.Fatal(err)
	}
}

func (f fixture) link(name, target string) {
	if err := os.Symlink(target, filepath.Join(f.dir, name)); err != nil {
		f.T.Skip(err)
	}
}

func (f fixture) holds(name, want string) {
	f.T.Helper()
	if got, err := os.ReadFile(filepath.Join(f.dir, name)); err != nil || string(got) != want {
		f.T.Errorf("%s holds %.200q (%v), want %.200q", name, got, err, want)
	}
}

func (f fixture) listed(a args) (paths string, out listOut) {
	f.T.Helper()
	f.Into(&out, "fs_list", a)
	for _, entry := range out.Entries {
		paths += " " + entry.Path
	}
	return strings.TrimSpace(paths), out
}

func TestList(t *testing.T) {
	f := newFixture(t, "b.md", strings.Repeat("x", 1536), "A.TXT", "", "z/[1] c.md", "", "z/y/d.txt", "", ".git/e.md", "", "config.yaml", "secret")
	for _, c := range []struct {
		args args
		want string
	}{
		{args{}, "z A.TXT b.md"},
		{args{"include_hidden": true}, ".git z A.TXT b.md"},
		{args{"recursive": true}, "z z/y A.TXT b.md z/[1] c.md z/y/d.txt"},
		{args{"recursive": true, "pattern": "*.txt"}, "A.TXT z/y/d.txt"},
		{args{"pattern": "*.{md,txt}"}, "A.TXT b.md"},
		{args{"pattern": "**/*.md"}, "b.md z/[1] c.md"},
		{args{"pattern": "[!a].??"}, "b.md"},
		{args{"path": "z", "pattern": "y/*"}, "z/y/d.txt"},
		{args{"path": filepath.Join(f.dir, "z"), "pattern": "[1] c.md"}, "z/[1] c.md"},
	} {
		if got, _ := f.listed(c.args); got != c.want {
			t.Errorf("%v: got %q, want %q", c.args, got, c.want)
		}
	}
	if _, out := f.listed(args{"pattern": "b.md"}); out.Entries[0].Size != 1536 || out.Entries[0].SizeHuman != "1.5 KB" || out.Entries[0].Modified == 0 {
		t.Errorf("%+v", out)
	}
	f.Fail(tool.Invalid, "fs_list", args{"path": "b.md"})
	f.Fail(tool.Invalid, "fs_list", args{"pattern": "[a"})
	f.Fail(tool.NotFound, "fs_list", args{"path": "none"})
}

func TestListPagesThroughALargeFolder(t *testing.T) {
	f := newFixture(t)
	var want, got []string
	for i := range 700 {
		want = append(want, strconv.Itoa(1000+i))
		f.put(want[i], "")
	}
	for more := true; more; {
		paths, out := f.listed(args{"offset": len(got), "max_results": 350})
		got, more = append(got, strings.Fields(paths)...), out.Truncated
		if more != strings.Contains(out.Note, "offset=350") {
			t.Fatalf("note: %q", out.Note)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestStat(t *testing.T) {
	f := newFixture(t, "a/b.txt", "abc")
	if got := f.Call("fs_stat", args{"path": "a/b.txt"}); got["exists"] != true || got["is_file"] != true || got["size"] != 3.0 || got["name"] != "b.txt" {
		t.Error(got)
	}
	if got := f.Call("fs_stat", args{"path": "a"}); got["is_dir"] != true || got["type"] != "dir" {
		t.Error(got)
	}
	if got := f.Call("fs_stat", args{"path": "none"}); got["exists"] != false {
		t.Error(got)
	}
}

func TestNoToolLeavesTheSandbox(t *testing.T) {
	f := newFixture(t, "../outside.txt", "secret", "config.yaml", "secret", "a.txt", "a")
	f.link("out", "../outside.txt")
	f.link("alias", "config.yaml")
	for _, path := range []string{"../outside.txt", filepath.Join(f.dir, "../outside.txt"), "out", "config.yaml", "alias"} {
		for _, name := range []string{"fs_read", "fs_stat", "fs_search", "fs_write", "fs_edit"} {
			f.Fail(tool.Denied, name, args{"path": path, "query": "s", "content": "x", "old_string": "s", "new_string": "x"})
		}
	}
	f.Fail(tool.Denied, "fs_move", args{"source": "config.yaml", "destination": "b"})
	f.Fail(tool.Denied, "fs_move", args{"source": "a.txt", "destination": "../b"})
	f.Fail(tool.Denied, "fs_mkdir", args{"path": "../b"})
	if got, out := f.found(args{"query": "secret"}); got != "" || out.Skipped[0].Count != 3 {
		t.Errorf("%+v", out)
	}
	f.holds("../outside.txt", "secret")
}

func TestDeleteRemovesALinkAndNotItsTarget(t *testing.T) {
	f := newFixture(t, "d/a", "kept")
	f.link("to-file", "d/a")
	f.link("to-dir", "d")
	f.Call("fs_delete", args{"path": "to-file"})
	f.Call("fs_delete", args{"path": "to-dir/", "recursive": true})
	f.Fail(tool.Conflict, "fs_delete", args{"path": "d"})
	f.Fail(tool.NotFound, "fs_delete", args{"path": "none", "recursive": true})
	for _, root := range []string{"", ".", "d/..", f.dir} {
		f.Fail(tool.Invalid, "fs_delete", args{"path": root, "recursive": true})
	}
	f.holds("d/a", "kept")
	f.Call("fs_delete", args{"path": "d", "recursive": true})
	if got, _ := f.listed(args{}); got != "" {
		t.Error(got)
	}
}

func TestMoveAndMkdir(t *testing.T) {
	f := newFixture(t, "a", "1", "b", "2")
	if f.Call("fs_mkdir", args{"path": "x/y"})["created"] != true || f.Call("fs_mkdir", args{"path": "x/y"})["created"] != false {
		t.Error("created is wrong")
	}
	f.Fail(tool.Invalid, "fs_mkdir", args{"path": "a"})
	f.Fail(tool.Conflict, "fs_move", args{"source": "a", "destination": "b"})
	f.Fail(tool.Conflict, "fs_move", args{"source": "a", "destination": "x", "overwrite": true})
	if message := f.Fail(tool.Conflict, "fs_move", args{"source": "a", "destination": "x"}); !strings.Contains(message, `"x/a"`) {
		t.Error(message)
	}
	f.Fail(tool.Invalid, "fs_move", args{"source": "x", "destination": "x/y/z"})
	f.Fail(tool.NotFound, "fs_move", args{"source": "none", "destination": "c"})
	f.Call("fs_move", args{"source": "a", "destination": "b", "overwrite": true})
	f.Call("fs_move", args{"source": "b", "destination": "x/新/c"})
	f.Call("fs_move", args{"source": "x/新/c", "destination": "x/新/C"})
	f.Call("fs_move", args{"source": "x", "destination": "w"})
	f.holds("w/新/C", "1")
	f.AllowDelete = false
	f.Fail(tool.Disabled, "fs_move", args{"source": "w", "destination": "v", "overwrite": true})
}

func TestChangesAreOffByDefault(t *testing.T) {
	for _, declared := range New(Options{Enabled: true}).Tools() {
		if (declared.Off == "") != (declared.Effect == tool.Reads) {
			t.Errorf("%s: off is %q", declared.Name, declared.Off)
		}
	}
}
