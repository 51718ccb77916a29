// Package kb is the knowledge base: facts and documents in scopes, found by keywords and,
// optionally, by embeddings.
//
// The database holds the truth, and any number of processes may share it. What one has
// acknowledged, the next search of any other finds. The keyword index and the vectors are
// derived from the text, and can be made again.
//
// Methods take the scopes to work in as they are given: deciding who may name which is the
// caller's job.
package kb

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"magpie/internal/kb/embedding"
	"magpie/internal/store"
	"magpie/internal/text"
)

// AllScopes, as the only scope to read, stands for every one.
const AllScopes = store.AllScopes

// Document is a fact or a longer text, without its content. Times are Unix milliseconds.
type Document = store.Document

// Options are the settings of a [Base].
type Options struct {
	// ChunkSize and ChunkOverlap are in characters.
	ChunkSize, ChunkOverlap int
	// MaxBytes and MaxChunks limit one document.
	MaxBytes  int64
	MaxChunks int
	// Embedder makes the vectors. Without one, search is by keywords alone.
	Embedder *embedding.Client
	// Predecessor is the path of an AstrBot-MCP database, which is imported once if it exists.
	Predecessor string
	// Decoder reads the files that are imported.
	Decoder text.Decoder
	Log     *slog.Logger
}

// Base is a knowledge base. It is safe for concurrent use.
type Base struct {
	store   *store.Store
	db      store.KB
	opts    Options
	view    *view
	vectors *vectors // nil without an embedder

	adoption adoption
	running  atomic.Bool
	tidying  chan struct{} // holds a token while a segment is built, which takes much memory
	untidy   signal
}

// New returns the knowledge base that db holds.
func New(db *store.Store, opts Options) *Base {
	if opts.Log == nil {
		opts.Log = slog.Default()
	}
	b := &Base{store: db, db: db.KB(), opts: opts, view: newView(db.KB()), tidying: make(chan struct{}, 1), untidy: newSignal()}
	b.adoption.turn = make(chan struct{}, 1)
	if opts.Embedder != nil {
		b.vectors = newVectors(db, opts.Embedder)
	}
	return b
}

// Run does the upkeep until ctx ends: it stores the index, deletes what has expired and fills in
// vectors. Without it, writers store the index themselves.
func (b *Base) Run(ctx context.Context) {
	b.running.Store(true)
	defer b.running.Store(false)
	var wg sync.WaitGroup
	if b.vectors != nil {
		embed := func(ctx context.Context) error { return b.Embed(ctx, func(_, _ int64) {}) }
		wg.Go(func() { b.repeat(ctx, "filling in vectors", b.vectors.wanted, 10*time.Second, embed) })
	}
	b.repeat(ctx, "tidying the knowledge base", b.untidy, time.Minute, b.Tidy)
	wg.Wait()
}

// repeat runs job soon after the start, then at each signal and interval. After a failure it
// ignores signals for a time that doubles.
func (b *Base) repeat(ctx context.Context, what string, wake signal, interval time.Duration, job func(context.Context) error) {
	var backoff time.Duration
	for wait, woken := 2*time.Second, wake; ; {
		select {
		case <-ctx.Done():
			return
		case <-woken:
		case <-time.After(wait):
		}
		err := job(ctx)
		if err == nil || ctx.Err() != nil {
			wait, woken, backoff = interval, wake, 0
			continue
		}
		if backoff == 0 {
			b.opts.Log.Warn(what+" failed, and will be tried again", "error", err)
		}
		backoff = min(max(time.Second, 2*backoff), time.Minute)
		wait, woken = backoff, nil
	}
}

// signal wakes a loop, or makes it go round once more if it is busy.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// take waits for a turn, which ends with a receive from turns.
func take(ctx context.Context, turns chan struct{}) error {
	select {
	case turns <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func now() int64 { return time.Now().UnixMilli() }
