package extract

import (
	"cmp"
	"encoding/xml"
	"slices"
	"strconv"
	"strings"
)

// docxLook is the formatting of a run that changes what its text means.
type docxLook struct{ raised, struck, hidden bool }

// set takes a run property, and ignores other elements.
func (l *docxLook) set(element xml.StartElement) {
	value := xmlAttr(element, "val")
	on := !slices.Contains([]string{"0", "false", "off"}, value)
	switch element.Name.Local {
	case "vertAlign":
		l.raised = value == "superscript"
	case "strike", "dstrike":
		l.struck = l.struck || on
	case "vanish":
		l.hidden = on
	}
}

// write marks struck and raised text as a web page's is marked. Word cuts text into runs
// anywhere, so a mark goes only where the look changes.
func (p *docxParagraph) write(text string, look docxLook) {
	if look.hidden {
		return
	}
	if look.struck != p.look.struck {
		p.text = append(p.text, "~~"...)
	}
	if look.raised && !p.look.raised && isExponent(text) {
		p.text = append(p.text, '^')
	}
	p.text, p.look = append(p.text, text...), look
}

// docxSymbol is the character that a w:sym element picks from a font of pictures: the boxes that
// forms are ticked with, and the μ of μg. An unknown one leaves a mark.
func docxSymbol(element xml.StartElement) string {
	const greek = "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ"
	number, _ := strconv.ParseUint(xmlAttr(element, "char"), 16, 16)
	var known map[byte]rune
	switch code := byte(number); xmlAttr(element, "font") { // with or without a leading F0
	case "Wingdings":
		known = map[byte]rune{0x6F: '☐', 0xA8: '☐', 0xFE: '☑', 0xFD: '☒', 0xFC: '✓', 0xFB: '✗', 0xE0: '→'}
	case "Wingdings 2":
		known = map[byte]rune{0xA3: '☐', 0x52: '☑', 0x53: '☒', 0x54: '☒', 0x50: '✓', 0x4F: '✗'}
	case "Symbol":
		if code >= 'A' && code <= 'z' {
			return string([]rune(greek)[code-'A'])
		}
		known = map[byte]rune{0x2D: '−', 0x3C: '<', 0x3E: '>', 0xA3: '≤', 0xB3: '≥', 0xB0: '°', 0xB1: '±', 0xB4: '×', 0xB8: '÷', 0xB9: '≠', 0xBB: '≈', 0xAE: '→', 0xB7: '•'}
	}
	return string(cmp.Or(known[byte(number)], '\uFFFD'))
}

// docxNotes numbers footnotes and endnotes in the order in which the text refers to them.
type docxNotes map[string]int

// mark is the Markdown label of the note that element is, or refers to.
func (n docxNotes) mark(element xml.StartElement) string {
	key := strings.TrimSuffix(element.Name.Local, "Reference") + xmlAttr(element, "id")
	if n[key] == 0 {
		n[key] = len(n) + 1
	}
	return "[^" + strconv.Itoa(n[key]) + "]"
}
