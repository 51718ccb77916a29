package config

import (
	"fmt"
	"strings"
)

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

// expand replaces ${NAME}, ${env:NAME} and ${NAME:-default}; $${ stands for ${. Any other $
// is text, which is why this is not os.Expand: passwords contain it.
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
		if escaped || name == "" || !plain && !hasDefault {
			out.WriteString("${")
			text = rest
			continue
		}
		var fallback string
		if plain {
			text = reference[len(name)+1:]
		} else {
			fallback, text, _ = strings.Cut(after, "}")
		}
		value, set := lookup(name)
		if !set {
			value = fallback
		}
		if !set && plain {
			unset(name)
		}
		out.WriteString(value)
	}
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

// parseDotenv reads NAME=value lines. It is not godotenv, which turns pa$WORD into pa.
func parseDotenv(path, content string, process func(string) (string, bool)) (map[string]string, error) {
	env := environment{process, map[string]string{}}
	size := 0
	for number := 1; content != ""; number++ {
		var line string
		line, content, _ = strings.Cut(content, "\n")
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, value, ok := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(line, "export "), "set "), "=")
		if name = strings.TrimSpace(name); !ok || name == "" || nameLength(strings.NewReplacer(".", "_", "-", "_").Replace(name)) < len(name) {
			return nil, fmt.Errorf("%s:%d: write NAME=value, with an ASCII =", path, number)
		}
		quote := ""
		if trimmed := strings.TrimSpace(value); strings.HasPrefix(trimmed, "“") {
			return nil, fmt.Errorf("%s:%d: the value has Chinese quotation marks; use ASCII ones or none", path, number)
		} else if strings.HasPrefix(trimmed, `"`) || strings.HasPrefix(trimmed, "'") {
			quote, value = trimmed[:1], trimmed[1:]
		}
		if quote == "" {
			value, _, _ = strings.Cut(value, " #")
			value, _, _ = strings.Cut(value, "\t#")
			value = strings.TrimSpace(value)
		} else {
			var lines []string
			last, closed := cutQuoted(value, quote)
			for start := number; !closed; number++ {
				if content == "" {
					return nil, fmt.Errorf("%s:%d: the quote is not closed", path, start)
				}
				lines = append(lines, value)
				value, content, _ = strings.Cut(content, "\n")
				last, closed = cutQuoted(value, quote)
			}
			value = strings.Join(append(lines, last), "\n")
		}
		if quote == `"` {
			value = strings.ReplaceAll(value, `\"`, `"`) // other backslashes stay, for Windows paths
		}
		if quote != "'" {
			value = expand(value, func(name string) (string, bool) {
				value, set := env.lookup(name)
				if size += len(value); size > maxFileBytes {
					return "", set
				}
				return value, set
			}, func(string) {})
		}
		if size > maxFileBytes {
			return nil, fmt.Errorf("%s:%d: the variables expand to more than %d MiB", path, number, maxFileBytes>>20)
		}
		env.file[name] = value
	}
	return env.file, nil
}

// cutQuoted returns line up to the first quote that only a comment or nothing follows.
func cutQuoted(line, quote string) (string, bool) {
	for end := 0; ; end++ {
		i := strings.Index(line[end:], quote)
		if i < 0 {
			return "", false
		}
		end += i
		if rest := strings.TrimLeft(line[end+1:], " \t"); rest == "" || rest[0] == '#' && len(rest) < len(line)-end-1 {
			return line[:end], true
		}
	}
}
