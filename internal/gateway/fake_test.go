package gateway_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"magpie/internal/mcpwire"
)

// The test binary doubles as a stdio upstream, which FAKE and its other variables steer.
func TestMain(m *testing.M) {
	switch os.Getenv("FAKE") {
	case "":
		os.Exit(m.Run())
	case "keyless":
		fmt.Fprintln(os.Stderr, "Error: API key hunter2-secret was refused")
		os.Exit(3)
	case "mute":
		time.Sleep(time.Minute)
	case "wrapper": // like npx: runs the server, and passes on no signal
		server := exec.Command(os.Args[0])
		server.Env, server.Stdin, server.Stdout = append(os.Environ(), "FAKE=stubborn"), os.Stdin, os.Stdout
		_ = server.Run()
	case "stubborn":
		serveFake()
		time.Sleep(time.Minute)
	default:
		serveFake()
	}
}

const fakeTools = `[{"name":"say","inputSchema":{"type":"object","properties":{}}},` +
	`{"name":"echo","description":"Returns the request.","inputSchema":{"type":"object","properties":{}},"annotations":{"readOnlyHint":true},"x-vendor":1},` +
	`{"name":"heard","inputSchema":{"type":"object","properties":{}}}]`

// serveFake speaks raw lines. Its tool say prints the lines in its argument, whatever they are;
// heard returns all that it has been sent; and any other tool returns its own request.
func serveFake() {
	var heard []string
	lists := map[string]string{"tools/list": cmp.Or(os.Getenv("TOOLS"), fakeTools)}
	read, initialized, asker := mcpwire.Lines(os.Stdin, 1<<30), false, ""
	for line, err := read(); err == nil; line, err = read() {
		heard = append(heard, string(line))
		m, _ := mcpwire.Parse(line)
		respond := func(id, result string) { fmt.Printf(`{"result":%s,"jsonrpc":"2.0","id":%s}`+"\n", result, id) }
		text := func(text string) string {
			return `{"content":[{"type":"text","text":` + string(mcpwire.Quote(text)) + `}]}`
		}
		id, name := string(m.ID), mcpwire.Text(mcpwire.Get(m.Params, "name"))
		switch {
		case m.Method == "" && asker != "":
			respond(asker, text(string(line)))
			asker = ""
		case !m.IsRequest():
		case m.Method == "initialize" && initialized, m.Method == "server/discover":
			os.Exit(1)
		case m.Method == "initialize" && !strings.Contains(string(m.Params), os.Getenv("ONLY")):
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"Unsupported protocol version","data":{"supported":[%q]}}}`+"\n", id, os.Getenv("ONLY"))
		case m.Method == "initialize":
			initialized = true
			fmt.Println("Starting the server...")
			respond(id, `{"protocolVersion":"2024-11-05","capabilities":{"tools":{}}}`)
		case m.Method == "tools/list":
			pages := strings.Split(lists[m.Method], "|")
			page, _ := strconv.Atoi(mcpwire.Text(mcpwire.Get(m.Params, "cursor")))
			// The last page leads to itself, as those of careless servers do.
			respond(id, fmt.Sprintf(`{"tools":%s,"nextCursor":"%d"}`, pages[page], min(page+1, len(pages)-1)))
		case name == "heard":
			respond(id, text(fmt.Sprintf("pid %d\n%s", os.Getpid(), strings.Join(heard, "\n"))))
		case name == "say":
			token := string(mcpwire.Get(m.Params, "_meta", "progressToken"))
			for _, item := range mcpwire.Unbatch(mcpwire.Get(m.Params, "arguments", "lines")) {
				line := strings.NewReplacer("$ID", id, "$TOKEN", token, "$MIB", strings.Repeat("x", 1<<20), "$GBK", "\xc4\xe3\xba\xc3").Replace(mcpwire.Text(item))
				switch command, rest, _ := strings.Cut(line, " "); command {
				case "EXIT":
					fmt.Fprintln(os.Stderr, "out of memory")
					os.Exit(9)
				case "FREEZE":
					time.Sleep(time.Minute)
				case "AWAIT": // answer with the next response
					asker = id
				case "TOOLS":
					lists["tools/list"] = rest
				case "FLOOD":
					fmt.Print(strings.Repeat(rest+"\n", 30_000))
				default:
					fmt.Println(line)
				}
			}
		default:
			respond(id, `{"content":[],"request":`+cmp.Or(string(m.Params), "null")+`}`)
		}
	}
}
