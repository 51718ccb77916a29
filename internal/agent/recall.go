package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"magpie/internal/text"
	"magpie/internal/tool"
)

// minMatch is the share of a message that a memory must hold. Without a floor,
// single Chinese characters would match something nearly every time.
const minMatch = 0.3

// recall returns the memories that match the owner's message, one to a line.
// A turn can do without them, so a search that fails or is slow gives none.
func (t *turn) recall(ctx context.Context) string {
	query, _ := text.Cut(strings.TrimSpace(t.in.Text), 300)
	if t.opts.Memories == 0 || query == "" || t.spec("kb_search").Name == "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var found struct {
		Results []struct {
			ID      int64  `json:"doc_id"`
			Content string `json:"content"`
			Date    string `json:"date"`
		} `json:"results"`
	}
	_ = Use(ctx, t.catalog, t.in.Caller, "kb_search", map[string]any{"query": query, "top_k": t.opts.Memories, "min_match": minMatch}, &found)
	var lines []string
	for _, hit := range found.Results {
		lines = append(lines, fmt.Sprintf("- (doc_id %d, %.10s) %s", hit.ID, hit.Date, hit.Content))
	}
	return shorten(strings.Join(slices.Compact(lines), "\n"), t.context/10)
}

// Use calls a built-in tool on magpie's own account and decodes its answer into out.
func Use(ctx context.Context, catalog Catalog, caller tool.Caller, name string, args, out any) error {
	encoded, err := tool.Marshal(args)
	if err != nil {
		return err
	}
	result := catalog.Call(ctx, tool.Call{Name: name, Args: encoded, Caller: caller})
	if result.Err != nil {
		return result.Err
	}
	if len(result.Content) == 0 {
		return tool.Errorf(tool.Disabled, "magpie's own %s is switched off", name)
	}
	return tool.Unmarshal([]byte(result.Content[0].Text), out)
}
