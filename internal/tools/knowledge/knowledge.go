// Package knowledge offers the knowledge base as the kb_* tools and as MCP resources.
// This is where a caller's rights become the scopes that the engine works in.
package knowledge

import (
	"context"
	"time"

	"magpie/internal/extract"
	"magpie/internal/kb"
	"magpie/internal/sandbox"
	"magpie/internal/text"
	"magpie/internal/tool"
)

// Options are the settings of the tools.
type Options struct {
	Enabled    bool
	MaxResults int
	// MaxFileBytes limits a file that is learnt from.
	MaxFileBytes int64
	Decoder      text.Decoder
	Zone         *time.Location
	// Fetch reads a URL through the egress guard, and says where its redirects led.
	Fetch func(ctx context.Context, url, encoding string) (final string, page extract.Document, err error)
	// Files is where kb_learn_file reads, if FilesEnabled. Exports is where kb_export writes.
	Files, Exports *sandbox.Root
	FilesEnabled   bool
	// Protected files are never learnt from.
	Protected sandbox.Protected
	// Database tells the owner where the data is.
	Database string
}

// Service is the kb_* tools.
type Service struct {
	// Base is for front ends of the owner's that need more than the tools give.
	Base *kb.Base
	opts Options
}

// New returns the tools for base.
func New(base *kb.Base, opts Options) *Service { return &Service{base, opts} }

// EnabledSetting switches the knowledge base on.
const EnabledSetting = "services.knowledge.enabled"

// Enabled reports whether the knowledge base is on.
func (s *Service) Enabled() bool { return s.opts.Enabled }

// Tools returns the tools.
func (s *Service) Tools() []tool.Tool {
	spec := func(name string, effect tool.Effect, description string) tool.Spec {
		return tool.Spec{Name: name, Description: description, Effect: effect, Reach: tool.Local, Idempotent: true}.
			Needs(s.opts.Enabled, EnabledSetting)
	}
	learnURL := spec("kb_learn_url", tool.Adds, "Store a web page or online document in the knowledge base.")
	learnURL.Reach = tool.Public
	reindex := spec("kb_reindex", tool.Adds, "Rebuild the search index. Only needed if kb_search says so.")
	export := spec("kb_export", tool.Adds, "Export the knowledge base as JSON.")
	reindex.Timeout, export.Timeout = time.Hour, time.Hour
	return []tool.Tool{
		tool.New(spec("kb_search", tool.Reads, "Search memories and documents with a question or keywords."), s.search),
		tool.New(spec("kb_remember", tool.Adds, "Remember one self-contained fact. Returns similar facts; if one is now wrong, call again with replaces."), s.remember),
		tool.New(spec("kb_add", tool.Destroys, "Store a document under a source name."), s.add),
		tool.New(learnURL, s.learnURL),
		tool.New(spec("kb_learn_file", tool.Adds, "Store a sandbox file (text, HTML, PDF, DOCX, XLSX) in the knowledge base.").
			Needs(s.opts.FilesEnabled, "services.files.enabled"), s.learnFile),
		tool.New(spec("kb_list", tool.Reads, "List memories and documents, newest first."), s.list),
		tool.New(spec("kb_get", tool.Reads, "Read a memory or document."), s.get),
		tool.New(spec("kb_delete", tool.Destroys, "Delete a memory or document."), s.delete),
		tool.New(spec("kb_stats", tool.Reads, "Count memories and documents by scope and tag."), s.stats),
		tool.New(reindex, s.reindex),
		tool.New(export, s.export),
	}
}

// isOwner reports whether the owner calls for themselves, and not for someone in a chat.
func isOwner(ctx context.Context) bool {
	c := tool.CallerFrom(ctx)
	return c.Owner && c.Speaker == ""
}

// readScopes resolves a scope argument, in which the owner may say "*" for all.
func readScopes(ctx context.Context, named string) ([]string, error) {
	if named == kb.AllScopes && isOwner(ctx) {
		return []string{kb.AllScopes}, nil
	}
	return tool.CallerFrom(ctx).ReadScopes(named)
}

// date writes Unix milliseconds in the owner's time zone, and zero as nothing.
func (s *Service) date(ms int64) string {
	if ms == 0 {
		return ""
	}
	return time.UnixMilli(ms).In(s.opts.Zone).Format("2006-01-02T15:04:05-07:00")
}
