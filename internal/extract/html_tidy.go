package extract

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// tidyHTML removes what a reader would not see, and reduces each formula and code block to one
// text node, so that later steps keep or drop it whole.
func tidyHTML(doc *html.Node) {
	var hidden []*html.Node
	tidyChildren(doc, &hidden)

	// Some pages hide their content until scripts run, or offer it only in <noscript>.
	// So what is hidden stays if it is nearly all that there is.
	shown, _ := sizeOf(doc)
	sizes := make([]int, len(hidden))
	for i, n := range hidden {
		sizes[i], _ = sizeOf(n)
		shown -= sizes[i]
	}
	for i, n := range hidden {
		if sizes[i] < max(4*shown, littleText) {
			n.Parent.RemoveChild(n)
		} else if n.DataAtom == atom.Noscript {
			n.Data, n.DataAtom = "div", atom.Div
		}
	}
}

// tidyChildren collects the outermost hidden elements in hidden or, if that is nil, removes them.
func tidyChildren(parent *html.Node, hidden *[]*html.Node) {
	var next *html.Node
	for n := parent.FirstChild; n != nil; n = next {
		next = n.NextSibling
		if n.Type != html.ElementNode {
			continue
		}
		class := htmlAttr(n, "class")
		switch formula := formulaOf(n, class); {
		case formula != "":
			replaceContent(n, formula)
		case isDecoration(n, class) || hidden == nil && isHidden(n):
			parent.RemoveChild(n)
		case hidden != nil && isHidden(n):
			*hidden = append(*hidden, n)
			tidyChildren(n, nil)
		case n.DataAtom == atom.Pre:
			tidyChildren(n, nil)
			flattenCode(n)
		default:
			tidyChildren(n, hidden)
		}
	}
}

func isDecoration(n *html.Node, class string) bool {
	switch n.DataAtom {
	case atom.Head, atom.Title, atom.Meta, atom.Link, atom.Svg, atom.Template, atom.Select, atom.Datalist,
		atom.Object, atom.Canvas, atom.Audio, atom.Video, atom.Rt, atom.Rp:
		return true
	case atom.Button:
		return n.Parent.DataAtom == atom.Pre // "Copy"
	case atom.A:
		if mark := n.FirstChild; mark != nil && mark == n.LastChild && isAnchorMark(mark.Data, htmlAttr(n, "href")) {
			return true
		}
	}
	for name := range strings.FieldsSeq(class) {
		switch name {
		// The line numbers of code highlighters, and the marks beside headings.
		case "lineno", "linenos", "linenumber", "lnt", "pre-numbering", "line-numbers-rows", "line-numbers-wrapper", "hljs-ln-numbers", "hljs-button",
			"rouge-gutter", "code-snippet__line-index", "mw-editsection", "headerlink", "hash-link":
			return true
		case "gutter":
			return n.DataAtom == atom.Td
		}
	}
	return false
}

// isAnchorMark reports the text of a link that only marks its own heading or line of code.
func isAnchorMark(text, href string) bool {
	isLineNumber := strings.Trim(text, "0123456789") == "" && (href == "#"+text || href == "#L"+text)
	return isLineNumber || text == "#" || text == "¶" || text == "§"
}

// isHidden ignores the visibility style, with which WeChat hides each article until it has loaded.
func isHidden(n *html.Node) bool {
	hidden := n.DataAtom == atom.Noscript || n.DataAtom == atom.Dialog
	for _, attr := range n.Attr {
		switch attr.Key {
		case "hidden":
			hidden = hidden || attr.Val != "until-found"
		case "role":
			hidden = hidden || attr.Val == "tooltip"
		case "aria-hidden":
			hidden = hidden || attr.Val == "true"
		case "style":
			hidden = hidden || strings.Contains(strings.ToLower(strings.ReplaceAll(attr.Val, " ", "")), "display:none")
		}
	}
	// Another tab is a click away, and React streams finished parts as <div hidden id="S:1">.
	return hidden && htmlAttr(n, "role") != "tabpanel" && !strings.HasPrefix(htmlAttr(n, "id"), "S:")
}

// formulaOf returns the TeX of MathML, KaTeX, Wikipedia's and Zhihu's formulas between dollar signs.
func formulaOf(n *html.Node, class string) string {
	tex := htmlAttr(n, "data-tex")
	if n.DataAtom == atom.Math || class == "katex" || strings.HasPrefix(class, "mwe-math-element") {
		tex = htmlAttr(n, "alttext")
		isSource := func(n *html.Node) bool { return htmlAttr(n, "encoding") == "application/x-tex" }
		if source := findNode(n, isSource); source != nil {
			tex = lineOf(source)
		}
	}
	if tex = strings.TrimSpace(tex); tex == "" {
		return ""
	}
	if inner, wrapped := strings.CutPrefix(tex, `{\displaystyle `); wrapped {
		tex = strings.TrimSuffix(inner, "}")
	}
	return "$" + tex + "$"
}

// flattenCode leaves a <pre> with its text as the only child and its language as the only attribute.
func flattenCode(pre *html.Node) {
	var code []byte
	endLine := func() {
		if len(code) > 0 && code[len(code)-1] != '\n' {
			code = append(code, '\n')
		}
	}
	var visit func(*html.Node)
	visit = func(n *html.Node) {
		// WeChat gives each line a <code> of its own.
		line := breaksAround(n) > 0 || n.DataAtom == atom.Code && n.PrevSibling != nil && n.PrevSibling.DataAtom == atom.Code
		if line {
			endLine()
		}
		if n.Type == html.TextNode {
			code = append(code, n.Data...)
		} else if n.DataAtom == atom.Br {
			code = append(code, '\n')
		}
		for child := range n.ChildNodes() {
			visit(child)
		}
		if line {
			endLine()
		}
	}
	visit(pre)

	inner := findNode(pre, func(n *html.Node) bool { return n.DataAtom == atom.Code })
	language := cmp.Or(codeLanguage(inner), codeLanguage(pre), codeLanguage(pre.Parent), codeLanguage(pre.Parent.Parent))
	replaceContent(pre, strings.ReplaceAll(string(code), "\u00a0", " "))
	pre.Attr = []html.Attribute{{Key: "lang", Val: language}}
}

func replaceContent(n *html.Node, text string) {
	n.Attr, n.FirstChild, n.LastChild = nil, nil, nil
	n.AppendChild(&html.Node{Type: html.TextNode, Data: text})
}

func codeLanguage(n *html.Node) string {
	if n == nil {
		return ""
	}
	const letters = "abcdefghijklmnopqrstuvwxyz0123456789+#-"
	class := htmlAttr(n, "class")
	for name := range strings.FieldsSeq(strings.ToLower(class[:min(len(class), 200)])) {
		for _, prefix := range []string{"language-", "lang-", "highlight-source-", "highlight-"} {
			language, ok := strings.CutPrefix(name, prefix)
			if ok && strings.Trim(language, letters) == "" && !slices.Contains([]string{"default", "none", "plaintext"}, language) {
				return language
			}
		}
	}
	return ""
}
