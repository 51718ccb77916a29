package edit

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v4"
)

// spliceJSON sets the last step of path, whose other steps exist.
func spliceJSON(tree *hujson.Value, path []any, value *yaml.Node) (string, error) {
	var above jsontext.Pointer
	for _, step := range path[:len(path)-1] {
		above = above.AppendToken(fmt.Sprint(step))
	}
	name := fmt.Sprint(path[len(path)-1])
	target := string(above.AppendToken(name))
	if value == nil {
		err := tree.Patch(JSON(List(Map("op", "remove", "path", target))))
		return tree.String(), err
	}

	unit := indentUnit(tree)
	indent := strings.Repeat(unit, len(path))
	rendered := jsontext.Value(JSON(value))
	if err := rendered.Indent(jsontext.WithIndentPrefix(indent), jsontext.WithIndent(unit)); err != nil {
		return "", err
	}
	added, err := hujson.Parse(rendered)
	if err != nil {
		return "", err
	}
	if old := tree.Find(target); old != nil {
		old.Value = added.Value
		return tree.String(), nil
	}
	// A comment after the last member stays with it, ahead of the new one.
	open := func(closing *hujson.Extra) hujson.Extra {
		before := slices.Concat(bytes.TrimRight(*closing, " \t\n"), []byte("\n"+indent))
		*closing = hujson.Extra("\n" + strings.TrimSuffix(indent, unit))
		return before
	}
	switch parent := tree.Find(string(above)).Value.(type) {
	case *hujson.Object:
		added.BeforeExtra = hujson.Extra(" ")
		key := hujson.Value{BeforeExtra: open(&parent.AfterExtra), Value: hujson.String(name)}
		parent.Members = append(parent.Members, hujson.ObjectMember{Name: key, Value: added})
	case *hujson.Array:
		added.BeforeExtra = open(&parent.AfterExtra)
		parent.Elements = append(parent.Elements, added)
	}
	return tree.String(), nil
}

// indentUnit is the indentation of the file's first member.
func indentUnit(tree *hujson.Value) string {
	var unit string
	if root, ok := tree.Value.(*hujson.Object); ok && len(root.Members) > 0 {
		before := string(root.Members[0].Name.BeforeExtra)
		unit = before[len(strings.TrimRight(before, " \t")):]
	}
	return cmp.Or(unit, "  ")
}
