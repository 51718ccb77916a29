package edit

import (
	"regexp"
	"strings"
	"testing"
)

func TestNoCommentIsLost(t *testing.T) {
	comment := regexp.MustCompile(`c\d`)
	for _, layout := range []string{
		"a: # c1\n",
		"a: ~ # c1\nz: 1 # c2\n",
		"a: # c1\n  # c2\nz: 1\n",
		"a:\n  # c1\n  # b: {}\n\n# c2\nz: 1\n",
		"a: {} # c1\n",
		"a: # c1\n  b: # c2\n",
		"a:\n  b: {} # c1\n  z: 1 # c2\n",
		"a:\n  b: {url: old} # c1\n",
		"a: {b: {url: old}} # c1\n",
		"a: # c1\n  b: # c2\n    # c3\n    url: old # c4\n    # c5\n    same: 1 # c6\n    # c7\n",
		"a:\n  b:\n    url: # c1\n      old\n",
		"a:\n  b:\n    url: # c1\n    same: 1\n",
		"a:\n  b:\n    url: old # c1\n      # c2\n    same: 1\n",
		"a:\n  b:\n    url: >- # c1\n      old\n",
		"a:\n  b:\n    url: \"old\" # c1\n    args: # c2\n      - x # c3\n      # c4\n      - old # c5\n",
		"a:\n  b:\n    args: [x, old] # c1\n",
		"a:\n  b:\n    args: [ # c1\n      x, # c2\n      old, # c3\n    ] # c4\n",
		"a:\n  b: { # c1\n    url: old, # c2\n    # c3\n    same: 1\n  } # c4\n",
		"a:\n  b:\n    # c1\n    gone: 1\n    same: 1 # c2\n",
		"a:\n  b: # c1\n    - x # c2\n",
		"{ # c1\n  a: {b: {url: 'old # not one'}}}\n",
		"# c1\n{a: {b: {url: old}}} # c2\n",
		"{\"a\": { // c1\n  \"b\": { // c2\n    \"url\": /* c3 */ \"old\", // c4\n    // c5\n    \"args\": [\"x\", // c6\n \"old\"] // c7\n  } // c8\n}}",
		"{\"a\": {\"b\": {\n  \"same\": 1, // c1\n  \"gone\": 1\n}}}",
		"{\"a\": {\n  // c1\n}}",
	} {
		d := Document{Name: "config.yaml", Text: layout}
		want := Map("url", "new", "same", 1, "args", []string{"x", "new", "more"})
		if err := d.Set(clone(want), "a", "b"); err != nil {
			t.Errorf("%v in\n%s", err, layout)
			continue
		}
		root, err := d.Root()
		must(t, err)
		var got, wanted map[string]any
		must(t, Get(root, "a", "b").Decode(&got))
		must(t, want.Decode(&wanted))
		if string(JSON(Value(got))) != string(JSON(Value(wanted))) {
			t.Errorf("the value is wrong in\n%s", d.Text)
		}
		for _, c := range comment.FindAllString(layout, -1) {
			if n := strings.Count(d.Text, c); n != 1 {
				t.Errorf("%s is there %d times after\n%s\nbecame\n%s", c, n, layout, d.Text)
			}
		}
	}
}
