package app

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"sync/atomic"
	"time"

	"magpie/internal/agent"
	"magpie/internal/agent/learn"
	"magpie/internal/agent/terminal"
	"magpie/internal/config"
	"magpie/internal/egress"
	"magpie/internal/llm"
	"magpie/internal/tool"
	"magpie/skills"
)

type agentPart struct {
	http      *http.Client
	learning  *learn.Queue
	assistant atomic.Pointer[agent.Agent]
}

// Assistant returns the assistant, with the current settings. Ask for it at every turn.
func (a *App) Assistant() *agent.Agent { return a.agent.assistant.Load() }

// Model returns a client of the configured model.
func (a *App) Model() *llm.Client { return llm.New(a.agent.http, modelOptions(a.Config().LLM)) }

func modelOptions(m config.LLM) llm.Options {
	return llm.Options{BaseURL: m.BaseURL, APIKey: m.APIKey, Model: m.Model, MaxTokens: m.MaxTokens, Extra: m.Extra, Timeout: m.Timeout}
}

func (a *App) agentTools(cfg *config.Config) []tool.Tool {
	if a.agent.http == nil {
		a.agent.http, a.agent.learning = egress.Plain(), learn.NewQueue(a.Log)
		a.Offer("routine", tool.Offer{Prompts: []tool.Prompt{skills.QQOnline()}})
	}
	c := cfg.Agent
	a.agent.assistant.Store(agent.New(a.Model(), a.Catalog, a.Store, agent.Options{
		Persona: a.assistantPersona, Zone: cfg.Location, Vision: cfg.LLM.Vision, ContextTokens: cfg.LLM.ContextTokens,
		MaxSteps: c.MaxSteps, MaxTokens: c.MaxTokens, MaxTools: c.MaxTools, Memories: c.Memories,
		AutoApprove: c.AutoApprove, ApprovalTimeout: c.ApprovalTimeout,
		AfterTurn: func(caller tool.Caller, said, answer string) {
			a.Learn(caller, learn.Exchange{UserMessage: said, Reply: answer})
		},
	}))
	return append(a.learner(cfg).Tools(cfg.Services.Knowledge.Enabled), a.reminderTools(cfg)...)
}

func (a *App) assistantPersona() (string, error) {
	persona, err := a.Config().QQ.ReadPersona()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", tool.Errorf(tool.Unreadable, "cannot read the persona: %w", err)
	}
	return persona, nil
}

func (a *App) learner(cfg *config.Config) learn.Learner {
	return learn.Learner{Catalog: a.Catalog, Zone: cfg.Location}
}

// Learn queues an exchange for automatic learning into the caller's scope, if that is on.
func (a *App) Learn(caller tool.Caller, exchange learn.Exchange) {
	cfg := a.Config()
	c, model := cfg.Agent.AutoLearn, modelOptions(cfg.LLM)
	if !c.Enabled {
		return
	}
	model.Model = cmp.Or(c.Model, model.Model)
	settings := learn.Settings{MinMessageChars: c.MinMessageChars, MaxConversationChars: c.MaxConversationChars, LearnInGroup: c.LearnInGroup, Prompt: c.Prompt}
	a.agent.learning.Add(func(ctx context.Context) error {
		return a.learner(cfg).Learn(ctx, caller, exchange, settings, c.Tags, llm.New(a.agent.http, model).Ask)
	})
}

// Library returns the prompts and resources that a chat as caller can call up.
func (a *App) Library(caller tool.Caller) terminal.Library {
	library := terminal.Library{Caller: caller, Upstreams: a.Gateway()}
	for _, shelf := range a.gateway.door.offered().Shelves {
		if _, ok := a.Catalog.Lookup(caller, shelf.Needs); ok {
			library.Shelves = append(library.Shelves, shelf)
		}
	}
	return library
}

func (a *App) runAgent(ctx context.Context) {
	// A chat ends right after its last answer, before there has been time to learn from it.
	grace := 2 * time.Second
	if a.mode < Stdio {
		grace = 30 * time.Second
	}
	if a.mode >= Stdio {
		defer start(ctx, a.qqDuties()...)()
	}
	a.agent.learning.Run(ctx, grace)
}
