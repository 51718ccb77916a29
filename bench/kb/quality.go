package main

import (
	"bufio"
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"magpie/bench/internal/harness"
	"magpie/bench/internal/kbload"
	"magpie/internal/kb/embedding"
	"magpie/internal/testenv"
)

// ndcg is the mean nDCG@10 over a set's queries. A text that comes up twice counts once.
func ndcg(set string, search kbload.Searcher) float64 {
	queries, sum := kbload.Sample(set, "queries"), 0.0
	for _, q := range queries {
		ids, _ := search(q.Text)
		var got, best float64
		for rank := range kbload.TopK {
			gain := 1 / math.Log2(float64(rank+2))
			if rank < len(ids) && slices.Contains(q.Relevant, ids[rank]) && slices.Index(ids, ids[rank]) == rank {
				got += gain
			}
			if rank < len(q.Relevant) {
				best += gain
			}
		}
		sum += got / best
	}
	return sum / float64(len(queries))
}

func magpieNDCG(set, config string) float64 {
	home := harness.Home(config)
	defer os.RemoveAll(home)
	kbload.Run(home, "kb", "import", kbload.SamplePath(set, "corpus"))
	server := kbload.Start(home)
	defer server.Stop()
	return ndcg(set, server.Search)
}

func score(ndcg float64) string { return fmt.Sprintf("%.3f", ndcg) }

func quality() {
	kbload.Subsection("Ranking without a model", `
nDCG@10 on CapRetrieval (Xu et al., 2025: 3,024 short Chinese texts, 377 queries) and XQuAD (Artetxe et al.: 240 English
paragraphs, 1,190 questions), as their authors labelled them. bleve has BM25 and its cjk analyzer.`)
	rows := [][]string{{"Set", "magpie", "bleve", "Target"}}
	for i, set := range []string{kbload.ChineseSet, kbload.EnglishSet} {
		dir := harness.Must(os.MkdirTemp("", "magpie-bench-"))
		bleve, _ := importIntoBleve(dir, kbload.SamplePath(set, "corpus"))
		ours, theirs, target := magpieNDCG(set, ""), ndcg(set, bleve.search), []float64{0.78, 0.965}[i]
		rows = append(rows, []string{set, score(ours), score(theirs), harness.Target(score(target), ours >= target)})
		harness.Check(bleve.Close())
		harness.Check(os.RemoveAll(dir))
	}
	harness.Table(rows...)
}

const model = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

func hybrid() {
	kbload.Subsection("Ranking with a model", "nDCG@10 with "+model+` behind a loopback endpoint.
"Vectors" ranks whole texts by exact cosine. The target is to come within .01 of the better half.`)
	cmd := exec.Command(filepath.Join(testenv.Program(harness.T, "embedder"), "bin", "python"), filepath.Join(testenv.Root(harness.T), "bench", "kb", "embedder.py"), model)
	cmd.Env, cmd.Stderr = append(os.Environ(), "HF_HUB_DISABLE_TELEMETRY=1", "OMP_NUM_THREADS=1"), os.Stderr
	port := bufio.NewReader(harness.Must(cmd.StdoutPipe()))
	harness.Check(cmd.Start())
	defer cmd.Process.Kill() //nolint:errcheck // it may have ended
	url := "http://127.0.0.1:" + strings.TrimSpace(harness.Must(port.ReadString('\n')))
	config := fmt.Sprintf("services: {knowledge: {embedding: {enabled: true, base_url: %q, model: %q}}}", url, model)
	rows := [][]string{{"Set", "Keywords", "Vectors", "Hybrid", "Target"}}
	for _, set := range []string{kbload.ChineseSet, kbload.EnglishSet} {
		words, meaning, both := magpieNDCG(set, ""), ndcg(set, byCosine(set, url)), magpieNDCG(set, config)
		least := max(words, meaning) - 0.01
		rows = append(rows, []string{set, score(words), score(meaning), score(both), harness.Target(score(least), both >= least)})
	}
	harness.Table(rows...)
}

func byCosine(set, url string) kbload.Searcher {
	ctx, client := context.Background(), embedding.New(embedding.Options{BaseURL: url, Model: model, Timeout: 5 * time.Minute})
	corpus := kbload.Sample(set, "corpus")
	var all [][]float32
	for batch := range slices.Chunk(corpus, 64) {
		var texts []string
		for _, r := range batch {
			texts = append(texts, strings.TrimSpace(r.Title+"\n"+r.Text))
		}
		for _, v := range harness.Must(client.Passages(ctx, texts)) {
			all = append(all, kbload.Normalised(v))
		}
	}
	return func(query string) (ids []string, _ time.Duration) {
		for _, hit := range kbload.Scan(all, harness.Must(client.Query(ctx, query)), kbload.Dot) {
			ids = append(ids, corpus[hit.ID].ID)
		}
		return ids, 0
	}
}
