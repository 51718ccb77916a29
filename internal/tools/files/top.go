package files

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"unicode/utf8"

	"magpie/internal/extract"
)

const (
	// minUnsurveyed is the size from which a file's first lines are shown without a pass over all of it.
	minUnsurveyed = 8 << 20
	// proofOfUTF8 is more non-ASCII bytes than a text in another encoding makes valid UTF-8 by chance.
	proofOfUTF8 = 256
)

// topOut leaves out what only the whole file can tell.
type topOut struct {
	readOut
	TotalLines *int `json:"total_lines,omitzero"`
}

// readTop answers from the first block of a huge file, if that holds the wanted lines and nothing
// further on could change how they read. Any failure is left for the full read to report.
func (s *Service) readTop(ctx context.Context, name string, file io.ReaderAt, size int64, in readIn, buf *buffer) (topOut, bool) {
	if size < minUnsurveyed || in.StartLine < 0 || in.EndLine <= 0 || in.Encoding != "" || extract.IsDocument(name) {
		return topOut{}, false
	}
	block := buf.sized(blockSize)
	if _, err := file.ReadAt(block, 0); err != nil {
		return topOut{}, false
	}
	top, err := s.decode(block[:wholeLines(block)], "")
	lines := bytes.Count(top.whole, newline)
	if err != nil || top.encoding.Name != "utf-8" || lines < in.EndLine {
		return topOut{}, false
	}
	out, err := s.page(ctx, name, surveyed{content: top, lines: lines}, blockSize, in, buf)
	// An offset counts bytes, so the lines that it skips must be certain too.
	isASCII := in.Offset == 0 && nonASCII([]byte(out.Content)) == 0
	if err != nil || !isASCII && nonASCII(top.whole) < proofOfUTF8 {
		return topOut{}, false
	}
	out.Encoding, out.Note = "", cmp.Or(out.Note, fmt.Sprintf("the file has %s; start_line=-1 gives total_lines", humanSize(size)))
	return topOut{readOut: out}, true
}

func nonASCII(data []byte) (count int) {
	for _, b := range data {
		count += int(b / utf8.RuneSelf)
	}
	return count
}
