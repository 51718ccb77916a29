package text

import "bytes"

// UnixLines turns CRLF and CR into LF. It works in place.
func UnixLines(text []byte) []byte {
	end := bytes.IndexByte(text, '\r')
	if end < 0 {
		return text
	}
	for rest, more := text[end+1:], true; more; {
		var line []byte
		line, rest, more = bytes.Cut(bytes.TrimPrefix(rest, []byte("\n")), []byte("\r"))
		text[end] = '\n'
		end += 1 + copy(text[end+1:], line)
	}
	return text[:end]
}

// LineEnd is what ends the first line of text. It is empty if nothing does.
func LineEnd(text []byte) string {
	switch i := bytes.IndexAny(text, "\r\n"); {
	case i < 0:
		return ""
	case text[i] == '\n':
		return "\n"
	case bytes.HasPrefix(text[i:], []byte("\r\n")):
		return "\r\n"
	}
	return "\r"
}
