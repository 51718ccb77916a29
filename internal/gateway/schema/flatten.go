package schema

import (
	"slices"
	"strings"
)

// flatten folds the root's alternatives into plain properties, since OpenAI and Anthropic refuse
// anyOf, oneOf and allOf there. The upstream still checks the exact rule.
func (m *mender) flatten(root *node) {
	var found []string
	for _, name := range []string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum"} {
		if root.get(name) != nil {
			found = append(found, name)
		}
	}
	if found == nil {
		return
	}
	f := folder{root: root, variants: object(), seen: map[*node]bool{}, spelled: map[[2]string]bool{}}
	required := f.fold(root, 0)
	properties := object()
	for name, variants := range f.variants.all {
		schema := variants.items[0]
		if len(variants.items) > 1 {
			schema = object()
			schema.set("anyOf", variants)
		}
		properties.set(name, schema)
	}
	root.set("properties", properties)
	root.set("required", keepIf(uniqueStrings(array(required...)), len(required) > 0))
	for _, name := range found {
		m.note("folded the root's %s into its properties", name)
		root.set(name, nil)
	}
}

type folder struct {
	root *node
	// variants holds, for each property, the different schemas that branches give it.
	variants *node
	spelled  map[[2]string]bool
	seen     map[*node]bool
}

// fold collects the properties of n and its branches, and returns those that it always requires.
func (f *folder) fold(n *node, depth int) []*node {
	if !n.is('{') || f.seen[n] || depth > MaxDepth {
		return nil
	}
	f.seen[n] = true
	for name, schema := range n.get("properties").all {
		if key := [2]string{name, string(schema.appendTo(nil))}; !f.spelled[key] {
			f.spelled[key] = true
			f.variants.set(name, array(append(f.variants.get(name).list(), schema)...))
		}
	}
	required := slices.Clone(n.get("required").list())
	// Only named definitions are sure to have been mended as schemas.
	if ref := n.get("$ref"); ref != nil && namesDefinition(ref.text) {
		required = append(required, f.fold(f.root.at(ref.text), depth+1)...)
	}
	for _, branch := range n.get("allOf").list() {
		required = append(required, f.fold(branch, depth+1)...)
	}
	for _, branches := range [][]*node{n.get("anyOf").list(), n.get("oneOf").list()} {
		count := map[string]int{}
		for _, branch := range branches {
			for _, name := range uniqueStrings(array(f.fold(branch, depth+1)...)).items {
				if count[name.text]++; count[name.text] == len(branches) {
					required = append(required, name)
				}
			}
		}
	}
	return required
}

func namesDefinition(ref string) bool {
	parts := strings.Split(ref, "/")
	return len(parts) == 3 && (parts[1] == "$defs" || parts[1] == "definitions")
}
