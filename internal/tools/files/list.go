package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"magpie/internal/sandbox"
)

// Entry describes a file or folder.
type Entry struct {
	Path      string `json:"path"`
	Name      string `json:"name"`
	Type      string `json:"type"`
	Size      int64  `json:"size"`
	SizeHuman string `json:"size_human"`
	Modified  int64  `json:"modified"`
}

func describe(name string, info sandbox.Info) Entry {
	entry := Entry{Path: name, Name: path.Base(name), Type: "file", Size: info.Size, Modified: info.Modified.Unix()}
	if info.IsDir {
		entry.Type, entry.Size = "dir", 0
	}
	entry.SizeHuman = humanSize(entry.Size)
	return entry
}

func humanSize(size int64) string {
	if size < 1024 {
		return strconv.FormatInt(size, 10) + " B"
	}
	value, units := float64(size)/1024, "KMGTPE"
	for ; value >= 1024; value /= 1024 {
		units = units[1:]
	}
	return strconv.FormatFloat(value, 'f', 1, 64) + " " + units[:1] + "B"
}

type statOut struct {
	Root   string `json:"root"`
	Exists bool   `json:"exists"`
	IsFile bool   `json:"is_file"`
	IsDir  bool   `json:"is_dir"`
	Entry
}

func (s *Service) stat(_ context.Context, in pathIn) (statOut, error) {
	name, err := s.Root.Clean(in.Path)
	if err != nil {
		return statOut{}, err
	}
	info, err := s.Root.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return statOut{Root: s.Root.Dir(), Path: name, Name: path.Base(name)}, nil
	}
	if err != nil {
		return statOut{}, err
	}
	return statOut{s.Root.Dir(), true, info.Mode().IsRegular(), info.IsDir(), describe(name, sandbox.InfoOf(info))}, nil
}

type listIn struct {
	Path          string `json:"path" default:"."`
	Pattern       string `json:"pattern" default:"*"`
	Recursive     bool   `json:"recursive,omitempty"`
	IncludeHidden bool   `json:"include_hidden,omitempty"`
	MaxResults    int    `json:"max_results" default:"200" range:"1,1000"`
	Offset        int    `json:"offset,omitempty" range:"0,1e9"`
}

type listOut struct {
	Root      string  `json:"root"`
	Path      string  `json:"path"`
	Count     int     `json:"count"`
	Truncated bool    `json:"truncated"`
	Note      string  `json:"note,omitempty"`
	Entries   []Entry `json:"entries"`
	Skipped   skips   `json:"skipped,omitempty"`
}

// list goes level by level, so that a listing which is cut still shows the top of the tree.
func (s *Service) list(ctx context.Context, in listIn) (out listOut, err error) {
	out.Root = s.Root.Dir()
	if out.Path, err = s.Root.Clean(in.Path); err != nil {
		return out, err
	}
	pattern, err := compileGlob(in.Pattern, out.Path, in.IncludeHidden)
	if err != nil {
		return out, err
	}
	tree, err := s.Root.OpenTree()
	if err != nil {
		return out, err
	}
	defer tree.Close()

	l := lister{listIn: in, glob: pattern, out: &out, toSkip: in.Offset, queue: []string{out.Path}}
	for i := 0; i < len(l.queue) && !out.Truncated; i++ {
		if ctx.Err() != nil {
			return out, ctx.Err()
		}
		if err := l.add(tree, l.queue[i]); err != nil && i == 0 {
			return out, err
		} else if err != nil {
			out.Skipped.add(reasonOf(err), l.queue[i])
		}
	}
	slices.SortStableFunc(out.Entries, func(a, b Entry) int { return strings.Compare(a.Type, b.Type) })
	if out.Count = len(out.Entries); out.Truncated {
		out.Note = fmt.Sprintf("there is more; continue with offset=%d", in.Offset+out.Count)
	}
	return out, nil
}

type lister struct {
	listIn
	glob   glob
	out    *listOut
	toSkip int
	queue  []string
}

func (l *lister) add(tree *sandbox.Tree, name string) error {
	folder, err := tree.Folder(name)
	if err != nil {
		return err
	}
	defer folder.Close()
	entries, err := folder.Entries()
	if err != nil {
		return err
	}
	if l.out.Entries == nil {
		l.out.Entries = make([]Entry, 0, min(len(entries), l.MaxResults))
	}
	for entry := range inOrder(entries) {
		if l.glob.hides(entry) {
			continue
		}
		if entry.Type.IsDir() && (l.Recursive || l.glob.deep) {
			l.queue = append(l.queue, folder.Path(entry))
		}
		if !l.glob.matches(folder, entry) {
			continue
		}
		described, ok := describeEntry(folder, entry)
		switch {
		case !ok:
		case l.toSkip > 0:
			l.toSkip--
		case len(l.out.Entries) == l.MaxResults:
			l.out.Truncated = true
			return nil
		default:
			l.out.Entries = append(l.out.Entries, described)
		}
	}
	return nil
}

// describeEntry leaves out magpie's own files and what has just been deleted.
func describeEntry(folder *sandbox.Folder, entry sandbox.Entry) (Entry, bool) {
	info, err := folder.Stat(entry)
	if err != nil { // a link that leads nowhere or outside can still be moved or deleted
		return Entry{Path: folder.Path(entry), Name: entry.Name, Type: "link"}, entry.Type&fs.ModeSymlink != 0
	}
	return describe(folder.Path(entry), info), true
}
