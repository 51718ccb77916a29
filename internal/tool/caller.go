package tool

import (
	"context"
	"slices"
	"strings"
	"unicode"
)

// The scopes of memory that are not a person's ("user:ID") or a group's ("group:ID").
const (
	OwnerScope  = "owner"
	PublicScope = "public"
)

// Caller is who makes a call, and what they may use. The zero Caller may use nothing.
type Caller struct {
	// Name is "owner" or the name of a token.
	Name string
	// Via is the way in: "stdio", "http", "cli", "console" and so on.
	Via string
	// Owner is set when the owner's credentials were shown, even on behalf of a Speaker.
	Owner bool
	// Tools holds patterns for the tools that may be used. See [Match].
	Tools []string
	// Rate limits calls a minute. Zero is no limit.
	Rate float64
	// Scope is the memory that is written by default.
	Scope string
	// Reads lists the memory that is read by default.
	Reads []string
	// Grants holds patterns for further scopes that may be named, to read or write.
	Grants []string
	// Speaker is the person or group on whose behalf a front end calls. See [Caller.For].
	Speaker string
	// Session tells apart the connections of one caller, where the transport can.
	Session string
}

// Owner is the owner, coming in by via.
func Owner(via string) Caller {
	return Caller{
		Name: "owner", Via: via, Owner: true, Tools: []string{"*"},
		Scope: OwnerScope, Reads: []string{OwnerScope, PublicScope}, Grants: []string{"*"},
	}
}

// Guest is a named token with the default rights: harmless tools, and a memory of its own.
func Guest(name, via string) Caller {
	own := "user:token:" + name
	return Caller{
		Name: name, Via: via,
		Tools: []string{"web_search", "web_fetch", "get_weather", "get_time", "convert_currency", "kb_remember", "kb_search"},
		Scope: own, Reads: []string{own, PublicScope},
	}
}

// For narrows the caller to the speaker that a front end names, such as "qq:123". The call
// then writes to that person's scope, or the group's, and reads only that and the public one.
// A token with no grant for that scope gets one below its own name, so that naming a speaker
// never reaches the people of another front end.
func (c Caller) For(user, group string) (Caller, error) {
	kind, id := "user:", user
	if group != "" {
		kind, id = "group:", group
	}
	if id == "" {
		return c, nil
	}
	scope := kind + id
	if err := CheckScope(scope); err != nil {
		return Caller{}, err
	}
	if !Match(c.Grants, scope) {
		scope = kind + "token:" + c.Name + "/" + id
	}
	reads := []string{scope}
	if slices.Contains(c.Reads, PublicScope) {
		reads = append(reads, PublicScope)
	}
	c.Speaker, c.Scope, c.Reads, c.Grants = kind+id, scope, reads, nil
	return c, nil
}

// MayUse reports whether the caller's patterns admit the tool.
func (c Caller) MayUse(name string) bool { return Match(c.Tools, name) }

// ReadScopes resolves a tool's optional scope argument to the scopes to read.
func (c Caller) ReadScopes(named string) ([]string, error) {
	if named == "" {
		return c.Reads, nil
	}
	if !slices.Contains(c.Reads, named) {
		if _, err := c.WriteScope(named); err != nil {
			return nil, err
		}
	}
	return []string{named}, nil
}

// WriteScope resolves a tool's optional scope argument to the scope to change.
func (c Caller) WriteScope(named string) (string, error) {
	if named == "" {
		named = c.Scope
	}
	if err := CheckScope(named); err != nil {
		return "", err
	}
	if named != c.Scope && !Match(c.Grants, named) {
		return "", Errorf(Denied, "the scope %q is not open to this caller; leave out scope to use your own", named)
	}
	return named, nil
}

// CheckScope refuses what is not the name of a scope.
func CheckScope(scope string) error {
	kind, id, _ := strings.Cut(scope, ":")
	named := (kind == "user" || kind == "group") && id != "" && len(id) <= 256 && !strings.ContainsFunc(id, unicode.IsControl)
	if named || scope == OwnerScope || scope == PublicScope {
		return nil
	}
	return Errorf(Invalid, "%.80q is not a scope; use owner, public, user:ID or group:ID", scope)
}

// Match reports whether name fits one of patterns and none of those that start with "!".
// In a pattern "*" stands for any run of characters.
func Match(patterns []string, name string) bool {
	matched := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if fits(pattern, name) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

// fits is not path.Match, whose "*" stops at the slashes that scopes and upstream names hold.
func fits(pattern, name string) bool {
	prefix, rest, wild := strings.Cut(pattern, "*")
	if !wild {
		return pattern == name
	}
	name, ok := strings.CutPrefix(name, prefix)
	for ok {
		var part string
		if part, rest, wild = strings.Cut(rest, "*"); !wild {
			return strings.HasSuffix(name, part)
		}
		_, name, ok = strings.Cut(name, part)
	}
	return false
}

type callerKey struct{}

// WithCaller returns a context that carries the caller.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerFrom returns the caller of the running tool.
func CallerFrom(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}
