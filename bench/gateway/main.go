// Command gateway measures what a call through magpie costs, beside other gateways and servers.
package main

import (
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"magpie/bench/internal/harness"
	"magpie/internal/mcpwire"
	"magpie/internal/testenv"
)

const token = "benchmark-token"

// comparison is one row: the same load on magpie and on a peer.
type comparison struct {
	name, peerName string
	magpie, peer   func() harness.Report
	// target is the greatest ratio of CPU that is acceptable, or zero.
	target float64
}

func main() {
	full := flag.Bool("full", false, "three times as many rounds")
	only := flag.String("only", "", "a pattern for the rows to run")
	flag.Parse()
	switch args := flag.Args(); flag.Arg(0) {
	case "plain-gateway":
		servePlainGateway(args[1], args[2:])
	case "plain-server":
		servePlainServer(args[1])
	}

	// Another magpie stands in as the remote upstream, since it speaks every transport.
	remote := magpie(map[string]string{"far": harness.Driver()}).start()
	defer remote.stop()
	at := func(scheme, path string) map[string]string {
		return map[string]string{"up": fmt.Sprintf("%s://%s/%s?token=%s", scheme, remote.address, path, token)}
	}
	local, fifty := map[string]string{"up": harness.Driver()}, map[string]string{}
	for i := range 50 {
		fifty[fmt.Sprint("up", i)] = harness.Driver()
	}
	small, far := []string{"-tool", "up_echo", "-expect", "hello"}, []string{"-tool", "up_far_echo", "-expect", "hello"}
	stateless := append([]string{"-protocol", mcpwire.StatelessRevision}, small...)
	blob, clock := []string{"-args", `{"n":1048576}`, "-expect", "lazy", "-c", "4"}, []string{"-tool", "get_time", "-args", "{}", "-expect", "unix"}
	const sdk = "plain go-sdk gateway"
	rows := [][]string{{"Load", "Peer", "magpie CPU µs", "Peer CPU µs", "Ratio", "Target", "Calls/s, magpie / peer", "Peak MiB, magpie / peer"}}
	for _, c := range []comparison{
		{"Small calls", sdk, magpie(local).load(small...), plainGateway(local).load(small...), 0.45},
		{"1 MiB results, 4 in flight", "supergateway", magpie(local).load(append(blob, "-tool", "up_blob")...), supergateway().load(append(blob, "-tool", "blob", "-warmup", "2s")...), 1.0 / 3},
		{"Built-in get_time", "plain mcp-go server", magpie(nil).load(clock...), plainServer().load(clock...), 0.5},
		{"Small calls, revision 2026-07-28", sdk + ", 2025-11-25", magpie(local).load(stateless...), plainGateway(local).load(small...), 0},
		{"HTTP upstream", sdk, magpie(at("http", "mcp")).load(far...), plainGateway(at("http", "mcp")).load(far...), 0},
		{"SSE upstream", sdk, magpie(at("http", "sse")).load(far...), plainGateway(at("http", "sse")).load(far...), 0},
		{"WebSocket upstream", sdk + ", HTTP upstream", magpie(at("ws", "ws")).load(far...), plainGateway(at("http", "mcp")).load(far...), 0},
		{"500 clients over 50 upstreams", sdk, magpie(fifty).crowd, plainGateway(fifty).crowd, 0},
	} {
		if regexp.MustCompile(*only).MatchString(c.name) {
			rows = append(rows, c.run(*full))
		}
	}
	harness.Section("The gateway", `
Clients call over streamable HTTP on loopback, 16 at a time unless stated, and magpie checks a token and
audits every call. The upstream is `+"`mcpload upstream`"+` over stdio; a remote one is that behind another magpie.
CPU is that of the gateway's or server's own process for one call, as the median of alternating runs of
a second. The Go SDK has no WebSocket client, and its plain handler does not serve both eras.`)
	harness.Table(rows...)
}

func (c comparison) run(full bool) []string {
	rounds := 1
	if c.target > 0 {
		rounds = 3
	}
	if full {
		rounds *= 3
	}
	results := harness.Alternate(rounds, c.magpie, c.peer)
	medians := func(figure func(harness.Report) float64) (ours, theirs float64) {
		return harness.MedianOf(results[0], figure), harness.MedianOf(results[1], figure)
	}
	both := func(ours, theirs float64) string { return fmt.Sprintf("%.0f / %.0f", ours, theirs) }
	ours, theirs := medians(func(r harness.Report) float64 { return r.CPUMicros })
	target := "none"
	if c.target > 0 {
		target = harness.Target(fmt.Sprintf("≤ %.2f", c.target), ours/theirs <= c.target)
	}
	return []string{
		c.name, c.peerName, fmt.Sprintf("%.0f", ours), fmt.Sprintf("%.0f", theirs), fmt.Sprintf("%.2f", ours/theirs), target,
		both(medians(func(r harness.Report) float64 { return r.PerSecond })), both(medians(func(r harness.Report) float64 { return r.PeakRSSMiB })),
	}
}

// program is a server to measure: its command line for a port, and magpie's config.
type program struct {
	command func(port string) []string
	config  string
}

func magpie(upstreams map[string]string) program {
	servers := mcpwire.Object{}
	for name, target := range upstreams {
		if servers[name] = (mcpwire.Object{"url": target}); target == harness.Driver() {
			servers[name] = mcpwire.Object{"command": target, "args": []string{"upstream"}}
		}
	}
	return program{
		command: func(port string) []string { return []string{testenv.Magpie(harness.T), "serve", "--port", port} },
		config:  string(mcpwire.JSON(mcpwire.Object{"server": mcpwire.Object{"auth_token": token}, "mcpServers": servers})),
	}
}

func plainGateway(upstreams map[string]string) program {
	return program{command: func(port string) []string {
		command := []string{harness.Must(os.Executable()), "plain-gateway", "127.0.0.1:" + port}
		for name, target := range upstreams {
			command = append(command, name+"="+target)
		}
		return command
	}}
}

func plainServer() program {
	return program{command: func(port string) []string {
		return []string{harness.Must(os.Executable()), "plain-server", "127.0.0.1:" + port}
	}}
}

func supergateway() program {
	return program{command: func(port string) []string {
		dir := testenv.Program(harness.T, "mcp-node")
		return []string{
			"node", "--require", filepath.Join(dir, "loopback.cjs"), filepath.Join(dir, "node_modules", "supergateway", "dist", "index.js"),
			"--stdio", harness.Driver() + " upstream", "--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none", "--port", port,
		}
	}}
}

type running struct {
	home, address string
	cmd           *exec.Cmd
}

func (p program) start() running {
	port := strconv.Itoa(testenv.FreePort(harness.T))
	command := p.command(port)
	r := running{harness.Home(p.config), "127.0.0.1:" + port, exec.Command(command[0], command[1:]...)}
	r.cmd.Dir, r.cmd.Env = r.home, testenv.Environ(r.home)
	harness.Must(r.cmd.StdinPipe()) // supergateway stops when its input ends
	harness.Check(r.cmd.Start())
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", r.address)
		if err == nil || time.Now().After(deadline) {
			harness.Check(err)
			harness.Check(conn.Close())
			return r
		}
	}
}

func (r running) stop() {
	harness.Check(r.cmd.Process.Signal(syscall.SIGTERM))
	_ = r.cmd.Wait() // the peers die of the signal
	harness.Check(os.RemoveAll(r.home))
}

func (r running) load(args ...string) harness.Report {
	return harness.Load(r.home, slices.Concat([]string{
		"-url", "http://" + r.address + "/mcp", "-bearer", token, "-pid", strconv.Itoa(r.cmd.Process.Pid),
		"-c", "16", "-warmup", "700ms", "-d", "1s", "-timeout", "30s",
	}, args)...)
}

func (p program) load(args ...string) func() harness.Report {
	return func() harness.Report {
		r := p.start()
		defer r.stop()
		return r.load(args...)
	}
}

// crowd has ten clients call each of fifty upstreams. Each driver divides the gateway's whole
// CPU time by its own calls, so the mean of that time is divided by everybody's.
func (p program) crowd() (all harness.Report) {
	r := p.start()
	defer r.stop()
	reports := make([]harness.Report, 50)
	var drivers sync.WaitGroup
	for i := range reports {
		drivers.Go(func() {
			reports[i] = r.load("-tool", fmt.Sprintf("up%d_echo", i), "-c", "10", "-warmup", "1s", "-d", "4s")
		})
	}
	drivers.Wait()
	for _, report := range reports {
		all.Calls += report.Calls
		all.PerSecond += report.PerSecond
		all.CPUMicros += report.CPUMicros * float64(report.Calls) / float64(len(reports))
		all.PeakRSSMiB = max(all.PeakRSSMiB, report.PeakRSSMiB)
	}
	all.CPUMicros /= float64(all.Calls)
	return all
}
