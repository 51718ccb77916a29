package terminal

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"
)

// Between the first two, a terminal sends what is pasted between the last two.
const (
	markPastes, unmarkPastes = "\x1b[?2004h", "\x1b[?2004l"
	pasteStart, pasteEnd     = "\x1b[200~", "\x1b[201~"
)

// pastes keeps pasted text from the line editor, which would send each line as a message
// and take each tab for a key. The editor gets a label in its place.
type pastes struct {
	mu    sync.Mutex // guards pairs
	pairs []string   // each label, then its text
}

// relay passes keys on until either side fails.
func (p *pastes) relay(to io.Writer, from io.Reader) {
	keys := bufio.NewReader(from)
	for {
		if _, err := keys.Peek(1); err != nil {
			return
		}
		waiting, _ := keys.Peek(keys.Buffered())
		typed, _, found := strings.Cut(string(waiting), pasteStart)
		_, _ = keys.Discard(len(typed))
		if found {
			_, _ = keys.Discard(len(pasteStart))
			typed += p.take(keys)
		}
		if _, err := io.WriteString(to, typed); err != nil {
			return
		}
	}
}

// take reads the rest of a paste, and returns what to show for it.
func (p *pastes) take(keys *bufio.Reader) string {
	var all strings.Builder
	for err := error(nil); err == nil && !strings.HasSuffix(all.String(), pasteEnd); {
		var more string
		more, err = keys.ReadString(pasteEnd[len(pasteEnd)-1])
		all.WriteString(more)
	}
	pasted := strings.NewReplacer(pasteEnd, "", "\r\n", "\n", "\r", "\n").Replace(all.String())
	pasted = strings.Trim(pasted, "\n")
	if len(pasted) < 1000 && !strings.ContainsFunc(pasted, unicode.IsControl) {
		return pasted
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	label := fmt.Sprintf("[paste %d: %.20q…]", len(p.pairs)/2+1, strings.TrimSpace(pasted))
	p.pairs = append(p.pairs, label, pasted)
	return label
}

// expand puts the pasted text in place of its labels.
func (p *pastes) expand(line string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.NewReplacer(p.pairs...).Replace(line)
}
