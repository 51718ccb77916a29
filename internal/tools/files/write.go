package files

import (
	"context"
	"io"
	"os"
	"path"
	"strings"

	"magpie/internal/extract"
	"magpie/internal/tool"
)

type writeIn struct {
	Path       string `json:"path"`
	Content    string `json:"content"`
	Append     bool   `json:"append,omitempty"`
	CreateDirs bool   `json:"create_dirs" default:"true"`
	Encoding   string `json:"encoding,omitempty"`
}

type writeOut struct {
	Path         string `json:"path"`
	BytesWritten int    `json:"bytes_written"`
	Size         int64  `json:"size"`
	Append       bool   `json:"append"`
	Encoding     string `json:"encoding"`
}

func (s *Service) write(ctx context.Context, in writeIn) (out writeOut, err error) {
	if out.Path, err = s.checkWrite(in.Path, in.Content, in.CreateDirs); err != nil {
		return out, err
	}
	err = s.Root.Rewrite(ctx, out.Path, func(old *os.File, w io.Writer) error {
		format, err := s.formatFor(ctx, old, in)
		if err != nil {
			return err
		}
		data, err := format.encode(in.Content)
		if err != nil {
			return err
		}
		if in.Append && old != nil {
			if out.Size, err = io.Copy(w, old); err != nil {
				return err
			}
		}
		if out.Size == 0 {
			data = append([]byte(format.encoding.BOM), data...)
		}
		out.BytesWritten, err = w.Write(data)
		out.Size, out.Append, out.Encoding = out.Size+int64(len(data)), in.Append, format.encoding.Name
		return err
	})
	return out, err
}

// checkWrite returns the clean name of a file into which content may be put.
func (s *Service) checkWrite(name, content string, createDirs bool) (string, error) {
	name, err := s.Root.Clean(name)
	switch {
	case err != nil:
	case len(content) > s.MaxWriteBytes:
		err = s.tooMuch()
	case strings.Contains(content, "\x00"):
		err = tool.Errorf(tool.Invalid, "the text holds a NUL character, which would make the file binary; leave it out")
	case extract.IsDocument(name) || isImage(name):
		err = tool.Errorf(tool.Invalid, "%q is not a text file, and text would ruin it; write a .md, .txt or .csv file instead", name)
	case !createDirs:
		_, err = s.Root.Stat(path.Dir(name))
	}
	return name, err
}

func (s *Service) tooMuch() error {
	return tool.Errorf(tool.TooLarge, "one call writes at most %d bytes (services.files.max_write_bytes); write in parts", s.MaxWriteBytes)
}

// formatFor finds the encoding and line ends to write in. What is not text is overwritten only
// if the caller names an encoding, and is never appended to.
func (s *Service) formatFor(ctx context.Context, old *os.File, in writeIn) (format content, err error) {
	if info, statErr := old.Stat(); statErr == nil && info.Size() > 0 { // a nil file fails
		buf := buffers.Get().(*buffer)
		defer buffers.Put(buf)
		if format, err = s.openText(old, info.Size(), in.Encoding, buf); err == nil {
			_, err = format.countLines(ctx, buf)
		}
		if err == nil || in.Append || in.Encoding == "" {
			return format, err
		}
	}
	encoding, err := s.Decoder.ForNew(in.Encoding)
	return content{encoding: encoding}, err
}

// encode gives s the encoding and line ends of the content.
func (c *content) encode(s string) ([]byte, error) {
	if c.lineEnd != "" {
		s = strings.NewReplacer("\r\n", c.lineEnd, "\r", c.lineEnd, "\n", c.lineEnd).Replace(s)
	}
	return c.encoding.Encode(s)
}
