package store

import (
	"context"
	"database/sql"
)

// Model is an embedding model, and how far it has come.
type Model struct {
	Name string
	// Dims is zero until the model has made a vector.
	Dims int
	// Through is the chunk up to which every one has a vector.
	Through int64
}

// Vector is a chunk's embedding, as little-endian float32. It is empty if the text was refused.
type Vector struct {
	Chunk int64
	Data  []byte
}

func modelNamed(ctx context.Context, q querier, name string) (Model, error) {
	m, _, err := one(ctx, q, func(m *Model) []any { return []any{&m.Dims, &m.Through} }, `SELECT dims, through FROM kb_models WHERE name = $1`, name)
	m.Name = name
	return m, err
}

// Model returns the model of that name, which is at the start if it is new.
func (k KB) Model(ctx context.Context, name string) (Model, error) {
	return modelNamed(ctx, k.store, name)
}

// FullestModel names the model that has come furthest, and is empty if there is none.
func (k KB) FullestModel(ctx context.Context) (string, error) {
	name, _, err := value[string](ctx, k.store, `SELECT name FROM kb_models ORDER BY through DESC, name LIMIT 1`)
	return name, err
}

// UseModel returns the model of that name. If its vectors have another length than dims,
// they are deleted and it starts over.
func (t *KBTx) UseModel(ctx context.Context, name string, dims int) (Model, error) {
	m, err := modelNamed(ctx, t.tx, name)
	if err != nil || dims == 0 || m.Dims == dims {
		return m, err
	}
	if m.Dims != 0 {
		t.State.Layout++
		m.Through = 0
		if err := t.exec(ctx, `DELETE FROM kb_vectors WHERE model = $1`, name); err != nil {
			return m, err
		}
	}
	m.Dims = dims
	return m, t.PutVectors(ctx, m, nil)
}

// PutVectors saves the model's progress, and the vectors of those chunks that exist and have none.
func (t *KBTx) PutVectors(ctx context.Context, m Model, vectors []Vector) error {
	for _, v := range vectors {
		t.State.LastVector++
		err := t.exec(ctx, `INSERT INTO kb_vectors SELECT CAST($1 AS BIGINT), id, CAST($3 AS TEXT), CAST($4 AS BYTEA) FROM kb_chunks WHERE id = $2
			ON CONFLICT (chunk, model) DO NOTHING`, t.State.LastVector, v.Chunk, m.Name, v.Data)
		if err != nil {
			return err
		}
	}
	return t.exec(ctx, `INSERT INTO kb_models VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET dims = $2, through = $3`, m.Name, m.Dims, m.Through)
}

// DropOtherModels deletes the vectors of all models but one.
func (t *KBTx) DropOtherModels(ctx context.Context, keep string) error {
	dropped, err := t.tx.exec(ctx, `DELETE FROM kb_models WHERE name <> $1`, keep)
	if err != nil || dropped == 0 {
		return err
	}
	t.State.Layout++
	return t.exec(ctx, `DELETE FROM kb_vectors WHERE model <> $1`, keep)
}

// Unembedded returns the first chunks past the model's mark and up to last that lack its vector.
func (k KB) Unembedded(ctx context.Context, m Model, last int64, limit int) ([]Passage, error) {
	return list(ctx, k.store, passageFields, selectPassages+`WHERE c.id > $1 AND c.id <= $2
		AND NOT EXISTS (SELECT 1 FROM kb_vectors v WHERE v.chunk = c.id AND v.model = $3) ORDER BY c.id LIMIT $4`, m.Through, last, m.Name, limit)
}

// EachVector visits a model's vectors in the order of their numbers, from the one after a number.
// Visit keeps no hold on their data.
func (k KB) EachVector(ctx context.Context, model string, after int64, visit func(number int64, v Vector)) error {
	var number, chunk int64
	var data sql.RawBytes
	return k.store.each(ctx, `SELECT number, chunk, data FROM kb_vectors WHERE number > $2 AND model = $1 ORDER BY number`, []any{model, after}, func(rows *sql.Rows) error {
		err := rows.Scan(&number, &chunk, &data)
		if err == nil {
			visit(number, Vector{chunk, data})
		}
		return err
	})
}

// EachEmbedded visits the chunks whose vector of a model has a number up to last.
func (k KB) EachEmbedded(ctx context.Context, model string, last int64, visit func(chunk int64)) error {
	// The sum keeps SQLite on the index, away from the vectors themselves.
	return k.eachID(ctx, visit, `SELECT chunk FROM kb_vectors WHERE model = $1 AND number + 0 <= $2`, model, last)
}

// CountVectors counts a model's vectors in scopes.
func (k KB) CountVectors(ctx context.Context, model string, scopes []string, now int64) (int, error) {
	where := visible(scopes, now)
	query := `SELECT count(*) FROM kb_documents d JOIN kb_vectors v
		ON v.chunk >= d.first_chunk AND v.chunk < d.first_chunk + d.chunks AND v.model = ` + where.arg(model) + where.String()
	n, _, err := value[int](ctx, k.store, query, where.args...)
	return n, err
}
