// Package chunk cuts a text into passages that end where its headings, paragraphs and sentences do.
package chunk

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"magpie/internal/text"
)

// Chunk is a passage. Joined without their overlaps, a text's chunks are that text.
type Chunk struct {
	Text string
	// Overlap is the number of bytes at the start of Text that the chunk before also holds.
	Overlap int
	// Heading lists the Markdown headings above the chunk, as "Setup > Windows".
	Heading string
}

// Split yields chunks of at most size characters. Each repeats those whole sentences of the
// one before that fit in overlap characters, or in half of size if that is less.
func Split(s string, size, overlap int) iter.Seq[Chunk] {
	return func(yield func(Chunk) bool) {
		headings := headingsOf(s)
		var above trail
		for start, fresh := 0, 0; fresh < len(s); {
			for ; len(headings) > 0 && headings[0].at < fresh; headings = headings[1:] {
				above = above.enter(headings[0])
			}
			if len(headings) > 0 && headings[0].at == fresh {
				start, above = fresh, above.leave(headings[0].level)
			}
			window, more := text.Cut(s[start:], size)
			end := start + len(window)
			if at, ok := sectionEnd(headings, fresh+len(window)/4, end); ok && (more || start > 0) {
				end = at
			} else if more {
				end = bestEnd(s, fresh, end)
			}
			if !yield(Chunk{s[start:end], fresh - start, above.String()}) || end == len(s) {
				return
			}
			start, fresh = overlapStart(s, fresh, end, min(overlap, size/2)), end
		}
	}
}

// sectionEnd finds the first heading in from..to that does not directly follow another.
// Starting at from lets very short sections share a chunk.
func sectionEnd(headings []heading, from, to int) (int, bool) {
	for _, h := range headings {
		if h.at > to {
			break
		}
		if h.at > from && !h.stacked {
			return h.at, true
		}
	}
	return 0, false
}

// pause is how good a place is for a cut.
type pause int

const (
	noPause pause = iota
	space
	clause
	line
	sentence
	paragraph
)

// bestEnd returns the last of the best places in the second half of from..to,
// or an earlier one if only that ends a sentence or a line.
func bestEnd(s string, from, to int) int {
	end, best := to, noPause
	for at := to; at > from && best < paragraph; at-- {
		late := at > (from+to)/2
		if !late && best >= line {
			break
		}
		if p := pauseAt(s, at); p > best && (late || p >= line) {
			end, best = at, p
		}
	}
	return end
}

// overlapStart returns the earliest start of a sentence within the last n characters of from..to.
func overlapStart(s string, from, to, n int) int {
	start := to
	for at := to; n > 0; n-- {
		_, size := utf8.DecodeLastRuneInString(s[:at])
		if at -= size; at <= from {
			break
		}
		if pauseAt(s, at) >= sentence {
			start = at
		}
	}
	return start
}

const (
	fullStops = "。！？…"
	closers   = `”’」』）)"'》】*`
)

// pauseAt rates a cut before s[at]. White space stays with the text before it.
func pauseAt(s string, at int) pause {
	if !utf8.RuneStart(s[at]) {
		return noPause
	}
	next, _ := utf8.DecodeRuneInString(s[at:])
	before := s[max(0, at-32):at]
	newLine := s[at-1] == '\n' && next != '\n' && next != '\r'
	if !newLine && (unicode.IsSpace(next) || strings.ContainsRune(fullStops+"”’」』）)》】", next)) {
		return noPause
	}
	words := strings.TrimRightFunc(before, unicode.IsSpace)
	gap := before[len(words):]
	last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(words, closers))
	stopped := strings.ContainsRune(fullStops, last) ||
		strings.ContainsRune(".!?", last) && gap != "" && !unicode.IsLower(next) && !endsInTitle(words) ||
		(last == '!' || last == '?') && unicode.Is(unicode.Han, next)
	switch {
	case newLine && (stopped || strings.Count(gap, "\n") > 1 || strings.ContainsRune("|-*", next)):
		return paragraph
	case stopped:
		return sentence
	case newLine:
		return line
	case strings.ContainsRune("，；、：", last), strings.ContainsRune(",;:", last) && gap != "":
		return clause
	case gap != "":
		return space
	}
	return noPause
}

// endsInTitle reports whether the full stop at the end of s is that of "Dr." or an initial.
func endsInTitle(s string) bool {
	word := s[strings.LastIndexAny(s, " \n(")+1:]
	return len(word) == 2 && unicode.IsUpper(rune(word[0])) ||
		slices.Contains([]string{"Mr.", "Mrs.", "Ms.", "Dr.", "Prof.", "St.", "vs.", "e.g.", "i.e."}, word)
}
