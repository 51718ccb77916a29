package files

import (
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"
)

// surveyed is a file's content with what a pass over all of it found.
type surveyed struct {
	content
	lines   int
	warning string
}

// recentFiles remembers the last few surveys, so that paging through a large log or a
// document goes over it once, not once a page.
type recentFiles struct {
	mu    sync.Mutex
	files []recentFile // newest first
}

type recentFile struct {
	info  fs.FileInfo
	named string
	surveyed
}

func (r *recentFiles) find(info fs.FileInfo, named string) (surveyed, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, file := range r.files {
		if os.SameFile(file.info, info) && file.info.Size() == info.Size() && file.info.ModTime().Equal(info.ModTime()) && file.named == named {
			return file.surveyed, true
		}
	}
	return surveyed{}, false
}

// hasSettled reports whether a further change of the file would change its time.
func hasSettled(info fs.FileInfo) bool {
	if info.ModTime().Nanosecond() == 0 { // FAT counts in steps of two seconds
		return time.Since(info.ModTime()) > 3*time.Second
	}
	return time.Since(info.ModTime()) > 100*time.Millisecond
}

func (r *recentFiles) keep(info fs.FileInfo, named string, known surveyed) {
	const maxFiles, maxBytes = 16, 16 << 20
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files = slices.Insert(r.files, 0, recentFile{info, named, known})
	size := 0
	for i, file := range r.files {
		if size += len(file.whole); i == maxFiles || size > maxBytes {
			r.files = slices.Delete(r.files, i, len(r.files))
			return
		}
	}
}
