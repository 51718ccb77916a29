package knowledge

import (
	"context"
	"strconv"
	"strings"
	"time"

	"magpie/internal/kb"
	"magpie/internal/text"
	"magpie/internal/tool"
	"magpie/internal/zone"
)

// Added is the answer of the tools that store something.
type Added struct {
	Source string `json:"source"`
	ID     int64  `json:"doc_id"`
	Title  string `json:"title"`
	// Chunks is zero if nothing changed.
	Chunks    int      `json:"chunks"`
	Tags      []string `json:"tags"`
	Created   bool     `json:"created"`
	Unchanged bool     `json:"unchanged"`
	Scope     string   `json:"scope"`
	Expires   string   `json:"expires_at,omitzero"`
	// LearnedChars is set for a file or a page.
	LearnedChars int `json:"learned_chars,omitzero"`
	// Warning says what part of it could not be read.
	Warning string `json:"warning,omitzero"`
}

func (s *Service) added(a kb.Added) Added {
	if a.Unchanged {
		a.Chunks = 0
	}
	return Added{
		Source: a.Source, ID: a.ID, Title: a.Title, Chunks: a.Chunks, Tags: a.Tags,
		Created: a.Created, Unchanged: a.Unchanged, Scope: a.Scope, Expires: s.date(a.Expires),
	}
}

// labels are the arguments that every storing tool has.
type labels struct {
	Title string    `json:"title,omitempty"`
	Tags  tool.List `json:"tags,omitempty"`
	Scope string    `json:"scope,omitempty"`
}

func (l labels) note(ctx context.Context, source, content string) (kb.Note, error) {
	scope, err := tool.CallerFrom(ctx).WriteScope(l.Scope)
	return kb.Note{Scope: scope, Source: source, Title: l.Title, Content: content, Tags: l.Tags}, err
}

type addIn struct {
	Source  string `json:"source"`
	Content string `json:"content"`
	labels
	Replace bool `json:"replace" default:"true"`
}

func (s *Service) add(ctx context.Context, in addIn) (Added, error) {
	note, err := in.note(ctx, in.Source, in.Content)
	if err != nil {
		return Added{}, err
	}
	added, err := s.Base.Add(ctx, note, in.Replace)
	return s.added(added), err
}

type rememberIn struct {
	Content string `json:"content"`
	labels
	Source   string    `json:"source,omitempty"`
	Replaces tool.List `json:"replaces,omitempty" jsonschema:"doc_ids of outdated facts"`
	Expires  string    `json:"expires,omitempty" jsonschema:"ISO date, or like 7d"`
}

type rememberOut struct {
	Added
	Remembered bool          `json:"remembered"`
	Replaced   []int64       `json:"replaced,omitempty"`
	Similar    []similarFact `json:"similar"`
}

type similarFact struct {
	ID      int64  `json:"doc_id"`
	Content string `json:"content"`
	Date    string `json:"date"`
}

func (s *Service) remember(ctx context.Context, in rememberIn) (out rememberOut, err error) {
	note, err := in.note(ctx, in.Source, in.Content)
	if err != nil {
		return out, err
	}
	if note.Expires, err = s.parseExpiry(in.Expires); err != nil {
		return out, err
	}
	r, err := s.Base.Remember(ctx, note, in.Replaces)
	out = rememberOut{Added: s.added(r.Added), Remembered: true, Replaced: r.Replaced}
	for _, hit := range r.Similar {
		content, _ := text.Excerpt(hit.Content(), 0, 300)
		out.Similar = append(out.Similar, similarFact{hit.Document.ID, content, s.date(hit.Document.Updated)})
	}
	return out, err
}

// parseExpiry reads a time, a date (to its end), a span such as "7d" or "never", for a [kb.Note].
func (s *Service) parseExpiry(value string) (int64, error) {
	switch value = strings.ToLower(strings.TrimSpace(value)); value {
	case "":
		return 0, nil
	case "never":
		return kb.Never, nil
	}
	at, isDate, err := zone.ParseISO("expires", value, s.opts.Zone)
	if span, ok := parseSpan(value); ok {
		at = time.Now().Add(span)
	} else if err != nil {
		return 0, tool.Errorf(tool.Invalid, "expires must be a date such as 2026-03-14, a time such as 2026-03-14T09:30, a span such as 12h or 7d, or never, not %.60q", value)
	} else if isDate {
		at = at.AddDate(0, 0, 1)
	}
	if !at.After(time.Now()) {
		return 0, tool.Errorf(tool.Invalid, "expires is in the past: it is now %s; give a later time, or none", s.date(time.Now().UnixMilli()))
	}
	return at.UnixMilli(), nil
}

func parseSpan(value string) (time.Duration, bool) {
	const day = 24 * time.Hour
	unit := strings.TrimLeft(value, "0123456789. ")
	n, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(value, unit)), 64)
	for _, u := range []struct {
		names string
		span  time.Duration
	}{
		{" s sec second seconds 秒 ", time.Second}, {" m min minute minutes 分钟 ", time.Minute}, {" h hour hours 小时 ", time.Hour},
		{" d day days 天 ", day}, {" w week weeks 周 ", 7 * day}, {" month months 个月 ", 30 * day}, {" y year years 年 ", 365 * day},
	} {
		if span := n * float64(u.span); err == nil && strings.Contains(u.names, " "+unit+" ") && span <= float64(200*365*day) {
			return time.Duration(span), true
		}
	}
	return 0, false
}

type deleteIn struct {
	Key   string `json:"key" alias:"doc_id" jsonschema:"doc_id or source"`
	Scope string `json:"scope,omitempty"`
}

// Deleted is the answer of kb_delete.
type Deleted struct {
	Deleted bool   `json:"deleted"`
	ID      int64  `json:"id"`
	Source  string `json:"source"`
	Scope   string `json:"scope"`
}

func (s *Service) delete(ctx context.Context, in deleteIn) (Deleted, error) {
	scopes, err := readScopes(ctx, in.Scope)
	if err != nil {
		return Deleted{}, err
	}
	doc, err := s.Base.Delete(ctx, scopes, in.Key, func(d kb.Document) error {
		if _, err := tool.CallerFrom(ctx).WriteScope(d.Scope); err != nil {
			return tool.Errorf(tool.Denied, "this caller may read the scope %q but not change it; ask the owner", d.Scope)
		}
		return nil
	})
	return Deleted{true, doc.ID, doc.Source, doc.Scope}, err
}

type reindexOut struct {
	Reindexed bool `json:"reindexed"`
	Chunks    int  `json:"chunks"`
}

func (s *Service) reindex(ctx context.Context, _ struct{}) (reindexOut, error) {
	if !isOwner(ctx) {
		return reindexOut{}, tool.Errorf(tool.Denied, "the index covers every scope, so only the owner may rebuild it")
	}
	if err := s.Base.Reindex(ctx); err != nil {
		return reindexOut{}, err
	}
	stats, err := s.stats(ctx, statsIn{kb.AllScopes})
	return reindexOut{true, stats.Chunks}, err
}
