package kb

import (
	"context"
	"errors"
	"slices"

	"magpie/internal/kb/index"
	"magpie/internal/kb/keyword"
	"magpie/internal/store"
)

// The work of indexing is weighed in bytes of text.
const (
	// maxBacklog is what a starting process may have to index before its first search.
	maxBacklog = 1 << 20
	// maxSegment bounds the memory that building a segment takes, and the time that storing it
	// locks the database.
	maxSegment = 32 << 20
	// chunkWeight is added for each chunk, so that no segment gets too many.
	chunkWeight = maxSegment / index.MaxEntries
	// growth is how many times heavier than the next one a segment must be to be left alone.
	growth = 4
)

func weigh(title string, chunks ...store.Chunk) int64 {
	var weight int
	for _, c := range chunks {
		weight += chunkWeight + len(title) + len(c.Heading) + len(c.Text)
	}
	return int64(weight)
}

// Tidy deletes what has expired and brings the stored index up to date. A segment is never
// changed or merged: it is built again from the text, so nothing deleted survives in it.
func (b *Base) Tidy(ctx context.Context) error {
	if err := b.adopt(ctx); err != nil {
		return err
	}
	if err := b.db.DeleteExpired(ctx, now()); err != nil {
		return err
	}
	return b.storeIndex(ctx, maxBacklog)
}

// Reindex builds the whole keyword index again, a segment at a time, while searches go on.
func (b *Base) Reindex(ctx context.Context) error {
	err := b.change(ctx, func(tx *store.KBTx) error { return tx.OutdateSegments(ctx) })
	if err != nil {
		return err
	}
	return b.storeIndex(ctx, 1)
}

// storeIndex builds segments until none needs it and the backlog is less than allowed.
func (b *Base) storeIndex(ctx context.Context, allowed int64) error {
	if err := take(ctx, b.tidying); err != nil {
		return err
	}
	defer func() { <-b.tidying }()
	for {
		state, err := b.db.State(ctx)
		if err != nil {
			return err
		}
		segments, err := b.db.Segments(ctx)
		if err != nil {
			return err
		}
		job, ok := plan(state, segments, allowed)
		if !ok {
			return b.finishErasure(ctx, state)
		}
		if err := b.build(ctx, state, job); err != nil && !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

// job is a segment to build from the chunks after one ID and up to another.
type job struct {
	after, last int64
	replaces    []store.Segment
	backlogFrom int64 // the last chunk that any stored segment covers
}

// plan picks the first segment that is outdated, holds erased words or is much depleted, or else
// the backlog. Light segments before it are taken in, so that their number stays small.
func plan(state store.KBState, segments []store.Segment, allowed int64) (j job, ok bool) {
	if len(segments) > 0 {
		j.backlogFrom = segments[len(segments)-1].Last
	}
	from := slices.IndexFunc(segments, func(s store.Segment) bool {
		return s.Version < keyword.Version || s.Removed > 0 && (s.FirstRemoval <= state.Erasure || s.Removed > s.Entries/4)
	})
	to, weight := from+1, state.Backlog
	switch {
	case from >= 0:
		j.last, weight = segments[from].Last, segments[from].Weight
	case state.Backlog >= allowed || allowed == 1 && state.LastChunk > j.backlogFrom:
		from, to, j.last = len(segments), len(segments), state.LastChunk
	default:
		return j, false
	}
	for ; from > 0 && segments[from-1].Weight <= min(growth*weight, maxSegment-weight); from-- {
		weight += segments[from-1].Weight
	}
	if from > 0 {
		j.after = segments[from-1].Last
	}
	j.replaces = segments[from:to]
	return j, true
}

var errOvertaken = errors.New("another process changed the index first")

func (b *Base) build(ctx context.Context, state store.KBState, j job) error {
	var open index.Segment
	built := store.Segment{Number: state.Layout + 1, Last: j.last, Version: keyword.Version}
	var cleared int64 // of the backlog
	err := b.db.EachPassage(ctx, j.after, j.last, func(p store.Passage) bool {
		if built.Weight >= maxSegment {
			built.Last = p.ID - 1
			return false
		}
		open.Add(entryOf(p))
		weight := weigh(p.Document.Title, p.Chunk)
		if built.Weight += weight; p.ID > j.backlogFrom {
			cleared += weight
		}
		return true
	})
	if err != nil {
		return err
	}
	if built.Last == state.LastChunk {
		cleared = state.Backlog // which also counts chunks that were deleted before they were indexed
	}
	built.Entries = open.Len()
	head, rows := open.Encode()
	_, err = b.db.Change(ctx, func(tx *store.KBTx) error {
		if tx.State.Layout != state.Layout {
			return errOvertaken
		}
		tx.State.Backlog = max(0, tx.State.Backlog-cleared)
		return tx.ReplaceSegments(ctx, j.replaces, built, head, rows, j.after, state.Change)
	})
	return err
}

// finishErasure clears the database's own log of what was erased, now that no segment holds it.
func (b *Base) finishErasure(ctx context.Context, state store.KBState) error {
	if state.Erasure == 0 {
		return nil
	}
	if done, err := b.db.Scrub(ctx); err != nil || !done {
		return err
	}
	_, err := b.db.Change(ctx, func(tx *store.KBTx) error {
		if tx.State.Erasure == state.Erasure {
			tx.State.Erasure = 0
		}
		return nil
	})
	return err
}
