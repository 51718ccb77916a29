package main

import (
	"fmt"
	"os"
	"time"

	"magpie/bench/internal/harness"
	"magpie/bench/internal/kbload"
)

func speed(chunks int) {
	kbload.Subsection(fmt.Sprintf("Speed at %d chunks", chunks), fmt.Sprintf(`
The chunks are sentences of the two sets with some words made up, 70%% of them Chinese. %d questions are timed after %d
others, and none is asked twice. magpie's times include the MCP round trip; bleve is called as a library. Both return the text.`, kbload.Measured, kbload.WarmUp))
	c := kbload.NewCollection(chunks)
	defer os.RemoveAll(c.Home)
	bleve, theirImport := importIntoBleve(c.Home, c.Corpus)
	defer bleve.Close()
	server := kbload.Start(c.Home)
	times := c.Ask(server.Search, bleve.search)
	peak := server.Stop()
	harness.Table(
		[]string{"", "magpie", "bleve", "Ratio", "Target"},
		kbload.Versus("Question, p50", kbload.Millis, harness.Percentile(times[0], 50), harness.Percentile(times[1], 50), 4),
		kbload.Versus("Question, p99", kbload.Millis, harness.Percentile(times[0], 99), harness.Percentile(times[1], 99), 4),
		kbload.Versus("Import", kbload.Seconds, c.Imported.Wall, theirImport.Wall, 3),
		kbload.Versus("Import, processor time", kbload.Seconds, c.Imported.CPU, theirImport.CPU, 3),
		[]string{"First search of a fresh process", kbload.Seconds(c.First), "", "", harness.Target("0.3 s", c.First < 300*time.Millisecond)},
		[]string{"Peak memory while serving", kbload.Mebibytes(peak), "", "", harness.Target("150 MiB", peak < 150)},
	)
}

func scale(chunks int) {
	kbload.Subsection("Ten times as many chunks", "The same, for magpie alone. No figure should grow more than tenfold.")
	rows := [][]string{{""}, {"Import, s"}, {"Import, processor s"}, {"First search, ms"}, {"Question, p50 ms"}, {"Question, p99 ms"}, {"Peak memory while serving, MiB"}}
	var figures [2][]float64
	for i, n := range []int{chunks, 10 * chunks} {
		c := kbload.NewCollection(n)
		server := kbload.Start(c.Home)
		times := c.Ask(server.Search)[0]
		figures[i] = []float64{
			c.Imported.Wall.Seconds(), c.Imported.CPU.Seconds(), 1000 * c.First.Seconds(),
			1000 * harness.Percentile(times, 50).Seconds(), 1000 * harness.Percentile(times, 99).Seconds(), server.Stop(),
		}
		rows[0] = append(rows[0], fmt.Sprint(n))
		harness.Check(os.RemoveAll(c.Home))
	}
	rows[0] = append(rows[0], "Growth", "Target")
	for i, small := range figures[0] {
		large := figures[1][i]
		rows[i+1] = append(rows[i+1], fmt.Sprintf("%.2f", small), fmt.Sprintf("%.2f", large), fmt.Sprintf("%.1fx", large/small), harness.Target("10x", large <= 10*small))
	}
	harness.Table(rows...)
}
