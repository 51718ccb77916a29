package extract

import (
	"iter"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"magpie/internal/tool"
)

const maxHTMLTags = 1_000_000

// inertPrefix turns a tag into one that the parser has no rules for.
const inertPrefix = "x-"

func parseHTML(source string) (*html.Node, error) {
	lean, err := leanHTML(source)
	if err != nil {
		return nil, err
	}
	doc, err := html.ParseWithOptions(strings.NewReader(lean), html.ParseOptionEnableScripting(false))
	if err != nil {
		return nil, tool.Errorf(tool.Unreadable, "the page cannot be read (%w); use another source", err)
	}
	for n := range doc.Descendants() {
		if name, renamed := strings.CutPrefix(n.Data, inertPrefix); renamed && n.Type == html.ElementNode {
			n.Data, n.DataAtom = name, atom.Lookup([]byte(name))
		}
	}
	return doc, nil
}

// leanHTML rewrites a page so that parsing it is cheap. Scripts, styles and comments go.
// Formatting tags are made inert: the parser would copy each unclosed one into every later
// paragraph, which lets a small page fill the memory, or nest them beyond its limit.
func leanHTML(source string) (string, error) {
	var lean strings.Builder
	lean.Grow(len(source))
	z := html.NewTokenizer(strings.NewReader(source))
	next := func() (html.TokenType, string) {
		kind := z.Next()
		raw := source[:len(z.Raw())]
		source = source[len(raw):]
		return kind, raw
	}
	for tags := 0; tags <= maxHTMLTags; {
		kind, raw := next()
		switch kind {
		case html.ErrorToken:
			return lean.String(), nil
		case html.TextToken:
			lean.WriteString(escapeTags(raw))
			continue
		case html.CommentToken, html.DoctypeToken:
			continue
		}
		tags++
		if kind == html.SelfClosingTagToken {
			z.NextIsNotRawText() // XHTML's <script/> and SVG's <title/>
		}
		name, _ := z.TagName()
		switch tag := atom.Lookup(name); tag {
		case atom.Script, atom.Style, atom.Textarea, atom.Iframe, atom.Noembed, atom.Noframes, atom.Title, atom.Xmp, atom.Plaintext:
			if kind == html.StartTagToken {
				if kind, content := next(); kind == html.TextToken {
					lean.WriteString(rawTextElement(tag, raw, escapeTags(content)))
				}
			}
		case atom.A, atom.B, atom.Big, atom.Code, atom.Em, atom.Font, atom.I, atom.Nobr, atom.S, atom.Small, atom.Strike, atom.Strong, atom.Tt, atom.U:
			lean.WriteString("</" + inertPrefix + tag.String() + ">")
			if kind != html.EndTagToken {
				lean.WriteString("<" + inertPrefix + raw[1:])
			}
		case atom.Html, atom.Body, atom.Frameset:
			// The parser supplies the first two, without attributes that hide a page until its scripts run.
		case atom.Noscript:
			z.NextIsNotRawText()
			lean.WriteString(raw)
		default:
			lean.WriteString(raw)
		}
	}
	return "", tool.Errorf(tool.TooLarge, "the page has more than %d tags; use a smaller page", maxHTMLTags)
}

func escapeTags(text string) string { return strings.ReplaceAll(text, "<", "&lt;") }

// rawTextElement is what stands in for an element whose content is not markup.
func rawTextElement(tag atom.Atom, startTag, content string) string {
	switch {
	case tag == atom.Title:
		return "<title>" + content + "</title>"
	case tag == atom.Xmp || tag == atom.Plaintext:
		return "<pre>" + content + "</pre>"
	case tag == atom.Script && strings.Contains(startTag, "math/tex") && !strings.Contains(startTag, "MathJax-Element"):
		// A formula that MathJax has not already drawn beside it.
		return "<span>$" + content + "$</span>"
	}
	return ""
}

func htmlAttr(n *html.Node, key string) string {
	value, _ := lookupAttr(n, key)
	return value
}

func lookupAttr(n *html.Node, key string) (string, bool) {
	for _, attr := range n.Attr {
		if attr.Key == key {
			return attr.Val, true
		}
	}
	return "", false
}

// findNode returns the first node below root that matches, or nil.
func findNode(root *html.Node, match func(*html.Node) bool) *html.Node {
	for n := range root.Descendants() {
		if match(n) {
			return n
		}
	}
	return nil
}

// elementsWhere yields the outermost elements below root that match.
func elementsWhere(root *html.Node, match func(*html.Node) bool) iter.Seq[*html.Node] {
	return func(yield func(*html.Node) bool) {
		var visit func(*html.Node) bool
		visit = func(parent *html.Node) bool {
			for n := parent.FirstChild; n != nil; n = n.NextSibling {
				if n.Type != html.ElementNode {
					continue
				}
				if matched := match(n); matched && !yield(n) || !matched && !visit(n) {
					return false
				}
			}
			return true
		}
		visit(root)
	}
}

// textNodes yields the text nodes below root that are not blank.
func textNodes(root *html.Node) iter.Seq[*html.Node] {
	return func(yield func(*html.Node) bool) {
		for n := range root.Descendants() {
			if textSize(n) > 0 && !yield(n) {
				return
			}
		}
	}
}

// textSize is in bytes, which weighs a Chinese character about as much as it says.
func textSize(n *html.Node) int {
	if n.Type != html.TextNode {
		return 0
	}
	return len(strings.TrimSpace(n.Data))
}

// sizeOf measures all the text below n, and the part of it that is prose rather than links.
func sizeOf(n *html.Node) (all, prose int) {
	all = textSize(n)
	prose = all
	for child := n.FirstChild; child != nil; child = child.NextSibling {
		a, p := sizeOf(child)
		all, prose = all+a, prose+p
	}
	if n.DataAtom == atom.A && htmlAttr(n, "href") != "" {
		prose = 0
	}
	return all, prose
}
