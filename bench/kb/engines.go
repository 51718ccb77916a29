package main

import (
	"path/filepath"
	"time"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/analysis/lang/cjk"

	"magpie/bench/internal/harness"
	"magpie/bench/internal/kbload"
)

// peer is bleve at its leanest: BM25, the cjk analyzer, one stored field, no positions.
type peer struct{ bleve.Index }

func importIntoBleve(dir, corpus string) (peer, kbload.Cost) {
	field := bleve.NewTextFieldMapping()
	field.Analyzer, field.IncludeTermVectors, field.IncludeInAll, field.DocValues = cjk.AnalyzerName, false, false, false
	mapping := bleve.NewIndexMapping()
	mapping.ScoringModel = "bm25"
	mapping.DefaultMapping.AddFieldMappingsAt("text", field)
	path, before := filepath.Join(dir, "bleve"), harness.CPU()
	wall := kbload.Timed(func() {
		index := harness.Must(bleve.New(path, mapping))
		batch := index.NewBatch()
		kbload.EachRecord(corpus, func(r kbload.Record) {
			harness.Check(batch.Index(r.ID, map[string]string{"text": r.Title + "\n" + r.Text}))
			if batch.Size() == 5000 {
				harness.Check(index.Batch(batch))
				batch.Reset()
			}
		})
		harness.Check(index.Batch(batch))
		harness.Check(index.Close())
	})
	took := kbload.Cost{Wall: wall, CPU: harness.CPU() - before}
	return peer{harness.Must(bleve.OpenUsing(path, map[string]any{"read_only": true}))}, took
}

func (p peer) search(query string) (ids []string, took time.Duration) {
	match := bleve.NewMatchQuery(query)
	match.SetField("text")
	request := bleve.NewSearchRequestOptions(match, kbload.TopK, 0, false)
	request.Fields = []string{"text"}
	took = kbload.Timed(func() {
		for _, hit := range harness.Must(p.Search(request)).Hits {
			ids = append(ids, hit.ID)
		}
	})
	return ids, took
}
