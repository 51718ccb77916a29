package app

import (
	"context"
	"io"
	"net"
	"os"
	"reflect"
	"slices"
	"time"

	"magpie/internal/agent"
	"magpie/internal/agent/learn"
	"magpie/internal/child"
	"magpie/internal/config"
	"magpie/internal/inbox"
	"magpie/internal/mcpserver"
	"magpie/internal/onebot"
	"magpie/internal/tool"
	"magpie/internal/tools/reminders"
	"magpie/internal/wake"
)

func (a *App) owners() []int64 { return a.Config().QQ.AllowedSenders }

func (a *App) autoApproved() []string { return a.Config().Agent.AutoApprove }

// duty is a job that runs for as long as its settings stay the same. They are nil when it is off.
type duty struct {
	settings func(*config.Config) any
	run      func(context.Context)
}

// keep runs a duty, and starts it again whenever an edit of the config concerns it.
func (a *App) keep(d duty) func(context.Context) {
	return func(ctx context.Context) {
		var current any
		stop := func() {}
		defer func() { stop() }()
		for ctx.Err() == nil {
			changed := a.Catalog.Changed() // every reload sets the built-in tools anew
			if wanted := d.settings(a.Config()); !reflect.DeepEqual(wanted, current) {
				stop()
				if current, stop = wanted, func() {}; wanted != nil {
					stop = start(ctx, d.run)
				}
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}
}

func when(on bool, settings ...any) any {
	if !on {
		return nil
	}
	return append(settings, on)
}

// qqDuties are what a process that stays does for the owner on QQ, if it wins each one's lease.
func (a *App) qqDuties() []func(context.Context) {
	hasOwner := func(cfg *config.Config) bool { return cfg.QQ.Enabled() && len(cfg.QQ.AllowedSenders) > 0 }
	return []func(context.Context){
		a.keep(duty{func(cfg *config.Config) any { return when(hasOwner(cfg)) }, a.sendReminders}),
		a.keep(duty{func(cfg *config.Config) any {
			c := cfg.Agent
			return when(hasOwner(cfg) && c.Kind != config.AgentInbox, c.Kind, c.ACP, c.DSH, c.Folder, c.ApprovalTimeout)
		}, a.answerOwner}),
		a.keep(duty{
			func(cfg *config.Config) any {
				return when(cfg.QQ.Enabled() && cfg.Agent.AutoLearn.Enabled && cfg.Agent.AutoLearn.LearnInGroup)
			},
			func(ctx context.Context) { learn.FollowGroups(ctx, a.Store, a.Learn) },
		}),
	}
}

func (a *App) reminderTools(cfg *config.Config) []tool.Tool {
	return reminders.New(a.Store, reminders.Options{Owners: cfg.QQ.AllowedSenders, Zone: cfg.Location}).Tools()
}

func (a *App) sendReminders(ctx context.Context) {
	reminders.Schedule{
		Store: a.Store, Log: a.Log,
		Zone: func() *time.Location { return a.Config().Location },
		Online: func(ctx context.Context) bool {
			status, _ := a.QQ().Connect(ctx)
			return status.State == onebot.Online
		},
		Tell: func(ctx context.Context, key string, owner int64, text string) error {
			if !slices.Contains(a.owners(), owner) {
				return tool.Errorf(tool.Denied, "%d is no longer an allowed sender", owner)
			}
			// Word for word: Outbox.Tell would read it as Markdown.
			chat := onebot.PrivateChat(onebot.ID(owner))
			_, err := a.QQ().Outbox.Post(ctx, inbox.Letter{Key: key, Chat: chat, Requests: []onebot.Request{chat.Send(onebot.Message{onebot.Text(text)})}, Patience: inbox.Keep})
			return err
		},
	}.Run(ctx)
}

// answerOwner gives the inbox to the agent that agent.kind names.
func (a *App) answerOwner(ctx context.Context) {
	cfg := a.Config()
	var folder *wake.Folder
	if c := cfg.Agent; c.Folder != "" && (c.Kind == config.AgentFolder || c.Kind == config.AgentDSH) {
		folder = &wake.Folder{
			Root: newSandbox(cfg, c.Folder), Store: a.Store, Outbox: a.QQ().Outbox,
			Owners: a.owners, Decoder: decoder(cfg), Redact: a.Redact, Log: a.Log,
		}
	}
	hold := func(ctx context.Context) {
		defer a.QQ().Need()()
		a.QQ().Inbox.Hold(ctx, func(ctx context.Context, claim *inbox.Claim) { a.route(ctx, cfg, folder, claim) })
	}
	if folder != nil {
		folder.Watch(ctx, hold)
	} else {
		hold(ctx)
	}
}

func (a *App) route(ctx context.Context, cfg *config.Config, folder *wake.Folder, claim *inbox.Claim) {
	c := cfg.Agent
	router := wake.Router{
		Name: c.Kind, Store: a.Store, Outbox: a.QQ().Outbox, Approvals: a.Assistant().Approvals,
		Owners: a.owners, Redact: a.Redact, Log: a.Log,
	}
	switch c.Kind {
	case config.AgentBuiltin:
		a.AwaitTools(ctx, "")
		router.Handler = wake.Builtin(a.Assistant)
	case config.AgentFolder:
		router.Handler = folder
	case config.AgentDSH:
		api := wake.NewDSHAPI(a.agent.http, wake.DSHOptions{URL: c.DSH.URL, Titles: c.DSH.Titles, SessionID: c.DSH.SessionID})
		router.Handler = wake.DSH{API: api, Store: a.Store, Folder: folder}
	case config.AgentACP:
		command := child.Command{Name: c.ACP.Command, Args: c.ACP.Args, Dir: string(c.ACP.Dir), Env: map[string]string{}}
		for name, value := range c.ACP.Env {
			command.Env[name] = value.Reveal()
		}
		a.AwaitTools(ctx, "")
		tools, stop := a.offerTools(ctx)
		defer stop()
		spawned := wake.NewACP(a.Store, router.Approvals, wake.ACPOptions{
			Command: command, Magpie: tools, Persona: a.assistantPersona,
			Timeout: c.ACP.Timeout, AutoApprove: a.autoApproved, Log: a.Log,
		})
		defer spawned.Close()
		router.Handler = spawned
	}
	router.Run(ctx, claim)
}

// offerTools gives the command with which an agent reaches this process's tools until stop is called.
func (a *App) offerTools(ctx context.Context) (_ child.Command, stop func()) {
	var socket string
	self, err := os.Executable()
	if err == nil {
		socket, stop, err = wake.OpenDoor(ctx, func(ctx context.Context, conn net.Conn) {
			_ = a.ServeAgent(ctx, conn, conn) // the agent has gone
		})
	}
	if err != nil {
		a.Log.Warn("the ACP agent is not given magpie's tools", "error", err)
		return child.Command{}, func() {}
	}
	return child.Command{Name: self, Args: []string{"agent-tools", "--socket", socket}}, stop
}

// guardedCatalog is the catalog with its listing and calling under a guard.
type guardedCatalog struct {
	*agent.Guard
	app *App
}

func (g guardedCatalog) Lookup(caller tool.Caller, name string) (tool.Tool, bool) {
	return g.app.Catalog.Lookup(caller, name)
}

// ServeAgent serves an outside agent on in and out as the owner, who is asked on QQ before
// each call that would need their approval if the assistant made it.
func (a *App) ServeAgent(ctx context.Context, in io.Reader, out io.Writer) error {
	guard := &agent.Guard{Catalog: a.Catalog, Approvals: a.Assistant().Approvals, Conversation: wake.AnyOwner, AutoApprove: a.autoApproved}
	cfg := a.Config().Server
	server := mcpserver.New(mcpserver.Options{
		Name: cfg.Name, Version: version, Instructions: cfg.Instructions,
		Tools: guardedCatalog{guard, a}, Upstreams: a.Gateway(), Log: a.Log,
	})
	changed := a.Catalog.Changed()
	defer start(ctx, func(ctx context.Context) {
		for {
			select {
			case <-changed:
				changed = a.Catalog.Changed()
				server.Announce("notifications/tools/list_changed", nil)
			case <-ctx.Done():
				return
			}
		}
	})()
	return server.ServeStdio(ctx, in, out, func() tool.Caller { return tool.Owner("agent") })
}
