package app

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"magpie/internal/secret"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// CopyStorage copies all stored state. Each place is a postgres:// URL, the path of a SQLite
// file, "sqlite" for this magpie's own file, or empty for the store that is configured.
func (a *App) CopyStorage(ctx context.Context, from, to string, replace bool, progress func(done, all int64)) ([]store.TableCount, error) {
	source, target := a.storeAt(from), a.storeAt(to)
	sourceFile, missing := os.Stat(source.Path)
	if source.URL == "" && missing != nil {
		return nil, tool.Errorf(tool.NotFound, "there is no database at %s to copy", source.Path)
	}
	targetFile, _ := os.Stat(target.Path)
	if source == target || os.SameFile(sourceFile, targetFile) {
		return nil, tool.Errorf(tool.Invalid, "both are the same database; name another with --from or --to")
	}
	// Otherwise "postgres", or an address that lacks its scheme, would name a new file and seem to work.
	isFile := slices.Contains([]string{".db", ".sqlite", ".sqlite3"}, strings.ToLower(filepath.Ext(target.Path)))
	if target.URL == "" && !isFile {
		return nil, tool.Errorf(tool.Invalid, `--to takes a postgres:// URL, a file whose name ends in .db, or "sqlite"`)
	}
	reading, writing := store.New(source), store.New(target)
	defer reading.Close()
	defer writing.Close()
	return reading.CopyTo(ctx, writing, replace, progress)
}

func (a *App) storeAt(place string) store.Options {
	cfg := a.Config()
	switch {
	case place == "" && cfg.Storage.URL != "":
		return store.Options{URL: cfg.Storage.URL}
	case place == "" || place == "sqlite":
		return store.Options{Path: cfg.Database()}
	case strings.Contains(place, "://"):
		return store.Options{URL: secret.String(place)}
	}
	path, _ := filepath.Abs(place)
	return store.Options{Path: path}
}
