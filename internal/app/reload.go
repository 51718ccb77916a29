package app

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"magpie/internal/config"
)

// settle lets an editor finish saving, which may take several writes and a rename.
const settle = 200 * time.Millisecond

// Reload reads the settings again and applies them. A broken edit changes nothing.
func (a *App) Reload() error {
	a.reloading.Lock()
	defer a.reloading.Unlock()
	old, source := a.Config(), a.source
	// A file that has gone is an error, not a reason to fall back on another or on defaults.
	source.File = cmp.Or(old.File, source.File)
	cfg, err := config.Load(source)
	if err != nil {
		return err
	}
	if keys := cfg.KeepFixed(old); len(keys) > 0 {
		a.Log.Warn("these settings change at the next start", "settings", keys)
	}
	if !cfg.Same(old) {
		a.apply(cfg)
		a.Log.Info("applied the new settings", "file", cfg.File)
	}
	return nil
}

// watchConfig reloads when the config or .env changes. It watches their folders, since
// editors replace a file rather than write to it.
func (a *App) watchConfig(ctx context.Context) {
	if a.mode == OneShot {
		return
	}
	cfg := a.Config()
	files := []string{cmp.Or(cfg.File, filepath.Join(cfg.Dir, "config.yaml")), cmp.Or(cfg.EnvFile, filepath.Join(cfg.Dir, ".env"))}
	for _, file := range files {
		if target, err := filepath.EvalSymlinks(file); err == nil {
			files = append(files, target)
		}
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		a.Log.Warn("edits of the config will need a restart", "error", err)
		return
	}
	defer watcher.Close()
	if a.mode == Serve {
		_ = a.Store.Ping(ctx) // makes the home on a first run, so that there is a folder to watch
	}
	for _, file := range files {
		_ = watcher.Add(filepath.Dir(file)) // a folder that is missing has no config to edit
	}
	var settled <-chan time.Time
	for {
		select {
		case event := <-watcher.Events:
			// Kubernetes updates a mounted file by swapping the link "..data" beside it.
			if slices.Contains(files, event.Name) || filepath.Base(event.Name) == "..data" {
				settled = time.After(settle)
			}
		case err := <-watcher.Errors:
			a.Log.Debug("an edit of the config may have been missed", "error", err)
			settled = time.After(settle)
		case <-settled:
			if err := a.Reload(); err != nil {
				a.Log.Error("the edited settings are not applied; the old ones stay", "error", err)
			}
		case <-ctx.Done():
			return
		}
	}
}
