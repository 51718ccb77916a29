package files

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"magpie/internal/extract/extracttest"
	"magpie/internal/text"
	"magpie/internal/tool"
)

type shownPage struct {
	readOut
	Content string `json:"content"`
}

func (f fixture) page(a args) (out shownPage) {
	f.T.Helper()
	f.Into(&out, "fs_read", a)
	return out
}

// savedForm is one of the ways in which editors save text.
type savedForm struct{ encoding, lineEnd string }

func savedForms() (forms []savedForm) {
	for _, encoding := range []string{"utf-8", "utf-8-sig", "gbk", "utf-16le", "utf-16be"} {
		for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
			forms = append(forms, savedForm{encoding, lineEnd})
		}
	}
	return forms
}

func (form savedForm) of(s string) string {
	enc, _ := text.Decoder{}.ForNew(form.encoding)
	data, _ := enc.Encode(strings.ReplaceAll(s, "\n", form.lineEnd))
	return enc.BOM + string(data)
}

func TestEverySavedFormReadsAndSearchesAlike(t *testing.T) {
	const clean = "名字,城市\n\n小明,北京\n"
	for _, form := range savedForms() {
		f := newFixture(t, "a.csv", form.of(clean))
		if got := f.page(args{"path": "a.csv"}); got.Content != clean || got.TotalLines != 3 || got.EndLine != 3 || got.Truncated {
			t.Errorf("%q: %+v", form, got)
		}
		if got, _ := f.found(args{"query": "^名字|北京$", "use_regex": true}); got != "a.csv:1:名字,城市|a.csv:3:小明,北京" {
			t.Errorf("%q: %s", form, got)
		}
	}
}

func TestEncodingIsReportedOrAskedFor(t *testing.T) {
	f := newFixture(t, "gbk", "\xC4\xE3\xBA\xC3", "latin", "caf\xE9\n", "binary", "\x7FELF\x00")
	if got := f.page(args{"path": "gbk"}); got.Encoding != "gb18030" || got.Content != "你好" {
		t.Errorf("%+v", got)
	}
	for _, name := range []string{"latin", "binary"} {
		if message := f.Fail(tool.Unreadable, "fs_read", args{"path": name}); !strings.Contains(message, "encoding") {
			t.Error(message)
		}
	}
	if got := f.page(args{"path": "latin", "encoding": "latin1"}); got.Content != "café\n" {
		t.Errorf("%+v", got)
	}
}

func TestLargeFilesAreStreamed(t *testing.T) {
	// The first character that tells the encoding comes only at the end.
	log := strings.Repeat("a line of a long log\n", 120_000) + "最后一行"
	for _, form := range []savedForm{{"utf-8", "\n"}, {"gbk", "\r\n"}, {"utf-16le", "\r"}} {
		f := newFixture(t, "big.log", form.of(log))
		if got := f.page(args{"path": "big.log", "end_line": 3}); got.Content != log[:63] || got.TotalLines != 120_001 || got.Truncated {
			t.Errorf("%q: %+v", form, got)
		}
		if got := f.page(args{"path": "big.log", "start_line": -1}); got.Content != "最后一行" || got.StartLine != 120_001 {
			t.Errorf("%q: %+v", form, got)
		}
		if got, _ := f.found(args{"query": "最后"}); got != "big.log:120001:最后一行" {
			t.Errorf("%q: %s", form, got)
		}
	}
}

func TestALineLongerThanTheBuffer(t *testing.T) {
	f := newFixture(t, "one.json", strings.Repeat("好", maxLine/3+100)+"needle\nneedle")
	if got := f.page(args{"path": "one.json", "offset": (maxLine/3 + 99) * 3}); got.Content != "好needle\nneedle" || got.TotalLines != 2 {
		t.Errorf("%.200v", got)
	}
	_, out := f.found(args{"query": "needle"})
	if out.Count != 2 || out.Matches[1].Line != 2 || !strings.HasSuffix(out.Matches[0].Text, "好needle") || len(out.Skipped) != 1 {
		t.Errorf("%+v", out)
	}
}

func TestCutsFallBetweenCharacters(t *testing.T) {
	f := newFixture(t, "a", "你好世界你好\n")
	if got := f.page(args{"path": "a", "max_bytes": 10}); got.Content != "你好世" || !got.Truncated || got.Encoding != "utf-8" {
		t.Errorf("%+v", got)
	}
	f.MaxReadBytes = 6
	if got := f.page(args{"path": "a", "max_bytes": 1000, "offset": 1}); got.Content != "好世" {
		t.Errorf("%+v", got)
	}
	if got := f.page(args{"path": "a", "start_line": 5}); got.Content != "" || got.Note == "" {
		t.Errorf("%+v", got)
	}
	f.Fail(tool.Invalid, "fs_read", args{"path": "a", "start_line": 3, "end_line": 2})
}

func TestFollowingTheNotesGivesTheWholeRange(t *testing.T) {
	f := newFixture(t)
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("a好🐦"))), 1, 8).Draw(t, "lines")
		first := rapid.IntRange(1, len(lines)).Draw(t, "first")
		last, room := rapid.IntRange(first, len(lines)).Draw(t, "last"), rapid.IntRange(4, 30).Draw(t, "room")
		f.put("a", strings.Join(lines, "\r\n")+"\r\n")
		got, offset := "", 0
		for line, more := first, true; more; {
			page := f.page(args{"path": "a", "start_line": line, "end_line": last, "offset": offset, "max_bytes": room})
			if got, more, offset = got+page.Content, page.Truncated, 0; len(page.Content) > room || page.Content == "" {
				t.Fatalf("%+v", page)
			}
			_, next, _ := strings.Cut(page.Note, "continue with ")
			_, _ = fmt.Sscanf(next, "start_line=%d offset=%d", &line, &offset)
		}
		if want := strings.Join(lines[first-1:last], "\n") + "\n"; got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestARememberedFileIsReadAnewOnceChanged(t *testing.T) {
	f := newFixture(t)
	for age, line := range []string{"abc\n", "a\nb\n"} {
		f.put("log", strings.Repeat(line, blockSize))
		if err := os.Chtimes(filepath.Join(f.dir, "log"), time.Time{}, time.Unix(int64(1e9+age), 0)); err != nil {
			t.Fatal(err)
		}
		for range 2 {
			if got := f.page(args{"path": "log", "start_line": -1}); got.TotalLines != blockSize*(age+1) || !strings.HasSuffix(line, got.Content) {
				t.Errorf("%+v", got)
			}
		}
	}
	if len(f.recent.files) != 2 {
		t.Errorf("%d surveys were kept", len(f.recent.files))
	}
}

func TestDocumentsAndImages(t *testing.T) {
	const png = "\x89PNG\r\n\x1A\nrest"
	f := newFixture(t, "a.docx", string(extracttest.DOCX(extracttest.Paragraph("", "合同"))), "b.pdf", string(extracttest.PDF("hello", "")),
		"really-png.JPG", png, "fake.png", "text", "bad.xlsx", "PK")
	if got := f.page(args{"path": "a.docx"}); got.Content != "合同" {
		t.Errorf("%+v", got)
	}
	if got := f.page(args{"path": "b.pdf"}); got.Content != "hello" || got.Warning == "" {
		t.Errorf("%+v", got)
	}
	result, err := f.Run("fs_read", args{"path": "really-png.JPG"})
	if err != nil || result.Content[1].MIMEType != "image/png" || string(result.Content[1].Data) != png {
		t.Errorf("%+v, %v", result, err)
	}
	f.Fail(tool.Unreadable, "fs_read", args{"path": "fake.png"})
	f.Fail(tool.Unreadable, "fs_read", args{"path": "bad.xlsx"})
	if got, out := f.found(args{"query": "合同", "pattern": "*.docx"}); got != "" || !strings.Contains(out.Skipped[0].Reason, "documents") {
		t.Errorf("%+v", out)
	}
	for _, a := range []args{{"query": "合同", "documents": true}, {"query": "合同", "path": "a.docx"}} {
		if got, _ := f.found(a); got != "a.docx:1:合同" {
			t.Errorf("%v: %s", a, got)
		}
	}
}
