package edit

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"magpie/internal/tool"
)

// Map makes a mapping of names and values in turn, in that order. A value is a node or anything
// that YAML encodes. A nil one is left out.
func Map(pairs ...any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != nil {
			Put(node, pair[0].(string), Value(pair[1]))
		}
	}
	return node
}

// List makes a sequence.
func List(items ...*yaml.Node) *yaml.Node { return &yaml.Node{Kind: yaml.SequenceNode, Content: items} }

// Value makes a node of plain data.
func Value(v any) *yaml.Node {
	if node, ok := v.(*yaml.Node); ok {
		return node
	}
	node := &yaml.Node{}
	if err := node.Encode(v); err != nil {
		panic(err) // only a function or a channel cannot be encoded
	}
	return node
}

// Get follows a path of names and list indexes. It returns nil where there is nothing.
func Get(node *yaml.Node, path ...any) *yaml.Node {
	for _, step := range path {
		i := find(unalias(node), step)
		if i < 0 {
			return nil
		}
		node = unalias(node).Content[i]
	}
	return unalias(node)
}

// Text is the scalar at path, or "".
func Text(node *yaml.Node, path ...any) string {
	if node = Get(node, path...); node == nil || node.ShortTag() == "!!null" {
		return ""
	}
	return node.Value
}

// Items lists a sequence, and is nil for anything else.
func Items(node *yaml.Node) []*yaml.Node {
	if node == nil || node.Kind != yaml.SequenceNode {
		return nil
	}
	return node.Content
}

// Members yields the names and values of a mapping, and nothing for anything else.
func Members(node *yaml.Node) func(yield func(string, *yaml.Node) bool) {
	return func(yield func(string, *yaml.Node) bool) {
		for i := 0; node != nil && node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
			if !yield(node.Content[i].Value, unalias(node.Content[i+1])) {
				return
			}
		}
	}
}

// Put sets a member or item of node, or removes it if value is nil. An index past the end appends.
func Put(node *yaml.Node, step any, value *yaml.Node) {
	name, named := step.(string)
	switch i := find(node, step); {
	case i >= 0 && value != nil:
		node.Content[i] = value
	case i >= 0:
		node.Content = slices.Delete(node.Content, head(node, i), i+1)
	case value != nil && named:
		node.Content = append(node.Content, Value(name), value)
	case value != nil:
		node.Content = append(node.Content, value)
	}
}

// find is the index in node.Content of the value that step names, or -1.
// Of a name that is there twice it is the last, which is the one that hosts read.
func find(node *yaml.Node, step any) int {
	if index, ok := step.(int); ok && index < len(Items(node)) {
		return index
	}
	found := -1
	for i := 0; node != nil && node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == step {
			found = i + 1
		}
	}
	return found
}

// head is the index of the node with which the member whose value is at i begins.
func head(node *yaml.Node, i int) int {
	if node.Kind == yaml.MappingNode {
		return i - 1
	}
	return i
}

func unalias(node *yaml.Node) *yaml.Node {
	if node != nil && node.Alias != nil {
		return node.Alias
	}
	return node
}

// JSON encodes node compactly, keeping its order.
func JSON(node *yaml.Node) []byte {
	if node = unalias(node); node.Kind == yaml.ScalarNode {
		var value any = node.Value
		if tag := node.ShortTag(); tag == "!!int" || tag == "!!float" || tag == "!!bool" || tag == "!!null" {
			_ = node.Decode(&value) // the text will do if this fails
		}
		encoded, err := tool.Marshal(value)
		if err != nil {
			return []byte("null") // infinity
		}
		return encoded
	}
	brackets := "[]"
	if node.Kind == yaml.MappingNode {
		brackets = "{}"
	}
	out := []byte{brackets[0]}
	for i, child := range node.Content {
		isName := node.Kind == yaml.MappingNode && i%2 == 0
		if node.Kind == yaml.MappingNode && !isName {
			out = append(out, ':')
		} else if i > 0 {
			out = append(out, ',')
		}
		if isName {
			child = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: child.Value}
		}
		out = append(out, JSON(child)...)
	}
	return append(out, brackets[1])
}
