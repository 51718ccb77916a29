//go:build unix

package sandbox

import (
	"io/fs"
	"os"
	"syscall"

	"github.com/gofrs/flock"
)

// folderLock locks the folder itself, which leaves no lock file among the user's.
func folderLock(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

// keepOwner matters when magpie runs as root, as in a container. Others may not give files away.
func keepOwner(file *os.File, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(stat.Uid), int(stat.Gid))
	}
}
