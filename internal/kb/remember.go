package kb

import (
	"context"
	"slices"

	"magpie/internal/kb/keyword"
	"magpie/internal/store"
	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	// maxFactChars is the longest text that a fact may replace, since history keeps it whole.
	maxFactChars = 4000
	maxHistory   = 20
	// Two facts are similar if either holds so much of the other's start.
	similarMatch = 0.3
	similarChars = 300
	similarAmong = 20
	maxSimilar   = 3
)

// Former is what a fact said before it was corrected.
type Former struct {
	Content    string `json:"content"`
	ReplacedAt string `json:"replaced_at"`
}

// History lists the facts that a document has replaced, the latest last.
func History(d Document) []Former {
	var history []Former
	_ = tool.Unmarshal([]byte(d.History), &history) // most have none
	return history
}

func encodeHistory(history []Former) string {
	if len(history) == 0 {
		return ""
	}
	encoded, _ := tool.Marshal(history[max(0, len(history)-maxHistory):]) // strings always encode
	return string(encoded)
}

// Remembered is the outcome of storing a fact.
type Remembered struct {
	Added
	// Replaced holds the IDs of the facts that gave way.
	Replaced []int64
	// Similar holds other facts in the scope that this one may repeat or contradict.
	Similar []Hit
}

// Remember stores a fact, and in the same transaction takes away those that replaces names by ID
// or source. Their tags pass to it, and their words to its history.
func (b *Base) Remember(ctx context.Context, n Note, replaces []string) (r Remembered, err error) {
	d, err := b.opts.draft(n)
	if err != nil {
		return r, err
	}
	err = b.change(ctx, func(tx *store.KBTx) (err error) {
		r, err = remember(ctx, tx, *d, replaces)
		return err
	})
	if err != nil {
		return r, err
	}
	if r.Similar, err = b.similar(ctx, n, r.ID); err != nil {
		b.opts.Log.Warn("the fact is saved, but looking for similar ones failed", "error", err)
	}
	return r, nil
}

// similar compares both ways, since a correction is often much wordier than the fact that it undoes.
func (b *Base) similar(ctx context.Context, n Note, id int64) (hits []Hit, err error) {
	start, _ := text.Cut(n.Content, similarChars)
	found, err := b.Search(ctx, Query{Text: start, Scopes: []string{n.Scope}, Limit: similarAmong, KeywordsOnly: true})
	seen := map[int64]bool{id: true}
	for _, hit := range found.Hits {
		if seen[hit.Document.ID] || hit.Document.Chars > maxFactChars || len(hits) == maxSimilar {
			continue
		}
		other, _ := text.Cut(hit.Text, similarChars)
		if hit.Matched >= similarMatch || keyword.Parse(other).Matched(keyword.Text{Body: start}) >= similarMatch {
			seen[hit.Document.ID], hits = true, append(hits, hit)
		}
	}
	return hits, err
}

func remember(ctx context.Context, tx *store.KBTx, d draft, replaces []string) (r Remembered, err error) {
	old, err := current(ctx, tx, &d)
	if err != nil {
		return r, err
	}
	var outdated []Document
	for _, key := range replaces {
		doc, err := find(ctx, tx.Documents, []string{d.Scope}, key)
		if err != nil {
			return r, err
		}
		if (old == nil || doc.ID != old.ID) && !slices.Contains(r.Replaced, doc.ID) {
			outdated, r.Replaced = append(outdated, doc), append(r.Replaced, doc.ID)
		}
	}
	if old != nil {
		outdated = append(outdated, *old)
	}
	var history []Former
	for _, doc := range outdated {
		d.Tags, history = tidyTags(d.Tags, doc.Tags), append(history, History(doc)...)
		if doc.Hash != d.Hash {
			if doc.Chars > maxFactChars {
				return r, tool.Errorf(tool.Conflict, "%q is a long document, which a fact does not replace; change it with kb_add or kb_delete", doc.Source)
			}
			chunks, err := tx.Chunks(ctx, doc.FirstChunk, doc.Chunks)
			if err != nil {
				return r, err
			}
			history = append(history, Former{join(chunks), Timestamp(now())})
		}
		if slices.Contains(r.Replaced, doc.ID) {
			if err := tx.Delete(ctx, doc); err != nil {
				return r, err
			}
		}
	}
	if err := checkTags(d.Tags); err != nil {
		return r, err
	}
	d.History = encodeHistory(history)
	r.Added, err = put(ctx, tx, d, old)
	return r, err
}
