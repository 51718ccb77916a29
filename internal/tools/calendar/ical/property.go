package ical

import (
	"slices"
	"strings"
	"unicode"
)

// property is one unfolded line: NAME;PARAM=x:value.
type property struct {
	name, params, value string
}

func parseProperty(line string) property {
	nameEnd := 0
	for nameEnd < len(line) && line[nameEnd] != ':' && line[nameEnd] != ';' {
		nameEnd++
	}
	colon := nameEnd + indexUnquoted(line[nameEnd:], ':')
	if colon == len(line) {
		return property{}
	}
	return property{strings.ToUpper(line[:nameEnd]), line[nameEnd:colon], line[colon+1:]}
}

// indexUnquoted finds c outside double quotes, and gives len(s) if there is none.
func indexUnquoted(s string, c byte) int {
	quoted := false
	for i := range len(s) {
		if s[i] == '"' {
			quoted = !quoted
		} else if s[i] == c && !quoted {
			return i
		}
	}
	return len(s)
}

func (p property) param(name string) string {
	for rest := p.params; rest != ""; {
		end := 1 + indexUnquoted(rest[1:], ';')
		if key, value, _ := strings.Cut(rest[1:end], "="); strings.EqualFold(key, name) {
			return strings.Trim(value, `" `)
		}
		rest = rest[end:]
	}
	return ""
}

// word is a value whose case and surrounding space mean nothing.
func (p property) word() string { return strings.ToUpper(strings.TrimSpace(p.value)) }

func (p property) text() string { return strings.TrimSpace(unescape(p.value)) }

func unescape(s string) string {
	if !strings.Contains(s, `\`) {
		return s
	}
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '\\' && i+1 < len(s) {
			switch next := s[i+1]; next {
			case 'n', 'N':
				c, i = '\n', i+1
			case '\\', ';', ',', ':', '"':
				c, i = next, i+1
			}
		}
		out = append(out, c)
	}
	return string(out)
}

func escape(s string) string {
	var out strings.Builder
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		switch {
		case r == '\n' || r == '\r':
			out.WriteString(`\n`)
		case r == '\\' || r == ';' || r == ',':
			out.WriteString(`\` + string(r))
		case r == '\t' || !unicode.IsControl(r):
			out.WriteRune(r)
		}
	}
	return out.String()
}

// block is a run of lines that is being written.
type block []line

type line struct {
	text string
	raw  []byte // the original bytes of a line that is kept
	name string // the property's name, or empty inside an alarm and for BEGIN and END
}

func newBlock(texts ...string) block {
	b := make(block, len(texts))
	for i, text := range texts {
		b[i].text = text
	}
	return b
}

// add puts a property after the component's last one, ahead of its alarms.
func (b *block) add(text string) {
	at := 1
	for at < len(*b)-1 && parseProperty((*b)[at].text).name != "BEGIN" {
		at++
	}
	*b = slices.Insert(*b, at, line{text: text, name: parseProperty(text).name})
}

// set replaces the properties of the same name as text, in the place of the first.
func (b *block) set(text string) {
	name := parseProperty(text).name
	at := slices.IndexFunc(*b, func(l line) bool { return l.name == name })
	if at < 0 {
		b.add(text)
		return
	}
	first := (*b)[at]
	if first.text != text {
		first = line{text: text, name: name}
	}
	b.remove(name)
	*b = slices.Insert(*b, at, first)
}

func (b *block) remove(names ...string) {
	*b = slices.DeleteFunc(*b, func(l line) bool { return slices.Contains(names, l.name) })
}

func (b block) get(name string) property {
	if at := slices.IndexFunc(b, func(l line) bool { return l.name == name }); at >= 0 {
		return parseProperty(b[at].text)
	}
	return property{}
}

func (b block) has(name string) bool { return b.get(name).word() != "" }

// setText sets a property, or removes it for empty text, and drops the copies that this outdates.
func (b *block) setText(name string, value *string, copies ...string) {
	switch {
	case value == nil || b.get(name).text() == *value:
	case *value == "":
		b.remove(append(copies, name)...)
	default:
		b.remove(copies...)
		b.set(name + ":" + escape(*value))
	}
}
