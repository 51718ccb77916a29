package config

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"magpie/internal/secret"
	"magpie/internal/tool"
)

// setting is one tagged field of a section.
type setting struct {
	key     string // dotted, from the top of the file
	tag     reflect.StructTag
	value   reflect.Value
	section reflect.Value
}

func (s setting) name() string    { return s.tag.Get("key") }
func (s setting) isSection() bool { return s.value.Kind() == reflect.Struct }

func settingsOf(section reflect.Value, key string) []setting {
	var settings []setting
	for field, value := range section.Fields() {
		if name := field.Tag.Get("key"); name != "" {
			settings = append(settings, setting{join(key, name), field.Tag, value, section})
		}
	}
	return settings
}

// walk visits every setting below section that is not itself a section.
func walk(section reflect.Value, key string, visit func(setting)) {
	for _, s := range settingsOf(section, key) {
		if s.isSection() {
			walk(s.value, s.key, visit)
		} else {
			visit(s)
		}
	}
}

func join(key, name string) string { return strings.TrimPrefix(key+"."+name, ".") }

func (l *loader) setDefaults(section reflect.Value) {
	walk(section, "", func(s setting) {
		if text, ok := s.tag.Lookup("default"); ok {
			l.set(s, text, l.cfg.Dir)
		}
	})
}

// set parses text into the setting. Relative paths start at base. Errors never quote text,
// which may be a secret on the wrong line.
func (l *loader) set(s setting, text, base string) {
	switch s.value.Kind() {
	case reflect.Pointer:
		s.value.Set(reflect.New(s.value.Type().Elem()))
		s.value = s.value.Elem()
		l.set(s, text, base)
	case reflect.Slice:
		items := []string(tool.SplitList(text))
		if s.value.Type().Elem().Kind() != reflect.String {
			// Numbers may also have spaces between them, or be a JSON list in a variable.
			items = strings.FieldsFunc(strings.Join(items, " "), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`[]"'`, r) })
		}
		list := s.value
		list.Set(reflect.MakeSlice(list.Type(), len(items), len(items)))
		for i, item := range items {
			s.value = list.Index(i)
			l.set(s, item, base)
		}
	case reflect.Interface:
		s.value.Set(reflect.ValueOf(text))
	case reflect.String:
		l.setString(s, text, base)
	case reflect.Bool:
		yes, err := tool.ParseBool(strings.TrimSpace(text))
		if err != nil {
			l.fail(s.key, "must be true or false")
		}
		s.value.SetBool(yes)
	case reflect.Int, reflect.Int64, reflect.Float64:
		l.setNumber(s, strings.TrimSpace(text))
	default:
		l.fail(s.key, "must hold indented settings, each written as name: value with a space after an ASCII colon")
	}
}

func (l *loader) setString(s setting, text, base string) {
	if words := tool.SplitList(s.tag.Get("enum")); words != nil {
		i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, strings.TrimSpace(text)) })
		if i < 0 {
			l.fail(s.key, "must be one of %s", strings.Join(words, ", "))
			return
		}
		text = words[i]
	}
	isPath := s.value.Type() == reflect.TypeFor[Path]()
	if isPath && strings.ContainsFunc(text, unicode.IsControl) {
		l.fail(s.key, `between double quotes a backslash is an escape; write the path with / or in single quotes`)
	}
	if isPath || s.value.Type() == reflect.TypeFor[secret.String]() {
		// Copying picks up what cannot be seen, and a wrong key or folder would not say why.
		text = strings.TrimFunc(text, func(r rune) bool { return r != ' ' && unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
		if strings.HasPrefix(text, "“") && strings.HasSuffix(text, "”") || strings.HasPrefix(text, "‘") && strings.HasSuffix(text, "’") {
			l.fail(s.key, "has Chinese quotation marks; use ASCII ones or none")
		}
	}
	if isPath {
		text = l.cfg.absolute(text, base)
	}
	s.value.SetString(text)
}

func (l *loader) setNumber(s setting, text string) {
	number, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	if s.value.Type() == reflect.TypeFor[time.Duration]() {
		duration := time.Duration(number * float64(time.Second))
		if err != nil {
			duration, err = time.ParseDuration(text)
		}
		if err != nil || duration < 0 || math.IsNaN(number) || number > 1e9 {
			l.fail(s.key, "must be a number of seconds, or have a unit as in 500ms or 10m")
		}
		s.value.SetInt(int64(duration))
		return
	}
	low, high := -float64(1<<53), float64(1<<53)
	if bounds, ok := s.tag.Lookup("range"); ok {
		_, _ = fmt.Sscanf(bounds, "%g,%g", &low, &high) // a test checks every tag
	}
	switch {
	case err != nil || math.IsNaN(number):
		l.fail(s.key, "must be a number")
	case number < low || number > high:
		l.fail(s.key, "must be between %s and %s", strconv.FormatFloat(low, 'f', -1, 64), strconv.FormatFloat(high, 'f', -1, 64))
	case s.value.CanFloat():
		s.value.SetFloat(number)
	case number != math.Trunc(number):
		l.fail(s.key, "must be a whole number")
	default:
		s.value.SetInt(int64(number))
	}
}
