package llm

import (
	"bytes"
	"strings"
)

const (
	openThink  = "<think>"
	closeThink = "</think>"
	// Google's models have these, which count only at the start.
	openThought  = "<thought>"
	closeThought = "</thought>"
)

// thinkFilter takes a model's thoughts out of its content, wherever the chunks are cut.
// Thoughts lie between the tags, or before a lone closing tag when the prompt template opened
// them. A tag right after a backquote is being spoken of, and stays.
type thinkFilter struct {
	emit func(string)
	// doubtful holds text back until a closing tag, or the end, shows what it is.
	doubtful bool
	// unopened is set when a lone closing tag came.
	unopened bool

	answer   []byte
	emitted  int // bytes of answer
	thinking bool
	opened   int // where in answer the open tag stands
	closed   bool
}

// Answer returns content without the thoughts in it.
func Answer(content string) string {
	var f thinkFilter
	f.write(content)
	return f.end()
}

func (f *thinkFilter) write(content string) {
	for piece := range strings.SplitAfterSeq(content, ">") {
		if len(f.answer) == 0 {
			piece = strings.TrimLeft(piece, " \t\r\n")
		}
		f.answer = append(f.answer, piece...)
		switch {
		case !f.thinking && f.endsWith(openThink):
			f.thinking, f.opened = true, len(f.answer)-len(openThink)
		case string(f.answer) == openThought:
			f.thinking, f.opened = true, 0
		case f.thinking && (f.endsWith(closeThink) || f.opened == 0 && f.endsWith(closeThought)):
			f.answer = f.answer[:f.opened]
			f.thinking, f.doubtful, f.closed = false, false, true
		case !f.closed && f.endsWith(closeThink):
			f.answer, f.emitted = f.answer[:0], 0
			f.unopened, f.doubtful, f.closed = true, false, true
		case f.endsWith(closeThink):
			f.answer = f.answer[:len(f.answer)-len(closeThink)]
		}
		f.emitted = min(f.emitted, len(f.answer))
	}
	switch {
	case f.doubtful, bytes.HasPrefix([]byte(openThought), f.answer):
	case f.thinking:
		f.flush(f.opened)
	default:
		f.flush(len(f.answer) - f.partialTag())
	}
}

func (f *thinkFilter) endsWith(tag string) bool {
	before, ok := bytes.CutSuffix(f.answer, []byte(tag))
	return ok && !bytes.HasSuffix(before, []byte("`"))
}

// partialTag is the length of the ending that the next chunk could make a tag.
func (f *thinkFilter) partialTag() int {
	for n := min(len(closeThink)-1, len(f.answer)); n > 0; n-- {
		if tail := string(f.answer[len(f.answer)-n:]); strings.HasPrefix(openThink, tail) || strings.HasPrefix(closeThink, tail) {
			return n
		}
	}
	return 0
}

func (f *thinkFilter) flush(upTo int) {
	if f.emit != nil && upTo > f.emitted {
		f.emit(string(f.answer[f.emitted:upTo]))
		f.emitted = upTo
	}
}

// end returns the answer. A tag that opens in mid-answer and never closes was only text.
func (f *thinkFilter) end() string {
	if f.thinking && f.opened == 0 {
		return ""
	}
	f.flush(len(f.answer))
	return string(bytes.TrimSpace(f.answer))
}
