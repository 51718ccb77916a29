package keyword

import (
	_ "embed"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

//go:embed simplified.txt
var simplifiedPairs string

// The block that holds nearly all Chinese text.
const firstHan, lastHan = 0x4E00, 0x9FFF

type hanTable struct {
	common [lastHan - firstHan + 1]rune // zero where the character stays as it is
	rare   map[rune]rune
}

var simplified = sync.OnceValue(func() *hanTable {
	table := &hanTable{rare: map[rune]rune{}}
	for line := range strings.Lines(simplifiedPairs) {
		if line[0] == '#' {
			continue
		}
		for pair := range strings.FieldsSeq(line) {
			from, size := utf8.DecodeRuneInString(pair)
			to, _ := utf8.DecodeRuneInString(pair[size:])
			if firstHan <= from && from <= lastHan {
				table.common[from-firstHan] = to
			} else {
				table.rare[from] = to
			}
		}
	}
	return table
})

func (t *hanTable) simplify(r rune) rune {
	var to rune
	if firstHan <= r && r <= lastHan {
		to = t.common[r-firstHan]
	} else {
		to = t.rare[r]
	}
	if to == 0 {
		return r
	}
	return to
}

// class is the part that a character plays.
type class uint8

const (
	gap   class = iota
	lower       // also letters that have no case
	upper
	digit
	gram // of a script that is written without spaces
)

// letter is a character in the form that is compared, and the bytes that it came from.
type letter struct {
	r          rune
	class      class
	start, end int32
}

// fold appends the letters of text: in NFKC and lower case, without Latin accents, simplified.
func fold(letters []letter, text string) []letter {
	var han *hanTable
	for i := 0; i < len(text); {
		r, size := rune(text[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(text[i:])
			if han == nil {
				han = simplified()
			}
		}
		if 0xFF01 <= r && r <= 0xFF5E {
			r -= 0xFEE0 // the full-width forms of ASCII
		}
		switch {
		case r < utf8.RuneSelf:
			r, class := foldASCII(r)
			letters = append(letters, letter{r, class, int32(i), int32(i + size)})
		case firstHan <= r && r <= lastHan:
			letters = append(letters, letter{han.simplify(r), gram, int32(i), int32(i + size)})
		case r == '。' || r == '、' || r == utf8.RuneError:
			letters = append(letters, letter{r, gap, int32(i), int32(i + size)})
		default:
			size = max(size, norm.NFKC.NextBoundaryInString(text[i:], true))
			for _, r := range norm.NFKC.String(text[i : i+size]) {
				letters = appendOther(letters, letter{r: han.simplify(r), start: int32(i), end: int32(i + size)})
			}
		}
		i += size
	}
	return letters
}

func foldASCII(r rune) (rune, class) {
	switch {
	case 'a' <= r && r <= 'z':
		return r, lower
	case 'A' <= r && r <= 'Z':
		return r + 'a' - 'A', upper
	case '0' <= r && r <= '9':
		return r, digit
	}
	return r, gap
}

func appendOther(letters []letter, l letter) []letter {
	switch r := l.r; {
	case 0x300 <= r && r <= 0x36F, unicode.In(r, unicode.Cf, unicode.Variation_Selector) && r != '\u200B':
		return letters // accents, soft hyphens and joiners neither count nor split a word
	case r == 'ー', unicode.Is(unicode.So, r) && r >= 0x2600 && (r < 0x2800 || r >= 0x1F300): // emoji
		l.class = gram
	case !unicode.In(r, unicode.L, unicode.M, unicode.N):
		l.class = gap
	case unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar):
		l.class = gram
	case unicode.IsDigit(r):
		l.class = digit
	default:
		if l.class = lower; unicode.IsUpper(r) {
			l.class = upper
		}
		if unicode.Is(unicode.Latin, r) {
			r, _ = utf8.DecodeRuneInString(norm.NFD.String(string(r)))
		}
		l.r = unicode.ToLower(unicode.ToUpper(r)) // by way of upper case, so that ς meets σ
	}
	return append(letters, l)
}
