package config

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"magpie/internal/secret"
)

// minKeyLength spares names, such as a database's user, which would be masked in every message.
const minKeyLength = 12

// Shown returns the settings as plain maps and lists, with every secret hidden.
func (c *Config) Shown() any {
	return show(reflect.ValueOf(c), func(secret.String) {})
}

// Secrets lists every secret in the settings, those inside URLs included.
func (c *Config) Secrets() []secret.String {
	var all []secret.String
	show(reflect.ValueOf(c), func(s secret.String) { all = append(all, s) })
	return all
}

func show(value reflect.Value, found func(secret.String)) any {
	switch v := value.Interface().(type) {
	case secret.String:
		found(v)
		if _, credential, ok := strings.Cut(v.Reveal(), "Bearer "); ok {
			found(secret.String(credential))
		}
		hideInURL(v.Reveal(), found)
		return v.String()
	case time.Duration:
		return v.Seconds()
	case string:
		return hideInURL(v, found)
	}
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface:
		if value.IsNil() {
			return nil
		}
		return show(value.Elem(), found)
	case reflect.Struct:
		section := map[string]any{}
		for _, s := range settingsOf(value, "") {
			section[s.name()] = show(s.value, found)
		}
		return section
	case reflect.Map:
		entries := map[string]any{}
		for name, entry := range value.Seq2() {
			entries[name.String()] = show(entry, found)
		}
		return entries
	case reflect.Slice:
		items := []any{}
		for _, item := range value.Seq2() {
			items = append(items, show(item, found))
		}
		return items
	}
	return value.Interface()
}

// hideInURL masks the parts of a URL in which tokens travel: its user, the values of its query,
// and a part of its path that looks like a key.
func hideInURL(text string, found func(secret.String)) string {
	address, err := url.Parse(text)
	if err != nil && strings.Contains(text, "://") && strings.Contains(text, "@") && !strings.ContainsFunc(text, unicode.IsSpace) {
		found(secret.String(text)) // its password likely has # or / in it
		return secret.Mask
	}
	if err != nil || address.Host == "" {
		return text
	}
	user := address.User
	if password, _ := user.Password(); password != "" || len(user.Username()) >= minKeyLength {
		found(secret.String(cmp.Or(password, user.Username())))
		found(secret.String(base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password)))) // as a header has it
		if address.User = url.User(secret.Mask); password != "" {
			address.User = url.UserPassword(user.Username(), secret.Mask)
		}
	}
	parts := strings.Split(address.Path, "/")
	for i, part := range parts {
		if looksLikeKey(part) {
			found(secret.String(part))
			parts[i] = secret.Mask
		}
	}
	address.Path = strings.Join(parts, "/")
	query := address.Query()
	for name, values := range query {
		for _, word := range []string{"token", "key", "secret", "pass", "auth", "sig"} {
			if strings.Contains(strings.ToLower(name), word) {
				found(secret.String(values[0]))
			}
		}
		query.Set(name, secret.Mask)
	}
	address.RawQuery = query.Encode()
	return strings.ReplaceAll(address.String(), url.QueryEscape(secret.Mask), secret.Mask)
}

// looksLikeKey tells 3f9a1c0b7d2e44, a UUID and base64 from words, such as gpt-4o-2024-08-06.
func looksLikeKey(part string) bool {
	return len(part) >= minKeyLength && slices.ContainsFunc(strings.FieldsFunc(part, unicode.IsPunct), func(run string) bool {
		return len(run) >= 8 && strings.ContainsFunc(run, unicode.IsDigit) && strings.ContainsFunc(run, unicode.IsLetter)
	})
}
