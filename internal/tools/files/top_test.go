package files

import (
	"strings"
	"testing"
)

func TestTheTopOfAHugeFileIsReadAloneOnlyWhereThatIsCertain(t *testing.T) {
	const gbkThatIsUTF8, gbkHello = "\xd2\xbb\n", "\xc4\xe3\xba\xc3\n" // 一, 你好
	filler := strings.Repeat(strings.Repeat("x", 99)+"\n", minUnsurveyed/100+1)
	f := newFixture(t)
	for _, c := range []struct {
		top, end, want string
		lastLine       int
		counted        bool
	}{
		{"a\r\nb\r\nc\r\n", gbkHello, "a\nb\n", 2, false},
		{"\ufeff" + strings.Repeat("喜鹊\n", 100), "", "喜鹊\n喜鹊\n", 2, false},
		{gbkThatIsUTF8, gbkHello, "一\n", 1, true},
		{gbkHello, "", "你好\n", 1, true},
		{"", "", filler[:100*1000], 1000, true},
	} {
		f.put("huge.log", c.top+filler+c.end)
		var got struct {
			Content    string `json:"content"`
			EndLine    int    `json:"end_line"`
			TotalLines *int   `json:"total_lines"`
		}
		f.Into(&got, "fs_read", args{"path": "huge.log", "end_line": c.lastLine})
		if got.Content != c.want || got.EndLine != c.lastLine || (got.TotalLines != nil) != c.counted {
			t.Errorf("%.20q: got %.100v", c.top, got)
		}
	}
}
