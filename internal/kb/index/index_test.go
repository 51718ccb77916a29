package index

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"magpie/internal/kb/keyword"
)

// shelf stands where the database does.
type shelf struct {
	rows    map[int64][][]byte
	fetches int
}

func (s *shelf) fetch(_ context.Context, rows []Row, found func(Row, []byte) error) error {
	s.fetches++
	for _, row := range rows {
		if row.N < len(s.rows[row.Segment]) {
			if err := found(row, s.rows[row.Segment][row.N]); err != nil {
				return err
			}
		}
	}
	return nil
}

// build stores entries in runs of the given sizes and leaves the rest open.
func build(t testing.TB, entries []Entry, runs ...int) (*Index, *shelf) {
	s := &shelf{rows: map[int64][][]byte{}}
	var stored []*Segment
	for i, run := range runs {
		var open Segment
		for _, e := range entries[:run] {
			open.Add(e)
		}
		head, rows := open.Encode()
		segment, err := Load(int64(i+1), math.MaxInt64, head)
		if err != nil {
			t.Fatal(err)
		}
		s.rows[int64(i+1)], stored, entries = rows, append(stored, segment), entries[run:]
	}
	x := New(s.fetch)
	x.Reset(stored)
	for _, e := range entries {
		x.Add(e)
	}
	return x, s
}

func prose(r *rand.Rand, words int) string {
	var b strings.Builder
	for range 1 + r.IntN(words) {
		if n := rune(r.ExpFloat64() * 25); n%5 == 0 {
			b.WriteString(" w" + string('a'+n/5%26) + " ")
		} else {
			b.WriteRune('山' + n)
		}
	}
	return b.String()
}

func TestSearchAgreesWithExhaustiveScoring(t *testing.T) {
	for seed := range uint64(25) {
		r := rand.New(rand.NewPCG(seed, 1))
		entries := make([]Entry, 1+r.IntN(1500))
		var id int64
		for i := range entries {
			id += 1 + r.Int64N(3)
			entries[i] = Entry{ID: id, Text: keyword.Text{Body: prose(r, 40)}, Expires: max(0, r.Int64N(100)-90)}
			entries[i].Labels = []string{[]string{"a", "a", "a", "b", "c"}[r.IntN(5)], []string{"x", "y"}[r.IntN(2)]}
		}
		first := r.IntN(len(entries))
		x, shelf := build(t, entries, first, r.IntN(len(entries)-first))
		whole, _ := build(t, entries)
		f := Filter{Any: []string{"a", "b", "none"}[r.IntN(2):], All: []string{"x"}[r.IntN(2):], Now: 5}
		var texts []keyword.Text
		var ids []int64
		for _, e := range entries {
			if r.IntN(10) == 0 {
				x.Remove(e.ID)
				whole.Remove(e.ID)
			} else if slices.Contains(f.Any, e.Labels[0]) && (len(f.All) == 0 || e.Labels[1] == "x") && (e.Expires == 0 || e.Expires > f.Now) {
				texts, ids = append(texts, e.Text), append(ids, e.ID)
			}
		}
		set, err := x.Admitted(t.Context(), f)
		var admitted []int64
		set.each(func(id int) { admitted = append(admitted, int64(id)) })
		if err != nil || !slices.Equal(admitted, ids) {
			t.Fatalf("seed %d: admitted %v (%v), want %v", seed, admitted, err, ids)
		}
		oracle := keyword.NewList(texts)
		for range 20 {
			query, limit, before := prose(r, 12), 1+r.IntN(12), shelf.fetches
			got, err := x.Search(t.Context(), keyword.Parse(query), f, limit)
			all := oracle.Search(query, len(texts))
			if err != nil || len(got) != min(limit, len(all)) || shelf.fetches > before+1 {
				t.Fatalf("seed %d, %q: %d hits of %d in %d fetches, %v", seed, query, len(got), len(all), shelf.fetches-before, err)
			}
			for i, hit := range got {
				own := slices.IndexFunc(all, func(h keyword.Hit) bool { return ids[h.Index] == hit.ID })
				if own < 0 || hit.Matched != all[own].Matched || math.Abs(float64(hit.Score-all[own].Score))+math.Abs(float64(hit.Score-all[i].Score)) > 1e-4 {
					t.Fatalf("seed %d, %q: hit %d is %v, want %v", seed, query, i, hit, all[i])
				}
			}
			if same, _ := whole.Search(t.Context(), keyword.Parse(query), f, limit); !slices.Equal(got, same) {
				t.Fatalf("seed %d, %q: %v in segments, %v in one", seed, query, got, same)
			}
		}
	}
}

func TestOpenSegmentsOverflowIntoTheNext(t *testing.T) {
	x := New(nil)
	for id := range int64(MaxEntries + 2) {
		x.Add(Entry{ID: id + 1, Text: keyword.Text{Body: "山"}, Labels: []string{"a"}})
	}
	hits, err := x.Search(t.Context(), keyword.Parse("山"), Filter{Any: []string{"a"}}, 3)
	if err != nil || len(hits) != 3 || hits[0].ID != MaxEntries+2 || hits[2].ID != MaxEntries {
		t.Errorf("got %v, %v", hits, err)
	}
}

func TestMissingRowsAreStale(t *testing.T) {
	x, shelf := build(t, []Entry{{ID: 1, Text: keyword.Text{Body: "山"}, Labels: []string{"a"}}}, 1)
	clear(shelf.rows)
	if _, err := x.Search(t.Context(), keyword.Parse("山"), Filter{Any: []string{"a"}}, 1); !errors.Is(err, ErrStale) {
		t.Errorf("got %v", err)
	}
}

func FuzzDamagedSegmentsFailCleanly(f *testing.F) {
	var open Segment
	for id, body := range []string{"山水", "山", "山 a", "山", "山山", "山"} {
		open.Add(Entry{ID: int64(id + 1), Text: keyword.Text{Body: body}, Labels: []string{"a"}})
	}
	head, rows := open.Encode()
	f.Add(head, rows[0])
	f.Add([]byte{1, 0xFF, 0xFF, 0x7F, 1, 0}, rows[0]) // an ID far beyond the segment's last
	f.Fuzz(func(t *testing.T, head, row []byte) {
		segment, err := Load(1, 6, head)
		if err == nil {
			x := New((&shelf{rows: map[int64][][]byte{1: {row}}}).fetch)
			x.Reset([]*Segment{segment})
			_, err = x.Search(t.Context(), keyword.Parse("山水"), Filter{Any: []string{"a"}}, 2)
			if ids, _ := x.Admitted(t.Context(), Filter{Any: []string{"a"}}); len(ids) > 1 {
				t.Errorf("six IDs take %d words", len(ids))
			}
		}
		if err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrStale) {
			t.Error(err)
		}
	})
}
