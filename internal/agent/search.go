package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"magpie/internal/kb/keyword"
	"magpie/internal/llm"
	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	searchName = "tool_search"
	searchHits = 8
)

// toolRanker keeps the index of the last list of tools that it was asked about.
type toolRanker struct {
	mu    sync.Mutex // guards the rest
	specs []tool.Spec
	index *keyword.List
}

func (r *toolRanker) rank(tools []tool.Tool, query string) (names []string) {
	r.mu.Lock()
	if r.index == nil || !slices.EqualFunc(r.specs, tools, func(s tool.Spec, t tool.Tool) bool { return s == t.Spec }) {
		r.specs = make([]tool.Spec, len(tools))
		texts := make([]keyword.Text, len(tools))
		for i, t := range tools {
			r.specs[i], texts[i] = t.Spec, keyword.Text{Title: t.Name + " " + t.Server, Body: t.Description}
		}
		r.index = keyword.NewList(texts)
	}
	index := r.index
	r.mu.Unlock()
	query, _ = text.Cut(query, 200)
	for _, hit := range index.Search(query, searchHits) {
		names = append(names, tools[hit.Index].Name)
	}
	return names
}

// offer picks the tools to send. When there are too many, those are the search, what the
// conversation has lately found or used, and the best matches for the owner's message.
func (t *turn) offer() []tool.Tool {
	budget := t.context / 3
	if len(t.tools) <= t.opts.MaxTools && toolTokens(t.tools) <= budget {
		return t.tools
	}
	var wanted []string
	for i, start := len(t.conv.entries)-1, t.conv.lastTurn(); i >= 0 && len(wanted) < 4*searchHits; i-- {
		e := &t.conv.entries[i]
		wanted = append(wanted, e.Found...)
		for _, call := range e.Calls {
			wanted = append(wanted, call.Name)
		}
		if i == start {
			wanted = append(wanted, t.ranker.rank(t.tools, e.Text)...)
		}
	}
	offered := []tool.Tool{t.searchTool(budget / 2)}
	for _, name := range wanted {
		named := func(t tool.Tool) bool { return t.Name == name }
		i := slices.IndexFunc(t.tools, named)
		if i < 0 || slices.ContainsFunc(offered, named) {
			continue
		}
		// The newest find always goes, or a small context could call nothing.
		if with := append(offered, t.tools[i]); len(with) == 2 || len(with) <= t.opts.MaxTools && toolTokens(with) <= budget {
			offered = with
		}
	}
	return offered
}

type searchIn struct {
	Query string `json:"query" jsonschema:"tool names, or keywords in English and the owner's language"`
}

// searchTool tells the model what there is to find: every name if they fit, else the families.
func (t *turn) searchTool(tokens int) tool.Tool {
	names, families := make([]string, len(t.tools)), map[string]int{}
	for i, each := range t.tools {
		names[i] = each.Name
		family, _, _ := strings.Cut(each.Name, "_")
		families[family]++
	}
	menu := strings.Join(names, " ")
	if limit := min(tokens, 2000) * bytesPerToken; len(menu) > limit {
		names = names[:0]
		for _, family := range slices.Sorted(maps.Keys(families)) {
			names = append(names, fmt.Sprintf("%s(%d)", family, families[family]))
		}
		menu, _ = text.CutBytes(strings.Join(names, " "), limit)
	}
	return tool.New(tool.Spec{
		Name:        searchName,
		Description: "Find more tools, which you can then call. Search before saying that you cannot do something. There are: " + menu,
	}, t.find)
}

type searchOut struct {
	Tools []string `json:"tools"`
	Note  string   `json:"note"`
}

func (t *turn) find(_ context.Context, in searchIn) (searchOut, error) {
	var found []string
	for _, word := range tool.SplitList(strings.ReplaceAll(in.Query, " ", ",")) {
		if word != searchName && t.spec(word).Name != "" {
			found = append(found, word)
		}
	}
	for _, name := range t.ranker.rank(t.tools, in.Query) {
		if len(found) < searchHits && !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	if found == nil {
		return searchOut{Note: "nothing matches; try other words, in English"}, nil
	}
	return searchOut{found, "these can now be called"}, nil
}

func (t *turn) search(ctx context.Context, call llm.Call) (tool.Result, []string) {
	result, err := t.searchTool(0).Run(ctx, tool.Call{Args: []byte(call.Args)})
	if err != nil {
		return tool.Failure(tool.Errorf(tool.Invalid, "%w", err)), nil
	}
	var out searchOut
	_ = tool.Unmarshal([]byte(result.Content[0].Text), &out) // just encoded from that type
	return result, out.Tools
}
