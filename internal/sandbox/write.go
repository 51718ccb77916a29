package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"magpie/internal/tool"
)

// scratch holds a file's new content until it is complete. The folder's lock lets every write
// use this one name, so what a killed process left behind goes with the next write.
const scratch = ".magpie.tmp"

// WriteFile creates or replaces a file, and the folders above it.
func (r *Root) WriteFile(ctx context.Context, name string, data []byte) error {
	return r.Rewrite(ctx, name, func(_ *os.File, w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Create is WriteFile for a file that must not exist yet. Otherwise it fails with [fs.ErrExist].
func (r *Root) Create(ctx context.Context, name string, data []byte) error {
	return r.Rewrite(ctx, name, func(old *os.File, w io.Writer) error {
		if old != nil {
			return fs.ErrExist
		}
		_, err := w.Write(data)
		return err
	})
}

// Update replaces a file of at most limit bytes by what change makes of it, with no other
// writer in between. Old is nil if there is no such file. If change fails, its error is
// returned as it is and the file stays as it was.
func (r *Root) Update(ctx context.Context, name string, limit int64, change func(old []byte) ([]byte, error)) error {
	var refusal error
	err := r.Rewrite(ctx, name, func(old *os.File, w io.Writer) (err error) {
		var data []byte
		if old != nil {
			if data, err = ReadAll(name, old, limit); err != nil {
				return err
			}
		}
		if data, refusal = change(data); refusal != nil {
			return refusal
		}
		_, err = w.Write(data)
		return err
	})
	if refusal != nil {
		return refusal
	}
	return err
}

// Rewrite is Update for streams. Readers, and whoever comes after a crash, see the old content
// or the new, never a part. A link is written through, and permissions are kept.
// The folder is locked meanwhile, so write must not change another file in it.
func (r *Root) Rewrite(ctx context.Context, name string, write func(old *os.File, w io.Writer) error) error {
	root, name, err := r.enter(name)
	if err != nil {
		return err
	}
	defer root.Close()
	target, err := followLinks(root, name)
	if err != nil {
		return explain(name, err)
	}
	dir, base, err := r.makeParent(root, target)
	if err != nil {
		return explain(name, err)
	}
	defer dir.Close()
	unlock, err := lock(ctx, dir)
	if err != nil {
		return explain(name, err)
	}
	defer unlock()
	return explain(name, replace(dir, base, write))
}

// followLinks returns the name that the links at the end of name lead to, which need not exist.
func followLinks(root *os.Root, name string) (string, error) {
	if _, err := root.Stat(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	for range 40 {
		target, err := root.Readlink(name)
		if err != nil {
			return name, nil //nolint:nilerr // not a link
		}
		dir, _ := path.Split(name)
		name = dir + filepath.ToSlash(target) // not cleaned: ".." after a link is for os.Root to resolve
	}
	return "", syscall.ELOOP
}

// makeParent is openParent that first creates missing folders.
func (r *Root) makeParent(root *os.Root, name string) (*os.Root, string, error) {
	parent, _ := path.Split(name)
	if err := r.mkdirAll(root, parent); err != nil {
		return nil, "", err
	}
	return r.openParent(root, name)
}

// openParent opens the folder that holds name, if name may be changed. Working on the open
// folder and the base name leaves no room to redirect the change after the check.
func (r *Root) openParent(root *os.Root, name string) (dir *os.Root, base string, err error) {
	parent, base := path.Split(name)
	switch base {
	case "", ".", "..":
		return nil, "", tool.Errorf(tool.Invalid, "the folder %q itself cannot be changed; name something in it", name)
	case scratch:
		return nil, "", errProtected
	}
	if dir, err = root.OpenRoot(parent + "."); err != nil {
		return nil, "", err
	}
	if err := r.protected.checkChange(dir, base); err != nil {
		dir.Close()
		return nil, "", err
	}
	return dir, base, nil
}

func replace(dir *os.Root, name string, write func(old *os.File, w io.Writer) error) error {
	old, info, err := openRegular(dir, name, nil)
	perm := fs.FileMode(0o666)
	switch {
	case err == nil:
		defer old.Close()
		if perm = info.Mode().Perm(); perm&0o222 == 0 {
			return errReadOnly
		}
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	_ = dir.Remove(scratch)
	fresh, err := dir.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	if err = write(old, fresh); err == nil {
		err = fresh.Sync()
	}
	if old != nil {
		old.Close() // Windows does not replace an open file
		keepOwner(fresh, info)
		_ = fresh.Chmod(perm) // undoes the umask; some file systems have no permissions
	}
	if err = cmp.Or(err, fresh.Close()); err == nil {
		err = dir.Rename(scratch, name)
	}
	if err != nil {
		_ = dir.Remove(scratch)
		return err
	}
	if folder, err := dir.Open("."); err == nil {
		_ = folder.Sync() // makes the rename durable where folders can be synced
		folder.Close()
	}
	return nil
}
