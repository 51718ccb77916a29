package files

import (
	"bytes"
	"context"
	"io"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	maxQuery = 2000
	maxShown = 400 // bytes of a matching line
)

// matcher finds the lines that match a query, in time linear in the text.
type matcher struct {
	re *regexp.Regexp
	// A matching line has one of needles, if there are any, and one of each of others.
	needles []needle
	others  [][]needle
}

func newMatcher(query string, isRegex, caseSensitive bool) (*matcher, error) {
	switch {
	case query == "" || len(query) > maxQuery:
		return nil, tool.Errorf(tool.Invalid, "query must have 1 to %d bytes", maxQuery)
	case strings.ContainsAny(query, "\r\n"):
		return nil, tool.Errorf(tool.Invalid, "query is matched within single lines; search for one line of it")
	case !isRegex:
		query = regexp.QuoteMeta(query)
	}
	// Other dialects write Chinese characters as [\u4e00-\u9fa5].
	query = regexp.MustCompile(`\\\\|\\u[[:xdigit:]]{4}`).ReplaceAllStringFunc(query, func(escape string) string {
		if digits, ok := strings.CutPrefix(escape, `\u`); ok {
			return `\x{` + digits + `}`
		}
		return escape
	})
	if !caseSensitive {
		query = "(?i)" + query
	}
	re, err := regexp.Compile(query)
	if err != nil {
		return nil, tool.Errorf(tool.Invalid, "%w; the syntax is RE2, which has no look-around or back-references", err)
	}
	m := &matcher{re: re}
	parsed, _ := syntax.Parse(query, syntax.Perl) // it has just compiled
	for i, texts := range requirements(parsed) {
		var needles []needle
		for _, required := range texts {
			needles = append(needles, newNeedle(required))
		}
		if i == 0 {
			m.needles = needles
		} else {
			m.others = append(m.others, needles)
		}
	}
	return m, nil
}

// scan calls found for each matching line of block, with the number of line ends before it,
// until found returns false or ctx ends.
func (m *matcher) scan(ctx context.Context, block []byte, found func(index int, excerpt string) bool) {
	var next [maxNeedles]int // where each needle was last found
	counted, index := 0, 0
	for from := 0; from < len(block) && ctx.Err() == nil; {
		hit := from
		if len(m.needles) > 0 {
			hit = len(block)
			for i, n := range m.needles {
				if from == 0 || next[i] < from {
					next[i] = from + n.index(block[from:])
				}
				hit = min(hit, next[i])
			}
			if hit == len(block) {
				return
			}
		}
		start := from + bytes.LastIndexByte(block[from:hit], '\n') + 1
		line, _, _ := bytes.Cut(block[start:], newline)
		from = start + len(line) + 1
		if at, ok := m.find(ctx, line); ok {
			counted, index = start, index+bytes.Count(block[counted:start], newline)
			if !found(index, excerpt(line, at)) {
				return
			}
		}
	}
}

// find matches one line. Where the match starts is worked out only if not all of it can be shown.
func (m *matcher) find(ctx context.Context, line []byte) (at int, ok bool) {
	for _, needles := range m.others {
		if !slices.ContainsFunc(needles, func(n needle) bool { return n.index(line) < len(line) }) {
			return 0, false
		}
	}
	if len(line) <= maxShown {
		return 0, m.re.Match(line)
	}
	if span := m.re.FindReaderIndex(interruptible{ctx, bytes.NewReader(line)}); span != nil && ctx.Err() == nil {
		return span[0], true
	}
	return 0, false
}

// interruptible lets a deadline end the matching of a very long line.
type interruptible struct {
	ctx  context.Context
	line *bytes.Reader
}

func (r interruptible) ReadRune() (rune, int, error) {
	if r.ctx.Err() != nil {
		return 0, 0, io.EOF
	}
	return r.line.ReadRune()
}

// excerpt is the line, or the part of a long one around the place at.
func excerpt(line []byte, at int) string {
	start := max(0, at-maxShown/4)
	for start > 0 && !utf8.RuneStart(line[start]) {
		start--
	}
	shown, cut := text.CutBytes(string(line[start:min(len(line), start+maxShown+1)]), maxShown)
	if shown = strings.TrimSpace(shown); start > 0 {
		shown = "…" + shown
	}
	if cut {
		shown += "…"
	}
	return shown
}
