package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"magpie/internal/console"
	"magpie/internal/edit"
	"magpie/internal/hosts"
	"magpie/internal/secret"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// auditor returns what is told of each call: the trail and, where there is a port, its meter.
func (a *App) auditor() func(store.AuditedCall) {
	if a.mode != Serve {
		return a.trail.Add
	}
	owner := tool.Owner("metrics")
	a.meter = console.NewMeter(func(name string) bool {
		_, known := a.Catalog.Lookup(owner, name)
		return known
	})
	return func(call store.AuditedCall) {
		a.trail.Add(call)
		a.meter.Observe(call)
	}
}

func (a *App) newConsole() *console.Console {
	return console.New(console.Options{
		Running: a, Editor: configEditor{a}, Hosts: hostEntries{a}, Store: a.Store, Catalog: a.Catalog, Log: a.Log, Version: version,
		Audit: a.trail.Add,
		Doctor: func(ctx context.Context) (findings []console.Finding) {
			for _, f := range a.Doctor(ctx) {
				findings = append(findings, console.Finding{Topic: f.Topic, Verdict: string(f.Verdict), Detail: f.Detail, Fix: f.Fix})
			}
			return findings
		},
	})
}

func (a *App) mountConsole() {
	c := a.newConsole()
	a.Mount("/", c)
	a.Mount("GET /metrics", c.Metrics(a.meter, a.MCP().Authenticate))
}

// ConsolePath returns a path that signs in to the console once. If the database is away, which
// must not keep magpie from starting, it is the path that asks for the token.
func (a *App) ConsolePath(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	path, err := a.newConsole().SignInPath(ctx)
	if err != nil {
		a.Log.Warn("cannot make a sign-in link", "error", err)
		return "/"
	}
	return path
}

// configEditor applies each edit at once, so that the next page already shows it.
type configEditor struct{ app *App }

func (e configEditor) change(change func(edit.Config) error) error {
	if err := change(edit.ConfigOf(e.app.Config())); err != nil {
		return err
	}
	return e.app.Reload()
}

func (e configEditor) AddServers(ctx context.Context, pasted, name string) (added []string, err error) {
	var skipped error
	err = e.change(func(file edit.Config) error {
		servers, err := hosts.Paste(ctx, pasted, name, file)
		for _, s := range servers {
			if s.Skipped == nil {
				added = append(added, s.Name)
			} else {
				skipped = errors.Join(skipped, fmt.Errorf("%s: %w", cmp.Or(s.Name, "the entry"), s.Skipped))
			}
		}
		return err
	})
	return added, errors.Join(skipped, err)
}

func (e configEditor) SwitchServer(ctx context.Context, name string, on bool) error {
	return e.change(func(file edit.Config) error { return file.SwitchServer(ctx, name, on) })
}

func (e configEditor) RemoveServer(ctx context.Context, name string) error {
	return e.change(func(file edit.Config) error { return file.RemoveServer(ctx, name) })
}

func (e configEditor) AllowSender(ctx context.Context, number int64, allow bool) error {
	return e.change(func(file edit.Config) error { return file.AllowSender(ctx, number, allow) })
}

// hostEntries gives the entries of 'magpie connect', by URL for every host that takes one.
type hostEntries struct{ app *App }

func (hostEntries) All() (all []console.Host) {
	for _, h := range hosts.All() {
		all = append(all, console.Host{Name: h.Name, Title: h.Title})
	}
	return all
}

func (e hostEntries) Entry(ctx context.Context, name, url string, reveal bool) (console.Entry, error) {
	host, err := hosts.Find(name)
	if err != nil {
		return console.Entry{}, tool.Errorf(tool.NotFound, "%w", err)
	}
	how := Linking{HTTP: !host.StdioOnly, URL: url}
	if host.Shared {
		how.As = host.Name
	}
	link, masked := hosts.Link{URL: url, Token: secret.Mask}, how.HTTP && !reveal
	if !masked {
		link, _, err = e.app.Link(ctx, host, how)
	}
	return console.Entry{Name: host.Name, Title: host.Title, Text: host.Snippet(link), Masked: masked, Guest: host.Shared}, err
}
