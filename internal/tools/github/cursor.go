package github

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"magpie/internal/tool"
)

// cursor is a place in a list of issues: GitHub's page, and how many of its items have been passed.
type cursor struct {
	page, passed int
	// after is GitHub's own mark for the page. Far into a list it refuses a number without one.
	after string
}

func parseCursor(written string) (c cursor, err error) {
	written, c.after, _ = strings.Cut(cmp.Or(written, "p1+0"), ":")
	if _, err := fmt.Sscanf(written, "p%d+%d", &c.page, &c.passed); err != nil || c.page < 1 || c.passed < 0 {
		return c, tool.Errorf(tool.Invalid, "cursor must be the next_cursor of an earlier answer; leave it out to start from the top")
	}
	return c, nil
}

func (c cursor) String() string {
	return strings.TrimSuffix(fmt.Sprintf("p%d+%d:%s", c.page, c.passed, c.after), ":")
}

// following is the top of the next page, whose address GitHub gave.
func (c cursor) following(address string) cursor {
	_, written, _ := strings.Cut(address, "?")
	query, _ := url.ParseQuery(written) // what cannot be read is left out
	return cursor{page: c.page + 1, after: query.Get("after")}
}
