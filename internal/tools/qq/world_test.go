package qq_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"magpie/internal/app"
	"magpie/internal/bridge"
	"magpie/internal/config"
	"magpie/internal/llm/llmtest"
	"magpie/internal/onebot"
	. "magpie/internal/onebot/onebottest"
	"magpie/internal/store/storetest"
	"magpie/internal/tool"
)

// world is a whole magpie, wired from real settings, between a fake NapCat and a fake model.
type world struct {
	*NapCat
	t     *testing.T
	home  string
	env   map[string]string
	model *llmtest.Model
	app   *app.App
	// stop ends the magpie, but not the fakes.
	stop   func()
	caller tool.Caller
}

// prepare readies a world in which Owner and Group are allowed. Settings are NAME=value
// for a variable, and otherwise a line of config.yaml.
func prepare(t *testing.T, transport Transport, settings ...string) *world {
	w := &world{NapCat: New(t), t: t, home: t.TempDir(), caller: tool.Owner("http")}
	w.model = llmtest.Func(t, func(llmtest.Request) llmtest.Reply { return llmtest.Say("an answer") })
	link := w.Options(transport)
	w.env = map[string]string{
		"MAGPIE_HOME": w.home, "MAGPIE_STORAGE_URL": storetest.Options(t).URL.Reveal(), "MAGPIE_LOG_LEVEL": "ERROR",
		"ONEBOT_WS_URL": link.URL, "ONEBOT_LISTEN": link.Listen, "NAPCAT_ACCESS_TOKEN": Token,
		"QQ_BOT": Bot.String(), "QQ_ALLOWED_SENDERS": Owner.String(), "QQ_ALLOWED_GROUPS": Group.String(),
		"LLM_BASE_URL": w.model.URL, "LLM_MODEL": "test",
	}
	lines := []string{"qq:", "  pace: 0"}
	for _, setting := range settings {
		if name, value, ok := strings.Cut(setting, "="); ok {
			w.env[name] = value
		} else {
			lines = append(lines, setting)
		}
	}
	w.write("config.yaml", strings.Join(lines, "\n"))
	return w
}

// serve is a world whose magpie is online.
func serve(t *testing.T, settings ...string) *world {
	t.Parallel()
	return prepare(t, Forward, settings...).start(app.Serve).reach(onebot.Online)
}

// start runs a magpie. Each start is another process over the same data.
func (w world) start(mode app.Mode) *world {
	env := maps.Clone(w.env)
	var err error
	w.app, err = app.New(config.Source{LookupEnv: func(name string) (string, bool) { return env[name], env[name] != "" }}, mode, w.t.Output())
	if err != nil {
		w.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := w.app.Run(ctx, func(ctx context.Context) error { <-ctx.Done(); return nil }); err != nil {
			w.t.Error(err)
		}
	})
	w.stop = func() { cancel(); running.Wait() }
	w.t.Cleanup(w.stop)
	return &w
}

func (w *world) write(name, content string) {
	path := filepath.Join(w.home, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		w.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) await(what string, done func() bool) {
	w.t.Helper()
	Await(w.t, what, done)
}

func (w *world) reach(state onebot.State) *world {
	w.t.Helper()
	w.await(string(state), func() bool { return w.call("qq_status", "")["state"] == string(state) })
	return w
}

func (w *world) run(name, args string, values ...any) tool.Result {
	if len(values) > 0 {
		args = fmt.Sprintf(args, values...)
	}
	return w.app.Catalog.Call(w.t.Context(), tool.Call{Name: name, Args: []byte(args), Caller: w.caller})
}

func dataOf[T any](w *world, result tool.Result) T {
	w.t.Helper()
	var envelope struct {
		OK   bool `json:"ok"`
		Data T    `json:"data"`
	}
	if err := tool.Unmarshal([]byte(result.Content[0].Text), &envelope); err != nil || !envelope.OK {
		w.t.Fatalf("got %.500s (%v)", result.Content[0].Text, err)
	}
	return envelope.Data
}

func (w *world) call(name, args string, values ...any) map[string]any {
	w.t.Helper()
	return dataOf[map[string]any](w, w.run(name, args, values...))
}

// fail makes a call that must fail with code, and returns the message.
func (w *world) fail(code tool.Code, name, args string, values ...any) string {
	w.t.Helper()
	result := w.run(name, args, values...)
	if result.Err == nil || result.Err.Code != code {
		w.t.Fatalf("%s(%s %.200v): got %.300s, want %s", name, args, values, result.Content[0].Text, code)
	}
	return result.Err.Message
}

type page struct {
	Messages []struct {
		ID          int64  `json:"id"`
		Text        string `json:"text"`
		Redelivered bool   `json:"redelivered"`
	} `json:"messages"`
	Next       int64 `json:"next"`
	NextBefore int64 `json:"next_before"`
}

func (p page) texts() []string {
	var texts []string
	for _, m := range p.Messages {
		texts = append(texts, m.Text)
	}
	return texts
}

func (w *world) page(name, args string, values ...any) page {
	w.t.Helper()
	return dataOf[page](w, w.run(name, args, values...))
}

// receive waits for count messages of the inbox.
func (w *world) receive(count int) []string {
	w.t.Helper()
	var texts []string
	for len(texts) < count {
		got := w.page("qq_wait_inbox", "").texts()
		if got == nil {
			w.t.Fatalf("only %q came", texts)
		}
		texts = append(texts, got...)
	}
	return texts
}

// drain returns all that the inbox gets from the events so far.
func (w *world) drain() []string {
	w.t.Helper()
	w.Say(Owner, "the end")
	var texts []string
	for !slices.Contains(texts, "the end") {
		texts = append(texts, w.receive(1)...)
	}
	return texts[:len(texts)-1]
}

func (w *world) search(query string) []string {
	w.t.Helper()
	return w.page("qq_search_messages", `{"query":%q,"count":200}`, query).texts()
}

func (w *world) unanswered() []bridge.Unanswered {
	w.t.Helper()
	return dataOf[struct {
		Unanswered []bridge.Unanswered `json:"unanswered"`
	}](w, w.run("qq_status", `{"unanswered":500}`)).Unanswered
}

// because waits for a reason to be recorded, and returns it.
func (w *world) because(reason bridge.Reason) (found bridge.Unanswered) {
	w.t.Helper()
	w.await(string(reason), func() bool {
		all := w.unanswered()
		i := slices.IndexFunc(all, func(u bridge.Unanswered) bool { return u.Reason == reason })
		if i >= 0 {
			found = all[i]
		}
		return i >= 0
	})
	return found
}

// chat has a member say something in a group without addressing the bot.
func (w *world) chat(group onebot.ID, text string) onebot.Event {
	return w.Post(w.Compose(onebot.GroupChat(group), Member, onebot.Text(text)))
}

func (w *world) allowedGroups() string {
	var ids []int64
	for _, id := range w.call("qq_status", "")["allowed_groups"].([]any) {
		ids = append(ids, int64(id.(float64)))
	}
	return fmt.Sprint(ids)
}

func equal[T any](t *testing.T, got T, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got %.2000v, want %s", fmt.Sprint(got), want)
	}
}

func contains(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%.2000q lacks %q", got, want)
		}
	}
}
