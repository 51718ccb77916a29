package text

import (
	"bytes"
	"io"
	"math"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"magpie/internal/tool"
)

// Encoding is how one piece of content stores its text, as a [Decoder] chose it.
type Encoding struct {
	Name string
	// BOM is the byte order mark that the content starts with, if any.
	BOM string

	codec    encoding.Encoding
	named    bool // the source or the caller named an encoding
	verbatim bool // the content is valid UTF-8 already
}

// Decode returns the content as UTF-8 without its BOM. The result may be a part of data.
func (e Encoding) Decode(data []byte) ([]byte, error) {
	data = data[len(e.BOM):]
	if e.verbatim {
		return data, e.refuseNUL(data)
	}
	// Only the wider UTFs have zero bytes in text, so most binary files need no decoding.
	if !e.isWide() {
		if err := e.refuseNUL(data); err != nil {
			return nil, err
		}
	}
	decoded, _, err := transform.Bytes(e.newChecker(), data)
	if err != nil {
		return nil, e.notText()
	}
	return decoded, nil
}

// NewReader streams what Decode makes of r. Damage may be reported only in place of the end.
func (e Encoding) NewReader(r io.ReaderAt) io.Reader {
	body := io.NewSectionReader(r, int64(len(e.BOM)), math.MaxInt64)
	if e.verbatim {
		return verbatimReader{body, e}
	}
	return transform.NewReader(body, e.newChecker())
}

// Encode returns s in this encoding, without a BOM.
func (e Encoding) Encode(s string) ([]byte, error) {
	encoded, n, err := transform.Bytes(e.codec.NewEncoder(), []byte(s))
	if err != nil {
		return nil, tool.Errorf(tool.Invalid, "%.1q cannot be written in %s, the file's encoding; leave it out, or write a new file", s[n:], e.Name)
	}
	return encoded, nil
}

// Offsets turns ascending offsets in what Decode makes of data into offsets in data,
// so that a part can be replaced without encoding the rest anew.
func (e Encoding) Offsets(data []byte, offsets []int) {
	decoder, source, decoded := e.codec.NewDecoder(), len(e.BOM), 0
	var room []byte
	for i, offset := range offsets {
		if offset-decoded > len(room) {
			room = make([]byte, offset-decoded)
		}
		// A decoder stops at the first character for which there is no room.
		wrote, read, _ := decoder.Transform(room[:offset-decoded], data[source:], true)
		source, decoded = source+read, decoded+wrote
		offsets[i] = source
	}
}

func (e Encoding) isWide() bool { return strings.HasPrefix(e.Name, "utf-") && e.Name != "utf-8" }

func (e Encoding) notText() error {
	return tool.Errorf(tool.Unreadable,
		"the content is not %s text; if it is text, name its encoding with the encoding argument (such as utf-8, utf-16le, big5 or windows-1252)", e.Name)
}

func (e Encoding) refuseNUL(decoded []byte) error {
	if bytes.IndexByte(decoded, 0) >= 0 {
		return tool.Errorf(tool.Unreadable, "the content has zero bytes, so it is not text or is damaged; if it is UTF-16, give utf-16le as the encoding argument")
	}
	return nil
}

type verbatimReader struct {
	io.Reader
	enc Encoding
}

func (r verbatimReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err := r.enc.refuseNUL(p[:n]); err != nil {
		return 0, err
	}
	return n, err
}

// checker makes a decoder fail on bytes that it would silently turn into U+FFFD.
type checker struct {
	transform.Transformer
	enc            Encoding
	genuine        []byte // U+FFFD as the content itself would spell it
	damaged, total int
}

func (e Encoding) newChecker() *checker {
	genuine, _ := e.codec.NewEncoder().Bytes([]byte("\uFFFD")) // most encodings have none
	return &checker{Transformer: e.codec.NewDecoder(), enc: e, genuine: genuine}
}

func (c *checker) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = c.Transformer.Transform(dst, src, atEOF)
	replaced := bytes.Count(dst[:nDst], []byte("\uFFFD"))
	if replaced > 0 && len(c.genuine) > 0 {
		replaced = max(0, replaced-bytes.Count(src[:nSrc], c.genuine))
	}
	c.damaged, c.total = c.damaged+replaced, c.total+nDst
	// Content that names its encoding is still worth reading with a few bad bytes.
	tooMany := !c.enc.named || atEOF && err == nil && c.damaged > c.total/100
	if c.damaged > 0 && tooMany || c.enc.refuseNUL(dst[:nDst]) != nil {
		return 0, 0, c.enc.notText()
	}
	return nDst, nSrc, err
}
