package web

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"magpie/internal/egress"
	"magpie/internal/extract/extracttest"
	"magpie/internal/testenv"
	"magpie/internal/text"
	"magpie/internal/tool"
	"magpie/internal/tool/tooltest"
)

func fetchBox(t *testing.T) tooltest.Box {
	client := egress.Guarded(egress.Policy{AllowPrivate: true}, egress.Limits{})
	return tooltest.New(t, []tool.Tool{NewFetcher(client, text.Decoder{}).Tool(), RequestTool(client, text.Decoder{})})
}

func serveAs(t *testing.T, contentType, body string) string {
	return serve(t, testenv.Reply{Status: 200, Headers: map[string]any{"Content-Type": contentType}, Body: []byte(body)})
}

func fetch(box tooltest.Box, address, more string) (out fetchOut) {
	box.T.Helper()
	box.Into(&out, "web_fetch", fmt.Sprintf(`{"url":%q%s}`, address, more))
	return out
}

const (
	gbkHello   = "\xc4\xe3\xba\xc3"
	big5Magpie = "\xb3\xdf\xc4\x4e"
	png        = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"
)

func TestFetchReadsEachKindOfContent(t *testing.T) {
	box := fetchBox(t)
	for _, c := range []struct{ contentType, path, body, more, want string }{
		{"text/html", "", "<p>" + gbkHello + "<b>!</b>", "", "你好!"},
		{"text/html; charset=GB2312", "", gbkHello, "", "你好"},
		{"text/html;charset=big5", "", big5Magpie, "", "喜鵲"},
		{"text/html; charset=utf8mb4", "", "喜鹊", "", "喜鹊"},
		{"text/html; charset=utf-8", "", big5Magpie, `,"encoding":"big5"`, "喜鵲"},
		{"", "", "<!doctype html><p>a", "", "a"},
		{"text/html", "", `{"a": "<b>\u559c", "n": 12345678901234567890}`, "", `{"a":"<b>喜","n":12345678901234567890}`},
		{"application/json", "", "[1,\n 2]", "", "[1,\n 2]"},
		{"text/plain", "/source.html", "<p>" + gbkHello + "\r\n", "", "<p>你好\n"},
	} {
		if out := fetch(box, serveAs(t, c.contentType, c.body)+c.path, c.more); out.Text != c.want || out.Truncated {
			t.Errorf("%s %q: got %+v", c.contentType, c.body, out)
		}
	}
	if out := fetch(box, serveAs(t, "application/octet-stream", string(extracttest.PDF("Nests are domed."))), ""); out.Text != "Nests are domed." {
		t.Errorf("got %+v", out)
	}
	if out := fetch(box, serveAs(t, "text/html", `<div id="app"></div><script>run()</script>`), ""); !strings.Contains(out.Note, "no readable text") {
		t.Errorf("got %+v", out)
	}
	for contentType, body := range map[string]string{"image/png": png, "application/octet-stream": "\x00\x01", "application/zip": "PK\x03\x04\x00"} {
		if message := box.Fail(tool.Unreadable, "web_fetch", Reading{URL: serveAs(t, contentType, body)}); !strings.Contains(message, contentType) {
			t.Error(message)
		}
	}
	if message := box.Fail(tool.Unreadable, "web_fetch", Reading{URL: serveAs(t, "text/html", png)}); !strings.Contains(message, "image/png") {
		t.Error(message)
	}
	box.Fail(tool.NotFound, "web_fetch", Reading{URL: serve(t, http.NotFoundHandler())})
}

func TestFetchSamples(t *testing.T) {
	sample := func(name, contentType string) string {
		data, err := os.ReadFile(testenv.Sample(t, "samples/"+name))
		if err != nil {
			t.Fatal(err)
		}
		return serveAs(t, contentType, string(data))
	}
	box := fetchBox(t)
	address := sample("html/made-gbk-undeclared.html", "text/html")
	out := fetch(box, address+"/news/1", `,"include_links":true`)
	if out.Title != "停水通知" || !strings.Contains(out.Text, "王喆") || out.Links[1].URL != address+"/news/files/%E9%80%9A%E7%9F%A5.pdf" {
		t.Errorf("got %+v", out)
	}
	if out := fetch(box, sample("html/made-script-only.html", "text/html"), ""); out.Text != "" || !strings.Contains(out.Note, "no readable text") {
		t.Errorf("got %+v", out)
	}
	if out := fetch(box, sample("documents/gbk-font-zh.pdf", "text/html"), ""); !strings.Contains(out.Text, "我们都是黑体字") {
		t.Errorf("got %+v", out)
	}
}

func TestReadingOnGivesTheSamePageWhole(t *testing.T) {
	var requests atomic.Int32
	address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, strings.Repeat(fmt.Sprint("鹊🐦", requests.Add(1)), 150))
	}))
	box := fetchBox(t)
	var whole strings.Builder
	for out := (fetchOut{Truncated: true}); out.Truncated; {
		out = fetch(box, address, fmt.Sprint(`,"max_chars":100,"offset":`, out.NextOffset))
		whole.WriteString(strings.TrimSuffix(out.Text, text.CutMark))
	}
	if whole.String() != strings.Repeat("鹊🐦1", 150) {
		t.Errorf("got %s", &whole)
	}
	if out := fetch(box, address, ""); !strings.HasPrefix(out.Text, "鹊🐦2") {
		t.Errorf("reading from the top gave an old page: %s", out.Text)
	}
	box.Fail(tool.Invalid, "web_fetch", fetchIn{URL: address, Offset: 450})
}

func TestLinksAreResolvedWhereThePageEndedUp(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/old", http.RedirectHandler("/moved", http.StatusFound))
	mux.Handle("/moved", testenv.Replying(200, `<html><meta http-equiv="Refresh" content="0; URL='/new/page?a=1'">`))
	mux.Handle("/new/page", testenv.Replying(200, `<html><a href="a">A</a> <a href="b">B</a>`))
	address := serve(t, mux)
	out := fetch(fetchBox(t), address+"/old", `,"include_links":true,"max_links":1`)
	if out.URL != address+"/new/page?a=1" || len(out.Links) != 1 || out.Links[0].URL != address+"/new/a" || out.TotalLinks != 2 {
		t.Errorf("got %+v", out)
	}
	loop := serveAs(t, "text/html", `<meta http-equiv=refresh content="1;url=/">Wait`)
	if out := fetch(fetchBox(t), loop, ""); out.Text != "Wait" {
		t.Errorf("got %+v", out)
	}
}

func TestAPageWithNoTitleStillHasTheField(t *testing.T) {
	if out := fetchBox(t).Call("web_fetch", Reading{URL: serveAs(t, "text/html", "<p>a")}); out["title"] != "" {
		t.Errorf("got %v", out)
	}
}
