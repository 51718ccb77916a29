// Command agent measures what magpie adds to a turn of the assistant, and runs many
// conversations at once through QQ.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"sync"
	"time"

	"magpie/bench/internal/harness"
	"magpie/internal/agent"
	"magpie/internal/app"
	"magpie/internal/config"
	"magpie/internal/llm"
	"magpie/internal/llm/llmtest"
	"magpie/internal/onebot"
	"magpie/internal/onebot/onebottest"
	"magpie/internal/testenv"
	"magpie/internal/tool"
)

const (
	samples  = 40
	memories = 500
	senders  = 200
	messages = 5
	question = "现在几点了？顺便提醒我，下午和小明在图书馆讨论第%d章的修改意见。"
	answer   = "现在是下午三点十分。讨论安排在图书馆二楼，记得带上打印好的稿子，还有上次的批注和参考文献列表。"
)

func main() {
	profile := flag.String("cpuprofile", "", "write a CPU profile to this file")
	flag.Parse()
	if *profile != "" {
		harness.Check(pprof.StartCPUProfile(harness.Must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	harness.Section("The assistant", fmt.Sprintf(`
A turn with one tool call (get_time), with the default tools and %d memories to search, against a model on loopback that answers at once.
The context is large enough for all earlier messages to be sent. After each turn, its two requests are replayed with a bare HTTP client and
its two commits are repeated on the store; "added" is the turn less those. Medians of %d turns, in ms. There is no peer: the target is absolute.`, memories, samples))
	rows := [][]string{{"Earlier messages", "Whole turn", "Model", "Commits", "Added", "Added, CPU", "Target"}}
	for _, earlier := range []int{10, 1000} {
		rows = append(rows, overhead(earlier))
	}
	harness.Table(rows...)
	fmt.Printf("%d allowed senders each write %d messages at once to a fake NapCat. The model holds its first answers until every conversation has asked.\n\n", senders, messages)
	harness.Table([]string{"Conversations at once", "Answers", "In order", "Turns a second", "Target"}, crowd())
}

// within runs job in a started magpie that knows nothing of the user's own settings.
func within(settings string, mode app.Mode, job func(context.Context, *app.App)) {
	home := harness.Home(settings)
	defer os.RemoveAll(home)
	clean := testenv.Environ(home)
	os.Clearenv()
	for _, pair := range clean {
		name, value, _ := strings.Cut(pair, "=")
		harness.Check(os.Setenv(name, value))
	}
	a := harness.Must(app.New(config.Source{File: filepath.Join(home, "config.yaml")}, mode, os.Stderr))
	harness.Check(a.Run(context.Background(), func(ctx context.Context) error {
		job(ctx, a)
		return nil
	}))
}

// instant calls a tool when the last message asks the time, and otherwise answers. It parses nothing.
type instant struct {
	mu     sync.Mutex // guards bodies
	bodies [][]byte
}

func (m *instant) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var read bytes.Buffer
	read.Grow(int(r.ContentLength) + bytes.MinRead)
	_, _ = read.ReadFrom(r.Body)
	body := read.Bytes()
	m.mu.Lock()
	m.bodies = append(m.bodies, body)
	m.mu.Unlock()
	delta := `{"content":"` + answer + `"}`
	if last := body[bytes.LastIndex(body, []byte(`{"role":`)):]; bytes.Contains(last, []byte("现在几点了")) {
		delta = `{"tool_calls":[{"index":0,"id":"call_1","function":{"name":"get_time","arguments":"{}"}}]}`
	}
	fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s}]}\n\ndata: [DONE]\n\n", delta)
}

func (m *instant) take() (bodies [][]byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	bodies, m.bodies = m.bodies, nil
	return bodies
}

// cost is in milliseconds.
type cost struct{ wall, cpu float64 }

func timed(job func()) cost {
	began, used := time.Now(), harness.CPU()
	job()
	return cost{time.Since(began).Seconds() * 1000, (harness.CPU() - used).Seconds() * 1000}
}

func overhead(earlier int) []string {
	model := new(instant)
	server := httptest.NewServer(model)
	defer server.Close()
	var turns, asks, commits, added, addedCPU []float64
	within(fmt.Sprintf("llm: {base_url: %q, model: instant, context_tokens: 200000}", server.URL), app.Chat, func(ctx context.Context, a *app.App) {
		owner := tool.Owner("bench")
		for i := range memories {
			fact := map[string]string{"content": fmt.Sprintf("小明负责第%d章，图书馆%d号座位是他的。", i, 7*i)}
			harness.Check(agent.Use(ctx, a.Catalog, owner, "kb_remember", fact, new(any)))
		}
		say := func(text string) {
			harness.Must(a.Assistant().Turn(ctx, agent.Input{Conversation: "bench", Caller: owner, Text: text}))
		}
		for i := range samples {
			// A conversation is built again before it has grown by a tenth.
			if i%max(earlier/40, 1) == 0 {
				harness.Check(a.Assistant().Reset(ctx, "bench"))
				for j := range earlier / 2 {
					say(fmt.Sprintf("帮我想想周末第%d个出游方案，要适合带孩子，车程两小时以内。", j))
					model.take()
				}
			}
			turn := timed(func() { say(fmt.Sprintf(question, i)) })
			bodies := model.take()
			if len(bodies) != 2 || bytes.Count(bodies[0], []byte(`{"role":`)) < earlier || !bytes.Contains(bodies[1], []byte("utc_offset_hours")) {
				log.Fatal("the turn did not send the whole conversation and call the tool")
			}
			ask := timed(func() {
				for _, body := range bodies {
					resp, err := server.Client().Post(server.URL, "application/json", bytes.NewReader(body))
					harness.Check(err)
					harness.Must(io.Copy(io.Discard, resp.Body))
					harness.Check(resp.Body.Close())
				}
			})
			model.take()
			commit := timed(func() {
				harness.Check(a.Store.AppendEntries(ctx, "commits", int64(4*i), []string{question}))
				harness.Check(a.Store.AppendEntries(ctx, "commits", int64(4*i+1), []string{answer, answer, answer}))
			})
			turns, asks, commits = append(turns, turn.wall), append(asks, ask.wall), append(commits, commit.wall)
			added, addedCPU = append(added, turn.wall-ask.wall-commit.wall), append(addedCPU, turn.cpu-ask.cpu-commit.cpu)
		}
	})
	row := []string{fmt.Sprint(earlier)}
	for _, figures := range [][]float64{turns, asks, commits, added, addedCPU} {
		row = append(row, fmt.Sprintf("%.2f", harness.Percentile(figures, 50)))
	}
	return append(row, harness.Target("under 5", harness.Percentile(added, 50) < 5))
}

type cleanups struct {
	testenv.T
	all []func()
}

func (c *cleanups) Cleanup(f func()) { c.all = append(c.all, f) }

func crowd() []string {
	t := &cleanups{T: harness.T}
	defer func() {
		for _, f := range t.all {
			f()
		}
	}()
	var first sync.WaitGroup
	first.Add(senders)
	model := llmtest.Func(t, func(r llmtest.Request) llmtest.Reply {
		if len(r.Messages) == 2 {
			first.Done()
			first.Wait()
		}
		if r.Last().Role == llm.User {
			return llmtest.Call("get_time", "{}")
		}
		_, said, _ := strings.Cut(r.Messages[len(r.Messages)-3].Text, "#")
		return llmtest.Say(said)
	})
	nap := onebottest.New(t)
	numbers := make([]string, senders)
	for i := range numbers {
		numbers[i] = fmt.Sprint(2_000_000 + i)
	}
	var sent []onebottest.Sent
	var took cost
	within(fmt.Sprintf("agent: {kind: builtin}\nllm: {base_url: %q, model: scripted}\nserver: {log_level: WARNING}\nqq: {url: %q, token: %q, pace: 0, allowed_senders: [%s]}",
		model.URL, nap.WSURL(), onebottest.Token, strings.Join(numbers, ",")), app.Serve, func(context.Context, *app.App) {
		nap.AwaitLink()
		took = timed(func() {
			for n := range messages {
				for i := range senders {
					nap.Say(onebot.ID(2_000_000+i), fmt.Sprint("#", n))
				}
			}
			sent = nap.AwaitSent(senders * messages)
		})
	})
	next, ordered := map[onebot.Chat]int{}, 0
	for _, s := range sent {
		if s.Message.String() == fmt.Sprint(next[s.Chat]) {
			ordered++
		}
		next[s.Chat]++
	}
	return []string{
		fmt.Sprint(len(next)), fmt.Sprint(len(sent)), fmt.Sprint(ordered), fmt.Sprintf("%.0f", float64(len(sent))/took.wall*1000),
		harness.Target("200, each in order", len(next) == senders && ordered == senders*messages),
	}
}
