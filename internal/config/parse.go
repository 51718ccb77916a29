package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v4"
)

// maxDepth bounds the nesting of a file. Real ones stay below ten.
const maxDepth = 100

// ReadFile parses a YAML file, or JSON that may have comments and trailing commas.
// The node is nil for a file that holds nothing.
func ReadFile(path string) (*yaml.Node, error) {
	content, err := readText(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, content)
}

// Parse is [ReadFile] for content that is at hand. Its errors start with name and quote no
// content, since any line may hold a secret.
func Parse(name, content string) (*yaml.Node, error) {
	start := strings.TrimSpace(content)
	if !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "//") && !strings.HasPrefix(start, "/*") {
		return parseYAML(name, content)
	}
	node, err := parseJSON(name, content)
	if ext := filepath.Ext(name); err != nil && (ext == ".yaml" || ext == ".yml") {
		return parseYAML(name, content) // YAML's own {a: b}
	}
	return node, err
}

func parseYAML(name, content string) (*yaml.Node, error) {
	var root *yaml.Node
	for dec := yaml.NewDecoder(strings.NewReader(content)); ; {
		var document yaml.Node
		err := dec.Decode(&document)
		if errors.Is(err, io.EOF) {
			return root, nil
		}
		if err != nil {
			return nil, yamlError(name, content, err)
		}
		if len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null" {
			continue
		}
		if root != nil {
			return nil, fmt.Errorf("%s:%d: settings after --- would be ignored; remove that line", name, document.Line)
		}
		root = document.Content[0]
		if tooDeep(root, 0) {
			return nil, fmt.Errorf("%s: nested more than %d deep, or an alias contains itself", name, maxDepth)
		}
	}
}

// tooDeep also finds an alias inside its own anchor, which would nest without end.
func tooDeep(node *yaml.Node, depth int, open ...*yaml.Node) bool {
	if node.Anchor != "" {
		open = append(open, node)
	}
	return depth > maxDepth || node.Alias != nil && slices.Contains(open, node.Alias) ||
		slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return tooDeep(child, depth+1, open...) })
}

func yamlError(name, content string, err error) error {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return fmt.Errorf("%s: not valid YAML", name)
	}
	message := load.Message
	if strings.Contains(message, "anchor") {
		message = "a value that starts with * or & must be in quotes"
	}
	line := load.Mark.Line
	if load.ContextMark.Line > 0 && strings.Contains(message, "expected ':'") {
		line = load.ContextMark.Line
	}
	return fmt.Errorf("%s:%d: %s%s", name, line, message, cmp.Or(typingHint(content, line), syntaxHint(message)))
}

// syntaxHint says what most often lies behind one of the YAML parser's messages.
func syntaxHint(message string) string {
	for _, hint := range [][2]string{
		{"cannot start any token", "put a value that starts with @, % or ` in quotes"},
		{"alphabetic or numeric", "put a value that starts with * or & in quotes"},
		{"mapping values", `check the indentation, and put a value that contains ": " or ends in ":" in quotes`},
		{"expected ':'", "write name: value, with a space after the colon"},
		{"expected key", "check the indentation and the quotes"},
		{"escape", "a backslash is an escape between double quotes; use single ones"},
	} {
		if strings.Contains(message, hint[0]) {
			return " (" + hint[1] + ")"
		}
	}
	return ""
}

// typingHint names a slip of the keyboard at line, or just before it, that looks right on screen.
func typingHint(content string, line int) string {
	lines := strings.Split(content, "\n")
	for n := min(line, len(lines)); n >= max(line-1, 1); n-- {
		text := lines[n-1]
		indent := text[:len(text)-len(strings.TrimLeft(text, " \t\u3000\u00a0"))]
		switch {
		case strings.HasPrefix(strings.TrimSpace(text), "#"):
		case strings.HasPrefix(text, "```"):
			return fmt.Sprintf(" (line %d is a Markdown fence; remove it)", n)
		case strings.Trim(indent, " ") != "":
			return fmt.Sprintf(" (line %d is indented with a tab or a wide space; use plain spaces)", n)
		case strings.ContainsAny(text, "\u3000\u00a0"):
			return fmt.Sprintf(" (line %d has a no-break or wide space; type it again as a plain one)", n)
		case strings.ContainsAny(text, "：，“”"):
			return fmt.Sprintf(" (line %d has Chinese punctuation; the syntax needs ASCII : , and \")", n)
		case strings.Contains(text, `:\`):
			return fmt.Sprintf(" (line %d has a Windows path; write it with /)", n)
		}
	}
	return ""
}

func parseJSON(name, content string) (*yaml.Node, error) {
	if jsonTooDeep(content) {
		return nil, fmt.Errorf("%s: nested more than %d deep", name, maxDepth)
	}
	value, err := hujson.Parse([]byte(content))
	if err != nil {
		var line int
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d", &line) // the rest of its message quotes the content
		return nil, fmt.Errorf("%s:%d: not valid JSON; look for a missing comma, quote or bracket%s", name, line, typingHint(content, line))
	}
	line, offset := 1, 0
	return fromJSON(value, func(to int) int {
		line, offset = line+strings.Count(content[offset:to], "\n"), to
		return line
	}), nil
}

// jsonTooDeep must run before hujson, which recurses until memory runs out.
func jsonTooDeep(content string) bool {
	for depth := 0; content != ""; {
		rest := content[1:]
		switch c := content[0]; {
		case c == '[' || c == '{':
			if depth++; depth > maxDepth {
				return true
			}
		case c == ']' || c == '}':
			depth--
		case c == '"':
			end := 0
			for ; end < len(rest) && rest[end] != '"'; end++ {
				if rest[end] == '\\' {
					end++
				}
			}
			rest = rest[min(end+1, len(rest)):]
		case strings.HasPrefix(content, "//"):
			_, rest, _ = strings.Cut(rest, "\n")
		case strings.HasPrefix(content, "/*"):
			_, rest, _ = strings.Cut(rest[1:], "*/")
		}
		content = rest
	}
	return false
}

// fromJSON converts JSON to the same tree as YAML. It calls lineAt with rising offsets.
func fromJSON(value hujson.Value, lineAt func(offset int) int) *yaml.Node {
	node := &yaml.Node{Line: lineAt(value.StartOffset)}
	switch v := value.Value.(type) {
	case *hujson.Object:
		node.Kind = yaml.MappingNode
		for _, m := range v.Members {
			node.Content = append(node.Content, fromJSON(m.Name, lineAt), fromJSON(m.Value, lineAt))
		}
	case *hujson.Array:
		node.Kind = yaml.SequenceNode
		for _, item := range v.Elements {
			node.Content = append(node.Content, fromJSON(item, lineAt))
		}
	case hujson.Literal:
		node.Kind, node.Value, node.Tag = yaml.ScalarNode, v.String(), tagOf(v)
	}
	return node
}

// tagOf gives a literal the tag that YAML would. Without one it would count as a string.
func tagOf(literal hujson.Literal) string {
	switch kind := literal.Kind(); {
	case kind == '"':
		return "!!str"
	case kind == 'n':
		return "!!null"
	case kind != '0':
		return "!!bool"
	case bytes.ContainsAny(literal, ".eE"):
		return "!!float"
	}
	return "!!int"
}
