package mcpserver_test

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"log/slog"
	"testing"

	"go.uber.org/goleak"

	"magpie/internal/catalog"
	"magpie/internal/mcpserver"
	"magpie/internal/mcpwire"
	"magpie/internal/tool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is a server with a few tools that show what it does.
type fixture struct {
	*mcpserver.Server
	// entered gets a value when a call of wait has begun, and left gets how it ended.
	entered chan struct{}
	left    chan error
	release chan struct{}
}

func (f *fixture) with(settings mcpserver.Settings) *fixture {
	f.Configure(settings)
	return f
}

type echoed struct {
	Text string `json:"text"`
}

func newFixture() *fixture {
	f := &fixture{entered: make(chan struct{}, 8), left: make(chan error, 8), release: make(chan struct{})}
	spec := func(name string) tool.Spec { return tool.Spec{Name: name, Effect: tool.Reads, Reach: tool.Local} }
	tools := catalog.New(catalog.Options{})
	tools.Set("test", []tool.Tool{
		tool.New(spec("echo"), func(_ context.Context, in echoed) (echoed, error) { return in, nil }),
		tool.New(spec("off").Needs(false, "some.setting"), func(_ context.Context, in echoed) (echoed, error) { return in, nil }),
		tool.New(spec("kb_search"), func(ctx context.Context, _ struct{}) (string, error) { return tool.CallerFrom(ctx).Scope, nil }),
		tool.New(spec("wait"), func(ctx context.Context, _ struct{}) (string, error) {
			f.entered <- struct{}{}
			select {
			case <-f.release:
			case <-ctx.Done():
			}
			f.left <- ctx.Err()
			return "released", ctx.Err()
		}),
		tool.NewRaw(spec("talk"), func(ctx context.Context, call tool.Call, _ struct{}) (tool.Result, error) {
			client := call.Request.Client
			return tool.Result{Content: []tool.Block{tool.Text("said")}}, errors.Join(
				client.Notify(ctx, "notifications/message", []byte(`{"level":"debug","data":"quiet"}`)),
				client.Notify(ctx, "notifications/message", []byte(`{"level":"error","data":"loud"}`)))
		}),
		tool.NewRaw(spec("ask"), func(ctx context.Context, call tool.Call, _ struct{}) (tool.Result, error) {
			answer, err := call.Request.Client.Ask(ctx, "elicitation/create", []byte(`{"message":"Name?","requestedSchema":{"type":"object","properties":{}}}`))
			if err != nil {
				return tool.Result{}, tool.Errorf(tool.Unavailable, "%v", err)
			}
			return tool.Result{Content: []tool.Block{tool.Text(string(answer))}}, nil
		}),
	})
	f.Server = mcpserver.New(mcpserver.Options{Version: "1", Tools: tools, Upstreams: noUpstreams{}, Offer: offer, Log: slog.New(slog.DiscardHandler)})
	f.SetTokens([]mcpserver.Token{{Secret: "owner+token", Caller: tool.Owner("http")}, {Secret: "guest-token", Caller: tool.Guest("bot", "http")}, {Caller: tool.Owner("http")}})
	return f
}

func offer() tool.Offer {
	return tool.Offer{
		Shelves: []tool.Shelf{{
			Name: "notes", Template: "kb://note/{scope}", Needs: "kb_search",
			List: func(ctx context.Context) ([]tool.Resource, error) {
				return []tool.Resource{{URI: "kb://note/" + tool.CallerFrom(ctx).Scope, Name: "note"}}, nil
			},
			Read: func(ctx context.Context, uri string) (tool.Resource, error) {
				if uri != "kb://note/"+tool.CallerFrom(ctx).Scope {
					return tool.Resource{}, tool.Errorf(tool.NotFound, "no such note")
				}
				return tool.Resource{Text: "你好"}, nil
			},
		}},
		Prompts: []tool.Prompt{{
			Name: "greet", Needs: "echo", Arguments: []tool.PromptArgument{{Name: "who", Required: true}},
			Text: func(_ context.Context, args map[string]string) (string, error) { return "Greet " + args["who"], nil },
		}},
	}
}

type noUpstreams struct{}

func (noUpstreams) Settle(context.Context)                    {}
func (noUpstreams) List(tool.Caller, string) []jsontext.Value { return nil }

func (noUpstreams) Relay(context.Context, tool.Caller, string, *tool.Request) (jsontext.Value, error) {
	return nil, mcpwire.Errorf(mcpwire.CodeInvalidParams, "not found")
}

func (noUpstreams) Subscribe(context.Context, tool.Caller, string) (func(), error) {
	return func() {}, nil
}
