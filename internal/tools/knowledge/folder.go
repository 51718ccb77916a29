package knowledge

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"magpie/internal/extract"
	"magpie/internal/kb"
	"magpie/internal/sandbox"
	"magpie/internal/tool"
)

// Gathered is what lies at a path that the owner named.
type Gathered struct {
	// Files are worth reading. Among them is whatever could not be looked into.
	Files []string
	// Others are of no kind that holds text.
	Others []string
}

// Gather lists the file at path, those below it, or those that it matches as a pattern, which
// the shells of Windows leave to the program.
func Gather(path string) (g Gathered) {
	if isFolder(path) {
		g.addFolder(path)
		return g
	}
	matches, _ := filepath.Glob(path) // a bad pattern matches nothing
	matches = slices.DeleteFunc(matches, passedOver)
	if _, err := os.Lstat(path); err == nil || len(matches) == 0 {
		return Gathered{Files: []string{path}}
	}
	for _, match := range matches {
		if isFolder(match) {
			g.addFolder(match)
		} else {
			g.addFile(match)
		}
	}
	return g
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// passedOver reports hidden files and folders, node_modules, and the lock files of Office.
func passedOver(path string) bool {
	base := filepath.Base(path)
	return base[0] == '.' || strings.HasPrefix(base, "~$") || base == "node_modules" || base == "__MACOSX"
}

func (g *Gathered) addFolder(path string) {
	_ = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error { // the function returns no failure
		switch file := filepath.Join(path, name); {
		case name != "." && passedOver(name):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case err != nil:
			g.Files = append(g.Files, file)
		case !entry.IsDir():
			g.addFile(file)
		}
		return nil
	})
}

func (g *Gathered) addFile(path string) {
	if extract.Supported(path) || extract.IsDocument(path) {
		g.Files = append(g.Files, path)
	} else {
		g.Others = append(g.Others, path)
	}
}

// LearntFrom lists the documents that were learnt from the file at path or those below it, which
// need no longer exist. An empty scope stands for those that the owner reads.
func (s *Service) LearntFrom(ctx context.Context, scope, path string) (docs []kb.Document, err error) {
	scopes, err := tool.Owner("").ReadScopes(scope)
	if err != nil || path == "" {
		return nil, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	const page = 500
	for offset, total := 0, 1; offset < total; offset += page {
		var listed []kb.Listed
		if listed, total, err = s.Base.List(ctx, scopes, nil, offset, page); err != nil {
			return nil, err
		}
		for _, l := range listed {
			file, isFile := strings.CutPrefix(l.Source, "file:")
			if !filepath.IsAbs(file) {
				file = filepath.Join(s.opts.Files.Dir(), file)
			}
			if below, err := filepath.Rel(path, file); isFile && err == nil && filepath.IsLocal(below) {
				docs = append(docs, l.Document)
			}
		}
	}
	return docs, nil
}

// LearnPath stores any file of the owner's but magpie's own, with the note's scope, title and tags.
// Its source is what kb_learn_file would give it, or else its whole path.
func (s *Service) LearnPath(ctx context.Context, note kb.Note, path, encoding string) (Added, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return Added{}, err
	}
	target, err := filepath.EvalSymlinks(path)
	if isFolder(path) {
		_, err = os.ReadDir(path) // says why Gather could not look into it
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return Added{}, tool.Errorf(tool.Unreadable, "%w", cause.Err)
	} else if err != nil {
		return Added{}, err
	}
	note.Source = "file:" + filepath.ToSlash(path)
	if inside, err := s.opts.Files.Clean(path); err == nil {
		note.Source = "file:" + inside
	}
	return s.learnFrom(ctx, note, sandbox.New(filepath.Dir(target), s.opts.Protected), filepath.Base(target), encoding)
}
