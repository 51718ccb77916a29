package web

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"magpie/internal/egress"
	"magpie/internal/extract/extracttest"
	"magpie/internal/text"
	"magpie/internal/tool"
	"magpie/internal/tool/tooltest"
)

func limitedFetcher(t *testing.T, limit int64) (*Fetcher, tooltest.Box) {
	f := NewFetcher(egress.Guarded(egress.Policy{AllowPrivate: true}, egress.Limits{MaxBytes: limit}), text.Decoder{})
	return f, tooltest.New(t, []tool.Tool{f.Tool()})
}

func TestALoweredLimitCutsPagesBetweenCharacters(t *testing.T) {
	for _, c := range []struct{ contentType, head, unit, reads string }{
		{"text/html", "<p>", "喜鹊🐦", "喜鹊🐦"},
		{"text/html; charset=utf-8", "<p>", "喜鹊🐦", "喜鹊🐦"},
		{"text/html", "<p>", gbkHello + "\x95\x32\x82\x36", "你好𠀀"},
		{"text/html", "<meta charset=big5>", big5Magpie, "喜鵲"},
		{"text/plain", "", "喜鹊🐦", "喜鹊🐦"},
		{"text/plain", "", gbkHello, "你好"},
		{"text/plain", "\xff\xfe", "\x9c\x55\x3d\xd8\x26\xdc", "喜🐦"},
		{"text/plain; charset=utf-16le", "", "a\x00b\x00", "ab"},
	} {
		address := serveAs(t, c.contentType, c.head+strings.Repeat(c.unit, 100))
		for limit := int64(100); limit < 110; limit++ {
			_, box := limitedFetcher(t, limit)
			out := fetch(box, address, "")
			if len(out.Text) < 40 || !strings.HasPrefix(strings.Repeat(c.reads, 100), out.Text) || !strings.Contains(out.Note, fmt.Sprint("first ", limit, " bytes")) {
				t.Errorf("%s %q cut at %d: got %+v", c.contentType, c.unit, limit, out)
			}
		}
	}
}

func TestWhatCannotBeCutIsRefused(t *testing.T) {
	f, box := limitedFetcher(t, 100)
	if out := fetch(box, serveAs(t, "text/plain", strings.Repeat("a", 100)), ""); len(out.Text) != 100 || out.Note != "" {
		t.Errorf("a page that just fits gave %+v", out)
	}
	box.Fail(tool.TooLarge, "web_fetch", Reading{URL: serveAs(t, "text/html", string(extracttest.PDF("Nests are domed.")))})
	box.Fail(tool.TooLarge, "web_fetch", Reading{URL: serveAs(t, "application/json", "["+strings.Repeat("1,", 100)+"1]")})
	if _, err := f.Read(t.Context(), Reading{URL: serveAs(t, "text/html", strings.Repeat("a", 101))}); tool.CodeOf(err) != tool.TooLarge {
		t.Errorf("Read, whose result is stored, gave %v", err)
	}

	_, box = limitedFetcher(t, 0)
	box.Fail(tool.TooLarge, "web_fetch", Reading{URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for part, err := strings.Repeat("<p>endless", 1000), error(nil); err == nil; {
			_, err = fmt.Fprint(w, part)
		}
	}))})
}
