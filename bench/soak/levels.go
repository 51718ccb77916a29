package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"magpie/bench/internal/harness"
)

type sample struct{ residentMiB, heapMiB, goroutines, descriptors, children float64 }

func (w *world) sample() sample {
	request := harness.Must(http.NewRequest(http.MethodGet, w.url+"/metrics", nil))
	request.Header.Set("Authorization", "Bearer "+token)
	response := harness.Must(http.DefaultClient.Do(request)) //nolint:bodyclose // below
	defer response.Body.Close()
	page := string(harness.Must(io.ReadAll(response.Body)))
	metric := func(name string) float64 {
		_, rest, _ := strings.Cut(page, "\n"+name+" ")
		value, _, _ := strings.Cut(rest, "\n")
		return harness.Must(strconv.ParseFloat(value, 64))
	}
	pid := w.magpie.Process.Pid
	descriptors := harness.Must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)))
	return sample{
		metric("process_resident_memory_bytes") / (1 << 20), metric("go_memstats_next_gc_bytes") / (1 << 20),
		metric("go_goroutines"), float64(len(descriptors)), float64(len(children(pid))),
	}
}

// children includes those that have ended and not been waited for.
func children(parent int) (pids []int) {
	for _, path := range harness.Must(filepath.Glob("/proc/[0-9]*/stat")) {
		stat, _ := os.ReadFile(path) // the process may have gone
		afterName := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(afterName) > 1 && afterName[1] == strconv.Itoa(parent) {
			pids = append(pids, harness.Must(strconv.Atoi(filepath.Base(filepath.Dir(path)))))
		}
	}
	return pids
}

// reportLevels compares the last third of the run with the one before; the first fills caches.
// In a full run each fault comes 20 times or more in a third, so a leak of one apiece is past the slack.
func reportLevels(samples []sample) (level bool) {
	level = true
	rows := [][]string{{"Median of", "First third", "Second", "Last", "Highest", "Last over second"}}
	n := len(samples)
	for _, gauge := range []struct {
		name  string
		read  func(sample) float64
		slack float64
	}{
		{"Resident memory, MiB", func(s sample) float64 { return s.residentMiB }, 5},
		{"Go heap at a collection, MiB", func(s sample) float64 { return s.heapMiB }, 5},
		{"Goroutines", func(s sample) float64 { return s.goroutines }, 5},
		{"Open descriptors", func(s sample) float64 { return s.descriptors }, 5},
		{"Child processes", func(s sample) float64 { return s.children }, 0},
	} {
		values := make([]float64, n)
		for i, s := range samples {
			values[i] = gauge.read(s)
		}
		third := func(i int) float64 { return harness.Percentile(values[i*n/3:(i+1)*n/3], 50) }
		met := third(2) <= third(1)+gauge.slack
		row := []string{gauge.name}
		for _, figure := range []float64{third(0), third(1), third(2), slices.Max(values)} {
			row = append(row, fmt.Sprintf("%.0f", figure))
		}
		rows, level = append(rows, append(row, harness.Target(fmt.Sprintf("at most +%g", gauge.slack), met))), level && met
	}
	harness.Table(rows...)
	return level
}
