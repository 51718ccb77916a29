package sandbox

import (
	"io/fs"
	"os"
)

type directory struct{ *os.Root }

func openDirectory(root *os.Root, name string) (directory, error) {
	dir, err := root.OpenRoot(name)
	return directory{dir}, err
}

func (d directory) sub(name string) (directory, error) { return openDirectory(d.Root, name) }

func (d directory) list() ([]Entry, error) { return entriesOf(fs.ReadDir(d.FS(), ".")) }

func (d directory) stat(name string, unreadable identities) (Info, error) {
	return statInfo(d.Root, name, unreadable)
}

func (d directory) open(name string, unreadable identities) (File, Info, error) {
	return openInfo(d.Root, name, unreadable)
}
