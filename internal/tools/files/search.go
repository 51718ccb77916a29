package files

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path"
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
	tree    *sandbox.Tree
	glob    glob
	matcher *matcher
	wanted  int // one more than is shown, to know whether there are more
}

// batch is a few files of one folder. Its findings belong to its worker until done is closed.
type batch struct {
	folder  string
	files   []sandbox.Entry
	done    chan struct{}
	scanned int
	matches []match
	skipped [][2]string // reason and path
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

func (out *searchOut) take(b *batch) {
	out.ScannedFiles += b.scanned
	out.Matches = append(out.Matches, b.matches...)
	for _, skipped := range b.skipped {
		out.Skipped.add(skipped[0], skipped[1])
	}
}

func (s *searcher) inOneFile(ctx context.Context, out *searchOut) error {
	file, info, err := s.Root.Open(s.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	b := batch{folder: path.Dir(s.Path)}
	err = s.scanFile(ctx, &b, path.Base(s.Path), file, info.Size(), new(buffer))
	out.take(&b)
	return err
}

func (s *searcher) inFolder(ctx context.Context, out *searchOut) (err error) {
	if s.tree, err = s.Root.OpenTree(); err != nil {
		return err
	}
	defer s.tree.Close()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	const ahead = 64 // batches
	work, ordered := make(chan *batch, ahead+2), make(chan *batch, ahead)
	running.Go(func() {
		defer close(work)
		defer close(ordered)
		s.walk(ctx, s.Path, func(b *batch) {
			b.done = make(chan struct{})
			select {
			case ordered <- b:
				work <- b
			case <-ctx.Done():
			}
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
		<-b.done
		if out.take(b); len(out.Matches) >= s.wanted {
			break
		}
	}
	return nil
}

// walk emits the files of a folder, then those of the folders in it.
func (s *searcher) walk(ctx context.Context, name string, emit func(*batch)) {
	const batchSize = 32
	if ctx.Err() != nil {
		return
	}
	passed := &batch{folder: name}
	files, folders, err := s.sortOut(passed)
	if err != nil {
		passed.skip(reasonOf(err), ".")
	}
	if passed.skipped != nil {
		emit(passed)
	}
	for some := range slices.Chunk(files, batchSize) {
		emit(&batch{folder: name, files: some})
	}
	for _, folder := range folders {
		s.walk(ctx, folder, emit)
	}
}

// sortOut lists what there is to search in the folder of passed, and notes there what there is not.
func (s *searcher) sortOut(passed *batch) (files []sandbox.Entry, folders []string, err error) {
	folder, err := s.tree.Folder(passed.folder)
	if err != nil {
		return nil, nil, err
	}
	defer folder.Close()
	entries, err := folder.Entries()
	for entry := range inOrder(entries) {
		switch isDir := entry.Type.IsDir(); {
		case !isDir && !s.glob.matches(folder, entry):
		case s.glob.hides(entry):
			passed.skip("hidden; set include_hidden", entry.Name)
		case isDir:
			folders = append(folders, folder.Path(entry))
		case !s.Documents && extract.IsDocument(entry.Name):
			passed.skip("a document; set documents", entry.Name)
		default:
			files = append(files, entry)
		}
	}
	return files, folders, err
}

func (b *batch) skip(reason, name string) {
	b.skipped = append(b.skipped, [2]string{reason, path.Join(b.folder, name)})
}

func (s *searcher) scanBatch(ctx context.Context, b *batch, buf *buffer) {
	if len(b.files) == 0 || ctx.Err() != nil {
		return
	}
	folder, err := s.tree.Folder(b.folder)
	if err != nil {
		b.skip(reasonOf(err), ".")
		return
	}
	defer folder.Close()
	for _, entry := range b.files {
		file, info, err := folder.Open(entry)
		if err == nil {
			err = s.scanFile(ctx, b, entry.Name, file, info.Size(), buf)
			file.Close()
		}
		if ctx.Err() != nil || len(b.matches) >= s.wanted {
			return
		}
		if err != nil {
			b.skip(reasonOf(err), entry.Name)
		}
	}
}

func (s *searcher) scanFile(ctx context.Context, b *batch, name string, file *os.File, size int64, buf *buffer) (err error) {
	var text content
	if extract.IsDocument(name) {
		var doc extract.Document
		if doc, err = s.readDocument(ctx, name, file, s.Encoding); doc.Warning != "" {
			b.skip("some of its pages have no text", name)
		}
		text.whole = []byte(doc.Text)
	} else {
		text, err = s.openText(file, size, s.Encoding, buf)
	}
	if err != nil {
		return err
	}
	before, line, split := len(b.matches), 1, false
	err = text.eachBlock(ctx, buf, func(block []byte) bool {
		s.matcher.scan(ctx, block, func(index int, excerpt string) bool {
			if last := len(b.matches) - 1; last < before || b.matches[last].Line != line+index { // a line in parts counts once
				b.matches = append(b.matches, match{path.Join(b.folder, name), line + index, excerpt})
			}
			return len(b.matches) < s.wanted
		})
		if text.file != nil {
			ends := bytes.Count(block, newline)
			line, split = line+ends, split || ends == 0 && len(block) > maxLine-utf8.UTFMax-1
		}
		return len(b.matches) < s.wanted
	})
	if tool.CodeOf(err) == tool.Unreadable {
		b.matches = b.matches[:before] // they came from a wrong decoding
		return err
	}
	if b.scanned++; split {
		b.skip(fmt.Sprintf("a line longer than %d MiB was searched in parts, and a match across two is missed", maxLine>>20), name)
	}
	return err
}
