package extract

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

func isTableRow(n *html.Node) bool  { return n.DataAtom == atom.Tr }
func isTableCell(n *html.Node) bool { return n.DataAtom == atom.Td || n.DataAtom == atom.Th }

// isDataTable tells a table of values from one that lays out a page.
func isDataTable(table *html.Node) bool {
	if table.DataAtom != atom.Table || htmlAttr(table, "role") == "presentation" {
		return false
	}
	if findNode(table, func(n *html.Node) bool { return n.DataAtom == atom.Table || n.DataAtom == atom.Pre }) != nil {
		return false
	}
	rows, columns, largest, headed := 0, 0, 0, false
	for row := range elementsWhere(table, isTableRow) {
		cells := 0
		for cell := range elementsWhere(row, isTableCell) {
			size, _ := sizeOf(cell)
			cells, largest, headed = cells+1, max(largest, size), headed || cell.DataAtom == atom.Th
		}
		rows, columns = rows+1, max(columns, cells)
	}
	return rows > 1 && columns > 1 && (largest < 1000 || headed && largest < 5000)
}

func (w *markdownWriter) table(table *html.Node) {
	for caption := range elementsWhere(table, func(n *html.Node) bool { return n.DataAtom == atom.Caption }) {
		w.node(caption)
		w.separate(2)
	}
	rows := w.tableGrid(table)
	width := 0
	for _, row := range rows {
		width = max(width, len(row))
	}
	for i, row := range rows {
		if i == 0 { // Markdown fills short rows itself, but drops cells beyond the header
			row = append(row, make([]string, width-len(row))...)
		}
		w.writeLine("| " + strings.Join(row, " | ") + " |")
		if i == 0 {
			w.writeLine("|" + strings.Repeat("---|", width))
		}
	}
}

// tableGrid puts each cell in its column. One that spans rows is repeated, so each row stands alone.
func (w *markdownWriter) tableGrid(table *html.Node) (rows [][]string) {
	type hanging struct {
		text string
		rows int
	}
	var above []hanging // by column
	// Spans may add only so much to what the table holds, or a few bytes could ask for gigabytes.
	spare := 0
	for tr := range elementsWhere(table, isTableRow) {
		var row []string
		takeHanging := func() {
			for i := len(row); i < len(above) && above[i].rows > 0 && spare > 0; i++ {
				row = append(row, above[i].text)
				above[i].rows--
				spare -= 3 + len(above[i].text)
			}
		}
		for cell := range elementsWhere(tr, isTableCell) {
			spare += 200
			takeHanging()
			text := strings.ReplaceAll(w.line(cell), "|", `\|`)
			for range cellSpan(cell, "colspan", 1+max(spare, 0)/3) {
				if len(above) == len(row) {
					above = append(above, hanging{})
				}
				above[len(row)] = hanging{rows: cellSpan(cell, "rowspan", 1<<16) - 1}
				if len(text) <= 150 {
					above[len(row)].text = text
				}
				row, text, spare = append(row, text), "", spare-3
			}
		}
		takeHanging()
		if slices.ContainsFunc(row, func(text string) bool { return text != "" }) {
			rows = append(rows, row)
		}
	}
	return rows
}

func cellSpan(cell *html.Node, attr string, limit int) int {
	span, _ := strconv.Atoi(strings.TrimSpace(htmlAttr(cell, attr)))
	return min(max(span, 1), limit)
}
