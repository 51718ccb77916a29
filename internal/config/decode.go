package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v4"

	"magpie/internal/secret"
)

// maxNodes stops aliases that multiply a small file into a huge one, or refer to themselves.
const maxNodes = 200_000

// decoder is a setting with shapes of its own, such as mcpServers.
type decoder interface {
	decode(l *loader, node *yaml.Node, key string)
}

// member is one entry of a mapping.
type member struct {
	name  string
	line  int
	value *yaml.Node
	// comment is the one that ends its line.
	comment string
}

// decode stores node in value, whose key is given. An empty node leaves the default.
func (l *loader) decode(node *yaml.Node, value reflect.Value, key string) {
	l.decodeSetting(node, setting{key: key, value: value})
}

func (l *loader) decodeSetting(node *yaml.Node, s setting) {
	if node = l.resolve(node, s.key); node == nil {
		return
	}
	typ := s.value.Type()
	if custom, ok := reflect.TypeAssert[decoder](s.value.Addr()); ok {
		l.place(s.key, node.Line)
		custom.decode(l, node, s.key)
		return
	}
	if node.Kind == yaml.ScalarNode {
		l.decodeScalar(node, s)
		return
	}
	l.place(s.key, node.Line)
	switch {
	case typ.Kind() == reflect.Interface:
		free := reflect.New(reflect.TypeFor[[]any]()).Elem()
		if node.Kind == yaml.MappingNode {
			free = reflect.New(reflect.TypeFor[map[string]any]()).Elem()
		}
		l.decode(node, free, s.key)
		s.value.Set(free)
	case node.Kind == yaml.MappingNode && typ.Kind() == reflect.Struct:
		l.decodeSection(l.members(node, s.key), s.value, s.key)
	case node.Kind == yaml.MappingNode && typ.Kind() == reflect.Map:
		s.value.Set(reflect.MakeMap(typ))
		for _, m := range l.members(node, s.key) {
			l.place(join(s.key, m.name), m.line)
			s.value.SetMapIndex(reflect.ValueOf(m.name), l.element(m.value, s, join(s.key, m.name)))
		}
	case node.Kind == yaml.SequenceNode && typ.Kind() == reflect.Slice:
		s.value.Set(reflect.MakeSlice(typ, 0, len(node.Content)))
		for _, item := range node.Content {
			// YAML reads [a，b] as one item, which would then match nothing. A program's arguments may be any text.
			if s.name() != "" && s.name() != "args" && item.Style == 0 && strings.ContainsAny(item.Value, "，、") {
				l.fail(s.key, "has a Chinese comma; put an ASCII one between items")
			} else if item.ShortTag() != "!!null" {
				s.value.Set(reflect.Append(s.value, l.element(item, s, s.key)))
			}
		}
	case typ.Kind() == reflect.Struct || typ.Kind() == reflect.Map:
		l.fail(s.key, "must hold settings written as name: value, not a list")
	case typ.Kind() == reflect.Slice:
		l.fail(s.key, "must be a list")
	default:
		l.fail(s.key, "must be a single value; put it in quotes if it starts with [ or {")
	}
}

// element decodes one item of the map or slice s.
func (l *loader) element(node *yaml.Node, s setting, key string) reflect.Value {
	s.key, s.value = key, reflect.New(s.value.Type().Elem()).Elem()
	if s.isSection() {
		l.setDefaults(s.value)
	}
	l.decodeSetting(node, s)
	return s.value
}

func (l *loader) decodeScalar(node *yaml.Node, s setting) {
	if s.value.Kind() == reflect.Interface && node.ShortTag() != "!!str" {
		_ = node.Decode(s.value.Addr().Interface()) // a plain number or boolean cannot fail
		return
	}
	wasGiven := l.given(s.key)
	l.place(s.key, node.Line)
	text := l.expand(node.Value, s.key)
	// An unset variable leaves the default, and so does "" where it is no value.
	if text == "" && (node.Value != "" || s.value.Kind() != reflect.String && s.value.Kind() != reflect.Slice) {
		if !wasGiven {
			delete(l.origin, s.key)
		}
		return
	}
	l.set(s, text, l.cfg.Dir)
}

func (l *loader) decodeSection(members []member, section reflect.Value, key string) {
	settings := settingsOf(section, key)
	// ByteBuddy keeps mcpServers in a file with a name and a schema, among sections of its own.
	foreign := key == "" && slices.ContainsFunc(members, func(m member) bool { return m.name == "mcpServers" }) &&
		slices.ContainsFunc(members, func(m member) bool {
			return m.name == "schema" || m.name == "name" || m.name == "mcpServers" && m.value.Kind == yaml.SequenceNode
		})
	for _, m := range members {
		if i := slices.IndexFunc(settings, func(s setting) bool { return s.name() == m.name }); i >= 0 {
			l.decodeSetting(m.value, settings[i])
			if settings[i].value.Type() == reflect.TypeFor[secret.String]() && m.value.Value == "" && isOneWord(m.comment) {
				l.place(settings[i].key, m.line)
				l.warn(settings[i].key, "is empty, since # starts a comment; put a value that starts with # in quotes")
			}
			continue
		}
		unknown := join(key, m.name)
		l.place(unknown, m.line)
		if near, distance := nearest(m.name, settings); foreign && (distance > 1 || m.name == near+"s") {
			l.warn(unknown, "ignored: not a setting of magpie")
		} else {
			l.fail(unknown, "unknown setting; did you mean %s?", l.suggest(m.name, near, distance))
		}
	}
}

// isOneWord tells #Abc123, which may be a password, from a remark.
func isOneWord(comment string) bool {
	return len(comment) > 1 && !strings.ContainsFunc(comment, func(r rune) bool { return r <= ' ' || r > '~' })
}

func nearest(name string, settings []setting) (key string, distance int) {
	name = name[:min(len(name), 64)]
	for _, s := range settings {
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(s.name())); key == "" || d < distance {
			key, distance = s.key, d
		}
	}
	return key, distance
}

// suggest prefers a setting of the very name elsewhere to a poor match here: the line
// is then likely indented wrongly.
func (l *loader) suggest(name, near string, distance int) string {
	sections := []setting{{value: reflect.ValueOf(l.cfg).Elem()}}
	for i := 0; i < len(sections) && distance > 2; i++ {
		for _, s := range settingsOf(sections[i].value, sections[i].key) {
			if s.name() == name {
				return s.key
			}
			if s.isSection() {
				sections = append(sections, s)
			}
		}
	}
	return near
}

// members lists the entries of a mapping, with those of YAML's "<<" merged in.
func (l *loader) members(node *yaml.Node, key string) []member {
	var own, merged []member
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		name, value := pair[0], pair[1]
		if name.ShortTag() == "!!merge" {
			sources := []*yaml.Node{value}
			if value.Kind == yaml.SequenceNode {
				sources = value.Content
			}
			for _, source := range sources {
				if source = l.resolve(source, key); source != nil && source.Kind == yaml.MappingNode {
					merged = append(merged, l.members(source, key)...)
				}
			}
			continue
		}
		if first, twice := seen[name.Value]; twice {
			l.place(join(key, name.Value), name.Line)
			l.fail(join(key, name.Value), "already set on line %d; keep one of the two", first)
			continue
		}
		seen[name.Value] = name.Line
		own = append(own, member{name.Value, name.Line, value, cmp.Or(value.LineComment, name.LineComment)})
	}
	for _, m := range merged {
		if _, set := seen[m.name]; !set {
			seen[m.name] = m.line
			own = append(own, m)
		}
	}
	return own
}

// resolve follows an alias. It returns nil for a node that holds nothing usable.
func (l *loader) resolve(node *yaml.Node, key string) *yaml.Node {
	if node == nil {
		return nil
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if l.nodes++; l.nodes >= maxNodes {
		if l.nodes == maxNodes {
			l.fail("", "%s: more than %d values once its aliases are expanded", l.cfg.File, maxNodes)
		}
		return nil
	}
	// YAML takes an unquoted !word as a tag and &word as an anchor, and would drop both.
	tag := node.ShortTag()
	if !strings.HasPrefix(tag, "!!") || tag == "!!null" && node.Anchor != "" {
		l.place(key, node.Line)
		l.fail(key, "a value that starts with ! or & must be in quotes")
		return nil
	}
	if tag == "!!null" {
		return nil
	}
	return node
}

func (l *loader) place(key string, line int) {
	l.origin[key] = fmt.Sprintf("%s:%d", l.cfg.File, line)
}

// expand replaces the variables in a value of the file.
func (l *loader) expand(text, key string) string {
	return expand(text, l.cfg.env.lookup, func(name string) { l.warn(key, "the variable %s is not set", name) })
}
