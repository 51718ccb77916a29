package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestEntriesAreThoseOfReadDir(t *testing.T) {
	dir := t.TempDir()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for i := range 400 { // several batches, with names of every length
		check(os.WriteFile(filepath.Join(dir, fmt.Sprint(i, "鹊\xff", strings.Repeat("n", i%249))), nil, 0o600))
	}
	check(errors.Join(os.Mkdir(filepath.Join(dir, "..."), 0o700), os.Symlink("...", filepath.Join(dir, "link"))))
	for _, withPipe := range []bool{false, true} {
		if withPipe {
			check(syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
		}
		tree, err := New(dir, Protected{}).OpenTree()
		check(err)
		folder, err := tree.Folder(".")
		check(err)
		got, err := folder.Entries()
		check(errors.Join(err, folder.Close(), tree.Close()))
		want, err := entriesOf(os.ReadDir(dir))
		check(err)
		if slices.SortFunc(got, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) }); !slices.Equal(got, want) {
			t.Errorf("with a pipe: %v; got %d entries, which differ from the %d of ReadDir", withPipe, len(got), len(want))
		}
	}
}
