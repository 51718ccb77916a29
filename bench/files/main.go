// Command files measures fs_search beside ripgrep, and fs_read and fs_list beside npm's
// @modelcontextprotocol/server-filesystem.
package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"magpie/bench/internal/harness"
	"magpie/internal/testenv"
)

type args = map[string]any

var (
	full = flag.Bool("full", false, "take the median of three rounds, not one")
	only = flag.String("only", "", "run only the cases whose name contains this")
)

func main() {
	flag.Parse()
	source := filepath.Join(strings.TrimSpace(string(harness.Must(exec.Command("go", "env", "GOROOT").Output()))), "src")
	harness.Section("Files", `
Each tool is called over stdio by one client, one call at a time, and the median latency is given.
CPU is the processor time of one call or run.

fs_search goes over the source of Go's standard library in the page cache, as does a run of
ripgrep with --no-ignore. Both skip hidden and binary files, and must find the same number of lines.`)
	searching(source)
	fmt.Print(`fs_read and fs_list run beside npm's server-filesystem. Its list_directory gives only names, and
list_directory_with_sizes is the like of fs_list, which returns 200 entries a call unless asked for more.
Unlike the peer, fs_read checks the encoding and counts the lines of the whole file. It remembers both for a
file that is no longer changing; the rows marked "fresh" show it without that, as on a first read. The first lines of
a file over 8 MiB come without that pass, and so without total_lines.

`)
	readingAndListing(source)
}

func rounds() int {
	if *full {
		return 3
	}
	return 1
}

func magpieHome(root string) string {
	return harness.Home(fmt.Sprintf("services: {files: {root: %q}}", root))
}

func load(home, warmup, duration, tool string, a args, expect string, server ...string) func() harness.Report {
	return func() harness.Report {
		flags := []string{"-warmup", warmup, "-d", duration, "-tool", tool, "-args", encode(a), "-expect", expect, "--"}
		return harness.Load(home, append(flags, server...)...)
	}
}

func encode(a args) string { return string(harness.Must(json.Marshal(a))) }

// figures is the median latency and processor time, in milliseconds.
func figures(reports []harness.Report) (latency, cpu float64) {
	return harness.MedianOf(reports, func(r harness.Report) float64 { return r.P50Micros / 1000 }),
		harness.MedianOf(reports, func(r harness.Report) float64 { return r.CPUMicros / 1000 })
}

func cell(reports []harness.Report) string {
	latency, cpu := figures(reports)
	return fmt.Sprintf("%.3g (%.3g)", latency, cpu)
}

func ratio(a, b []harness.Report) float64 {
	over, _ := figures(a)
	under, _ := figures(b)
	return over / under
}

func searching(source string) {
	home := magpieHome(source)
	defer os.RemoveAll(home)
	rg := filepath.Join(testenv.Program(harness.T, "ripgrep"), "bin", "rg")
	rows := [][]string{{"Search", "Lines", "magpie, ms (CPU)", "ripgrep, ms (CPU)", "Time against ripgrep", "Target"}}
	for _, c := range []struct {
		name, query          string
		regex, caseSensitive bool
	}{
		{"literal", "ErrUnexpectedEOF", false, true},
		{"literal of common letters", "sentinel", false, true},
		{"literal, any case", "deadline exceeded", false, false},
		{"Chinese literal", "世界", false, false},
		{"regex", `func \w+Handler\(`, true, true},
		{"regex, any case", `^type \w*cache\w* struct`, true, false},
		{"regex, alternatives", `(quicksort|heapsort|mergesort)\w*\(`, true, false},
	} {
		if !strings.Contains(c.name, *only) {
			continue
		}
		flags := []string{"--no-config", "--no-ignore", "--line-number", "--regexp", c.query, source}
		if !c.regex {
			flags = append(flags, "--fixed-strings")
		}
		if !c.caseSensitive {
			flags = append(flags, "--ignore-case")
		}
		lines := bytes.Count(harness.Must(exec.Command(rg, flags...).Output()), []byte("\n"))
		if lines > 500 {
			log.Fatalf("%s has too many matches for fs_search to go through all files", c.query)
		}
		a := args{"query": c.query, "use_regex": c.regex, "case_sensitive": c.caseSensitive, "max_results": 500}
		results := harness.Alternate(rounds(),
			load(home, "200ms", "2s", "fs_search", a, fmt.Sprintf(`\"count\":%d,\"truncated\":false`, lines), testenv.Magpie(harness.T), "stdio"),
			func() harness.Report { return timeRuns(rg, flags) })
		times := ratio(results[0], results[1])
		rows = append(rows, []string{
			fmt.Sprintf("%s: `%s`", c.name, strings.ReplaceAll(c.query, "|", `\|`)), fmt.Sprint(lines), cell(results[0]), cell(results[1]),
			fmt.Sprintf("%.2f×", times), harness.Target("at most 1.5×", times <= 1.5),
		})
	}
	harness.Table(rows...)
}

func timeRuns(program string, flags []string) harness.Report {
	var wall, cpu []time.Duration
	for range 9 {
		cmd, start := exec.Command(program, flags...), time.Now()
		harness.Must(cmd.Output())
		wall, cpu = append(wall, time.Since(start)), append(cpu, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	}
	return harness.Report{
		P50Micros: float64(harness.Percentile(wall, 50).Microseconds()), CPUMicros: float64(harness.Percentile(cpu, 50).Microseconds()),
	}
}

func readingAndListing(source string) {
	dir := harness.Must(os.MkdirTemp("", "magpie-bench-"))
	defer os.RemoveAll(dir)
	makeFiles(dir, source)
	home := magpieHome(dir)
	defer os.RemoveAll(home)
	peer := filepath.Join(testenv.Program(harness.T, "mcp-node"), "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js")
	rows := [][]string{{"Call", "magpie, ms (CPU)", "server-filesystem, ms (CPU)", "Times faster", "Target"}}
	for _, c := range []struct {
		name, path, peerTool string
		ours, theirs         args
	}{
		{"read 1 KB", "small.go", "read_text_file", args{}, args{}},
		{"read 1 MB of code, fresh", "fresh.go", "read_text_file", args{}, args{}},
		{"read 1 MB of Chinese, fresh", "fresh.txt", "read_text_file", args{}, args{}},
		{"read 20 lines of 50 MB", "old.log", "read_text_file", args{"end_line": 20}, args{"head": 20}},
		{"read 20 lines of 50 MB, fresh", "fresh.log", "read_text_file", args{"end_line": 20}, args{"head": 20}},
		{"list 20 files", "20", "list_directory_with_sizes", args{}, args{}},
		{"list 20 files, beside names only", "20", "list_directory", args{}, args{}},
		{"list 1,000 files in full", "1000", "list_directory_with_sizes", args{"max_results": 1000}, args{}},
		{"list 10,000 files, beside names only", "10000", "list_directory", args{}, args{}},
	} {
		if !strings.Contains(c.name, *only) {
			continue
		}
		c.ours["path"], c.theirs["path"] = c.path, filepath.Join(dir, c.path)
		tool, expect := "fs_read", "Copyright"
		if strings.HasPrefix(c.name, "list") {
			tool, expect = "fs_list", "00019.txt"
		}
		results := harness.Alternate(rounds(),
			load(home, "200ms", "1s", tool, c.ours, expect, testenv.Magpie(harness.T), "stdio"),
			load(home, "2s", "1s", c.peerTool, c.theirs, expect, "node", peer, dir))
		times := ratio(results[1], results[0])
		rows = append(rows, []string{c.name, cell(results[0]), cell(results[1]), fmt.Sprintf("%.3g×", times), harness.Target("2×", times >= 2)})
	}
	harness.Table(rows...)
}

func makeFiles(dir, source string) {
	code := harness.Must(os.ReadFile(filepath.Join(source, "net/http/server.go")))
	write := func(name string, content []byte, age time.Duration) {
		path := filepath.Join(dir, name)
		harness.Check(os.MkdirAll(filepath.Dir(path), 0o755))
		harness.Check(os.WriteFile(path, content, 0o644))
		harness.Check(os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
	}
	repeat := func(content []byte, size int) []byte { return bytes.Repeat(content, size/len(content)) }
	const fresh, old = -time.Hour, time.Hour // a time in the future keeps a file fresh for the whole run
	write("small.go", code[:1000], old)
	write("fresh.go", repeat(code, 1<<20), fresh)
	write("fresh.txt", repeat([]byte("Copyright 喜鹊是一种常见的鸟，喜欢在高大的树上筑巢，叫声响亮。\n"), 1<<20), fresh)
	write("old.log", repeat(code, 50e6), old)
	write("fresh.log", repeat(code, 50e6), fresh)
	for _, count := range []int{20, 1000, 10000} {
		for i := range count {
			write(fmt.Sprintf("%d/report-%05d.txt", count, i), nil, old)
		}
	}
}
