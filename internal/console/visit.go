package console

import (
	"bytes"
	"cmp"
	"errors"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"magpie/internal/tool"
)

// visit is one request and the way to answer it.
type visit struct {
	*http.Request
	language
	w       http.ResponseWriter
	console *Console
	// admitted is set once the visitor is known to be the owner.
	admitted bool
}

// field is a value of the form or the query, without space around it.
func (v *visit) field(name string) string { return strings.TrimSpace(v.Form.Get(name)) }

// number is a field that counts something, or zero.
func (v *visit) number(name string) int64 {
	n, _ := strconv.ParseInt(v.field(name), 10, 64)
	return max(n, 0)
}

// base is the console's address as the browser sees it, without a slash at the end.
func (v *visit) base() string {
	scheme := cmp.Or(v.Header.Get("X-Forwarded-Proto"), "http")
	return strings.TrimSuffix(cmp.Or(v.Header.Get(baseHeader), scheme+"://"+v.Host), "/")
}

// wantsPage is false for the script's own requests.
func (v *visit) wantsPage() bool {
	return v.Method != http.MethodPost && v.Header.Get(baseHeader) == ""
}

func (v *visit) render(name string, data any) (template.HTML, error) {
	var out bytes.Buffer
	err := v.console.templates[v.language]().ExecuteTemplate(&out, name, data)
	return template.HTML(out.String()), err
}

func (v *visit) answer(status int, name string, data any) error {
	html, err := v.render(name, data)
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = v.w.Write([]byte(html)) // the browser has left
	return nil
}

// fragment answers with one template.
func (v *visit) fragment(name string, data any) error { return v.answer(http.StatusOK, name, data) }

// done answers an action with a few words.
func (v *visit) done(en, zh string, args ...any) error {
	return v.fragment("done", v.sayf(en, zh, args...))
}

// page answers with a template inside the frame that all pages share.
func (v *visit) page(name string, data any) error { return v.framed(http.StatusOK, name, data) }

func (v *visit) framed(status int, name string, data any) error {
	body, err := v.render(name, data)
	if err != nil {
		return err
	}
	f := frame{Page: name, Body: body, Title: "magpie"}
	if v.admitted {
		f.Version, f.Sections = v.console.Version, v.sections()
	}
	for i, s := range f.Sections {
		if s.Name == name || s.Name == "memory" && name == "document" {
			f.Sections[i].Current, f.Title = true, s.Title+" · magpie"
		}
	}
	return v.answer(status, "frame", f)
}

type frame struct {
	Page, Title, Version string
	Sections             []section
	Body                 template.HTML
}

type section struct {
	Name, Link, Title string
	Current           bool
}

func (l language) sections() []section {
	return []section{
		{Name: "overview", Link: "./", Title: l.say("Overview", "概览")},
		{Name: "tools", Link: "tools", Title: l.say("Tools", "工具")},
		{Name: "servers", Link: "servers", Title: l.say("Servers", "服务器")},
		{Name: "memory", Link: "memory", Title: l.say("Memory", "记忆")},
		{Name: "qq", Link: "qq", Title: "QQ"},
		{Name: "chat", Link: "chat", Title: l.say("Chat", "对话")},
		{Name: "activity", Link: "activity", Title: l.say("Activity", "活动")},
	}
}

// problem is an error as it is shown: its kind in the owner's language, then its own words.
type problem struct{ Kind, Message string }

func (v *visit) problem(err error) *problem {
	if err == nil {
		return nil
	}
	return &problem{v.outcome(string(tool.CodeOf(err))), v.console.Redact(err.Error())}
}

func (v *visit) fail(err error) {
	status := http.StatusBadRequest
	switch tool.CodeOf(err) {
	case tool.NotFound:
		status = http.StatusNotFound
	case tool.Conflict:
		status = http.StatusConflict
	case tool.Denied:
		status = http.StatusForbidden
	case tool.Unavailable:
		status = http.StatusServiceUnavailable
	case tool.Internal:
		if status = http.StatusInternalServerError; v.Context().Err() == nil {
			v.console.Log.Error("the console failed", "path", v.URL.Path, "error", err)
		}
	}
	if status >= http.StatusInternalServerError && !v.admitted {
		err = errors.New(v.say("magpie cannot reach its database; run 'magpie doctor'", "magpie 连不上数据库，请运行 magpie doctor 查看原因"))
	}
	if v.wantsPage() {
		_ = v.framed(status, "failure", v.problem(err))
	} else {
		_ = v.answer(status, "problem", v.problem(err))
	}
}

// place is a page's own address, from which it makes links to its other views.
type place struct {
	path  string
	query url.Values
}

func (v *visit) place() place { return place{"." + v.URL.Path, v.URL.Query()} }

// Get is a value of the query.
func (p place) Get(name string) string { return strings.TrimSpace(p.query.Get(name)) }

// With is the address with some of its query changed. Pairs are names and values; an empty value is left out.
func (p place) With(pairs ...string) string {
	query := maps.Clone(p.query)
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return strings.TrimSuffix(p.path+"?"+query.Encode(), "?")
}
