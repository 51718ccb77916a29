package catalog_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"magpie/internal/catalog"
	"magpie/internal/secret"
	"magpie/internal/store"
	"magpie/internal/tool"
)

func raw(spec tool.Spec, run func(context.Context) (tool.Result, error)) tool.Tool {
	return tool.Tool{Spec: spec, Run: func(ctx context.Context, _ tool.Call) (tool.Result, error) { return run(ctx) }}
}

func answers(text string) func(context.Context) (tool.Result, error) {
	return func(context.Context) (tool.Result, error) {
		return tool.Result{Content: []tool.Block{tool.Text(text)}}, nil
	}
}

func fails(err error) func(context.Context) (tool.Result, error) {
	return func(context.Context) (tool.Result, error) { return tool.Result{}, err }
}

func TestEveryFailureIsAResultAndARecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		var record store.AuditedCall
		var secrets secret.Redactor
		secrets.Add("hunter2")
		c := catalog.New(catalog.Options{
			Log: slog.New(slog.NewTextHandler(&log, nil)), Redact: secrets.Redact, Audit: func(r store.AuditedCall) { record = r },
		})
		c.Set("test", []tool.Tool{
			raw(tool.Spec{Name: "fs_read"}, answers("x")),
			raw(tool.Spec{Name: "off"}.Needs(false, "services.files.allow_write"), answers("x")),
			raw(tool.Spec{Name: "panics"}, func(context.Context) (tool.Result, error) { panic("internals") }),
			raw(tool.Spec{Name: "breaks"}, fails(errors.New("internals"))),
			raw(tool.Spec{Name: "quotes"}, fails(tool.Errorf(tool.Denied, "bad key hunter2").WithDetail([]string{"hunter2"}))),
			raw(tool.Spec{Name: "floods"}, answers(strings.Repeat("x", catalog.MaxResultBytes+1))),
			raw(tool.Spec{Name: "hangs", Timeout: time.Second}, func(ctx context.Context) (tool.Result, error) {
				<-ctx.Done()
				return tool.Result{}, ctx.Err()
			}),
		})
		owner, guest := tool.Owner("cli"), tool.Guest("bot", "http")
		for _, want := range []struct {
			caller tool.Caller
			name   string
			code   tool.Code
			says   string
		}{
			{guest, "fs_read", tool.Denied, "server.tokens.bot.tools"},
			{tool.Caller{}, "fs_read", tool.Denied, ""},
			{owner, "fs_raed", tool.NotFound, "did you mean fs_read?"},
			{owner, "off", tool.Disabled, "services.files.allow_write"},
			{owner, "panics", tool.Internal, "magpie's log"},
			{owner, "breaks", tool.Internal, "magpie's log"},
			{owner, "quotes", tool.Denied, `bad key ***","detail":["***"]`},
			{owner, "floods", tool.TooLarge, "64 MiB"},
			{owner, "hangs", tool.Timeout, "within 1s"},
		} {
			result := c.Call(t.Context(), tool.Call{Name: want.name, Caller: want.caller, Args: []byte(`{"text":"private"}`)})
			text := result.Content[0].Text
			if !result.IsError || result.Err.Code != want.code || !strings.Contains(text, want.says) || strings.Contains(text, "internals") {
				t.Errorf("%s: got %.200s", want.name, text)
			}
			if record.Tool != want.name || record.Outcome != string(want.code) || record.Caller != want.caller.Name || strings.Contains(record.Note, "private") {
				t.Errorf("%s: recorded %+v", want.name, record)
			}
			if want.code == tool.Internal && (record.Note == "" || !strings.Contains(text, record.Note) || !strings.Contains(log.String(), record.Note)) {
				t.Errorf("%s: the id %q does not lead to the log", want.name, record.Note)
			}
		}
	})
}

func TestRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := catalog.New(catalog.Options{})
		c.Set("test", []tool.Tool{raw(tool.Spec{Name: "get_time"}, answers("x"))})
		passes := func(name string) (n int) {
			caller := tool.Guest(name, "http")
			caller.Rate = 6
			for range 10 {
				if !c.Call(t.Context(), tool.Call{Name: "get_time", Caller: caller}).IsError {
					n++
				}
			}
			return n
		}
		first, other := passes("a"), passes("b")
		time.Sleep(21 * time.Second)
		if later := passes("a"); first != 6 || other != 6 || later != 2 {
			t.Errorf("passed %d, %d and %d calls", first, other, later)
		}
	})
}

func TestListing(t *testing.T) {
	c := catalog.New(catalog.Options{})
	changed := c.Changed()
	c.Set("a", []tool.Tool{raw(tool.Spec{Name: "get_time", Server: "up"}, answers("upstream")), raw(tool.Spec{Name: "a_x", Server: "up"}, nil)})
	c.Set("builtin", []tool.Tool{
		raw(tool.Spec{Name: "get_time"}, answers("built in")), raw(tool.Spec{Name: "h", Hidden: true}, nil), raw(tool.Spec{Name: "a_x", Off: "x"}, nil),
	})
	<-changed
	names := func(caller tool.Caller) (all string) {
		for _, t := range c.List(caller) {
			all += t.Name + "@" + t.Server + " "
		}
		return all
	}
	if owner, guest := names(tool.Owner("cli")), names(tool.Guest("bot", "http")); owner != "get_time@ a_x@up " || guest != "get_time@ " {
		t.Errorf("listed %q and %q", owner, guest)
	}
	if _, ok := c.Lookup(tool.Owner("cli"), "h"); !ok {
		t.Error("a hidden tool cannot be called")
	}
}
