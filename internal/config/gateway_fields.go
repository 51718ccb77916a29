package config

import (
	"cmp"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v4"

	"magpie/internal/tool"
)

// entry reads the fields of one upstream. Each method takes the names that hosts give to one
// field, the preferred one first.
type entry struct {
	*loader
	key           string
	fields        []member
	known         []string // the names asked for so far
	lacksVariable bool
}

func (l *loader) entry(node *yaml.Node, key string) *entry {
	e := &entry{loader: l, key: key}
	if node != nil && node.Kind == yaml.MappingNode {
		e.fields = l.members(node, key)
	}
	return e
}

func (e *entry) at(name string) string { return join(e.key, name) }

func (e *entry) has(names ...string) bool {
	return slices.ContainsFunc(e.fields, func(m member) bool { return slices.Contains(names, m.name) })
}

// take returns the first of the fields that holds something, and its key.
func (e *entry) take(names ...string) (*yaml.Node, string) {
	e.known = append(e.known, names...)
	for _, name := range names {
		if i := slices.IndexFunc(e.fields, func(m member) bool { return m.name == name }); i >= 0 {
			e.place(e.at(name), e.fields[i].line)
			if node := e.resolve(e.fields[i].value, e.at(name)); node != nil && (node.Kind != yaml.ScalarNode || node.Value != "") {
				return node, e.at(name)
			}
		}
	}
	return nil, ""
}

func (e *entry) warnOfRest() {
	for _, m := range e.fields {
		if slices.Contains(e.known, m.name) {
			continue
		}
		e.place(e.at(m.name), m.line)
		hint := "not a setting of magpie"
		if i := slices.IndexFunc(e.known, func(name string) bool {
			return len(m.name) < 64 && levenshtein.ComputeDistance(strings.ToLower(m.name), strings.ToLower(name)) <= 1
		}); i >= 0 {
			hint = "did you mean " + e.known[i] + "?"
		}
		e.warn(e.at(m.name), "ignored: %s", hint)
	}
}

func (e *entry) section(name string) *entry {
	node, _ := e.take(name)
	return e.entry(node, e.at(name))
}

// plain decodes a field as the rest of the file would.
func plain[T any](e *entry, value T, names ...string) T {
	node, key := e.take(names...)
	e.decode(node, reflect.ValueOf(&value).Elem(), key)
	return value
}

func (e *entry) flag(name string, absent bool) bool    { return plain(e, absent, name) }
func (e *entry) number(names ...string) float64        { return plain(e, 0.0, names...) }
func (e *entry) seconds(names ...string) time.Duration { return plain(e, time.Duration(0), names...) }

func (e *entry) milliseconds(names ...string) time.Duration {
	ms := e.number(names...)
	if ms < 0 || ms > 1e12 {
		e.fail(e.at(names[0]), "must be a number of milliseconds")
	}
	return time.Duration(ms * float64(time.Millisecond))
}

func (e *entry) text(names ...string) string {
	node, key := e.take(names...)
	return strings.TrimSpace(e.scalar(node, key, true))
}

func (e *entry) scalar(node *yaml.Node, key string, bareVariables bool) string {
	if node = e.resolve(node, key); node == nil {
		return ""
	}
	if node.Kind != yaml.ScalarNode {
		e.fail(key, "must be a single value; put it in quotes if it starts with [ or {")
	}
	return e.expandAsHosts(node.Value, key, bareVariables)
}

// list joins all of the fields, each a list or comma-separated. It is nil if none is given.
func (e *entry) list(names ...string) []string {
	var all []string
	for _, name := range names {
		node, key := e.take(name)
		if node = e.structured(node, key); node == nil {
			continue
		}
		if all == nil {
			all = []string{}
		}
		if node.Kind != yaml.SequenceNode {
			all = append(all, tool.SplitList(e.scalar(node, key, false))...)
			continue
		}
		for _, item := range node.Content {
			all = append(all, strings.TrimSpace(e.scalar(item, key, false)))
		}
	}
	return all
}

// words reads arguments from a list, JSON text or a line as a shell would split it.
func (e *entry) words(names ...string) []string {
	node, key := e.take(names...)
	if node = e.structured(node, key); node == nil {
		return nil
	}
	items := node.Content
	switch node.Kind {
	case yaml.MappingNode:
		e.fail(key, "must be a list")
	case yaml.ScalarNode:
		words, closed := splitWords(node.Value)
		if !closed {
			e.fail(key, "a quote is not closed")
		}
		for _, word := range words {
			items = append(items, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: word})
		}
	}
	var args []string
	script := false
	for _, item := range items {
		arg := item.Value // an unquoted ~ is a folder here, not YAML's null
		if item.ShortTag() != "!!null" {
			arg = e.scalar(item, key, !script)
		}
		// The $NAME in a script belongs to the shell that runs it.
		args, script = append(args, arg), slices.Contains([]string{"-c", "-lc", "-e", "-Command"}, arg)
	}
	return args
}

// splitWords leaves alone a backslash that escapes nothing, as in a Windows path.
func splitWords(line string) (words []string, closed bool) {
	var word []rune
	var quote rune
	runes, started := []rune(line), false
	for i := 0; i < len(runes); i++ {
		switch r := runes[i]; {
		case r == '\\' && quote != '\'' && i+1 < len(runes) && (runes[i+1] == '"' || runes[i+1] == ' ' && quote == 0):
			i++
			word, started = append(word, runes[i]), true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote, started = r, true
		case quote != 0 || !unicode.IsSpace(r):
			word, started = append(word, r), true
		case started:
			words, word, started = append(words, string(word)), nil, false
		}
	}
	if started {
		words = append(words, string(word))
	}
	return words, quote == 0
}

// pairs reads a map, JSON text, or a list of name and value with separator between them.
func (e *entry) pairs(separator string, names ...string) map[string]string {
	node, key := e.take(names...)
	if node = e.structured(node, key); node == nil {
		return nil
	}
	pairs := map[string]string{}
	if node.Kind == yaml.MappingNode {
		for _, m := range e.members(node, key) {
			pairs[m.name] = e.scalar(m.value, key, true)
		}
		return pairs
	}
	items := node.Content
	if node.Kind == yaml.ScalarNode {
		items = []*yaml.Node{node}
	}
	for _, item := range items {
		name, value, ok := strings.Cut(e.scalar(item, key, true), separator)
		if !ok {
			e.fail(key, "must hold indented values, each written as name: value")
			return nil
		}
		pairs[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return pairs
}

// structured unwraps JSON that was given as text, as the forms of AstrBot's dashboard save it.
func (l *loader) structured(node *yaml.Node, key string) *yaml.Node {
	if node = l.resolve(node, key); node == nil || node.Kind != yaml.ScalarNode {
		return node
	}
	text := strings.TrimSpace(node.Value)
	if text == "" {
		return nil
	}
	if text[0] != '{' && text[0] != '[' {
		return node
	}
	parsed, err := parseJSON("its line", text)
	if err != nil {
		l.fail(key, "%v", err)
		return nil
	}
	setLine(parsed, node.Line)
	return parsed
}

func setLine(node *yaml.Node, line int) {
	node.Line = line
	for _, child := range node.Content {
		setLine(child, line)
	}
}

// expandAsHosts also takes other hosts' variables: Continue's ${{ secrets.NAME }}, VS Code's
// ${input:name} (from INPUT_NAME), ${workspaceFolder} and ${userHome}, and a bare $NAME that is set.
func (e *entry) expandAsHosts(text, key string, bare bool) string {
	lookup := func(name string) (string, bool) {
		switch name {
		case "userHome":
			return cmp.Or(e.cfg.Getenv("HOME"), e.cfg.Getenv("USERPROFILE")), true
		case "workspaceFolder":
			if folder := filepath.Base(e.cfg.Dir); folder == ".vscode" || folder == ".cursor" {
				return filepath.Dir(e.cfg.Dir), true
			}
			return e.cfg.Dir, true
		}
		return e.cfg.env.lookup(name)
	}
	parts := strings.Split(text, "$")
	for i := 1; i < len(parts); i++ {
		part := parts[i]
		if inner, after, ok := strings.Cut(part, "}}"); ok && strings.HasPrefix(part, "{{") {
			if name, ok := strings.CutPrefix(strings.TrimSpace(inner[2:]), "secrets."); ok {
				parts[i] = "{" + name + "}" + after
			}
		} else if inner, after, ok := strings.Cut(part, "}"); ok && strings.HasPrefix(part, "{input:") {
			parts[i] = "{" + strings.NewReplacer(":", "_", "-", "_", ".", "_").Replace(strings.ToUpper(inner[1:])) + "}" + after
		} else if n := nameLength(part); bare && n > 0 && (i == 1 || parts[i-1] != "") {
			if _, set := lookup(part[:n]); set {
				parts[i] = "{" + part[:n] + "}" + part[n:]
			}
		}
	}
	return expand(strings.Join(parts, "$"), lookup, func(name string) {
		e.lacksVariable = true
		e.warn(key, "the variable %s is not set", name)
	})
}
