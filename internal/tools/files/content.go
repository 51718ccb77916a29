package files

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"magpie/internal/extract"
	"magpie/internal/sandbox"
	"magpie/internal/text"
)

const (
	blockSize   = 64 << 10
	maxWhole    = 2 << 20  // larger files are streamed
	maxLine     = 16 << 20 // longer lines are passed on in parts
	maxDocument = 32 << 20
)

// buffer is working memory that is reused from file to file.
type buffer []byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func (b *buffer) sized(n int) []byte {
	*b = slices.Grow((*b)[:0], n)
	return (*b)[:n]
}

// content is a file's text as UTF-8 with LF line ends.
type content struct {
	encoding text.Encoding
	// lineEnd is the first that the file has, as far as it has been read.
	lineEnd string
	// The text is whole, or else streamed from file.
	whole []byte
	file  io.ReaderAt
}

// openText decides on a file's encoding. The result is valid while buf is not reused.
func (s *Service) openText(file io.ReaderAt, size int64, named string, buf *buffer) (c content, err error) {
	if size > 0 && size <= maxWhole { // some file systems give all files the size 0
		data := buf.sized(int(size))
		if _, err := file.ReadAt(data, 0); err == nil { // else it has shrunk, or streaming reports the error
			return s.decode(data, named)
		}
	}
	c.file = file
	c.encoding, err = s.Decoder.ChooseAt(file, named, buf.sized(blockSize))
	return c, err
}

func (s *Service) decode(data []byte, named string) (c content, err error) {
	if c.encoding, err = s.Decoder.Choose(data, named); err != nil {
		return c, err
	}
	if data, err = c.encoding.Decode(data); err != nil {
		return c, err
	}
	c.whole = c.unixLines(data)
	return c, nil
}

func (s *Service) readDocument(ctx context.Context, name string, file io.ReaderAt, size int64, named string) (extract.Document, error) {
	data, err := sandbox.ReadSized(name, file, size, maxDocument)
	if err != nil {
		return extract.Document{}, err
	}
	return extract.Read(ctx, s.Decoder, extract.Source{Name: name, Encoding: named, Data: data})
}

func (c *content) unixLines(block []byte) []byte {
	if c.lineEnd == "" {
		c.lineEnd = text.LineEnd(block)
	}
	return text.UnixLines(block)
}

// eachBlock passes the text to visit in blocks of whole lines, until visit returns false.
func (c *content) eachBlock(ctx context.Context, buf *buffer, visit func(block []byte) bool) error {
	if c.file == nil {
		visit(c.whole)
		return nil
	}
	reader, pending := c.encoding.NewReader(c.file), buf.sized(blockSize)[:0:blockSize]
	for ctx.Err() == nil {
		n, err := io.ReadFull(reader, pending[len(pending):cap(pending)])
		pending = pending[:len(pending)+n]
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			visit(c.unixLines(pending))
			return nil
		}
		if err != nil {
			return err
		}
		end := wholeLines(pending)
		if end == 0 && len(pending) < maxLine {
			pending = append(make([]byte, 0, 2*len(pending)), pending...)
			continue
		}
		if end == 0 {
			end = text.WholeRunes(pending)
		}
		if !visit(c.unixLines(pending[:end])) {
			return nil
		}
		pending = pending[:copy(pending, pending[end:])]
	}
	return ctx.Err()
}

// wholeLines is the length of the complete lines in data. A CR at the very end may be half of a CRLF.
func wholeLines(data []byte) int {
	end := bytes.LastIndexByte(data, '\n') + 1
	return end + bytes.LastIndexByte(bytes.TrimSuffix(data[end:], []byte("\r")), '\r') + 1
}

// countLines reads the text to its end, which also proves that all of it decodes.
func (c *content) countLines(ctx context.Context, buf *buffer) (int, error) {
	ends, open := 0, false
	err := c.eachBlock(ctx, buf, func(block []byte) bool {
		if len(block) > 0 {
			ends, open = ends+bytes.Count(block, newline), block[len(block)-1] != '\n'
		}
		return true
	})
	if open {
		ends++
	}
	return ends, err
}

var newline = []byte{'\n'}
