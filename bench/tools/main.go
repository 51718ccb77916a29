// Command tools times every built-in tool through each way in, and every command that finishes
// by itself, on inputs of three sizes. It needs Linux.
package main

import (
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"magpie/bench/internal/harness"
	"magpie/internal/testenv"
)

var (
	full    = flag.Bool("full", false, "take the median of 15 calls, not of up to 3")
	byCPU   = flag.Bool("cpu", false, "show magpie's processor time, which a busy machine disturbs less")
	only    = flag.String("only", "", "run only the tools and commands that match this regular expression")
	through = flag.String("ways", "", "use only the ways in that match this regular expression")
	sizes   = flag.Int("sizes", len(scales), "run only so many sizes, from the smallest")
	binary  = flag.String("magpie", "", "time this binary instead of building one")
)

// scales multiply the size of every input: small, large, and ten times the large.
var scales = [...]int{1, 100, 1000}

// times has a figure for each scale that was run.
type times []time.Duration

func main() {
	flag.Parse()
	if *binary == "" {
		*binary = testenv.Magpie(harness.T)
	}
	*binary = harness.Must(filepath.Abs(*binary))
	wanted, wantedWay := regexp.MustCompile(*only), regexp.MustCompile(*through)
	ways := slices.DeleteFunc(waysIn(), func(w way) bool { return !wantedWay.MatchString(w.name) })
	results := map[[2]string]times{} // by row and column
	var tools, commands []row
	for _, scale := range scales[:*sizes] {
		w := newWorld(scale)
		toolCases, commandCases := w.toolCases(), w.commandCases()
		w.requireCovered(toolCases, commandCases)
		tools, commands = nil, nil
		note := func(r row, column string, run func() sample) {
			if key := [2]string{r.name, column}; wanted.MatchString(r.name) && (r.large != "" || scale == scales[0]) {
				results[key] = append(results[key], median(run, column != viaCLI))
			}
		}
		for _, way := range ways {
			door := way.open(w)
			for _, c := range toolCases {
				if way.offers(c.name) {
					note(c.row, way.name, func() sample { return c.run(door) })
				}
			}
			door.close()
		}
		for _, c := range toolCases {
			tools = append(tools, c.row)
		}
		for _, c := range commandCases {
			commands = append(commands, c.row)
			if wantedWay.MatchString(viaCLI) {
				note(c.row, viaCLI, func() sample { return c.run(w) })
			}
		}
		if w.close(); failures > 0 {
			log.Fatalf("%d failures at scale %d", failures, scale)
		}
	}

	harness.Section("Every tool and command", fmt.Sprintf(`
Milliseconds of %s time for one call, as the median of up to %d after one to warm up, on a small input / a large
one / one ten times the large. The small input is a hundredth of the large, or one item. Each answer is checked. Inputs
come from a seeded generator. Every outside service is a fake on loopback, whose own work is part of elapsed time.
Growth is the last figure over the middle one in the first column, so 10× is linear.

A CLI call starts a process, and has no warm-up. A QQ call runs from the owner's message until NapCat gets the answer,
in a fresh conversation with the built-in assistant and a scripted model, with qq.pace at 0 and every tool approved.
A dash marks a tool that is not offered that way.`, map[bool]string{false: "elapsed", true: "processor"}[*byCPU], rounds()))
	var columns []string
	for _, way := range ways {
		columns = append(columns, way.name)
	}
	table("Tool", tools, columns, results)
	table("Command", commands, []string{viaCLI}, results)
	fmt.Printf("Not timed, since they do not finish by themselves or would change this machine: %s.\n\n", strings.Join(untimedCommands(), ", "))
}

// row is a tool or a command. Large describes its large input, and is empty where size means nothing.
type row struct{ name, large string }

// sample is one call.
type sample struct {
	answer    string
	wall, cpu time.Duration
}

// failures counts the wrong answers. A run goes on to find them all, and then prints no figures.
var failures int

func fail(format string, values ...any) {
	failures++
	log.Printf(format, values...)
}

// expecting fails unless the answer holds want.
func (s sample) expecting(name, want string) sample {
	if !strings.Contains(s.answer, want) {
		fail("%s: the answer lacks %q: %.500s", name, want, s.answer)
	}
	return s
}

// patience is the time after which a default run starts no more calls of one case.
const patience = 50 * time.Millisecond

func rounds() int {
	if *full {
		return 15
	}
	return 3
}

func median(run func() sample, warmUp bool) time.Duration {
	before := failures
	if warmUp {
		run()
	}
	var figures []time.Duration
	for start := time.Now(); len(figures) == 0 || len(figures) < rounds() && failures == before && (*full || time.Since(start) < patience); {
		if s := run(); *byCPU {
			figures = append(figures, s.cpu)
		} else {
			figures = append(figures, s.wall)
		}
	}
	return harness.Percentile(figures, 50)
}

func table(kind string, rows []row, columns []string, results map[[2]string]times) {
	lines := [][]string{slices.Concat([]string{kind, "Large input"}, columns, []string{"Growth"})}
	for _, r := range rows {
		line, growth, ran := []string{"`" + r.name + "`", r.large}, "", false
		for _, column := range columns {
			t := results[[2]string{r.name, column}]
			if growth == "" && len(t) == len(scales) {
				growth = fmt.Sprintf("%.1f×", float64(t[2])/float64(t[1]))
			}
			line, ran = append(line, t.String()), ran || t != nil
		}
		if ran {
			lines = append(lines, append(line, growth))
		}
	}
	if len(lines) > 1 {
		harness.Table(lines...)
	}
}

func (t times) String() string {
	if t == nil {
		return "–"
	}
	cells := make([]string, len(t))
	for i, d := range t {
		format := "%.0f"
		if d < time.Millisecond {
			format = "%.2f"
		} else if d < 10*time.Millisecond {
			format = "%.1f"
		}
		cells[i] = fmt.Sprintf(format, d.Seconds()*1000)
	}
	return strings.Join(cells, " / ")
}
