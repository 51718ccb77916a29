package text

import "unicode/utf8"

// Cut returns the first n characters of s, and whether any were left out.
func Cut(s string, n int) (string, bool) {
	for i := range s {
		if n <= 0 {
			return s[:i], true
		}
		n--
	}
	return s, false
}

// CutBytes returns the whole characters of s that fit n bytes, and whether any were left out.
func CutBytes(s string, n int) (string, bool) {
	if len(s) <= n {
		return s, false
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:max(n, 0)], true
}
