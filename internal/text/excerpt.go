package text

import "unicode/utf8"

// CutMark ends a text of which the rest was left out.
const CutMark = "\n...[truncated]"

// Position, embedded in a tool's output, says where an excerpt stands and how to read on.
type Position struct {
	Truncated  bool `json:"truncated"`
	TotalChars int  `json:"total_chars"`
	NextOffset int  `json:"next_offset,omitzero"`
}

// Excerpt returns up to n characters of s from offset on, ending in [CutMark] if more follow.
func Excerpt(s string, offset, n int) (string, Position) {
	at := Position{TotalChars: utf8.RuneCountInString(s)}
	skipped, _ := Cut(s, offset)
	if s, at.Truncated = Cut(s[len(skipped):], n); at.Truncated {
		s, at.NextOffset = s+CutMark, offset+n
	}
	return s, at
}
