// Package secret keeps passwords and keys out of everything that is printed.
package secret

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Mask stands in for a secret.
const Mask = "***"

// String is a secret. It prints, logs and encodes as [Mask], or as nothing when it is empty.
type String string

// Reveal returns the secret itself.
func (s String) Reveal() string { return string(s) }

func (s String) String() string {
	if s == "" {
		return ""
	}
	return Mask
}

// GoString hides the secret from %#v.
func (s String) GoString() string { return s.String() }

// MarshalText hides the secret from JSON, YAML and slog.
func (s String) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// minLength spares short values, whose masking would garble ordinary words and numbers.
const minLength = 6

// Redactor removes known secrets from text that came from elsewhere, such as a service's
// error that quotes the key. The zero Redactor is ready to use.
type Redactor struct {
	mu       sync.Mutex // guards known
	known    []string
	replacer atomic.Pointer[strings.Replacer]
}

// Add makes more secrets known.
func (r *Redactor) Add(secrets ...String) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range secrets {
		for _, form := range []string{s.Reveal(), url.QueryEscape(s.Reveal())} {
			if len(s) >= minLength && !slices.Contains(r.known, form) {
				r.known = append(r.known, form)
			}
		}
	}
	// Longest first, so that a secret that contains another is masked whole.
	slices.SortFunc(r.known, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, s := range r.known {
		pairs = append(pairs, s, Mask)
	}
	r.replacer.Store(strings.NewReplacer(pairs...))
}

// Redact returns text with every known secret masked.
func (r *Redactor) Redact(text string) string {
	if replacer := r.replacer.Load(); replacer != nil {
		return replacer.Replace(text)
	}
	return text
}
