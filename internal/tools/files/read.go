package files

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"magpie/internal/extract"
	"magpie/internal/sandbox"
	"magpie/internal/text"
	"magpie/internal/tool"
)

const maxImage = 10 << 20

type readIn struct {
	Path      string `json:"path"`
	StartLine int    `json:"start_line,omitempty" jsonschema:"from 1; -20 gives the last 20" range:"-1e12,1e12"`
	EndLine   int    `json:"end_line,omitempty"`
	Offset    int    `json:"offset,omitempty" jsonschema:"bytes to skip" range:"0,1e12"`
	MaxBytes  int    `json:"max_bytes,omitempty"`
	Encoding  string `json:"encoding,omitempty"`
}

type readOut struct {
	Path       string `json:"path"`
	Encoding   string `json:"encoding,omitzero"`
	TotalLines int    `json:"total_lines"`
	StartLine  int    `json:"start_line"`
	EndLine    int    `json:"end_line"`
	Truncated  bool   `json:"truncated"`
	Note       string `json:"note,omitempty"`
	Warning    string `json:"warning,omitempty"`
	tool.Long
}

type imageOut struct {
	Path     string `json:"path"`
	MIMEType string `json:"mime_type"`
	Size     int    `json:"size"`
	tool.Pictures
}

func (s *Service) read(ctx context.Context, in readIn) (any, error) {
	name, err := s.Root.Clean(in.Path)
	if err != nil {
		return nil, err
	}
	file, info, err := s.Root.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if isImage(name) {
		return readImage(name, file)
	}
	if in.EndLine > 0 && in.EndLine < in.StartLine {
		return nil, tool.Errorf(tool.Invalid, "end_line %d is before start_line %d", in.EndLine, in.StartLine)
	}
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	if out, ok := s.readTop(ctx, name, file, info.Size(), in, buf); ok {
		return out, nil
	}
	known, err := s.survey(ctx, name, file, info, in.Encoding, buf)
	if err != nil {
		return nil, err
	}
	return s.page(ctx, name, known, info.Size(), in, buf)
}

// page picks the wanted lines from a text of about size bytes.
func (s *Service) page(ctx context.Context, name string, known surveyed, size int64, in readIn, buf *buffer) (readOut, error) {
	if in.StartLine < 0 {
		in.StartLine += known.lines + 1
	}
	if in.MaxBytes <= 0 || in.MaxBytes > s.MaxReadBytes {
		in.MaxBytes = s.MaxReadBytes
	}
	if in.EndLine <= 0 || in.EndLine > known.lines {
		in.EndLine = known.lines
	}
	in.StartLine, in.MaxBytes = max(in.StartLine, 1), max(in.MaxBytes, utf8.UTFMax)
	out := readOut{Path: name, Encoding: known.encoding.Name, TotalLines: known.lines, StartLine: in.StartLine, Warning: known.warning}
	if in.StartLine > in.EndLine {
		out.EndLine, out.Note = in.StartLine-1, fmt.Sprintf("nothing in that range: the file has %d lines", known.lines)
		return out, nil
	}
	p := pager{readIn: in, line: 1}
	p.page.Grow(min(in.MaxBytes+1, int(size/int64(known.lines)+1)*(in.EndLine-in.StartLine+1)))
	if err := known.eachBlock(ctx, buf, p.take); err != nil {
		return out, err
	}
	p.finish(&out)
	return out, nil
}

func isImage(name string) bool {
	return slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp"}, strings.ToLower(path.Ext(name)))
}

func readImage(name string, file *os.File) (imageOut, error) {
	data, err := sandbox.ReadAll(name, file, maxImage)
	if err != nil {
		return imageOut{}, err
	}
	// Model APIs refuse a whole request over one image of another type than it claims.
	mimeType := http.DetectContentType(data)
	if format, ok := strings.CutPrefix(mimeType, "image/"); !ok || !isImage("."+format) {
		return imageOut{}, tool.Errorf(tool.Unreadable, "%q is not a PNG, JPEG, GIF or WebP image; convert it to one", name)
	}
	return imageOut{name, mimeType, len(data), tool.Pictures{Images: []tool.Block{tool.Image(mimeType, data)}}}, nil
}

// survey finds what has to be known of a whole file before any part of it is shown.
func (s *Service) survey(ctx context.Context, name string, file *os.File, info fs.FileInfo, named string, buf *buffer) (known surveyed, err error) {
	if known, ok := s.recent.find(info, named); ok {
		if known.whole == nil {
			known.file = file
		}
		return known, nil
	}
	settled := hasSettled(info)
	if extract.IsDocument(name) {
		var doc extract.Document
		doc, err = s.readDocument(ctx, name, file, info.Size(), named)
		known = surveyed{encoding: text.Encoding{Name: "utf-8"}, whole: []byte(doc.Text), warning: doc.Warning}
	} else {
		known.content, err = s.openText(file, info.Size(), named, buf)
	}
	if err != nil {
		return known, err
	}
	if known.lines, err = known.countLines(ctx, buf); err != nil || !settled {
		return known, err
	}
	if extract.IsDocument(name) {
		s.recent.keep(info, named, known)
	} else if info.Size() > blockSize {
		s.recent.keep(info, named, surveyed{encoding: known.encoding, lines: known.lines})
	}
	return known, nil
}

// pager collects the wanted lines from a stream of blocks, and one byte more than may be shown.
type pager struct {
	readIn
	line    int // the line in which the next block starts
	skipped int // how much of Offset has been skipped
	page    strings.Builder
}

func (p *pager) take(block []byte) bool {
	block = block[p.advance(block, p.StartLine):]
	if p.line < p.StartLine {
		return true
	}
	first := block[:min(len(block), p.Offset-p.skipped)] // Offset reaches to the end of the first line at most
	if end := bytes.IndexByte(first, '\n'); end >= 0 {
		first, p.Offset = first[:end], p.skipped+end
	}
	p.skipped += len(first)
	for block = block[len(first):]; len(block) > 0 && !utf8.RuneStart(block[0]); block = block[1:] {
		p.skipped, p.Offset = p.skipped+1, p.Offset+1
	}
	block = block[:min(len(block), p.MaxBytes+1-p.page.Len())]
	p.page.Write(block[:p.advance(block, p.EndLine+1)])
	return p.line <= p.EndLine && p.page.Len() <= p.MaxBytes
}

// advance moves through block to the start of the line target, or to the block's end.
func (p *pager) advance(block []byte, target int) (offset int) {
	if p.line >= target {
		return 0
	}
	if ends := bytes.Count(block, newline); p.line+ends < target {
		p.line += ends
		return len(block)
	}
	for ; p.line < target; p.line++ {
		offset += bytes.IndexByte(block[offset:], '\n') + 1
	}
	return offset
}

// finish cuts the page after a whole line if one fits, and else after a whole character.
func (p *pager) finish(out *readOut) {
	out.Content, out.Truncated = text.CutBytes(p.page.String(), p.MaxBytes)
	switch end := strings.LastIndexByte(out.Content, '\n') + 1; {
	case !out.Truncated:
		out.EndLine = p.EndLine
	case end > 0:
		out.Content = out.Content[:end]
		out.EndLine = p.StartLine + strings.Count(out.Content, "\n") - 1
		out.Note = fmt.Sprintf("cut at %d bytes; continue with start_line=%d", p.MaxBytes, out.EndLine+1)
	default:
		out.EndLine = p.StartLine
		out.Note = fmt.Sprintf("cut within the line; continue with start_line=%d offset=%d", p.StartLine, p.skipped+len(out.Content))
	}
}
