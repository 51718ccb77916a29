package prose

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestPlain(t *testing.T) {
	for markdown, want := range map[string]string{
		"# 标题\n\n\n**加粗**，和 *斜体* 与 ***both***":                 "标题\n\n加粗，和 斜体 与 both",
		"这是**重点**。**注意：**API 变了":                               "这是重点。注意：API 变了",
		"- one\n  * two `a**b**`\n1. three":                    "• one\n  • two a**b**\n1. three",
		"```go\n# not a heading\n\n\n- x **y**\n```\nafter":    "# not a heading\n\n\n- x **y**\nafter",
		"````\n```\ninner\n```\n````":                          "```\ninner\n```",
		"see [the **docs**](https://e.invalid/a_(b)) now":      "see the docs ( https://e.invalid/a_(b) ) now",
		"![](https://e.invalid/a.png) <https://e.invalid/x_y>": "https://e.invalid/a.png https://e.invalid/x_y",
		"| a | b |\n|:--|--:|\n| 1 | **2** |":                  "a | b\n1 | 2",
		"above\r\n\r\n---\r\n\r\nbelow":                        "above\n\nbelow",
		"```py title=a.py\n# x **y**\n```\n**after**":          "py title=a.py\n# x **y**\nafter",
		"```输出\n- 1\n```":                                      "输出\n- 1",
		"## C#":                                                "C#",
	} {
		if got := Plain(markdown); got != want {
			t.Errorf("Plain(%q) = %q, want %q", markdown, got, want)
		}
	}
}

func TestPlainLeavesWhatIsNotMarkdown(t *testing.T) {
	for _, text := range []string{
		"2*3*4 and 2 * 3 * 4, 2**10 + 3**4", "rm *.go *.txt", "f(*args, **kwargs)", "__init__ and snake_case_name",
		`C:\Users\me\*.txt`, "a[0](x)", "#1 and #hashtag", "-5 degrees", "---", "~~~好的呀~~~", "138****1234", "*/5 * * * *",
		"[CQ:at,qq=all]", "~~wrong~~ right",
	} {
		if got := Plain(text); got != text {
			t.Errorf("Plain(%q) = %q", text, got)
		}
	}
}

func TestSplitPrefersNaturalBreaks(t *testing.T) {
	for text, want := range map[string][]string{
		"short": {"short"},
		"第一段在这里。\n\n第二段，也在这里。": {"第一段在这里。", "第二段，也在这里。"},
		"一二三四五六七。八九，十一二三四":     {"一二三四五六七。", "八九，十一二三四"},
		"pi equals 3.14159": {"pi equals ", "3.14159"},
		"一二三四五六七八九👨\u200d👩\u200d👧": {"一二三四五六七八九", "👨\u200d👩\u200d👧"},
	} {
		if got := Split(text, 12); !slices.Equal(got, want) {
			t.Errorf("Split(%q) = %q, want %q", text, got, want)
		}
	}
}

func checkSplit(t interface{ Errorf(string, ...any) }, text string, limit int) {
	parts := Split(text, limit)
	for _, part := range parts {
		if strings.TrimSpace(part) == "" || utf8.RuneCountInString(part) > limit {
			t.Errorf("bad part %q", part)
		}
	}
	visible := func(s string) string { return strings.Join(strings.Fields(s), "") }
	if visible(strings.Join(parts, "")) != visible(text) {
		t.Errorf("%q became %q", text, parts)
	}
}

func TestSplitLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		checkSplit(t, rapid.StringMatching(`[a鹊。，. \n\x{200d}\x{301}]{0,80}`).Draw(t, "text"), rapid.IntRange(1, 20).Draw(t, "limit"))
	})
}

func FuzzProse(f *testing.F) {
	f.Add("# a\n**b** [c](https://d) `e`\n```\nf")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "")
		if strings.TrimSpace(text) != "" && Plain(text) == "" {
			t.Errorf("%q vanished", text)
		}
		checkSplit(t, text, 7)
	})
}
