package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"magpie/bench/internal/harness"
	"magpie/internal/testenv"
)

const warmUp, measured = 200, 800

// collection is a home whose knowledge base holds made-up prose.
type collection struct {
	home, corpus string
	questions    []string
	imported     cost
	// first is the time from spawning "magpie kb search" to its exit.
	first time.Duration
}

func newCollection(chunks int) collection {
	testenv.Magpie(harness.T)
	p, c := newProse(), collection{home: harness.Home("")}
	c.corpus, c.questions = filepath.Join(c.home, "corpus.jsonl"), p.questions(warmUp+measured)
	p.write(c.corpus, chunks)
	c.imported = runMagpie(c.home, "kb", "import", c.corpus)
	var firsts []time.Duration
	for _, question := range c.questions[:5] {
		firsts = append(firsts, runMagpie(c.home, "kb", "search", question).wall)
	}
	c.first = harness.Percentile(firsts, 50)
	return c
}

// ask puts the questions to each engine in turn, twenty at a time, and returns the times after the warm-up.
func (c collection) ask(engines ...searcher) [][]time.Duration {
	times := make([][]time.Duration, len(engines))
	for from := 0; from < len(c.questions); from += 20 {
		for i, search := range engines {
			for _, question := range c.questions[from : from+20] {
				if ids, took := search(question); len(ids) == 0 && i == 0 {
					log.Fatalf("nothing found for %q", question)
				} else if from >= warmUp {
					times[i] = append(times[i], took)
				}
			}
		}
	}
	return times
}

func mebibytes(n float64) string { return fmt.Sprintf("%.0f MiB", n) }

func speed(chunks int) {
	subsection(fmt.Sprintf("Speed at %d chunks", chunks), fmt.Sprintf(`
The chunks are sentences of the two sets with some words made up, 70%% of them Chinese. %d questions are timed after %d
others, and none is asked twice. magpie's times include the MCP round trip; bleve is called as a library. Both return the text.`, measured, warmUp))
	c := newCollection(chunks)
	defer os.RemoveAll(c.home)
	bleve, theirImport := importIntoBleve(c.home, c.corpus)
	defer bleve.Close()
	server := startMagpie(c.home)
	times := c.ask(server.search, bleve.search)
	peak := server.stop()
	harness.Table(
		[]string{"", "magpie", "bleve", "Ratio", "Target"},
		versus("Question, p50", ms, harness.Percentile(times[0], 50), harness.Percentile(times[1], 50), 4),
		versus("Question, p99", ms, harness.Percentile(times[0], 99), harness.Percentile(times[1], 99), 4),
		versus("Import", seconds, c.imported.wall, theirImport.wall, 3),
		versus("Import, processor time", seconds, c.imported.cpu, theirImport.cpu, 3),
		[]string{"First search of a fresh process", seconds(c.first), "", "", harness.Target("0.3 s", c.first < 300*time.Millisecond)},
		[]string{"Peak memory while serving", mebibytes(peak), "", "", harness.Target("150 MiB", peak < 150)},
	)
}

func scale(chunks int) {
	subsection("Ten times as many chunks", "The same, for magpie alone. No figure should grow more than tenfold.")
	rows := [][]string{{""}, {"Import, s"}, {"Import, processor s"}, {"First search, ms"}, {"Question, p50 ms"}, {"Question, p99 ms"}, {"Peak memory while serving, MiB"}}
	var figures [2][]float64
	for i, n := range []int{chunks, 10 * chunks} {
		c := newCollection(n)
		server := startMagpie(c.home)
		times := c.ask(server.search)[0]
		figures[i] = []float64{
			c.imported.wall.Seconds(), c.imported.cpu.Seconds(), 1000 * c.first.Seconds(),
			1000 * harness.Percentile(times, 50).Seconds(), 1000 * harness.Percentile(times, 99).Seconds(), server.stop(),
		}
		rows[0] = append(rows[0], fmt.Sprint(n))
		harness.Check(os.RemoveAll(c.home))
	}
	rows[0] = append(rows[0], "Growth", "Target")
	for i, small := range figures[0] {
		large := figures[1][i]
		rows[i+1] = append(rows[i+1], fmt.Sprintf("%.2f", small), fmt.Sprintf("%.2f", large), fmt.Sprintf("%.1fx", large/small), harness.Target("10x", large <= 10*small))
	}
	harness.Table(rows...)
}
