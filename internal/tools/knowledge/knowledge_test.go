package knowledge

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"magpie/internal/extract/extracttest"
	"magpie/internal/kb"
	"magpie/internal/sandbox"
	"magpie/internal/store/storetest"
	"magpie/internal/testenv"
	"magpie/internal/tool"
	"magpie/internal/tool/tooltest"
)

type args = map[string]any

func newBox(t *testing.T) (tooltest.Box, *Service) {
	base := kb.New(storetest.New(t), kb.Options{ChunkSize: 800, ChunkOverlap: 100, MaxBytes: 1 << 20, MaxChunks: 500})
	s := New(base, Options{
		Enabled: true, FilesEnabled: true, MaxResults: 8, MaxFileBytes: 1 << 20, Zone: time.FixedZone("", 8*3600), Database: "here",
		Files: sandbox.New(t.TempDir(), sandbox.Protected{}), Exports: sandbox.New(t.TempDir(), sandbox.Protected{}),
	})
	return tooltest.New(t, s.Tools()), s
}

func contents(box tooltest.Box, in args) (all []string) {
	box.T.Helper()
	var found Found
	box.Into(&found, "kb_search", in)
	for _, hit := range found.Results {
		all = append(all, hit.Content)
	}
	return all
}

func want(t *testing.T, got any, printed string) {
	t.Helper()
	if fmt.Sprint(got) != printed {
		t.Errorf("got %v, want %s", got, printed)
	}
}

func write(t *testing.T, root *sandbox.Root, name string, data []byte) {
	t.Helper()
	if err := root.WriteFile(t.Context(), name, data); err != nil {
		t.Fatal(err)
	}
}

func TestQuestionsFindFacts(t *testing.T) {
	box, _ := newBox(t)
	for _, fact := range []string{"小明的生日是3月14日", "小红的生日是5月1日", "圖書館週一閉館", "Alice is allergic to peanuts"} {
		box.Call("kb_remember", args{"content": fact})
	}
	for query, first := range map[string]string{"小明的生日是什么时候？": "小明", "小明 生日": "小明", "图书馆": "圖書館", "Who can't eat a peanut?": "Alice"} {
		if got := contents(box, args{"query": query}); len(got) == 0 || !strings.HasPrefix(got[0], first) {
			t.Errorf("%s: %q", query, got)
		}
	}
	want(t, contents(box, args{"query": "%"}), "[]")
	want(t, len(contents(box, args{"query": "明天的天气"})), "2")
	want(t, contents(box, args{"query": "明天的天气", "min_match": 0.3}), "[]")
	want(t, contents(box, args{"query": "生日", "top_k": "1"}), "[小红的生日是5月1日]")
	want(t, box.Call("kb_search", args{"query": strings.Repeat("长", 5000)})["note"], "only the first 1000 characters of the query were used")
	box.Fail(tool.Invalid, "kb_search", args{"query": " "})
	want(t, box.Call("kb_reindex", nil), "map[chunks:4 reindexed:true]")
}

func TestSymbolsAndPartsOfNumbersAreFoundLiterally(t *testing.T) {
	box, _ := newBox(t)
	box.Call("kb_remember", args{"content": "利率是3%", "tags": "钱"})
	box.Call("kb_remember", args{"content": "电量50%"})
	box.Call("kb_remember", args{"content": "电话13812345678"})
	want(t, contents(box, args{"query": "%"}), "[电量50% 利率是3%]")
	want(t, contents(box, args{"query": "%", "tags": "钱"}), "[利率是3%]")
	want(t, contents(box, args{"query": "_"}), "[]")
	want(t, contents(box, args{"query": "5678"}), "[电话13812345678]")
	want(t, contents(box.As(tool.Guest("bot", "test")), args{"query": "5678"}), "[]")
}

func TestTagsFilterBeforeTheCut(t *testing.T) {
	box, _ := newBox(t)
	box.Call("kb_remember", args{"content": "周五下午有一个很长的项目会议", "tags": "work,urgent"})
	for i := range 60 {
		box.Call("kb_remember", args{"content": fmt.Sprint("会议", i), "tags": "urgent"})
	}
	want(t, contents(box, args{"query": "会议", "tags": []string{"urgent", "work"}}), "[周五下午有一个很长的项目会议]")
	want(t, box.Call("kb_list", args{"tags": "urgent；work"})["total"], "1")
	var page Page
	box.Into(&page, "kb_list", args{"limit": 1, "offset": 1})
	want(t, []any{page.Total, page.Documents[0].Preview}, "[61 会议58]")
	want(t, box.Call("kb_stats", nil)["tags"], "map[urgent:61 work:1]")
}

func TestAddingAgainChangesNothingAndKeepsTags(t *testing.T) {
	box, _ := newBox(t)
	first := box.Call("kb_remember", args{"content": "喜欢吃辣", "tags": "偏好，饮食"})
	again := box.Call("kb_remember", args{"content": " 喜欢吃辣\n"})
	want(t, []any{again["doc_id"] == first["doc_id"], again["unchanged"], again["created"], again["chunks"], again["tags"]}, "[true true false 0 [偏好 饮食]]")
	want(t, box.Call("kb_remember", args{"content": "喜欢吃辣", "tags": "a"})["tags"], "[a 偏好 饮食]")

	box.Call("kb_add", args{"source": "doc", "content": "one", "title": "T", "tags": "x"})
	box.Fail(tool.Conflict, "kb_add", args{"source": "doc", "content": "two", "replace": false})
	changed := box.Call("kb_add", args{"source": "doc", "content": "two"})
	want(t, []any{changed["doc_id"], changed["title"], changed["tags"], changed["created"], contents(box, args{"query": "one two"})}, "[2 T [x] false [two]]")
}

func TestCorrectionsReplaceAndKeepHistory(t *testing.T) {
	box, _ := newBox(t)
	box.Call("kb_remember", args{"content": "小明住在厦门", "tags": "住址"})
	box.Call("kb_remember", args{"content": "明天要下雨"})
	var out rememberOut
	box.Into(&out, "kb_remember", args{"content": "小明现在住在福州"})
	if len(out.Similar) != 1 || out.Similar[0].Content != "小明住在厦门" {
		t.Fatalf("similar: %+v", out.Similar)
	}
	box.Fail(tool.NotFound, "kb_remember", args{"content": "小明住在泉州", "replaces": []int{1, 99}})
	box.Into(&out, "kb_remember", args{"content": "小明现在住在福州", "replaces": out.Similar[0].ID})
	want(t, []any{out.ID, out.Replaced, out.Tags, out.Similar, contents(box, args{"query": "住在哪里"})}, "[3 [1] [住址] [] [小明现在住在福州]]")
	var got getOut
	box.Into(&got, "kb_get", args{"key": 3})
	want(t, got.History[0].Content, "小明住在厦门")
	want(t, strings.HasSuffix(got.History[0].ReplacedAt, "+08:00"), "true")

	box.Call("kb_add", args{"source": "book", "content": strings.Repeat("很长的书。", 1000)})
	want(t, box.Call("kb_remember", args{"content": "很长的书"})["similar"], "[]")
	box.Fail(tool.Conflict, "kb_remember", args{"content": "a line", "replaces": "book"})
	box.Fail(tool.Conflict, "kb_remember", args{"content": "a line", "source": "book"})
	box.Into(&got, "kb_get", args{"key": "book", "max_chars": 100, "offset": 4802})
	want(t, []any{got.Truncated, got.NextOffset, got.Chars, got.Content[:9]}, "[true 4902 5000 的书。]")
}

func TestExpiry(t *testing.T) {
	box, s := newBox(t)
	remember := func(expires string) any {
		return box.Call("kb_remember", args{"content": "x", "expires": expires})["expires_at"]
	}
	want(t, remember("2099-03-14"), "2099-03-15T00:00:00+08:00")
	want(t, remember(""), "2099-03-15T00:00:00+08:00")
	want(t, remember("2099-03-14T01:00Z"), "2099-03-14T09:00:00+08:00")
	want(t, remember("never"), "<nil>")
	if at, err := s.parseExpiry("1.5 days"); err != nil || time.Until(time.UnixMilli(at)).Round(time.Hour) != 36*time.Hour {
		t.Errorf("got %v, %v", at, err)
	}
	for _, bad := range []string{"2001-01-01", "soon", "7", "0d", "99999999999y"} {
		box.Fail(tool.Invalid, "kb_remember", args{"content": "x", "expires": bad})
	}
}

func TestAmbiguousKeysAreNotDeleted(t *testing.T) {
	box, _ := newBox(t)
	box.Call("kb_add", args{"source": "2", "content": "first"})
	box.Call("kb_add", args{"source": "b", "content": "second"})
	box.Fail(tool.Conflict, "kb_delete", args{"key": "2"})
	want(t, box.Call("kb_get", args{"key": 2})["content"], "second")
	want(t, box.Call("kb_delete", args{"key": "source:2"})["id"], "1")
	want(t, box.Call("kb_delete", args{"key": 2})["source"], "b")
	box.Fail(tool.NotFound, "kb_delete", args{"key": ""})
}

func TestNoToolCrossesScopes(t *testing.T) {
	owner, s := newBox(t)
	speaker := func(id string) tooltest.Box {
		caller, err := owner.Caller.For(id, "")
		if err != nil {
			t.Fatal(err)
		}
		return owner.As(caller)
	}
	owner.Call("kb_add", args{"source": "own", "content": "note SECRET", "tags": "SECRET"})
	owner.Call("kb_add", args{"source": "faq", "content": "note for all", "scope": "public"})
	speaker("qq:2").Call("kb_remember", args{"source": "other", "content": "note SECRET too"})
	for _, box := range []tooltest.Box{speaker("qq:1"), owner.As(tool.Guest("bot", "test"))} {
		answers := []any{box.Call("kb_remember", args{"content": "note mine"})}
		want(t, contents(box, args{"query": "note secret mine"}), "[note mine note for all]")
		for _, name := range []string{"kb_list", "kb_stats", "kb_export"} {
			answers = append(answers, box.Call(name, nil))
		}
		shelf, ctx := s.Offer().Shelves[0], tool.WithCaller(t.Context(), box.Caller)
		resources, _ := shelf.List(ctx)
		_, err := shelf.Read(ctx, "kb://document/1")
		public, _ := shelf.Read(ctx, "kb://document/2")
		if all := fmt.Sprint(answers, resources); strings.Contains(all, "SECRET") || strings.Contains(all, "db_path") ||
			len(resources) != 2 || tool.CodeOf(err) != tool.NotFound || public.Text != "note for all" {
			t.Errorf("%s sees %s, %v", box.Caller.Scope, all, err)
		}
		for _, key := range []any{1, 3, "own", "other"} {
			box.Fail(tool.NotFound, "kb_get", args{"key": key})
			box.Fail(tool.NotFound, "kb_delete", args{"key": key})
			box.Fail(tool.NotFound, "kb_remember", args{"content": "x", "replaces": key})
		}
		for _, offered := range s.Tools() {
			in := args{"scope": "user:qq:2", "query": "x", "content": "x", "source": "x", "key": "x", "path": "x", "url": "x"}
			box.Fail(tool.Denied, offered.Name, in)
		}
		box.Fail(tool.Invalid, "kb_list", args{"scope": "*"})
		box.Fail(tool.Denied, "kb_delete", args{"key": "faq"})
		box.Fail(tool.NotFound, "kb_remember", args{"content": "x", "replaces": "faq"})
		box.Fail(tool.Denied, "kb_add", args{"source": "x", "content": "x", "scope": "public"})
		box.Fail(tool.Denied, "kb_export", args{"path": "x.json"})
	}
	want(t, contents(owner.As(tool.Caller{}), args{"query": "note"}), "[]")
	want(t, contents(owner, args{"query": "secret"}), "[note SECRET]")
	want(t, contents(owner, args{"query": "secret", "scope": "user:qq:2"}), "[note SECRET too]")
	want(t, owner.Call("kb_list", args{"scope": "*"})["total"], "5")
}

func TestExportReplacesOnlyAnExport(t *testing.T) {
	box, s := newBox(t)
	box.Call("kb_remember", args{"content": "x"})
	for name, code := range map[string]tool.Code{"knowledge.db": tool.Invalid, "sqlite/a.db": tool.Invalid, "db.json": tool.Conflict} {
		write(t, s.opts.Exports, name, []byte("SQLite format 3\x00"))
		box.Fail(code, "kb_export", args{"path": name})
		data, _ := s.opts.Exports.ReadFile(name, 99)
		want(t, string(data), "SQLite format 3\x00")
	}
	box.Fail(tool.Denied, "kb_export", args{"path": "../out.json"})
	for range 2 {
		want(t, box.Call("kb_export", args{"path": "out.json"})["documents"], "1")
	}
	box.Fail(tool.Conflict, "kb_export", args{"path": "out.json", "scope": "user:nobody"})
	data, _ := s.opts.Exports.ReadFile("out.json", 9999)
	want(t, strings.Contains(string(data), `"x"`), "true")
}

func TestLearningFromFiles(t *testing.T) {
	box, s := newBox(t)
	write(t, s.opts.Files, "notes/a.docx", extracttest.DOCX(extracttest.Paragraph("", "值班表在周五")))
	file := box.Call("kb_learn_file", args{"path": "./notes/a.docx"})
	want(t, []any{file["source"], file["title"], file["learned_chars"]}, "[file:notes/a.docx a.docx 6]")
	same, err := s.LearnPath(t.Context(), kb.Note{Scope: "owner"}, filepath.Join(s.opts.Files.Dir(), "notes", "a.docx"), "")
	want(t, []any{same.Unchanged, err}, "[true <nil>]")

	for name, data := range map[string][]byte{"notes/a.docx": []byte("PK\x03\x04 cut"), "x.bin": {0, 1, 2}} {
		write(t, s.opts.Files, name, data)
		box.Fail(tool.Unreadable, "kb_learn_file", args{"path": name})
	}
	want(t, contents(box, args{"query": "值班"}), "[值班表在周五]")
	for _, in := range []args{
		{"content": strings.Repeat("x", 1<<20+1)}, {"content": strings.Repeat("x", 800*501)},
		{"content": "x", "title": strings.Repeat("x", 501)}, {"content": "x", "tags": strings.Repeat("x", 101)},
	} {
		box.Fail(tool.TooLarge, "kb_remember", in)
	}
	want(t, box.Call("kb_stats", nil)["documents"], "1")
}

func TestRealDocumentsAreLearnt(t *testing.T) {
	box, s := newBox(t)
	for _, path := range Gather(testenv.Sample(t, "samples/documents")).Files {
		if added, err := s.LearnPath(t.Context(), kb.Note{Scope: "owner"}, path, ""); err != nil || added.Chunks == 0 {
			t.Errorf("%s: %v", path, err)
		}
	}
	var found Found
	box.Into(&found, "kb_search", args{"query": "贷款"})
	if !slices.ContainsFunc(found.Results, func(h Hit) bool { return strings.HasSuffix(h.Source, "loan-intro-zh.docx") }) {
		t.Errorf("found %+v", found)
	}
}

func TestGatherPassesOverWhatIsHidden(t *testing.T) {
	dir := filepath.Join(t.TempDir(), ".notes")
	for _, name := range []string{"a.md", "old.doc", "sub/b.PDF", "c.png", ".env", ".git/x.txt", "node_modules/x.md", "~$a.docx"} {
		write(t, sandbox.New(dir, sandbox.Protected{}), name, nil)
	}
	want(t, filepath.ToSlash(strings.ReplaceAll(fmt.Sprint(Gather(dir)), dir+string(os.PathSeparator), "")), "{[a.md old.doc sub/b.PDF] [c.png]}")
}

func TestAPublishedCopyIsFoundOnce(t *testing.T) {
	box, _ := newBox(t)
	for _, scope := range []string{"owner", "public"} {
		for _, fact := range []string{"会议", "周五有会议", "下周一上午还有一个会议"} {
			box.Call("kb_remember", args{"content": fact, "scope": scope})
		}
	}
	var found Found
	box.Into(&found, "kb_search", args{"query": "会议", "top_k": 2})
	want(t, []any{found.Count, found.Results[0].Scope, found.Results[1].Scope, found.Results[1].Content}, "[2 public public 周五有会议]")
	want(t, len(contents(box, args{"query": "会议"})), "3")
	want(t, len(contents(box, args{"query": "会议", "scope": "*"})), "6")
}

func TestAnIDAsModelsWriteIt(t *testing.T) {
	box, _ := newBox(t)
	box.Call("kb_remember", args{"content": "喜欢吃辣"})
	want(t, box.Call("kb_get", `{"key":1.0}`)["content"], "喜欢吃辣")
	want(t, box.Call("kb_delete", args{"doc_id": 1})["deleted"], "true")
}
