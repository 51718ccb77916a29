// Package harness is what the benchmark programs share: running the load driver, timing
// child processes, and printing a section of docs/performance.md.
package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"magpie/internal/testenv"
)

// T stands in for a test in calls to testenv.
var T = testenv.Main

// Check ends the program if err is not nil.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Must returns value, or ends the program.
func Must[V any](value V, err error) V {
	Check(err)
	return value
}

// Home makes a folder for one magpie, with the given config.yaml. The caller removes it.
func Home(config string) string {
	home := Must(os.MkdirTemp("", "magpie-bench-"))
	Check(os.WriteFile(filepath.Join(home, "config.yaml"), []byte(config), 0o600))
	return home
}

// Driver is the path of mcpload, built once.
var Driver = sync.OnceValue(func() string {
	root := testenv.Root(T)
	path := filepath.Join(root, "bin", "mcpload")
	if out, err := exec.Command("go", "build", "-C", filepath.Join(root, "bench"), "-o", path, "./mcpload").CombinedOutput(); err != nil {
		log.Fatalf("build mcpload: %v\n%s", err, out)
	}
	return path
})

// Report is one run of mcpload. Its README explains the fields.
type Report struct {
	Calls      int     `json:"calls"`
	PerSecond  float64 `json:"calls_per_s"`
	P50Micros  float64 `json:"p50_us"`
	P99Micros  float64 `json:"p99_us"`
	CPUMicros  float64 `json:"cpu_us_per_call"`
	StartupMS  float64 `json:"startup_ms"`
	IdleRSSMiB float64 `json:"idle_rss_mb"`
	PeakRSSMiB float64 `json:"peak_rss_mb"`
}

// Load runs mcpload with args in a clean environment with the given home.
// A run in which any call failed ends the program.
func Load(home string, args ...string) Report {
	cmd := exec.Command(Driver(), args...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = testenv.Environ(home), &stderr
	out, err := cmd.Output()
	if err != nil {
		log.Fatalf("%.300s: %v\n%s%s", cmd, err, out, &stderr)
	}
	var report Report
	Check(json.Unmarshal(out, &report))
	return report
}

// Alternate runs each function in turn, rounds times, so that all meet the same machine.
// It returns the results of each.
func Alternate[R any](rounds int, runs ...func() R) [][]R {
	results := make([][]R, len(runs))
	for range rounds {
		for i, run := range runs {
			results[i] = append(results[i], run())
		}
	}
	return results
}

// MedianOf is the median of one figure over several results.
func MedianOf[R any](results []R, figure func(R) float64) float64 {
	values := make([]float64, len(results))
	for i, result := range results {
		values[i] = figure(result)
	}
	return Percentile(values, 50)
}

// Percentile returns the value below which p percent of values lie.
func Percentile[V ~int64 | ~float64](values []V, p float64) V {
	return slices.Sorted(slices.Values(values))[min(int(p/100*float64(len(values))), len(values)-1)]
}

// CPU is the processor time that this process has used so far.
func CPU() time.Duration {
	var usage syscall.Rusage
	Check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// Section prints a title and the method.
func Section(title, method string) { fmt.Printf("## %s\n\n%s\n\n", title, strings.TrimSpace(method)) }

// Table prints a Markdown table whose first row is the header.
func Table(rows ...[]string) {
	for i, row := range rows {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Printf("|%s\n", strings.Repeat("---|", len(row)))
		}
	}
	fmt.Println()
}

// Target words a target and whether it was met.
func Target(target string, met bool) string {
	if met {
		return target + ": met"
	}
	return target + ": **missed**"
}
