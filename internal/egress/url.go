package egress

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"magpie/internal/tool"
)

// ParseURL reads a web address as people type it: without a scheme it is https, and spaces or
// Chinese in its query are escaped.
func ParseURL(address string) (*url.URL, error) {
	address = strings.Trim(strings.TrimSpace(address), "<>")
	if !hasScheme(address) {
		address = "https://" + strings.TrimPrefix(address, "//")
	}
	u, err := url.Parse(address)
	if _, stray := errors.AsType[url.EscapeError](err); stray { // as in /50%-off
		u, err = url.Parse(regexp.MustCompile(`%([[:xdigit:]]{2})?`).ReplaceAllStringFunc(address, func(sign string) string {
			if sign == "%" {
				return "%25"
			}
			return sign
		}))
	}
	if err != nil {
		return nil, errNotWeb()
	}
	u.RawQuery = escapeQuery(u.RawQuery)
	return u, checkScheme(u)
}

// hasScheme tells "mailto:x" from "example.com:8080/x" and "example.com/a:b".
func hasScheme(address string) bool {
	scheme, rest, found := strings.Cut(address, ":")
	return found && !strings.ContainsAny(scheme, "/?#[") && (rest == "" || rest[0] < '0' || rest[0] > '9')
}

func checkScheme(u *url.URL) error {
	if u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return errNotWeb()
	}
	return nil
}

func errNotWeb() error {
	return tool.Errorf(tool.Invalid, "only web addresses can be fetched; give one such as https://example.com/page")
}

// escapeQuery escapes what may not stand in a request line, and leaves the rest as written.
func escapeQuery(query string) string {
	var escaped strings.Builder
	for _, c := range []byte(query) {
		if c <= ' ' || c >= 0x7f || c == '"' || c == '<' || c == '>' {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

// SameOrigin reports whether two URLs have the same scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		if u.Scheme == "https" {
			return cmp.Or(u.Port(), "443")
		}
		return cmp.Or(u.Port(), "80")
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

// canonicalHost spells a host as net/http will look it up, so that full-width letters, capitals
// or a final dot cannot slip past a list. It is empty for a name that has no such spelling.
func canonicalHost(host string) string {
	if strings.ContainsFunc(host, func(r rune) bool { return r >= utf8.RuneSelf }) {
		var err error
		if host, err = idna.Lookup.ToASCII(host); err != nil {
			return ""
		}
	}
	return strings.TrimRight(strings.ToLower(host), ".")
}
