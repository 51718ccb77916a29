package extract

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// rejoinLines undoes the line breaks that fall inside Chinese and Japanese sentences,
// where they split words. Other lines stay as they are set on the page.
func rejoinLines(page string) string {
	var out strings.Builder
	previous := ""
	for line := range strings.Lines(ordinaryCharacters(page)) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if previous != "" && !wraps(previous, line) {
			out.WriteByte('\n')
		}
		out.WriteString(line)
		previous = line
	}
	return out.String()
}

// wraps judges whether line ended only because it ran out of room. Widths are in columns,
// two to a Chinese character.
func wraps(line, next string) bool {
	const fullLine, wideCell, indent = 40, 12, 4
	last, _ := utf8.DecodeLastRuneInString(line)
	first, _ := utf8.DecodeRuneInString(next)
	if !isWide(last) || strings.ContainsRune("。！？；：", last) || startsItem(next) {
		return false
	}
	width, gaps := measure(line)
	switch {
	case gaps > 1 || !isWide(first):
		return false // a table row, or a break that may stand for a space
	case width >= fullLine:
		return true
	case gaps > 0:
		return false
	case width < wideCell:
		return utf8.RuneCountInString(next) == 1 // else more likely a list of names
	}
	next, _, _ = strings.Cut(next, " ") // other cells may follow
	nextWidth, _ := measure(next)
	return width+indent >= nextWidth // a heading is shorter than what follows it
}

// measure gives a line's width, and how many spaces stand between wide characters.
func measure(line string) (width, gaps int) {
	var before, previous rune
	for _, r := range line {
		if width++; isWide(r) {
			width++
			if previous == ' ' && isWide(before) {
				gaps++
			}
		}
		before, previous = previous, r
	}
	return width, gaps
}

func isWide(r rune) bool {
	return r >= 0x3000 && r <= 0x30FF || r >= 0xFF00 && r <= 0xFF60 || r > 0x2000 && (unicode.Is(unicode.Han, r) || strings.ContainsRune("“”‘’—…", r))
}

// startsItem recognises 一、 （二） and 第三条 followed by a space.
func startsItem(line string) bool {
	body := strings.TrimPrefix(strings.TrimPrefix(line, "第"), "（")
	rest := strings.TrimLeft(body, "零一二三四五六七八九十百0123456789")
	if rest == body {
		return false
	}
	rest = strings.TrimLeft(rest, "章节条")
	return rest == "" && body != line || strings.IndexAny(rest, "、） \u3000") == 0
}

// ordinaryCharacters replaces look-alikes that a search would not find. Browsers and macOS
// print 文 as the radical ⽂, which shares its glyph.
func ordinaryCharacters(page string) string {
	const radicals, meant = "⺠⻄⻅⻆⻉⻋⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻬⻮⻰⻳", "民西见角贝车长门青韦页风飞食马骨鬼鱼鸟卤麦黄齐齿龙龟"
	var out strings.Builder
	for _, r := range page {
		switch {
		case r == 0xFFFE, r < ' ' && r != '\n' && r != '\t': // U+FFFE is PDFium's hyphen at a line's end
		case r >= 0x2F00 && r <= 0x2FD5, r >= 0xF900 && r <= 0xFB06:
			out.WriteString(norm.NFKC.String(string(r)))
		case r >= 0x2E80 && r < 0x2F00 && strings.ContainsRune(radicals, r):
			out.WriteString(meant[strings.IndexRune(radicals, r):][:len("民")])
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}
