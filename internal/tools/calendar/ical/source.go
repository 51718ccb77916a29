package ical

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"magpie/internal/text"
)

// source is a file's bytes and its unfolded lines. Changes are spliced into the bytes, so
// whatever they do not replace stays exactly as it was.
type source struct {
	raw      []byte   // the file, converted to UTF-8 if it was UTF-16 or UTF-32
	lines    []string // unfolded and decoded
	offsets  []int    // where each line starts in raw, and then len(raw)
	newline  string
	encoding text.Encoding  // of raw
	wide     *text.Encoding // of the file, if raw was converted
	splices  []splice
}

// splice replaces the lines from begin up to end.
type splice struct {
	begin, end int
	with       block
}

func readSource(data []byte, decoder text.Decoder) (source, error) {
	s := source{raw: data, newline: "\r\n"}
	// Lines can be found in the bytes of any encoding but these.
	if enc, err := decoder.Choose(data, ""); err == nil && (strings.HasPrefix(enc.Name, "utf-16") || strings.HasPrefix(enc.Name, "utf-32")) {
		narrow, err := enc.Decode(data)
		if err != nil {
			return s, errEncoding
		}
		s.raw, s.wide = append([]byte("\uFEFF"), narrow...), &enc
	}
	// Unfolding comes before decoding, since many programs fold in the middle of a character.
	unfolded := s.unfold()
	var err error
	if s.encoding, err = decoder.Choose(unfolded, ""); err != nil {
		return s, err
	}
	decoded, err := s.encoding.Decode(unfolded)
	if s.lines = strings.Split(string(decoded), "\n"); err != nil || len(s.lines) != len(s.offsets)-1 {
		return s, errEncoding
	}
	return s, nil
}

var errEncoding = errors.New("it holds NUL bytes, or its encoding is neither UTF-8 nor the legacy_encoding setting; save it as UTF-8 text")

// unfold joins folded lines, ends each with a line feed, and notes where they start.
func (s *source) unfold() []byte {
	raw, ending := s.raw, byte('\n')
	switch first := bytes.IndexByte(raw, '\n'); {
	case first < 0 && bytes.IndexByte(raw, '\r') >= 0:
		s.newline, ending = "\r", '\r'
	case first > 0 && raw[first-1] != '\r':
		s.newline = "\n"
	}
	out := make([]byte, 0, len(raw))
	s.offsets = make([]int, 1, bytes.Count(raw, []byte{ending})+2)
	for at := 0; at < len(raw); {
		piece, _, _ := bytes.Cut(raw[at:], []byte{ending})
		out = append(out, bytes.TrimRight(piece, "\r")...)
		for at += len(piece); at < len(raw) && (raw[at] == '\n' || raw[at] == '\r'); {
			at++
		}
		switch {
		case at == len(raw):
		case raw[at] == ' ' || raw[at] == '\t':
			at++
		default:
			out, s.offsets = append(out, '\n'), append(s.offsets, at)
		}
	}
	s.offsets = append(s.offsets, len(raw))
	return out
}

// lineNumber is the number that an editor shows for an unfolded line.
func (s *source) lineNumber(index int) int {
	return 1 + bytes.Count(s.raw[:s.offsets[index]], []byte(s.newline[len(s.newline)-1:]))
}

func (s *source) replace(begin, end int, with block) {
	s.splices = append(s.splices, splice{begin, end, with})
}

// spliced is the file with its changes, in its own encoding and line ends.
func (s *source) spliced() ([]byte, error) {
	slices.SortStableFunc(s.splices, func(a, b splice) int { return cmp.Or(a.begin-b.begin, a.end-b.end) })
	out, done := make([]byte, 0, len(s.raw)+1024), 0
	for _, change := range s.splices {
		out = append(out, s.raw[done:s.offsets[change.begin]]...)
		done = s.offsets[change.end]
		for _, l := range change.with {
			if l.raw == nil {
				var err error
				if l.raw, err = s.encoding.Encode(fold(l.text, s.newline)); err != nil {
					return nil, err
				}
			}
			out = append(out, l.raw...)
		}
	}
	if out = append(out, s.raw[done:]...); s.wide != nil {
		return s.wide.Encode(string(out))
	}
	return out, nil
}

// fold breaks a line into pieces of at most 75 bytes, between characters.
func fold(line, newline string) string {
	var out strings.Builder
	for room := 75; ; room = 74 {
		piece, more := text.CutBytes(line, room)
		if piece == "" { // bytes that are no characters
			piece = line[:min(room, len(line))]
		}
		out.WriteString(piece + newline)
		if !more {
			return out.String()
		}
		out.WriteByte(' ')
		line = line[len(piece):]
	}
}
