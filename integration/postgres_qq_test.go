//go:build integration && unix

package integration

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"magpie/internal/llm/llmtest"
	"magpie/internal/onebot/onebottest"
)

// pgQQ is three replicas with one QQ account. Each reaches NapCat by a relay of its own, which
// shows who has the link.
type pgQQ struct {
	*pgCluster
	napcat *onebottest.NapCat
	relays []*pgRelay
}

func pgNewQQ(t *testing.T, database, settings string) *pgQQ {
	q := &pgQQ{napcat: watchedNapCat(t)}
	var configs []string
	for range 3 {
		relay := pgNewRelay(t, strings.TrimPrefix(q.napcat.WSURL(), "ws://"))
		q.relays = append(q.relays, relay)
		configs = append(configs, fmt.Sprintf("qq: {url: 'ws://%s', token: %q, pace: 0, allowed_senders: [%d]}\n%s", relay.address, onebottest.Token, onebottest.Owner, settings))
	}
	q.pgCluster = pgNewCluster(t, database, configs...)
	q.napcat.AwaitLink()
	return q
}

func (q *pgQQ) holder() int {
	return slices.Index(q.relays, slices.MaxFunc(q.relays, func(a, b *pgRelay) int { return cmp.Compare(a.accepted.Load(), b.accepted.Load()) }))
}

// depose sends the link's holder a signal, and waits for another to take over.
func (q *pgQQ) depose(signal syscall.Signal) *pgReplica {
	old, began := q.holder(), time.Now()
	pgCheck(q.t, q.replicas[old].cmd.Process.Signal(signal))
	onebottest.Await(q.t, "the link to move", func() bool { return q.holder() != old })
	q.inTime(fmt.Sprintf("after %q the link moved", signal), began)
	return q.replicas[old]
}

func (q *pgQQ) inTime(what string, began time.Time) {
	q.t.Logf("%s in %s", what, time.Since(began).Round(100*time.Millisecond))
	if time.Since(began) > 10*time.Second {
		q.t.Error("that is over 10 s")
	}
}

func (q *pgQQ) awaitTraffic() { q.napcat.AwaitSent(len(q.napcat.Sent()) + 10) }

// TestPostgresQQSurvivesAKillAPauseAndARestart is not parallel, since it has limits of time.
func TestPostgresQQSurvivesAKillAPauseAndARestart(t *testing.T) {
	server, label := pgServer(t), regexp.MustCompile(`(message|reminder)-\d+`)
	model := llmtest.Func(t, func(r llmtest.Request) llmtest.Reply {
		said := label.FindAllString(r.Last().Text, -1)
		return llmtest.Say("re " + said[len(said)-1])
	})
	q := pgNewQQ(t, server.Database(false), fmt.Sprintf("agent: {kind: builtin}\nllm: {base_url: %q, model: m}", model.URL))

	flowing, stop := context.WithCancel(t.Context())
	var flows sync.WaitGroup
	defer flows.Wait()
	defer stop()
	var messages, reminders []string
	flows.Go(func() {
		for ; flowing.Err() == nil; time.Sleep(50 * time.Millisecond) {
			messages = append(messages, fmt.Sprint("message-", len(messages)))
			q.napcat.Say(onebottest.Owner, messages[len(messages)-1])
		}
	})
	flows.Go(func() {
		for i := 0; flowing.Err() == nil; i++ {
			if text := fmt.Sprint("reminder-", i); q.proxy.call("reminder_set", `{"message":%q,"in_minutes":0.03}`, text).ok {
				reminders = append(reminders, text)
			}
			time.Sleep(200 * time.Millisecond)
		}
	})

	q.awaitTraffic()
	q.depose(syscall.SIGKILL)
	q.awaitTraffic()
	paused := q.depose(syscall.SIGSTOP)
	q.awaitTraffic()
	pgCheck(t, paused.cmd.Process.Signal(syscall.SIGCONT))
	onebottest.Await(t, "the old holder to let go", func() bool { return q.napcat.Links() == 1 })
	q.awaitTraffic()
	server.Restart()
	began := time.Now()
	q.awaitTraffic()
	q.inTime("after a restart of PostgreSQL answers flowed again", began)
	server.Crash()
	onebottest.Await(t, "the lease to lapse", func() bool { return q.napcat.Links() == 0 })
	server.Start()
	began = time.Now()
	q.awaitTraffic()
	q.inTime("after a long outage answers flowed again", began)
	stop()
	flows.Wait()

	db, err := pgx.Connect(t.Context(), q.database)
	pgCheck(t, err)
	defer db.Close(t.Context())
	column := func(query string) []string {
		rows, _ := db.Query(t.Context(), query)
		all, err := pgx.CollectRows(rows, pgx.RowTo[string])
		pgCheck(t, err)
		return all
	}
	onebottest.Await(t, "all to be handled", func() bool {
		time.Sleep(50 * time.Millisecond)
		return len(column(`SELECT text FROM qq_inbox WHERE closed_at <> 0`)) >= len(messages) &&
			len(column(`SELECT message FROM reminders UNION ALL SELECT state FROM qq_outbox WHERE state IN ('queued', 'sending')`)) == 0
	})
	if got := column(`SELECT text FROM qq_inbox ORDER BY id`); !slices.Equal(got, messages) {
		t.Errorf("of %d messages the inbox has %v", len(messages), got)
	}
	times := map[string]int{}
	for _, sent := range q.napcat.Sent() {
		text := sent.Message.String()
		if times[label.FindString(text)]++; times[label.FindString(text)] > 1 || !label.MatchString(text) {
			t.Errorf("sent twice, or uncalled for: %s", text)
		}
	}
	// A send that a fault cut short is reported as unknown. Each fault can meet one.
	missing := slices.DeleteFunc(slices.Concat(messages, reminders), func(text string) bool { return times[text] > 0 })
	unknown := column(`SELECT letter FROM qq_outbox WHERE state = 'unknown'`)
	if len(missing) > len(unknown) || len(unknown) > 4 || len(reminders) == 0 {
		t.Errorf("%v never went out, and the outcome of %v is unknown", missing, unknown)
	}
	t.Logf("%d messages and %d reminders; %d sends reported as unknown, of which %d had not arrived", len(messages), len(reminders), len(unknown), len(missing))
}

func TestPostgresEveryReplicaServesQQ(t *testing.T) {
	t.Parallel()
	q := pgNewQQ(t, pgServer(t).Database(false), "")
	onebottest.Await(t, "the link", func() bool { return strings.Contains(q.proxy.call("qq_status", "{}").text, `"state":"online"`) })
	for i := range 4 { // four calls a round, so that each meets every replica
		q.napcat.Say(onebottest.Owner, fmt.Sprint("question-", i))
		if got := q.proxy.call("qq_wait_inbox", "{}").want(t, fmt.Sprint("question-", i)); strings.Count(got.text, "question-") != 1 {
			t.Errorf("a message came again: %s", got.text)
		}
		q.proxy.call("qq_send", `{"message":"answer-%d"}`, i).want(t, `"status":"sent"`)
		q.proxy.call("qq_get_private_messages", `{"user_id":%d}`, onebottest.Owner).want(t, fmt.Sprint("answer-", i))
		q.proxy.call("qq_get_bot_status", "{}").want(t, `"online":true`)
	}
	q.depose(syscall.SIGTERM)
	q.proxy.call("qq_send", `{"message":"still here"}`).want(t, `"status":"sent"`)
	if sent := q.napcat.Sent(); len(sent) != 5 {
		t.Errorf("sent %v", sent)
	}
}
