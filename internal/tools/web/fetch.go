// Package web offers http_request, web_search and web_fetch.
package web

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"magpie/internal/egress"
	"magpie/internal/extract"
	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	// maxRefreshes bounds the pages that only send the reader on with a meta tag.
	maxRefreshes = 3
	// A long page is kept for reading on, so that offsets stay true and it is fetched once.
	keptFor   = 10 * time.Minute
	keptPages = 8
	keptBytes = 4 << 20 // of each page's text
)

// Fetcher reads what a URL holds as text.
type Fetcher struct {
	client  *egress.Client
	decoder text.Decoder

	mu   sync.Mutex // guards kept
	kept []keptPage
}

// NewFetcher returns a fetcher. Its client must be a guarded one.
func NewFetcher(client *egress.Client, decoder text.Decoder) *Fetcher {
	return &Fetcher{client: client, decoder: decoder}
}

// Reading says what to read, and how. Only URL is required.
type Reading struct {
	URL          string `json:"url"`
	WholePage    bool   `json:"whole_page,omitempty" jsonschema:"all text, if the main text lacks something"`
	IncludeLinks bool   `json:"include_links,omitempty"`
	Encoding     string `json:"encoding,omitempty"`
}

// Content is a page or document.
type Content struct {
	extract.Page
	URL         string // after redirects
	Status      int
	ContentType string
	// Warning says what could not be read, and why Text is empty if it is.
	Warning string
}

// Read fetches a web page, PDF, Office document, JSON or plain text, whole or not at all.
func (f *Fetcher) Read(ctx context.Context, r Reading) (Content, error) {
	return f.read(ctx, r, f.client.Get)
}

func (f *Fetcher) read(ctx context.Context, r Reading, get func(context.Context, string) (*egress.Response, error)) (Content, error) {
	for refreshes := 0; ; refreshes++ {
		resp, err := get(ctx, r.URL)
		if err != nil {
			return Content{}, err
		}
		content, err := f.contentOf(ctx, resp, r)
		if resp.Truncated {
			content.Warning = fmt.Sprintf("only the first %d bytes of the page were read, so its end is missing; the owner can raise security.max_response_bytes", len(resp.Body))
		}
		if err != nil || content.MovedTo == "" || content.MovedTo == content.URL || refreshes == maxRefreshes {
			return content, err
		}
		r.URL = content.MovedTo
	}
}

func (f *Fetcher) contentOf(ctx context.Context, resp *egress.Response, r Reading) (Content, error) {
	content := Content{URL: resp.URL.Redacted(), Status: resp.Status, ContentType: resp.Header.Get("Content-Type")}
	stated, _, _ := mime.ParseMediaType(content.ContentType)
	sniffed, _, _ := strings.Cut(http.DetectContentType(resp.Body), ";")
	isJSON := isContainer(resp.Body)
	isDocument := sniffed == "application/pdf" || sniffed == "application/zip"
	if isMedia(sniffed) && !utf8.Valid(resp.Body) {
		stated = sniffed
	}
	if isMedia(stated) && !strings.HasPrefix(sniffed, "text/") && !isDocument {
		return Content{}, tool.Errorf(tool.Unreadable, "this is a file of type %s, which has no text; give the user its address instead", stated)
	}

	// Many servers call everything text/html.
	statedHTML := stated == "text/html" || stated == "application/xhtml+xml"
	isHTML := statedHTML && !isJSON && !isDocument || stated == "" && sniffed == "text/html"
	decode := func(data []byte) (string, error) {
		if isHTML {
			return extract.DecodeHTML(f.decoder, data, encodingOf(resp, r.Encoding))
		}
		return f.decoder.Decode(data, encodingOf(resp, r.Encoding))
	}
	body := resp.Body
	if resp.Truncated {
		if isDocument || !isHTML && !strings.HasPrefix(cmp.Or(stated, sniffed), "text/") {
			return Content{}, egress.TooLarge(resp.URL, int64(len(body)))
		}
		body = wholeCharacters(body, decode)
	}
	if isHTML {
		source, err := decode(body)
		if err != nil {
			return Content{}, err
		}
		content.Page, err = extract.HTML(source, extract.HTMLOptions{Base: resp.URL, Whole: r.WholePage, Links: r.IncludeLinks})
		if content.Text == "" {
			content.Warning = "the page has no readable text; it probably needs JavaScript or a login, so use another source"
		}
		return content, err
	}

	source := extract.Source{Encoding: encodingOf(resp, r.Encoding), Data: body}
	if !isJSON {
		source.ContentType = stated
	}
	if stated != "text/plain" && !isJSON || strings.HasSuffix(resp.URL.Path, ".md") { // a page's source stays source
		source.Name = resp.URL.Path
	}
	document, err := extract.Read(ctx, f.decoder, source)
	if err != nil {
		return Content{}, tool.Errorf(tool.CodeOf(err), "cannot read this %s file: %w", cmp.Or(stated, sniffed), err)
	}
	content.Title, content.Text, content.Warning = document.Title, document.Text, document.Warning
	if isJSON && strings.Contains(content.Text, `\u`) { // Chinese is often sent as \u4e2d
		if readable := jsontext.Value(content.Text); readable.Format(jsontext.AllowDuplicateNames(true)) == nil {
			content.Text = string(readable)
		}
	}
	if content.Text == "" {
		content.Warning = cmp.Or(content.Warning, "the reply is empty")
	}
	return content, nil
}

// wholeCharacters drops the part of a character at which a body was cut. UTF-8 is tried first,
// since with half a character at its end it would be taken for the legacy encoding.
func wholeCharacters(body []byte, decode func([]byte) (string, error)) []byte {
	for _, wantUTF8 := range []bool{true, false} {
		for end := len(body); end >= max(len(body)-utf8.UTFMax+1, 0); end-- {
			if wantUTF8 && !utf8.Valid(body[:end]) {
				continue
			}
			if decoded, err := decode(body[:end]); err == nil && !strings.HasSuffix(decoded, string(utf8.RuneError)) {
				return body[:end]
			}
		}
	}
	return body
}

func isMedia(mediaType string) bool {
	kind, _, _ := strings.Cut(mediaType, "/")
	return kind == "image" || kind == "audio" || kind == "video" || kind == "font"
}

// encodingOf is the encoding that was asked for, else the one that the server names, if that exists.
func encodingOf(resp *egress.Response, asked string) string {
	_, params, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	if _, err := text.Lookup(params["charset"]); err != nil {
		return asked
	}
	return cmp.Or(asked, params["charset"])
}

// Tool returns web_fetch.
func (f *Fetcher) Tool() tool.Tool {
	return tool.New(tool.Spec{
		Name: "web_fetch", Description: "Read a web page's main text as Markdown, or a PDF, JSON or text URL. Read on with offset=next_offset.",
		Effect: tool.Reads, Reach: tool.Public,
	}, f.fetch)
}

type fetchIn struct {
	Reading
	MaxChars int `json:"max_chars" default:"8000" range:"100,50000"`
	Offset   int `json:"offset,omitempty" range:"0,1e9"`
	MaxLinks int `json:"max_links" default:"30" range:"0,200"`
}

type fetchOut struct {
	URL         string `json:"url"`
	Status      int    `json:"status"`
	ContentType string `json:"content_type"`
	Title       string `json:"title"`
	WholePage   bool   `json:"whole_page,omitzero"`
	Note        string `json:"note,omitempty"`
	text.Position
	Text       string         `json:"text"`
	Links      []extract.Link `json:"links,omitzero"`
	TotalLinks int            `json:"total_links,omitzero"`
}

func (f *Fetcher) fetch(ctx context.Context, in fetchIn) (fetchOut, error) {
	content, kept := f.recall(in.Reading)
	if kept = kept && in.Offset > 0; !kept {
		var err error
		if content, err = f.read(ctx, in.Reading, f.client.GetStart); err != nil {
			return fetchOut{}, err
		}
	}
	out := fetchOut{URL: content.URL, Status: content.Status, ContentType: content.ContentType, WholePage: content.Whole, Note: content.Warning}
	out.Title, _ = text.Cut(content.Title, 300)
	out.Text, out.Position = text.Excerpt(content.Text, in.Offset, in.MaxChars)
	if in.Offset > 0 && in.Offset >= out.TotalChars {
		return fetchOut{}, tool.Errorf(tool.Invalid, "the text has only %d characters; use a smaller offset", out.TotalChars)
	}
	if out.Truncated && !kept {
		f.keep(in.Reading, content)
	}
	if in.IncludeLinks {
		out.Links, out.TotalLinks = append([]extract.Link{}, content.Links[:min(len(content.Links), in.MaxLinks)]...), len(content.Links)
	}
	return out, nil
}

type keptPage struct {
	reading Reading
	content Content
	at      time.Time
}

func (f *Fetcher) recall(r Reading) (Content, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.kept = slices.DeleteFunc(f.kept, func(p keptPage) bool { return time.Since(p.at) > keptFor })
	if i := slices.IndexFunc(f.kept, func(p keptPage) bool { return p.reading == r }); i >= 0 {
		return f.kept[i].content, true
	}
	return Content{}, false
}

func (f *Fetcher) keep(r Reading, content Content) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.kept = slices.DeleteFunc(f.kept, func(p keptPage) bool { return p.reading == r })
	if len(content.Text) <= keptBytes {
		f.kept = slices.Insert(f.kept[:min(len(f.kept), keptPages-1)], 0, keptPage{r, content, time.Now()})
	}
}
