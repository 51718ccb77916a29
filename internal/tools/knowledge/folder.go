package knowledge

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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

// Gather lists the file at path, or those below it. It passes over hidden files and folders,
// node_modules, and the lock files of Office.
func Gather(path string) (g Gathered) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return Gathered{Files: []string{path}}
	}
	_ = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error { // the function returns no failure
		file, base := filepath.Join(path, name), filepath.Base(name)
		switch {
		case name != "." && (base[0] == '.' || strings.HasPrefix(base, "~$") || base == "node_modules" || base == "__MACOSX"):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case err != nil || !entry.IsDir() && (extract.Supported(name) || extract.IsDocument(name)):
			g.Files = append(g.Files, file)
		case !entry.IsDir():
			g.Others = append(g.Others, file)
		}
		return nil
	})
	return g
}

// LearnPath stores any file of the owner's but magpie's own, with the note's scope, title and tags.
// Its source is what kb_learn_file would give it, or else its whole path.
func (s *Service) LearnPath(ctx context.Context, note kb.Note, path, encoding string) (Added, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return Added{}, err
	}
	target, err := filepath.EvalSymlinks(path)
	if info, failed := os.Stat(path); failed == nil && info.IsDir() {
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
