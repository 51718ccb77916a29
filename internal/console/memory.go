package console

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"magpie/internal/kb"
	"magpie/internal/kb/keyword"
	"magpie/internal/tools/knowledge"
)

const memoriesPerPage = 30

type memoryPage struct {
	facets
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
	p := memoryPage{MaxBytes: c.Config().Services.Knowledge.MaxContentBytes}
	if p.facets, err = c.facets(v, service.Base, false); err != nil {
		return err
	}
	list := p.browse
	if v.field("q") != "" {
		list = p.search
	}
	if err := list(v, cmp.Or(v.field("scope"), kb.AllScopes)); err != nil {
		return err
	}
	return v.page("memory", p)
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
