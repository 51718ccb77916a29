package web

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/PuerkitoBio/goquery"

	"magpie/internal/egress"
	"magpie/internal/tool"
)

// DuckDuckGo and Bing have no API, so their result pages are read.

const useAnotherProvider = "try again in half an hour, or have the owner add a provider with a key (tavily, brave, bocha or baidu) to services.web_search.provider"

// resultPage asks as a browser would: these pages are served to nothing else.
func (s *Searcher) resultPage(ctx context.Context, req egress.Request) (*egress.Response, *goquery.Document, error) {
	req.Header = http.Header{
		"User-Agent": {"Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/140.0"},
		"Accept":     {"text/html"},
	}
	if req.Body != nil {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	resp, err := s.client.Do(ctx, req)
	if err != nil {
		return nil, nil, err
	}
	page, err := goquery.NewDocumentFromReader(bytes.NewReader(resp.Body))
	if err != nil {
		return nil, nil, errUnknownPage(resp)
	}
	return resp, page, nil
}

func errUnknownPage(resp *egress.Response) error {
	return tool.Errorf(tool.Unavailable, "%s sent a page that is not a list of results; %s", resp.URL.Host, useAnotherProvider)
}

func (s *Searcher) duckDuckGo(ctx context.Context, in searchIn) ([]hit, error) {
	words := strings.Fields(in.Query)
	for i, word := range words {
		if strings.HasPrefix(word, "!") {
			words[i] = `"` + word + `"` // a !bang would redirect to another site
		}
	}
	form := url.Values{"q": {strings.Join(words, " ")}, "b": {""}, "kl": {"wt-wt"}}
	if in.TimeRange != "" {
		form.Set("df", in.TimeRange[:1])
	}
	ask := func(address string) (*egress.Response, *goquery.Document, error) {
		return s.resultPage(ctx, egress.Request{Method: http.MethodPost, URL: address, Body: []byte(form.Encode())})
	}
	resp, page, err := ask(s.url("duckduckgo", "/html") + "/")
	if err != nil {
		return nil, err // a network that cuts off one host cuts off Lite as well
	}
	hits, err := duckDuckGoHits(resp, page)
	if err == nil {
		return hits, nil
	}
	if resp, page, liteErr := ask(s.url(DuckDuckGoLite, "/lite") + "/"); liteErr == nil {
		if hits, liteErr := duckDuckGoHits(resp, page); liteErr == nil {
			return hits, nil
		}
	}
	return nil, err
}

// duckDuckGoHits reads the HTML page and the Lite page.
func duckDuckGoHits(resp *egress.Response, page *goquery.Document) ([]hit, error) {
	page.Find(".result--ad, tr.result-sponsored").Remove()
	var hits []hit
	// On both, a snippet follows its link.
	for _, element := range page.Find("a.result__a, a.result-link, .result__snippet, td.result-snippet").EachIter() {
		if element.HasClass("result__a") || element.HasClass("result-link") {
			hits = append(hits, hit{Title: element.Text(), URL: duckDuckGoTarget(element.AttrOr("href", ""))})
		} else if len(hits) > 0 {
			hits[len(hits)-1].Snippet = element.Text()
		}
	}
	words := oneLine(page.Text())
	switch {
	case len(hits) > 0:
		return hits, nil
	case page.Find(`#challenge-form, [class*="anomaly-modal"]`).Length() > 0 ||
		resp.Status == http.StatusAccepted || resp.Status == http.StatusForbidden || resp.Status == http.StatusTooManyRequests:
		return nil, tool.Errorf(tool.RateLimited, "DuckDuckGo has blocked this machine for now, taking it for a bot; %s", useAnotherProvider)
	case !resp.OK():
		return nil, resp.Err()
	case page.Find(".no-results").Length() > 0 || strings.Contains(words, "No results.") || strings.Contains(words, "No more results."):
		return nil, nil
	}
	return nil, errUnknownPage(resp)
}

// duckDuckGoTarget unwraps a link, and is empty for an advertisement.
func duckDuckGoTarget(href string) string {
	if u, err := url.Parse(href); err == nil && u.Path == "/l/" && u.Query().Has("uddg") {
		href = u.Query().Get("uddg")
	}
	if strings.Contains(href, "duckduckgo.com/y.js") {
		return ""
	}
	return href
}

func (s *Searcher) bing(ctx context.Context, in searchIn) ([]hit, error) {
	query := url.Values{"q": {in.Query}, "mkt": {"en-US"}}
	if strings.ContainsFunc(in.Query, func(r rune) bool { return unicode.Is(unicode.Han, r) }) {
		query.Set("mkt", "zh-CN")
	}
	if in.TimeRange != "" {
		today := time.Now().Unix() / 86400
		period := map[string]string{"day": "1", "week": "2", "month": "3", "year": fmt.Sprintf("5_%d_%d", today-365, today)}
		query.Set("filters", `ex1:"ez`+period[in.TimeRange]+`"`)
	}
	resp, page, err := s.resultPage(ctx, egress.Request{URL: s.url("bing", "/search") + "?" + query.Encode()})
	switch {
	case err != nil:
		return nil, err
	case resp.Status == http.StatusGone:
		return nil, tool.Errorf(tool.Unavailable,
			"Bing's search API was retired in August 2025 and a key is ignored; the owner should remove services.web_search.bing.base_url, so that the result page is read")
	case !resp.OK():
		return nil, resp.Err()
	}
	page.Find(".algoSlug_icon").Remove()
	var hits []hit
	for _, result := range page.Find("#b_results > li.b_algo").EachIter() {
		if link := result.Find("h2 a").First(); link.Length() > 0 {
			hits = append(hits, hit{Title: link.Text(), URL: bingTarget(link.AttrOr("href", "")), Snippet: result.Find("p").First().Text()})
		}
	}
	if len(hits) == 0 {
		return nil, tool.Errorf(tool.Unavailable,
			"Bing listed nothing, which it also does when it has blocked a machine as a bot; use other words, %s", useAnotherProvider)
	}
	return hits, nil
}

func bingTarget(href string) string {
	if u, err := url.Parse(href); err == nil && u.Path == "/ck/a" {
		if target, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(u.Query().Get("u"), "a1")); err == nil {
			return string(target)
		}
	}
	return href
}
