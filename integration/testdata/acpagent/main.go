// Command acpagent is an ACP agent that does use the MCP server it is given. Each line of a
// prompt that starts with "call" names a tool and its arguments, and the answer is the results.
package main

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"

	"github.com/coder/acp-go-sdk"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type agent struct {
	acp.Agent
	conn  *acp.AgentSideConnection
	tools *mcp.ClientSession
}

func (*agent) Initialize(context.Context, acp.InitializeRequest) (acp.InitializeResponse, error) {
	return acp.InitializeResponse{ProtocolVersion: acp.ProtocolVersionNumber}, nil
}

func (a *agent) NewSession(_ context.Context, req acp.NewSessionRequest) (_ acp.NewSessionResponse, err error) {
	server := req.McpServers[0].Stdio
	cmd := exec.Command(server.Command, server.Args...)
	a.tools, err = mcp.NewClient(&mcp.Implementation{Name: "acpagent"}, nil).Connect(context.Background(), &mcp.CommandTransport{Command: cmd}, nil)
	if err == nil {
		_, err = a.tools.ListTools(context.Background(), nil)
	}
	return acp.NewSessionResponse{SessionId: "only"}, err
}

func (a *agent) Prompt(ctx context.Context, req acp.PromptRequest) (acp.PromptResponse, error) {
	for line := range strings.Lines(req.Prompt[0].Text.Text) {
		words := strings.Fields(line)
		if len(words) != 3 || words[0] != "call" {
			continue
		}
		result, err := a.tools.CallTool(ctx, &mcp.CallToolParams{Name: words[1], Arguments: json.RawMessage(words[2])})
		if err == nil {
			update := acp.UpdateAgentMessageText(result.Content[0].(*mcp.TextContent).Text)
			err = a.conn.SessionUpdate(ctx, acp.SessionNotification{SessionId: req.SessionId, Update: update})
		}
		if err != nil {
			return acp.PromptResponse{}, err
		}
	}
	return acp.PromptResponse{StopReason: acp.StopReasonEndTurn}, nil
}

func main() {
	a := new(agent)
	a.conn = acp.NewAgentSideConnection(a, os.Stdout, os.Stdin)
	<-a.conn.Done()
}
