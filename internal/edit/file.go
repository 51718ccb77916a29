// Package edit changes files that people also edit by hand: magpie's config and other hosts'.
// Only the lines of the value that changes are rewritten, so comments, order and spacing stay.
// A file is replaced whole or not at all.
package edit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"magpie/internal/sandbox"
	"magpie/internal/text"
)

// maxFileBytes leaves room for Claude Code, which keeps its history in its config.
const maxFileBytes = 64 << 20

var errUnchanged = errors.New("unchanged")

// Read returns the text of a file, with \n ending its lines.
func Read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := sandbox.ReadAll(path, file, maxFileBytes)
	if err != nil {
		return "", err
	}
	return decode(path, data)
}

func decode(path string, data []byte) (string, error) {
	content, err := text.Decoder{}.Decode(data, "")
	if err != nil {
		return "", fmt.Errorf("%s: its encoding is not one that magpie reads; save it as UTF-8", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content), nil
}

// Rewrite replaces the text of a file by what change makes of it. A missing file counts as empty
// and is created private. With backup the old bytes are first kept beside it, at the returned path.
func Rewrite(ctx context.Context, path string, backup bool, change func(old string) (string, error)) (kept string, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	if _, missing := os.Lstat(path); errors.Is(missing, fs.ErrNotExist) {
		// Trying first means that a refused change leaves no empty file behind.
		if _, err := change(""); err != nil {
			return "", err
		}
		file, err := os.OpenFile(path, os.O_CREATE, 0o600)
		if err != nil {
			return "", err
		}
		file.Close()
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	err = sandbox.New(filepath.Dir(target), sandbox.Protected{}).Update(ctx, filepath.Base(target), maxFileBytes, func(data []byte) ([]byte, error) {
		old, err := decode(path, data)
		if err != nil {
			return nil, err
		}
		content, err := change(old)
		if err != nil {
			return nil, err
		}
		if content == old {
			return nil, errUnchanged
		}
		if backup && len(data) > 0 {
			if kept, err = writeBeside(path, "."+time.Now().Format("20060102")+"-*.bak", data); err != nil {
				return nil, err
			}
		}
		if bytes.Contains(data, []byte("\r\n")) {
			content = strings.ReplaceAll(content, "\n", "\r\n")
		}
		if bytes.HasPrefix(data, []byte("\uFEFF")) {
			content = "\uFEFF" + content
		}
		return []byte(content), nil
	})
	if errors.Is(err, errUnchanged) {
		return "", nil
	}
	return kept, err
}

// writeBeside writes a new private file whose name is path's and then pattern.
func writeBeside(path, pattern string, data []byte) (string, error) {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+pattern)
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	return file.Name(), errors.Join(err, file.Sync(), file.Close())
}
