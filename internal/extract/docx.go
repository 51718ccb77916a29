package extract

import (
	"context"
	"encoding/xml"
	"slices"
	"strconv"
	"strings"
)

// docxParagraph is a paragraph, or the part of a style that paragraphs inherit.
type docxParagraph struct {
	style   string
	heading int    // 1 to 9, or 0 for body text
	list    string // the numbering that it takes part in
	level   int
	text    []byte
	look    docxLook // of the end of text
}

// set takes a paragraph property, and ignores other elements.
func (p *docxParagraph) set(open []string, element xml.StartElement) {
	value := xmlAttr(element, "val")
	switch {
	case within(open, "pPr", "pStyle"), within(open, "style", "basedOn"):
		p.style = value
	case within(open, "pPr", "outlineLvl"):
		p.heading = (smallNumber(value, 9) + 1) % 10
	case within(open, "numPr", "numId"):
		p.list = value
	case within(open, "numPr", "ilvl"):
		p.level = smallNumber(value, listLevels-1)
	}
}

func smallNumber(value string, limit int) int {
	n, _ := strconv.Atoi(value)
	return min(max(n, 0), limit)
}

// docxReader turns a stream of WordprocessingML into lines. Paragraphs nest through text
// boxes and tables through cells, hence the stacks.
type docxReader struct {
	styles     map[string]*docxParagraph
	lists      *docxLists
	paragraphs []docxParagraph
	rows       [][]string
	blocks     [][]string // the lines of the body, and of each open cell
	covered    []int      // the further columns that each open cell spans
	look       docxLook   // of the open run
	formula    docxFormula
	notes      docxNotes
	noteLabel  string // owed to the next paragraph that has text
	skipDepth  int    // the depth of the element being skipped, or 0
	size       int
}

// readDOCX gives the text as it stands with all tracked changes accepted, then the notes.
func readDOCX(ctx context.Context, file officeFile, main string) (string, error) {
	styles, err := readStyles(ctx, file)
	if err != nil {
		return "", err
	}
	lists, err := readLists(ctx, file)
	if err != nil {
		return "", err
	}
	r := docxReader{styles: styles, lists: lists, notes: docxNotes{}, blocks: make([][]string, 1)}
	for _, part := range []string{main, "word/footnotes.xml", "word/endnotes.xml"} {
		err := file.scan(ctx, part, func(open []string, token xml.Token) error {
			r.take(open, token)
			return checkProgress(ctx, r.size+len(r.formula.tex))
		})
		if err != nil {
			return "", err
		}
	}
	return strings.Join(r.blocks[0], "\n\n"), nil
}

// readStyles is needed because style ids say nothing: Chinese Word calls its headings "1", "2".
func readStyles(ctx context.Context, file officeFile) (map[string]*docxParagraph, error) {
	styles, style := map[string]*docxParagraph{}, &docxParagraph{}
	return styles, file.scan(ctx, "word/styles.xml", func(open []string, token xml.Token) error {
		switch element, ok := token.(xml.StartElement); {
		case !ok:
		case within(open, "styles", "style"):
			style = &docxParagraph{}
			styles[xmlAttr(element, "styleId")] = style
		case within(open, "style", "name"):
			name := strings.ToLower(xmlAttr(element, "val"))
			if level, ok := strings.CutPrefix(name, "heading "); ok || name == "title" {
				style.heading = max(1, smallNumber(level, 9))
			}
		default:
			style.set(open, element)
		}
		return nil
	})
}

func (r *docxReader) take(open []string, token xml.Token) {
	if r.skipDepth > 0 {
		if _, ok := token.(xml.EndElement); ok && len(open) == r.skipDepth {
			r.skipDepth = 0
		}
		return
	}
	switch token := token.(type) {
	case xml.StartElement:
		r.start(open, token)
	case xml.EndElement:
		r.end(token.Name.Local)
	case xml.CharData:
		switch {
		case !within(open, "r", "t"):
		case len(r.formula.open) > 0:
			r.formula.tex = append(r.formula.tex, token...)
		default:
			r.write(string(token))
		}
	}
}

func (r *docxReader) start(open []string, element xml.StartElement) {
	switch name := element.Name.Local; {
	case slices.Contains([]string{"del", "moveFrom", "pPrChange", "rPrChange", "tcPrChange", "trPrChange", "Fallback", "rt"}, name):
		r.skipDepth = len(open) // withdrawn text or format, a second copy for old programs, or a pronunciation
	case name == "oMath", len(r.formula.open) > 0:
		r.formula.start(open, element)
	case name == "r":
		r.look = docxLook{}
	case within(open, "r", "rPr", name):
		r.look.set(element)
	case name == "footnoteReference", name == "endnoteReference":
		r.write(r.notes.mark(element))
	case (name == "footnote" || name == "endnote") && len(open) == 2:
		r.noteLabel = ""
		if kind := xmlAttr(element, "type"); kind == "" || kind == "normal" { // else the rule above the notes
			r.noteLabel = r.notes.mark(element) + ": "
		}
	case name == "p":
		r.paragraphs = append(r.paragraphs, docxParagraph{})
	case name == "tr":
		r.rows = append(r.rows, nil)
	case name == "tbl":
		r.blocks = append(r.blocks, nil)
	case name == "tc":
		r.blocks, r.covered = append(r.blocks, nil), append(r.covered, 0)
	case within(open, "tr", "trPr", "gridBefore"):
		r.rows[len(r.rows)-1] = make([]string, smallNumber(xmlAttr(element, "val"), 64))
		r.size += len(r.rows[len(r.rows)-1])
	case within(open, "tc", "tcPr", "gridSpan"):
		r.covered[len(r.covered)-1] = max(0, smallNumber(xmlAttr(element, "val"), 64)-1)
	case within(open, "r", "sym"):
		r.write(docxSymbol(element))
	case within(open, "r", "tab"):
		r.write("\t")
	case within(open, "r", "br"), within(open, "r", "cr"):
		r.write("\n")
	case within(open, "r", "noBreakHyphen"):
		r.write("-")
	case len(r.paragraphs) > 0:
		r.paragraphs[len(r.paragraphs)-1].set(open, element)
	}
}

func (r *docxReader) write(text string) {
	if n := len(r.paragraphs); n > 0 {
		r.paragraphs[n-1].write(text, r.look)
		r.size += len(text)
	}
}

func (r *docxReader) end(name string) {
	if len(r.formula.open) > 0 {
		if r.formula.end() {
			r.look = docxLook{}
			r.write("$" + strings.TrimSpace(string(r.formula.tex)) + "$")
			r.formula.tex = nil
		}
		return
	}
	switch name {
	case "p":
		r.addLine(r.render(pop(&r.paragraphs)))
	case "tc":
		covered := pop(&r.covered)
		if cell := strings.Join(pop(&r.blocks), " "); len(r.rows) > 0 {
			row := &r.rows[len(r.rows)-1]
			*row = append(append(*row, cell), make([]string, covered)...)
			r.size += 1 + covered
		}
	case "tr":
		r.addLine(tableRow(pop(&r.rows)))
	case "tbl":
		r.addLine(strings.Join(pop(&r.blocks), "\n"))
	}
}

func (r *docxReader) addLine(line string) {
	if line != "" {
		r.blocks[len(r.blocks)-1] = append(r.blocks[len(r.blocks)-1], line)
	}
}

func (r *docxReader) render(p docxParagraph) string {
	style := r.styles[p.style]
	for range 10 { // styles can be based on each other in a circle
		if style == nil {
			break
		}
		if p.heading == 0 {
			p.heading = style.heading
		}
		if p.list == "" {
			p.list, p.level = style.list, max(p.level, style.level)
		}
		style = r.styles[style.style]
	}
	label := r.lists.next(p.list, p.level)
	r.size += len(label)
	p.write("", docxLook{}) // ends what is struck out
	text := strings.TrimSpace(string(p.text))
	switch {
	case text == "":
		return ""
	case r.noteLabel != "":
		label, r.noteLabel = r.noteLabel+label, ""
	case p.heading > 0 && len(r.blocks) == 1:
		return strings.Repeat("#", min(p.heading, 6)) + " " + label + text
	}
	return label + text
}

func pop[T any](stack *[]T) T {
	top := (*stack)[len(*stack)-1]
	*stack = (*stack)[:len(*stack)-1]
	return top
}
