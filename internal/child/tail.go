package child

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"magpie/internal/text"
)

const (
	tailLines = 20
	lineBytes = 2000
)

// tail keeps the last lines written to it, in bounded memory.
type tail struct {
	onLine  func(string)
	partial []byte

	mu    sync.Mutex // guards lines
	lines []string
}

func (t *tail) Write(data []byte) (int, error) {
	for line := range bytes.Lines(data) {
		t.partial = append(t.partial, line[:min(len(line), lineBytes-len(t.partial))]...)
		if line[len(line)-1] == '\n' {
			t.flush()
		}
	}
	return len(data), nil
}

func (t *tail) flush() {
	raw := bytes.TrimRight(t.partial, " \r\n")
	cut := len(t.partial) == lineBytes
	t.partial = t.partial[:0]
	if len(raw) == 0 {
		return
	}
	// Programs on Chinese Windows complain in GBK.
	line, err := text.Decoder{}.Decode(raw, "")
	if err != nil || cut {
		line = strings.ToValidUTF8(string(raw), "")
	}
	if cut {
		line += "…"
	}
	t.mu.Lock()
	t.lines = append(t.lines[max(0, len(t.lines)+1-tailLines):], line)
	t.mu.Unlock()
	if t.onLine != nil {
		t.onLine(line)
	}
}

func (t *tail) last() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.lines)
}
