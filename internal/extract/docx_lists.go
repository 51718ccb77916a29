package extract

import (
	"cmp"
	"context"
	"encoding/xml"
	"strconv"
	"strings"

	"magpie/internal/text"
)

const listLevels = 9

// docxLists works out the numbers that Word shows but does not store. Contracts and
// regulations are cited by them: 第三条, 2.1, (a).
type docxLists struct {
	kinds map[string]*listKind
	lists map[string]*listUse
}

// listKind defines the levels of a list. All lists of one kind count on from each other.
type listKind [listLevels]struct {
	listLabel
	start, current int
	begun          bool
}

type listLabel struct{ format, pattern string }

type listUse struct {
	kind     string
	restarts map[int]int           // by level: the number with which this list starts afresh
	labels   [listLevels]listLabel // those that replace its kind's
}

func readLists(ctx context.Context, file officeFile) (*docxLists, error) {
	l := &docxLists{map[string]*listKind{}, map[string]*listUse{}}
	kind, use, level := &listKind{}, &listUse{restarts: map[int]int{}}, 0
	return l, file.scan(ctx, "word/numbering.xml", func(open []string, token xml.Token) error {
		element, ok := token.(xml.StartElement)
		switch value := xmlAttr(element, "val"); {
		case !ok:
		case within(open, "abstractNum"):
			kind = &listKind{}
			l.kinds[xmlAttr(element, "abstractNumId")] = kind
		case within(open, "num"):
			use = &listUse{restarts: map[int]int{}}
			l.lists[xmlAttr(element, "numId")] = use
		case within(open, "abstractNum", "lvl"), within(open, "lvlOverride"):
			level = smallNumber(xmlAttr(element, "ilvl"), listLevels-1)
		case within(open, "abstractNum", "lvl", "start"):
			kind[level].start = smallNumber(value, 1e6)
		case within(open, "abstractNum", "lvl", "numFmt"):
			kind[level].format = value
		case within(open, "abstractNum", "lvl", "lvlText"):
			kind[level].pattern, _ = text.Cut(value, 50)
		case within(open, "lvlOverride", "lvl", "numFmt"):
			use.labels[level].format = value
		case within(open, "lvlOverride", "lvl", "lvlText"):
			use.labels[level].pattern, _ = text.Cut(value, 50)
		case within(open, "num", "abstractNumId"):
			use.kind = value
		case within(open, "lvlOverride", "startOverride"):
			use.restarts[level] = smallNumber(value, 1e6)
		}
		return nil
	})
}

// next counts a paragraph and returns what stands before its text.
func (l *docxLists) next(list string, level int) string {
	use := l.lists[list]
	if use == nil || l.kinds[use.kind] == nil {
		return ""
	}
	kind := l.kinds[use.kind]
	for i := range kind {
		switch counter := &kind[i]; {
		case i > level:
			counter.begun = false
		case !counter.begun:
			counter.current, counter.begun = counter.start, true
		case i == level:
			counter.current++
		}
	}
	if start, ok := use.restarts[level]; ok {
		kind[level].current = start
		delete(use.restarts, level)
	}
	own := cmp.Or(use.labels[level], kind[level].listLabel)
	if own.format == "bullet" {
		return "- "
	}
	label := own.pattern
	for i, counter := range kind[:level+1] {
		label = strings.ReplaceAll(label, "%"+strconv.Itoa(i+1), numeral(counter.current, cmp.Or(use.labels[i].format, counter.format)))
	}
	return strings.TrimLeft(label+" ", " ")
}

func numeral(n int, format string) string {
	switch {
	case format == "none":
		return ""
	case n < 1 || n > 999:
	case strings.HasPrefix(format, "lower"):
		return strings.ToLower(numeral(n, "upper"+format[len("lower"):]))
	case format == "upperLetter":
		return strings.Repeat(string(rune('A'+(n-1)%26)), (n-1)/26+1)
	case format == "upperRoman":
		return romanDigit(n/100, "CDM") + romanDigit(n/10%10, "XLC") + romanDigit(n%10, "IVX")
	case strings.Contains(format, "Counting"): // chineseCounting, japaneseCounting and their kin
		return chineseNumeral(n)
	case strings.HasPrefix(format, "decimalEnclosedCircle") && n <= 20:
		return string(rune('①' + n - 1))
	}
	return strconv.Itoa(n)
}

func romanDigit(digit int, letters string) string {
	shape := [...]string{"", "0", "00", "000", "01", "1", "10", "100", "1000", "02"}[digit]
	return strings.Map(func(r rune) rune { return rune(letters[r-'0']) }, shape)
}

// chineseNumeral spells 1 to 999.
func chineseNumeral(n int) string {
	digit := func(d int) string { return string([]rune("零一二三四五六七八九")[d]) }
	var s string
	if n >= 100 {
		s = digit(n/100) + "百"
	}
	switch tens := n / 10 % 10; {
	case n >= 10 && n < 20:
		s = "十"
	case tens > 0:
		s += digit(tens) + "十"
	case n > 100 && n%10 > 0:
		s += "零"
	}
	if n%10 > 0 {
		s += digit(n % 10)
	}
	return s
}
