package kbload

import (
	"log"
	"path/filepath"
	"time"

	"magpie/bench/internal/harness"
	"magpie/internal/testenv"
)

// The numbers of questions that are not timed, and that are.
const WarmUp, Measured = 200, 800

// Collection is a home whose knowledge base holds made-up prose.
type Collection struct {
	Home, Corpus string
	Questions    []string
	Imported     Cost
	// First is the time from spawning "magpie kb search" to its exit.
	First time.Duration
}

// NewCollection imports so many chunks. The caller removes its home.
func NewCollection(chunks int) Collection {
	testenv.Magpie(harness.T)
	p, c := newProse(), Collection{Home: harness.Home("")}
	c.Corpus, c.Questions = filepath.Join(c.Home, "corpus.jsonl"), p.questions(WarmUp+Measured)
	p.write(c.Corpus, chunks)
	c.Imported = Run(c.Home, "kb", "import", c.Corpus)
	var firsts []time.Duration
	for _, question := range c.Questions[:5] {
		firsts = append(firsts, Run(c.Home, "kb", "search", question).Wall)
	}
	c.First = harness.Percentile(firsts, 50)
	return c
}

// Ask puts the questions to each engine in turn, twenty at a time, and returns the times after the warm-up.
func (c Collection) Ask(engines ...Searcher) [][]time.Duration {
	times := make([][]time.Duration, len(engines))
	for from := 0; from < len(c.Questions); from += 20 {
		for i, search := range engines {
			for _, question := range c.Questions[from : from+20] {
				if ids, took := search(question); len(ids) == 0 && i == 0 {
					log.Fatalf("nothing found for %q", question)
				} else if from >= WarmUp {
					times[i] = append(times[i], took)
				}
			}
		}
	}
	return times
}
