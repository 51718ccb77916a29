//go:build integration

package integration

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"magpie/internal/console/consoletest"
	"magpie/internal/llm/llmtest"
	"magpie/internal/mcpwire"
	"magpie/internal/onebot"
	"magpie/internal/onebot/onebottest"
	"magpie/internal/testenv"
)

// consoleBrowser is a tab of headless Chromium, used as a person would: by mouse and keyboard.
type consoleBrowser struct {
	t    *testing.T
	ctx  context.Context
	base string
}

// consoleLAN is a name that only this browser knows, for loopback. Unlike 127.0.0.1 it is no
// secure context, so the browser behaves as it does with a server on the local network.
const consoleLAN = "magpie.test"

func consoleOpen(t *testing.T) *consoleBrowser {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(filepath.Join(testenv.Program(t, "chromium"), "bin", "chromium")), chromedp.StartTimeout(time.Minute),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP "+consoleLAN+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("accept-lang", "en-US"), chromedp.WindowSize(1280, 900),
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	messages, watched := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(watched)
		for m, err := range messages {
			if err == nil && (m.IsException() || m.Source == "security" && m.Type == "error") {
				t.Errorf("the browser complains: %s", m)
			}
		}
	}()
	t.Cleanup(func() {
		cancel()
		<-watched
	})
	return &consoleBrowser{t: t, ctx: ctx}
}

func (b *consoleBrowser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *consoleBrowser) visit(path string) { b.t.Helper(); b.do(chromedp.Navigate(b.base + path)) }

func (b *consoleBrowser) click(css string) { b.t.Helper(); b.do(chromedp.Click(chromedp.CSS(css))) }

func (b *consoleBrowser) write(css, keys string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(css), keys))
}

// await waits, across navigations, until a script's expression is true.
func (b *consoleBrowser) await(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("document.readyState == 'complete' && !!("+expression+")")); holds {
			return
		}
	}
	shown, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.href + '\\n' + document.body.innerText"))
	b.t.Fatalf("never true: %s\nat %.3000s", expression, shown)
}

// see waits until an element shows text, and then checks that no markup from elsewhere has come alive.
func (b *consoleBrowser) see(css, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.innerText.includes(%s))", css, []byte(mcpwire.JSON(text))))
	b.await("!document.querySelector('.injected, main script') && document.title != 'run'")
}

func TestConsoleInABrowser(t *testing.T) {
	napcat, model := watchedNapCat(t), llmtest.New(t)
	upstream := consoletest.Upstream("Echoes. "+consoletest.Markup, "echo")
	t.Cleanup(upstream.Close)
	home, port := t.TempDir(), testenv.FreePort(t)
	config := filepath.Join(home, "config.yaml")
	packagesWrite(t, config, fmt.Sprintf("# my own comment\nserver: {port: %d, auth_token: owner-token, tokens: {guest: {token: guest-token}}}\n"+
		"llm: {base_url: %q, model: m}\nqq: {url: %q, token: %s, allowed_senders: [%d]}\n", port, model.URL, napcat.WSURL(), onebottest.Token, onebottest.Owner))
	printed := filepath.Join(home, "printed")
	cmd := exec.Command("sh", "-c", `exec "$0" serve >"$1"`, testenv.Magpie(t), printed)
	cmd.Dir, cmd.Env = home, plantedEnviron(t, home)
	mcpListen(t, port, cmd)
	contentOf := func(path string) string {
		content, _ := os.ReadFile(path)
		return string(content)
	}
	var link string
	onebottest.Await(t, "the sign-in link", func() bool {
		link = regexp.MustCompile(`/signin#\w+`).FindString(contentOf(printed))
		return link != ""
	})
	b := consoleOpen(t)
	b.base = fmt.Sprint("http://127.0.0.1:", port)
	step := func(name string, run func(t *testing.T)) {
		if !t.Run(name, func(t *testing.T) { b.t = t; run(t) }) {
			t.FailNow()
		}
	}

	step("sign in", func(*testing.T) {
		b.visit(link)
		b.see(".steps", "what to do next")
		b.await("document.cookie == ''")
		b.click("form[action=signout] button")
		b.see("h1", "Sign in")
		b.visit("/memory")
		b.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf("void (location.href = %q)", link)))
		b.see("output", "has been used")
		b.write("[name=token]", "guest-token"+kb.Enter)
		b.see("output", "not the main token")
		b.visit("/")
		b.write("[name=token]", "owner-token"+kb.Enter)
		b.see("#connect pre", "Bearer ***")
	})
	step("show a token on request", func(*testing.T) {
		b.click("#connect a[href*=cursor]")
		b.click("#entry-cursor button")
		b.see("#connect pre", "Bearer owner-token")
	})
	step("run a tool", func(*testing.T) {
		b.visit("/tools")
		b.do(chromedp.KeyEvent("/" + kb.Backspace + "get_time")) // chromedp also types a key that the page has taken
		b.await("document.querySelectorAll('.master nav a').length == 1")
		b.click(".master nav a")
		b.write("[name='arg.timezone']", "Asia/Tokyo"+kb.Enter)
		b.see("#result", "+09:00")
	})
	step("add an upstream", func(t *testing.T) {
		b.visit("/servers")
		b.click("[data-open=add]")
		b.write("[name=entry]", fmt.Sprintf(`{"mcpServers":{"demo":{"url":%q,"serverName":"<b class=injected>演示"}}}`, upstream.URL))
		b.click("#add .solid")
		b.see("#server-demo", "Connected")
		b.see("#server-demo h2", "<b class=injected>演示")
		b.click("#server-demo .chips a")
		b.see(".description", consoletest.Markup)
		b.write("[name='arg.count']", "3")
		b.write("[name='arg.message']", "hello"+kb.Enter)
		b.see("#result", `"count": 3`)
		b.await("document.querySelector('#result img').naturalWidth == 1")
		b.visit("/servers")
		b.click("#server-demo .switch")
		b.see("#server-demo .state", "Off")
		b.click("#server-demo .danger")
		b.click("#confirm .solid")
		b.see(".empty", "No servers yet")
		if text := contentOf(config); !strings.Contains(text, "# my own comment") || strings.Contains(text, "demo") {
			t.Errorf("the config is now:\n%s", text)
		}
	})
	step("upload a document and find it", func(t *testing.T) {
		file := filepath.Join(home, "喜鹊 & co.md")
		packagesWrite(t, file, "喜鹊用树枝筑巢。")
		b.visit("/memory#upload")
		upload := chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{file})
		b.do(upload)
		b.see("#uploads", "Learnt")
		packagesWrite(t, file, "喜鹊用树枝筑巢。"+consoletest.Markup)
		b.do(upload)
		b.see("#uploads", "already here")
		b.click("#uploads li:last-child button")
		b.see("#uploads li:last-child", "Learnt")
		b.see(".memories", "onerror")
		b.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{t.TempDir()}))
		b.see("#uploads li:last-child", "This is a folder")
		b.do(chromedp.KeyEvent(kb.Escape))
		b.write("[type=search]", "筑巢"+kb.Enter)
		b.see(".memories mark", "筑巢")
		b.see(".memories", consoletest.Markup)
		b.click(".memories a")
		b.see("h1", "喜鹊 & co.md")
		for _, tags := range []string{"鸟", ", 自然"} { // the second save must not be taken for a conflict with the first
			b.write("[name=tags]", kb.End+tags+kb.Enter)
			b.await(fmt.Sprintf("document.querySelector('[name=tags]').defaultValue.includes(%q)", strings.Trim(tags, ", ")))
		}
	})
	step("approve a call in chat", func(*testing.T) {
		model.Add(llmtest.Call("kb_delete", `{"key":"1"}`), llmtest.Say("Gone. "+consoletest.Markup))
		b.visit("/chat")
		b.write("#composer textarea", "forget the nest"+kb.Enter)
		b.see("#lines .question", "deletes or overwrites")
		b.click("#lines .question .solid")
		for range 2 { // as it is streamed, and then from the history
			b.see("#lines .call", "Done")
			b.see(".assistant", "Gone. "+consoletest.Markup)
			b.await("!document.querySelector('.answering')")
			b.do(chromedp.Reload())
		}
		model.Add(llmtest.Reply{Stall: true})
		b.write("#composer textarea", "and now?"+kb.Enter)
		b.click(".stop")
		b.see("#lines", "Stopped.")
		b.visit("/memory")
		b.see(".memories", "Nothing here yet")
	})
	step("see a QQ message arrive", func(*testing.T) {
		b.visit("/qq")
		b.see("#qq-link", "Online")
		event := napcat.Compose(onebot.PrivateChat(onebottest.Owner), onebottest.Owner, onebot.Text("你好"))
		event.Sender.Nickname = consoletest.Markup
		napcat.Post(event)
		b.see(".rows strong", consoletest.Markup)
	})
	step("follow and filter the activity", func(t *testing.T) {
		b.visit("/activity")
		b.write("[name=tool]", "get_time"+kb.Enter)
		b.await("document.querySelectorAll('tbody tr').length == 1")
		packagesRun(t, home, testenv.Environ(home), testenv.Magpie(t), "call", "get_time")
		b.see("tbody tr", "cli")
	})
	step("count a large memory after its page", func(t *testing.T) {
		// The console goes by the highest id.
		packagesWrite(t, filepath.Join(home, "export.json"), `{"version":1,"documents":[{"id":50000,"source":"s","content":"c","tags":"late"}]}`)
		packagesRun(t, home, testenv.Environ(home), testenv.Magpie(t), "kb", "import", "export.json")
		b.visit("/memory")
		b.see("#facets:not([data-pending]) .chips", "late")
		b.await("performance.getEntriesByType('resource').some(r => r.name.includes('memory/facets'))")
	})
	step("fit a phone, in Chinese and in the dark", func(*testing.T) {
		b.click("[data-flip-theme]")
		b.click("[data-language]")
		b.see("h1", "记忆")
		b.do(chromedp.EmulateViewport(360, 640))
		for _, path := range []string{"/", "/tools", "/tools?name=kb_add", "/servers", "/memory", "/qq", "/chat", "/activity"} {
			b.visit(path)
			b.await("document.documentElement.scrollWidth <= 360 && getComputedStyle(document.body).colorScheme == 'dark'")
		}
		b.do(chromedp.EmulateReset())
	})
	step("work behind a proxy that adds a prefix and replaces Host", func(t *testing.T) {
		target, _ := url.Parse(b.base)
		mux := http.NewServeMux()
		mux.Handle("/apps/magpie/", http.StripPrefix("/apps/magpie", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}))
		proxy := httptest.NewServer(mux)
		defer proxy.Close()
		b.base = strings.Replace(proxy.URL, "127.0.0.1", consoleLAN, 1) + "/apps/magpie"
		b.visit("/chat")
		b.write("[name=token]", "owner-token"+kb.Enter)
		b.click("#connect .snippet button")
		b.see("#connect pre", b.base+"/mcp")
		b.click("#connect [data-copy]")
		b.see("#toasts", "Copied")
		b.click(".side a[href=chat]")
		model.Add(llmtest.Say("Through the proxy."))
		b.see("#lines", "forget the nest")
		b.write("#composer textarea", "hello"+kb.Enter)
		b.see(".assistant", "Through the proxy.")
	})
}
