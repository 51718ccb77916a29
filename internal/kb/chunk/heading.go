package chunk

import (
	"strings"

	"magpie/internal/text"
)

const maxHeadingChars = 80

type heading struct {
	at, level int
	title     string
	stacked   bool // nothing but blank lines parts it from the heading before
}

// headingsOf lists the Markdown headings outside blocks of code.
func headingsOf(s string) []heading {
	var headings []heading
	var fence string
	at, stacked := 0, false
	for line := range strings.Lines(s) {
		trimmed := strings.TrimSpace(line)
		title := strings.TrimLeft(line, "#")
		level := len(line) - len(title)
		isHeading := fence == "" && 1 <= level && level <= 6 && strings.HasPrefix(title, " ")
		switch {
		case isHeading:
			title, _ = text.Cut(strings.TrimSpace(title), maxHeadingChars)
			headings = append(headings, heading{at, level, title, stacked})
		case fence != "" && strings.HasPrefix(trimmed, fence):
			fence = ""
		case fence == "" && (strings.HasPrefix(trimmed, "```") || strings.HasPrefix(trimmed, "~~~")):
			fence = trimmed[:3]
		}
		at, stacked = at+len(line), isHeading || stacked && trimmed == ""
	}
	return headings
}

// trail is the headings above a place, the outermost first.
type trail []heading

func (t trail) enter(h heading) trail { return append(t.leave(h.level), h) }

// leave closes the sections that a heading of this level ends.
func (t trail) leave(level int) trail {
	for len(t) > 0 && t[len(t)-1].level >= level {
		t = t[:len(t)-1]
	}
	return t
}

func (t trail) String() string {
	titles := make([]string, len(t))
	for i, h := range t {
		titles[i] = h.title
	}
	return strings.Join(titles, " > ")
}
