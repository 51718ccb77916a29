package sandbox

import (
	"errors"
	"io/fs"
	"syscall"

	"magpie/internal/tool"
)

var (
	errProtected = errors.New("protected")
	errSpecial   = errors.New("not a regular file")
	errReadOnly  = errors.New("marked read-only")
)

// explain words a failure of the file system for the caller of a tool.
func explain(name string, err error) error {
	if tool.CodeOf(err) != tool.Internal {
		return err
	}
	cause := err
	for errors.Unwrap(cause) != nil {
		cause = errors.Unwrap(cause)
	}
	switch {
	case errors.Is(err, errProtected):
		return tool.Errorf(tool.Denied, "%q is or holds one of magpie's own files (database, config, .env or persona), which tools may not touch", name)
	case cause.Error() == "path escapes from parent": // os does not export this error
		return tool.Errorf(tool.Denied, "%q goes through a link that is absolute or leads outside the allowed folder; use the file's own path", name)
	case errors.Is(err, fs.ErrNotExist):
		return tool.Errorf(tool.NotFound, "%q: %w; check the name by listing its folder", name, fs.ErrNotExist)
	case errors.Is(err, syscall.ENOTEMPTY):
		return tool.Errorf(tool.Conflict, "the folder %q is not empty; set recursive to delete it with its content", name)
	case errors.Is(err, fs.ErrExist):
		return tool.Errorf(tool.Conflict, "%q: %w; choose another name", name, fs.ErrExist)
	case errors.Is(err, syscall.EISDIR):
		return tool.Errorf(tool.Invalid, "%q is a folder; name a file", name)
	case errors.Is(err, syscall.ENOTDIR):
		return tool.Errorf(tool.Invalid, "%q names a file where a folder is needed", name)
	case errors.Is(err, errSpecial):
		return tool.Errorf(tool.Invalid, "%q is a pipe, socket or device, not a regular file", name)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, errReadOnly):
		return tool.Errorf(tool.Denied, "%q: %w; the owner must change its permissions", name, cause)
	case errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.ENAMETOOLONG), errors.Is(err, syscall.EINVAL):
		return tool.Errorf(tool.Invalid, "%.200q: %w", name, cause)
	}
	return tool.Errorf(tool.Unavailable, "%q: %w", name, cause)
}
