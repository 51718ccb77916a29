package kb

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"magpie/internal/store"
	"magpie/internal/text"
	"magpie/internal/tool"
)

// Timestamp writes Unix milliseconds as AstrBot-MCP writes times, and zero as nothing.
func Timestamp(ms int64) string {
	if ms == 0 {
		return ""
	}
	return time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05-07:00")
}

// IDKey is the key that can only mean the document with this ID.
func IDKey(id int64) string { return "id:" + strconv.FormatInt(id, 10) }

func (b *Base) lookUp(ctx context.Context, sel store.Selection) ([]Document, error) {
	if err := b.adopt(ctx); err != nil {
		return nil, err
	}
	sel.Now = now()
	return b.db.Documents(ctx, sel)
}

type lookUpFunc func(context.Context, store.Selection) ([]Document, error)

// candidates lists the documents that key may mean: the one with that ID first, then those with
// that source. The prefixes "id:" and "source:" rule out the other reading. Some models
// write every number with a decimal point.
func candidates(ctx context.Context, lookUp lookUpFunc, scopes []string, key string) (docs []Document, err error) {
	key = clean(key)
	number, onlyID := strings.CutPrefix(key, "id:")
	if id, notNumber := strconv.ParseInt(strings.TrimSuffix(number, ".0"), 10, 64); notNumber == nil && id > 0 {
		if docs, err = lookUp(ctx, store.Selection{Scopes: scopes, ID: id, Now: now()}); err != nil {
			return nil, err
		}
	} else {
		onlyID = false
	}
	if source := strings.TrimPrefix(key, "source:"); source != "" && !onlyID {
		named, err := lookUp(ctx, store.Selection{Scopes: scopes, Source: source, Now: now()})
		if err != nil {
			return nil, err
		}
		docs = slices.CompactFunc(append(docs, named...), func(a, b Document) bool { return a.ID == b.ID })
	}
	if len(docs) == 0 {
		return nil, tool.Errorf(tool.NotFound, "no document has the id or source %.200q in %s; kb_search shows both", key, strings.Join(scopes, " or "))
	}
	return docs, nil
}

// find returns the one document that key means.
func find(ctx context.Context, lookUp lookUpFunc, scopes []string, key string) (Document, error) {
	docs, err := candidates(ctx, lookUp, scopes, key)
	if err != nil {
		return Document{}, err
	}
	if len(docs) > 1 {
		return Document{}, tool.Errorf(tool.Conflict, "%q means more than one document; say %s for %q in %s, or %s for %q in %s",
			key, IDKey(docs[0].ID), docs[0].Source, docs[0].Scope, IDKey(docs[1].ID), docs[1].Source, docs[1].Scope)
	}
	return docs[0], nil
}

// Get returns the document with the ID, or else the source, that key gives,
// and at most limit characters of its content from offset on.
func (b *Base) Get(ctx context.Context, scopes []string, key string, offset, limit int) (Document, string, error) {
	for {
		docs, err := candidates(ctx, b.lookUp, scopes, key)
		if err != nil {
			return Document{}, "", err
		}
		content, whole, err := b.read(ctx, docs[0], offset, limit)
		if whole || err != nil {
			return docs[0], content, err
		}
		if again, err := candidates(ctx, b.lookUp, scopes, key); err == nil && again[0].FirstChunk == docs[0].FirstChunk {
			return Document{}, "", tool.Errorf(tool.Unreadable, "part of %q is missing from the database; add it again", docs[0].Source)
		}
	}
}

// read returns part of a document's content. It is not whole if the document was replaced meanwhile.
func (b *Base) read(ctx context.Context, d Document, offset, limit int) (content string, whole bool, err error) {
	const page = 256
	var out strings.Builder
	for done := 0; done < d.Chunks && limit > 0; done += page {
		n := min(page, d.Chunks-done)
		chunks, err := b.db.Chunks(ctx, d.FirstChunk+int64(done), n)
		if err != nil || len(chunks) < n {
			return "", false, err
		}
		all := join(chunks)
		skipped, _ := text.Cut(all, offset)
		taken, _ := text.Cut(all[len(skipped):], limit)
		out.WriteString(taken)
		offset, limit = offset-len([]rune(skipped)), limit-len([]rune(taken))
	}
	return out.String(), true, nil
}

func join(chunks []store.Chunk) string {
	var content strings.Builder
	for _, c := range chunks {
		content.WriteString(c.Text[c.Overlap:])
	}
	return content.String()
}

// Listed is a document and how it starts.
type Listed struct {
	Document
	Preview string
}

// List returns a page of the documents that have all of tags, the newest first, and their number.
func (b *Base) List(ctx context.Context, scopes, tags []string, offset, limit int) ([]Listed, int, error) {
	sel := store.Selection{Scopes: scopes, Tags: tidyTags(tags), Offset: offset, Limit: limit, Now: now()}
	if err := checkTags(sel.Tags); err != nil {
		return nil, 0, err
	}
	docs, err := b.lookUp(ctx, sel)
	if err != nil {
		return nil, 0, err
	}
	firsts := make([]int64, len(docs))
	for i, d := range docs {
		firsts[i] = d.FirstChunk
	}
	passages, err := b.db.Passages(ctx, firsts)
	if err != nil {
		return nil, 0, err
	}
	listed := make([]Listed, len(docs))
	for i, d := range docs {
		const previewChars = 100
		preview, _ := text.Cut(passages[d.FirstChunk].Text, previewChars)
		if d.Chars > previewChars {
			preview += "…"
		}
		listed[i] = Listed{d, preview}
	}
	total, err := b.db.Count(ctx, sel)
	return listed, total, err
}

// Delete deletes the one document in scopes that key means, if allowed agrees.
func (b *Base) Delete(ctx context.Context, scopes []string, key string, allowed func(Document) error) (doc Document, err error) {
	err = b.change(ctx, func(tx *store.KBTx) error {
		if doc, err = find(ctx, tx.Documents, scopes, key); err != nil {
			return err
		}
		if err := allowed(doc); err != nil {
			return err
		}
		return tx.Delete(ctx, doc)
	})
	return doc, err
}

// Forget erases a scope's text, history and vectors, and returns the number of documents.
// They cannot be found from then on. Their words leave the index and the database's files with
// the next [Base.Tidy], which a crash only delays.
func (b *Base) Forget(ctx context.Context, scope string) (erased int, err error) {
	if err := tool.CheckScope(scope); err != nil {
		return 0, err
	}
	err = b.change(ctx, func(tx *store.KBTx) (err error) {
		erased, err = tx.Erase(ctx, scope)
		return err
	})
	return erased, err
}

// Stats describes some scopes.
type Stats struct {
	// Scopes has an entry for each that holds something.
	Scopes []store.ScopeStats
	// Bytes is the size of the whole database.
	Bytes int64
	// Model is empty if there is no embedder. Embedded counts the chunks that it is done with.
	Model    string
	Embedded int
	// Trouble says what is wrong with the embedder or the import of AstrBot-MCP's database.
	Trouble []string
}

// Stats counts what scopes hold.
func (b *Base) Stats(ctx context.Context, scopes []string) (s Stats, err error) {
	if err := b.adopt(ctx); err != nil {
		return s, err
	}
	if s.Scopes, err = b.db.Scopes(ctx, scopes, now()); err != nil {
		return s, err
	}
	if s.Bytes, err = b.db.Size(ctx); err != nil {
		return s, err
	}
	if b.adoption.trouble != "" {
		s.Trouble = append(s.Trouble, b.adoption.trouble)
	}
	if b.vectors != nil {
		if failure := b.vectors.failure.Load(); failure != nil {
			s.Trouble = append(s.Trouble, failure.err.Error())
		}
		s.Model = b.opts.Embedder.Model()
		s.Embedded, err = b.db.CountVectors(ctx, s.Model, scopes, now())
	}
	return s, err
}

// Tags returns the commonest tags in scopes, at most limit of them.
func (b *Base) Tags(ctx context.Context, scopes []string, limit int) ([]store.TagCount, error) {
	if err := b.adopt(ctx); err != nil {
		return nil, err
	}
	return b.db.Tags(ctx, scopes, now(), limit)
}
