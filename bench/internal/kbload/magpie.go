package kbload

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
	"time"

	"magpie/bench/internal/harness"
	"magpie/internal/testenv"
)

// TopK is the number of hits that every search asks for.
const TopK = 10

// Searcher returns the ids of the best texts for a query, and how long it took to get them and their text.
type Searcher func(query string) (ids []string, took time.Duration)

func magpieCommand(home string, args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Magpie(harness.T), append(args, "--log-level", "WARNING")...)
	cmd.Dir, cmd.Env, cmd.Stderr = home, testenv.Environ(home), os.Stderr
	return cmd
}

// Cost is what a job took, by the clock and of the processors.
type Cost struct{ Wall, CPU time.Duration }

// Run runs a command to its end.
func Run(home string, args ...string) Cost {
	cmd := magpieCommand(home, args...)
	wall := Timed(func() { harness.Check(cmd.Run()) })
	return Cost{wall, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}
}

// Server is a running "magpie stdio".
type Server struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

// Start starts a server and shakes hands with it.
func Start(home string) *Server {
	s := &Server{cmd: magpieCommand(home, "stdio")}
	s.in, s.out = harness.Must(s.cmd.StdinPipe()), bufio.NewReaderSize(harness.Must(s.cmd.StdoutPipe()), 1<<16)
	harness.Check(s.cmd.Start())
	s.request("initialize", map[string]any{"protocolVersion": "2025-06-18", "capabilities": struct{}{}, "clientInfo": map[string]string{"name": "bench", "version": "1"}})
	harness.Must(fmt.Fprintln(s.in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`))
	return s
}

func (s *Server) request(method string, params any) (reply []byte, took time.Duration) {
	line := append(harness.Must(json.Marshal(map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})), '\n')
	took = Timed(func() {
		harness.Must(s.in.Write(line))
		reply = harness.Must(s.out.ReadBytes('\n'))
	})
	return reply, took
}

// Call calls a tool, which must succeed, and decodes its answer into out.
func (s *Server) Call(out any, name string, args map[string]any) time.Duration {
	line, took := s.request("tools/call", map[string]any{"name": name, "arguments": args})
	var reply struct {
		Result struct {
			Content []struct{ Text string }
			IsError bool
		}
	}
	if json.Unmarshal(line, &reply) != nil || reply.Result.IsError || len(reply.Result.Content) == 0 {
		log.Fatalf("%s: %s", name, line)
	}
	harness.Check(json.Unmarshal([]byte(reply.Result.Content[0].Text), out))
	return took
}

// Search is a [Searcher].
func (s *Server) Search(query string) (ids []string, took time.Duration) {
	var found struct {
		Results []struct{ Source string }
		Note    string
	}
	if took = s.Call(&found, "kb_search", map[string]any{"query": query, "top_k": TopK}); found.Note != "" {
		log.Fatalf("the search was not a whole one: %s", found.Note)
	}
	for _, hit := range found.Results {
		ids = append(ids, hit.Source)
	}
	return ids, took
}

// Stop ends the server and returns the most memory that it held, in MiB. That needs Linux.
func (s *Server) Stop() (peak float64) {
	_, rest, _ := strings.Cut(string(harness.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid)))), "VmHWM:")
	harness.Must(fmt.Sscan(rest, &peak))
	harness.Check(s.in.Close())
	harness.Check(s.cmd.Wait())
	return peak / 1024
}
