package web

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"magpie/internal/egress"
	"magpie/internal/secret"
	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	maxQueryChars   = 400
	maxSnippetChars = 600
	// restAfterFailure is about how long DuckDuckGo's blocks last.
	restAfterFailure = 15 * time.Minute
)

// Endpoint is where a search provider is, and the key to it.
type Endpoint struct {
	URL string
	Key secret.String
}

// SearchOptions are the settings of web_search.
type SearchOptions struct {
	// Order lists the providers to try.
	Order []string
	// Endpoints are by provider. [DuckDuckGoLite] has one of its own.
	Endpoints  map[string]Endpoint
	MaxResults int
	// BingKeyIgnored says that the owner gave Bing a key, which results then mention.
	BingKeyIgnored bool
	// Timeout is what the client allows one request.
	Timeout time.Duration
}

// DuckDuckGoLite names the endpoint that DuckDuckGo falls back to.
const DuckDuckGoLite = "duckduckgo-lite"

// Searcher answers web_search.
type Searcher struct {
	client *egress.Client
	opts   SearchOptions

	mu       sync.Mutex // guards failedAt
	failedAt map[string]time.Time
}

// NewSearcher returns a searcher. Its client is a trusted one: the endpoints are the owner's.
func NewSearcher(client *egress.Client, opts SearchOptions) *Searcher {
	return &Searcher{client: client, opts: opts, failedAt: map[string]time.Time{}}
}

// provider finds hits. No hits and no error means that the provider itself said there are none.
type provider func(context.Context, searchIn) ([]hit, error)

func (s *Searcher) providers() map[string]provider {
	return map[string]provider{
		"duckduckgo": s.duckDuckGo, "bing": s.bing,
		"tavily": s.tavily, "searxng": s.searXNG, "brave": s.brave, "bocha": s.bocha, "baidu": s.baidu,
	}
}

// Tool returns web_search.
func (s *Searcher) Tool() tool.Tool {
	return tool.New(tool.Spec{
		Name: "web_search", Description: "Search the web. Read a result with web_fetch.", Effect: tool.Reads, Reach: tool.Public,
		Timeout: s.opts.Timeout * time.Duration(len(s.opts.Order)+1),
	}, s.search)
}

type searchIn struct {
	Query      string    `json:"query"`
	MaxResults int       `json:"max_results,omitempty" range:"1,20"`
	TimeRange  string    `json:"time_range,omitempty" enum:"day,week,month,year"`
	Provider   tool.List `json:"provider,omitempty" jsonschema:"leave out for the configured ones"`
}

type searchOut struct {
	Query    string   `json:"query"`
	Provider string   `json:"provider"`
	Count    int      `json:"count"`
	Results  []hit    `json:"results"`
	Notes    []string `json:"notes,omitempty"`
}

type hit struct {
	Title   string  `json:"title"`
	URL     string  `json:"url"`
	Snippet string  `json:"snippet"`
	Date    string  `json:"date,omitempty"`
	Score   float64 `json:"score,omitzero"`
}

func (s *Searcher) search(ctx context.Context, in searchIn) (searchOut, error) {
	in.Query, in.MaxResults = oneLine(in.Query), cmp.Or(in.MaxResults, s.opts.MaxResults)
	if _, long := text.Cut(in.Query, maxQueryChars); long || in.Query == "" {
		return searchOut{}, tool.Errorf(tool.Invalid, "query must have 1 to %d characters; give a few keywords", maxQueryChars)
	}
	order, err := s.order(in.Provider)
	if err != nil {
		return searchOut{}, err
	}
	var failures []string
	code := tool.Unavailable
	for _, name := range order {
		hits, err := s.providers()[name](ctx, in)
		if ctx.Err() == nil {
			s.record(name, err)
		}
		if err == nil {
			hits = tidyHits(hits, in.MaxResults)
			return searchOut{in.Query, name, len(hits), hits, append(failures, s.caveats(name, in)...)}, nil
		}
		if failures = append(failures, name+" failed: "+err.Error()); len(order) == 1 {
			code = tool.CodeOf(err)
		}
	}
	return searchOut{}, tool.Errorf(code, "%s", strings.Join(failures, ". "))
}

// order puts a configured provider that failed lately last, so that a search need not wait
// for it each time and a block can run out.
func (s *Searcher) order(asked []string) ([]string, error) {
	var order []string
	for _, name := range asked {
		if name = strings.ToLower(name); s.providers()[name] == nil {
			return nil, tool.Errorf(tool.Invalid, "there is no provider %.40q; leave it out or use one of %s",
				name, strings.Join(slices.Sorted(maps.Keys(s.providers())), ", "))
		}
		if !slices.Contains(order, name) {
			order = append(order, name)
		}
	}
	if order != nil {
		return order, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var resting []string
	for _, name := range s.opts.Order {
		if time.Since(s.failedAt[name]) < restAfterFailure {
			resting = append(resting, name)
		} else {
			order = append(order, name)
		}
	}
	return append(order, resting...), nil
}

func (s *Searcher) record(name string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		delete(s.failedAt, name)
	} else if tool.CodeOf(err) != tool.Invalid { // that is the query's fault
		s.failedAt[name] = time.Now()
	}
}

func (s *Searcher) caveats(name string, in searchIn) []string {
	switch {
	case name == "bing" && s.opts.BingKeyIgnored:
		return []string{"Bing's API is retired, so the key is ignored and its result page was read"}
	case name == "baidu" && in.TimeRange == "day":
		return []string{"Baidu's shortest time range is a week"}
	}
	return nil
}

// tidyHits keeps the first hits that lead to distinct web pages.
func tidyHits(hits []hit, limit int) []hit {
	var kept []hit
	for _, h := range hits {
		isWeb := strings.HasPrefix(h.URL, "http://") || strings.HasPrefix(h.URL, "https://")
		if !isWeb || len(kept) == limit || slices.ContainsFunc(kept, func(k hit) bool { return k.URL == h.URL }) {
			continue
		}
		var cut bool
		if h.Snippet, cut = text.Cut(oneLine(h.Snippet), maxSnippetChars); cut {
			h.Snippet += "…"
		}
		h.Title = oneLine(h.Title)
		kept = append(kept, h)
	}
	return kept
}

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

func (s *Searcher) url(provider, path string) string {
	return strings.TrimSuffix(strings.TrimRight(s.opts.Endpoints[provider].URL, "/"), path) + path
}
