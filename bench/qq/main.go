// Command qq measures how long the owner's message takes from NapCat to a waiting agent.
package main

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"magpie/bench/internal/harness"
	"magpie/internal/onebot"
	"magpie/internal/onebot/onebottest"
	"magpie/internal/store"
	"magpie/internal/testenv"
)

const wait = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"qq_wait_inbox","arguments":{}}}`

func main() {
	samples := flag.Int("n", 300, "messages in each case")
	flag.Parse()
	rows := [][]string{{"Agent over", "Group messages a second", "Frame to result, p50", "p99", "Bare commit, p50", "Ratio", "Beyond the commit", "Target"}}
	for _, transport := range []string{"stdio", "HTTP"} {
		for _, rate := range []int{0, 2000} {
			r := measure(transport, rate, *samples)
			ours, bare := harness.Percentile(r.deliveries, 50), harness.Percentile(r.commits, 50)
			rows = append(rows, []string{
				transport, fmt.Sprintf("%.0f", r.rate), ms(ours), ms(harness.Percentile(r.deliveries, 99)), ms(bare),
				fmt.Sprintf("%.1f×", float64(ours)/float64(bare)), ms(ours - bare), harness.Target("at most 1 ms", ours-bare <= time.Millisecond),
			})
		}
	}
	harness.Section("QQ: from the owner's message to the agent", fmt.Sprintf(`
The released binary holds a WebSocket to a fake NapCat while a client waits in qq_wait_inbox. The clock runs from
just before the fake writes the frame until the client has the result, %d times a case. Between those, after the same
pause, this program commits one row durably to a database of its own on the same disk. The group's messages go to an
allowed group, and the rate shown counts those that reached the archive.`, *samples))
	harness.Table(rows...)
}

func ms(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

type result struct {
	deliveries, commits []time.Duration
	rate                float64
}

// cleanups lets the fake run outside a test.
type cleanups struct {
	testenv.T
	all []func()
}

func (c *cleanups) Cleanup(f func()) { c.all = append(c.all, f) }

func measure(transport string, rate, samples int) (r result) {
	t, ctx := &cleanups{T: harness.T}, context.Background()
	napcat := onebottest.New(t)
	defer t.all[0]()
	home := harness.Home(fmt.Sprintf("server: {auth_token: bench-token}\nqq: {url: %q, token: %s, allowed_senders: [%d], allowed_groups: [%d]}",
		napcat.WSURL(), onebottest.Token, onebottest.Owner, onebottest.Group))
	defer os.RemoveAll(home)
	bare := store.New(store.Options{Path: filepath.Join(home, "bare.db")})
	defer bare.Close()
	ask, stop := connect(transport, home)

	type arrival struct {
		body []byte
		at   time.Time
	}
	arrived := make(chan arrival)
	await := func() { body := ask(); arrived <- arrival{body, time.Now()} }
	go await()
	napcat.AwaitLink()
	began, flooding := time.Now(), make(chan struct{})
	go flood(napcat, rate, flooding)
	// The pause lets the wait begin, and varies so as not to fall in step with the archive's commits.
	pause := func() { time.Sleep(8*time.Millisecond + rand.N(4*time.Millisecond)) }
	for i := -20; i < samples; i++ {
		text := "帮我看看今天的日程 " + strconv.Itoa(i)
		event := napcat.Compose(onebot.PrivateChat(onebottest.Owner), onebottest.Owner, onebot.Text(text))
		pause()
		start := time.Now()
		harness.Check(bare.SetSetting(ctx, text, text))
		commit := time.Since(start)
		pause()
		start = time.Now()
		napcat.Post(event)
		got := <-arrived
		if !bytes.Contains(got.body, []byte(text)) {
			log.Fatalf("waited for %q and got %s", text, got.body)
		}
		if i >= 0 {
			r.deliveries, r.commits = append(r.deliveries, got.at.Sub(start)), append(r.commits, commit)
		}
		if i < samples-1 {
			go await()
		}
	}
	close(flooding)
	elapsed := time.Since(began)
	stop()

	db := store.New(store.Options{Path: filepath.Join(home, "data", "magpie.db")})
	defer db.Close()
	kept := harness.Must(db.QQMessages(ctx, store.QQFilter{Chats: []string{onebot.GroupChat(onebottest.Group).String()}, Limit: 1e9}))
	r.rate = float64(len(kept)) / elapsed.Seconds()
	return r
}

func flood(napcat *onebottest.NapCat, rate int, stop <-chan struct{}) {
	for began, sent := time.Now(), 0; rate > 0; {
		for ; sent < int(time.Since(began).Seconds()*float64(rate)); sent++ {
			napcat.Post(napcat.Compose(onebot.GroupChat(onebottest.Group), onebottest.Member+onebot.ID(sent%500), onebot.Text("中午吃什么，有人一起去食堂吗 "+strconv.Itoa(sent))))
		}
		select {
		case <-time.After(500 * time.Microsecond):
		case <-stop:
			return
		}
	}
}

// connect starts magpie, and returns a function that waits on the inbox once.
func connect(transport, home string) (ask func() []byte, stop func()) {
	port := strconv.Itoa(testenv.FreePort(harness.T))
	cmd := exec.Command(testenv.Magpie(harness.T), "serve", "--port", port)
	cmd.Dir, cmd.Env = home, testenv.Environ(home)
	ask = func() []byte {
		var response *http.Response
		onebottest.Await(&cleanups{T: harness.T}, "the port", func() bool {
			var err error
			response, err = http.Post("http://127.0.0.1:"+port+"/mcp?token=bench-token", "application/json", strings.NewReader(wait)) //nolint:bodyclose // below
			return err == nil
		})
		defer response.Body.Close()
		return harness.Must(io.ReadAll(response.Body))
	}
	if transport == "stdio" {
		cmd.Args = []string{cmd.Path, "stdio"}
		in, out := harness.Must(cmd.StdinPipe()), bufio.NewReader(harness.Must(cmd.StdoutPipe()))
		ask = func() []byte {
			harness.Must(io.WriteString(in, wait+"\n"))
			return harness.Must(out.ReadBytes('\n'))
		}
	}
	harness.Check(cmd.Start())
	return ask, func() {
		harness.Check(cmd.Process.Signal(os.Interrupt))
		_ = cmd.Wait() // its status after a signal is of no interest
	}
}
