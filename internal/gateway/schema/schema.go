// Package schema mends the JSON Schemas of upstream tools. One schema that is not valid under
// draft 2020-12 makes AstrBot drop a whole server, and one that a model API dislikes fails every
// request, so each is either made acceptable or refused with a reason. A sound schema is
// returned byte for byte, and a repair never narrows what the upstream accepts.
package schema

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Limits on one schema.
const (
	MaxBytes = 1 << 20
	MaxDepth = 100
)

const maxNotes = 10

// Input returns a tool's inputSchema, mended if need be, with a note on each kind of repair.
// An error is the reason to drop the tool.
func Input(raw jsontext.Value) (mended jsontext.Value, notes []string, err error) {
	mended, notes, err = mend(raw, true)
	if err != nil {
		return nil, nil, fmt.Errorf("its input schema is unusable: %w", err)
	}
	return mended, notes, nil
}

// Output returns a tool's outputSchema, or nil if the tool is better listed without one: clients
// refuse a list that holds an unsound one, and would hold results to a mended one.
func Output(raw jsontext.Value) jsontext.Value {
	mended, notes, err := mend(raw, false)
	if err != nil || len(notes) > 0 {
		return nil
	}
	return mended
}

// mender gathers what is learnt while walking one schema.
type mender struct {
	// forModels adds the demands of model APIs to those of the draft.
	forModels bool
	notes     []string
	referring []*node
	anchors   map[string]bool
}

func (m *mender) note(format string, args ...any) {
	if len(m.notes) == maxNotes {
		return
	}
	if note := fmt.Sprintf(format, args...); !slices.Contains(m.notes, note) {
		m.notes = append(m.notes, note)
	}
}

func mend(raw jsontext.Value, forModels bool) (jsontext.Value, []string, error) {
	if len(raw) > MaxBytes {
		return nil, nil, fmt.Errorf("it has %d bytes, and the limit is %d", len(raw), MaxBytes)
	}
	m := mender{forModels: forModels, anchors: map[string]bool{}}
	root, err := m.root(raw)
	if err != nil {
		return nil, nil, err
	}
	m.schema(root)
	if err := m.requireObject(root); err != nil {
		return nil, nil, err
	}
	if forModels {
		m.flatten(root)
		if root.get("properties") == nil {
			m.note("added empty properties, which OpenAI requires")
			root.set("properties", object())
		}
		m.complete(root)
	}
	m.dropDanglingRefs(root)
	if len(m.notes) == 0 {
		return raw, nil, nil
	}
	mended := root.appendTo(nil)
	_, err = parse(mended) // a repair may have added a level
	return mended, m.notes, err
}

func (m *mender) root(raw jsontext.Value) (*node, error) {
	if len(raw) == 0 {
		return object(), nil
	}
	root, err := parse(raw)
	if err == nil && root.is('"') {
		m.note("unwrapped a schema that was sent as a string")
		root, err = parse([]byte(root.text))
	}
	switch {
	case err != nil:
		return nil, err
	case root.is('n', 't'), root.is('[') && len(root.items) == 0:
		return object(), nil
	case !root.is('{'):
		return nil, errors.New("it is not a JSON object")
	case !raw.IsValid():
		m.note("removed repeated keys or broken characters")
	}
	return root, nil
}

func (m *mender) requireObject(root *node) error {
	kind := root.get("type")
	isObject := func(n *node) bool { return n.text == "object" }
	if kind != nil && !isObject(kind) && !slices.ContainsFunc(kind.items, isObject) {
		return fmt.Errorf("its type is %s, but arguments are an object", kind.appendTo(nil))
	}
	if kind == nil || !isObject(kind) {
		m.note("made the root an object")
		root.set("type", str("object"))
	}
	return nil
}

// dropDanglingRefs removes references that lead nowhere, or out of the schema: a client that
// followed one would fetch whatever address the upstream chose.
func (m *mender) dropDanglingRefs(root *node) {
	for _, n := range m.referring {
		ref := n.get("$ref")
		if ref == nil || root.at(ref.text).is('{', 't', 'f') {
			continue
		}
		if anchor, local := strings.CutPrefix(ref.text, "#"); !local || !m.anchors[anchor] {
			m.note("removed the reference %.60q, which leads nowhere in the schema", ref.text)
			n.set("$ref", nil)
		}
	}
}
