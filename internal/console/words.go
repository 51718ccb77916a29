package console

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"magpie/internal/agent"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// language is one of the console's two. Every text is written in both, side by side where it is
// used, so that neither can be missing or fall behind.
type language string

const (
	english language = "en"
	chinese language = "zh-CN"
)

// languageOf is the visitor's own choice, or else the browser's first.
func languageOf(r *http.Request) language {
	wanted := r.Header.Get("Accept-Language")
	if chosen, err := r.Cookie("magpie_language"); err == nil {
		wanted = chosen.Value
	}
	if strings.HasPrefix(strings.ToLower(wanted), "zh") {
		return chinese
	}
	return english
}

func (l language) say(en, zh string) string {
	if l == chinese {
		return zh
	}
	return en
}

func (l language) sayf(en, zh string, args ...any) string { return fmt.Sprintf(l.say(en, zh), args...) }

// count words a number of things.
func (l language) count(n any, one, many, zh string) string {
	if fmt.Sprint(n) == "1" {
		many = one
	}
	return digits(n) + " " + l.say(many, zh)
}

// digits writes a whole number in groups of three.
func digits(n any) string {
	s := fmt.Sprint(n)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

func took(micros int64) string {
	switch ms := float64(micros) / 1000; {
	case ms < 0.1:
		return "<0.1 ms"
	case ms < 10:
		return fmt.Sprintf("%.1f ms", ms)
	case ms < 1000:
		return fmt.Sprintf("%.0f ms", ms)
	default:
		return fmt.Sprintf("%.1f s", ms/1000)
	}
}

func size(bytes int64) string {
	switch {
	case bytes < 1<<20:
		return fmt.Sprintf("%d KB", (bytes+1023)>>10)
	case bytes < 1<<30:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(bytes)/(1<<20)), ".0") + " MB"
	}
	return fmt.Sprintf("%.1f GB", float64(bytes)/(1<<30))
}

// when writes a time with as much of its date as differs from today's.
func (l language) when(t, now time.Time, zone *time.Location) string {
	switch t, now = t.In(zone), now.In(zone); {
	case t.Year() != now.Year():
		return t.Format(l.say("2 Jan 2006", "2006年1月2日"))
	case t.YearDay() != now.YearDay():
		return t.Format(l.dayAndTime())
	}
	return t.Format(time.TimeOnly)
}

func (l language) dayAndTime() string { return l.say("2 Jan 15:04", "1月2日 15:04") }

func (l language) scope(scope string) string {
	switch kind, id, _ := strings.Cut(scope, ":"); kind {
	case tool.OwnerScope:
		return l.say("Only me", "仅自己")
	case tool.PublicScope:
		return l.say("Public", "公开")
	case "user":
		return l.say("Person ", "用户 ") + id
	case "group":
		return l.say("Group ", "群 ") + id
	}
	return scope
}

// outcomes lists how a call can end: the code, then its words. A family of tools may have more.
func outcomes() [][3]string {
	return [][3]string{
		{store.Succeeded, "Succeeded", "成功"},
		{"failed", "Any failure", "所有失败"},
		{string(tool.Invalid), "Invalid input", "输入有误"},
		{string(tool.NotFound), "Not found", "未找到"},
		{string(tool.Conflict), "Conflict", "有冲突"},
		{string(tool.Denied), "Denied", "被拒绝"},
		{string(tool.Disabled), "Switched off", "未启用"},
		{string(tool.TooLarge), "Too large", "内容过大"},
		{string(tool.Unreadable), "Unreadable", "无法读取"},
		{string(tool.RateLimited), "Rate limited", "超出限额"},
		{string(tool.Timeout), "Timed out", "超时"},
		{string(tool.Cancelled), "Cancelled", "已取消"},
		{string(tool.Unavailable), "Unavailable", "服务不可用"},
		{string(tool.Unknown), "Outcome unknown", "结果未知"},
		{"UPSTREAM_ERROR", "Server's error", "服务器报错"},
		{string(tool.Internal), "Failed", "出错了"},
	}
}

func (l language) outcome(code string) string {
	for _, o := range outcomes() {
		if o[0] == code {
			return l.say(o[1], o[2])
		}
	}
	return code
}

// reason says why a call needs approval.
func (l language) reason(r agent.Reason) string {
	zh, known := map[agent.Reason]string{
		agent.Destroys:   "会删除或覆盖内容",
		agent.Outward:    "会以你的名义对外操作",
		agent.Upstream:   "用到的工具没有标明只读",
		agent.Publishes:  "会写入公开记忆，其他人也能读到",
		agent.UnknownURL: "要访问的地址既不是你给的，也不来自之前的结果，可能把隐私数据带出去",
	}[r]
	if !known {
		zh = "需要你的许可"
	}
	return l.say("This call "+string(r)+".", "这次调用"+zh+"。")
}

// tone is the colour of a state.
type tone string

const (
	good  tone = "good"
	warn  tone = "warn"
	bad   tone = "bad"
	quiet tone = "quiet"
)

// health is how a part is doing and, if badly, why and what to do.
type health struct {
	Tone              tone
	State, Cause, Fix string
}
