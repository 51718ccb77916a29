// Package text is the one place where bytes become text, and where text is cut.
package text

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	simd "github.com/segmentio/asm/utf8"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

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
	enc, err := d.Choose(data, named)
	if err != nil {
		return "", err
	}
	decoded, err := enc.Decode(data)
	if err != nil {
		return "", err
	}
	return string(decoded), nil
}

// Choose returns the encoding in which [Decoder.Decode] reads data.
func (d Decoder) Choose(data []byte, named string) (Encoding, error) {
	return d.choose(data, named, simd.Valid(data))
}

// ChooseAt is Choose for content too large to hold. It reads r through buf.
func (d Decoder) ChooseAt(r io.ReaderAt, named string, buf []byte) (Encoding, error) {
	var head []byte
	for offset := int64(0); ; {
		n, err := r.ReadAt(buf, offset)
		atEnd := errors.Is(err, io.EOF)
		if err != nil && !atEnd {
			return Encoding{}, err
		}
		if offset == 0 {
			head = bytes.Clone(buf[:min(n, 4)])
		}
		if !atEnd {
			n = WholeRunes(buf[:n])
		}
		if valid := simd.Valid(buf[:n]); !valid || atEnd {
			return d.choose(head, named, valid)
		}
		offset += int64(n)
	}
}

// ForNew returns the encoding in which to write a new file: named, or else UTF-8.
// It has a BOM where the file could not be read back without one, or the name asks for it.
func (d Decoder) ForNew(named string) (Encoding, error) {
	enc, err := d.choose(nil, named, true)
	if err == nil && (enc.isWide() || strings.EqualFold(named, "utf-8-sig")) {
		var mark []byte
		mark, err = enc.Encode("\uFEFF")
		enc.BOM = string(mark)
	}
	return enc, err
}

// WholeRunes is the length of data without a last character that may go on beyond it.
func WholeRunes(data []byte) int {
	for i := len(data) - 1; i > 0 && i >= len(data)-utf8.UTFMax; i-- {
		if utf8.RuneStart(data[i]) {
			return i
		}
	}
	return len(data)
}

var byteOrderMarks = [...]struct{ mark, label string }{
	{"\xEF\xBB\xBF", "utf-8"},
	{"\xFF\xFE\x00\x00", "utf-32le"}, // before the mark that it starts with
	{"\x00\x00\xFE\xFF", "utf-32be"},
	{"\xFF\xFE", "utf-16le"},
	{"\xFE\xFF", "utf-16be"},
	{"\x84\x31\x95\x33", "gb18030"},
}

func (d Decoder) choose(head []byte, named string, validUTF8 bool) (Encoding, error) {
	enc := Encoding{Name: cmp.Or(strings.ToLower(named), "utf-8"), named: named != ""}
	if named == "" && !validUTF8 {
		enc.Name = cmp.Or(d.Legacy, "gb18030")
	}
	for _, bom := range byteOrderMarks {
		if bytes.HasPrefix(head, []byte(bom.mark)) {
			enc.Name, enc.BOM = bom.label, bom.mark
			break
		}
	}
	if enc.Name == "utf-8" { // as most are; a look-up takes longer than reading a small file
		enc.codec, enc.verbatim = unicode.UTF8, validUTF8
		return enc, nil
	}
	var err error
	if enc.codec, err = Lookup(enc.Name); err != nil {
		return Encoding{}, err
	}
	if name, err := htmlindex.Name(enc.codec); err == nil {
		enc.Name = name
	}
	enc.verbatim = validUTF8 && enc.Name == "utf-8"
	return enc, nil
}

// Lookup finds an encoding by any name that browsers know, or a common one from Python or Windows.
func Lookup(label string) (encoding.Encoding, error) {
	name := label
	switch strings.ToLower(label) {
	case "utf-32le":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), nil
	case "utf-32be":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), nil
	case "hz-gb-2312":
		return simplifiedchinese.HZGB2312, nil
	case "utf-8-sig":
		name = "utf-8"
	case "utf-16-le", "utf-16-be", "latin-1":
		i := strings.LastIndex(label, "-")
		name = label[:i] + label[i+1:]
	case "cp936":
		name = "gbk"
	case "cp950":
		name = "big5"
	case "cp932":
		name = "shift_jis"
	case "cp949":
		name = "euc-kr"
	}
	enc, err := htmlindex.Get(name)
	if err != nil || enc == encoding.Replacement { // which stands for those that browsers refuse
		return nil, tool.Errorf(tool.Invalid, "unknown encoding %.40q; try utf-8, gb18030, big5, shift_jis or utf-16le", label)
	}
	if enc == simplifiedchinese.GBK {
		return simplifiedchinese.GB18030, nil // what files labelled GBK or GB2312 really hold
	}
	return enc, nil
}
