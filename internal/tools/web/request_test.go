package web

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"magpie/internal/text"
	"magpie/internal/tool"
	"magpie/internal/tool/tooltest"
)

func request(box tooltest.Box, address, more string) (out requestOut) {
	box.T.Helper()
	box.Into(&out, "http_request", fmt.Sprintf(`{"url":%q%s}`, address, more))
	return out
}

func TestRequestSendsWhatWasAsked(t *testing.T) {
	address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s %s%s %s", r.Method, r.URL.RawQuery, r.Header.Get("Content-Type"), r.Header.Get("X-N"), body)
	}))
	box := fetchBox(t)
	for more, want := range map[string]string{
		`,"params":{"b":[2,"鹊 &"],"c":true,"d":null}`:                           "GET z=%7e&a=1&b=2&b=%E9%B9%8A+%26&c=true  ",
		`,"method":"post","json_body":{"n":12345678901234567890}`:               `POST z=%7e&a=1&b=0 application/json {"n":12345678901234567890}`,
		`,"method":"PUT","json_body":"{\"a\":1}"`:                               `PUT z=%7e&a=1&b=0 application/json {"a":1}`,
		`,"method":"PATCH","body":"x=1","headers":{"content-type":"t","x-n":5}`: `PATCH z=%7e&a=1&b=0 t5 x=1`,
	} {
		if out := request(box, address+"?z=%7e&a=1&b=0", more); out.Body != want {
			t.Errorf("%s: got %q", more, out.Body)
		}
	}
	for _, more := range []string{`"body":"a","json_body":1`, `"headers":{"a":"b\r\nc: d"}`, `"method":"TRACE"`, `"encoding":"klingon"`} {
		box.Fail(tool.Invalid, "http_request", fmt.Sprintf(`{"url":%q,%s}`, address, more))
	}
}

func TestRequestReportsAnyStatus(t *testing.T) {
	address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Set-Cookie", "session=1")
		w.Header().Set("Location", "/again")
		w.WriteHeader(http.StatusFound)
		fmt.Fprint(w, `{"a": [1]}`)
	}))
	box := fetchBox(t)
	out := request(box, address, `,"follow_redirects":false`)
	if out.Status != 302 || string(out.JSON) != `{"a":[1]}` || out.Headers["location"] != "/again" || out.Headers["set-cookie"] != "" {
		t.Errorf("got %+v", out)
	}
	if message := box.Fail(tool.Unavailable, "http_request", fmt.Sprintf(`{"url":%q}`, address)); !strings.Contains(message, "loop") {
		t.Error(message)
	}
}

func TestRequestCutsBetweenCharacters(t *testing.T) {
	box := fetchBox(t)
	for _, c := range []struct{ contentType, word string }{
		{"text/plain", "你好"}, {"text/plain; charset=utf-8", "你好"}, {"text/plain", gbkHello}, {"text/plain; charset=gbk", gbkHello},
	} {
		address := serveAs(t, c.contentType, strings.Repeat(c.word, 1000))
		for limit := 1024; limit < 1028; limit++ {
			out := request(box, address, fmt.Sprint(`,"max_bytes":`, limit))
			if body, marked := strings.CutSuffix(out.Body, text.CutMark); !marked || !out.Truncated || len(body) < 1000 || strings.Trim(body, "你好") != "" {
				t.Errorf("%s at %d: got %q", c.contentType, limit, strings.Trim(out.Body, "你好"))
			}
		}
	}
}

func TestRequestWithABinaryReply(t *testing.T) {
	box, address := fetchBox(t), serveAs(t, "image/png", png)
	if message := box.Fail(tool.Unreadable, "http_request", fmt.Sprintf(`{"url":%q}`, address)); !strings.Contains(message, "image/png") {
		t.Error(message)
	}
	if out := request(box, address, `,"method":"POST"`); out.Status != 200 || out.Body != "" || out.Note == "" {
		t.Errorf("got %+v", out)
	}
}

func TestRequestTimeout(t *testing.T) {
	address := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	fetchBox(t).Fail(tool.Timeout, "http_request", fmt.Sprintf(`{"url":%q,"timeout":0.1}`, address))
}
