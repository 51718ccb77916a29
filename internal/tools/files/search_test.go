package files

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"magpie/internal/tool"
)

func (f fixture) found(a args) (matches string, out searchOut) {
	f.T.Helper()
	f.Into(&out, "fs_search", a)
	var lines []string
	for _, m := range out.Matches {
		lines = append(lines, fmt.Sprintf("%s:%d:%s", m.Path, m.Line, m.Text))
	}
	return strings.Join(lines, "|"), out
}

func TestSearch(t *testing.T) {
	f := newFixture(t, "a.md", "Hello (x)\n  hello hello\nПривет", "d/b.txt", "HELLO 好\n", ".h/c", "hello", "bin", "hello\x00",
		"slow", strings.Repeat("a", 40)+"!")
	f.link("d/up", "../a.md")
	for _, c := range []struct {
		args args
		want string
	}{
		{args{"query": "hello", "pattern": "*.*"}, "a.md:1:Hello (x)|a.md:2:hello hello|d/b.txt:1:HELLO 好"},
		{args{"query": "hello", "case_sensitive": true, "include_hidden": true}, "a.md:2:hello hello|.h/c:1:hello|d/up:2:hello hello"},
		{args{"query": "(x)", "path": "a.md"}, "a.md:1:Hello (x)"},
		{args{"query": "пРИВЕТ", "path": "d"}, "d/up:3:Привет"},
		{args{"query": `O [\u4e00-\u9fa5]$`, "use_regex": true}, "d/b.txt:1:HELLO 好"},
		{args{"query": `\u597d`}, ""},
		{args{"query": "(a+)+$", "use_regex": true}, ""},
	} {
		if got, _ := f.found(c.args); got != c.want {
			t.Errorf("%v: got %q, want %q", c.args, got, c.want)
		}
	}
	if _, out := f.found(args{"query": "x"}); out.ScannedFiles != 4 || len(out.Skipped) != 2 || out.Skipped[0].Paths[0] != "bin" || out.Skipped[1].Paths[0] != ".h" {
		t.Errorf("%+v", out)
	}
	for _, a := range []args{{"query": ""}, {"query": "a\nb"}, {"query": "a(?=b)", "use_regex": true}, {"query": "a", "encoding": "none"}} {
		f.Fail(tool.Invalid, "fs_search", a)
	}
	f.Fail(tool.Unreadable, "fs_search", args{"query": "a", "path": "bin"})
}

func TestSearchPagesInAStableOrder(t *testing.T) {
	f := newFixture(t)
	var want, got []string
	for i := range 200 {
		name := fmt.Sprintf("%d/%03d", i/70, i)
		f.put(name, "x\nx")
		want = append(want, name+":1:x", name+":2:x")
	}
	for more := true; more; {
		matches, out := f.found(args{"query": "x", "offset": len(got), "max_results": 100})
		got, more = append(got, strings.Split(matches, "|")...), out.Truncated
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestACancelledSearchIsNoEmptyResult(t *testing.T) {
	f := newFixture(t, "a", "x")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.search(ctx, searchIn{Query: "x", Path: ".", Pattern: "*", MaxResults: 1}); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

// checkAgainstRegexp requires that the needles change nothing but the speed.
func checkAgainstRegexp(fatalf func(string, ...any), query, content string, caseSensitive bool) {
	m, err := newMatcher(query, true, caseSensitive)
	if err != nil {
		return
	}
	var got, want []int
	m.scan(context.Background(), []byte(content), func(index int, _ string) bool {
		got = append(got, index)
		return true
	})
	for i, line := range slices.Collect(strings.Lines(content)) {
		if m.re.MatchString(strings.TrimSuffix(line, "\n")) {
			want = append(want, i)
		}
	}
	if !slices.Equal(got, want) {
		fatalf("%q in %q: got lines %v, want %v", query, content, got, want)
	}
}

func TestNeedlesLoseNoMatch(t *testing.T) {
	parts := []string{"a", "ab", "B", "é", "好", "@", "|", "(a|b好)", "(?:Éa)?", "b*", "(ab)+", "(好){0,2}", "[ab]", "^", "$", ".", `\n`, "(?i)"}
	rapid.Check(t, func(t *rapid.T) {
		content := rapid.StringOfN(rapid.RuneFrom([]rune("aAbBéÉ好@` \n")), 0, 300, -1).Draw(t, "content") + strings.Repeat(" ", 40) + "ab"
		for range 20 {
			query := strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 4).Draw(t, "query"), "")
			checkAgainstRegexp(t.Fatalf, query, content, rapid.Bool().Draw(t, "case"))
		}
	})
}

func FuzzMatcher(f *testing.F) {
	f.Add(`func (\w+)Handler|好`, strings.Repeat("padding ", 9)+"\nfunc aHandler\n好", false)
	f.Fuzz(func(t *testing.T, query, content string, caseSensitive bool) {
		if !strings.ContainsAny(content+query, "\u212A\u017F") {
			checkAgainstRegexp(t.Fatalf, query, strings.ToValidUTF8(content, ""), caseSensitive)
		}
		_, _ = compileGlob(query, ".", false)
	})
}
