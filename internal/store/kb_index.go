package store

import (
	"context"
	"database/sql"
)

// Segment is a stored part of the keyword index. It covers the chunks after the segment
// before it, up to Last.
type Segment struct {
	Number, Last int64
	// Version is that of the tokeniser.
	Version int
	Entries int
	Weight  int64
	// Removed counts the chunks that were deleted since it was built, the first in the change FirstRemoval.
	Removed      int
	FirstRemoval int64
}

// Segments lists the segments in the order of their chunks.
func (k KB) Segments(ctx context.Context) ([]Segment, error) {
	return list(ctx, k.store, func(s *Segment) []any {
		return []any{&s.Number, &s.Last, &s.Version, &s.Entries, &s.Weight, &s.Removed, &s.FirstRemoval}
	}, `SELECT number, last_chunk, version, entries, weight, count(r.chunk), coalesce(min(r.change), 0)
		FROM (SELECT number, last_chunk, version, entries, weight,
			coalesce(lag(last_chunk) OVER (ORDER BY last_chunk, number), 0) AS previous FROM kb_segments) s
		LEFT JOIN kb_removed r ON r.chunk > previous AND r.chunk <= last_chunk
		GROUP BY number, last_chunk, version, entries, weight ORDER BY last_chunk, number`)
}

// EachSegment visits the segments' heads in the order of their chunks. Visit keeps no hold on head.
func (k KB) EachSegment(ctx context.Context, visit func(number, last int64, head []byte) error) error {
	return k.store.each(ctx, `SELECT number, last_chunk, head FROM kb_segments ORDER BY last_chunk, number`, nil, func(rows *sql.Rows) error {
		var number, last int64
		var head sql.RawBytes
		if err := rows.Scan(&number, &last, &head); err != nil {
			return err
		}
		return visit(number, last, head)
	})
}

// IndexRow names one row of a segment's postings.
type IndexRow struct {
	Segment int64
	N       int
}

const rowBits = 24

func (r IndexRow) id() int64 { return r.Segment<<rowBits | int64(r.N) }

// IndexRows visits those of the rows that exist, in one round trip. Visit keeps no hold on data.
func (k KB) IndexRows(ctx context.Context, wanted []IndexRow, visit func(row IndexRow, data []byte) error) error {
	ids := make([]int64, len(wanted))
	for i, row := range wanted {
		ids[i] = row.id()
	}
	var id int64
	var data sql.RawBytes
	return k.store.each(ctx, `SELECT id, data FROM kb_postings WHERE id = ANY($1)`, []any{ids}, func(rows *sql.Rows) error {
		if err := rows.Scan(&id, &data); err != nil {
			return err
		}
		return visit(IndexRow{id >> rowBits, int(id & (1<<rowBits - 1))}, data)
	})
}

// EachRemoved visits the chunks that were deleted after a change, and that an index may still hold.
func (k KB) EachRemoved(ctx context.Context, after int64, visit func(chunk int64)) error {
	return k.eachID(ctx, visit, `SELECT chunk FROM kb_removed WHERE change > $1`, after)
}

func (k KB) eachID(ctx context.Context, visit func(int64), query string, args ...any) error {
	ids, err := values[int64](ctx, k.store, query, args...)
	for _, id := range ids {
		visit(id)
	}
	return err
}

// ReplaceSegments stores built in place of old. It was built from the chunks after the id after,
// as they were at the change asOf or later. Its number becomes the layout.
func (t *KBTx) ReplaceSegments(ctx context.Context, old []Segment, built Segment, head []byte, rows [][]byte, after, asOf int64) error {
	for _, s := range old {
		if err := t.exec(ctx, `DELETE FROM kb_segments WHERE number = $1`, s.Number); err != nil {
			return err
		}
		if err := t.exec(ctx, `DELETE FROM kb_postings WHERE id >= $1 AND id < $2`, IndexRow{s.Number, 0}.id(), IndexRow{s.Number + 1, 0}.id()); err != nil {
			return err
		}
	}
	t.State.Layout = built.Number
	err := t.exec(ctx, `INSERT INTO kb_segments VALUES ($1, $2, $3, $4, $5, $6)`, built.Number, built.Last, built.Version, built.Entries, built.Weight, head)
	if err != nil {
		return err
	}
	args := make([]any, 0, 2*len(rows))
	for n, row := range rows {
		args = append(args, IndexRow{built.Number, n}.id(), row)
	}
	if err := t.insert(ctx, "kb_postings", "id, data", args); err != nil {
		return err
	}
	return t.exec(ctx, `DELETE FROM kb_removed WHERE chunk > $1 AND chunk <= $2 AND change <= $3`, after, built.Last, asOf)
}

// OutdateSegments marks every segment as one to be built again.
func (t *KBTx) OutdateSegments(ctx context.Context) error {
	t.State.Layout++
	return t.exec(ctx, `UPDATE kb_segments SET version = 0`)
}
