package kb

import (
	"context"
	"math"
	"sync"

	"magpie/internal/kb/index"
	"magpie/internal/kb/keyword"
	"magpie/internal/store"
)

// view is this process's copy of the keyword index: the stored segments, the chunks that came
// after them, and which of both have been deleted.
type view struct {
	db store.KB

	mu      sync.RWMutex // guards the rest
	index   *index.Index
	state   store.KBState // the index reflects at least this
	through int64         // the last chunk that the index covers
}

func newView(db store.KB) *view {
	v := &view{db: db, state: store.KBState{Layout: -1}}
	v.index = index.New(func(ctx context.Context, rows []index.Row, found func(index.Row, []byte) error) error {
		places := make([]store.IndexRow, len(rows))
		for i, row := range rows {
			places[i] = store.IndexRow(row)
		}
		return db.IndexRows(ctx, places, func(row store.IndexRow, data []byte) error { return found(index.Row(row), data) })
	})
	return v
}

// use calls fn with an index that holds all that any process committed before the call.
func (v *view) use(ctx context.Context, fn func(*index.Index) error) (store.KBState, error) {
	state, err := v.db.State(ctx)
	if err != nil {
		return state, err
	}
	v.mu.RLock()
	if state != v.state {
		v.mu.RUnlock()
		if err := v.catchUp(ctx); err != nil {
			return state, err
		}
		v.mu.RLock()
	}
	defer v.mu.RUnlock()
	return v.state, fn(v.index)
}

// catchUp needs no snapshot. It reads the state first, so whatever is committed during its other
// reads shows as a change next time, and applying a change twice does no harm.
func (v *view) catchUp(ctx context.Context) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	state, err := v.db.State(ctx)
	if err != nil || state == v.state {
		return err
	}
	if state.Change < v.state.Change { // the database was put back to a backup
		v.index.Reset(nil)
		v.state.Layout = -1
	}
	if state.Layout != v.state.Layout {
		if err := v.loadSegments(ctx); err != nil {
			return err
		}
		v.state = store.KBState{Layout: state.Layout}
	}
	err = v.db.EachPassage(ctx, v.through, math.MaxInt64, func(p store.Passage) bool {
		v.index.Add(entryOf(p))
		v.through = p.ID
		return true
	})
	if err != nil {
		return err
	}
	if err := v.db.EachRemoved(ctx, v.state.Change, v.index.Remove); err != nil {
		return err
	}
	v.state = state
	return nil
}

func (v *view) loadSegments(ctx context.Context) error {
	var segments []*index.Segment
	var through int64
	err := v.db.EachSegment(ctx, func(number, last int64, head []byte) (err error) {
		segment := v.index.Stored(number)
		if segment == nil {
			segment, err = index.Load(number, last, head)
		}
		segments, through = append(segments, segment), last
		return err
	})
	if err == nil {
		v.index.Reset(segments)
		v.through = through
	}
	return err
}

// tagLabel keeps a tag apart from the scope of the same name.
func tagLabel(tag string) string { return "#" + tag }

func entryOf(p store.Passage) index.Entry {
	labels := append(make([]string, 0, 2+len(p.Document.Tags)), AllScopes, p.Document.Scope)
	for _, tag := range p.Document.Tags {
		labels = append(labels, tagLabel(tag))
	}
	return index.Entry{ID: p.ID, Text: textOf(p), Labels: labels, Expires: p.Document.Expires}
}

func textOf(p store.Passage) keyword.Text {
	if p.Heading == "" {
		return keyword.Text{Title: p.Document.Title, Body: p.Text}
	}
	return keyword.Text{Title: p.Document.Title, Body: p.Heading + "\n" + p.Text}
}
