// Package files offers the fs_* tools: listing, reading, searching and changing the files of
// one sandbox. Text is shown as UTF-8 with LF line ends, and written back as the file has it.
package files

import (
	"context"

	"magpie/internal/sandbox"
	"magpie/internal/text"
	"magpie/internal/tool"
)

// Options are the settings of the tools.
type Options struct {
	Enabled       bool
	Root          *sandbox.Root
	Decoder       text.Decoder
	MaxReadBytes  int
	MaxWriteBytes int
	AllowWrite    bool
	AllowDelete   bool
}

// Service runs the tools.
type Service struct {
	Options
	recent recentFiles
}

// New makes the service.
func New(opts Options) *Service { return &Service{Options: opts} }

// Tools declares the tools.
func (s *Service) Tools() []tool.Tool {
	spec := func(name, description string, effect tool.Effect) tool.Spec {
		return tool.Spec{Name: name, Description: description, Effect: effect, Reach: tool.Local}.Needs(s.Enabled, "services.files.enabled")
	}
	writing := func(name, description string, effect tool.Effect) tool.Spec {
		return spec(name, description, effect).Needs(s.AllowWrite, "services.files.allow_write")
	}
	return []tool.Tool{
		tool.New(spec("fs_list", "List a folder of the file sandbox.", tool.Reads), s.list),
		tool.New(spec("fs_read", "Read a text file, PDF, DOCX, XLSX or image.", tool.Reads), s.read),
		tool.New(spec("fs_search", "Find the lines in files that contain a text.", tool.Reads), s.search),
		tool.New(spec("fs_stat", "Show whether a path exists, with its type, size and time.", tool.Reads), s.stat),
		tool.New(writing("fs_write", "Create, overwrite or append to a text file.", tool.Destroys), s.write),
		tool.New(writing("fs_edit", "Replace an exact, unique string in a text file.", tool.Destroys), s.edit),
		tool.New(writing("fs_mkdir", "Create a folder.", tool.Adds), s.mkdir),
		tool.New(writing("fs_move", "Move or rename a file or folder.", tool.Destroys), s.move),
		tool.New(spec("fs_delete", "Delete a file or folder for good.", tool.Destroys).Needs(s.AllowDelete, "services.files.allow_delete"), s.delete),
	}
}

type pathIn struct {
	Path string `json:"path"`
}

type mkdirOut struct {
	Path    string `json:"path"`
	Created bool   `json:"created"`
}

func (s *Service) mkdir(_ context.Context, in pathIn) (out mkdirOut, err error) {
	if out.Path, err = s.Root.Clean(in.Path); err == nil {
		out.Created, err = s.Root.Mkdir(out.Path)
	}
	return out, err
}

type moveIn struct {
	Source      string `json:"source" alias:"path"`
	Destination string `json:"destination" jsonschema:"the full new path"`
	Overwrite   bool   `json:"overwrite,omitempty"`
}

type moveOut struct {
	Source      string `json:"source"`
	Destination string `json:"destination"`
	Moved       bool   `json:"moved"`
}

func (s *Service) move(ctx context.Context, in moveIn) (out moveOut, err error) {
	if in.Overwrite && !s.AllowDelete {
		return out, tool.Errorf(tool.Disabled, "overwrite deletes the file that it replaces, which needs services.files.allow_delete; leave it out")
	}
	if err := s.Root.Move(ctx, in.Source, in.Destination, in.Overwrite); err != nil {
		return out, err
	}
	out.Source, _ = s.Root.Clean(in.Source) // Move has accepted both
	out.Destination, _ = s.Root.Clean(in.Destination)
	out.Moved = true
	return out, nil
}

type deleteIn struct {
	Path      string `json:"path"`
	Recursive bool   `json:"recursive,omitempty"`
}

type deleteOut struct {
	Path    string `json:"path"`
	Deleted bool   `json:"deleted"`
}

func (s *Service) delete(ctx context.Context, in deleteIn) (deleteOut, error) {
	name, err := s.Root.Clean(in.Path)
	if err != nil {
		return deleteOut{}, err
	}
	return deleteOut{name, true}, s.Root.Remove(ctx, name, in.Recursive)
}
