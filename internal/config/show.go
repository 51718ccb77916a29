package config

import (
	"net/url"
	"reflect"
	"strings"
	"time"

	"magpie/internal/secret"
)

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

// hideInURL masks the password of a URL and the values of its query, where tokens travel.
func hideInURL(text string, found func(secret.String)) string {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" {
		return text
	}
	if password, ok := address.User.Password(); ok {
		found(secret.String(password))
		address.User = url.UserPassword(address.User.Username(), secret.Mask)
	}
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
