// Package text is the one place where bytes become text, and where text is cut.
package text

import (
	"bytes"
	"cmp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"magpie/internal/tool"
)

// Decoder turns the bytes of files, pages and mail into text. It never guesses.
type Decoder struct {
	// Legacy is the encoding of bytes that are not UTF-8 and name no other. Empty is GB18030.
	Legacy string
}

// Decode reads data in the encoding that its BOM gives, else in named (what the source or an
// encoding argument says), else as UTF-8, or in the legacy encoding if it is not valid UTF-8.
func (d Decoder) Decode(data []byte, named string) (string, error) {
	label := named
	switch {
	case named != "":
	case utf8.Valid(data):
		label = "utf-8"
	default:
		label = cmp.Or(d.Legacy, "gb18030")
	}
	enc, err := Lookup(label)
	if err != nil {
		return "", err
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(enc.NewDecoder()), data)
	text := string(decoded)
	damaged := strings.Count(text, "\uFFFD") - bytes.Count(data, []byte("\uFFFD"))
	// A page or mail that names its encoding is still worth reading with a few bad bytes.
	if named != "" {
		damaged -= len(text) / 100
	}
	if err != nil || damaged > 0 || strings.Contains(text, "\x00") {
		return "", tool.Errorf(tool.Unreadable,
			"the content is not %s text; if it is text, name its encoding with the encoding argument (such as utf-16le, big5 or shift_jis)", label)
	}
	return text, nil
}

// Lookup finds an encoding by any name that browsers know.
func Lookup(label string) (encoding.Encoding, error) {
	enc, err := htmlindex.Get(label)
	if err != nil {
		return nil, tool.Errorf(tool.Invalid, "unknown encoding %q; try utf-8, gb18030, big5, shift_jis or utf-16le", label)
	}
	if enc == simplifiedchinese.GBK {
		return simplifiedchinese.GB18030, nil // what files labelled GBK or GB2312 really hold
	}
	return enc, nil
}
