package kb

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/ncruces/go-sqlite3"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"magpie/internal/store/storetest"
	"magpie/internal/testenv"
	"magpie/internal/tool"
)

func fileOf(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "data")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// documentsOf is the part of an export that lists the documents.
func documentsOf(t *testing.T, b *Base) (whole, documents string) {
	var out bytes.Buffer
	must(b.Export(t.Context(), &out, []string{AllScopes}, false))
	_, documents, _ = strings.Cut(out.String(), `"documents":`)
	documents, _, _ = strings.Cut(documents, `"chunks":`)
	return out.String(), documents
}

func TestExportThenImportLosesNothing(t *testing.T) {
	from, to, ctx := fresh(t), fresh(t), t.Context()
	add(t, from, "public", "same", "# 手册\r\n\r\n"+strings.Repeat("一句话。  Another \"one\".\n\n\n", 20)+"🐦", "a", "乙")
	add(t, from, "user:qq:1", "same", "lives in Xiamen", "home")
	must(from.Remember(ctx, Note{Scope: "user:qq:1", Title: "Home", Content: "lives in Fuzhou", Expires: 4e12}, []string{"same"}))
	export, want := documentsOf(t, from)
	for _, kept := range []string{"Xiamen", "2096-", `"id":3`, "user:qq:1", "a,乙"} {
		if !strings.Contains(want, kept) {
			t.Errorf("the export lacks %s", kept)
		}
	}
	path := fileOf(t, export)
	if n := must(to.Import(ctx, Import{Path: path})); n.Created != 2 || !slices.Equal(n.Scopes, []string{"public", "user:qq:1"}) {
		t.Errorf("imported %+v", n)
	}
	if _, got := documentsOf(t, to); got != want {
		t.Error(cmp.Diff(want, got))
	}
	if n := must(to.Import(ctx, Import{Path: path})); n.Unchanged != 2 {
		t.Errorf("imported again: %+v", n)
	}
	if _, err := to.Import(ctx, Import{Path: path, Scope: "public"}); tool.CodeOf(err) != tool.Invalid {
		t.Errorf("mixing scopes gave %v", err)
	}
}

func TestRecordsAreReadHoweverTheyWereSaved(t *testing.T) {
	const first, second = `{"id":7,"title":"生日","text":"三月十四日","tags":["a","b"]}`, `{"id":"b","title":null,"text":"two","extra":{}}`
	const lines = first + "\n" + second + "\n"
	for name, content := range map[string]string{
		"lines":        lines,
		"BOM and CRLF": "\uFEFF" + first + "\r\n\r\n" + second,
		"array":        "[\n" + first + ",\n" + second + "]",
		"GBK":          must(simplifiedchinese.GBK.NewEncoder().String(lines)),
		"UTF-16":       must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)),
		"repeats":      lines + lines + `{"id":"c","text":" "}`,
	} {
		b := fresh(t)
		n, err := b.Import(t.Context(), Import{Path: fileOf(t, content), Scope: "public"})
		doc, got, _ := b.Get(t.Context(), []string{"public"}, "source:7", 0, 99)
		if err != nil || n.Created != 2 || doc.Title != "生日" || got != "三月十四日" || len(doc.Tags) != 2 {
			t.Errorf("%s: %+v, %v, %+v, %q", name, n, err, doc, got)
		}
	}
}

func TestNothingIsStoredOfAFileWithAFault(t *testing.T) {
	const good = `{"id":"a","text":"fine"}` + "\n"
	b := fresh(t)
	b.opts.MaxBytes = 20
	for content, cause := range map[string]string{
		good + `{"id":"b","text":"cut`:                        "cut short after 1 records",
		good + `{"id":"b"`:                                    "cut short",
		good + `{"id":"b","body":"x"}`:                        `record 2 has no "text"`,
		good + `{"id":"a","text":"other"}`:                    "record 2 (a) has the id of an earlier",
		good + `{"id":"b","text":"more than twenty bytes.."}`: "max_content_bytes",
		good + `7`:     "record 2 is not an object",
		" \n":          "empty",
		"id,text\na,b": "JSON is broken",
		`{"version":2,"documents":[{"content":"x"}]}`:               "version 1",
		`{"version":1,"documents":[{"content":7}]}`:                 "wrong type",
		`{"version":1,"documents":[{"content":"x","scope":"all"}]}`: "not a scope",
		"SQLite format 3\x00 and then nothing":                      "damaged",
		"\x00\x01\xff":                                              "encoding",
	} {
		if _, err := b.Import(t.Context(), Import{Path: fileOf(t, content)}); tool.CodeOf(err) == tool.Internal || err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v", content, err)
		}
	}
	if state := must(b.db.State(t.Context())); state.LastDocument != 0 {
		t.Errorf("stored something: %+v", state)
	}
}

func TestAnImportDoesNotUndoALaterChange(t *testing.T) {
	b := fresh(t)
	add(t, b, "owner", "plan", "the new plan")
	old := `{"version":1,"documents":[{"id":1,"source":"plan","content":"the old plan","updated_at":"2020-01-02T15:04:05+00:00"},{"id":1,"source":"b","content":"b"}]}`
	if n := must(b.Import(t.Context(), Import{Path: fileOf(t, old)})); n.Older != 1 || n.Created != 1 || len(search(t, b, "new").Hits) != 1 {
		t.Errorf("imported %+v", n)
	}
}

func TestThePredecessorIsImportedOnceAndLeftUntouched(t *testing.T) {
	dir, where := t.TempDir(), storetest.Options(t)
	path := filepath.Join(dir, "knowledge.db")
	running := must(sqlite3.Open(path)) // so that the row is still only in the log
	defer running.Close()
	check(t, running.Exec(`PRAGMA journal_mode = wal;
		CREATE TABLE kb_docs (id INTEGER PRIMARY KEY, source, title, content, tags, content_hash, created_at, updated_at);
		INSERT INTO kb_docs VALUES (5, 'old', '', '小明对花生过敏', '人物,饮食', '', '2026-01-02T15:04:05+00:00', '2026-01-02T15:04:05+00:00')`))
	files := func() string { return string(must(os.ReadFile(path))) + string(must(os.ReadFile(path+"-wal"))) }
	before := files()
	start := func(predecessor string) *Base {
		b := open(t, where)
		b.opts.Predecessor = predecessor
		return b
	}
	b := start(path)
	if hits := search(t, b, "花生").Hits; len(hits) != 1 || hits[0].Document.ID != 5 || Timestamp(hits[0].Document.Updated) != "2026-01-02T15:04:05+00:00" {
		t.Fatalf("found %+v", hits)
	}
	must(b.Delete(t.Context(), []string{"owner"}, "old", anyone))
	moved := filepath.Join(t.TempDir(), "copy")
	check(t, os.CopyFS(moved, os.DirFS(dir)))
	if len(search(t, start(path), "花生").Hits)+len(search(t, start(filepath.Join(moved, "knowledge.db")), "花生").Hits) != 0 || files() != before {
		t.Error("it was imported twice, or changed")
	}
	if stats := must(start(fileOf(t, "garbage")).Stats(t.Context(), []string{"owner"})); len(stats.Trouble) != 1 {
		t.Errorf("a broken file gave %+v", stats)
	}
}

func TestAstrBotMCPsOwnFilesAgree(t *testing.T) {
	var all []string
	for _, name := range []string{"knowledge.db", "export.json"} {
		b := fresh(t)
		n := must(b.Import(t.Context(), Import{Path: testenv.Sample(t, "astrbot-mcp/"+name)}))
		if hits := search(t, b, "小明的生日是什么时候？").Hits; n.Created != 7 || hits[0].Document.Source != "text:9c43c9c1a9ffd994" {
			t.Errorf("%s: %+v, %+v", name, n, hits)
		}
		if again := add(t, b, "owner", "", "小明的生日是3月14日，他对花生过敏。"); !again.Unchanged {
			t.Errorf("%s: an old fact was stored twice", name)
		}
		_, documents := documentsOf(t, b)
		all = append(all, documents)
	}
	if all[0] != all[1] {
		t.Error(cmp.Diff(all[0], all[1]))
	}
}

func FuzzReadJSON(f *testing.F) {
	f.Add(`{"id":1,"text":"a","tags":["b"]} [{"content":"c"}]`)
	f.Add(`{"version":1,"embedding_model":"m","documents":[{"content":"a"}],"chunks":[{"embedding":"[1]"}]}`)
	f.Fuzz(func(t *testing.T, content string) {
		v := recordVisitor{func(record) error { return nil }, func(string, exportedChunk) error { return nil }, func(int64) {}}
		if err := v.readJSON(strings.NewReader(content)); tool.CodeOf(err) == tool.Internal {
			t.Errorf("not worded for users: %v", err)
		}
	})
}
