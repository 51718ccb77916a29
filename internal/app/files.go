package app

import (
	"path/filepath"
	"slices"

	"magpie/internal/config"
	"magpie/internal/sandbox"
	"magpie/internal/tool"
	"magpie/internal/tools/files"
	"magpie/internal/tools/sqlite"
)

// protectedFiles names what no sandbox may reach, wherever its root is.
func protectedFiles(cfg *config.Config) sandbox.Protected {
	secrets := []string{cfg.File, cfg.EnvFile, filepath.Join(cfg.Dir, "config.yaml"), filepath.Join(cfg.Dir, ".env")}
	secrets = slices.DeleteFunc(secrets, func(path string) bool { return path == "" })
	// A config can start programs, so no tool may leave one where a later start would find it.
	readOnly := append(cfg.PersonaFiles(), "config.yaml", "config.yml", ".env", string(cfg.Services.Knowledge.DBPath))
	if home, err := config.Home(cfg.Getenv); err == nil {
		readOnly = append(readOnly, filepath.Join(home, "config.yaml"))
	}
	return sandbox.Protected{
		Databases: []string{cfg.Database()}, Secrets: slices.Compact(slices.Sorted(slices.Values(secrets))), ReadOnly: readOnly,
	}
}

// newSandbox confines a family of tools to root.
func newSandbox(cfg *config.Config, root config.Path) *sandbox.Root {
	return sandbox.New(string(root), protectedFiles(cfg))
}

func (a *App) filesTools(cfg *config.Config) []tool.Tool {
	f, db := cfg.Services.Files, cfg.Services.SQLite
	return append(
		files.New(files.Options{
			Enabled: f.Enabled, Root: newSandbox(cfg, f.Root), Decoder: decoder(cfg),
			MaxReadBytes: int(f.MaxReadBytes), MaxWriteBytes: int(f.MaxWriteBytes), AllowWrite: f.AllowWrite, AllowDelete: f.AllowDelete,
		}).Tools(),
		sqlite.New(sqlite.Options{
			Enabled: db.Enabled, Root: newSandbox(cfg, db.Root), Decoder: decoder(cfg),
			AllowWrite: db.AllowWrite, MaxRows: db.MaxRows, Timeout: db.Timeout,
		}).Tools()...,
	)
}
