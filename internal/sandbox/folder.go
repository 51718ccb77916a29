package sandbox

import (
	"io"
	"io/fs"
	"os"
	"slices"
	"time"
)

// Tree is the root held open for a walk, so that each file costs little. It and its folders
// are safe for concurrent use.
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
	// Name is its path from the root.
	Name string
	tree *Tree
	dir  directory
}

// Entry is a name in a folder, and its type bits. A link has its own, not its target's.
type Entry struct {
	Name string
	Type fs.FileMode
}

// Info is what a walk learns of a file.
type Info struct {
	Size     int64
	Modified time.Time
	IsDir    bool
}

// InfoOf is the part of info that a walk would learn.
func InfoOf(info fs.FileInfo) Info { return Info{info.Size(), info.ModTime(), info.IsDir()} }

// File is a regular file that is open for reading.
type File interface {
	io.ReaderAt
	io.Closer
}

// Folder opens a folder by a name that [Root.Clean] gave.
func (t *Tree) Folder(name string) (*Folder, error) {
	dir, err := openDirectory(t.root, name)
	if err != nil {
		return nil, explain(name, err)
	}
	return &Folder{name, t, dir}, nil
}

// Sub opens an entry that is a folder.
func (f *Folder) Sub(entry Entry) (*Folder, error) {
	dir, err := f.dir.sub(entry.Name)
	if err != nil {
		return nil, explain(f.Path(entry), err)
	}
	return &Folder{f.Path(entry), f.tree, dir}, nil
}

// Close releases the folder.
func (f *Folder) Close() error { return f.dir.Close() }

// Entries lists the folder in no order. It may be called once.
func (f *Folder) Entries() ([]Entry, error) {
	entries, err := f.dir.list()
	return slices.DeleteFunc(entries, func(entry Entry) bool { return entry.Name == scratch }), explain(f.Name, err)
}

// entriesOf keeps what a walk needs of a listing.
func entriesOf(listed []fs.DirEntry, err error) ([]Entry, error) {
	entries := make([]Entry, len(listed))
	for i, entry := range listed {
		entries[i] = Entry{entry.Name(), entry.Type()}
	}
	return entries, err
}

// Path is the name of an entry from the root.
func (f *Folder) Path(entry Entry) string {
	if f.Name == "." {
		return entry.Name
	}
	return f.Name + "/" + entry.Name
}

// Stat is [Root.Stat] for an entry.
func (f *Folder) Stat(entry Entry) (info Info, err error) {
	if entry.Type&fs.ModeSymlink == 0 {
		info, err = f.dir.stat(entry.Name, f.tree.unreadable)
	} else { // from the root, since a link may lead out of the folder
		info, err = statInfo(f.tree.root, f.Path(entry), f.tree.unreadable)
	}
	if err != nil {
		return Info{}, explain(f.Path(entry), err)
	}
	return info, nil
}

// Open is [Root.Open] for an entry.
func (f *Folder) Open(entry Entry) (file File, info Info, err error) {
	switch {
	case entry.Type.IsRegular():
		file, info, err = f.dir.open(entry.Name, f.tree.unreadable)
	case entry.Type&(fs.ModeSymlink|fs.ModeIrregular) != 0: // Windows calls OneDrive's files irregular
		file, info, err = openInfo(f.tree.root, f.Path(entry), f.tree.unreadable)
	default:
		err = errSpecial
	}
	if err != nil {
		return nil, Info{}, explain(f.Path(entry), err)
	}
	return file, info, nil
}

func statInfo(root *os.Root, name string, unreadable identities) (Info, error) {
	info, err := stat(root, name, unreadable)
	if err != nil {
		return Info{}, err
	}
	return InfoOf(info), nil
}

func openInfo(root *os.Root, name string, unreadable identities) (File, Info, error) {
	file, info, err := openRegular(root, name, unreadable)
	if err != nil {
		return nil, Info{}, err
	}
	return file, InfoOf(info), nil
}
