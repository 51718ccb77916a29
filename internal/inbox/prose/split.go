package prose

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"magpie/internal/text"
)

// Split cuts s into parts of at most limit characters, at the most natural break in the
// second half of each: a paragraph, a line, a sentence, a clause or a word.
func Split(s string, limit int) []string {
	var parts []string
	for s != "" {
		head, more := text.Cut(s, limit)
		if more {
			head = head[:breakIn(s, len(head))]
		}
		s = s[len(head):]
		if strings.TrimSpace(head) != "" {
			parts = append(parts, strings.Trim(head, "\n"))
		}
	}
	return parts
}

// breakIn is the best place to end a part that may reach up to s[:end].
func breakIn(s string, end int) int {
	half := end / 2
	for _, marks := range [][]string{
		{"\n\n"}, {"\n"},
		{"。”", "！”", "？”", "。", "！", "？", ". ", "! ", "? "},
		{"；", "，", "、", "; ", ", "}, {" "},
	} {
		best := 0
		for _, mark := range marks {
			if i := strings.LastIndex(s[half:end], mark); i >= 0 {
				best = max(best, half+i+len(mark))
			}
		}
		if best > 0 {
			return best
		}
	}
	// With no break, at least keep a joined emoji or an accented letter whole.
	for at := end; at > half; {
		next, _ := utf8.DecodeRuneInString(s[at:])
		last, size := utf8.DecodeLastRuneInString(s[:at])
		if last != joiner && next != joiner && !unicode.In(next, unicode.M, unicode.Sk) {
			return at
		}
		at -= size
	}
	return end
}

const joiner = '\u200d'
