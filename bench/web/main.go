// Command web times web_fetch beside mcp-server-fetch on the public sample pages.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"magpie/bench/internal/harness"
	"magpie/internal/testenv"
	"magpie/internal/tool"
)

// reader is a running server that reads pages.
type reader struct {
	session *mcp.ClientSession
	tool    string
	limit   map[string]any
}

type reading struct {
	millis float64
	text   string
}

func start(cmd *exec.Cmd, env []string, toolName string, limit map[string]any) reader {
	cmd.Env = env
	client := mcp.NewClient(&mcp.Implementation{Name: "bench", Version: "1"}, nil)
	return reader{harness.Must(client.Connect(context.Background(), &mcp.CommandTransport{Command: cmd}, nil)), toolName, limit}
}

func (r reader) read(address string) reading {
	r.limit["url"] = address
	began := time.Now()
	result := harness.Must(r.session.CallTool(context.Background(), &mcp.CallToolParams{Name: r.tool, Arguments: r.limit}))
	took := time.Since(began)
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError {
		log.Fatalf("%s %s: %s", r.tool, address, text)
	}
	var ours struct {
		Text string `json:"text"`
	}
	if tool.Unmarshal([]byte(text), &ours) == nil {
		text = ours.Text
	}
	return reading{took.Seconds() * 1000, text}
}

func median(readings []reading) float64 {
	return harness.MedianOf(readings, func(r reading) float64 { return r.millis })
}

// kept lists the strings that a text has, once Markdown's marks and white space are set aside.
func kept(text string, wanted []string) []string {
	marks := regexp.MustCompile(`\]\((?:[^()]|\([^()]*\))*\)|[\s\[\]*_\\]`)
	text = marks.ReplaceAllString(text, "")
	return slices.DeleteFunc(slices.Clone(wanted), func(s string) bool { return !strings.Contains(text, marks.ReplaceAllString(s, "")) })
}

// grown repeats the body of a page until it has the given size.
func grown(page []byte, size int) []byte {
	_, body, _ := strings.Cut(string(page), "</head>")
	return []byte(strings.ToValidUTF8(strings.Repeat(body, size/len(body)+1)[:size], ""))
}

func main() {
	full := flag.Bool("full", false, "call the peer three times for each page, not once")
	flag.Parse()
	pages := map[string][]byte{}
	for _, page := range testenv.Pages() {
		pages[page.Name] = harness.Must(os.ReadFile(testenv.Sample(harness.T, "samples/html/"+page.Name)))
	}
	seeds := []string{"wikipedia-en.html", "v8-blog.html", "stackoverflow.html", "csdn-article.html"}
	for _, name := range seeds {
		pages["small-"+name], pages["large-"+name] = grown(pages[name], 500_000), grown(pages[name], 5_000_000)
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Content-Length", fmt.Sprint(len(pages[r.URL.Path[1:]])))
		_, _ = w.Write(pages[r.URL.Path[1:]])
	}))
	defer site.Close()

	home := harness.Home("security: {allow_private_networks: true}")
	defer os.RemoveAll(home)
	magpie := start(exec.Command(testenv.Magpie(harness.T), "stdio"), testenv.Environ(home), "web_fetch", map[string]any{"max_chars": 50_000})
	dir := testenv.Program(harness.T, "mcp-server-fetch")
	peer := func(path string) reader {
		cmd := exec.Command(filepath.Join(dir, "bin", "mcp-server-fetch"), "--ignore-robots-txt", "--allow-private-ips")
		return start(cmd, testenv.Environ(home, "PATH="+path), "fetch", map[string]any{"max_length": 999_999})
	}
	python, node := peer(home), peer(os.Getenv("PATH"))
	for _, r := range []reader{magpie, python, node} {
		defer r.session.Close()
		r.read(site.URL + "/code-blog.html")
	}

	rounds := 1
	if *full {
		rounds = 3
	}
	harness.Section("Reading web pages", fmt.Sprintf(`
`+"`web_fetch`"+` and mcp-server-fetch 2026.10.24 read each public sample page from a loopback server, over stdio, after one
warm-up call. The peer runs in both its modes, with and without Node.js, and skips robots.txt; the ratio is to the faster
mode. Times are medians of %d calls for magpie and %d for the peer. "Kept" counts the strings that the page's text must contain.`, 5*rounds, rounds))
	compare(site.URL, pages, rounds, magpie, python, node)
	scale(site.URL, seeds, magpie)
}

func compare(site string, pages map[string][]byte, rounds int, magpie, python, node reader) {
	rows := [][]string{{"Page", "KB", "magpie, ms", "Peer in Python, ms", "Peer with Node.js, ms", "Kept: magpie / Python / Node.js", "Ratio", "Target"}}
	for _, page := range testenv.Pages() {
		address := site + "/" + page.Name
		once := func(r reader) func() reading { return func() reading { return r.read(address) } }
		runs := harness.Alternate(rounds, once(python), once(node), once(magpie), once(magpie), once(magpie), once(magpie), once(magpie))
		ours := slices.Concat(runs[2:]...)
		ratio := min(median(runs[0]), median(runs[1])) / median(ours)
		ourKept, pythonKept, nodeKept := kept(ours[0].text, page.Has), kept(runs[0][0].text, page.Has), kept(runs[1][0].text, page.Has)
		lost := slices.ContainsFunc(slices.Concat(pythonKept, nodeKept), func(s string) bool { return !slices.Contains(ourKept, s) })
		rows = append(rows, []string{
			page.Name, fmt.Sprintf("%.1f", float64(len(pages[page.Name]))/1000),
			fmt.Sprintf("%.1f", median(ours)), fmt.Sprintf("%.0f", median(runs[0])), fmt.Sprintf("%.0f", median(runs[1])),
			fmt.Sprintf("%d / %d / %d of %d", len(ourKept), len(pythonKept), len(nodeKept), len(page.Has)),
			fmt.Sprintf("%.0f×", ratio), harness.Target("5×, none lost", ratio >= 5 && !lost),
		})
	}
	harness.Table(rows...)
}

func scale(site string, seeds []string, magpie reader) {
	fmt.Print("Growth with size, as medians of 7 calls. A page too large to weigh for its main text is read whole, without its menus.\n\n")
	rows := [][]string{{"Page, repeated to size", "500 KB, ms", "5 MB, ms", "Ratio", "Target"}}
	for _, name := range seeds {
		runs := harness.Alternate(7,
			func() reading { return magpie.read(site + "/small-" + name) },
			func() reading { return magpie.read(site + "/large-" + name) })
		small, large := median(runs[0]), median(runs[1])
		rows = append(rows, []string{
			name, fmt.Sprintf("%.1f", small), fmt.Sprintf("%.1f", large), fmt.Sprintf("%.1f×", large/small), harness.Target("at most 10×", large <= 10*small),
		})
	}
	harness.Table(rows...)
}
