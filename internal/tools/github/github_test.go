package github

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"magpie/internal/egress"
	"magpie/internal/testenv"
	"magpie/internal/tool"
	"magpie/internal/tool/tooltest"
)

const repoArgs = `"owner":"o","repo":"r"`

func newBox(t *testing.T, handler http.Handler) tooltest.Box {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer token" {
			t.Errorf("%s came without the token", r.URL)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	opts := Options{BaseURL: server.URL, Token: "token", AllowWrite: true, PerPage: 20, Location: time.FixedZone("", 8*3600)}
	return tooltest.New(t, New(egress.Trusted(egress.Limits{}), opts).Tools())
}

// replay serves a recording by path and page. Its links name the real host, which a test
// must not reach even if the code under test is wrong, so they get a dead loopback one.
func replay(t *testing.T, name string) tooltest.Box {
	var replies []testenv.Reply
	dead := fmt.Sprint("http://127.0.0.1:", testenv.FreePort(t))
	if err := tool.Unmarshal([]byte(strings.ReplaceAll(string(testenv.SampleReply(t, name).Body), "https://api.github.com", dead)), &replies); err != nil {
		t.Fatal(err)
	}
	return newBox(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, reply := range replies {
			path, query, _ := strings.Cut(reply.Path, "?")
			if _, page, paged := strings.Cut(query, "&page="); path == r.URL.Path && (!paged || page == r.URL.Query().Get("page")) {
				reply.ServeHTTP(w, r)
				return
			}
		}
		http.NotFound(w, r)
	}))
}

func TestSampleReplies(t *testing.T) {
	const org = "octokit-fixture-org"
	if out := replay(t, "github-repo.json").Call("github_get_repo", RepoName{org, "hello-world"}); out["full_name"] != org+"/hello-world" || out["renamed_from"] != nil {
		t.Errorf("got %v", out)
	}
	out := replay(t, "github-renamed.json").Call("github_get_repo", RepoName{org, "rename-repository"})
	if out["full_name"] != org+"/rename-repository-newname" || out["renamed_from"] != org+"/rename-repository" {
		t.Errorf("got %v", out)
	}
	var list listIssuesOut
	replay(t, "github-issues-paged.json").Into(&list, "github_list_issues", RepoName{org, "paginate-issues"})
	if list.Count != 13 || list.Items[0].Number != 13 || list.Items[12].Number != 1 || list.NextCursor != "" {
		t.Errorf("got %+v", list)
	}
	message := newBox(t, testenv.SampleReply(t, "github-rate-limit")).Fail(tool.RateLimited, "github_get_repo", RepoName{"o", "r"})
	if !strings.Contains(message, "retry at 2026-01-01T08:00:00+08:00") {
		t.Error(message)
	}
	checkLargeFile(t, testenv.SampleReply(t, "github-big-file"))
}

func TestLargeFile(t *testing.T) {
	checkLargeFile(t, testenv.Replying(200, `{"type":"file","content":"","encoding":"none"}`))
}

func checkLargeFile(t *testing.T, stub testenv.Reply) {
	box := newBox(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Accept") == "application/vnd.github.raw+json" {
			fmt.Fprint(w, strings.Repeat("鹊", charsPerRead), "end")
			return
		}
		stub.ServeHTTP(w, r)
	}))
	first := box.Call("github_get_file", `{`+repoArgs+`,"path":"big.json"}`)
	rest := box.Call("github_get_file", fmt.Sprintf(`{%s,"path":"big.json","offset":%v}`, repoArgs, first["next_offset"]))
	if first["truncated"] != true || rest["content"] != "end" || rest["truncated"] != false {
		t.Errorf("got %v", rest)
	}
}

func TestCursorVisitsEachIssueOnceAndNoPullRequest(t *testing.T) {
	const total = 500
	isPull := func(n int) bool { return n%3 == 0 || 100 < n && n < 460 }
	box := newBox(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.FormValue("page"))
		size, _ := strconv.Atoi(r.FormValue("per_page"))
		if page > 2 && r.FormValue("after") != fmt.Sprint("Y3Vy+", page, "==") {
			testenv.Replying(422, `{"message":"Pagination with the page parameter is not supported for large datasets"}`).ServeHTTP(w, r)
			return
		}
		var items []string
		for n := (page-1)*size + 1; n <= min(page*size, total); n++ {
			items = append(items, fmt.Sprintf(`{"number":%d,"body":null%s}`, n, map[bool]string{true: `,"pull_request":{"url":"u"}`}[isPull(n)]))
		}
		if page*size < total {
			w.Header().Set("Link", fmt.Sprintf(`</x?page=1>; rel="first", </repositories/1/issues?per_page=%d&after=Y3Vy%%2B%d%%3D%%3D&page=%[2]d>; rel="next"`, size, page+1))
		}
		fmt.Fprintf(w, "[%s]", strings.Join(items, ","))
	}))
	rapid.Check(t, func(rt *rapid.T) {
		in := listIssuesIn{RepoName: RepoName{"o", "r"}, PerPage: rapid.IntRange(25, 100).Draw(rt, "size"), IncludePulls: rapid.Bool().Draw(rt, "pulls")}
		var got, want []int
		for more := true; more; more = in.Cursor != "" {
			var out listIssuesOut
			if box.Into(&out, "github_list_issues", in); out.Count > in.PerPage {
				rt.Fatalf("%d items", out.Count)
			}
			for _, item := range out.Items {
				got = append(got, item.Number)
			}
			in.Cursor = out.NextCursor
		}
		for n := 1; n <= total; n++ {
			if in.IncludePulls || !isPull(n) {
				want = append(want, n)
			}
		}
		if !slices.Equal(got, want) {
			rt.Fatalf("got %v", got)
		}
	})
}

func TestReading(t *testing.T) {
	file := func(content string) testenv.Reply {
		return testenv.Replying(200, `{"type":"file","path":"p","download_url":"https://raw.test/p?token=SECRET","encoding":"base64","content":"`+
			base64.StdEncoding.EncodeToString([]byte(content))+`\n"}`)
	}
	next := map[string]any{"Link": `</next>; rel="next"`}
	replies := map[string]testenv.Reply{
		"/repos/o/r/contents":                             testenv.Replying(200, `[{"name":"a","type":"dir","size":0}]`),
		"/repos/o/r/contents/docs/a%20%231.md?ref=v1%2Fx": file("\xc4\xe3\xba\xc3"),
		"/repos/o/r/contents/logo.png":                    file("\x89PNG\x00"),
		"/repos/o/r/issues/7":                             testenv.Replying(200, `{"number":7,"body":null,"comments":30,"user":{"login":"a"},"labels":[{"name":"bug"}]}`),
		"/repos/o/r/issues/7/comments?page=1&per_page=20": {Status: 200, Headers: next, Body: []byte(`[{"body":"same","user":null}]`)},
		"/search/repositories?page=2&per_page=5&q=a+%26+b&sort=stars": {Status: 200, Headers: next,
			Body: []byte(`{"total_count":40,"items":[{"full_name":"o/r","stargazers_count":9,"description":null}]}`)},
		"/search/code?page=1&per_page=20&q=a": testenv.Replying(200, `{"total_count":1,"items":[{"path":"p","repository":{"full_name":"o/r"}}]}`),
	}
	box := newBox(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if reply, ok := replies[r.RequestURI]; ok {
			reply.ServeHTTP(w, r)
		} else {
			http.NotFound(w, r)
		}
	}))
	for _, c := range []struct{ name, args, want string }{
		{"github_get_file", `{"owner":"","repo":"https://github.com/o/r.git","path":"/"}`, `"type":"directory","path":"/","entries":[{"name":"a"`},
		{"github_get_issue", `{"owner":"o","repo":"http://www.github.com/o/r/issues/7?x=1#top","number":7}`, `"number":7`},
		{"github_get_file", `{"owner":"o","repo":"o/r","path":"docs/a #1.md","ref":"v1/x"}`, `"https://raw.test/p","truncated":false,"total_chars":2,"content":"你好"`},
		{"github_get_issue", `{` + repoArgs + `,"number":"7"}`, `"author":"a","labels":["bug"],"is_pull_request":false,"body":"","comment_list":[{"author":"","created_at":"","body":"same"}],"next_page":2`},
		{"github_search_repos", `{"query":"a & b","per_page":5,"page":2}`, `"stars":9,"forks":0}],"next_page":3`},
		{"github_search_code", `{"query":"a"}`, `{"total_count":1,"items":[{"repository":"o/r","path":"p","html_url":""}]}`},
	} {
		if result, err := box.Run(c.name, c.args); err != nil || !strings.Contains(result.Content[0].Text, c.want) {
			t.Errorf("%s: got %v, %v", c.args, result.Content, err)
		}
	}
	box.Fail(tool.Unreadable, "github_get_file", `{`+repoArgs+`,"path":"logo.png"}`)
	box.Fail(tool.Invalid, "github_get_file", `{`+repoArgs+`,"path":"../../../user"}`)
	box.Fail(tool.Invalid, "github_list_issues", `{`+repoArgs+`,"cursor":"2"}`)
	for _, name := range []RepoName{{"..", "user"}, {"o", "r?x"}, {"o", "a/b/c"}, {"o", ""}} {
		box.Fail(tool.Invalid, "github_get_repo", name)
	}
}

func TestRefusalsNameTheNextStep(t *testing.T) {
	for _, c := range []struct {
		reply testenv.Reply
		code  tool.Code
		words string
	}{
		{testenv.Reply{Status: 403, Headers: map[string]any{"Retry-After": 600}}, tool.RateLimited, "retry at"},
		{testenv.Replying(403, `{"message":"You have exceeded a secondary rate limit"}`), tool.RateLimited, "retry at"},
		{testenv.Replying(401, `{"message":"Bad credentials"}`), tool.Denied, "services.github.token"},
		{testenv.Replying(403, `{"message":"Resource not accessible"}`), tool.Denied, "rights"},
		{testenv.Replying(404, `{"message":"Not Found"}`), tool.NotFound, "private repository"},
		{testenv.Replying(422, `{"message":"Validation Failed","errors":[{"message":"longer than 256"}]}`), tool.Invalid, "longer than 256"},
		{testenv.Replying(502, `<html>`), tool.Unavailable, "try again later"},
		{testenv.Reply{Status: 301, Headers: map[string]any{"Location": "/loop"}}, tool.Unavailable, "301"},
	} {
		if message := newBox(t, c.reply).Fail(c.code, "github_search_repos", `{"query":"a"}`); !strings.Contains(message, c.words) {
			t.Errorf("%d: %s", c.reply.Status, message)
		}
	}
}

func TestCreateIssue(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("POST /repos/o/r/issues", http.RedirectHandler("/repositories/1/issues", http.StatusTemporaryRedirect))
	mux.HandleFunc("POST /repositories/1/issues", func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) != `{"body":"","labels":["a","b"],"title":"标题"}` {
			t.Errorf("sent %s", body)
		}
		testenv.Replying(201, `{"number":8}`).ServeHTTP(w, r)
	})
	args := `{` + repoArgs + `,"title":"标题","labels":"a,b"}`
	if out := newBox(t, mux).Call("github_create_issue", args); out["number"] != 8.0 {
		t.Errorf("got %v", out)
	}
	newBox(t, testenv.Replying(502, "")).Fail(tool.Unknown, "github_create_issue", args)

	for setting, opts := range map[string]Options{"services.github.allow_write": {Token: "token"}, tokenSetting: {AllowWrite: true}} {
		if got := tooltest.New(t, New(nil, opts).Tools()).Fail(tool.Disabled, "github_create_issue", args); got != setting {
			t.Errorf("named %s, want %s", got, setting)
		}
	}
}
