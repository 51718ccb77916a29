//go:build unix

package sandbox

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// directory works on bare descriptors, since os.Root and os.File double the system calls of a
// walk. It opens only single names and follows no link, as os.Root does at each step.
type directory struct {
	*os.File
	fd int
}

func openDirectory(root *os.Root, name string) (directory, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return directory{}, err
	}
	defer file.Close()
	return directory{fd: int(file.Fd())}.sub(".")
}

func (d directory) sub(name string) (directory, error) {
	fd, err := d.openAt(name, unix.O_DIRECTORY)
	if err != nil {
		return directory{}, err
	}
	return directory{os.NewFile(uintptr(fd), name), fd}, nil
}

func (d directory) openAt(name string, flag int) (int, error) {
	return retrying(func() (int, error) {
		return unix.Openat(d.fd, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC|flag, 0)
	})
}

func (d directory) stat(name string, unreadable identities) (Info, error) {
	var stat unix.Stat_t
	if _, err := retrying(func() (int, error) { return 0, unix.Fstatat(d.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) }); err != nil {
		return Info{}, err
	}
	return vet(&stat, unreadable)
}

func (d directory) open(name string, unreadable identities) (File, Info, error) {
	fd, err := d.openAt(name, unix.O_NONBLOCK)
	if err != nil {
		return nil, Info{}, err
	}
	var stat unix.Stat_t
	var info Info
	if err = unix.Fstat(fd, &stat); err == nil {
		info, err = vet(&stat, unreadable)
	}
	if err == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = errSpecial
	}
	if err != nil {
		unix.Close(fd)
		return nil, Info{}, err
	}
	return descriptor(fd), info, nil
}

func vet(stat *unix.Stat_t, unreadable identities) (Info, error) {
	if slices.ContainsFunc(unreadable, func(id fs.FileInfo) bool {
		known := id.Sys().(*syscall.Stat_t)
		return known.Dev == stat.Dev && known.Ino == stat.Ino
	}) {
		return Info{}, errProtected
	}
	return Info{stat.Size, time.Unix(stat.Mtim.Unix()), stat.Mode&unix.S_IFMT == unix.S_IFDIR}, nil
}

type descriptor int

func (fd descriptor) Close() error { return unix.Close(int(fd)) }

func (fd descriptor) ReadAt(p []byte, offset int64) (total int, err error) {
	for total < len(p) {
		n, err := retrying(func() (int, error) { return unix.Pread(int(fd), p[total:], offset+int64(total)) })
		if err != nil {
			return total, err
		}
		if n == 0 {
			return total, io.EOF
		}
		total += n
	}
	return total, nil
}

func retrying(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
