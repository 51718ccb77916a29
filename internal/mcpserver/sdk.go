package mcpserver

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"magpie/internal/mcpwire"
)

func (s *Server) newSDK(info *mcp.Implementation) *mcp.Server {
	sdk := mcp.NewServer(info, &mcp.ServerOptions{
		// All of them, always: an upstream that needs one may connect later.
		Capabilities: &mcp.ServerCapabilities{
			Tools:       &mcp.ToolCapabilities{ListChanged: true},
			Prompts:     &mcp.PromptCapabilities{ListChanged: true},
			Resources:   &mcp.ResourceCapabilities{ListChanged: true, Subscribe: true},
			Completions: &mcp.CompletionCapabilities{},
			Logging:     &mcp.LoggingCapabilities{}, //nolint:staticcheck // the session era has it
		},
	})
	sdk.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if s.method(method) != nil {
				return nil, errAccepted
			}
			return next(ctx, method, req)
		}
	})
	return sdk
}

// errAccepted is the SDK's verdict on a valid request that is ours to serve. Serving it
// outside the SDK keeps results away from its types, which drop what they do not know.
var errAccepted = errors.New("accepted")

// throughSDK gives a request an SDK session of its own, as the SDK's stateless HTTP handler does.
// So initialize may be repeated, as xiaozhi does on one socket, or left out, as after a restart.
func (s *Server) throughSDK(ctx context.Context, x *exchange) (jsontext.Value, error) {
	state := new(mcp.ServerSessionState)
	if x.Method != "initialize" {
		state.InitializeParams = &mcp.InitializeParams{ProtocolVersion: mcpwire.SessionRevision}
	}
	id, _ := jsonrpc.MakeID("request")
	conn := &oneRequest{
		request:  &jsonrpc.Request{ID: id, Method: x.Method, Params: []byte(x.Params)},
		response: make(chan *jsonrpc.Response, 1),
		closed:   make(chan struct{}),
	}
	sdkSession, err := s.settings.Load().sdk().Connect(ctx, conn, &mcp.ServerSessionOptions{State: state})
	if err != nil {
		return nil, err
	}
	response := <-conn.response
	_ = sdkSession.Close() // closing oneRequest cannot fail
	switch {
	case errors.Is(response.Error, errAccepted):
		s.vetted.add(x)
		return s.serve(ctx, x)
	case response.Error != nil:
		refusal := mcpwire.Errorf(mcpwire.CodeInvalidParams, "%.500v", response.Error)
		if coded, ok := errors.AsType[*jsonrpc.Error](response.Error); ok {
			refusal.Code, refusal.Data = coded.Code, coded.Data
		}
		return nil, refusal
	}
	instructions := mcpwire.Set{Name: "instructions", Value: mcpwire.Quote(s.instructions(x.caller))}
	switch x.Method {
	case "initialize":
		x.session.initialize(mcpwire.Get(x.Params, "capabilities"))
		return mcpwire.Edit(response.Result, instructions), nil
	case "server/discover":
		return mcpwire.Edit(response.Result, instructions, private), nil
	}
	return response.Result, nil
}

// oneRequest is an SDK transport that carries a single request and its response.
type oneRequest struct {
	request  *jsonrpc.Request
	response chan *jsonrpc.Response
	closed   chan struct{}
	close    sync.Once
}

func (c *oneRequest) Connect(context.Context) (mcp.Connection, error) { return c, nil }
func (c *oneRequest) SessionID() string                               { return "" }

func (c *oneRequest) Read(context.Context) (jsonrpc.Message, error) {
	if request := c.request; request != nil {
		c.request = nil
		return request, nil
	}
	<-c.closed
	return nil, io.EOF
}

func (c *oneRequest) Write(_ context.Context, m jsonrpc.Message) error {
	if response, ok := m.(*jsonrpc.Response); ok {
		c.response <- response
	}
	return nil
}

func (c *oneRequest) Close() error {
	c.close.Do(func() { close(c.closed) })
	return nil
}
