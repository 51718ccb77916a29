// Command startup times magpie from spawn to its first tool list, and weighs it at rest.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"magpie/bench/internal/harness"
	"magpie/internal/testenv"
)

func main() {
	home := harness.Home("")
	defer os.RemoveAll(home)
	magpie := testenv.Magpie(harness.T)
	peer := filepath.Join(testenv.Program(harness.T, "mcp-node"), "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js")
	spawn := func(tool string, command ...string) func() harness.Report {
		return func() harness.Report {
			return harness.Load(home, append([]string{"-c", "1", "-warmup", "0s", "-d", "50ms", "-tool", tool, "-args", "{}", "--"}, command...)...)
		}
	}
	runs := harness.Alternate(15, spawn("fs_list", magpie, "stdio"), spawn("list_allowed_directories", "node", peer, home))
	row := func(name string, figure func(harness.Report) float64, target float64) []string {
		ours, theirs := harness.MedianOf(runs[0], figure), harness.MedianOf(runs[1], figure)
		return []string{name, fmt.Sprintf("%.1f", ours), fmt.Sprintf("%.1f", theirs), fmt.Sprintf("%.1fx", theirs/ours),
			harness.Target(fmt.Sprintf("%gx", target), theirs/ours >= target)}
	}
	harness.Section("Start-up", fmt.Sprintf(`
`+"`make bench B=startup`"+`. mcpload spawns each server over stdio, 15 times in turn; medians. magpie has its default
settings and every feature linked (a binary of %.0f MB). The peer is npm's @modelcontextprotocol/server-filesystem.
Memory is the resident set, most of which is the binary's own shared pages.`,
		float64(harness.Must(os.Stat(magpie)).Size())/1e6))
	harness.Table(
		[]string{"", "magpie", "server-filesystem", "Ratio", "Target"},
		row("Spawn to the first `tools/list`, ms", func(r harness.Report) float64 { return r.StartupMS }, 8),
		row("Idle memory, MiB", func(r harness.Report) float64 { return r.IdleRSSMiB }, 2),
	)
}
