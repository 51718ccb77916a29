package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Protected names magpie's own files. They are recognised by identity, so links and other
// spellings are no way round, and those that do not exist yet cannot be created.
type Protected struct {
	// Databases and SQLite's files beside them can be neither read nor written.
	Databases []string
	// Secrets, such as the config and .env, can be neither read nor written.
	Secrets []string
	// ReadOnly files, such as personas, cannot be written.
	ReadOnly []string
}

// DatabaseFiles lists a SQLite database and the files that SQLite may keep beside it.
func DatabaseFiles(path string) []string {
	return []string{path, path + "-wal", path + "-shm", path + "-journal"}
}

func (p Protected) unreadable() []string {
	paths := slices.Clone(p.Secrets)
	for _, path := range p.Databases {
		paths = append(paths, DatabaseFiles(path)...)
		if target, isLink := linkTarget(path); isLink {
			paths = append(paths, DatabaseFiles(target)...) // SQLite works beside the real file
		}
	}
	return paths
}

// identities are files as they are at one moment. They are looked up anew for each access,
// since saving a file in an editor gives it a new identity.
type identities []fs.FileInfo

func identify(paths []string) identities {
	var ids identities
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			ids = append(ids, info)
		}
	}
	return ids
}

func (ids identities) has(info fs.FileInfo) bool {
	return slices.ContainsFunc(ids, func(id fs.FileInfo) bool { return os.SameFile(id, info) })
}

// checkChange refuses to create, replace, move or remove the entry name of dir if it is a
// protected file, or a folder or link on the way to one.
func (p Protected) checkChange(dir *os.Root, name string) error {
	dirInfo, err := dir.Stat(".")
	if err != nil {
		return err
	}
	entry, _ := dir.Lstat(name) // nil if it does not exist yet
	for _, step := range stepsTo(append(p.unreadable(), p.ReadOnly...)) {
		if info, err := os.Lstat(step); err == nil && entry != nil && os.SameFile(info, entry) {
			return errProtected
		}
		// Windows and macOS ignore case, and Windows ignores final dots and spaces.
		if strings.EqualFold(filepath.Base(step), strings.TrimRight(name, ". ")) && identify([]string{filepath.Dir(step)}).has(dirInfo) {
			return errProtected
		}
	}
	return nil
}

// stepsTo lists paths with every folder and link that resolving them passes through.
func stepsTo(paths []string) []string {
	const maxSteps = 1000 // ends a cycle of links
	var steps []string
	for i := 0; i < len(paths) && len(steps) < maxSteps; i++ {
		step, err := filepath.Abs(paths[i])
		if err != nil || paths[i] == "" {
			continue
		}
		for rest := ""; step != filepath.Dir(step) && !slices.Contains(steps, step); step = filepath.Dir(step) {
			steps = append(steps, step)
			if target, isLink := linkTarget(step); isLink {
				paths = append(paths, filepath.Join(target, rest))
			}
			rest = filepath.Join(filepath.Base(step), rest)
		}
	}
	return steps
}

// linkTarget follows one link, whose target need not exist.
func linkTarget(path string) (target string, isLink bool) {
	target, err := os.Readlink(path)
	if err != nil || filepath.IsAbs(target) {
		return target, err == nil
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	return filepath.Join(dir, target), err == nil
}
