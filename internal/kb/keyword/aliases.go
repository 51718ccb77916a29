package keyword

import (
	"slices"
	"strconv"
	"strings"
	"sync"
)

// An alias is one term for all the ways to write a thing. Texts and queries get the same ones,
// so 三月 meets March, and 138-0013-8000 meets 13800138000.

const (
	maxDigits  = 19 // of a bank card; more are a row of figures
	tailDigits = 4
)

func numberTerm(n int) Term  { return hashTerm(strconv.Itoa(n)) }
func monthTerm(n int) Term   { return hashTerm("month " + strconv.Itoa(n)) }
func weekdayTerm(n int) Term { return hashTerm("weekday " + strconv.Itoa(n)) }

// calendarWords leads from the English names of months and weekdays to their aliases. Only those
// with a capital are looked up, since "may" and "march" are verbs.
var calendarWords = sync.OnceValue(func() map[string]Term {
	words := map[string]Term{}
	for i, names := range strings.Fields(`january,jan february,feb march,mar april,apr may june,jun july,jul
		august,aug september,sep,sept october,oct november,nov december,dec`) {
		for name := range strings.SplitSeq(names, ",") {
			words[name] = monthTerm(i + 1)
		}
	}
	for i, name := range strings.Fields("monday tuesday wednesday thursday friday saturday sunday") {
		words[name], words[name+"s"] = weekdayTerm(i+1), weekdayTerm(i+1)
	}
	return words
})

func (s *scanner) addAlias(term Term, from, to int32) {
	s.tokens = append(s.tokens, token{term, alias, from, to})
}

// at is the letter at i, or an empty gap outside the text.
func (s *scanner) at(i int32) letter {
	if i < 0 || int(i) >= len(s.letters) {
		return letter{}
	}
	return s.letters[i]
}

// digitsBefore returns where the digits that end at to start.
func (s *scanner) digitsBefore(to int32) int32 {
	for s.at(to-1).class == digit {
		to--
	}
	return to
}

// addWordAliases is called with the word that was just added.
func (s *scanner) addWordAliases(from, to int32) {
	if first := s.letters[from]; first.class != digit {
		if first.class == upper {
			if term, ok := calendarWords()[string(s.spell(from, to))]; ok {
				s.addAlias(term, from, to)
			}
		}
		s.addHyphenated(from, to)
		return
	}
	spelling := string(s.spell(from, to))
	suffix := strings.TrimLeft(spelling, "0123456789")
	n, err := strconv.Atoi(strings.TrimSuffix(spelling, suffix))
	short := err == nil && len(spelling)-len(suffix) <= 2
	if short && (slices.Contains([]string{"st", "nd", "rd", "th"}, suffix) || suffix == "" && len(spelling) == 2 && n < 10) {
		s.addAlias(numberTerm(n), from, to) // 14th, 03
	}
	if suffix != "" {
		return
	}
	if short && 1 <= n && n <= 12 && strings.ContainsRune("-/.", s.at(from-1).r) && s.digitsBefore(from-1) == from-5 {
		s.addAlias(monthTerm(n), from, to) // it follows a year
	}
	// People know a phone or a card by its last digits.
	if to-from > 2*tailDigits {
		s.tokens = append(s.tokens, token{hashTerm(string(s.spell(to-tailDigits, to))), part, to - tailDigits, to})
	}
	s.addGrouped(from, to)
}

// addHyphenated lets "wifi" find Wi-Fi and "email" e-mail: a word that follows one or two letters
// and a hyphen is also spelt as one with them.
func (s *scanner) addHyphenated(from, to int32) {
	if s.at(from-1).r != '-' {
		return
	}
	start := from - 1
	for (s.at(start-1).class == lower || s.at(start-1).class == upper) && from-start <= 3 {
		start--
	}
	if before := from - 1 - start; before == 1 || before == 2 {
		s.addAlias(s.stem(start, to), start, to)
	}
}

// addGrouped spells a number that is written in groups, such as 1,850 or (415) 555-0132, as one
// when its last group is reached. A country code is left out.
func (s *scanner) addGrouped(from, to int32) {
	isSeparator := func(i int32) bool { return strings.ContainsRune(" -,", s.at(i).r) }
	if isSeparator(to) && s.at(to+1).class == digit && s.at(to+2).class == digit && s.at(to+3).class == digit {
		return
	}
	start, end, digits := from, to, to-from
	for end-start >= 3 && isSeparator(start-1) && digits <= maxDigits {
		if end = start - 1; s.at(end-1).r == ')' {
			end--
		}
		group := s.digitsBefore(end)
		if group == end || s.at(group-1).r == '+' {
			break
		}
		start, digits = group, digits+end-group
	}
	if start < from && digits <= maxDigits {
		s.addAlias(hashTerm(string(s.spell(start, to))), start, to)
	}
}

// addCharAliases is called with the character at i, which may end a date, an age or a floor.
// Without such a unit, a Chinese numeral is mostly part of a word.
func (s *scanner) addCharAliases(i int32) {
	switch r := s.letters[i].r; r {
	case '一', '二', '三', '四', '五', '六', '日', '天':
		day := min(strings.IndexRune("一二三四五六日天", r)/len("一")+1, 7)
		if before := [2]rune{s.at(i - 2).r, s.at(i - 1).r}; before[1] == '周' {
			s.addAlias(weekdayTerm(day), i-1, i+1)
		} else if before == [2]rune{'星', '期'} || before == [2]rune{'礼', '拜'} {
			s.addAlias(weekdayTerm(day), i-2, i+1)
		} else if r == '日' {
			s.addCounted(i)
		}
	case '年', '月', '号', '点', '岁', '楼', '层':
		s.addCounted(i)
	}
}

// addCounted reads the number before the unit at i.
func (s *scanner) addCounted(i int32) {
	n, from := s.numeralBefore(i)
	if from < i {
		s.addAlias(numberTerm(n), from, i)
	} else if s.letters[i].r == '月' {
		to := i
		if s.at(to-1).r == ' ' {
			to--
		}
		from = s.digitsBefore(to)
		n, _ = strconv.Atoi(string(s.spell(from, to))) // zero if there are none
	}
	if s.letters[i].r == '月' && 1 <= n && n <= 12 {
		s.addAlias(monthTerm(n), from, i+1)
	}
}

// numeralBefore reads the Chinese numeral that ends at to: one below a hundred, or a year
// such as 二〇一八.
func (s *scanner) numeralBefore(to int32) (n int, from int32) {
	const ten = 10
	value := func(i int32) int {
		switch r := s.at(i).r; r {
		case '〇':
			return 0
		case '两':
			return 2
		default:
			return slices.Index([]rune{'零', '一', '二', '三', '四', '五', '六', '七', '八', '九', '十'}, r)
		}
	}
	for from = to; value(from-1) >= 0 && to-from < 4; {
		from--
	}
	for i := from; i < to; i++ {
		switch v := value(i); {
		case v == ten:
			n = max(n, 1) * ten
		case i > from && value(i-1) == ten:
			n += v
		default:
			n = n*ten + v
		}
	}
	return n, from
}
