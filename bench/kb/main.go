// Command kb measures the knowledge base: how well it ranks, how fast it is beside bleve,
// and how fast its vector search is beside a plain scan.
package main

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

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

func subsection(title, method string) {
	fmt.Printf("### %s\n\n%s\n\n", title, strings.TrimSpace(method))
}

func ms(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func timed(fn func()) time.Duration {
	start := time.Now()
	fn()
	return time.Since(start)
}

// versus is a row that compares two times. A target of zero is none.
func versus(what string, show func(time.Duration) string, ours, theirs time.Duration, target float64) []string {
	ratio, verdict := theirs.Seconds()/ours.Seconds(), ""
	if target > 0 {
		verdict = harness.Target(fmt.Sprintf("%gx", target), ratio >= target)
	}
	return []string{what, show(ours), show(theirs), fmt.Sprintf("%.1fx", ratio), verdict}
}
