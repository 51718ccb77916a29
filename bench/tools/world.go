package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"magpie/bench/internal/harness"
	"magpie/internal/llm/llmtest"
	"magpie/internal/onebot"
	"magpie/internal/onebot/onebottest"
	"magpie/internal/testenv"
	"magpie/internal/tool"
)

type args = map[string]any

const (
	token = "bench-token"
	// needle is in every answer that returns input, and rare in what is searched.
	needle = "xylophone"
	// question has the needle and words that no generated text is sure to hold.
	question = "Where is the " + needle + " kept? 它放在哪里？"
)

const config = `
server: {auth_token: {token}, port: {port}, log_level: ERROR}
security: {allow_private_networks: true}
services:
  web_search: {provider: [duckduckgo], duckduckgo: {base_url: "{web}", lite_url: "{web}"}, bing: {base_url: "{web}"},
    tavily: {base_url: "{web}"}, brave: {base_url: "{web}"}, bocha: {base_url: "{web}"}, baidu: {base_url: "{web}"}}
  public_apis: {geocoding_url: "{web}", forecast_url: "{web}", exchange_rate_url: "{web}", frankfurter_url: "{web}"}
  github: {base_url: "{web}", token: bench-github-token, allow_write: true}
  files: {allow_write: true, allow_delete: true}
  sqlite: {allow_write: true}
  calendar: {enabled: true}
  knowledge: {embedding: {base_url: "{web}"}}
  mail: {enabled: true, username: me@example.com, password: bench-password, ca_file: ca.pem,
    imap_host: 127.0.0.1, imap_port: {imap}, smtp_host: 127.0.0.1, smtp_port: {smtp}}
mcpServers: {far: {type: http, url: "{web}/mcp"}}
gateway: {auto_register: false, max_tools_per_server: 1000}
llm: {base_url: "{model}", api_key: bench-model-key, model: scripted, context_tokens: 1000000}
qq: {url: "{napcat}", token: {napcat token}, bot: {bot}, allowed_senders: [{owner}], pace: 0, allow_moderation: true}
agent: {auto_approve: ['*'], max_tokens: 10000000}
`

// world is a magpie's home and every service around it, filled at one scale.
type world struct {
	testenv.T
	scale              int
	random             *rand.Rand
	home, address, web string
	napcat             *onebottest.NapCat
	cleanups           []func()
	serial             int
}

func newWorld(scale int) *world {
	w := &world{T: harness.T, scale: scale, random: rand.New(rand.NewPCG(2027, uint64(scale))), home: harness.Home("")}
	w.Cleanup(func() { os.RemoveAll(w.home) })
	w.napcat, w.web = onebottest.New(w), w.serveWeb()
	model := llmtest.Func(w, func(llmtest.Request) llmtest.Reply { return llmtest.Say("ok") })
	imap, smtp := w.serveMail()
	port := fmt.Sprint(testenv.FreePort(w))
	w.address = "http://127.0.0.1:" + port
	w.write("config.yaml", strings.NewReplacer(
		"{token}", token, "{port}", port, "{web}", w.web, "{model}", model.URL, "{imap}", imap, "{smtp}", smtp,
		"{napcat}", w.napcat.WSURL(), "{napcat token}", onebottest.Token,
		"{bot}", onebottest.Bot.String(), "{owner}", onebottest.Owner.String(),
	).Replace(config))
	w.fillFiles()
	w.run(nil, "kb", "import", "documents.jsonl")
	for _, group := range []onebot.ID{onebottest.Group, onebottest.OtherGroup} {
		w.run(nil, "call", "qq_allow_group", "group_id="+group.String())
	}
	d := openHTTP(w, stateless)
	defer d.close()
	w.fillDatabases(d)
	w.fillQQ(d)
	return w
}

// Cleanup lets the fakes run outside a test.
func (w *world) Cleanup(f func()) { w.cleanups = append(w.cleanups, f) }

func (w *world) close() {
	for _, f := range slices.Backward(w.cleanups) {
		f()
	}
}

func (w *world) command(arguments ...string) *exec.Cmd {
	cmd := exec.Command(*binary, arguments...)
	cmd.Dir, cmd.Env = w.home, testenv.Environ(w.home)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // a failed run leaves none behind
	return cmd
}

// run times a command, which must succeed.
func (w *world) run(stdin []byte, arguments ...string) sample {
	cmd := w.command(arguments...)
	cmd.Stdin = bytes.NewReader(stdin)
	start := time.Now()
	out, err := cmd.CombinedOutput()
	wall := time.Since(start)
	if cmd.ProcessState == nil {
		harness.Check(err)
	} else if err != nil {
		fail("magpie %.200s: %v\n%.2000s", strings.Join(arguments, " "), err, out)
	}
	return sample{string(out), wall, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}
}

func (w *world) write(name, content string) string {
	path := filepath.Join(w.home, name)
	harness.Check(os.MkdirAll(filepath.Dir(path), 0o700))
	harness.Check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (w *world) read(name string) string {
	return string(harness.Must(os.ReadFile(filepath.Join(w.home, name))))
}

func (w *world) unique(prefix string) string {
	w.serial++
	return fmt.Sprint(prefix, w.serial)
}

func encode(v any) []byte { return harness.Must(tool.Marshal(v)) }

// prose is about size bytes of made-up Chinese and English sentences, with common and rare words.
func (w *world) prose(size int) string {
	var out strings.Builder
	for words := rand.NewZipf(w.random, 1.1, 3, 20_000); out.Len() < size; {
		chinese := w.random.IntN(2) == 0
		for range 4 + w.random.IntN(10) {
			word := int(words.Uint64())
			if chinese {
				out.WriteString(string([]rune{rune(0x4e00 + word*37%3000), rune(0x4e00 + word*101%2999)}))
				continue
			}
			for word += 14; word > 0; word /= 70 {
				out.Write([]byte{"bcdfghklmnprst"[word%14], "aeiou"[word/14%5]})
			}
			out.WriteByte(' ')
		}
		out.WriteString([]string{"。", "，", "。\n", "。\n\n"}[w.random.IntN(4)])
	}
	return out.String()
}

// text is prose of size bytes at each step of scale, which starts with the needle.
func (w *world) text(size int) string { return needle + " " + w.prose(size*w.scale) }

func (w *world) line() string { return strings.Join(strings.Fields(w.prose(20)), " ") }

// many joins count parts.
func many(count int, part func(i int) string) string {
	return strings.Join(list(count, part), "")
}

func list[V any](count int, item func(i int) V) []V {
	items := make([]V, count)
	for i := range items {
		items[i] = item(i)
	}
	return items
}

func (w *world) fillFiles() {
	w.write("AGENTS.md", w.text(20))
	w.write("data/files/long.txt", w.text(10_000))
	w.write("data/files/note.md", w.text(1000))
	for i := range 5 * w.scale {
		w.write(fmt.Sprintf("data/files/many/%x.txt", w.random.Uint64()), w.prose(2000))
		if i%50 == 0 {
			w.write(fmt.Sprintf("folder/%d.md", i), w.prose(2000))
		}
	}
	w.write("data/files/many/zz.txt", needle)
	w.write("documents.jsonl", many(5*w.scale, func(i int) string {
		return string(encode(args{"id": fmt.Sprint("doc", i), "title": w.line(), "text": w.prose(600)})) + "\n"
	})+string(encode(args{"id": "long", "title": needle, "text": w.text(1000)})))

	now := time.Now().UTC()
	w.write("data/calendar/default.ics", "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nPRODID:bench\r\n"+many(10*w.scale, func(i int) string {
		start, title, rule := now.Add(time.Duration(w.random.IntN(4*8760)-3*8760)*time.Hour), w.line(), ""
		if i == 0 {
			start, title = now.Add(time.Hour), needle
		} else if i%20 == 0 {
			rule = "RRULE:FREQ=WEEKLY;COUNT=30\r\n"
		}
		return fmt.Sprintf("BEGIN:VEVENT\r\nUID:event%d\r\nDTSTAMP:20260101T000000Z\r\nDTSTART:%s\r\nDURATION:PT1H\r\nSUMMARY:%s\r\n%sEND:VEVENT\r\n",
			i, start.Format("20060102T150405Z"), title, rule)
	})+"END:VCALENDAR\r\n")
}

func (w *world) fillDatabases(d door) {
	d.call("sqlite_execute", args{"database": "shop.db", "sql": fmt.Sprintf(`
		CREATE TABLE orders(id INTEGER PRIMARY KEY, item TEXT, price REAL);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < %d)
		INSERT INTO orders SELECT i, 'item' || (i*7919 %% 97), i*104729 %% 1000 FROM n;`, 100*w.scale) +
		many(w.scale/2, func(i int) string { return fmt.Sprintf("CREATE TABLE table%d(a, b);", i) })})
	d.call("sqlite_execute", args{"database": "tiny.db", "sql": "CREATE TABLE t(a)"})
	for i := range w.scale / 2 {
		w.write(fmt.Sprintf("data/sqlite/other%d.db", i), w.read("data/sqlite/tiny.db"))
	}
	for range w.scale {
		d.call("reminder_set", args{"message": needle + w.line(), "in_minutes": 1000 + w.random.IntN(100_000)})
	}
}

func (w *world) fillQQ(d door) {
	people := list(3*w.scale, func(i int) onebot.Member {
		return onebot.Member{UserID: onebottest.Member + onebot.ID(i), Nickname: fmt.Sprint(needle, w.random.Uint32())}
	})
	groups := list(w.scale, func(i int) onebot.Group {
		return onebot.Group{GroupID: onebottest.Group + onebot.ID(i), GroupName: fmt.Sprint(needle, w.random.Uint32())}
	})
	friends := append([]onebot.Member{{UserID: onebottest.Owner, Nickname: needle}}, people...)
	for action, answer := range map[string]any{"get_group_member_list": people, "get_friend_list": friends, "get_group_list": groups} {
		w.napcat.Handle(action, func(onebottest.Call, func() (any, error)) (any, error) { return answer, nil })
	}

	group := onebot.GroupChat(onebottest.Group)
	post := func(text string) {
		w.napcat.Post(w.napcat.Compose(group, people[w.random.IntN(len(people))].UserID, onebot.Text(text)))
	}
	post(needle) // the oldest, so that a search passes all the others
	for left := 10 * w.scale; left > 0; left -= 2000 {
		for range min(left, 2000) {
			post(w.line())
		}
		last := w.unique("marker")
		post(last)
		onebottest.Await(w, "the archive", func() bool {
			return strings.Contains(d.call("qq_get_incoming_messages", args{"count": 1}).answer, last)
		})
	}
	for range w.scale { // the bot's own, which do not enter the inbox
		w.napcat.Remember(w.napcat.Compose(onebot.PrivateChat(onebottest.Owner), onebottest.Bot, onebot.Text(w.line())))
	}
}
