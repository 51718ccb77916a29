package schema

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// node is a JSON value that keeps the order of its members and the spelling of its numbers.
// A nil node is an absent one.
type node struct {
	kind    jsontext.Kind // '{', '[', '"', '0', 't', 'f' or 'n'
	text    string        // of a string or a number
	items   []*node
	names   []string // may hold names that have since been removed
	members map[string]*node
}

func object() *node              { return &node{kind: '{', members: map[string]*node{}} }
func array(items ...*node) *node { return &node{kind: '[', items: items} }
func str(s string) *node         { return &node{kind: '"', text: s} }

func (n *node) is(kinds ...jsontext.Kind) bool { return n != nil && slices.Contains(kinds, n.kind) }

func (n *node) get(name string) *node {
	if n == nil {
		return nil
	}
	return n.members[name]
}

func (n *node) list() []*node {
	if n == nil {
		return nil
	}
	return n.items
}

// set adds or replaces a member, or removes it if value is nil.
func (n *node) set(name string, value *node) {
	if _, known := n.members[name]; !known {
		n.names = append(n.names, name)
	}
	n.members[name] = value
}

// all yields the members in order.
func (n *node) all(yield func(string, *node) bool) {
	if n == nil {
		return
	}
	for _, name := range n.names {
		if value := n.members[name]; value != nil && !yield(name, value) {
			return
		}
	}
}

// at follows a reference of the form #/a/b.
func (n *node) at(ref string) *node {
	pointer, local := strings.CutPrefix(ref, "#")
	pointer, err := url.PathUnescape(pointer)
	if !local || err != nil || !jsontext.Pointer(pointer).IsValid() {
		return nil
	}
	for name := range jsontext.Pointer(pointer).Tokens() {
		if i, err := strconv.Atoi(name); err == nil && 0 <= i && i < len(n.list()) {
			n = n.items[i]
		} else {
			n = n.get(name)
		}
	}
	return n
}

func parse(raw jsontext.Value) (*node, error) {
	return read(jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)))
}

func read(dec *jsontext.Decoder) (*node, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	if dec.StackDepth() > MaxDepth {
		return nil, fmt.Errorf("it is nested more than %d deep", MaxDepth)
	}
	n := &node{kind: token.Kind()}
	if !n.is('{', '[') {
		n.text = token.String()
		return n, nil
	}
	for kind := dec.PeekKind(); kind != '}' && kind != ']'; kind = dec.PeekKind() {
		item, err := read(dec)
		if err != nil {
			return nil, err
		}
		n.items = append(n.items, item)
	}
	if n.is('{') {
		n.members = make(map[string]*node, len(n.items)/2)
		for i := 0; i+1 < len(n.items); i += 2 {
			n.set(n.items[i].text, n.items[i+1])
		}
		n.items = nil
	}
	_, err = dec.ReadToken()
	return n, err
}

func (n *node) appendTo(out []byte) []byte {
	switch n.kind {
	case '"':
		out, _ = jsontext.AppendQuote(out, n.text) // bad UTF-8 was replaced on reading
		return out
	case '[':
		out = append(out, '[')
		for _, item := range n.items {
			out = append(item.appendTo(out), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	case '{':
		out = append(out, '{')
		for name, value := range n.all {
			out = append(value.appendTo(append(str(name).appendTo(out), ':')), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	}
	return append(out, n.text...)
}
