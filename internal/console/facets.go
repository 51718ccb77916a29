package console

import (
	"cmp"
	"slices"
	"strings"

	"magpie/internal/kb"
	"magpie/internal/store"
	"magpie/internal/tool"
)

const (
	mostScopes = 30
	mostTags   = 30
	// quickToCount is how many documents can be counted without holding up a page.
	quickToCount = 10_000
)

// tally is what the scopes held, and the tags of one of them, after a change of the knowledge base.
type tally struct {
	change int64
	scopes []store.ScopeStats
	of     string
	tags   []store.TagCount
}

// facets is the ways to narrow the memory page.
type facets struct {
	place
	// Scope is where what is added goes. Erasable is set if it is a person's or a group's.
	Scope    string
	Erasable bool
	All      int
	Scopes   []store.ScopeStats
	// MoreScopes counts those that are too small to be listed.
	MoreScopes int
	Tags       []store.TagCount
	// Pending is set if the numbers are old, and is where to get new ones.
	Pending string
}

// facets counts a large memory only if patient. Otherwise it makes do with the last count.
func (c *Console) facets(v *visit, base *kb.Base, patient bool) (facets, error) {
	ctx, chosen := v.Context(), cmp.Or(v.field("scope"), kb.AllScopes)
	f := facets{place: place{"./memory", v.URL.Query()}, Scope: cmp.Or(v.field("scope"), tool.OwnerScope), Erasable: strings.Contains(chosen, ":")}
	state, err := c.Store.KB().State(ctx)
	if err != nil {
		return f, err
	}
	t := *cmp.Or(c.lastTally.Load(), &tally{change: -1})
	switch {
	case t.change == state.Change && t.of == chosen:
	case patient || state.LastDocument <= quickToCount:
		stats, err := base.Stats(ctx, []string{kb.AllScopes})
		if err != nil {
			return f, err
		}
		t = tally{change: state.Change, scopes: stats.Scopes, of: chosen}
		if t.tags, err = base.Tags(ctx, []string{chosen}, mostTags); err != nil {
			return f, err
		}
		c.lastTally.Store(&t)
	default:
		f.Pending = "memory/facets?" + f.query.Encode()
	}
	if f.listScopes(t.scopes); t.of == chosen {
		f.Tags = t.tags
	}
	return f, nil
}

// listScopes lists the owner's two, and then the chosen one among the biggest.
func (f *facets) listScopes(held []store.ScopeStats) {
	f.Scopes = []store.ScopeStats{{Scope: tool.OwnerScope}, {Scope: tool.PublicScope}}
	if f.Erasable {
		f.Scopes = append(f.Scopes, store.ScopeStats{Scope: f.Scope})
	}
	for _, s := range held {
		f.All += s.Documents
		if i := slices.IndexFunc(f.Scopes, func(listed store.ScopeStats) bool { return listed.Scope == s.Scope }); i >= 0 {
			f.Scopes[i] = s
		} else if len(f.Scopes) < mostScopes {
			f.Scopes = append(f.Scopes, s)
		} else {
			f.MoreScopes++
		}
	}
	slices.SortFunc(f.Scopes[2:], func(a, b store.ScopeStats) int {
		return cmp.Or(cmp.Compare(b.Documents, a.Documents), cmp.Compare(a.Scope, b.Scope))
	})
}

func (c *Console) countFacets(v *visit) error {
	service, err := c.Knowledge()
	if err != nil {
		return err
	}
	f, err := c.facets(v, service.Base, true)
	if err != nil {
		return err
	}
	return v.fragment("facets", f)
}
