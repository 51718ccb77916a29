package wake

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/coder/acp-go-sdk"

	"magpie/internal/child"
)

// TestMain lets the test binary be the agent.
func TestMain(m *testing.M) {
	if quirk := os.Getenv("TEST_ACP_AGENT"); quirk != "" {
		a := &echoAgent{quirk: quirk}
		a.conn = acp.NewAgentSideConnection(a, os.Stdout, os.Stdin)
		<-a.conn.Done()
		return
	}
	os.Exit(m.Run())
}

// echoAgent answers with its session, which is named after the servers that it was given.
type echoAgent struct {
	acp.Agent
	conn  *acp.AgentSideConnection
	quirk string
}

func (a *echoAgent) Initialize(context.Context, acp.InitializeRequest) (acp.InitializeResponse, error) {
	return acp.InitializeResponse{ProtocolVersion: acp.ProtocolVersionNumber, AgentCapabilities: acp.AgentCapabilities{LoadSession: true}}, nil
}

func (a *echoAgent) NewSession(_ context.Context, req acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	if a.quirk == "no servers" && len(req.McpServers) > 0 {
		return acp.NewSessionResponse{}, acp.NewInvalidParams(nil)
	}
	return acp.NewSessionResponse{SessionId: acp.SessionId(fmt.Sprintf("servers=%d/%d", len(req.McpServers), time.Now().UnixNano()))}, nil
}

func (a *echoAgent) LoadSession(ctx context.Context, req acp.LoadSessionRequest) (acp.LoadSessionResponse, error) {
	return acp.LoadSessionResponse{}, a.conn.SessionUpdate(ctx, acp.SessionNotification{SessionId: req.SessionId, Update: acp.UpdateAgentMessageText("replayed ")})
}

func (a *echoAgent) Cancel(context.Context, acp.CancelNotification) error { return nil }

func (a *echoAgent) Prompt(ctx context.Context, req acp.PromptRequest) (acp.PromptResponse, error) {
	update := func(u acp.SessionUpdate) {
		_ = a.conn.SessionUpdate(ctx, acp.SessionNotification{SessionId: req.SessionId, Update: u})
	}
	text := req.Prompt[0].Text.Text
	switch text {
	case "die":
		os.Exit(1)
	case "hang":
		_ = os.WriteFile("hanging", nil, 0o600)
		<-ctx.Done()
	case "delete":
		update(acp.StartToolCall("1", "Delete a file", acp.WithStartRawInput(map[string]string{"path": "a.txt"})))
		answer, _ := a.conn.RequestPermission(ctx, acp.RequestPermissionRequest{
			SessionId: req.SessionId, ToolCall: acp.ToolCallUpdate{ToolCallId: "1"},
			Options: []acp.PermissionOption{
				{Kind: acp.PermissionOptionKindAllowAlways, Name: "a", OptionId: "always"},
				{Kind: acp.PermissionOptionKindAllowOnce, Name: "b", OptionId: "once"},
				{Kind: acp.PermissionOptionKindRejectOnce, Name: "c", OptionId: "rejected"},
			},
		})
		text = string(answer.Outcome.Selected.OptionId)
	}
	update(acp.UpdateAgentMessageText("(" + text + ") " + string(req.SessionId)))
	return acp.PromptResponse{StopReason: acp.StopReasonEndTurn}, nil
}

func (r *rig) acp(name, quirk string) *ACP {
	a := NewACP(r.Store, r.Approvals, ACPOptions{
		Command: child.Command{Name: name, Dir: r.t.TempDir(), Env: map[string]string{"TEST_ACP_AGENT": quirk}},
		Magpie:  child.Command{Name: "magpie", Args: []string{"agent-tools"}}, Timeout: time.Minute, Log: r.Log,
		Persona: func() (string, error) { return "你叫布卡。", nil }, AutoApprove: func() []string { return []string{"Delete*"} },
	})
	r.t.Cleanup(a.Close)
	r.start(a)
	return a
}

func TestACP(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	self, _ := os.Executable()
	a := r.acp(self, "none")
	r.say(ann, "hello")
	r.hear(ann, "你叫布卡", "hello) servers=1")
	session, _, _ := r.Store.Setting(t.Context(), sessionKey(conversationOf(ann)))
	r.say(bob, "hello")
	r.hear(bob, "你叫布卡")

	for answer, want := range map[string]string{"y": "(once)", "n": "(rejected)"} {
		r.say(ann, "delete")
		r.hear(ann, `Delete a file {"path":"a.txt"}`)
		r.say(ann, answer)
		r.hear(ann, want)
	}
	r.say(ann, "die")
	r.hear(ann, "the agent ended")
	r.say(ann, "back")
	r.hear(ann, "(back) "+session)

	r.say(ann, "hang")
	r.awaitFile(a.opts.Command.Dir, "hanging")
	r.stop()
	r.acp(self, "no servers")
	r.hear(ann, "nothing was repeated")
	r.say(ann, "/new")
	r.say(ann, "fresh")
	r.hear(ann, "新对话")
	r.hear(ann, "你叫布卡", "fresh) servers=0")
	r.settled()
}

func TestAMessageWaitsForAnAgentThatWillNotStart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.acp("no-such-agent", "none")
	r.say(ann, "hello")
	r.hear(ann, "agent.acp.command", "消息已保留")
	r.stop()
	self, _ := os.Executable()
	r.acp(self, "none")
	r.hear(ann, "hello)")
	r.settled()
}
