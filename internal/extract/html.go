package extract

import (
	"bytes"
	"cmp"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"magpie/internal/text"
)

// HTMLOptions say how to read a page. The zero value gives its main text and no links.
type HTMLOptions struct {
	// Base is the page's address, against which links are resolved.
	Base *url.URL
	// Whole takes all visible text, menus included, instead of the main text.
	Whole bool
	// Links asks for the page's web links.
	Links bool
}

// Page is what a web page says.
type Page struct {
	Title string
	// Text is Markdown: headings, lists, quotes, tables, code and formulas. Emphasis and link
	// targets are left out, so that a sentence reads, and is found, as it does on screen.
	// It is empty for a page that only scripts would fill.
	Text string
	// Links has each target once, those of the main text first.
	Links []Link
	// Whole reports that Text is the whole page, as asked or because little main text was found.
	Whole bool
	// MovedTo is where a page with next to no text sends its reader by a meta refresh.
	MovedTo string
}

// Link is a link on a page.
type Link struct {
	URL  string `json:"url"`
	Text string `json:"text"`
}

// HTML reads a page that [DecodeHTML] has decoded.
func HTML(source string, opts HTMLOptions) (Page, error) {
	doc, err := parseHTML(source)
	if err != nil {
		return Page{}, err
	}
	page := Page{Title: htmlTitle(doc)}
	base := htmlBase(doc, opts.Base)
	refresh := htmlRefresh(doc, base)
	tidyHTML(doc)

	var main textSet
	if !opts.Whole {
		main = mainText(doc)
	}
	page.Whole = main == nil
	if opts.Links {
		page.Links = htmlLinks(doc, base, main)
	}
	if page.Text = htmlMarkdown(doc, main); len(page.Text) < littleText {
		page.MovedTo = refresh
	}
	return page, nil
}

// DecodeHTML turns a page's bytes into text. Named is the encoding that the server or the user
// gave, if any; without it, a page that is not UTF-8 is read as its own meta tag says.
func DecodeHTML(decoder text.Decoder, data []byte, named string) (string, error) {
	// A page saved as UTF-8 often keeps the meta tag of its old encoding.
	if named == "" && !utf8.Valid(data) {
		named = metaCharset(data)
	}
	return decoder.Decode(data, named)
}

// metaCharset reads on past the 1,024 bytes that the standard allows, as browsers do.
func metaCharset(data []byte) string {
	for z := html.NewTokenizer(bytes.NewReader(data)); z.Next() != html.ErrorToken; {
		if name, _ := z.TagName(); string(name) != "meta" {
			continue
		}
		for more := true; more; {
			var key, value []byte
			key, value, more = z.TagAttr()
			label := strings.ToLower(string(value))
			if string(key) == "content" {
				_, label, _ = strings.Cut(label, "charset=")
			} else if string(key) != "charset" {
				continue
			}
			label = strings.Trim(label, `"'; `)
			// A tag that could be read byte by byte is not in UTF-16, whatever it says.
			if _, err := text.Lookup(label); err == nil && !strings.HasPrefix(label, "utf-16") {
				return label
			}
		}
	}
	return ""
}

func htmlTitle(doc *html.Node) string {
	var social, heading string
	for n := range doc.Descendants() {
		switch {
		case n.DataAtom == atom.Title && n.Namespace == "":
			if title := lineOf(n); title != "" {
				return title
			}
		case n.DataAtom == atom.Meta && htmlAttr(n, "property") == "og:title":
			social = cmp.Or(social, strings.TrimSpace(htmlAttr(n, "content")))
		case n.DataAtom == atom.H1 && heading == "":
			heading = lineOf(n)
		}
	}
	return cmp.Or(social, heading)
}

func htmlBase(doc *html.Node, address *url.URL) *url.URL {
	address = cmp.Or(address, new(url.URL))
	if n := findNode(doc, func(n *html.Node) bool { return n.DataAtom == atom.Base && htmlAttr(n, "href") != "" }); n != nil {
		if base, err := address.Parse(strings.TrimSpace(htmlAttr(n, "href"))); err == nil {
			return base
		}
	}
	return address
}

// htmlRefresh reads a tag such as <meta http-equiv=refresh content="0; url=/new">.
func htmlRefresh(doc *html.Node, base *url.URL) string {
	meta := findNode(doc, func(n *html.Node) bool {
		return n.DataAtom == atom.Meta && strings.EqualFold(htmlAttr(n, "http-equiv"), "refresh")
	})
	if meta == nil {
		return ""
	}
	delay, href, _ := strings.Cut(htmlAttr(meta, "content"), ";")
	if before, after, _ := strings.Cut(href, "="); strings.EqualFold(strings.TrimSpace(before), "url") {
		href = after
	}
	href = strings.Trim(href, `"' `)
	target, err := base.Parse(href)
	// After ten seconds or more it is a page that renews itself, or a session that ends.
	if err != nil || href == "" || len(strings.TrimSpace(delay)) > 1 || !isWebURL(target) {
		return ""
	}
	return target.String()
}

func isWebURL(u *url.URL) bool { return u.Scheme == "http" || u.Scheme == "https" }

func htmlLinks(doc *html.Node, base *url.URL, main textSet) []Link {
	var inMain, elsewhere []Link
	for n := range elementsWhere(doc, func(n *html.Node) bool { return n.DataAtom == atom.A && htmlAttr(n, "href") != "" }) {
		href := strings.TrimSpace(htmlAttr(n, "href"))
		target, err := base.Parse(href)
		if err != nil || strings.HasPrefix(href, "#") || !isWebURL(target) {
			continue
		}
		label, _ := text.Cut(cmp.Or(lineOf(n), htmlAttr(n, "title")), 120)
		if findNode(n, func(n *html.Node) bool { return main[n] }) != nil {
			inMain = append(inMain, Link{target.String(), label})
		} else {
			elsewhere = append(elsewhere, Link{target.String(), label})
		}
	}
	var links []Link
	index := map[string]int{}
	for _, link := range append(inMain, elsewhere...) {
		if i, seen := index[link.URL]; seen {
			links[i].Text = cmp.Or(links[i].Text, link.Text) // a picture often links before its caption does
		} else {
			index[link.URL] = len(links)
			links = append(links, link)
		}
	}
	return links
}
