package tool

import (
	"encoding/binary"
	"encoding/json/jsontext"
	"math/bits"
	"slices"

	"github.com/segmentio/asm/utf8"
)

// appendQuoted is [jsontext.AppendQuote] at eight bytes a step. A result's text is quoted twice,
// which at the library's pace is most of what a long one costs.
func appendQuoted(dst []byte, text string) []byte {
	out := append(slices.Grow(dst, len(text)+len(text)/4+16), '"')
	rest := text
	for len(rest) >= 8 {
		word := binary.LittleEndian.Uint64([]byte(rest[:8]))
		out = binary.LittleEndian.AppendUint64(out, word)
		found := needsEscape(word)
		if found == 0 {
			rest = rest[8:]
			continue
		}
		plain := bits.TrailingZeros64(found) / 8
		out, rest = appendEscape(out[:len(out)-8+plain], rest[plain]), rest[plain+1:]
	}
	for _, b := range []byte(rest) {
		if needsEscape(uint64(b))&0x80 != 0 {
			out = appendEscape(out, b)
		} else {
			out = append(out, b)
		}
	}
	if !utf8.Valid(out[len(dst):]) {
		out, _ = jsontext.AppendQuote(dst, text) // replaces what is invalid
		return out
	}
	return append(out, '"')
}

// needsEscape has its lowest set bit at the top of the first control character, quote or backslash.
func needsEscape(word uint64) uint64 {
	const each = 0x0101010101010101
	return ((word - each*' ') | (word ^ each*'"' - each) | (word ^ each*'\\' - each)) &^ word & (each * 0x80)
}

func appendEscape(dst []byte, b byte) []byte {
	const hex = "0123456789abcdef"
	if letter := shortEscapes[b]; letter != 0 {
		return append(dst, '\\', letter)
	}
	return append(dst, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}
