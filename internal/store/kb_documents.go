package store

import (
	"context"
	"database/sql"
	"strings"
)

// Document is a fact or a longer text, without its content. Times are Unix milliseconds.
type Document struct {
	ID                   int64
	Scope, Source, Title string
	// Tags are sorted, and hold no commas.
	Tags []string
	// Hash is of the content, and Stamp of the file that it came from.
	Hash, Stamp string
	Chars       int
	FirstChunk  int64
	Chunks      int
	// Expires is zero for never.
	Created, Updated, Expires int64
	// History is JSON, or empty.
	History string
}

const documentColumns = `d.id, d.scope, d.source, d.title, d.tags, d.hash, d.stamp, d.chars, d.first_chunk, d.chunks,
	d.created_at, d.updated_at, d.expires_at, d.history`

func documentFields(d *Document) []any {
	return []any{&d.ID, &d.Scope, &d.Source, &d.Title, (*commaList)(&d.Tags), &d.Hash, &d.Stamp, &d.Chars, &d.FirstChunk, &d.Chunks,
		&d.Created, &d.Updated, &d.Expires, &d.History}
}

type commaList []string

func (l *commaList) Scan(src any) error {
	var text sql.NullString
	err := text.Scan(src)
	if *l = nil; text.String != "" {
		*l = strings.Split(text.String, ",")
	}
	return err
}

// Selection picks documents in Scopes that outlive Now: the one with ID, those with Source,
// or else a page of those that have all Tags.
type Selection struct {
	Scopes        []string
	Now           int64
	ID            int64
	Source        string
	Tags          []string
	Offset, Limit int
}

// listed selects rows d of kb_listing, one for each document that has the tags.
func (sel Selection) listed() *conditions {
	where := visible(sel.Scopes, sel.Now)
	if len(sel.Tags) == 0 {
		where.and("d.tag = ''")
	}
	for i, tag := range sel.Tags {
		if i == 0 {
			where.and("d.tag = " + where.arg(tag))
		} else {
			where.and("replace(d.tags, " + where.arg(","+tag+",") + ", '') <> d.tags") // "contains", in both dialects
		}
	}
	return where
}

func documents(ctx context.Context, q querier, sel Selection) ([]Document, error) {
	const newestFirst = ` ORDER BY d.updated_at DESC, d.id DESC`
	where := visible(sel.Scopes, sel.Now)
	switch {
	case sel.ID != 0:
		where.and("d.id = " + where.arg(sel.ID))
	case sel.Source != "":
		where.and("d.source = " + where.arg(sel.Source))
	default:
		where = sel.listed()
		page := `SELECT d.id FROM kb_listing d` + where.String() + newestFirst + ` LIMIT ` + where.arg(sel.Limit) + ` OFFSET ` + where.arg(sel.Offset)
		where.clauses = []string{"d.id IN (" + page + ")"}
	}
	return list(ctx, q, documentFields, `SELECT `+documentColumns+` FROM kb_documents d`+where.String()+newestFirst, where.args...)
}

// Documents returns the selection, the newest first.
func (k KB) Documents(ctx context.Context, sel Selection) ([]Document, error) {
	return documents(ctx, k.store, sel)
}

// Documents returns the selection, the newest first.
func (t *KBTx) Documents(ctx context.Context, sel Selection) ([]Document, error) {
	return documents(ctx, t.tx, sel)
}

// Count is the number of documents on all pages of a selection by tags.
func (k KB) Count(ctx context.Context, sel Selection) (int, error) {
	where := sel.listed()
	n, _, err := value[int](ctx, k.store, `SELECT count(*) FROM kb_listing d`+where.String(), where.args...)
	return n, err
}

// ScopeStats is what one scope holds.
type ScopeStats struct {
	Scope             string
	Documents, Chunks int
	Updated           int64
}

// Scopes describes those of scopes that hold something, the biggest first.
func (k KB) Scopes(ctx context.Context, scopes []string, now int64) ([]ScopeStats, error) {
	where := Selection{Scopes: scopes, Now: now}.listed()
	return list(ctx, k.store, func(s *ScopeStats) []any { return []any{&s.Scope, &s.Documents, &s.Chunks, &s.Updated} },
		`SELECT scope, count(*), CAST(sum(chunks) AS BIGINT), max(updated_at) FROM kb_listing d`+where.String()+` GROUP BY scope ORDER BY 2 DESC, 1`, where.args...)
}

// TagCount is the number of documents that have a tag.
type TagCount struct {
	Tag       string
	Documents int
}

// Tags returns the commonest tags in scopes.
func (k KB) Tags(ctx context.Context, scopes []string, now int64, limit int) ([]TagCount, error) {
	where := visible(scopes, now)
	where.and("d.tag > ''")
	query := `SELECT tag, count(*) FROM kb_listing d` + where.String() + ` GROUP BY tag ORDER BY 2 DESC, 1 LIMIT ` + where.arg(limit)
	return list(ctx, k.store, func(t *TagCount) []any { return []any{&t.Tag, &t.Documents} }, query, where.args...)
}

// BySource returns a scope's document of that source, even if it has expired, or nil.
func (t *KBTx) BySource(ctx context.Context, scope, source string) (*Document, error) {
	d, found, err := one(ctx, t.tx, documentFields, `SELECT `+documentColumns+` FROM kb_documents d WHERE scope = $1 AND source = $2`, scope, source)
	if !found {
		return nil, err
	}
	return &d, nil
}

// Insert adds a document and returns it as stored. An ID of zero is replaced by a new one.
func (t *KBTx) Insert(ctx context.Context, d Document, chunks []Chunk) (Document, error) {
	if d.ID == 0 {
		d.ID = t.State.LastDocument + 1
	}
	d.FirstChunk, d.Chunks = t.State.LastChunk+1, len(chunks)
	t.State.LastDocument = max(t.State.LastDocument, d.ID)
	tags := strings.Join(d.Tags, ",")
	err := t.exec(ctx, `INSERT INTO kb_documents VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)`,
		d.ID, d.Scope, d.Source, d.Title, tags, d.Hash, d.Stamp, d.Chars, d.FirstChunk, d.Chunks,
		d.Created, d.Updated, d.Expires, d.History)
	if err != nil {
		return d, err
	}
	var args []any
	for _, tag := range append([]string{""}, d.Tags...) {
		args = append(args, tag, d.Scope, d.Updated, d.ID, d.Expires, d.Chunks, ","+tags+",")
	}
	if err := t.insert(ctx, "kb_listing", "tag, scope, updated_at, id, expires_at, chunks, tags", args); err != nil {
		return d, err
	}
	args = args[:0]
	for _, c := range chunks {
		t.State.LastChunk++
		args = append(args, t.State.LastChunk, d.ID, c.Overlap, c.Heading, c.Text)
	}
	return d, t.insert(ctx, "kb_chunks", "id, document, overlap, heading, text", args)
}

// Restamp changes a document's stamp.
func (t *KBTx) Restamp(ctx context.Context, id int64, stamp string) error {
	return t.exec(ctx, `UPDATE kb_documents SET stamp = $2 WHERE id = $1`, id, stamp)
}

// Delete deletes documents with their chunks and vectors.
func (t *KBTx) Delete(ctx context.Context, docs ...Document) error {
	var ids, chunks []int64
	for _, d := range docs {
		ids = append(ids, d.ID)
		for i := range int64(d.Chunks) {
			chunks = append(chunks, d.FirstChunk+i)
		}
		err := t.exec(ctx, `DELETE FROM kb_listing WHERE tag = ANY($1) AND scope = $2 AND updated_at = $3 AND id = $4`,
			append([]string{""}, d.Tags...), d.Scope, d.Updated, d.ID)
		if err != nil {
			return err
		}
	}
	err := t.exec(ctx, `INSERT INTO kb_removed SELECT id, CAST($2 AS BIGINT) FROM kb_chunks WHERE id = ANY($1)`, chunks, t.State.Change)
	if err != nil {
		return err
	}
	for _, query := range []string{`DELETE FROM kb_vectors WHERE chunk = ANY($1)`, `DELETE FROM kb_chunks WHERE id = ANY($1)`} {
		if err := t.exec(ctx, query, chunks); err != nil {
			return err
		}
	}
	return t.exec(ctx, `DELETE FROM kb_documents WHERE id = ANY($1)`, ids)
}

// Erase deletes all that a scope holds, marks the index for purging and returns the number of documents.
func (t *KBTx) Erase(ctx context.Context, scope string) (int, error) {
	docs, err := list(ctx, t.tx, documentFields, `SELECT `+documentColumns+` FROM kb_documents d WHERE scope = $1`, scope)
	if err != nil {
		return 0, err
	}
	t.State.Erasure = t.State.Change
	t.State.Layout++
	return len(docs), t.Delete(ctx, docs...)
}

// DeleteExpired deletes the documents that do not outlive now, in short transactions.
func (k KB) DeleteExpired(ctx context.Context, now int64) error {
	const expired = `SELECT ` + documentColumns + ` FROM kb_documents d WHERE expires_at > 0 AND expires_at <= $1 LIMIT $2`
	for {
		if _, found, err := one(ctx, k.store, documentFields, expired, now, 1); !found {
			return err
		}
		_, err := k.Change(ctx, func(t *KBTx) error {
			docs, err := list(ctx, t.tx, documentFields, expired, now, 500)
			if err != nil {
				return err
			}
			return t.Delete(ctx, docs...)
		})
		if err != nil {
			return err
		}
	}
}
