package app

import (
	"context"
	"sync"

	"magpie/internal/config"
	"magpie/internal/extract"
	"magpie/internal/kb"
	"magpie/internal/kb/embedding"
	"magpie/internal/tool"
	"magpie/internal/tools/knowledge"
	"magpie/internal/tools/web"
)

type knowledgePart struct {
	mu      sync.Mutex // guards the rest
	service *knowledge.Service
	// The engine and what it has in memory outlive a reload, unless these change.
	settings config.Knowledge
	encoding string
	// retire ends the upkeep of the current engine.
	retire context.CancelFunc
}

// Knowledge returns the knowledge base, for the owner's own front ends.
func (a *App) Knowledge() (*knowledge.Service, error) {
	p := &a.knowledge
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.settings.Enabled {
		return nil, tool.Errorf(tool.Disabled, "the knowledge base is off; set %s to true", knowledge.EnabledSetting)
	}
	return p.service, nil
}

func (a *App) knowledgeTools(cfg *config.Config) []tool.Tool {
	p, settings := &a.knowledge, cfg.Services.Knowledge
	p.mu.Lock()
	defer p.mu.Unlock()
	var base *kb.Base
	if p.service != nil && p.settings == settings && p.encoding == cfg.LegacyEncoding {
		base = p.service.Base
	} else if base = kb.New(a.Store, a.kbOptions(cfg)); p.retire != nil {
		p.retire()
	}
	database := cfg.Database()
	if a.Store.Shared() {
		database = "PostgreSQL"
	}
	p.settings, p.encoding = settings, cfg.LegacyEncoding
	p.service = knowledge.New(base, knowledge.Options{
		Enabled: settings.Enabled, MaxResults: settings.MaxResults, MaxFileBytes: settings.MaxContentBytes,
		Decoder: decoder(cfg), Zone: cfg.Location, Fetch: fetchWith(a.web.fetcher),
		Files: newSandbox(cfg, cfg.Services.Files.Root), FilesEnabled: cfg.Services.Files.Enabled,
		Exports: newSandbox(cfg, config.Path(cfg.DataDir())), Protected: protectedFiles(cfg), Database: database,
	})
	a.Offer("knowledge", p.service.Offer())
	return p.service.Tools()
}

func fetchWith(fetcher *web.Fetcher) func(context.Context, string, string) (string, extract.Document, error) {
	return func(ctx context.Context, url, encoding string) (string, extract.Document, error) {
		content, err := fetcher.Read(ctx, web.Reading{URL: url, Encoding: encoding})
		if err == nil && content.Text == "" && content.Warning != "" {
			err = tool.Errorf(tool.Unreadable, "%s", content.Warning)
		}
		return content.URL, extract.Document{Title: content.Title, Text: content.Text, Warning: content.Warning}, err
	}
}

func (a *App) kbOptions(cfg *config.Config) kb.Options {
	k := cfg.Services.Knowledge
	opts := kb.Options{
		ChunkSize: k.ChunkSize, ChunkOverlap: k.ChunkOverlap, MaxBytes: k.MaxContentBytes, MaxChunks: k.MaxChunksPerDoc,
		Predecessor: string(k.DBPath), Decoder: decoder(cfg), Log: a.Log,
	}
	if e := k.Embedding; e.Enabled {
		opts.Embedder = embedding.New(embedding.Options{
			BaseURL: e.BaseURL, APIKey: e.APIKey, Model: e.Model, Dimensions: e.Dimensions, BatchSize: e.BatchSize, Timeout: e.Timeout,
		})
	}
	return opts
}

// runKnowledge does the upkeep of each engine in turn. A one-shot command does its own.
func (a *App) runKnowledge(ctx context.Context) {
	for p := &a.knowledge; a.mode != OneShot && ctx.Err() == nil; {
		current, retire := context.WithCancel(ctx)
		p.mu.Lock()
		service := p.service
		p.retire = retire
		p.mu.Unlock()
		if service.Enabled() {
			service.Base.Run(current)
		}
		<-current.Done()
	}
}
