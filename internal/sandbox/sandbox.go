// Package sandbox confines the paths that a model supplies to one folder.
//
// Every access goes through [os.Root], so no name or link leads outside. Whatever the folder
// is, the [Protected] files stay out of reach. Writes are atomic and take turns, also between
// processes. Errors are [tool.Error] values that keep their cause, such as [fs.ErrNotExist].
package sandbox

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"magpie/internal/tool"
)

// Root is a folder that tools may use. It is created on first use and holds nothing open.
type Root struct {
	dir       string
	protected Protected
}

// New confines access to dir.
func New(dir string, protected Protected) *Root {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return &Root{dir, protected}
}

// Dir is the absolute path of the folder.
func (r *Root) Dir() string { return r.dir }

// Clean returns name relative to the root, with forward slashes. The root itself is ".".
// An absolute name is taken if it lies inside.
func (r *Root) Clean(name string) (string, error) {
	if strings.ContainsRune(name, 0) || len(name) > 4096 {
		return "", tool.Errorf(tool.Invalid, "%.80q is not a file name", name)
	}
	local := filepath.Clean(name)
	if filepath.IsAbs(local) {
		local, _ = filepath.Rel(r.dir, name)
		if resolved, err := filepath.EvalSymlinks(r.dir); err == nil && !filepath.IsLocal(local) {
			local, _ = filepath.Rel(resolved, name)
		}
	}
	if !filepath.IsLocal(local) {
		return "", tool.Errorf(tool.Denied, "%q is outside the allowed folder; give a path relative to %s", name, r.dir)
	}
	return filepath.ToSlash(local), nil
}

// enter opens the root and cleans name. The caller closes the root.
func (r *Root) enter(name string) (*os.Root, string, error) {
	name, err := r.Clean(name)
	if err != nil {
		return nil, "", err
	}
	root, err := os.OpenRoot(r.dir)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(r.dir, 0o700); err == nil {
			root, err = os.OpenRoot(r.dir)
		}
	}
	if err != nil {
		return nil, "", tool.Errorf(tool.Unavailable, "the configured root folder cannot be used: %w", err)
	}
	return root, name, nil
}

// Open opens a regular file for reading.
func (r *Root) Open(name string) (*os.File, fs.FileInfo, error) {
	root, name, err := r.enter(name)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	file, info, err := openRegular(root, name, identify(r.protected.unreadable()))
	return file, info, explain(name, err)
}

func openRegular(root *os.Root, name string, unreadable identities) (*os.File, fs.FileInfo, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil {
		err = checkReadable(info, unreadable)
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func checkReadable(info fs.FileInfo, unreadable identities) error {
	switch {
	case unreadable.has(info):
		return errProtected
	case info.IsDir():
		return syscall.EISDIR
	case !info.Mode().IsRegular():
		return errSpecial
	}
	return nil
}

// ReadFile reads a whole file, and refuses one of more than limit bytes.
func (r *Root) ReadFile(name string, limit int64) ([]byte, error) {
	file, info, err := r.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadSized(name, file, info.Size(), limit)
}

// ReadAll is ReadFile for an open file. The result is never nil.
func ReadAll(name string, file *os.File, limit int64) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, explain(name, err)
	}
	return ReadSized(name, file, info.Size(), limit)
}

// ReadSized is ReadAll for a file whose size was just looked up.
func ReadSized(name string, file io.ReaderAt, size, limit int64) ([]byte, error) {
	if size <= limit {
		buf := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		n, err := buf.ReadFrom(io.NewSectionReader(file, 0, limit+1)) // it may be growing
		if n <= limit {
			return buf.Bytes(), explain(name, err)
		}
	}
	return nil, tool.Errorf(tool.TooLarge, "%q is larger than the limit of %d bytes", name, limit)
}

// Stat describes a file or folder, following links.
func (r *Root) Stat(name string) (fs.FileInfo, error) {
	root, name, err := r.enter(name)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	info, err := stat(root, name, identify(r.protected.unreadable()))
	return info, explain(name, err)
}

func stat(root *os.Root, name string, unreadable identities) (fs.FileInfo, error) {
	info, err := root.Stat(name)
	if err == nil && unreadable.has(info) {
		return nil, errProtected
	}
	return info, err
}

// ReadDir lists a folder in order of name.
func (r *Root) ReadDir(name string) ([]fs.DirEntry, error) {
	root, name, err := r.enter(name)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	entries, err := fs.ReadDir(root.FS(), name)
	return entries, explain(name, err)
}

// Resolve is for a library that opens files by path itself. It returns the real path of an
// existing file and its identity, which the caller must compare with what the library opened.
func (r *Root) Resolve(name string, toChange bool) (string, fs.FileInfo, error) {
	root, name, err := r.enter(name)
	if err != nil {
		return "", nil, err
	}
	defer root.Close()
	info, err := root.Stat(name)
	if err == nil {
		err = checkReadable(info, identify(r.protected.unreadable()))
	}
	if err == nil && toChange && identify(r.protected.ReadOnly).has(info) {
		err = errProtected
	}
	if err != nil {
		return "", nil, explain(name, err)
	}
	resolved, err := filepath.EvalSymlinks(filepath.Join(r.dir, name))
	return resolved, info, explain(name, err)
}
