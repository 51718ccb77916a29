package extract

import (
	"bytes"
	"encoding/xml"
)

// docxFormula writes one of Word's equations as TeX. Its text alone would turn (a+b)/c into a+bc.
type docxFormula struct {
	tex  []byte
	open []formulaPart
}

// formulaPart is an element of an equation that has not ended yet.
type formulaPart struct {
	name, before, after string
	// What goes around and between the operands, which are its children named e.
	first, between, last string
	operands             int
}

var formulaParts = map[string]formulaPart{
	"num":   {before: `\frac{`, after: "}"},
	"den":   {before: "{", after: "}"},
	"sup":   {before: "^{", after: "}"},
	"sub":   {before: "_{", after: "}"},
	"lim":   {before: "_{", after: "}"},
	"rad":   {before: `\sqrt`, first: "{", last: "}"},
	"deg":   {before: "[", after: "]"},
	"bar":   {first: `\overline{`, last: "}"},
	"fName": {after: " "},
	"nary":  {before: "∫", first: " "},
	"d":     {first: "(", between: "|", last: ")"},
	"m":     {before: `\begin{matrix}`, after: `\end{matrix}`},
	"mr":    {between: " & ", last: ` \\ `},
	"eqArr": {between: ` \\ `},
}

func (f *docxFormula) start(open []string, element xml.StartElement) {
	part, value := formulaParts[element.Name.Local], xmlAttr(element, "val")
	part.name = element.Name.Local
	// The cases below look no higher than the equation's own elements, which are all in f.open.
	switch top := len(f.open) - 1; {
	case part.name == "e":
		if parent := &f.open[top]; parent.operands == 0 {
			f.tex = append(f.tex, parent.first...)
		} else {
			f.tex = append(f.tex, parent.between...)
		}
		f.open[top].operands++
	case within(open, "d", "dPr", "begChr"):
		f.open[top-1].first = value
	case within(open, "d", "dPr", "sepChr"):
		f.open[top-1].between = value
	case within(open, "d", "dPr", "endChr"):
		f.open[top-1].last = value
	case within(open, "nary", "naryPr", "chr"):
		f.tex = append(bytes.TrimSuffix(f.tex, []byte("∫")), value...)
	case within(open, "acc", "accPr", "chr"):
		f.open[top-1].last = value // a combining accent
	}
	f.tex, f.open = append(f.tex, part.before...), append(f.open, part)
}

// end reports whether the whole equation has ended.
func (f *docxFormula) end() bool {
	part := pop(&f.open)
	if rest, empty := bytes.CutSuffix(f.tex, []byte(part.before)); empty && (part.name == "sup" || part.name == "sub" || part.name == "deg") {
		f.tex = rest // Word keeps the unused places of a root or a sum
	} else {
		f.tex = append(f.tex, part.last+part.after...)
	}
	return len(f.open) == 0
}
