package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// parseDotenv reads NAME=value lines. It is not godotenv, which turns pa$WORD into pa.
func parseDotenv(path, content string, process func(string) (string, bool)) (values map[string]string, warnings []string, err error) {
	env := environment{process, map[string]string{}}
	size := 0
	lookup := func(name string) (string, bool) {
		value, set := env.lookup(name)
		if size += len(value); size > maxFileBytes {
			return "", set
		}
		return value, set
	}
	for number := 1; content != ""; number++ {
		line, rest, _ := strings.Cut(content, "\n")
		if trimmed := strings.TrimSpace(line); trimmed == "" || trimmed[0] == '#' {
			content = rest
			continue
		}
		place := fmt.Sprintf("%s:%d", path, number)
		left, value, ok := strings.Cut(line, "=")
		name := variableName(left)
		if !ok || name == "" {
			return nil, nil, fmt.Errorf("%s: write NAME=value, with an ASCII =", place)
		}
		quote := ""
		switch start := strings.TrimLeftFunc(value, unicode.IsSpace); {
		case strings.HasPrefix(start, "“"):
			return nil, nil, fmt.Errorf("%s: the value has Chinese quotation marks; use ASCII ones or none", place)
		case strings.HasPrefix(start, `"`), strings.HasPrefix(start, "'"):
			quote = start[:1]
			if value, rest, ok = cutQuoted(content[len(line)-len(start)+1:], quote); !ok {
				return nil, nil, fmt.Errorf("%s: the quote is not closed, or text follows it", place)
			}
			number += strings.Count(value, "\n")
		default:
			for _, comment := range []string{" #", "\t#", "\u3000#"} {
				value, _, _ = strings.Cut(value, comment)
			}
			value = strings.TrimSpace(value)
		}
		if quote == `"` {
			value = strings.ReplaceAll(value, `\"`, `"`) // other backslashes stay, for Windows paths
		}
		if quote != "'" {
			lacking := false
			if value = expand(value, lookup, func(string) { lacking = true }); lacking {
				warnings = append(warnings, place+": a ${…} names a variable that is not set; between single quotes it would be text")
			}
		}
		if size > maxFileBytes {
			return nil, nil, fmt.Errorf("%s: the variables expand to more than %d MiB", place, maxFileBytes>>20)
		}
		env.file[name], content = value, rest
	}
	return env.file, warnings, nil
}

// variableName is the name in what stands before the =, or is empty if there is none.
func variableName(text string) string {
	words := strings.Fields(text)
	if len(words) == 2 && (words[0] == "export" || strings.EqualFold(words[0], "set")) {
		words = words[1:]
	}
	if len(words) != 1 || nameLength(strings.NewReplacer(".", "_", "-", "_").Replace(words[0])) < len(words[0]) {
		return ""
	}
	return words[0]
}

// cutQuoted returns the value that starts text, and the lines after it. On one line a value may
// hold bare quotes. Over several it may not, or a forgotten quote would swallow other variables.
func cutQuoted(text, quote string) (value, rest string, ok bool) {
	bare := false
	for end := 0; ; end++ {
		i := strings.Index(text[end:], quote)
		if i < 0 || bare && strings.Contains(text[:end+i], "\n") {
			return "", "", false
		}
		end += i
		after, _, _ := strings.Cut(text[end+1:], "\n")
		remark := strings.TrimSpace(after)
		if remark == "" || remark[0] == '#' && (after[0] != '#' || !strings.Contains(after, quote)) {
			return text[:end], strings.TrimPrefix(text[end+1+len(after):], "\n"), true
		}
		bare = bare || !strings.HasSuffix(text[:end], `\`)
	}
}

// warnOfMisspeltVariables names those in .env that nearly match one of magpie's, and that
// nothing in files refers to. Others may be meant for another program.
func (l *loader) warnOfMisspeltVariables(files string) {
	var known []string
	walk(reflect.ValueOf(l.cfg).Elem(), "", func(s setting) {
		general, _, _ := strings.Cut(s.tag.Get("fill"), "@")
		known = append(append(known, general), strings.Split(s.tag.Get("env"), ",")...)
	})
	for _, name := range slices.Sorted(maps.Keys(l.cfg.env.file)) {
		if slices.Contains(known, name) {
			continue
		}
		near := slices.IndexFunc(known, func(k string) bool {
			return k != "" && len(name) <= len(k)+1 && levenshtein.ComputeDistance(strings.ToUpper(name), k) <= 1 && l.cfg.Getenv(k) == ""
		})
		if near >= 0 && !strings.Contains(files, name+"}") && !strings.Contains(files, "{"+name+":") && !strings.Contains(files, "$"+name) {
			l.warn("", "%s: %s is not used; did you mean %s?", l.cfg.EnvFile, name, known[near])
		}
	}
}
