// Command kb measures the knowledge base: how well it ranks, how fast it is beside bleve,
// and how fast its vector search is beside a plain scan.
package main

import (
	"flag"
	"slices"
	"strings"

	"magpie/bench/internal/harness"
)

func main() {
	full := flag.Bool("full", false, "also run a real embedding model and a million chunks, which takes many minutes")
	chunks := flag.Int("chunks", 100_000, "the size of the collection for the speed and vector parts")
	only := flag.String("only", "", "run only these parts, of quality, speed, vectors, hybrid and scale")
	flag.Parse()
	harness.Section("Knowledge base", "Every search of magpie's is a `kb_search` call to `magpie stdio`, with default settings and `top_k` 10.")
	for _, part := range []struct {
		name string
		slow bool
		run  func()
	}{
		{"quality", false, quality},
		{"hybrid", true, hybrid},
		{"speed", false, func() { speed(*chunks) }},
		{"scale", true, func() { scale(*chunks) }},
		{"vectors", false, func() { vectors(*chunks) }},
	} {
		if *only == "" && (*full || !part.slow) || slices.Contains(strings.Split(*only, ","), part.name) {
			part.run()
		}
	}
}
