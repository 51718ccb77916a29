package app

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"magpie/internal/bridge"
	"magpie/internal/gateway"
	"magpie/internal/hosts"
	"magpie/internal/onebot"
	"magpie/internal/secret"
	"magpie/internal/tool"
)

// checkPatience bounds each of the doctor's checks.
const checkPatience = 45 * time.Second

// Verdict is how a part of magpie is doing.
type Verdict string

// The verdicts.
const (
	Fine    Verdict = "ok"
	NotUsed Verdict = "off"
	Risky   Verdict = "warning"
	Broken  Verdict = "failed"
)

// Finding is the outcome of one check. Every failure has a Fix.
type Finding struct {
	Topic   string  `json:"topic"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix,omitzero"`
}

func passed(topic, detail string) []Finding {
	return []Finding{{Topic: topic, Verdict: Fine, Detail: detail}}
}

func outcome(topic string, err error, fine, fix string) []Finding {
	if err != nil {
		return []Finding{{topic, Broken, err.Error(), fix}}
	}
	return passed(topic, fine)
}

// Doctor tries each part that is set up for real, all at once: it starts the upstreams, signs
// in to QQ and mail, and sends one small request to the model, the embedder and the search.
func (a *App) Doctor(ctx context.Context) []Finding {
	checks := []func(context.Context) []Finding{
		a.checkConfig, a.checkStorage, a.checkMemory, a.checkUpstreams, a.checkQQ, a.checkModel, a.checkEmbeddings, a.checkSearch, a.checkMail,
	}
	results := make([][]Finding, len(checks))
	ctx, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { results[i] = check(ctx) })
	}
	running.Wait()
	findings := append(slices.Concat(results...), a.checkToolList()...)
	for i := range findings {
		findings[i].Detail = a.Redact(findings[i].Detail)
	}
	return findings
}

func (a *App) checkConfig(context.Context) []Finding {
	cfg := a.Config()
	findings := passed("config", cmp.Or(cfg.File, "no file, so the defaults apply; 'magpie init' writes one"))
	for _, warning := range cfg.Warnings {
		findings = append(findings, Finding{Topic: "config", Verdict: Risky, Detail: warning})
	}
	holdsSecrets := slices.ContainsFunc(cfg.Secrets(), func(s secret.String) bool { return s != "" })
	for _, file := range []string{cfg.File, cfg.EnvFile} {
		if info, err := os.Stat(file); err == nil && holdsSecrets && info.Mode()&0o044 != 0 && runtime.GOOS != "windows" {
			findings = append(findings, Finding{"config", Risky, "other users of this machine can read " + file, "chmod 600 it, if it holds a key"})
		}
	}
	return findings
}

func (a *App) checkStorage(ctx context.Context) []Finding {
	place, fix := a.Config().Database(), "check that its folder is yours to write, and that the disk has room"
	if a.Store.Shared() {
		place, fix = "PostgreSQL", "check that PostgreSQL is running, and its address under storage"
	}
	return outcome("storage", a.Store.SetSetting(ctx, "checked_at", time.Now().UTC().Format(time.RFC3339)), place+" can be written", fix)
}

// checkMemory reports only trouble, such as an AstrBot-MCP database that could not be imported.
func (a *App) checkMemory(ctx context.Context) (findings []Finding) {
	service, err := a.Knowledge()
	if err != nil {
		return nil
	}
	stats, _ := service.Base.Stats(ctx, []string{tool.PublicScope}) // checkStorage reports a database that fails
	for _, trouble := range stats.Trouble {
		findings = append(findings, Finding{"memory", Broken, trouble, "correct that setting under services.knowledge, then restart magpie"})
	}
	return findings
}

func (a *App) checkUpstreams(ctx context.Context) (findings []Finding) {
	a.gateway.want()
	a.Gateway().Try(ctx)
	for _, s := range a.Gateway().Status() {
		topic := "server " + s.Name
		if s.State == gateway.Connected {
			findings = append(findings, Finding{Topic: topic, Verdict: Fine, Detail: fmt.Sprintf("%d tools over %s (%s)", len(s.Tools), s.Transport, s.Protocol)})
		} else {
			detail := append([]string{cmp.Or(s.Cause, "it has not answered yet")}, s.Stderr[max(0, len(s.Stderr)-5):]...)
			findings = append(findings, Finding{topic, Broken, strings.Join(detail, "\n"), "correct mcpServers." + s.Name + ", or give it enabled: false"})
		}
		for _, note := range s.Notes {
			findings = append(findings, Finding{Topic: topic, Verdict: Risky, Detail: note})
		}
	}
	return findings
}

func (a *App) checkQQ(ctx context.Context) []Finding {
	const fix = "check that NapCat is running and signed in, and that qq.url, qq.token and qq.bot match it"
	status, err := a.QQ().Check(ctx)
	switch {
	case err != nil:
		return outcome("QQ", err, "", fix)
	case status.State == bridge.Off:
		return []Finding{{"QQ", NotUsed, "not set up", "set qq.bot and qq.allowed_senders"}}
	case status.State != onebot.Online:
		return []Finding{{"QQ", Broken, fmt.Sprintf("%s: %s", status.State, status.Detail), fix}}
	}
	findings := passed("QQ", fmt.Sprintf("online as %s (%s)", status.Nickname, status.Account))
	if len(a.Config().QQ.AllowedSenders) == 0 {
		findings = append(findings, Finding{"QQ", Risky, "no private message reaches the agent", "put your own number in qq.allowed_senders"})
	}
	return findings
}

func (a *App) checkModel(ctx context.Context) []Finding {
	cfg := a.Config()
	if cfg.LLM.Model == "" {
		finding := Finding{"model", NotUsed, "none; 'magpie chat' and QQ groups need one", "set llm.base_url, llm.api_key and llm.model"}
		if cfg.Agent.Kind == "builtin" {
			finding.Verdict, finding.Detail = Broken, "agent.kind is builtin, but there is no model"
		}
		return []Finding{finding}
	}
	asked := time.Now()
	_, err := a.Model().Ask(ctx, "Reply with the one word: ok")
	return outcome("model", err, fmt.Sprintf("%s answered in %.1f s", cfg.LLM.Model, time.Since(asked).Seconds()),
		"check llm.base_url, llm.api_key and llm.model")
}

func (a *App) checkEmbeddings(ctx context.Context) []Finding {
	embedder := a.kbOptions(a.Config()).Embedder
	if embedder == nil {
		return []Finding{{Topic: "embeddings", Verdict: NotUsed, Detail: "memory is searched by keywords, which needs none"}}
	}
	vector, err := embedder.Query(ctx, "magpie")
	return outcome("embeddings", err, fmt.Sprintf("%s gives %d dimensions", embedder.Model(), len(vector)),
		"check base_url, api_key and model under services.knowledge.embedding; meanwhile memory is searched by keywords")
}

func (a *App) checkSearch(ctx context.Context) []Finding {
	const fix = "check provider, base_url and api_key under services.web_search, or choose another provider"
	result := a.Catalog.Call(ctx, tool.Call{Name: "web_search", Args: []byte(`{"query":"magpie"}`), Caller: tool.Owner("doctor")})
	if result.Err != nil {
		if result.Err.Code == tool.Disabled {
			return []Finding{{Topic: "search", Verdict: NotUsed, Detail: result.Err.Message}}
		}
		return []Finding{{"search", Broken, result.Err.Message, fix}}
	}
	var found struct {
		Provider string   `json:"provider"`
		Count    int      `json:"count"`
		Notes    []string `json:"notes"`
	}
	err := tool.Unmarshal([]byte(result.Blocks()[0].Text), &found)
	findings := outcome("search", err, fmt.Sprintf("%s gave %d results", found.Provider, found.Count), fix)
	for _, note := range found.Notes {
		findings = append(findings, Finding{Topic: "search", Verdict: Risky, Detail: note})
	}
	return findings
}

func (a *App) checkMail(ctx context.Context) (findings []Finding) {
	if !a.Config().Services.Mail.Enabled {
		return []Finding{{"mail", NotUsed, "not set up", "fill in services.mail"}}
	}
	for _, server := range a.CheckMail(ctx) {
		fix := fmt.Sprintf("check %[1]s_host, %[1]s_port, %[1]s_ssl, username and password under services.mail", strings.ToLower(server.Protocol))
		findings = append(findings, outcome("mail", server.Err, fmt.Sprintf("signed in to %s (%s)", server.Address, server.Protocol), fix)...)
	}
	return findings
}

func (a *App) checkToolList() []Finding {
	listed, size := a.Catalog.List(tool.Owner("doctor")), 0
	for _, t := range listed {
		size += len(t.Listing()) + 1
	}
	findings := passed("tools", fmt.Sprintf("%d tools in %d bytes, which a host sends to its model with every request", len(listed), size))
	for _, misfit := range hosts.Misfits(listed) {
		findings = append(findings, Finding{"tools", Risky, misfit.Problem, misfit.Fix})
	}
	return findings
}
