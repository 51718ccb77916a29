package config

import "strings"

// environment is the process's variables over those of .env. The latter are never put into
// the process, so that no child inherits them.
type environment struct {
	process func(string) (string, bool)
	file    map[string]string
}

// lookup lets .env beat a variable that is set but empty, as Compose passes them.
func (e environment) lookup(name string) (string, bool) {
	value, set := e.process(name)
	if fromFile, ok := e.file[name]; ok && value == "" {
		return fromFile, true
	}
	return value, set
}

// expand replaces ${NAME}, ${env:NAME}, ${NAME:-default} and Compose's ${NAME:?}; $${ stands for ${.
// Any other $ is text, which is why this is not os.Expand: passwords contain it.
func expand(text string, lookup func(string) (string, bool), unset func(name string)) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "${")
		if !found || !strings.Contains(rest, "}") {
			return out.String() + text
		}
		before, escaped := strings.CutSuffix(before, "$")
		out.WriteString(before)
		reference := strings.TrimPrefix(rest, "env:")
		name := reference[:nameLength(reference)]
		after, plain := strings.CutPrefix(reference[len(name):], "}")
		after, hasDefault := strings.CutPrefix(after, ":-")
		if escaped || name == "" || !plain && !hasDefault && !strings.HasPrefix(after, ":?") {
			out.WriteString("${")
			text = rest
			continue
		}
		var fallback string
		if plain {
			text = reference[len(name)+1:]
		} else {
			fallback, text = cutBrace(after)
		}
		value, set := lookup(name)
		if !set && hasDefault && !plain {
			value = expand(fallback, lookup, unset)
		} else if !set {
			unset(name)
		}
		out.WriteString(value)
	}
}

// cutBrace cuts text at the } that ends a reference, passing over one reference inside it.
func cutBrace(text string) (inside, rest string) {
	inside, rest, _ = strings.Cut(text, "}")
	if more, after, closed := strings.Cut(rest, "}"); closed && strings.Contains(inside, "${") {
		return inside + "}" + more, after
	}
	return inside, rest
}

// nameLength is the length of the variable name at the start of text.
func nameLength(text string) int {
	for i, c := range []byte(text) {
		if letter := c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z'; !letter && (i == 0 || c < '0' || c > '9') {
			return i
		}
	}
	return len(text)
}
