package gateway

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"magpie/internal/gateway/naming"
	"magpie/internal/kb/keyword"
	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

// view is all upstreams' offers under the names that clients see. It is never changed.
type view struct {
	mounts []*mount // in the order of their names
	tools  []offeredTool
	index  func() *keyword.List // of tools
}

// mount is one upstream under the current settings.
type mount struct {
	*upstream
	timeout time.Duration
	// whole is the pattern that a caller needs for the server's resources, such as "github_*".
	whole string
	// alias goes before a URI that an earlier server offers too.
	alias    string
	readable bool
	tools    []offeredTool
	// entries holds its prompts, resources and templates.
	entries [len(listKinds)][]entry
	notes   []string
}

type offeredTool struct {
	tool.Tool
	own string // the upstream's name for it
}

// entry is a prompt, resource or template, with its key as clients and as the upstream know it.
type entry struct {
	key, own string
	listing  jsontext.Value
}

func (g *Gateway) merge() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.mergeLocked()
}

func (g *Gateway) mergeLocked() {
	v := new(view)
	var tools, prompts nameless
	offered := map[string]bool{}
	for _, server := range g.settings.Servers {
		u := g.upstreams[server.Name]
		o := u.offer.Load()
		m := &mount{
			upstream: u, timeout: server.CallTimeout, readable: o.Readable, notes: slices.Clone(o.notes),
			whole: strings.TrimSuffix(g.settings.Names.Name(server.Mount, "x"), "x") + "*",
			alias: strings.ToLower(strings.ReplaceAll(naming.Rules{}.Name("", server.Name), "_", "-")) + "+",
		}
		v.mounts = append(v.mounts, m)
		for _, t := range g.admitted(server, o, m) {
			tools.add(server, t.Name, func(name string) { m.addTool(t, name, g.settings.OnDemand) })
		}
		for _, listing := range o.Entries[promptList] {
			prompts.add(server, keyOf(promptList, listing), func(name string) { m.addEntry(promptList, listing, name) })
		}
		for _, list := range []int{resourceList, templateList} {
			for _, listing := range o.Entries[list] {
				uri := keyOf(list, listing)
				if offered[uri] {
					uri = m.alias + uri
				}
				offered[uri] = true
				m.addEntry(list, listing, uri)
			}
		}
	}
	published, taken := g.metaTools(), g.opts.Taken()
	tools.assign(g.settings.Names, func(name string) bool { return IsMetaTool(name) || slices.Contains(taken, name) })
	prompts.assign(g.settings.Names, nil)
	for _, m := range v.mounts {
		m.tools = slices.DeleteFunc(m.tools, func(t offeredTool) bool { return tool.Match(g.settings.Deny, t.Name) })
		v.tools = append(v.tools, m.tools...)
	}
	for _, t := range v.tools {
		published = append(published, t.Tool)
	}
	v.index = sync.OnceValue(v.newIndex)

	old := g.view.Swap(v)
	g.opts.Publish(published)
	for list := promptList; list < len(listKinds); list++ {
		if !slices.EqualFunc(old.listings(list), v.listings(list), func(a, b jsontext.Value) bool { return bytes.Equal(a, b) }) {
			g.opts.Announce(listKinds[list].notice, nil)
		}
	}
}

// admitted applies the filters and the cap to a server's tools.
func (g *Gateway) admitted(server Server, o *offer, m *mount) []tool.Tool {
	tools := slices.DeleteFunc(slices.Clone(o.tools), func(t tool.Tool) bool {
		named := func(patterns []string) bool {
			return len(patterns) > 0 && (tool.Match(patterns, t.Name) || tool.Match(patterns, g.settings.Names.Name(server.Mount, t.Name)))
		}
		return named(server.Ignore) || named(g.settings.Deny) || server.Only != nil && !named(server.Only)
	})
	if limit := g.settings.MaxTools; limit > 0 && len(tools) > limit {
		m.notes = append(m.notes, fmt.Sprintf("%d tools past the first %d are left out; raise gateway.max_tools_per_server", len(tools)-limit, limit))
		return tools[:limit]
	}
	return tools
}

// nameless holds things until all are known, since their names must be distinct.
type nameless struct {
	items []naming.Item
	named []func(name string)
}

func (n *nameless) add(server Server, name string, named func(string)) {
	n.items, n.named = append(n.items, naming.Item{Server: server.Name, Mount: server.Mount, Name: name}), append(n.named, named)
}

func (n *nameless) assign(rules naming.Rules, taken func(string) bool) {
	for i, name := range rules.Assign(n.items, taken) {
		n.named[i](name)
	}
}

func (m *mount) addTool(own tool.Tool, name string, hidden bool) {
	t := own
	t.Name, t.Server, t.Hidden, t.Timeout = name, m.server.Name, hidden, m.timeout
	t.Definition = mcpwire.Edit(own.Definition, mcpwire.Set{Name: "name", Value: mcpwire.Quote(name)})
	t.Run = func(ctx context.Context, call tool.Call) (tool.Result, error) { return m.callTool(ctx, own, call) }
	m.tools = append(m.tools, offeredTool{t, own.Name})
}

func keyOf(list int, listing jsontext.Value) string {
	return mcpwire.Text(mcpwire.Get(listing, listKinds[list].key))
}

func (m *mount) addEntry(list int, listing jsontext.Value, key string) {
	own := keyOf(list, listing)
	if key != own {
		listing = mcpwire.Edit(listing, mcpwire.Set{Name: listKinds[list].key, Value: mcpwire.Quote(key)})
	}
	m.entries[list] = append(m.entries[list], entry{key, own, listing})
}

func (v *view) listings(list int) (all []jsontext.Value) {
	for _, m := range v.mounts {
		for _, e := range m.entries[list] {
			all = append(all, e.listing)
		}
	}
	return all
}
