package edit

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v4"

	"magpie/internal/config"
)

// Document is the text of a YAML file, or of JSON that may have comments.
type Document struct {
	Name string
	Text string
}

// Root parses the document. It is nil for one that holds nothing.
func (d *Document) Root() (*yaml.Node, error) { return config.Parse(d.Name, d.Text) }

// Set puts value at a path of names and list indexes, making what is missing on the way.
// A nil value removes what is there. What the old and the new value share is not touched.
func (d *Document) Set(value *yaml.Node, path ...any) error {
	if strings.TrimSpace(d.Text) == "" && filepath.Ext(d.Name) == ".json" {
		d.Text = "{}\n"
	}
	root, err := d.Root()
	if err != nil || value == nil && Get(root, path...) == nil {
		return err
	}
	if old := Get(root, path...); value != nil && old != nil && (bytes.Equal(JSON(old), JSON(value)) || d.setEach(old, value, path)) {
		return nil
	}
	// Cut the path at the first step that is missing, so that only one member changes.
	for n := range path {
		parent := Get(root, path[:n]...)
		if parent == nil || parent.ShortTag() == "!!null" {
			value, path = nest(value, path[n:]), path[:n]
			break
		}
		if _, named := path[n].(string); named && parent.Kind != yaml.MappingNode || !named && parent.Kind != yaml.SequenceNode {
			return fmt.Errorf("%s:%d: this does not have the usual shape; make the change by hand", d.Name, parent.Line)
		}
		if i := find(parent, path[n]); i > 0 && parent.Kind == yaml.MappingNode && find(&yaml.Node{Kind: parent.Kind, Content: parent.Content[:i-1]}, path[n]) > 0 {
			return fmt.Errorf("%s:%d: %q is there twice, so the first is ignored; join the two", d.Name, parent.Content[i-1].Line, path[n])
		}
	}
	edited := Document{Name: d.Name}
	if tree, notJSON := hujson.Parse([]byte(d.Text)); notJSON == nil && len(path) > 0 && root.Kind == yaml.MappingNode {
		edited.Text, err = spliceJSON(&tree, path, value)
	} else {
		edited.Text, root, err = spliceYAML(d.Text, root, path, value)
		if got, broken := edited.Root(); err == nil && (broken != nil || !same(got, root)) {
			err = fmt.Errorf("%s: its layout or its anchors keep this change from being made safely; make it by hand", d.Name)
		}
	}
	if err == nil {
		*d = edited
	}
	return err
}

// setEach turns one collection into another member by member, so that the comments among them stay.
// It reports whether that could be done.
func (d *Document) setEach(old, value *yaml.Node, path []any) bool {
	edited, ok := *d, old.Kind == value.Kind && len(old.Content) > 0 && len(value.Content) > 0
	set := func(step any, member *yaml.Node) {
		ok = ok && edited.Set(clone(member), append(slices.Clone(path), step)...) == nil
	}
	for name, member := range Members(value) {
		set(name, member)
	}
	for name := range Members(old) {
		if Get(value, name) == nil {
			set(name, nil)
		}
	}
	for i, item := range Items(value) {
		set(i, item)
	}
	for i := len(Items(old)) - 1; i >= len(Items(value)); i-- {
		set(i, nil)
	}
	if ok {
		*d = edited
	}
	return ok
}

func nest(value *yaml.Node, path []any) *yaml.Node {
	for _, step := range slices.Backward(path) {
		if name, named := step.(string); named {
			value = Map(name, value)
		} else {
			value = List(value)
		}
	}
	return value
}

// same compares without following aliases. An emptied collection reads back as nothing.
func same(a, b *yaml.Node) bool {
	empty := func(n *yaml.Node) bool {
		return n == nil || n.ShortTag() == "!!null" || len(n.Content) == 0 && (n.Kind == yaml.MappingNode || n.Kind == yaml.SequenceNode)
	}
	if empty(a) || empty(b) {
		return empty(a) && empty(b)
	}
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, same)
}
