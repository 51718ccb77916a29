// Package catalog holds the current tools and the one path by which they are called.
// Every front door goes through [Catalog.Call], so policy and limits cannot be missed.
package catalog

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"magpie/internal/store"
	"magpie/internal/tool"
)

// Options connects a catalog to the rest of the program. All of it is optional.
type Options struct {
	Log *slog.Logger
	// Audit is told of every call, and must not block.
	Audit func(store.AuditedCall)
	// AuditArguments reports whether a call's arguments belong in its record.
	AuditArguments func() bool
	// Redact removes secrets from error messages.
	Redact func(string) string
}

// Catalog is safe for concurrent use. A call finishes on the tool that it started with.
type Catalog struct {
	opts     Options
	current  atomic.Pointer[snapshot]
	limiters sync.Map // by caller name, *rate.Limiter

	mu      sync.Mutex // guards sources
	sources map[string][]tool.Tool
}

type snapshot struct {
	tools    []tool.Tool // built-in ones first, each part sorted by name
	byName   map[string]*tool.Tool
	replaced chan struct{}
}

// New returns an empty catalog.
func New(opts Options) *Catalog {
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	if opts.Redact == nil {
		opts.Redact = func(s string) string { return s }
	}
	c := &Catalog{opts: opts, sources: map[string][]tool.Tool{}}
	c.current.Store(&snapshot{replaced: make(chan struct{})})
	return c
}

// Set replaces the tools of one source. Of two tools with one name, one that is on beats one
// that is off, then a built-in one beats an upstream's, then the first source by name wins.
func (c *Catalog) Set(source string, tools []tool.Tool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sources[source] = tools
	var all []tool.Tool
	for _, name := range slices.Sorted(maps.Keys(c.sources)) {
		all = append(all, c.sources[name]...)
	}
	slices.SortStableFunc(all, func(a, b tool.Tool) int {
		return cmp.Or(last(a.Off != "", b.Off != ""), last(a.Server != "", b.Server != ""), cmp.Compare(a.Name, b.Name))
	})
	next := &snapshot{tools: make([]tool.Tool, 0, len(all)), byName: make(map[string]*tool.Tool, len(all)), replaced: make(chan struct{})}
	for _, t := range all {
		if _, taken := next.byName[t.Name]; !taken {
			next.tools = append(next.tools, t)
			next.byName[t.Name] = &next.tools[len(next.tools)-1]
		} else if t.Off == "" {
			c.opts.Log.Warn("a tool is left out because its name is taken", "tool", t.Name, "server", t.Server)
		}
	}
	close(c.current.Swap(next).replaced)
}

// last orders false before true.
func last(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// Changed returns a channel that is closed at the next [Catalog.Set].
func (c *Catalog) Changed() <-chan struct{} { return c.current.Load().replaced }

// All returns every tool, also those that are off or hidden. The slice must not be changed.
func (c *Catalog) All() []tool.Tool { return c.current.Load().tools }

// List returns the tools to show to caller.
func (c *Catalog) List(caller tool.Caller) []tool.Tool {
	var listed []tool.Tool
	for _, t := range c.All() {
		if t.Off == "" && !t.Hidden && caller.MayUse(t.Name) {
			listed = append(listed, t)
		}
	}
	return listed
}

// Lookup returns the named tool if caller can call it.
func (c *Catalog) Lookup(caller tool.Caller, name string) (tool.Tool, bool) {
	t := c.current.Load().byName[name]
	if t == nil || t.Off != "" || !caller.MayUse(name) {
		return tool.Tool{}, false
	}
	return *t, true
}
