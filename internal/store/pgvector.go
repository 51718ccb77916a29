package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"math/bits"
	"strconv"
)

const (
	// exactUpTo is the most vectors that are all scored. More are first sifted by their signs.
	exactUpTo     = 2048
	minCandidates = 1000
	// The mean is first taken of firstMean vectors, and again whenever there are four times
	// as many, until it was taken of lastMean.
	firstMean, lastMean = 1024, 16384
	// maxHalfvec is the most dimensions that pgvector takes.
	maxHalfvec = 16000
	// mirrorBatch keeps the knowledge base's lock short.
	mirrorBatch = 256
)

// pgvectorTables mirror kb_vectors, which stays the truth: a copy leaves them behind, and what
// is deleted there goes here too. A space is a model and a length.
//
// Signs have a table of their own so that sifting reads nothing else. They are taken about
// the mean, since embeddings lean to one side.
const pgvectorTables = `
	CREATE TABLE kb_halfvecs (
		number    BIGINT PRIMARY KEY REFERENCES kb_vectors ON DELETE CASCADE,
		chunk     BIGINT NOT NULL,
		space     TEXT NOT NULL,
		embedding halfvec
	);
	ALTER TABLE kb_halfvecs ALTER embedding SET STORAGE MAIN;
	CREATE INDEX kb_halfvecs_by_chunk ON kb_halfvecs (space, chunk);
	CREATE TABLE kb_signs (
		number BIGINT PRIMARY KEY REFERENCES kb_halfvecs ON DELETE CASCADE,
		chunk  BIGINT NOT NULL,
		mean   BIGINT NOT NULL,
		signs  varbit NOT NULL
	);
	CREATE TABLE kb_means (
		id        BIGSERIAL PRIMARY KEY,
		space     TEXT NOT NULL UNIQUE,
		vectors   BIGINT NOT NULL,
		embedding halfvec NOT NULL
	)`

// UsePgvector reports whether the database can search vectors itself, and prepares it if so.
func (k KB) UsePgvector(ctx context.Context) (usable bool, err error) {
	if !k.store.Shared() {
		return false, nil
	}
	err = k.store.write(ctx, kbArea, func(tx *txn) error {
		// Only a superuser may. For anyone else the server's owner has done it, or has not.
		_, err := tx.exec(ctx, `DO $$ BEGIN CREATE EXTENSION IF NOT EXISTS vector; EXCEPTION WHEN OTHERS THEN NULL; END $$`)
		if err != nil {
			return err
		}
		if usable, _, err = value[bool](ctx, tx, `SELECT to_regtype('halfvec') IS NOT NULL`); !usable {
			return err
		}
		if made, _, err := value[bool](ctx, tx, `SELECT to_regclass('kb_halfvecs') IS NOT NULL`); made || err != nil {
			return err
		}
		_, err = tx.exec(ctx, pgvectorTables)
		return err
	})
	return usable && err == nil, err
}

func spaceOf(model string, dims int) string { return fmt.Sprintf("%s/%d", model, dims) }

// halfvec is pgvector's form of v, or NULL if it has none.
func halfvec(v []float32) any {
	if len(v) == 0 || len(v) > maxHalfvec {
		return nil
	}
	text := append(make([]byte, 0, 10*len(v)), '[')
	for _, x := range v {
		text = append(strconv.AppendFloat(text, float64(x), 'g', 5, 32), ',')
	}
	text[len(text)-1] = ']'
	return string(text)
}

const unmirrored = ` FROM kb_vectors WHERE number > (SELECT coalesce(max(number), 0) FROM kb_halfvecs)`

// MirrorVectors hands pgvector a batch of the vectors that it lacks, and reports whether that was
// all. Unit decodes a stored vector to a length of one, or to nothing.
func (k KB) MirrorVectors(ctx context.Context, unit func(data []byte) []float32) (done bool, err error) {
	if _, behind, err := value[int64](ctx, k.store, `SELECT number`+unmirrored+` ORDER BY number LIMIT 1`); !behind {
		return err == nil, err
	}
	err = k.store.write(ctx, kbArea, func(tx *txn) error {
		var args []any
		firsts := map[string]int64{}
		err := tx.each(ctx, `SELECT number, chunk, model, data`+unmirrored+` ORDER BY number LIMIT $1`, []any{mirrorBatch}, func(rows *sql.Rows) error {
			var number, chunk int64
			var model string
			var data sql.RawBytes
			err := rows.Scan(&number, &chunk, &model, &data)
			v := unit(data)
			space := spaceOf(model, len(v))
			if args = append(args, number, chunk, space, halfvec(v)); firsts[space] == 0 {
				firsts[space] = number
			}
			return err
		})
		if done = len(args) < 4*mirrorBatch; err != nil || len(args) == 0 {
			return err
		}
		if err := tx.insert(ctx, "kb_halfvecs", []string{"number", "chunk", "space", "embedding"}, args); err != nil {
			return err
		}
		for space, first := range firsts {
			if err := tx.takeSigns(ctx, space, first); err != nil {
				return err
			}
		}
		return nil
	})
	return done, err
}

// takeSigns notes the signs of a space's vectors from the number first on, or of all if their mean is new.
func (tx *txn) takeSigns(ctx context.Context, space string, first int64) error {
	taken, _, err := value[int64](ctx, tx, `SELECT vectors FROM kb_means WHERE space = $1`, space)
	if err != nil {
		return err
	}
	var count int64
	if taken < lastMean {
		if count, _, err = value[int64](ctx, tx, `SELECT count(*) FROM kb_halfvecs WHERE space = $1`, space); err != nil {
			return err
		}
	}
	if count >= max(firstMean, 4*taken) {
		first = 0
		_, err = tx.exec(ctx, `INSERT INTO kb_means (space, vectors, embedding)
			SELECT space, count(*), avg(embedding) FROM kb_halfvecs WHERE space = $1 AND embedding IS NOT NULL GROUP BY space
			ON CONFLICT (space) DO UPDATE SET vectors = excluded.vectors, embedding = excluded.embedding`, space)
		if err != nil {
			return err
		}
	}
	_, err = tx.exec(ctx, `INSERT INTO kb_signs SELECT v.number, v.chunk, m.id, binary_quantize(v.embedding - m.embedding)
		FROM (SELECT * FROM kb_halfvecs WHERE number >= $2 OFFSET 0) v JOIN kb_means m USING (space) WHERE space = $1 AND v.embedding IS NOT NULL
		ON CONFLICT (number) DO UPDATE SET signs = excluded.signs`, space, first)
	return err
}

// Neighbour is a chunk and the cosine between its vector and a query's.
type Neighbour struct {
	Chunk  int64
	Cosine float32
}

// Nearest has pgvector find the admitted chunks that are nearest to a query of length one.
// Admitted has a bit for each chunk, the lowest first.
func (k KB) Nearest(ctx context.Context, model string, query []float32, admitted []uint64, limit int) ([]Neighbour, error) {
	vector, space := halfvec(query), spaceOf(model, len(query))
	if vector == nil {
		return nil, nil
	}
	var bitmap []byte
	count := 0
	for _, word := range admitted {
		bitmap, count = binary.LittleEndian.AppendUint64(bitmap, word), count+bits.OnesCount64(word)
	}
	score := func(candidates string, args ...any) ([]Neighbour, error) {
		return list(ctx, k.store, func(n *Neighbour) []any { return []any{&n.Chunk, &n.Cosine} },
			`SELECT chunk, inner_product(embedding, (SELECT $1::text::halfvec)) FROM kb_halfvecs
			WHERE embedding IS NOT NULL AND `+candidates+` ORDER BY 2 DESC, chunk LIMIT $2`, append([]any{vector, limit}, args...)...)
	}
	if count <= exactUpTo {
		return score(`space = $3 AND chunk = ANY($4)`, space, members(admitted))
	}
	mean, found, err := value[int64](ctx, k.store, `SELECT id FROM kb_means WHERE space = $1`, space)
	if err != nil {
		return nil, err
	}
	const isAdmitted = `CASE WHEN chunk < 8 * length($4::bytea) THEN get_bit($4, chunk) = 1 END`
	if !found { // there are few vectors so far
		return score(`space = $3 AND `+isAdmitted, space, bitmap)
	}
	return score(`number = ANY(ARRAY(SELECT number FROM kb_signs WHERE mean = $3 AND `+isAdmitted+`
		ORDER BY signs <~> (SELECT binary_quantize($1::text::halfvec - embedding) FROM kb_means WHERE id = $3) LIMIT $5))`,
		mean, bitmap, max(minCandidates, count/100))
}

func members(set []uint64) (ids []int64) {
	for w, word := range set {
		for ; word != 0; word &= word - 1 {
			ids = append(ids, int64(w<<6|bits.TrailingZeros64(word)))
		}
	}
	return ids
}
