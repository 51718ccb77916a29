package kb

import (
	"cmp"
	"context"
	"crypto/sha256"
	"maps"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"magpie/internal/kb/vector"
	"magpie/internal/store"
	"magpie/internal/text"
	"magpie/internal/tool"
)

// Import says what to import.
type Import struct {
	// Path is of an export, an AstrBot-MCP database, or JSON Lines of {id, title, text}.
	Path     string
	Encoding string
	// Scope takes all documents. If it is empty each goes to its own, or else to the owner's.
	Scope string
	// Tags are added to each document.
	Tags []string
	// Progress, if set, gets the number of the file's bytes that have been stored.
	Progress func(bytes int64)
}

// Imported counts the documents of an import.
type Imported struct {
	Created   int `json:"created"`
	Updated   int `json:"updated"`
	Unchanged int `json:"unchanged"`
	// Older ones were left out, since the knowledge base has a newer text of the same source.
	Older int `json:"older"`
	// Empty ones have no text.
	Empty  int      `json:"empty"`
	Chunks int      `json:"chunks"`
	Scopes []string `json:"scopes"`
}

// batchWeight keeps an import's transactions short, so that other writers get their turn.
const batchWeight = 2 << 20

// Import stores the documents of a file. It checks the whole file first, and stores nothing of one
// that has a fault. An import that is interrupted can be run again.
func (b *Base) Import(ctx context.Context, in Import) (Imported, error) {
	if err := b.adopt(ctx); err != nil {
		return Imported{}, err
	}
	return b.importFile(ctx, in)
}

func (b *Base) importFile(ctx context.Context, in Import) (Imported, error) {
	if in.Progress == nil {
		in.Progress = func(int64) {}
	}
	im := &importer{base: b, in: in, placed: map[int64]placed{}}
	im.indexing.SetLimit(1)
	if err := im.check(ctx); err != nil {
		return Imported{}, err
	}
	err := readRecords(ctx, in.Path, b.opts.Decoder, in.Encoding, recordVisitor{
		document: func(r record) error { return im.add(ctx, r) },
		vector:   func(model string, c exportedChunk) error { return im.addVector(ctx, model, c) },
		read:     in.Progress,
	})
	if err == nil {
		err = im.flush(ctx)
	}
	if err = cmp.Or(err, im.indexing.Wait()); err == nil {
		err = b.storeIndex(ctx, maxBacklog)
	}
	if b.vectors != nil {
		b.vectors.wanted.send()
	}
	return im.counts, err
}

type importer struct {
	base       *Base
	in         Import
	counts     Imported
	indexing   errgroup.Group
	hasVectors bool
	placed     map[int64]placed // by the document's ID in the file, if that has vectors

	// What waits for the next transaction.
	drafts  []*draft
	model   string
	vectors []exportedChunk
	weight  int64
}

// placed is where a document's chunks went.
type placed struct {
	first  int64
	chunks int
}

// draft returns nil for a record without text.
func (im *importer) draft(r record) (*draft, error) {
	if clean(r.Content) == "" {
		return nil, nil
	}
	r.Scope, r.Tags = cmp.Or(im.in.Scope, r.Scope, tool.OwnerScope), slices.Concat(r.Tags, im.in.Tags)
	opts := im.base.opts
	if r.created != 0 { // it was in a knowledge base before, whose limits may have been others
		opts.MaxBytes, opts.MaxChunks = math.MaxInt64, math.MaxInt
		r.Title, _ = text.Cut(r.Title, MaxTitleChars)
	}
	d, err := opts.draft(r.Note)
	if err != nil {
		return nil, err
	}
	d.Created, d.Updated, d.History = r.created, r.updated, encodeHistory(r.history)
	if r.id <= math.MaxInt32 {
		d.ID = r.id
	}
	return d, nil
}

func (im *importer) check(ctx context.Context) error {
	type digest = [16]byte
	short := func(s string) digest { sum := sha256.Sum256([]byte(s)); return digest(sum[:16]) }
	records, texts, from, to := 0, map[digest]digest{}, map[string]bool{}, map[string]bool{}
	err := readRecords(ctx, im.in.Path, im.base.opts.Decoder, im.in.Encoding, recordVisitor{
		document: func(r record) error {
			records++
			if from[cmp.Or(r.Scope, tool.OwnerScope)] = true; im.in.Scope != "" && len(from) > 1 {
				return tool.Errorf(tool.Invalid, "the export holds several scopes, which one scope would mix; import it without a scope, or export only one")
			}
			d, err := im.draft(r)
			if err != nil {
				return tool.Errorf(tool.CodeOf(err), "%s: %w", r.name(records), err)
			}
			if d != nil {
				key := short(d.Scope + "\x00" + d.Source)
				if earlier, ok := texts[key]; ok && earlier != short(d.Hash) {
					return tool.Errorf(tool.Conflict, "%s has the id of an earlier one with another text; give each its own id", r.name(records))
				}
				texts[key], to[d.Scope] = short(d.Hash), true
			}
			return ctx.Err()
		},
		vector: func(_ string, c exportedChunk) error {
			im.hasVectors = true
			_, err := numbersOf(c)
			return err
		},
		read: func(int64) {},
	})
	im.counts.Scopes = slices.Sorted(maps.Keys(to))
	return err
}

func numbersOf(c exportedChunk) (numbers []float32, err error) {
	if tool.Unmarshal([]byte(c.Embedding), &numbers) != nil {
		return nil, tool.Errorf(tool.Unreadable, "the embedding of chunk %d is not a list of numbers", c.ID)
	}
	return numbers, nil
}

func (im *importer) add(ctx context.Context, r record) error {
	d, err := im.draft(r)
	if d == nil {
		im.counts.Empty++
		return err
	}
	im.drafts = append(im.drafts, d)
	return im.grow(ctx, weigh(d.Title, d.chunks...))
}

func (im *importer) addVector(ctx context.Context, model string, c exportedChunk) error {
	im.model, im.vectors = model, append(im.vectors, c)
	return im.grow(ctx, int64(len(c.Content)+len(c.Embedding)))
}

func (im *importer) grow(ctx context.Context, weight int64) error {
	if im.weight += weight; im.weight < batchWeight {
		return nil
	}
	return im.flush(ctx)
}

func (im *importer) flush(ctx context.Context) error {
	state, err := im.base.db.Change(ctx, func(tx *store.KBTx) error {
		for _, d := range im.drafts {
			if err := im.store(ctx, tx, d); err != nil {
				return err
			}
		}
		return im.storeVectors(ctx, tx)
	})
	if err != nil {
		return err
	}
	im.drafts, im.vectors, im.weight = nil, nil, 0
	// Indexing runs beside reading, but may not fall far behind.
	index := func() error { return im.base.storeIndex(ctx, maxSegment) }
	if state.Backlog >= 2*maxSegment {
		im.indexing.Go(index)
	} else if state.Backlog >= maxSegment {
		im.indexing.TryGo(index)
	}
	return nil
}

func (im *importer) store(ctx context.Context, tx *store.KBTx, d *draft) error {
	old, err := current(ctx, tx, d)
	if err != nil {
		return err
	}
	var added Added
	// An export's times are whole seconds.
	if old != nil && d.Updated != 0 && old.Updated/1000 > d.Updated/1000 {
		if added = (Added{Document: *old, Unchanged: true}); old.Hash != d.Hash {
			im.counts.Older++
			return nil
		}
	} else if added, err = put(ctx, tx, *d, old); err != nil {
		return err
	}
	switch {
	case added.Unchanged:
		im.counts.Unchanged++
	case added.Created:
		im.counts.Created++
	default:
		im.counts.Updated++
	}
	if !added.Unchanged {
		im.counts.Chunks += added.Chunks
	}
	if im.hasVectors {
		im.placed[d.ID] = placed{added.FirstChunk, added.Chunks}
	}
	return nil
}

// storeVectors keeps the vectors of chunks that were cut here just as in the file,
// unless their model has made vectors of another length here.
func (im *importer) storeVectors(ctx context.Context, tx *store.KBTx) error {
	if len(im.vectors) == 0 {
		return nil
	}
	model, err := tx.UseModel(ctx, im.model, 0)
	if err != nil {
		return err
	}
	var kept []store.Vector
	for _, c := range im.vectors {
		at := im.placed[c.Document]
		if c.Ordinal < 0 || c.Ordinal >= at.chunks {
			continue
		}
		id := at.first + int64(c.Ordinal)
		here, err := tx.Chunks(ctx, id, 1)
		if err != nil {
			return err
		}
		numbers, _ := numbersOf(c) // they have been checked
		if model.Dims = cmp.Or(model.Dims, len(numbers)); len(here) == 1 && here[0].Text == c.Content && len(numbers) == model.Dims {
			kept = append(kept, store.Vector{Chunk: id, Data: vector.Encode(numbers)})
		}
	}
	return tx.PutVectors(ctx, model, kept)
}
