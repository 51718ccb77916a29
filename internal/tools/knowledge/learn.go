package knowledge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"magpie/internal/extract"
	"magpie/internal/kb"
	"magpie/internal/sandbox"
	"magpie/internal/text"
	"magpie/internal/tool"
)

type learnURLIn struct {
	URL string `json:"url"`
	labels
}

func (s *Service) learnURL(ctx context.Context, in learnURLIn) (Added, error) {
	note, err := in.note(ctx, "", "")
	if err != nil {
		return Added{}, err
	}
	return s.LearnURL(ctx, note, in.URL, "")
}

// LearnURL stores a page, fetched through the egress guard, with the note's scope, title and tags.
func (s *Service) LearnURL(ctx context.Context, note kb.Note, address, encoding string) (Added, error) {
	final, page, err := s.opts.Fetch(ctx, address, encoding)
	if err != nil {
		return Added{}, err
	}
	note.Source, _, _ = strings.Cut(final, "#")
	return s.store(ctx, note, page)
}

// store adds a document, whose own title serves if the note has none.
func (s *Service) store(ctx context.Context, note kb.Note, doc extract.Document) (Added, error) {
	title, _ := text.Cut(doc.Title, kb.MaxTitleChars)
	note.Title, note.Content = cmp.Or(note.Title, title), doc.Text
	added, err := s.Base.Add(ctx, note, true)
	out := s.learnt(added)
	out.Warning = doc.Warning
	return out, err
}

func (s *Service) learnt(added kb.Added) Added {
	out := s.added(added)
	out.LearnedChars = added.Chars
	return out
}

type learnFileIn struct {
	Path     string    `json:"path"`
	Tags     tool.List `json:"tags,omitempty"`
	Scope    string    `json:"scope,omitempty"`
	Encoding string    `json:"encoding,omitempty"`
}

func (s *Service) learnFile(ctx context.Context, in learnFileIn) (Added, error) {
	name, err := s.opts.Files.Clean(in.Path)
	if err != nil {
		return Added{}, err
	}
	note, err := labels{Tags: in.Tags, Scope: in.Scope}.note(ctx, "file:"+name, "")
	if err != nil {
		return Added{}, err
	}
	return s.learnFrom(ctx, note, s.opts.Files, name, in.Encoding)
}

func (s *Service) learnFrom(ctx context.Context, note kb.Note, root *sandbox.Root, name, encoding string) (Added, error) {
	data, err := root.ReadFile(name, s.opts.MaxFileBytes)
	if err != nil {
		return Added{}, err
	}
	return s.Learn(ctx, note, extract.Source{Name: name, Encoding: encoding, Data: data})
}

// Learn stores the text of a file under the note's source. A file that has not changed since it
// was last learnt is not even read.
func (s *Service) Learn(ctx context.Context, note kb.Note, file extract.Source) (Added, error) {
	if int64(len(file.Data)) > s.opts.MaxFileBytes {
		return Added{}, tool.Errorf(tool.TooLarge, "the file has %d bytes, and may have %d; split it, or raise services.knowledge.max_content_bytes", len(file.Data), s.opts.MaxFileBytes)
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q ", file.ContentType, file.Encoding, s.opts.Decoder.Legacy)
	sum.Write(file.Data)
	note.Stamp = fmt.Sprintf("%.16x", sum.Sum(nil))
	if added, err := s.Base.Unchanged(ctx, note); err != nil || added.Unchanged {
		return s.learnt(added), err
	}
	doc, err := extract.Read(ctx, s.opts.Decoder, file)
	if err != nil {
		return Added{}, err
	}
	doc.Title = cmp.Or(doc.Title, path.Base(file.Name))
	return s.store(ctx, note, doc)
}
