package learn

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"magpie/internal/llm"
	"magpie/internal/text"
	"magpie/internal/tool"
)

// Limits on one answer, beyond which a model is rambling.
const (
	maxFacts       = 20
	maxFactChars   = 500
	maxAnswerBytes = 256 << 10
)

var (
	bullet   = lazily(`^(?:[-*+]\s+|[•·]\s*|-\p{Han}|\d{1,2}[.)]\s+|\d{1,2}[、）]\s*|\d{1,2}\.\p{Han})`)
	replaces = lazily(`(?i)[\[(【（]\s*(?:replaces?|替换|取代)[\s:：#]*([^\])】）]*)[\])】）][.。]?`)
	nothing  = lazily(`(?i)^(?:none|n/a|nothing|null|无|没有|暂无)(?:$|[^\p{L}\s])|^(?:no|there (?:is|are) no(?:thing)?|nothing)\b.*\b(?:facts?|remember\w*|information)\b|^(?:对话中)?(?:没有|无|暂无).*(?:值得|需要|可).{0,4}(?:记|提取|保存)`)
	secret   = lazily(`(?i)(?:password|passcode|api[ _-]?key|token|密码|口令|密钥|验证码)[^,，。]{0,12}(?:\bis\b|是|为|成|[:：=])\s*["“']?[!-~]{4,}|\bsk-[\w-]{16,}`)
)

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

type fact struct {
	text     string
	replaces []string
}

// parse reads a model's list of facts. If any line is a list item, only those count; bare
// lines and a JSON array of strings are taken too, since an owner's own prompt may ask for them.
func parse(answer string) []fact {
	answer, _ = text.CutBytes(strings.TrimPrefix(answer, "\ufeff"), maxAnswerBytes)
	var lines, items []string
	for line := range strings.Lines(llm.Answer(answer)) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "```") {
			continue
		}
		lines = append(lines, line)
		if mark := bullet().FindString(line); mark != "" {
			items = append(items, line[len(strings.TrimRightFunc(mark, unicode.IsLetter)):])
		}
	}
	if whole := strings.Join(lines, "\n"); items == nil && tool.Unmarshal([]byte(whole), &items) != nil {
		if items = lines; strings.HasPrefix(whole, "{") || strings.HasPrefix(whole, "[") || strings.HasPrefix(whole, "NONE") {
			return nil // JSON of a shape that we cannot know, or a no with its reasons
		}
	}
	var facts []fact
	for _, item := range items {
		var f fact
		for _, mark := range replaces().FindAllStringSubmatch(item, -1) {
			f.replaces = append(f.replaces, strings.FieldsFunc(mark[1], func(r rune) bool { return r < '0' || r > '9' })...)
		}
		f.replaces = f.replaces[:min(len(f.replaces), maxFacts)]
		f.text = strings.TrimSpace(strings.ReplaceAll(replaces().ReplaceAllString(item, ""), "**", ""))
		switch {
		case len(facts) == maxFacts:
			return facts
		case !strings.ContainsFunc(f.text, unicode.IsLetter), utf8.RuneCountInString(f.text) > maxFactChars:
		case strings.HasSuffix(f.text, ":"), strings.HasSuffix(f.text, "："), strings.HasPrefix(f.text, "#"): // a heading
		case nothing().MatchString(strings.Trim(f.text, "\"'`“”()（）")), secret().MatchString(f.text):
		case !slices.ContainsFunc(facts, func(other fact) bool { return other.text == f.text }):
			facts = append(facts, f)
		}
	}
	return facts
}
