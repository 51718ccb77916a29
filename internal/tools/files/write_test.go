package files

import (
	"strings"
	"sync"
	"testing"

	"magpie/internal/tool"
)

func TestChangesKeepEverySavedForm(t *testing.T) {
	for _, form := range savedForms() {
		f := newFixture(t, "a", form.of("你好\n世界\n"))
		f.Call("fs_write", args{"path": "a", "content": "再见\n", "append": true})
		f.holds("a", form.of("你好\n世界\n再见\n"))
		if got := f.Call("fs_edit", args{"path": "a", "old_string": "界\n再", "new_string": "间\n\n不"}); got["line"] != 2.0 {
			t.Error(got)
		}
		f.holds("a", form.of("你好\n世间\n\n不见\n"))
		got := f.Call("fs_write", args{"path": "a", "content": "新的\r\n内容\n"})
		if f.holds("a", form.of("新的\n内容\n")); got["size"] != float64(len(form.of("新的\n内容\n"))) {
			t.Error(got)
		}
	}
}

func TestEditLeavesAllOtherBytes(t *testing.T) {
	// Windows writes the euro sign as 0x80, which encoding it anew would not give back.
	f := newFixture(t, "a", "\x80 \xC4\xE3 x\r\nx\ny\r")
	if got := f.Call("fs_edit", args{"path": "a", "old_string": "x", "new_string": "", "replace_all": true}); got["replacements"] != 2.0 {
		t.Error(got)
	}
	f.holds("a", "\x80 \xC4\xE3 \r\n\ny\r")
}

func TestRefusedChangesDamageNothing(t *testing.T) {
	originals := []string{"a", "aaa", "binary", "\x00\x01", "a.docx", "PK", "big5", "\xA7\x41"}
	f := newFixture(t, originals...)
	f.Fail(tool.Conflict, "fs_edit", args{"path": "a", "old_string": "aa", "new_string": "b"})
	f.Fail(tool.NotFound, "fs_edit", args{"path": "a", "old_string": "b", "new_string": "c"})
	f.Fail(tool.NotFound, "fs_edit", args{"path": "new/a", "old_string": "b", "new_string": "c"})
	f.Fail(tool.Invalid, "fs_edit", args{"path": "a", "old_string": "", "new_string": "c"})
	f.Fail(tool.TooLarge, "fs_edit", args{"path": "a", "old_string": "a", "new_string": strings.Repeat("b", 1<<19), "replace_all": true})
	f.Fail(tool.TooLarge, "fs_write", args{"path": "a", "content": strings.Repeat("b", 1<<20+1)})
	f.Fail(tool.Invalid, "fs_write", args{"path": "a"})
	f.Fail(tool.Unreadable, "fs_write", args{"path": "binary", "content": "x"})
	f.Fail(tool.Unreadable, "fs_write", args{"path": "binary", "content": "x", "append": true, "encoding": "utf-8"})
	f.Fail(tool.Invalid, "fs_write", args{"path": "a.docx", "content": "x"})
	f.Fail(tool.Invalid, "fs_write", args{"path": "big5", "content": "🐦", "append": true, "encoding": "big5"})
	f.Fail(tool.NotFound, "fs_write", args{"path": "new/a", "content": "x", "create_dirs": false})
	for i := 0; i < len(originals); i += 2 {
		f.holds(originals[i], originals[i+1])
	}
	if got, _ := f.listed(args{"include_hidden": true}); got != "a a.docx big5 binary" {
		t.Error(got)
	}
}

func TestNewFiles(t *testing.T) {
	f := newFixture(t, "gbk", "\xC4\xE3")
	f.Call("fs_write", args{"path": "x/y/a", "content": "a\r\nb\n", "append": true})
	f.holds("x/y/a", "a\r\nb\n")
	f.Call("fs_write", args{"path": "excel.csv", "content": "你", "encoding": "utf-8-sig"})
	f.holds("excel.csv", "\uFEFF你")
	f.Call("fs_write", args{"path": "gbk", "content": "你", "encoding": "utf-8"})
	f.holds("gbk", "你")
	f.Call("fs_write", args{"path": "gbk", "content": ""})
	f.holds("gbk", "")
}

func TestAppendsAtOnceAllArrive(t *testing.T) {
	f := newFixture(t)
	var writers sync.WaitGroup
	for range 10 {
		writers.Go(func() {
			if _, err := f.Run("fs_write", args{"path": "log", "content": "line\n", "append": true}); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	f.holds("log", strings.Repeat("line\n", 10))
}
