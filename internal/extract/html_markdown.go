package extract

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// maxIndents keeps deep nesting from multiplying the size of the text.
const maxIndents = 10

// markdownWriter writes separators and markers only once text follows them, so that elements
// with no chosen text leave no trace.
type markdownWriter struct {
	chosen  textSet
	oneLine bool // as in a table cell
	out     []byte

	indents []markdownIndent
	breaks  int  // line ends owed before the next text
	space   bool // a space is owed
}

// markdownIndent is what a list item or quote puts before its first and its other lines.
type markdownIndent struct {
	first, rest string
	started     bool
}

func htmlMarkdown(root *html.Node, chosen textSet) string {
	w := markdownWriter{chosen: chosen}
	w.children(root)
	return string(w.out)
}

// lineOf is the content of n on one line.
func lineOf(n *html.Node) string { return new(markdownWriter).line(n) }

func (w *markdownWriter) line(n *html.Node) string {
	inner := markdownWriter{chosen: w.chosen, oneLine: true}
	inner.children(n)
	return string(inner.out)
}

func (w *markdownWriter) children(n *html.Node) {
	for child := n.FirstChild; child != nil; child = child.NextSibling {
		w.node(child)
	}
}

func (w *markdownWriter) wants(n *html.Node) bool { return w.chosen == nil || w.chosen[n] }

func (w *markdownWriter) node(n *html.Node) {
	if n.Type == html.TextNode {
		if w.wants(n) {
			w.words(n.Data)
		} else {
			w.space = true
		}
		return
	}
	breaks := breaksAround(n)
	w.separate(breaks)
	switch tag := n.DataAtom; {
	case tag == atom.Br:
		w.separate(min(w.breaks+1, 2))
	case tag == atom.Img:
		if alt := htmlAttr(n, "alt"); w.breaks == 0 && strings.Contains(htmlAttr(n, "class"), "emoji") {
			w.words(alt)
		}
	case tag == atom.Sup:
		w.superscript(n)
	case tag == atom.A && n.PrevSibling != nil && n.PrevSibling.DataAtom == atom.A:
		// A menu that style sheets space out, unless it is Chinese prose.
		w.space = w.space || len(w.out) > 0 && w.out[len(w.out)-1] < utf8.RuneSelf
		w.children(n)
	case tag == atom.Code || tag == atom.Del || tag == atom.S || tag == atom.Strike:
		w.span(n)
	case w.oneLine || breaks == 0:
		w.children(n)
	default:
		w.block(n)
	}
	w.separate(breaks)
}

func (w *markdownWriter) block(n *html.Node) {
	switch tag := n.DataAtom; {
	case headingLevel(n) > 0:
		if title := w.line(n); title != "" {
			w.write(strings.Repeat("#", headingLevel(n)) + " " + title)
		}
	case tag == atom.Pre:
		w.code(n)
	case tag == atom.Blockquote:
		w.indented(n, "> ", "> ")
	case tag == atom.Li:
		w.indented(n, "- ", "  ")
	case tag == atom.Ol:
		w.numbered(n)
	case isDataTable(n):
		w.table(n)
	default:
		w.children(n)
	}
}

// breaksAround is 2 for an element that is a paragraph, 1 for a line and 0 for inline content.
func breaksAround(n *html.Node) int {
	switch n.DataAtom {
	case atom.P, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6, atom.Pre, atom.Blockquote, atom.Ul, atom.Ol, atom.Dl,
		atom.Table, atom.Hr, atom.Article, atom.Section, atom.Main, atom.Header, atom.Footer, atom.Nav, atom.Aside, atom.Figure, atom.Details:
		return 2
	case atom.Div, atom.Li, atom.Dt, atom.Dd, atom.Tr, atom.Td, atom.Th, atom.Caption, atom.Figcaption, atom.Summary,
		atom.Address, atom.Center, atom.Form, atom.Fieldset, atom.Legend:
		return 1
	}
	return 0
}

func (w *markdownWriter) separate(breaks int) {
	if w.oneLine {
		w.space = w.space || breaks > 0
		return
	}
	if last := len(w.indents) - 1; last >= 0 && (w.indents[last].rest != "> " || !w.indents[last].started) {
		breaks = min(breaks, 1) // lists stay tight
	}
	w.breaks = max(w.breaks, breaks)
}

// write puts out text that has no line end, after whatever is owed.
func (w *markdownWriter) write(text string) {
	switch {
	case len(w.out) == 0:
		w.indent()
	case w.breaks > 0:
		if w.out = append(w.out, '\n'); w.breaks > 1 {
			if len(w.indents) > 0 && w.indents[0].started && w.indents[0].rest == "> " {
				w.out = append(w.out, '>')
			}
			w.out = append(w.out, '\n')
		}
		w.indent()
	case w.space:
		w.out = append(w.out, ' ')
	}
	w.out, w.breaks, w.space = append(w.out, text...), 0, false
}

func (w *markdownWriter) indent() {
	for i, indent := range w.indents {
		if indent.started {
			w.out = append(w.out, indent.rest...)
		} else {
			w.out = append(w.out, indent.first...)
		}
		w.indents[i].started = true
	}
}

// words writes text with its white space collapsed.
func (w *markdownWriter) words(text string) {
	start := 0
	for i, r := range text {
		if r > ' ' && r < utf8.RuneSelf {
			continue
		}
		if space := unicode.IsSpace(r); space || r == '\u200b' || r == '\ufeff' || r == '\u00ad' {
			if i > start {
				w.write(text[start:i])
			}
			start, w.space = i+utf8.RuneLen(r), w.space || space
		}
	}
	if start < len(text) {
		w.write(text[start:])
	}
}

func (w *markdownWriter) indented(n *html.Node, first, rest string) {
	if len(w.indents) == maxIndents {
		w.children(n)
		return
	}
	w.indents = append(w.indents, markdownIndent{first: first, rest: rest})
	w.children(n)
	w.indents = w.indents[:len(w.indents)-1]
}

func (w *markdownWriter) numbered(list *html.Node) {
	number, err := strconv.Atoi(htmlAttr(list, "start"))
	if err != nil {
		number = 1
	}
	for item := range list.ChildNodes() {
		if item.DataAtom != atom.Li {
			w.node(item)
			continue
		}
		marker := strconv.Itoa(number) + ". "
		w.separate(1)
		w.indented(item, marker, strings.Repeat(" ", len(marker)))
		w.separate(1)
		number++
	}
}

// code writes a block that flattenCode has prepared.
func (w *markdownWriter) code(pre *html.Node) {
	if pre.FirstChild == nil || textSize(pre.FirstChild) == 0 || !w.wants(pre.FirstChild) {
		return
	}
	code := strings.TrimLeft(strings.TrimRightFunc(pre.FirstChild.Data, unicode.IsSpace), "\n")
	fence := codeFence(code, 3)
	w.writeLine(fence + htmlAttr(pre, "lang"))
	for line := range strings.SplitSeq(code, "\n") {
		w.writeLine(line)
	}
	w.writeLine(fence)
}

func (w *markdownWriter) writeLine(line string) {
	w.write(line)
	w.breaks = 1
}

// codeFence is a run of backticks longer than any in code.
func codeFence(code string, least int) string {
	run := 0
	for _, c := range []byte(code) {
		if run++; c != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

// span writes inline code or struck-out text.
func (w *markdownWriter) span(n *html.Node) {
	// Around blocks or other spans the marks would mislead.
	nested := func(n *html.Node) bool {
		return breaksAround(n) > 0 || n.DataAtom == atom.Code || n.DataAtom == atom.Del || n.DataAtom == atom.S || n.DataAtom == atom.Strike
	}
	var content string
	if findNode(n, nested) == nil {
		content = w.line(n)
	}
	switch {
	case content == "":
		w.children(n)
	case n.DataAtom != atom.Code:
		w.write("~~" + content + "~~")
	case strings.Contains(content, "`"):
		w.write(codeFence(content, 1) + " " + content + " " + codeFence(content, 1))
	default:
		w.write("`" + content + "`")
	}
}

// superscript keeps 10³ from reading as 103.
func (w *markdownWriter) superscript(n *html.Node) {
	first := findNode(n, func(n *html.Node) bool { return textSize(n) > 0 })
	if first != nil && w.wants(first) && isExponent(first.Data) {
		w.write("^")
	}
	w.children(n)
}

// isExponent tells raised text that would merge with a number from the likes of ® and the "st" of 1st.
func isExponent(text string) bool {
	r, _ := utf8.DecodeRuneInString(text)
	return strings.ContainsRune("0123456789+-−", r) || len(text) == 1 && unicode.IsLetter(r)
}
