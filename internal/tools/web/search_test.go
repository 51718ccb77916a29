package web

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"magpie/internal/egress"
	"magpie/internal/testenv"
	"magpie/internal/tool"
	"magpie/internal/tool/tooltest"
)

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// searchBox has every provider at handler.
func searchBox(t *testing.T, handler http.Handler, order ...string) tooltest.Box {
	opts := SearchOptions{Order: order, MaxResults: 20, Endpoints: map[string]Endpoint{}, BingKeyIgnored: true}
	address := serve(t, handler)
	for _, name := range append(order, DuckDuckGoLite) {
		opts.Endpoints[name] = Endpoint{address, "the-key"}
	}
	return tooltest.New(t, []tool.Tool{NewSearcher(egress.Trusted(egress.Limits{}), opts).Tool()})
}

const (
	anyQuery  = `{"query":"喜鹊"}`
	challenge = `<form id="challenge-form"></form>No results.`
	litePage  = `<table><tr class="result-sponsored"><td><a class="result-link" href="https://ad.test/">Ad</a>
		<tr><td><a class="result-link" href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fduckduckgo.com%2Fy.js">Ad</a><tr><td class="result-snippet">Buy
		<tr><td><a class="result-link" href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fa.test%2F%3Fq%3D%2520&rut=1">A  <b>title</b></a>
		<tr><td class="result-snippet"> No results. is a phrase</table>`
	bingPage = `<ol id="b_results"><li class="b_ad"><h2><a href="https://ad.test/">Ad</a></h2>
		<li class="b_algo"><h2><a href="https://www.bing.com/ck/a?p=1&u=a1aHR0cHM6Ly9hLnRlc3QvP3E9JTIw">A title</a></h2>
		<p><span class="algoSlug_icon">Web</span>No results. is a phrase</ol>`
)

func TestEachProvider(t *testing.T) {
	const fields = `"url":"https://a.test/?q=%20","title":"A title"`
	for provider, c := range map[string]struct{ request, reply string }{
		"duckduckgo": {`POST /html/  b=&df=w&kl=wt-wt&q=%22%21w%22+a`, litePage},
		"bing":       {`GET /search?filters=ex1%3A%22ez2%22&mkt=en-US&q=%21w+a  `, bingPage},
		"searxng": {`GET /search?format=json&q=%21w+a&time_range=week  `,
			`{"results":[{` + fields + `,"content":"No results. is a phrase","publishedDate":null},{` + fields + `}],"unresponsive_engines":[["a","b"]]}`},
		"tavily": {`POST /search Bearer the-key {"max_results":3,"query":"!w a","time_range":"week"}`,
			`{"results":[{` + fields + `,"content":"No results.\nis a phrase"}]}`},
		"brave": {`GET /res/v1/web/search?count=3&freshness=pw&q=%21w+a&text_decorations=false the-key `,
			`{"type":"search","web":{"results":[{"url":"https://a.test/?q=%20","title":"&#x41; title","description":"No results&#x2e; is a phrase"}]}}`},
		"bocha": {`POST /v1/web-search Bearer the-key {"count":3,"freshness":"oneWeek","query":"!w a","summary":true}`,
			`{"code":200,"data":{"webPages":{"value":[{"url":"https://a.test/?q=%20","name":"A title","summary":null,"snippet":"No results. is a phrase"}]}}}`},
		"baidu": {`POST /v2/ai_search/web_search Bearer the-key {"messages":[{"content":"!w a","role":"user"}],` +
			`"resource_type_filter":[{"top_k":3,"type":"web"}],"search_recency_filter":"week","search_source":"baidu_search_v2"}`,
			`{"references":[{` + fields + `,"content":"No results. is a phrase"}]}`},
	} {
		var out searchOut
		searchBox(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if got := fmt.Sprintf("%s %s %s %s", r.Method, r.URL, r.Header.Get("Authorization")+r.Header.Get("X-Subscription-Token"), body); got != c.request {
				t.Errorf("%s sent %s", provider, got)
			}
			fmt.Fprint(w, c.reply)
		}), provider).Into(&out, "web_search", `{"query":" !w a","max_results":3,"time_range":"week"}`)
		if want := (hit{Title: "A title", URL: "https://a.test/?q=%20", Snippet: "No results. is a phrase"}); out.Count != 1 || out.Results[0] != want {
			t.Errorf("%s: got %+v", provider, out)
		}
		if ignored := strings.Contains(fmt.Sprint(out.Notes), "key is ignored"); ignored != (provider == "bing") {
			t.Errorf("%s: notes %q", provider, out.Notes)
		}
	}
}

func TestSampleResults(t *testing.T) {
	for _, c := range []struct {
		sample, provider string
		count            int
		first            string
	}{
		{"ddg-html.html", "duckduckgo", 10, "https://rust-lang.org/"},
		{"ddg-html-ad.html", "duckduckgo", 10, "https://www.rtings.com/keyboard/reviews/best/mechanical"},
		{"ddg-lite.html", "duckduckgo", 3, "https://react.dev/blog/2024/12/01/react-19"},
		{"tavily.json", "tavily", 5, "https://medium.com/"},
		{"searxng.json", "searxng", 2, "https://duckdb.org"},
		{"brave.json", "brave", 2, "https://duckdb.org/docs/arrow"},
		{"bocha-ok", "bocha", 1, "https://example.com/a"},
		{"baidu-ok", "baidu", 1, "https://example.com/a"},
	} {
		var out searchOut
		searchBox(t, testenv.SampleReply(t, c.sample), c.provider).Into(&out, "web_search", anyQuery)
		if out.Count != c.count || !strings.HasPrefix(out.Results[0].URL, c.first) || out.Results[0].Title == "" || out.Results[0].Snippet == "" {
			t.Errorf("%s: got %+v", c.sample, out)
		}
	}
}

type refusal struct {
	provider string
	reply    testenv.Reply
	code     tool.Code
	words    string
}

func checkRefusals(t *testing.T, cases []refusal) {
	for _, c := range cases {
		message := searchBox(t, c.reply, c.provider).Fail(c.code, "web_search", anyQuery)
		if !strings.Contains(message, c.words) || strings.Contains(message, "the-key") {
			t.Errorf("%s, %d: %s", c.provider, c.reply.Status, message)
		}
	}
}

func TestSampleRefusals(t *testing.T) {
	blocked := testenv.SampleReply(t, "ddg-blocked.html")
	checkRefusals(t, []refusal{
		{"duckduckgo", blocked, tool.RateLimited, "blocked"},
		{"duckduckgo", testenv.Replying(202, string(blocked.Body)), tool.RateLimited, "blocked"},
		{"bing", testenv.SampleReply(t, "bing-retired"), tool.Unavailable, "retired"},
		{"tavily", testenv.SampleReply(t, "tavily-query-too-long"), tool.Invalid, "Query is too long"},
		{"brave", testenv.SampleReply(t, "brave-bad-key"), tool.Denied, "services.web_search.brave.api_key"},
		{"searxng", testenv.SampleReply(t, "searxng-all-engines-down"), tool.Unavailable, "CAPTCHA"},
		{"bocha", testenv.SampleReply(t, "bocha-no-balance"), tool.Denied, "enough money"},
	})
}

func TestARefusalIsNeverNoResults(t *testing.T) {
	reply := testenv.Replying
	checkRefusals(t, []refusal{
		{"duckduckgo", reply(202, challenge), tool.RateLimited, "blocked"},
		{"duckduckgo", reply(200, challenge), tool.RateLimited, "blocked"},
		{"duckduckgo", reply(200, "Log in to the Wi-Fi"), tool.Unavailable, "not a list of results"},
		{"bing", reply(200, `<ol id="b_results"><li class="b_no">`), tool.Unavailable, "blocked"},
		{"bing", reply(410, ""), tool.Unavailable, "retired"},
		{"searxng", reply(403, "<html>"), tool.Denied, "add json to search.formats"},
		{"searxng", reply(429, ""), tool.RateLimited, "limiter"},
		{"searxng", reply(200, "{}"), tool.Unavailable, "not a list of results"},
		{"tavily", reply(401, `{"detail":{"error":"the-key is wrong"}}`), tool.Denied, "*** is wrong"},
		{"tavily", reply(432, `{"detail":{"error":"plan limit"}}`), tool.Denied, "plan limit"},
		{"tavily", reply(502, `<html>`), tool.Unavailable, "502"},
		{"brave", reply(429, `{"type":"ErrorResponse","error":{"code":"RATE_LIMITED"}}`), tool.RateLimited, "RATE_LIMITED"},
		{"bocha", reply(200, `{"code":"401","msg":"bad key","data":null}`), tool.Denied, "bad key"},
		{"baidu", reply(200, `{"code":216003,"message":"Authentication error"}`), tool.Unavailable, "Authentication error"},
	})
}

func TestNoResults(t *testing.T) {
	for provider, body := range map[string]string{
		"duckduckgo": "<div>No  results.</div>", "searxng": `{"results":[]}`, "tavily": `{"results":[]}`,
		"brave": `{"type":"search"}`, "bocha": `{"code":200,"data":{"webPages":null}}`, "baidu": `{"references":[]}`,
	} {
		if out := searchBox(t, testenv.Replying(200, body), provider).Call("web_search", anyQuery); out["count"] != 0.0 {
			t.Errorf("%s: got %v", provider, out)
		}
	}
}

func TestLiteStandsIn(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/html/", testenv.Replying(202, challenge))
	mux.Handle("/lite/", testenv.Replying(200, litePage))
	if out := searchBox(t, mux, "duckduckgo").Call("web_search", anyQuery); out["count"] != 1.0 {
		t.Errorf("got %v", out)
	}
}

func TestProvidersAreTriedInOrder(t *testing.T) {
	var blockedRequests atomic.Int32
	box := searchBox(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/search" {
			fmt.Fprint(w, bingPage)
			return
		}
		blockedRequests.Add(1)
		fmt.Fprint(w, challenge)
	}), "duckduckgo", "bing")
	if out := box.Call("web_search", anyQuery); out["provider"] != "bing" || !strings.Contains(fmt.Sprint(out["notes"]), "duckduckgo failed") {
		t.Errorf("got %v", out)
	}
	if box.Call("web_search", anyQuery); blockedRequests.Load() != 2 {
		t.Errorf("the blocked provider got %d requests, want one for each of its pages", blockedRequests.Load())
	}
	message := box.Fail(tool.Unavailable, "web_search", `{"query":"a","provider":["Tavily","searxng","duckduckgo"]}`)
	for _, want := range []string{"tavily.api_key", "web_search.base_url", "blocked"} {
		if !strings.Contains(message, want) {
			t.Errorf("no %q in %s", want, message)
		}
	}
	box.Fail(tool.Invalid, "web_search", `{"query":"a","provider":"altavista"}`)
	box.Fail(tool.Invalid, "web_search", `{"query":" "}`)
	box.Fail(tool.Invalid, "web_search", searchIn{Query: strings.Repeat("a", 401)})
}

func TestAListOfComplaintsIsQuoted(t *testing.T) {
	refusal := testenv.Replying(422, `{"detail":[{"loc":["body","query"],"msg":"Query is too short"}]}`)
	if message := searchBox(t, refusal, "tavily").Fail(tool.Invalid, "web_search", anyQuery); !strings.Contains(message, "too short") {
		t.Error(message)
	}
}
