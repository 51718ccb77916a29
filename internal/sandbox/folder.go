package sandbox

import (
	"io/fs"
	"os"
	"path"
	"slices"
)

// Tree is the root held open for a walk, so that each file costs little. It is safe for
// concurrent use.
type Tree struct {
	root       *os.Root
	unreadable identities
}

// OpenTree starts a walk.
func (r *Root) OpenTree() (*Tree, error) {
	root, _, err := r.enter(".")
	if err != nil {
		return nil, err
	}
	return &Tree{root, identify(r.protected.unreadable())}, nil
}

// Close ends the walk.
func (t *Tree) Close() error { return t.root.Close() }

// Folder is an open folder of a [Tree].
type Folder struct {
	tree *Tree
	dir  *os.Root
	name string
}

// Folder opens a folder by a name that [Root.Clean] gave.
func (t *Tree) Folder(name string) (*Folder, error) {
	dir, err := t.root.OpenRoot(name + "/.") // the dot keeps a named pipe from being opened
	if err != nil {
		return nil, explain(name, err)
	}
	return &Folder{t, dir, name}, nil
}

// Close releases the folder.
func (f *Folder) Close() error { return f.dir.Close() }

// Entry is a name in a folder, and its type bits. A link has its own, not its target's.
type Entry struct {
	Name string
	Type fs.FileMode
}

// Entries lists the folder in no order.
func (f *Folder) Entries() ([]Entry, error) {
	dir, err := f.dir.Open(".")
	if err != nil {
		return nil, explain(f.name, err)
	}
	defer dir.Close()
	listed, err := readNames(dir)
	entries := make([]Entry, len(listed))
	for i, entry := range listed {
		entries[i] = Entry{entry.Name(), entry.Type()}
	}
	return slices.DeleteFunc(entries, func(e Entry) bool { return e.Name == scratch }), explain(f.name, err)
}

// Path is the name of an entry from the root.
func (f *Folder) Path(entry Entry) string { return path.Join(f.name, entry.Name) }

// locate resolves links from the root, since they may lead out of the folder.
func (f *Folder) locate(entry Entry) (*os.Root, string) {
	if entry.Type&fs.ModeSymlink != 0 {
		return f.tree.root, f.Path(entry)
	}
	return f.dir, entry.Name
}

// Stat is [Root.Stat] for an entry.
func (f *Folder) Stat(entry Entry) (fs.FileInfo, error) {
	dir, name := f.locate(entry)
	info, err := stat(dir, name, f.tree.unreadable)
	if err != nil {
		return nil, explain(f.Path(entry), err)
	}
	return info, nil
}

// Open is [Root.Open] for an entry.
func (f *Folder) Open(entry Entry) (*os.File, fs.FileInfo, error) {
	dir, name := f.locate(entry)
	file, info, err := openRegular(dir, name, f.tree.unreadable)
	if err != nil {
		return nil, nil, explain(f.Path(entry), err)
	}
	return file, info, nil
}
