package knowledge

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"magpie/internal/kb"
	"magpie/internal/sandbox"
	"magpie/internal/tool"
)

// maxInline is the largest export that is given as an answer.
const maxInline = 4 << 20

type exportIn struct {
	Path       string `json:"path,omitempty" jsonschema:"a .json name in the data folder; omit to return it"`
	Embeddings bool   `json:"include_embeddings,omitempty"`
	Scope      string `json:"scope,omitempty" jsonschema:"* for all"`
}

// Exported says where an export went.
type Exported struct {
	Exported  bool     `json:"exported"`
	Path      string   `json:"path"`
	Documents int      `json:"documents"`
	Scopes    []string `json:"scopes"`
}

func (s *Service) export(ctx context.Context, in exportIn) (any, error) {
	scopes, err := readScopes(ctx, in.Scope)
	if err != nil {
		return nil, err
	}
	if in.Path == "" {
		var out inline
		_, err := s.Base.Export(ctx, &out, scopes, in.Embeddings)
		return jsontext.Value(out.Bytes()), err
	}
	if !isOwner(ctx) {
		return nil, tool.Errorf(tool.Denied, "only the owner may export to a file; leave out path")
	}
	return s.exportTo(ctx, s.opts.Exports, in.Path, scopes, in.Embeddings)
}

type inline struct{ bytes.Buffer }

func (b *inline) Write(p []byte) (int, error) {
	if b.Len()+len(p) > maxInline {
		return 0, tool.Errorf(tool.TooLarge, "the export is larger than %d MiB; give a path, or use 'magpie kb export'", maxInline>>20)
	}
	return b.Buffer.Write(p)
}

// ExportFile writes an export to any path of the owner's.
func (s *Service) ExportFile(ctx context.Context, file string, scopes []string, embeddings bool) (Exported, error) {
	file, err := filepath.Abs(file)
	if err != nil {
		return Exported{}, err
	}
	return s.exportTo(ctx, sandbox.New(filepath.Dir(file), s.opts.Protected), filepath.Base(file), scopes, embeddings)
}

// exportTo replaces no file but an earlier export, and that only once the new one is whole.
func (s *Service) exportTo(ctx context.Context, root *sandbox.Root, name string, scopes []string, embeddings bool) (Exported, error) {
	name, err := root.Clean(name)
	if err != nil {
		return Exported{}, err
	}
	if !strings.EqualFold(path.Ext(name), ".json") {
		return Exported{}, tool.Errorf(tool.Invalid, "an export is JSON, so its name must end in .json; try knowledge-export.json")
	}
	out := Exported{Exported: true, Path: filepath.Join(root.Dir(), name), Scopes: scopes}
	err = root.Rewrite(ctx, name, func(old *os.File, w io.Writer) (err error) {
		if old != nil {
			if start, _ := io.ReadAll(io.LimitReader(old, int64(len(kb.ExportStart)))); len(start) > 0 && string(start) != kb.ExportStart {
				return tool.Errorf(tool.Conflict, "%s exists and is not an export of magpie's; choose another name", name)
			}
		}
		out.Documents, err = s.Base.Export(ctx, w, scopes, embeddings)
		// Typing export for import on a new machine must not cost the backup.
		if err == nil && out.Documents == 0 && old != nil {
			return tool.Errorf(tool.Conflict, "there is nothing to export, so %s was left as it is; 'magpie kb import' reads it", name)
		}
		return err
	})
	return out, err
}
