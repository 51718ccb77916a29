package tool

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

var errWrongType = errors.New("wrong type")

// decodeArgs fills in from a model's arguments, which are often sloppy about types.
// Unknown arguments are ignored.
func decodeArgs(args jsontext.Value, params []param, in reflect.Value) error {
	given := make([]jsontext.Value, len(params))
	if !blank(args) {
		err := EachMember(unwrapped(args), func(name []byte, value jsontext.Value) {
			i := slices.IndexFunc(params, func(p param) bool { return p.name == string(name) || p.alias != "" && p.alias == string(name) })
			if i >= 0 && blank(given[i]) {
				given[i] = value
			}
		})
		if err != nil {
			return Errorf(Invalid, "the arguments must be one JSON object")
		}
	}
	for i, p := range params {
		if err := p.set(in.FieldByIndex(p.index), given[i]); err != nil {
			return err
		}
	}
	return nil
}

func (p param) set(field reflect.Value, value jsontext.Value) error {
	// For a required string "" is a value: an empty file, or a replacement by nothing.
	if blank(value) && (!p.required || value.Kind() != '"' || field.Kind() != reflect.String) {
		if p.required {
			return Errorf(Invalid, "the argument %q is required", p.name)
		}
		if p.fallback.IsValid() {
			field.Set(p.fallback)
		}
		return nil
	}
	if coerce(value, field) != nil {
		return Errorf(Invalid, "the argument %q must be of type %s, not %.60s", p.name, propertyOf(p.typ).Type, string(value))
	}
	switch field = reflect.Indirect(field); {
	case p.enum != nil:
		i := slices.IndexFunc(p.enum, func(s string) bool { return strings.EqualFold(s, strings.TrimSpace(field.String())) })
		if i < 0 {
			return Errorf(Invalid, "the argument %q must be one of %s, not %.60q", p.name, strings.Join(p.enum, ", "), field.String())
		}
		field.SetString(p.enum[i])
	case math.IsInf(p.low, 0) || field.IsZero() && !p.required && !p.fallback.IsValid():
		// No range, or a zero that stands for "take the setting".
	case field.CanInt():
		field.SetInt(int64(min(max(float64(field.Int()), p.low), p.high)))
	case field.CanFloat():
		field.SetFloat(min(max(field.Float(), p.low), p.high))
	}
	return nil
}

// coerce stores value in field, converting between the forms that mean the same.
func coerce(value jsontext.Value, field reflect.Value) error {
	if field.Type() == reflect.TypeFor[jsontext.Value]() {
		field.SetBytes(value)
		return nil
	}
	switch field.Kind() {
	case reflect.Pointer:
		field.Set(reflect.New(field.Type().Elem()))
		return coerce(value, field.Elem())
	case reflect.Slice:
		return coerceSlice(unwrapped(value), field)
	case reflect.Map:
		return coerceMap(unwrapped(value), field)
	case reflect.String:
		if kind := value.Kind(); kind == '{' || kind == '[' {
			field.SetString(readable(value)) // JSON meant as text, as in a file's content
			return nil
		}
	}
	text, ok := scalarText(value)
	if !ok {
		return errWrongType
	}
	return coerceScalar(text, field)
}

// readable undoes the escapes that some clients send in place of Chinese.
func readable(value jsontext.Value) string {
	if bytes.Contains(value, []byte(`\u`)) {
		value = value.Clone()
		_ = value.Compact(jsontext.PreserveRawStrings(false)) // it has been parsed
	}
	return string(value)
}

func coerceScalar(text string, field reflect.Value) error {
	if field.Kind() == reflect.String {
		field.SetString(text)
		return nil
	}
	text = strings.TrimSpace(text)
	if field.Kind() == reflect.Bool {
		yes, err := ParseBool(text)
		field.SetBool(yes)
		return err
	}
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil && field.CanInt() {
		field.SetInt(whole)
		return nil
	}
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || math.IsNaN(number) || math.IsInf(number, 0):
		return errWrongType
	case field.CanFloat():
		field.SetFloat(number)
	case number == math.Trunc(number) && math.Abs(number) <= 1<<53:
		field.SetInt(int64(number))
	default:
		return errWrongType
	}
	return nil
}

// ParseBool reads the words that people and models write for true and false.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errWrongType
}

func coerceSlice(value jsontext.Value, field reflect.Value) error {
	items := []jsontext.Value{value}
	if value.Kind() == '[' {
		if err := Unmarshal(value, &items); err != nil {
			return err
		}
	}
	split := field.Type() == reflect.TypeFor[List]() || field.Type().Elem().Kind() == reflect.String && value.Kind() != '['
	for _, item := range items {
		if split {
			text, ok := scalarText(item)
			if !ok && item.Kind() != 'n' {
				return errWrongType
			}
			if strings.HasPrefix(text, "['") && strings.HasSuffix(text, "']") && len(text) > 3 { // as Python prints a list
				text = strings.NewReplacer("', '", ",", "','", ",").Replace(text[2 : len(text)-2])
			}
			field.Set(reflect.AppendSlice(field, reflect.ValueOf(SplitList(text)).Convert(field.Type())))
			continue
		}
		elem := reflect.New(field.Type().Elem()).Elem()
		if err := coerce(item, elem); err != nil {
			return err
		}
		field.Set(reflect.Append(field, elem))
	}
	return nil
}

func coerceMap(value jsontext.Value, field reflect.Value) error {
	field.Set(reflect.MakeMap(field.Type()))
	var failed error
	err := EachMember(value, func(name []byte, member jsontext.Value) {
		if member.Kind() != 'n' {
			elem := reflect.New(field.Type().Elem()).Elem()
			failed = errors.Join(failed, coerce(member, elem))
			field.SetMapIndex(reflect.ValueOf(string(name)), elem)
		}
	})
	return errors.Join(err, failed)
}

// blank reports the ways in which models leave out an argument.
func blank(value jsontext.Value) bool {
	return len(value) == 0 || value.Kind() == 'n' || string(value) == `""`
}

// scalarText is a string's content, or a number or boolean as it was written.
func scalarText(value jsontext.Value) (string, bool) {
	switch value.Kind() {
	case '"':
		text, _ := jsontext.AppendUnquote(nil, value) // only invalid UTF-8 can fail, and it is replaced
		return string(text), true
	case '0', 't', 'f':
		return string(value), true
	}
	return "", false
}

// unwrapped returns the object or array that a model sent as a string of JSON, or else value.
func unwrapped(value jsontext.Value) jsontext.Value {
	if value.Kind() == '"' {
		text, _ := scalarText(value)
		if inner := jsontext.Value(strings.TrimSpace(text)); (inner.Kind() == '{' || inner.Kind() == '[') && inner.IsValid() {
			return inner
		}
	}
	return value
}
