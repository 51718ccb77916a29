package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/analysis/lang/cjk"

	"magpie/bench/internal/harness"
	"magpie/internal/testenv"
)

const topK = 10

// searcher returns the ids of the best texts for a query, and how long it took to get them and their text.
type searcher func(query string) (ids []string, took time.Duration)

func magpieCommand(home string, args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Magpie(harness.T), append(args, "--log-level", "WARNING")...)
	cmd.Dir, cmd.Env, cmd.Stderr = home, testenv.Environ(home), os.Stderr
	return cmd
}

// cost is what a job took, by the clock and of the processors.
type cost struct{ wall, cpu time.Duration }

func runMagpie(home string, args ...string) cost {
	cmd := magpieCommand(home, args...)
	wall := timed(func() { harness.Check(cmd.Run()) })
	return cost{wall, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}
}

// server is a running "magpie stdio".
type server struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func startMagpie(home string) *server {
	s := &server{cmd: magpieCommand(home, "stdio")}
	s.in, s.out = harness.Must(s.cmd.StdinPipe()), bufio.NewReaderSize(harness.Must(s.cmd.StdoutPipe()), 1<<16)
	harness.Check(s.cmd.Start())
	s.request("initialize", map[string]any{"protocolVersion": "2025-06-18", "capabilities": struct{}{}, "clientInfo": map[string]string{"name": "bench", "version": "1"}})
	harness.Must(fmt.Fprintln(s.in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`))
	return s
}

func (s *server) request(method string, params any) (reply []byte, took time.Duration) {
	line := append(harness.Must(json.Marshal(map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})), '\n')
	took = timed(func() {
		harness.Must(s.in.Write(line))
		reply = harness.Must(s.out.ReadBytes('\n'))
	})
	return reply, took
}

// call calls a tool, which must succeed, and decodes its answer into out.
func (s *server) call(out any, name string, args map[string]any) time.Duration {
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

func (s *server) search(query string) (ids []string, took time.Duration) {
	var found struct {
		Results []struct{ Source string }
		Note    string
	}
	if took = s.call(&found, "kb_search", map[string]any{"query": query, "top_k": topK}); found.Note != "" {
		log.Fatalf("the search was not a whole one: %s", found.Note)
	}
	for _, hit := range found.Results {
		ids = append(ids, hit.Source)
	}
	return ids, took
}

// stop ends the server and returns the most memory that it held, in MiB. That needs Linux.
func (s *server) stop() (peak float64) {
	_, rest, _ := strings.Cut(string(harness.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid)))), "VmHWM:")
	harness.Must(fmt.Sscan(rest, &peak))
	harness.Check(s.in.Close())
	harness.Check(s.cmd.Wait())
	return peak / 1024
}

// peer is bleve at its leanest: BM25, the cjk analyzer, one stored field, no positions.
type peer struct{ bleve.Index }

func importIntoBleve(dir, corpus string) (peer, cost) {
	field := bleve.NewTextFieldMapping()
	field.Analyzer, field.IncludeTermVectors, field.IncludeInAll, field.DocValues = cjk.AnalyzerName, false, false, false
	mapping := bleve.NewIndexMapping()
	mapping.ScoringModel = "bm25"
	mapping.DefaultMapping.AddFieldMappingsAt("text", field)
	path, before := filepath.Join(dir, "bleve"), harness.CPU()
	wall := timed(func() {
		index := harness.Must(bleve.New(path, mapping))
		batch := index.NewBatch()
		eachRecord(corpus, func(r record) {
			harness.Check(batch.Index(r.ID, map[string]string{"text": r.Title + "\n" + r.Text}))
			if batch.Size() == 5000 {
				harness.Check(index.Batch(batch))
				batch.Reset()
			}
		})
		harness.Check(index.Batch(batch))
		harness.Check(index.Close())
	})
	took := cost{wall, harness.CPU() - before}
	return peer{harness.Must(bleve.OpenUsing(path, map[string]any{"read_only": true}))}, took
}

func (p peer) search(query string) (ids []string, took time.Duration) {
	match := bleve.NewMatchQuery(query)
	match.SetField("text")
	request := bleve.NewSearchRequestOptions(match, topK, 0, false)
	request.Fields = []string{"text"}
	took = timed(func() {
		for _, hit := range harness.Must(p.Search(request)).Hits {
			ids = append(ids, hit.ID)
		}
	})
	return ids, took
}
