// Package app is all the wiring: it maps settings to each package's options, starts the
// long-lived parts, applies edits of the config, and stops everything in order.
//
// Each feature has a file here. Its xTools method is called at start and at each reload; what
// must outlive a reload lives in its xPart; its runX method blocks until the context ends.
package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"magpie/internal/audit"
	"magpie/internal/catalog"
	"magpie/internal/config"
	"magpie/internal/console"
	"magpie/internal/secret"
	"magpie/internal/store"
	"magpie/internal/text"
)

// version is set by the linker in a release.
var version = "0.1.0"

// Version is the version of this binary.
func Version() string { return version }

// Mode is what the process is for, which decides what runs in the background.
type Mode uint8

// The modes.
const (
	// OneShot is a command that does one thing and exits.
	OneShot Mode = iota
	// Chat is the assistant in a terminal.
	Chat
	// Stdio serves the host that spawned it, and connects to nothing until that is needed.
	Stdio
	// Serve stays online.
	Serve
)

// App is a running magpie.
type App struct {
	Log     *slog.Logger
	Store   *store.Store
	Catalog *catalog.Catalog

	mode      Mode
	source    config.Source
	cfg       atomic.Pointer[config.Config]
	level     slog.LevelVar
	secrets   secret.Redactor
	trail     *audit.Trail
	meter     *console.Meter // only in Serve mode
	reloading sync.Mutex     // held while a config is loaded and applied

	web       webPart
	knowledge knowledgePart
	gateway   gatewayPart
	qq        qqPart
	agent     agentPart
}

// New loads the settings and wires everything up. Nothing is opened or dialled yet.
// Logs go to stderr. The error is a [*config.Error].
func New(source config.Source, mode Mode, stderr io.Writer) (*App, error) {
	cfg, err := config.Load(source)
	if err != nil {
		return nil, err
	}
	// net/http reads its proxy from the process alone, and hosts such as AstrBot pass none on.
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"} {
		if value := cfg.Getenv(name); value != "" {
			_ = os.Setenv(name, value) // only a NUL could fail, and text has none
		}
	}
	a := &App{mode: mode, source: source}
	a.Log = slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: &a.level, ReplaceAttr: a.redactAttr}))
	a.Store = store.New(store.Options{Path: cfg.Database(), URL: cfg.Storage.URL})
	a.trail = audit.New(a.Store, a.Log, time.Duration(cfg.Storage.AuditDays)*24*time.Hour)
	a.Catalog = catalog.New(catalog.Options{
		Log: a.Log, Redact: a.Redact, Audit: a.auditor(),
		AuditArguments: func() bool { return a.Config().Server.AuditArguments },
	})
	a.apply(cfg)
	return a, nil
}

// Config returns the current settings.
func (a *App) Config() *config.Config { return a.cfg.Load() }

// Redact masks every secret of the settings in text.
func (a *App) Redact(text string) string { return a.secrets.Redact(text) }

func (a *App) redactAttr(_ []string, attr slog.Attr) slog.Attr {
	if kind := attr.Value.Kind(); kind == slog.KindString || kind == slog.KindAny && attr.Key != slog.LevelKey {
		attr.Value = slog.StringValue(a.Redact(fmt.Sprint(attr.Value.Any())))
	}
	return attr
}

func decoder(cfg *config.Config) text.Decoder { return text.Decoder{Legacy: cfg.LegacyEncoding} }

// apply makes cfg the current settings. Later features may use the parts of earlier ones.
func (a *App) apply(cfg *config.Config) {
	a.secrets.Add(cfg.Secrets()...)
	level := cfg.Server.Level()
	if a.mode < Stdio && level == slog.LevelInfo {
		level = slog.LevelWarn // a person is reading the command's own output
	}
	a.level.Set(level)
	for _, warning := range cfg.Warnings {
		a.Log.Warn(warning)
	}
	a.cfg.Store(cfg)
	a.Catalog.Set("builtin", slices.Concat(
		a.filesTools(cfg), a.webTools(cfg), a.personalTools(cfg), a.knowledgeTools(cfg), a.qqTools(cfg), a.agentTools(cfg),
	))
	a.applyGateway(cfg)
}

// Run runs front, the job of the process, with the background parts around it. Those outlive
// ctx, so that front can drain its calls; when it returns they stop and the store is closed.
func (a *App) Run(ctx context.Context, front func(context.Context) error) error {
	stopTrail := start(ctx, a.trail.Run)
	stopParts := start(ctx, a.runKnowledge, a.runGateway, a.runQQ, a.runAgent, a.runXiaozhi, a.watchConfig)
	err := front(ctx)
	stopParts()
	stopTrail()
	return errors.Join(err, a.Store.Close())
}

// start runs parts until the returned function is called, which waits for them.
func start(ctx context.Context, parts ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for _, part := range parts {
		running.Go(func() { part(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}
