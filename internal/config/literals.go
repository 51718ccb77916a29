package config

import (
	"strings"

	"go.yaml.in/yaml/v4"
)

// TagLiterals gives the null, booleans and numbers of parsed JSON the tags that YAML's have.
// Without one a scalar counts as a string. It returns node.
func TagLiterals(node *yaml.Node) *yaml.Node {
	if node == nil {
		return nil
	}
	for _, child := range node.Content {
		TagLiterals(child)
	}
	switch {
	case node.Kind != yaml.ScalarNode || node.Tag != "":
	case node.Value == "null":
		node.Tag = "!!null"
	case node.Value == "true" || node.Value == "false":
		node.Tag = "!!bool"
	case strings.ContainsAny(node.Value, ".eE"):
		node.Tag = "!!float"
	default:
		node.Tag = "!!int"
	}
	return node
}
