package console

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"magpie/internal/kb"
	"magpie/internal/store"
)

// Host is a program that can use magpie.
type Host struct{ Name, Title string }

// Entry is what goes into a host's settings.
type Entry struct {
	Host
	Text string
	// Masked is set if Text lacks its token, and Guest if that has only guest rights.
	Masked, Guest bool
}

// Hosts writes the entries of hosts.
type Hosts interface {
	All() []Host
	// Entry changes nothing unless reveal is set. Then it may add a named token to the config.
	Entry(ctx context.Context, host, url string, reveal bool) (Entry, error)
}

// Finding is the outcome of one of the doctor's checks. Verdict is ok, off, warning or failed.
type Finding struct{ Topic, Verdict, Detail, Fix string }

// part is a card of the overview.
type part struct {
	health
	Icon, Name, Link, Detail string
}

type overviewPage struct {
	place
	Parts   []part
	Servers []server
	Chart   chart
	Hosts   []Host
	Entry   Entry
	// Questions counts the approvals that wait.
	Questions int
	// FirstRun is set until a host has made a call.
	FirstRun                   bool
	HasMemory, HasModel, HasQQ bool
}

func (c *Console) overview(v *visit) (err error) {
	ctx, cfg := v.Context(), c.Config()
	p := overviewPage{place: v.place(), Servers: c.listServers(v), Hosts: c.Hosts.All(), HasModel: cfg.LLM.Model != "", HasQQ: cfg.QQ.Enabled()}
	link, err := c.qqPart(v)
	if err != nil {
		return err
	}
	storage, memories := c.storagePart(v)
	p.Parts, p.HasMemory = []part{link, c.modelPart(v), storage, c.toolsPart(v, p.Servers)}, memories > 0
	if p.Chart, err = c.chart(v); err != nil {
		return err
	}
	if p.Entry, err = c.entry(v, cmp.Or(v.field("host"), p.Hosts[0].Name), false); err != nil {
		return err
	}
	questions, err := c.Assistant().Pending(ctx)
	if err != nil {
		return err
	}
	const ownTrials = 200 // more calls than anyone makes before connecting a host
	calls, err := c.Store.Audit(ctx, store.AuditFilter{Limit: ownTrials})
	if err != nil {
		return err
	}
	p.Questions = len(questions)
	p.FirstRun = len(calls) < ownTrials && !slices.ContainsFunc(calls, func(call store.AuditedCall) bool {
		return !slices.Contains([]string{via, "cli", "chat", "doctor"}, call.Via)
	})
	return v.page("overview", p)
}

func (c *Console) entry(v *visit, host string, reveal bool) (Entry, error) {
	return c.Hosts.Entry(v.Context(), host, v.base()+c.Config().Server.StreamableHTTPPath, reveal)
}

func (c *Console) revealEntry(v *visit) error {
	entry, err := c.entry(v, v.field("host"), true)
	if err != nil {
		return err
	}
	return v.fragment("entry", entry)
}

// modelPart goes by the last request. Asking costs money, so no page does it unbidden.
func (c *Console) modelPart(v *visit) part {
	cfg := c.Config()
	p := part{Icon: "chat", Name: v.say("Model", "模型"), Link: "chat", Detail: cfg.LLM.Model}
	if address, err := url.Parse(cfg.LLM.BaseURL); err == nil && cfg.LLM.Model != "" {
		p.Detail += " · " + address.Host
	}
	switch trial := c.Assistant().LastTrial(); {
	case cfg.LLM.Model == "":
		p.health = health{Tone: quiet, State: v.say("Not set up", "未配置"), Fix: v.say("Chat and answers in groups need one.", "对话和群聊回复需要模型。")}
	case trial == nil:
		p.health = health{Tone: quiet, State: v.say("Not tried yet", "尚未检测")}
	case trial.Failure != nil:
		p.health = health{bad, v.say("Failed", "请求失败"), c.Redact(trial.Failure.Error()), v.say("Check llm.base_url, llm.api_key and llm.model.", "请检查 llm.base_url、llm.api_key 和 llm.model。")}
	default:
		p.health = health{Tone: good, State: v.say("Answering", "正常")}
		p.Detail = cfg.LLM.Model + " · " + v.when(trial.At, time.Now(), cfg.Location)
	}
	return p
}

func (c *Console) storagePart(v *visit) (p part, memories int) {
	p = part{Icon: "memory", Name: v.say("Storage", "存储"), Link: "memory", Detail: "SQLite", Tone: good, State: v.say("Working", "正常")}
	if c.Store.Shared() {
		p.Detail = "PostgreSQL"
	}
	service, err := c.Knowledge()
	if err != nil {
		return p, 0 // memory is switched off, and the sign-in has just been read from the store
	}
	stats, err := service.Base.Stats(v.Context(), nil) // of no scope, which is quick and still has the size and any trouble
	if err == nil {
		memories, err = c.Store.KB().Count(v.Context(), store.Selection{Scopes: []string{kb.AllScopes}, Now: time.Now().UnixMilli()})
	}
	p.Detail += " · " + size(stats.Bytes) + " · " + v.count(memories, "memory", "memories", "条记忆")
	if err != nil {
		p.health = health{Tone: bad, State: v.say("Failed", "出错了"), Cause: c.Redact(err.Error())}
	} else if len(stats.Trouble) > 0 {
		p.health = health{Tone: warn, State: v.say("Needs a look", "需要留意"), Cause: c.Redact(strings.Join(stats.Trouble, "\n"))}
	}
	return p, memories
}

func (c *Console) toolsPart(v *visit, servers []server) part {
	var own, upstream int
	for _, t := range c.Catalog.All() {
		if t.Server != "" {
			upstream++
		} else if t.Off == "" && !t.Hidden {
			own++
		}
	}
	p := part{
		Icon: "tools", Name: v.say("Tools", "工具"), Link: "tools", Tone: good, State: v.sayf("%s ready", "%s 个可用", digits(own+upstream)),
		Detail: v.sayf("%s built in · %s from servers", "内置 %s 个 · 外接 %s 个", digits(own), digits(upstream)),
	}
	if slices.ContainsFunc(servers, func(s server) bool { return s.Tone == bad }) {
		p.Tone, p.Fix = warn, v.say("A server has failed; see below.", "有服务器故障，见下方")
	}
	return p
}

func (c *Console) check(v *visit) error {
	type row struct {
		health
		Topic, Detail string
	}
	var rows []row
	assistant := c.Assistant() // one that a reload brings meanwhile has other settings
	for _, f := range c.Doctor(v.Context()) {
		h := map[string]health{
			"ok": {Tone: good, State: v.say("Fine", "正常")}, "off": {Tone: quiet, State: v.say("Off", "未启用")},
			"warning": {Tone: warn, State: v.say("Warning", "注意")}, "failed": {Tone: bad, State: v.say("Failed", "故障")},
		}[f.Verdict]
		h.Fix = f.Fix
		rows = append(rows, row{h, v.topic(f.Topic), f.Detail})
		if f.Topic == "model" && h.Tone == good {
			assistant.NoteTrial(nil)
		} else if f.Topic == "model" && h.Tone == bad && v.Context().Err() == nil {
			assistant.NoteTrial(errors.New(f.Detail))
		}
	}
	return v.fragment("findings", rows)
}

func (l language) topic(topic string) string {
	word, name, _ := strings.Cut(topic, " ")
	zh, known := map[string]string{
		"config": "配置", "storage": "存储", "server": "服务器 " + name, "model": "模型", "embeddings": "向量模型",
		"search": "网页搜索", "mail": "邮件", "tools": "工具",
	}[word]
	if !known {
		return topic
	}
	return l.say(topic, zh)
}
