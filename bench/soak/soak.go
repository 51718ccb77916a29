// Command soak keeps one magpie under a light mixed load while things around it break, and
// fails unless every failed call has a cause and the process stops growing. It needs Linux.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"magpie/bench/internal/harness"
	"magpie/internal/testenv"
)

func main() {
	length := flag.Duration("for", 30*time.Minute, "how long to run")
	binary := flag.String("magpie", "", "the binary to try, in place of a fresh build")
	upstream := flag.Bool("upstream", false, "be one of the soak's upstream servers, over stdio")
	flag.Parse()
	if *upstream {
		serveUpstream()
		return
	}
	if *binary == "" {
		*binary = testenv.Magpie(harness.T)
	}

	w := newWorld(*binary)
	ctx, cancel := context.WithTimeout(context.Background(), *length)
	defer cancel()
	var (
		running sync.WaitGroup
		samples []sample
	)
	every := func(period time.Duration, step func(n int)) {
		running.Go(func() {
			for n, tick := 0, time.Tick(period); ; n++ {
				select {
				case <-tick:
					step(n)
				case <-ctx.Done():
					return
				}
			}
		})
	}
	chat := &conversation{world: w}
	w.load(every)
	w.disturb(every)
	chat.run(every)
	every(*length/300, func(int) { samples = append(samples, w.sample()) })
	running.Wait()
	chat.settle()
	cpu := w.stop()

	harness.Section("Soak", fmt.Sprintf(`
One magpie serves for %s on loopback: built-in and upstream tools, clients that come and go over streamable HTTP and
SSE, and the owner's and a group's messages from a fake NapCat. Meanwhile upstreams crash or go away, NapCat drops the
link, and the config is edited, sometimes wrongly. A failed call is explained only if its own upstream or link was
disturbed while it ran, or in the %s before. magpie and its children used %.1f%% of a core.`,
		*length, recovery, 100*cpu.Seconds()/length.Seconds()))
	calm, level := w.tally.report(), reportLevels(samples)
	if !calm || !level {
		log.Fatalf("the soak failed; magpie's log and data are in %s", w.home)
	}
	harness.Check(os.RemoveAll(w.home))
}

// schedule runs step once a period until the soak ends. N counts from 0.
type schedule func(period time.Duration, step func(n int))
