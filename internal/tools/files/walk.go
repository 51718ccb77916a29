package files

import (
	"cmp"
	"io/fs"
	"iter"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"magpie/internal/sandbox"
	"magpie/internal/tool"
)

// glob chooses the entries of a walk. It matches names, without regard to case, or paths
// from the start of the walk if it has a slash.
type glob struct {
	re     *regexp.Regexp // nil matches all
	deep   bool
	start  string
	hidden bool // names that start with a dot are wanted
}

func compileGlob(pattern, start string, includeHidden bool) (glob, error) {
	pattern = strings.TrimPrefix(pattern, "./")
	g := glob{
		deep: strings.Contains(pattern, "/") || strings.Contains(pattern, "**"), start: start + "/",
		hidden: includeHidden || strings.Contains("/"+pattern, "/."),
	}
	if pattern == "*" {
		return g, nil
	}
	// Longer forms come first: the first that fits is taken.
	forms := []string{"**/", "(?:.*/)?", "**", ".*", "*", "[^/]*", "?", "[^/]", "[!", "[^"}
	if strings.Contains(pattern, "{") {
		forms = append(forms, "{", "(?:", ",", "|", "}", ")")
	}
	for special := range strings.SplitSeq(`\.+()|^$}`, "") {
		forms = append(forms, special, `\`+special)
	}
	// A name such as "[2024] report.txt" also matches itself.
	source := strings.NewReplacer(forms...).Replace(pattern) + "|" + regexp.QuoteMeta(pattern)
	var err error
	if g.re, err = regexp.Compile("(?is)^(?:" + source + ")$"); err != nil {
		return g, tool.Errorf(tool.Invalid, "%.80q is not a file pattern; use forms such as *.md, *.{png,jpg} or docs/**/*.txt", pattern)
	}
	return g, nil
}

func (g glob) hides(entry sandbox.Entry) bool { return !g.hidden && strings.HasPrefix(entry.Name, ".") }

func (g glob) matches(folder *sandbox.Folder, entry sandbox.Entry) bool {
	if g.deep {
		return g.re.MatchString(strings.TrimPrefix(folder.Path(entry), g.start))
	}
	return g.re == nil || g.re.MatchString(entry.Name)
}

// inOrder yields folders first, then by name without regard to case. It sorts only as far as
// it is read, since a listing often shows a small part of a large folder.
func inOrder(entries []sandbox.Entry) iter.Seq[sandbox.Entry] {
	type keyed struct {
		key string
		*sandbox.Entry
	}
	compare := func(a, b keyed) int {
		if order := cmp.Compare(b.Type&fs.ModeDir, a.Type&fs.ModeDir); order != 0 {
			return order
		}
		if order := strings.Compare(a.key, b.key); order != 0 {
			return order
		}
		return strings.Compare(a.Name, b.Name)
	}
	var visit func(part []keyed, yield func(sandbox.Entry) bool) bool
	visit = func(part []keyed, yield func(sandbox.Entry) bool) bool {
		if len(part) <= 256 {
			slices.SortFunc(part, compare)
			return !slices.ContainsFunc(part, func(k keyed) bool { return !yield(*k.Entry) })
		}
		pivot, low := part[rand.IntN(len(part))], 0
		for i := range part {
			if compare(part[i], pivot) < 0 {
				part[i], part[low] = part[low], part[i]
				low++
			}
		}
		return visit(part[:low], yield) && visit(part[low:], yield)
	}
	return func(yield func(sandbox.Entry) bool) {
		all := make([]keyed, len(entries))
		for i := range entries {
			all[i] = keyed{strings.ToLower(entries[i].Name), &entries[i]}
		}
		visit(all, yield)
	}
}

// skips says what a walk passed over, by reason, with the first few paths of each.
type skips []skip

type skip struct {
	Reason string   `json:"reason"`
	Count  int      `json:"count"`
	Paths  []string `json:"paths"`
}

func (s *skips) add(reason, path string) {
	const pathsShown = 5
	i := slices.IndexFunc(*s, func(known skip) bool { return known.Reason == reason })
	if i < 0 {
		i, *s = len(*s), append(*s, skip{Reason: reason})
	}
	known := &(*s)[i]
	if known.Count++; known.Count <= pathsShown {
		known.Paths = append(known.Paths, path)
	}
}

// reasonOf groups failures, whose own messages each name their file.
func reasonOf(err error) string {
	switch tool.CodeOf(err) {
	case tool.Unreadable:
		return "not readable as text; fs_read says why, and encoding may help"
	case tool.Denied:
		return "not permitted, or a link that leads outside"
	case tool.TooLarge:
		return "a document past the size limit"
	case tool.Invalid:
		return "not a regular file; for a link to a folder, give it as path"
	}
	return "could not be read; fs_read or fs_list says why"
}
