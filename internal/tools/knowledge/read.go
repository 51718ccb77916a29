package knowledge

import (
	"cmp"
	"context"
	"math"
	"strings"
	"time"

	"magpie/internal/kb"
	"magpie/internal/text"
	"magpie/internal/tool"
)

type searchIn struct {
	Query    string    `json:"query"`
	TopK     int       `json:"top_k,omitempty" range:"1,50"`
	Tags     tool.List `json:"tags,omitempty"`
	Scope    string    `json:"scope,omitempty" jsonschema:"owner, public, user:ID or group:ID; usually omit"`
	MinMatch float64   `json:"min_match,omitempty" range:"0,1" jsonschema:"0-1; 0.3 drops weak hits"`
}

// Found is the answer of kb_search.
type Found struct {
	Query       string `json:"query"`
	KeywordHits int    `json:"keyword_hits"`
	VectorHits  int    `json:"vector_hits"`
	Count       int    `json:"count"`
	Results     []Hit  `json:"results"`
	Note        string `json:"note,omitzero"`
}

// Hit is a chunk that kb_search found.
type Hit struct {
	ChunkID int64    `json:"chunk_id"`
	ID      int64    `json:"doc_id"`
	Ordinal int      `json:"ordinal"`
	Content string   `json:"content"`
	Title   string   `json:"title"`
	Section string   `json:"section,omitzero"`
	Source  string   `json:"source"`
	Tags    []string `json:"tags"`
	Scope   string   `json:"scope"`
	Date    string   `json:"date"`
	Expires string   `json:"expires_at,omitzero"`
	Score   float64  `json:"score"`
	// Matched is the share of the query that the chunk holds, from 0 to 1.
	Matched float64 `json:"matched"`
}

func (s *Service) search(ctx context.Context, in searchIn) (Found, error) {
	scopes, err := readScopes(ctx, in.Scope)
	if err != nil {
		return Found{}, err
	}
	found, err := s.Base.Search(ctx, kb.Query{Text: in.Query, Scopes: scopes, Tags: in.Tags, Limit: cmp.Or(in.TopK, s.opts.MaxResults), MinMatch: in.MinMatch})
	out := Found{
		KeywordHits: found.KeywordHits, VectorHits: found.VectorHits, Count: len(found.Hits),
		Results: make([]Hit, len(found.Hits)), Note: strings.Join(found.Notes, "; "),
	}
	out.Query, _ = text.Cut(in.Query, kb.MaxQueryChars)
	for i, hit := range found.Hits {
		d := hit.Document
		out.Results[i] = Hit{
			ChunkID: hit.ID, ID: d.ID, Ordinal: hit.Ordinal(), Content: hit.Content(), Title: d.Title, Section: hit.Heading,
			Source: d.Source, Tags: d.Tags, Scope: d.Scope, Date: s.date(d.Updated), Expires: s.date(d.Expires),
			Score: math.Round(hit.Score*1e4) / 1e4, Matched: math.Round(hit.Matched*100) / 100,
		}
	}
	return out, err
}

// Document describes a memory or a document.
type Document struct {
	ID      int64    `json:"id"`
	Source  string   `json:"source"`
	Title   string   `json:"title"`
	Tags    []string `json:"tags"`
	Scope   string   `json:"scope"`
	Chars   int      `json:"chars"`
	Chunks  int      `json:"chunks"`
	Created string   `json:"created_at"`
	Updated string   `json:"updated_at"`
	Expires string   `json:"expires_at,omitzero"`
	// Preview is how it starts, and is only in lists.
	Preview string `json:"preview,omitzero"`
}

func (s *Service) document(d kb.Document, preview string) Document {
	return Document{d.ID, d.Source, d.Title, d.Tags, d.Scope, d.Chars, d.Chunks, s.date(d.Created), s.date(d.Updated), s.date(d.Expires), preview}
}

type listIn struct {
	Limit  int       `json:"limit" default:"50" range:"1,500"`
	Offset int       `json:"offset,omitempty" range:"0,1e9"`
	Tags   tool.List `json:"tags,omitempty"`
	Scope  string    `json:"scope,omitempty"`
}

// Page is the answer of kb_list.
type Page struct {
	Total     int        `json:"total"`
	Limit     int        `json:"limit"`
	Offset    int        `json:"offset"`
	Documents []Document `json:"documents"`
}

func (s *Service) list(ctx context.Context, in listIn) (Page, error) {
	scopes, err := readScopes(ctx, in.Scope)
	if err != nil {
		return Page{}, err
	}
	listed, total, err := s.Base.List(ctx, scopes, in.Tags, in.Offset, in.Limit)
	page := Page{Total: total, Limit: in.Limit, Offset: in.Offset}
	for _, l := range listed {
		page.Documents = append(page.Documents, s.document(l.Document, l.Preview))
	}
	return page, err
}

type getIn struct {
	Key      string `json:"key" alias:"doc_id" jsonschema:"doc_id or source"`
	MaxChars int    `json:"max_chars" default:"20000" range:"100,200000"`
	Offset   int    `json:"offset,omitempty" range:"0,1e9"`
	Scope    string `json:"scope,omitempty"`
}

type getOut struct {
	Document
	Truncated  bool        `json:"truncated"`
	NextOffset int         `json:"next_offset,omitzero"`
	Content    string      `json:"content"`
	History    []kb.Former `json:"history,omitempty"`
}

func (s *Service) get(ctx context.Context, in getIn) (getOut, error) {
	scopes, err := readScopes(ctx, in.Scope)
	if err != nil {
		return getOut{}, err
	}
	doc, content, err := s.Base.Get(ctx, scopes, in.Key, in.Offset, in.MaxChars)
	out := getOut{Document: s.document(doc, ""), Content: content, History: kb.History(doc)}
	for i, former := range out.History {
		if at, err := time.Parse(time.RFC3339, former.ReplacedAt); err == nil {
			out.History[i].ReplacedAt = s.date(at.UnixMilli())
		}
	}
	if next := in.Offset + in.MaxChars; next < doc.Chars {
		out.Truncated, out.NextOffset, out.Content = true, next, content+text.CutMark
	}
	return out, err
}

type statsIn struct {
	Scope string `json:"scope,omitempty" jsonschema:"* for all"`
}

// Stats is the answer of kb_stats. The names with "fts" are AstrBot-MCP's.
type Stats struct {
	Documents        int    `json:"documents"`
	Chunks           int    `json:"chunks"`
	EmbeddedChunks   int    `json:"embedded_chunks"`
	FTSEnabled       bool   `json:"fts_enabled"`
	FTSTokenizer     string `json:"fts_tokenizer"`
	EmbeddingEnabled bool   `json:"embedding_enabled"`
	EmbeddingModel   string `json:"embedding_model,omitzero"`
	Latest           string `json:"latest_updated_at"`
	// Scopes and Tags count the documents of the biggest.
	Scopes     map[string]int `json:"scopes"`
	MoreScopes int            `json:"more_scopes,omitzero"`
	Tags       map[string]int `json:"tags"`
	// The rest is only for the owner.
	DBPath  string   `json:"db_path,omitzero"`
	DBSize  int64    `json:"db_size,omitzero"`
	Trouble []string `json:"trouble,omitempty"`
}

const mostCounted = 100

func (s *Service) stats(ctx context.Context, in statsIn) (Stats, error) {
	scopes, err := readScopes(ctx, in.Scope)
	if err != nil {
		return Stats{}, err
	}
	stats, err := s.Base.Stats(ctx, scopes)
	if err != nil {
		return Stats{}, err
	}
	out := Stats{
		EmbeddedChunks: stats.Embedded, FTSEnabled: true, FTSTokenizer: "cjk-grams+stems", EmbeddingEnabled: stats.Model != "", EmbeddingModel: stats.Model,
		Scopes: map[string]int{}, MoreScopes: max(0, len(stats.Scopes)-mostCounted), Tags: map[string]int{},
	}
	var latest int64
	for i, scope := range stats.Scopes {
		out.Documents, out.Chunks, latest = out.Documents+scope.Documents, out.Chunks+scope.Chunks, max(latest, scope.Updated)
		if i < mostCounted {
			out.Scopes[scope.Scope] = scope.Documents
		}
	}
	if out.Latest = s.date(latest); isOwner(ctx) {
		out.DBPath, out.DBSize, out.Trouble = s.opts.Database, stats.Bytes, stats.Trouble
	}
	tags, err := s.Base.Tags(ctx, scopes, mostCounted)
	for _, tag := range tags {
		out.Tags[tag.Tag] = tag.Documents
	}
	return out, err
}
