// Package prose fits a model's text to a chat that shows no Markdown and limits length.
package prose

import (
	"regexp"
	"strings"
	"sync"
)

type patterns struct{ heading, bullet, rule, tableRule, span *regexp.Regexp }

var markdown = sync.OnceValue(func() patterns {
	return patterns{
		heading:   regexp.MustCompile(`^ {0,3}#{1,6} +(.*?)(?: +#+)? *$`),
		bullet:    regexp.MustCompile(`^(\s*)[-*+] +`),
		rule:      regexp.MustCompile(`^ {0,3}(?:-{3,}|\*{3,}|_{3,}) *$`),
		tableRule: regexp.MustCompile(`^[\s|:-]*(?:-:? *\||\| *:?-)[\s|:-]*$`),
		// A star beside an ASCII letter or digit on its outer side is arithmetic or a wildcard.
		// Underscores are left alone: in a chat, __init__ is more often a name than emphasis.
		// So are tildes, without which struck text would read as still true.
		span: regexp.MustCompile("``(.+?)``|`([^`]+)`" +
			`|!?\[([^][]*)\]\(((?:https?://|mailto:)(?:[^\s()]|\([^\s()]*\))+)(?: +"[^"]*")?\)` +
			`|<(https?://[^\s<>]+)>` +
			`|\B\*\*\*([^\s*](?:[^*]*[^\s*])?)\*\*\*\B` +
			`|\B\*\*([^\s*](?:(?:[^*]|\*[^*])*?[^\s*])?)\*\*` +
			`|(^|\s)\*([\pL](?:[^*]*[\pL\pN.!?。！？])?)\*\B`),
	}
})

// Plain makes Markdown readable as plain text. Code and addresses are kept as they are.
func Plain(text string) string {
	md := markdown()
	var lines []string
	fence := ""
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		trimmed := strings.TrimSpace(line)
		marks, caption := fenceOf(trimmed)
		switch {
		case fence != "" && marks == trimmed && strings.HasPrefix(marks, fence):
			fence = ""
		case fence != "":
			lines = append(lines, line)
		case marks != "":
			if fence = marks; caption != "" {
				lines = append(lines, caption)
			}
		case md.tableRule.MatchString(line):
		case trimmed == "" || md.rule.MatchString(line):
			if len(lines) > 0 && lines[len(lines)-1] != "" {
				lines = append(lines, "")
			}
		case len(trimmed) > 2 && trimmed[0] == '|' && trimmed[len(trimmed)-1] == '|':
			lines = append(lines, spans(strings.TrimSpace(trimmed[1:len(trimmed)-1])))
		default:
			line = md.heading.ReplaceAllString(line, "$1")
			lines = append(lines, spans(md.bullet.ReplaceAllString(line, "$1• ")))
		}
	}
	if plain := strings.Trim(strings.Join(lines, "\n"), "\n"); strings.TrimSpace(plain) != "" {
		return plain
	}
	return strings.TrimSpace(text) // nothing but marks, such as "---", is meant as it is
}

// fenceOf is the run of marks with which the line opens or closes a block of code, and what
// follows them unless that is only the name of a language.
func fenceOf(line string) (marks, caption string) {
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return "", ""
	}
	info := strings.TrimLeft(line, line[:1])
	marks, info = line[:len(line)-len(info)], strings.TrimSpace(info)
	switch {
	case !strings.ContainsFunc(info, func(r rune) bool { return r <= ' ' || r >= '{' || r == '`' }):
		return marks, ""
	case line[0] == '~' || strings.Contains(info, "`"): // a flourish, or code within the line
		return "", ""
	}
	return marks, info
}

func spans(line string) string {
	var b strings.Builder
	done := 0
	for _, at := range markdown().span.FindAllStringSubmatchIndex(line, -1) {
		group := func(n int) string { return line[max(at[2*n], 0):max(at[2*n+1], 0)] }
		b.WriteString(line[done:at[0]])
		done = at[1]
		if label, address := group(3), group(4); address != "" {
			if label != "" && label != address {
				address = spans(label) + " ( " + address + " )" // QQ would take a bracket into the link
			}
			b.WriteString(address)
			continue
		}
		b.WriteString(group(1) + group(2) + group(5) + group(8))
		if emphasised := group(6) + group(7) + group(9); emphasised != "" {
			b.WriteString(spans(emphasised))
		}
	}
	return b.String() + line[done:]
}
