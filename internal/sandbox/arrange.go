package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"magpie/internal/tool"
)

// Mkdir creates a folder and those above it, and reports whether it was missing.
func (r *Root) Mkdir(name string) (created bool, err error) {
	root, name, err := r.enter(name)
	if err != nil {
		return false, err
	}
	defer root.Close()
	_, missing := root.Stat(name)
	return missing != nil, explain(name, r.mkdirAll(root, name))
}

func (r *Root) mkdirAll(root *os.Root, name string) error {
	if name = strings.TrimSuffix(name, "/"); name == "" {
		return nil
	}
	info, err := root.Stat(name)
	if err == nil && !info.IsDir() {
		return syscall.ENOTDIR
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	dir, base, err := r.makeParent(root, name)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Mkdir(base, 0o777); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Remove deletes a file, a link (never its target) or a folder, which must be empty unless
// recursive is set.
func (r *Root) Remove(ctx context.Context, name string, recursive bool) error {
	root, name, err := r.enter(name)
	if err != nil {
		return err
	}
	defer root.Close()
	dir, base, err := r.openParent(root, name)
	if err != nil {
		return explain(name, err)
	}
	defer dir.Close()
	unlock, err := lock(ctx, dir)
	if err != nil {
		return explain(name, err)
	}
	defer unlock()
	if err = dir.Remove(base); err != nil && recursive && !errors.Is(err, fs.ErrNotExist) {
		err = dir.RemoveAll(base)
	}
	return explain(name, err)
}

// Move renames a file, link or folder, creating the folders above its new name.
// It replaces a file only if overwrite is set, and never a folder.
func (r *Root) Move(ctx context.Context, from, to string, overwrite bool) error {
	to, err := r.Clean(to)
	if err != nil {
		return err
	}
	root, from, err := r.enter(from)
	if err != nil {
		return err
	}
	defer root.Close()
	if strings.HasPrefix(to+"/", from+"/") {
		return tool.Errorf(tool.Invalid, "%q cannot be moved onto or into itself", from)
	}
	if _, err := root.Lstat(from); err != nil {
		return explain(from, err)
	}
	// A rename goes by whole names, not open folders. Moves are the only way for a tool to
	// change where a name leads, so they take turns, from the checks to the rename.
	unlock, err := lock(ctx, root)
	if err != nil {
		return explain(from, err)
	}
	defer unlock()
	source, _, err := r.openParent(root, from)
	if err != nil {
		return explain(from, err)
	}
	defer source.Close()
	target, _, err := r.makeParent(root, to)
	if err != nil {
		return explain(to, err)
	}
	defer target.Close()
	unlockBoth, err := lockOthers(ctx, root, source, target)
	if err != nil {
		return explain(from, err)
	}
	defer unlockBoth()
	if !overwrite && taken(root, from, to) {
		if info, err := root.Lstat(to); err == nil && info.IsDir() {
			return tool.Errorf(tool.Conflict, "%q is a folder that exists; to move into it, give %q", to, path.Join(to, path.Base(from)))
		}
		return tool.Errorf(tool.Conflict, "%q already exists; choose another name, or set overwrite", to)
	}
	return explain(to, root.Rename(from, to))
}

// taken reports whether to exists, other than as from in another case.
func taken(root *os.Root, from, to string) bool {
	existing, err := root.Lstat(to)
	if err != nil {
		return false
	}
	moved, err := root.Lstat(from)
	return err != nil || !os.SameFile(moved, existing) || !strings.EqualFold(path.Base(from), path.Base(to))
}
