package kb

import (
	"context"

	"magpie/internal/store"
	"magpie/internal/tool"
)

// Revise gives a document exactly this title, these tags and this content, where [Base.Add] would
// keep what is left empty. It refuses if the document has changed since it was read as seen.
func (b *Base) Revise(ctx context.Context, seen Document, title string, tags []string, content string) error {
	d, err := b.opts.draft(Note{Scope: seen.Scope, Source: seen.Source, Title: title, Tags: tags, Content: content})
	if err != nil {
		return err
	}
	return b.change(ctx, func(tx *store.KBTx) error {
		old, err := current(ctx, tx, d)
		if err != nil {
			return err
		}
		// Every change stores new chunks, so the first one's id tells versions apart.
		if old == nil || old.FirstChunk != seen.FirstChunk {
			return tool.Errorf(tool.Conflict, "this was changed or deleted after you opened it; copy your text, and open it again")
		}
		d := *d
		// A source that was made from the old words would let them, remembered again, overwrite the new.
		if old.Source == sourceOf(old.Hash) && d.Hash != old.Hash {
			d.Source = sourceOf(d.Hash)
			if twin, err := current(ctx, tx, &d); err != nil {
				return err
			} else if twin != nil {
				return tool.Errorf(tool.Conflict, "document %d already says this; delete one of the two", twin.ID)
			}
		}
		d.Expires, d.History = old.Expires, old.History
		_, err = overwrite(ctx, tx, d, old)
		return err
	})
}
