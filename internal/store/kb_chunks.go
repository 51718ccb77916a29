package store

import (
	"context"
	"database/sql"
	"errors"
)

// Chunk is a piece of a document's content.
type Chunk struct {
	Text string
	// Overlap is the number of bytes at the start of Text that the chunk before also holds.
	Overlap int
	Heading string
}

func chunks(ctx context.Context, q querier, first int64, n int) ([]Chunk, error) {
	return list(ctx, q, func(c *Chunk) []any { return []any{&c.Text, &c.Overlap, &c.Heading} },
		`SELECT text, overlap, heading FROM kb_chunks WHERE id >= $1 AND id < $2 ORDER BY id`, first, first+int64(n))
}

// Chunks returns n chunks from the id first on, or fewer if their document is gone.
func (k KB) Chunks(ctx context.Context, first int64, n int) ([]Chunk, error) {
	return chunks(ctx, k.store, first, n)
}

// Chunks returns n chunks from the id first on.
func (t *KBTx) Chunks(ctx context.Context, first int64, n int) ([]Chunk, error) {
	return chunks(ctx, t.tx, first, n)
}

// Passage is a chunk, and of its document what search needs: not its hash, stamp or history.
type Passage struct {
	ID int64
	Chunk
	Document Document
}

// Ordinal is the chunk's place in its document, from zero.
func (p Passage) Ordinal() int { return int(p.ID - p.Document.FirstChunk) }

const selectPassages = `SELECT c.id, c.text, c.heading, d.id, d.scope, d.source, d.title, d.tags, d.chars, d.first_chunk, d.updated_at, d.expires_at
	FROM kb_chunks c JOIN kb_documents d ON d.id = c.document `

func passageFields(p *Passage) []any {
	d := &p.Document
	return []any{&p.ID, &p.Text, &p.Heading, &d.ID, &d.Scope, &d.Source, &d.Title, (*commaList)(&d.Tags), &d.Chars, &d.FirstChunk, &d.Updated, &d.Expires}
}

// Passages returns those of the chunks with these ids that exist.
func (k KB) Passages(ctx context.Context, ids []int64) (map[int64]Passage, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	passages := make(map[int64]Passage, len(ids))
	var p Passage
	fields := passageFields(&p)
	return passages, k.store.each(ctx, selectPassages+`WHERE c.id = ANY($1)`, []any{ids}, func(rows *sql.Rows) error {
		err := rows.Scan(fields...)
		passages[p.ID] = p
		return err
	})
}

// ChunksHolding returns the ids of the newest chunks that contain text, in documents of scopes
// that have all the tags. It may read every chunk.
func (k KB) ChunksHolding(ctx context.Context, text string, scopes, tags []string, now int64, limit int) ([]int64, error) {
	where := visible(scopes, now)
	where.and("replace(c.text, " + where.arg(text) + ", '') <> c.text") // unlike LIKE, this has no wildcards
	for _, tag := range tags {
		where.and("d.id IN (SELECT id FROM kb_listing WHERE tag = " + where.arg(tag) + ")")
	}
	query := `SELECT c.id FROM kb_chunks c CROSS JOIN kb_documents d` + where.String() + ` AND d.id = c.document ORDER BY c.id DESC LIMIT ` + where.arg(limit)
	return values[int64](ctx, k.store, query, where.args...)
}

var errVisitedEnough = errors.New("enough rows")

// EachPassage visits the chunks after one id and up to another, in order, while visit returns true.
func (k KB) EachPassage(ctx context.Context, after, last int64, visit func(Passage) bool) error {
	const page = 2000
	var p Passage
	fields := passageFields(&p)
	for {
		n := 0
		err := k.store.each(ctx, selectPassages+`WHERE c.id > $1 AND c.id <= $2 ORDER BY c.id LIMIT $3`, []any{after, last, page}, func(rows *sql.Rows) error {
			if err := rows.Scan(fields...); err != nil {
				return err
			}
			if n, after = n+1, p.ID; !visit(p) {
				return errVisitedEnough
			}
			return nil
		})
		if errors.Is(err, errVisitedEnough) {
			return nil
		}
		if err != nil || n < page {
			return err
		}
	}
}

// Exported is one chunk of an export.
type Exported struct {
	Document Document
	ID       int64
	Chunk
	// Vector is empty if the chunk has none of the model that was asked for.
	Vector []byte
}

// Export calls fn with a function that visits the chunks in scopes, in the order of their
// documents. However often it is called, it sees the same ones.
func (k KB) Export(ctx context.Context, scopes []string, now int64, fn func(each func(model string, visit func(Exported) error) error) error) error {
	return k.store.read(ctx, func(tx *txn) error {
		return fn(func(model string, visit func(Exported) error) error {
			where := visible(scopes, now)
			query := `SELECT ` + documentColumns + `, c.id, c.text, c.overlap, v.data FROM kb_documents d
				JOIN kb_chunks c ON c.id >= d.first_chunk AND c.id < d.first_chunk + d.chunks
				LEFT JOIN kb_vectors v ON v.chunk = c.id AND v.model = ` + where.arg(model) + where.String() + ` ORDER BY d.id, c.id`
			var e Exported
			fields := append(documentFields(&e.Document), &e.ID, &e.Text, &e.Overlap, &e.Vector)
			return tx.each(ctx, query, where.args, func(rows *sql.Rows) error {
				if err := rows.Scan(fields...); err != nil {
					return err
				}
				return visit(e)
			})
		})
	})
}
