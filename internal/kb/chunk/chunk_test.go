package chunk

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestChunksEndWhereSentencesDo(t *testing.T) {
	for _, c := range []struct {
		size, overlap int
		want          []string
	}{
		{14, 0, []string{"他说：“今天下雨。”", "我们，只好留在家里看书。", "明天再去吧！"}},
		{40, 0, []string{"It costs 3.5 yuan. ", "Ask Dr. Li about it, e.g. on Monday. ", "He knows best."}},
		{16, 0, []string{"a,1,x\nb,2,y\n", "c,3,z\nd,4,w"}},
		{5, 0, []string{"一二三四五", "六七"}},
		{99, 0, []string{"# Short\n\nA text that fits stays whole.\n\n# Even so\n\nYes."}},
	} {
		var got []string
		for chunk := range Split(strings.Join(c.want, ""), c.size, c.overlap) {
			got = append(got, chunk.Text)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestSectionsKeepTheirHeadingsAndOverlapOnlyWithin(t *testing.T) {
	want := []Chunk{
		{Text: "# Guide\n\n## Linux\n\nRun this:\n```\n# a comment\n```\n"},
		{Text: "## Windows\n\nGet the installer. Then open it. Wait. ", Heading: "Guide"},
		{Text: "Wait. Afterwards restart the machine.\n\n", Overlap: 6, Heading: "Guide > Windows"},
		{Text: "# Help\n\nWrite to us."},
	}
	var whole strings.Builder
	for _, c := range want {
		whole.WriteString(c.Text[c.Overlap:])
	}
	if diff := cmp.Diff(want, slices.Collect(Split(whole.String(), 64, 10))); diff != "" {
		t.Error(diff)
	}
}

func checkLossless(t interface{ Fatalf(string, ...any) }, s string, size, overlap int) {
	var joined string
	for c := range Split(s, size, overlap) {
		if utf8.RuneCountInString(c.Text) > size || c.Overlap >= len(c.Text) || !utf8.ValidString(c.Text) || !strings.HasSuffix(joined, c.Text[:c.Overlap]) {
			t.Fatalf("bad chunk %+v", c)
		}
		joined += c.Text[c.Overlap:]
	}
	if joined != s {
		t.Fatalf("joined to %q", joined)
	}
}

func TestChunksJoinToTheText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"word", "字", "。", ". ", "\n", "\r\n", "\n# H\n", "\n```\n", " ", "”", "🐦", "A"})
	rapid.Check(t, func(t *rapid.T) {
		s := strings.Join(rapid.SliceOfN(pieces, 0, 200).Draw(t, "pieces"), "")
		checkLossless(t, s, rapid.IntRange(1, 60).Draw(t, "size"), rapid.IntRange(0, 60).Draw(t, "overlap"))
	})
}

func FuzzSplit(f *testing.F) {
	f.Add("# 题\n\n一句。Two. Three\n```\n#", uint8(7), uint8(3))
	f.Fuzz(func(t *testing.T, s string, size, overlap uint8) {
		checkLossless(t, strings.ToValidUTF8(s, ""), int(size)+1, int(overlap))
	})
}
