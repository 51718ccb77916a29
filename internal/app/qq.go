package app

import (
	"context"
	"time"

	"magpie/internal/bridge"
	"magpie/internal/config"
	"magpie/internal/egress"
	"magpie/internal/groupchat"
	"magpie/internal/kb"
	"magpie/internal/llm"
	"magpie/internal/onebot"
	"magpie/internal/tool"
	"magpie/internal/tools/qq"
)

type qqPart struct{ bridge *bridge.Bridge }

// QQ returns the bridge, with its inbox and outbox. It is there even if QQ is not set up.
func (a *App) QQ() *bridge.Bridge { return a.qq.bridge }

func (a *App) qqTools(cfg *config.Config) []tool.Tool {
	if a.qq.bridge == nil {
		a.qq.bridge = bridge.New(a.Store, a.Log, a.Redact)
	}
	q, security := &cfg.QQ, cfg.Security
	policy := egress.Policy{AllowPrivate: security.AllowPrivateNetworks, AllowFakeIP: security.AllowFakeIP, BlockedDomains: security.BlockedDomains}
	limits := egress.Limits{MaxBytes: onebot.MaxUpload, UserAgent: security.UserAgent}
	opts := bridge.Options{
		Always: a.mode == Serve, Senders: q.AllowedSenders, Groups: q.AllowedGroups, ReachAll: q.Reach == "all", ListenGroups: q.ListenGroups,
		Answerer: a.groupAnswerer(cfg), MemberRate: q.MemberRate, GroupRate: q.GroupRate, Greeting: q.Greeting,
		Pace: q.Pace, Keep: time.Duration(q.KeepDays * float64(24*time.Hour)), Decoder: decoder(cfg),
		Fetch: egress.Guarded(policy, limits), // QQ's own hosts need not be among the allowed domains
	}
	if q.Enabled() {
		opts.Link = onebot.Options{URL: q.URL, Token: q.Token, Listen: q.Listen, ListenToken: q.ListenToken, Account: onebot.ID(q.Bot), Timeout: q.Timeout}
	}
	a.qq.bridge.Configure(opts)

	policy.AllowedDomains = security.AllowedDomains
	toolOptions := qq.Options{
		Bridge: a.qq.bridge, Persona: q.ReadPersona, Fetch: egress.Guarded(policy, limits), Location: cfg.Location,
		AllowModeration: q.AllowModeration, ClaimLease: q.ClaimLease,
		MaxMessageChars: q.MaxMessageChars, DefaultHistory: q.DefaultHistoryCount, MaxHistoryCount: q.MaxHistoryCount,
	}
	if cfg.Services.Files.Enabled {
		toolOptions.Files = newSandbox(cfg, cfg.Services.Files.Root)
	}
	return qq.Tools(toolOptions)
}

// groupAnswerer hands over all that a group can reach.
func (a *App) groupAnswerer(cfg *config.Config) *groupchat.Answerer {
	if cfg.LLM.Model == "" {
		return nil
	}
	return groupchat.New(groupchat.Options{
		Model: llm.New(egress.Plain(), modelOptions(cfg.LLM)), Persona: cfg.QQ.ReadGroupPersona, Public: a.publicPassages,
		Location: cfg.Location, Timeout: cfg.QQ.GroupTimeout,
	})
}

func (a *App) publicPassages(ctx context.Context, query string) (passages []string, err error) {
	service, err := a.Knowledge()
	if tool.CodeOf(err) == tool.Disabled {
		return nil, nil
	}
	found, err := service.Base.Search(ctx, kb.Query{Text: query, Scopes: []string{tool.PublicScope}, Limit: 4})
	for _, hit := range found.Hits {
		passages = append(passages, hit.Content())
	}
	return passages, err
}

func (a *App) runQQ(ctx context.Context) { a.qq.bridge.Run(ctx) }
