package extract

import (
	"slices"
	"strconv"
	"strings"

	readability "codeberg.org/readeck/go-readability/v2"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const (
	// littleText is the size in bytes under which text is not taken for a page's content.
	littleText = 400
	// maxScoringWork caps the sum of all nodes' depths, with which Readability's time grows.
	// An 800 KB article of Wikipedia comes to a third of it.
	maxScoringWork = 750_000
)

// textSet holds chosen text nodes of a page. The nil set stands for all of them.
type textSet map[*html.Node]bool

func (s textSet) add(root *html.Node) {
	for n := range textNodes(root) {
		s[n] = true
	}
}

// sizeIn is the size of the chosen text below root.
func (s textSet) sizeIn(root *html.Node) (size int) {
	for n := range root.Descendants() {
		if n.Type == html.TextNode && s[n] {
			size += textSize(n)
		}
	}
	return size
}

// mainText chooses the text that a page is there for, and is nil if it finds little.
func mainText(doc *html.Node) textSet {
	if scoringWork(doc, 0) > maxScoringWork {
		removeFurniture(doc)
		return nil
	}
	all, prose := sizeOf(doc)
	if all < littleText {
		return nil
	}
	main := articleText(doc)
	if len(main) == 0 {
		return nil
	}
	main.restoreBlocks(doc)
	main.addOtherPosts(doc)
	if size := main.sizeIn(doc); size < littleText || size < 5*littleText && size < prose/10 {
		return nil
	}
	return main
}

func scoringWork(n *html.Node, depth int) int {
	work := depth * (1 + len(n.Data)/16)
	for child := n.FirstChild; child != nil; child = child.NextSibling {
		work += scoringWork(child, depth+1)
	}
	return work
}

// isFurniture reports the parts of a page that declare themselves not to be its content.
func isFurniture(n *html.Node) bool {
	switch htmlAttr(n, "role") {
	case "navigation", "banner", "contentinfo", "complementary", "search", "dialog":
		return true
	}
	return n.DataAtom == atom.Nav || n.DataAtom == atom.Aside || n.DataAtom == atom.Footer
}

// removeFurniture serves pages too large to score, which are nearly all content anyway.
func removeFurniture(doc *html.Node) {
	for _, n := range slices.Collect(elementsWhere(doc, isFurniture)) {
		if size, _ := sizeOf(n); size < 256<<10 { // more is an unclosed tag that took in the page
			n.Parent.RemoveChild(n)
		}
	}
}

// articleText is the text that Readability keeps. It works on a copy, whose text nodes carry
// their number: its own output has lost the structure that tables, code and threads need.
func articleText(doc *html.Node) textSet {
	var originals []*html.Node
	var numberedCopy func(*html.Node) *html.Node
	numberedCopy = func(n *html.Node) *html.Node {
		clone := &html.Node{Type: n.Type, DataAtom: n.DataAtom, Data: n.Data}
		if textSize(n) > 0 {
			clone.Attr = []html.Attribute{{Key: "number", Val: strconv.Itoa(len(originals))}}
			originals = append(originals, n)
		}
		for _, attr := range n.Attr {
			switch attr.Key {
			case "class", "id", "role", "rel", "itemprop", "colspan", "rowspan":
				clone.Attr = append(clone.Attr, attr)
			case "href": // only its kind counts
				clone.Attr = append(clone.Attr, html.Attribute{Key: "href", Val: attr.Val[:min(len(attr.Val), 2)]})
			}
		}
		for child := n.FirstChild; child != nil; child = child.NextSibling {
			clone.AppendChild(numberedCopy(child))
		}
		return clone
	}
	parser := readability.NewParser()
	parser.DisableJSONLD, parser.KeepClasses = true, true
	article, err := parser.ParseAndMutate(numberedCopy(doc), nil)
	if err != nil || article.Node == nil {
		return nil
	}
	kept := textSet{}
	for n := range textNodes(article.Node) {
		if i, err := strconv.Atoi(htmlAttr(n, "number")); err == nil {
			kept[originals[i]] = true
		}
	}
	return kept
}

// restoreBlocks puts back the code, tables, words and headings that Readability drops from inside
// an article for having few commas or an unlucky class.
func (s textSet) restoreBlocks(doc *html.Node) {
	article := s.container(doc)
	isBlock := func(n *html.Node) bool { return n.DataAtom == atom.Pre || isDataTable(n) || isFurniture(n) }
	for n := range elementsWhere(article, isBlock) {
		if all, prose := sizeOf(n); !isFurniture(n) && prose > all/3 {
			s.add(n)
		}
	}
	for p := range elementsWhere(article, func(n *html.Node) bool { return n.DataAtom == atom.P }) {
		if all, _ := sizeOf(p); s.sizeIn(p) > all/2 {
			s.add(p)
		}
	}
	s.restoreHeadings(article)
}

// restoreHeadings chooses each heading that chosen text follows, past an "Edit" link or the like.
func (s textSet) restoreHeadings(article *html.Node) {
	var waiting []*html.Node
	skipped := 0
	var visit func(*html.Node)
	visit = func(n *html.Node) {
		switch {
		case headingLevel(n) > 0:
			waiting, skipped = append(waiting, n), 0
		case s[n]:
			for _, heading := range waiting {
				s.add(heading)
			}
			waiting = nil
		case textSize(n) > 0:
			if skipped += textSize(n); skipped > 20 {
				waiting = nil
			}
		case !isFurniture(n):
			for child := range n.ChildNodes() {
				visit(child)
			}
		}
	}
	visit(article)
}

// container is the innermost element that holds all the chosen text.
func (s textSet) container(doc *html.Node) *html.Node {
	var first, last *html.Node
	for n := range textNodes(doc) {
		if s[n] {
			if last = n; first == nil {
				first = n
			}
		}
	}
	above := slices.Collect(first.Ancestors())
	for n := range last.Ancestors() {
		if slices.Contains(above, n) {
			return n
		}
	}
	return doc
}

// addOtherPosts completes a thread, of which Readability takes a single post or the answers alone.
// If most chosen text lies in elements of one class, the others of that class are content too.
func (s textSet) addOtherPosts(doc *html.Node) {
	var longest *html.Node
	for n := range textNodes(doc) {
		if s[n] && (longest == nil || textSize(n) > textSize(longest)) {
			longest = n
		}
	}
	total, tried := s.sizeIn(doc), 0
	for post := range longest.Ancestors() {
		class := htmlAttr(post, "class")
		if class == "" || breaksAround(post) == 0 {
			continue
		}
		posts := slices.Collect(elementsWhere(doc, func(n *html.Node) bool { return n.Data == post.Data && htmlAttr(n, "class") == class }))
		covered := 0
		for _, n := range posts {
			covered += s.sizeIn(n)
		}
		if len(posts) > 1 && covered > total/2 {
			for _, n := range posts {
				if all, prose := sizeOf(n); prose > all/2 && s.sizeIn(n) == 0 && !slices.ContainsFunc(slices.Collect(n.Ancestors()), isFurniture) {
					s.add(n)
				}
			}
			return
		}
		if tried++; tried == 4 {
			return
		}
	}
}

func headingLevel(n *html.Node) int {
	if n.Type != html.ElementNode || len(n.Data) != 2 || n.Data[0] != 'h' {
		return 0
	}
	return strings.IndexByte("123456", n.Data[1]) + 1
}
