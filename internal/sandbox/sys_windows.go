package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// folderLock is one lock for all folders, since Windows cannot lock a folder.
func folderLock(string) *flock.Flock {
	return flock.New(filepath.Join(os.TempDir(), "magpie-write.lock"))
}

// keepOwner has nothing to do: a new file inherits its folder's access list.
func keepOwner(*os.File, fs.FileInfo) {}
