package sandbox

import (
	"encoding/binary"
	"io"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Offsets in a linux_dirent64, as getdents(2) gives them.
const direntLength, direntType, direntName = 16, 18, 19

// list reads the kernel's records itself, and cuts all the names of a batch from one string.
// ReadDir allocates twice for each name, which in a large folder costs as much as the kernel's part.
func (d directory) list() (entries []Entry, err error) {
	var batch [16 << 10]byte
	for {
		n, err := retrying(func() (int, error) { return unix.Getdents(d.fd, batch[:]) })
		if n <= 0 {
			return entries, err
		}
		records := string(batch[:n])
		if cap(entries)-len(entries) < n/32 {
			entries = slices.Grow(entries, 2*len(entries)+n/32) // append grows a long slice by only a quarter
		}
		for at := 0; at < n; at += int(binary.NativeEndian.Uint16(batch[at+direntLength:])) {
			name, _, _ := strings.Cut(records[at+direntName:], "\x00")
			mode, known := modeOf(batch[at+direntType])
			if !known { // some file systems give no types
				if _, err := d.Seek(0, io.SeekStart); err != nil {
					return nil, err
				}
				return entriesOf(d.ReadDir(-1))
			}
			if name != "." && name != ".." {
				entries = append(entries, Entry{name, mode})
			}
		}
	}
}

func modeOf(kind byte) (mode fs.FileMode, known bool) {
	switch kind {
	case unix.DT_REG:
		return 0, true
	case unix.DT_DIR:
		return fs.ModeDir, true
	case unix.DT_LNK:
		return fs.ModeSymlink, true
	}
	return 0, false // pipes, sockets and devices are rare enough to take the same way
}
