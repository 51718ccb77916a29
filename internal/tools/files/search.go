package files

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"magpie/internal/extract"
	"magpie/internal/sandbox"
	"magpie/internal/tool"
)

// searchTime ends a search with what it has found, before hosts give up on the call.
const searchTime = 25 * time.Second

type searchIn struct {
	Query         string `json:"query"`
	Path          string `json:"path" default:"."`
	Pattern       string `json:"pattern" default:"*" jsonschema:"file name glob"`
	MaxResults    int    `json:"max_results" default:"50" range:"1,500"`
	Offset        int    `json:"offset,omitempty" range:"0,100000"`
	UseRegex      bool   `json:"use_regex,omitempty"`
	CaseSensitive bool   `json:"case_sensitive,omitempty"`
	IncludeHidden bool   `json:"include_hidden,omitempty"`
	Documents     bool   `json:"documents,omitempty" jsonschema:"also PDF, DOCX, XLSX"`
	Encoding      string `json:"encoding,omitempty"`
}

type searchOut struct {
	Query        string  `json:"query"`
	ScannedFiles int     `json:"scanned_files"`
	Count        int     `json:"count"`
	Truncated    bool    `json:"truncated"`
	Note         string  `json:"note,omitempty"`
	Matches      []match `json:"matches"`
	Skipped      skips   `json:"skipped,omitempty"`
}

type match struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

// searcher is one search. A walker cuts the tree into batches, workers scan them side by
// side, and their findings are taken in the order of the walk.
type searcher struct {
	*Service
	searchIn
	glob    glob
	matcher *matcher
	wanted  int // one more than is shown, to know whether there are more
}

// batch is a few files of one folder. Its findings belong to its worker until done is closed.
type batch struct {
	folder *sandbox.Folder
	files  []sandbox.Entry
	last   bool // nothing after this batch uses the folder
	done   chan struct{}
	findings
}

type findings struct {
	scanned int
	matches []match
	skipped []struct{ reason, path string }
}

func (f *findings) skip(reason, path string) {
	f.skipped = append(f.skipped, struct{ reason, path string }{reason, path})
}

func (s *Service) search(ctx context.Context, in searchIn) (out searchOut, err error) {
	if in.Path, err = s.Root.Clean(in.Path); err != nil {
		return out, err
	}
	if _, err := s.Decoder.Choose(nil, in.Encoding); err != nil {
		return out, err
	}
	search := searcher{Service: s, searchIn: in, wanted: in.Offset + in.MaxResults + 1}
	if search.matcher, err = newMatcher(in.Query, in.UseRegex, in.CaseSensitive); err != nil {
		return out, err
	}
	if search.glob, err = compileGlob(in.Pattern, in.Path, in.IncludeHidden); err != nil {
		return out, err
	}
	info, err := s.Root.Stat(in.Path)
	if err != nil {
		return out, err
	}
	limited, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	if info.IsDir() {
		err = search.inFolder(limited, &out)
	} else {
		err = search.inOneFile(limited, &out)
	}
	switch {
	case ctx.Err() != nil:
		return out, ctx.Err()
	case len(out.Matches) >= search.wanted:
		out.Truncated, out.Note = true, fmt.Sprintf("there is more; continue with offset=%d", search.wanted-1)
	case limited.Err() != nil:
		out.Truncated, out.Note = true, fmt.Sprintf("stopped after %s; narrow path or pattern", searchTime)
	case err != nil:
		return out, err
	}
	out.Matches = out.Matches[min(in.Offset, len(out.Matches)):min(search.wanted-1, len(out.Matches))]
	out.Query, out.Count = in.Query, len(out.Matches)
	return out, nil
}

func (out *searchOut) take(found findings) {
	out.ScannedFiles += found.scanned
	out.Matches = append(out.Matches, found.matches...)
	for _, skipped := range found.skipped {
		out.Skipped.add(skipped.reason, skipped.path)
	}
}

func (s *searcher) inOneFile(ctx context.Context, out *searchOut) error {
	file, info, err := s.Root.Open(s.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	var found findings
	err = s.scanFile(ctx, &found, s.Path, file, info.Size(), new(buffer))
	out.take(found)
	return err
}

func (s *searcher) inFolder(ctx context.Context, out *searchOut) error {
	tree, err := s.Root.OpenTree()
	if err != nil {
		return err
	}
	defer tree.Close()
	top, err := tree.Folder(s.Path)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	const ahead = 64 // batches, which bounds memory and open folders
	work, ordered := make(chan *batch, ahead), make(chan *batch, ahead)
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() {
		defer close(work)
		defer close(ordered)
		s.walk(ctx, top, func(b *batch) {
			b.done = make(chan struct{})
			ordered <- b
			work <- b
		})
	})
	for range min(runtime.GOMAXPROCS(0), 8) {
		running.Go(func() {
			buf := buffers.Get().(*buffer)
			defer buffers.Put(buf)
			for b := range work {
				s.scanBatch(ctx, b, buf)
				close(b.done)
			}
		})
	}
	for b := range ordered {
		if <-b.done; b.last {
			b.folder.Close()
		}
		if len(out.Matches) < s.wanted {
			out.take(b.findings)
		}
		if len(out.Matches) >= s.wanted {
			stop()
		}
	}
	return nil
}

// walk emits the files of a folder, then those of the folders in it, then the folder's last batch.
func (s *searcher) walk(ctx context.Context, folder *sandbox.Folder, emit func(*batch)) {
	const batchSize = 32
	last := &batch{folder: folder, last: true}
	defer emit(last)
	files, folders := s.sortOut(folder, &last.findings)
	for some := range slices.Chunk(files, batchSize) {
		emit(&batch{folder: folder, files: some})
	}
	for _, entry := range folders {
		if ctx.Err() != nil {
			return
		}
		if sub, err := folder.Sub(entry); err != nil {
			last.skip(reasonOf(err), folder.Path(entry))
		} else {
			s.walk(ctx, sub, emit)
		}
	}
}

// sortOut lists what there is to search in a folder, and notes what is passed over.
func (s *searcher) sortOut(folder *sandbox.Folder, passed *findings) (files, folders []sandbox.Entry) {
	entries, err := folder.Entries()
	if err != nil {
		passed.skip(reasonOf(err), folder.Name)
	}
	for entry := range inOrder(entries) {
		switch isDir := entry.Type.IsDir(); {
		case !isDir && !s.glob.matches(folder, entry):
		case s.glob.hides(entry):
			passed.skip("hidden; set include_hidden", folder.Path(entry))
		case isDir:
			folders = append(folders, entry)
		case !s.Documents && extract.IsDocument(entry.Name):
			passed.skip("a document; set documents", folder.Path(entry))
		default:
			files = append(files, entry)
		}
	}
	return files, folders
}

func (s *searcher) scanBatch(ctx context.Context, b *batch, buf *buffer) {
	for _, entry := range b.files {
		if ctx.Err() != nil || len(b.matches) >= s.wanted {
			return
		}
		file, info, err := b.folder.Open(entry)
		if err == nil {
			err = s.scanFile(ctx, &b.findings, b.folder.Path(entry), file, info.Size, buf)
			file.Close()
		}
		if err != nil && ctx.Err() == nil {
			b.skip(reasonOf(err), b.folder.Path(entry))
		}
	}
}

func (s *searcher) scanFile(ctx context.Context, found *findings, name string, file io.ReaderAt, size int64, buf *buffer) (err error) {
	var text content
	if extract.IsDocument(name) {
		var doc extract.Document
		if doc, err = s.readDocument(ctx, name, file, size, s.Encoding); doc.Warning != "" {
			found.skip("some of its pages have no text", name)
		}
		text.whole = []byte(doc.Text)
	} else {
		text, err = s.openText(file, size, s.Encoding, buf)
	}
	if err != nil {
		return err
	}
	before, line, split := len(found.matches), 1, false
	err = text.eachBlock(ctx, buf, func(block []byte) bool {
		s.matcher.scan(ctx, block, func(index int, excerpt string) bool {
			if last := len(found.matches) - 1; last < before || found.matches[last].Line != line+index { // a line in parts counts once
				found.matches = append(found.matches, match{name, line + index, excerpt})
			}
			return len(found.matches) < s.wanted
		})
		if text.file != nil {
			ends := bytes.Count(block, newline)
			line, split = line+ends, split || ends == 0 && len(block) > maxLine-utf8.UTFMax-1
		}
		return len(found.matches) < s.wanted
	})
	if tool.CodeOf(err) == tool.Unreadable {
		found.matches = found.matches[:before] // they came from a wrong decoding
		return err
	}
	if found.scanned++; split {
		found.skip(fmt.Sprintf("a line longer than %d MiB was searched in parts, and a match across two is missed", maxLine>>20), name)
	}
	return err
}
