package console

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"magpie/internal/kb"
	"magpie/internal/kb/keyword"
	"magpie/internal/store"
	"magpie/internal/tool"
	"magpie/internal/tools/knowledge"
)

const (
	memoriesPerPage = 30
	mostScopes      = 30
	mostTags        = 30
)

type memoryPage struct {
	place
	// Scope is where what is added goes. Erasable is set if it is a person's or a group's.
	Scope    string
	Erasable bool
	All      int
	Scopes   []store.ScopeStats
	// MoreScopes counts those that are too small to be listed.
	MoreScopes int
	Tags       []store.TagCount

	Memories     []memory
	Total        int
	Note         string
	Newer, Older string
	MaxBytes     int64
}

// memory is a document in a list, or a passage that a search found.
type memory struct {
	ID                    int64
	Title, Section, Scope string
	Text                  []piece
	Tags                  []string
	Updated               time.Time
	Chars, Percent        int
}

// piece is a stretch of text that does or does not match the query.
type piece struct {
	Text    string
	Matches bool
}

func (c *Console) memory(v *visit) error {
	service, err := c.Knowledge()
	if err != nil {
		return v.page("memory", nil)
	}
	ctx, scope := v.Context(), v.field("scope")
	p := memoryPage{
		place: v.place(), Scope: cmp.Or(scope, tool.OwnerScope), Erasable: strings.Contains(scope, ":"),
		MaxBytes: c.Config().Services.Knowledge.MaxContentBytes,
	}
	scope = cmp.Or(scope, kb.AllScopes)
	var reads errgroup.Group
	reads.Go(func() error {
		stats, err := service.Base.Stats(ctx, []string{kb.AllScopes})
		p.listScopes(stats.Scopes, scope)
		return err
	})
	reads.Go(func() (err error) {
		p.Tags, err = service.Base.Tags(ctx, []string{scope}, mostTags)
		return err
	})
	reads.Go(func() error {
		if v.field("q") != "" {
			return p.search(v, scope)
		}
		return p.browse(v, scope)
	})
	if err := reads.Wait(); err != nil {
		return err
	}
	return v.page("memory", p)
}

// listScopes lists the owner's two, the chosen one, and then the biggest.
func (p *memoryPage) listScopes(held []store.ScopeStats, chosen string) {
	p.Scopes = []store.ScopeStats{{Scope: tool.OwnerScope}, {Scope: tool.PublicScope}}
	if p.Erasable {
		p.Scopes = append(p.Scopes, store.ScopeStats{Scope: chosen})
	}
	for _, s := range held {
		p.All += s.Documents
		if i := slices.IndexFunc(p.Scopes, func(listed store.ScopeStats) bool { return listed.Scope == s.Scope }); i >= 0 {
			p.Scopes[i] = s
		} else if len(p.Scopes) < mostScopes {
			p.Scopes = append(p.Scopes, s)
		} else {
			p.MoreScopes++
		}
	}
	slices.SortStableFunc(p.Scopes[2:], func(a, b store.ScopeStats) int {
		return cmp.Or(cmp.Compare(b.Documents, a.Documents), cmp.Compare(a.Scope, b.Scope))
	})
}

func (p *memoryPage) browse(v *visit, scope string) error {
	offset := int(v.number("offset"))
	page, err := use[knowledge.Page](v, "kb_list", map[string]any{"scope": scope, "tags": v.field("tag"), "offset": offset, "limit": memoriesPerPage})
	for _, d := range page.Documents {
		p.Memories = append(p.Memories, memory{
			ID: d.ID, Title: d.Title, Scope: d.Scope, Text: []piece{{Text: strings.TrimPrefix(d.Preview, "# "+d.Title+"\n")}}, Tags: d.Tags, Updated: parseDate(d.Updated), Chars: d.Chars,
		})
	}
	if p.Total = page.Total; offset > 0 {
		p.Newer = p.With("offset", strconv.Itoa(max(0, offset-memoriesPerPage)))
	}
	if offset < page.Total-memoriesPerPage {
		p.Older = p.With("offset", strconv.Itoa(offset+memoriesPerPage))
	}
	return err
}

func (p *memoryPage) search(v *visit, scope string) error {
	found, err := use[knowledge.Found](v, "kb_search", map[string]any{"query": v.field("q"), "scope": scope, "tags": v.field("tag"), "top_k": memoriesPerPage})
	query := keyword.Parse(found.Query)
	for _, hit := range found.Results {
		p.Memories = append(p.Memories, memory{
			ID: hit.ID, Title: hit.Title, Section: strings.TrimLeft(strings.TrimPrefix(hit.Section, hit.Title), " >"), Scope: hit.Scope, Text: highlight(query, hit.Content), Tags: hit.Tags,
			Updated: parseDate(hit.Date), Percent: int(100*hit.Matched + 0.5),
		})
	}
	p.Total, p.Note = found.Count, found.Note
	return err
}

func highlight(query keyword.Query, text string) (pieces []piece) {
	done := 0
	for _, span := range query.Highlights(text) {
		pieces = append(pieces, piece{Text: text[done:span.Start]}, piece{text[span.Start:span.End], true})
		done = span.End
	}
	return append(pieces, piece{Text: text[done:]})
}

func parseDate(date string) time.Time {
	t, _ := time.Parse(time.RFC3339, date) // the tools write no other form
	return t
}
