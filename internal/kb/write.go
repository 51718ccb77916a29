package kb

import (
	"cmp"
	"context"
	"slices"

	"magpie/internal/store"
	"magpie/internal/tool"
)

// Added is the outcome of storing a note.
type Added struct {
	Document
	// Created is set if the scope had no document of this source.
	Created bool
	// Unchanged is set if that document already said all that the note does.
	Unchanged bool
}

// Add stores a note. If its source names a document with other content, replace must be set.
func (b *Base) Add(ctx context.Context, n Note, replace bool) (added Added, err error) {
	d, err := b.opts.draft(n)
	if err != nil {
		return Added{}, err
	}
	err = b.change(ctx, func(tx *store.KBTx) error {
		old, err := current(ctx, tx, d)
		if err != nil {
			return err
		}
		if old != nil && old.Hash != d.Hash && !replace {
			return tool.Errorf(tool.Conflict, "the source %q already holds another text; set replace, or choose another source", d.Source)
		}
		added, err = put(ctx, tx, *d, old)
		return err
	})
	return added, err
}

// current returns the document that d would replace, or nil. One that has expired is deleted.
func current(ctx context.Context, tx *store.KBTx, d *draft) (*Document, error) {
	old, err := tx.BySource(ctx, d.Scope, d.Source)
	if old != nil && old.Expires != 0 && old.Expires <= now() {
		return nil, tx.Delete(ctx, *old)
	}
	return old, err
}

// put stores d in place of old, which may be nil, and keeps what d leaves unsaid.
func put(ctx context.Context, tx *store.KBTx, d draft, old *Document) (Added, error) {
	if old != nil {
		d.Title, d.Expires = cmp.Or(d.Title, old.Title), cmp.Or(d.Expires, old.Expires)
		if d.Tags == nil {
			d.Tags = old.Tags
		}
		if d.History == "" {
			d.History = old.History
		}
	}
	return overwrite(ctx, tx, d, old)
}

// overwrite stores exactly d in place of old, which may be nil.
func overwrite(ctx context.Context, tx *store.KBTx, d draft, old *Document) (Added, error) {
	d.Expires, d.Updated = max(d.Expires, 0), cmp.Or(d.Updated, now())
	d.Created = cmp.Or(d.Created, d.Updated)
	if old != nil {
		sameExpiry := d.Expires/1000 == old.Expires/1000 // an export's times are whole seconds
		if d.Hash == old.Hash && d.Title == old.Title && slices.Equal(d.Tags, old.Tags) && sameExpiry && d.History == old.History {
			if d.Stamp == "" || d.Stamp == old.Stamp {
				return Added{Document: *old, Unchanged: true}, nil
			}
			return Added{Document: *old, Unchanged: true}, tx.Restamp(ctx, old.ID, d.Stamp)
		}
		d.ID, d.Created = old.ID, old.Created
		if err := tx.Delete(ctx, *old); err != nil {
			return Added{}, err
		}
	} else if d.ID <= tx.State.LastDocument {
		d.ID = 0 // an imported ID is kept only if it has never been used here
	}
	tx.State.Backlog += weigh(d.Title, d.chunks...)
	stored, err := tx.Insert(ctx, d.Document, d.chunks)
	return Added{Document: stored, Created: old == nil}, err
}

// change runs a transaction and sees to the upkeep that it calls for.
func (b *Base) change(ctx context.Context, fn func(*store.KBTx) error) error {
	if err := b.adopt(ctx); err != nil {
		return err
	}
	state, err := b.db.Change(ctx, fn)
	if err != nil {
		return err
	}
	if b.vectors != nil {
		b.vectors.wanted.send()
	}
	if state.Backlog >= maxBacklog || state.Erasure != 0 {
		b.tidySoon(ctx)
	}
	return nil
}

// tidySoon leaves tidying to [Base.Run], if that runs.
func (b *Base) tidySoon(ctx context.Context) {
	if b.running.Load() {
		b.untidy.send()
	} else if err := b.Tidy(ctx); err != nil {
		b.opts.Log.Warn("the change is saved, but storing the keyword index must wait for the next one", "error", err)
	}
}

// Unchanged tells, without a note's content, whether adding it would change nothing: its document
// was made from a file with the same stamp, and has the title and tags that the note gives.
func (b *Base) Unchanged(ctx context.Context, n Note) (Added, error) {
	docs, err := b.lookUp(ctx, store.Selection{Scopes: []string{n.Scope}, Source: clean(n.Source)})
	if len(docs) == 0 {
		return Added{}, err
	}
	old := docs[0]
	return Added{Document: old, Unchanged: old.Stamp == n.Stamp && (n.Title == "" || clean(n.Title) == old.Title) &&
		(len(n.Tags) == 0 || slices.Equal(tidyTags(n.Tags), old.Tags))}, nil
}
