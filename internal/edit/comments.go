package edit

import (
	"regexp"
	"strings"
)

var commented = regexp.MustCompile(`^(?:[^"'#]|"(?:[^"\\]|\\.)*"|'[^']*'|\S#)*?(?:^|\s)(#.*)`)

// Comment is the comment on a line of YAML or TOML, or "".
func Comment(line string) string {
	if match := commented.FindStringSubmatch(line); match != nil {
		return strings.TrimSpace(match[1])
	}
	return ""
}

func onlyComment(line string) bool { return strings.TrimSpace(line) == Comment(line) }

// lostComments makes lines of the comments in old that rendered lacks. The YAML library has no
// place for some, such as one after an opening bracket.
func lostComments(old []string, rendered string, column int) string {
	var lost strings.Builder
	for _, line := range old {
		if comment := Comment(line); !strings.Contains(rendered, comment) {
			lost.WriteString(strings.Repeat(" ", column) + comment + "\n")
		}
	}
	return lost.String()
}
