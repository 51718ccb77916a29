package edit

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// YAML encodes node with the usual indentation.
func YAML(node *yaml.Node) (string, error) {
	out, err := yaml.Dump(clone(node), yaml.WithIndent(2), yaml.WithLineWidth(-1), yaml.WithCompactSeqIndent(false))
	return string(out), err
}

// clone keeps a tree from the encoder, which strips the tags of what it is given.
func clone(node *yaml.Node) *yaml.Node {
	if node == nil {
		return nil
	}
	copied := *node
	copied.Content = make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		copied.Content[i] = clone(child)
	}
	return &copied
}

// spliceYAML changes root, and rewrites the lines of the smallest member that holds the change.
func spliceYAML(text string, root *yaml.Node, path []any, value *yaml.Node) (string, *yaml.Node, error) {
	lines := slices.Collect(strings.Lines(text))
	if n := len(lines) - 1; n >= 0 && !strings.HasSuffix(lines[n], "\n") {
		lines[n] += "\n"
	}
	if len(path) == 0 {
		added, err := YAML(value)
		return strings.Join(lines, "") + added, value, err
	}
	// Walk down the indented collections. Anything in brackets is rewritten whole.
	holder, depth := root, 0
	for ; depth < len(path)-1 && indented(holder) && indented(holder.Content[find(holder, path[depth])]); depth++ {
		holder = holder.Content[find(holder, path[depth])]
	}
	for n := depth; n < len(path)-1; n++ {
		if parent := Get(root, path[:n]...); parent.Content[find(parent, path[n])].Alias != nil {
			return "", nil, errors.New("the value is an alias of another; make the change by hand")
		}
	}
	parent, step := Get(root, path[:len(path)-1]...), path[len(path)-1]
	if !indented(holder) {
		change(parent, step, value)
		root.HeadComment, root.FootComment = "", ""
		whole, err := YAML(root)
		end := len(lines)
		for end > root.Line && (strings.TrimSpace(lines[end-1]) == "" || lines[end-1][0] == '#') {
			end--
		}
		whole = lostComments(lines[root.Line-1:end], whole, 0) + whole
		return strings.Join(slices.Replace(lines, root.Line-1, end, whole), ""), root, err
	}

	column, i := startColumn(lines, holder), find(holder, path[depth])
	from, to := extent(lines, holder, i, column)
	lead := strings.Repeat(" ", column)
	if i < 0 && holder == root {
		from, to, lead = len(lines), len(lines), "\n"+lead // a new section goes below any closing comments
	} else if i >= 0 {
		lead = string([]rune(lines[from])[:column]) // it may hold the dash of a list item
	}
	// Comments below a value, such as settings that are commented out, stay there.
	for value != nil && to > from+1 && onlyComment(lines[to-1]) && !strings.Contains(holder.Content[i].Value, "\n") {
		to--
	}
	change(parent, step, value)
	var member []string
	if value != nil || parent != holder {
		if i < 0 {
			i = len(holder.Content) - 1
		}
		// The comments around the member are not among the lines that are replaced.
		first, last := holder.Content[head(holder, i)], holder.Content[i]
		first.HeadComment, first.FootComment, last.FootComment = "", "", ""
		if first != last && indented(last) && first.LineComment == "" {
			first.LineComment, last.LineComment = last.LineComment, ""
		}
		rendered, err := YAML(&yaml.Node{Kind: holder.Kind, Content: holder.Content[head(holder, i) : i+1]})
		if err != nil {
			return "", nil, err
		}
		if value != nil {
			member = append(member, lostComments(lines[from:to], rendered, column))
		}
		for line := range strings.Lines(rendered) {
			member, lead = append(member, lead+line), strings.Repeat(" ", column)
		}
	}
	return strings.Join(slices.Replace(lines, from, to, member...), ""), root, nil
}

func change(parent *yaml.Node, step any, value *yaml.Node) {
	if old := Get(parent, step); old != nil && value != nil {
		value.LineComment = old.LineComment
	}
	if len(parent.Content) == 0 {
		parent.Style = 0 // {} and [] were only placeholders
	}
	Put(parent, step, value)
}

func indented(node *yaml.Node) bool { return len(node.Content) > 0 && node.Style&yaml.FlowStyle == 0 }

// startColumn is where the members of holder begin: at their names, or at their dashes.
func startColumn(lines []string, holder *yaml.Node) int {
	if holder.Kind == yaml.MappingNode {
		return holder.Content[0].Column - 1
	}
	return indentOf(lines[dashLine(lines, holder.Content[0])])
}

func dashLine(lines []string, item *yaml.Node) int {
	n := item.Line - 1
	for n > 0 && !strings.HasPrefix(strings.TrimSpace(lines[n]), "-") {
		n--
	}
	return n
}

// extent gives the lines of the member whose value is at i or, if i is negative, the empty
// range after the last member.
func extent(lines []string, holder *yaml.Node, i, column int) (from, to int) {
	if i < 0 {
		_, to = extent(lines, holder, len(holder.Content)-1, column)
		return to, to
	}
	if from = holder.Content[head(holder, i)].Line - 1; holder.Kind == yaml.SequenceNode {
		from = dashLine(lines, holder.Content[i])
	}
	to = from + 1
	for n := to; n < len(lines); n++ {
		content, indent := strings.TrimSpace(lines[n]), indentOf(lines[n])
		// A mapping's list may stand level with its name, and so may a closing bracket.
		level := indent == column && (holder.Kind == yaml.MappingNode && (content == "-" || strings.HasPrefix(content, "- ")) ||
			strings.HasPrefix(content, "]") || strings.HasPrefix(content, "}"))
		switch {
		case content != "" && indent > column, level:
			to = n + 1
		case content != "" && content[0] != '#':
			return from, to
		}
	}
	return from, to
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
