package main

import (
	"bufio"
	"bytes"
	"fmt"
	"html"
	"io"
	"log"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"magpie/bench/internal/harness"
	"magpie/internal/llm"
	"magpie/internal/llm/llmtest"
	"magpie/internal/onebot/onebottest"
	"magpie/internal/tool"
)

const (
	viaCLI = "CLI"
	// The last revision of MCP with a handshake, and the first without.
	sessionful, stateless = "2025-11-25", "2026-07-28"
)

// way is a way in. It offers the tools that fit its patterns.
type way struct {
	name  string
	tools []string
	open  func(*world) door
}

func (w way) offers(name string) bool { return tool.Match(w.tools, name) }

// door is an open way. An error from a tool fails the run.
type door struct {
	call  func(name string, a args) sample
	close func()
}

func waysIn() []way {
	all, overMCP := []string{"*"}, []string{"*", "!qq_allow_group"}
	return []way{
		{"stdio", overMCP, openStdio},
		{"HTTP " + sessionful, overMCP, func(w *world) door { return openHTTP(w, sessionful) }},
		{"HTTP " + stateless, overMCP, func(w *world) door { return openHTTP(w, stateless) }},
		{viaCLI, all, openCLI},
		{"Console", all, openConsole},
		{"QQ", slices.Concat(overMCP, []string{"!mcp_*", "!learn_*", "!qq_attach", "!qq_detach", "!qq_*_inbox", "!qq_send"}), openQQ},
	}
}

// process is a magpie that stays.
type process struct{ *exec.Cmd }

// time runs one exchange with the process.
func (p process) time(exchange func() []byte) sample {
	cpu, start := p.cpu(), time.Now()
	answer := exchange()
	wall := time.Since(start)
	return sample{string(answer), wall, p.cpu() - cpu}
}

func (p process) cpu() time.Duration {
	var used unix.Timespec
	if *byCPU {
		harness.Check(unix.ClockGettime(int32(^p.Process.Pid<<3|2), &used)) // as clock_getcpuclockid makes it
	}
	return time.Duration(used.Nano())
}

func (p process) stop() {
	harness.Check(p.Process.Signal(os.Interrupt))
	_ = p.Wait() // its status after a signal is of no interest
}

// mcp is a door that speaks MCP by send.
func mcp(p process, protocol string, send func(method, name string, body []byte) []byte) door {
	id, client := 0, args{"name": "bench", "version": "1"}
	request := func(method, name string, params args) sample {
		id++
		body := append(encode(args{"jsonrpc": "2.0", "id": id, "method": method, "params": params}), '\n')
		return p.time(func() []byte { return send(method, name, body) })
	}
	if protocol == sessionful {
		request("initialize", "", args{"protocolVersion": protocol, "capabilities": args{}, "clientInfo": client}).expecting("initialize", protocol)
	}
	call := func(name string, a args) sample {
		params := args{"name": name, "arguments": a}
		if protocol == stateless {
			const prefix = "io.modelcontextprotocol/"
			params["_meta"] = args{prefix + "protocolVersion": protocol, prefix + "clientCapabilities": args{}, prefix + "clientInfo": client}
		}
		s := request("tools/call", name, params)
		var reply struct {
			Result struct {
				IsError bool `json:"isError"`
				Content []struct {
					Text string `json:"text"`
				} `json:"content"`
			} `json:"result"`
		}
		_, message, _ := strings.Cut(s.answer, "{") // it may be a server-sent event
		if tool.Unmarshal([]byte("{"+message), &reply) != nil || reply.Result.IsError || reply.Result.Content == nil {
			fail("%s over MCP %s: %.500s", name, protocol, s.answer)
			return s
		}
		s.answer = reply.Result.Content[0].Text
		return s
	}
	return leaving(call, p.stop)
}

// leaving is a door that frees the QQ inbox for the next before it closes.
func leaving(call func(string, args) sample, stop func()) door {
	return door{call, func() { call("qq_detach", nil); stop() }}
}

func openStdio(w *world) door {
	p := process{w.command("stdio")}
	in, out := harness.Must(p.StdinPipe()), bufio.NewReaderSize(harness.Must(p.StdoutPipe()), 64<<10)
	harness.Check(p.Start())
	return mcp(p, sessionful, func(_, _ string, body []byte) []byte {
		harness.Must(in.Write(body))
		for {
			if line := harness.Must(out.ReadBytes('\n')); !bytes.Contains(line[:min(len(line), 60)], []byte(`"method"`)) {
				return line
			}
		}
	})
}

// serve starts a magpie on the world's port, and waits until it listens and has NapCat.
func (w *world) serve(env ...string) process {
	p := process{w.command("serve")}
	p.Env = append(p.Env, env...)
	harness.Check(p.Start())
	onebottest.Await(w, "magpie's port", func() bool {
		response, err := http.Get(w.address + "/signin")
		return err == nil && response.Body.Close() == nil
	})
	w.napcat.AwaitLink()
	return p
}

func post(client *http.Client, address string, header http.Header, body []byte) ([]byte, http.Header) {
	request := harness.Must(http.NewRequest(http.MethodPost, address, bytes.NewReader(body)))
	request.Header = header
	response, err := client.Do(request)
	harness.Check(err)
	defer response.Body.Close()
	return harness.Must(io.ReadAll(response.Body)), response.Header
}

func openHTTP(w *world, protocol string) door {
	header := http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	return mcp(w.serve(), protocol, func(method, name string, body []byte) []byte {
		if method != "initialize" {
			header.Set("Mcp-Protocol-Version", protocol)
		}
		if protocol == stateless {
			header.Set("Mcp-Method", method)
			header.Set("Mcp-Name", name)
		}
		answer, got := post(http.DefaultClient, w.address+"/mcp", header, body)
		if session := got.Get("Mcp-Session-Id"); session != "" {
			header.Set("Mcp-Session-Id", session)
		}
		return answer
	})
}

func openCLI(w *world) door {
	return leaving(func(name string, a args) sample { return w.run(encode(a), "call", name, "--args", "-") }, func() {})
}

func openConsole(w *world) door {
	p, browser := w.serve(), &http.Client{Jar: harness.Must(cookiejar.New(nil))}
	submit := func(path string, form url.Values) sample {
		header, body := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Accept-Language": {"en"}}, []byte(form.Encode())
		return p.time(func() []byte {
			page, _ := post(browser, w.address+path, header, body)
			return page
		})
	}
	submit("/signin", url.Values{"token": {token}})
	return leaving(func(name string, a args) sample {
		s := submit("/tools/run", url.Values{"tool": {name}, "json": {string(encode(a))}}).expecting(name+" in the console", "Succeeded")
		s.answer = html.UnescapeString(s.answer)
		return s
	}, p.stop)
}

// openQQ has the owner ask the assistant, whose model calls the tool and then says that it is done.
func openQQ(w *world) door {
	const done = "办好了"
	results, answers := make(chan string, 1), make(chan string, 1000)
	model := llmtest.Func(w, func(r llmtest.Request) llmtest.Reply {
		if r.Last().Role != llm.Tool {
			return llmtest.Say("好的")
		}
		results <- r.Last().Text
		return llmtest.Say(done)
	})
	w.napcat.Handle("send_private_msg", func(call onebottest.Call, normal func() (any, error)) (any, error) {
		answers <- string(call.Params)
		return normal()
	})
	p := w.serve("MAGPIE_AGENT_KIND=builtin", "LLM_BASE_URL="+model.URL)
	say := func(text, awaited string) []byte {
		w.napcat.Say(onebottest.Owner, text)
		for last := ""; !strings.Contains(last, awaited); {
			select {
			case last = <-answers:
			case <-time.After(time.Minute):
				log.Fatalf("on QQ, %q got no answer after %.1000s", text, last)
			}
		}
		return nil
	}
	say("/new", "新对话") // which also waits for whatever was left in the inbox
	return door{func(name string, a args) sample {
		say("/new", "新对话")
		model.Add(llmtest.Call(name, string(encode(a))))
		s := p.time(func() []byte { return say(fmt.Sprintf("请用 %s 帮我办一件事", name), done) })
		if s.answer = <-results; strings.HasPrefix(s.answer, `{"ok":false`) {
			fail("%s on QQ: %.500s", name, s.answer)
		}
		return s
	}, func() {
		p.stop()
		w.napcat.Handle("send_private_msg", nil)
	}}
}
