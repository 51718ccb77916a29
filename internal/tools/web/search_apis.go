package web

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"magpie/internal/egress"
	"magpie/internal/secret"
	"magpie/internal/tool"
)

// wireHit has the fields of a hit under the names of all the APIs.
type wireHit struct {
	Title         string  `json:"title"`
	Name          string  `json:"name"`
	URL           string  `json:"url"`
	Content       string  `json:"content"`
	Description   string  `json:"description"`
	Snippet       string  `json:"snippet"`
	Summary       string  `json:"summary"`
	Score         float64 `json:"score"`
	Date          string  `json:"date"`
	PageAge       string  `json:"page_age"`
	PublishedDate string  `json:"publishedDate"`
	DatePublished string  `json:"datePublished"`
}

func hitsOf(wire []wireHit) []hit {
	hits := make([]hit, len(wire))
	for i, w := range wire {
		hits[i] = hit{
			Title: cmp.Or(w.Title, w.Name), URL: w.URL, Score: w.Score,
			Snippet: cmp.Or(w.Content, w.Description, w.Summary, w.Snippet),
			Date:    cmp.Or(w.Date, w.PageAge, w.PublishedDate, w.DatePublished),
		}
	}
	return hits
}

func (s *Searcher) tavily(ctx context.Context, in searchIn) ([]hit, error) {
	body := map[string]any{"query": in.Query, "max_results": in.MaxResults}
	if in.TimeRange != "" {
		body["time_range"] = in.TimeRange
	}
	var reply struct {
		Results []wireHit `json:"results"`
	}
	err := s.post(ctx, "tavily", "/search", body, "results", &reply)
	return hitsOf(reply.Results), err
}

func (s *Searcher) bocha(ctx context.Context, in searchIn) ([]hit, error) {
	freshness := map[string]string{"": "noLimit", "day": "oneDay", "week": "oneWeek", "month": "oneMonth", "year": "oneYear"}
	var reply struct {
		Data struct {
			WebPages struct {
				Value []wireHit `json:"value"`
			} `json:"webPages"`
		} `json:"data"`
	}
	body := map[string]any{"query": in.Query, "count": in.MaxResults, "summary": true, "freshness": freshness[in.TimeRange]}
	err := s.post(ctx, "bocha", "/v1/web-search", body, "data", &reply)
	return hitsOf(reply.Data.WebPages.Value), err
}

func (s *Searcher) baidu(ctx context.Context, in searchIn) ([]hit, error) {
	body := map[string]any{
		"messages":             []any{map[string]any{"role": "user", "content": in.Query}},
		"search_source":        "baidu_search_v2",
		"resource_type_filter": []any{map[string]any{"type": "web", "top_k": in.MaxResults}},
	}
	if in.TimeRange != "" {
		body["search_recency_filter"] = strings.Replace(in.TimeRange, "day", "week", 1)
	}
	var reply struct {
		References []wireHit `json:"references"`
	}
	err := s.post(ctx, "baidu", "/v2/ai_search/web_search", body, "references", &reply)
	return hitsOf(reply.References), err
}

func (s *Searcher) brave(ctx context.Context, in searchIn) ([]hit, error) {
	query := url.Values{"q": {in.Query}, "count": {strconv.Itoa(in.MaxResults)}, "text_decorations": {"false"}}
	if in.TimeRange != "" {
		query.Set("freshness", "p"+in.TimeRange[:1])
	}
	var reply struct {
		Web struct {
			Results []wireHit `json:"results"`
		} `json:"web"`
	}
	err := s.callKeyed(ctx, "brave", egress.Request{
		URL:    s.url("brave", "/res/v1/web/search") + "?" + query.Encode(),
		Header: http.Header{"X-Subscription-Token": {s.opts.Endpoints["brave"].Key.Reveal()}, "Accept": {"application/json"}},
	}, "type", &reply)
	hits := hitsOf(reply.Web.Results)
	for i, h := range hits { // Brave's text is HTML even without decorations
		hits[i].Title, hits[i].Snippet = html.UnescapeString(h.Title), html.UnescapeString(h.Snippet)
	}
	return hits, err
}

func (s *Searcher) searXNG(ctx context.Context, in searchIn) ([]hit, error) {
	if s.opts.Endpoints["searxng"].URL == "" {
		return nil, tool.Errorf(tool.Disabled, "it has no address; the owner can set services.web_search.base_url")
	}
	query := url.Values{"q": {in.Query}, "format": {"json"}}
	if in.TimeRange != "" {
		query.Set("time_range", in.TimeRange)
	}
	resp, err := s.client.Do(ctx, egress.Request{URL: s.url("searxng", "/search") + "?" + query.Encode()})
	switch {
	case err != nil:
		return nil, err
	case resp.Status == http.StatusForbidden:
		return nil, tool.Errorf(tool.Denied, "SearXNG refuses to answer in JSON; the owner should add json to search.formats in its settings.yml")
	case resp.Status == http.StatusTooManyRequests:
		return nil, tool.Errorf(tool.RateLimited, "SearXNG's limiter allows programs few searches; the owner should set server.limiter to false in its settings.yml")
	case !resp.OK():
		return nil, resp.Err()
	}
	var reply struct {
		Results      []wireHit `json:"results"`
		Unresponsive []any     `json:"unresponsive_engines"`
	}
	switch err := resp.JSON(&reply); {
	case err != nil:
		return nil, err
	case reply.Results == nil:
		return nil, errUnknownPage(resp)
	case len(reply.Results) == 0 && len(reply.Unresponsive) > 0:
		return nil, tool.Errorf(tool.Unavailable, "SearXNG's engines did not answer (%.300s); try again later", fmt.Sprint(reply.Unresponsive))
	}
	return hitsOf(reply.Results), nil
}

func (s *Searcher) post(ctx context.Context, provider, path string, body any, successField string, reply any) error {
	encoded, err := tool.Marshal(body)
	if err != nil {
		return err
	}
	return s.callKeyed(ctx, provider, egress.Request{
		Method: http.MethodPost, URL: s.url(provider, path), Body: encoded,
		Header: http.Header{"Authorization": {"Bearer " + s.opts.Endpoints[provider].Key.Reveal()}, "Content-Type": {"application/json"}},
	}, successField, reply)
}

// callKeyed calls an API that needs a key. Some refuse under status 200, so a reply
// counts only if it has successField.
func (s *Searcher) callKeyed(ctx context.Context, provider string, req egress.Request, successField string, reply any) error {
	setting := "services.web_search." + provider + ".api_key"
	if s.opts.Endpoints[provider].Key == "" {
		return tool.Errorf(tool.Disabled, "it has no key; the owner can set %s", setting)
	}
	resp, err := s.client.Do(ctx, req)
	if err != nil {
		return err
	}
	var fields map[string]any
	if err := resp.JSON(&fields); err != nil {
		return cmp.Or(resp.Err(), err)
	}
	if resp.OK() && fields[successField] != nil && fields["error"] == nil {
		return resp.JSON(reply)
	}
	status := resp.Status
	if code, err := strconv.Atoi(fmt.Sprint(fields["code"])); err == nil && resp.OK() {
		status = code
	}
	said := strings.ReplaceAll(complaint(fields), s.opts.Endpoints[provider].Key.Reveal(), secret.Mask)
	switch {
	case status == http.StatusUnauthorized || strings.Contains(said, "TOKEN_INVALID"): // Brave's, under 422
		return tool.Errorf(tool.Denied, "the key was refused (%.300s); the owner should check %s", said, setting)
	case status == http.StatusPaymentRequired || status == http.StatusForbidden || status == 432 || status == 433: // the last two are Tavily's
		return tool.Errorf(tool.Denied, "the account's balance or plan does not cover this (%.300s); the owner should top it up or use another provider", said)
	case status == http.StatusTooManyRequests:
		return tool.Errorf(tool.RateLimited, "too many searches (%.300s); try again later", said)
	case status == http.StatusBadRequest || status == http.StatusUnprocessableEntity:
		return tool.Errorf(tool.Invalid, "the search was refused (%.300s); shorten or change the query", said)
	}
	return tool.Errorf(tool.Unavailable, "it answered %d (%.300s); try again later, or have the owner check %s", status, said, setting)
}

// complaint gathers what an API's error reply says, wherever it puts that.
func complaint(reply any) string {
	if list, _ := reply.([]any); len(list) > 0 {
		reply = list[0]
	}
	fields, nested := reply.(map[string]any)
	if !nested {
		words, _ := reply.(string)
		return words
	}
	var parts []string
	for _, name := range []string{"code", "message", "msg", "error", "detail"} {
		if words := complaint(fields[name]); words != "" {
			parts = append(parts, words)
		}
	}
	return strings.Join(parts, ": ")
}
