package wake

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/coder/acp-go-sdk"

	"magpie/internal/agent"
	"magpie/internal/tool"
)

const maxAnswerBytes = 1 << 20

// acpTurn gathers what an agent reports while it answers one message.
type acpTurn struct {
	ctx          context.Context
	conversation string
	asking       sync.Mutex // one question at a time

	mu    sync.Mutex // guards the rest
	text  strings.Builder
	calls map[acp.ToolCallId]acpCall
}

// acpCall is what is known of a call. A request for permission may give only its id.
type acpCall struct{ name, title, input string }

func (t *acpTurn) update(u acp.SessionUpdate) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case u.AgentMessageChunk != nil && u.AgentMessageChunk.Content.Text != nil && t.text.Len() < maxAnswerBytes:
		t.text.WriteString(u.AgentMessageChunk.Content.Text.Text)
	case u.ToolCall != nil:
		t.calls[u.ToolCall.ToolCallId] = acpCall{*cmp.Or(u.ToolCall.Name, new("")), u.ToolCall.Title, string(u.ToolCall.RawInput)}
		if !strings.HasSuffix(t.text.String(), "\n") {
			t.text.WriteString("\n")
		}
	case u.ToolCallUpdate != nil:
		c := u.ToolCallUpdate
		t.amend(acp.ToolCallUpdate{ToolCallId: c.ToolCallId, Name: c.Name, Title: c.Title, RawInput: c.RawInput})
	}
}

func (t *acpTurn) amend(u acp.ToolCallUpdate) acpCall {
	name, _ := u.Name.Value()
	title, _ := u.Title.Value()
	input, _ := u.RawInput.Value()
	call := t.calls[u.ToolCallId]
	call = acpCall{cmp.Or(name, call.name), cmp.Or(title, call.title), cmp.Or(string(input), call.input)}
	t.calls[u.ToolCallId] = call
	return call
}

func (t *acpTurn) answer() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(t.text.String())
}

func (t *acpTurn) allows(ctx context.Context, a *ACP, u acp.ToolCallUpdate) bool {
	t.mu.Lock()
	call := t.amend(u)
	t.mu.Unlock()
	// A title is prose that the model may have written, so only a name can be pre-approved.
	if call.name != "" && tool.Match(a.opts.AutoApprove(), call.name) {
		return true
	}
	t.asking.Lock()
	defer t.asking.Unlock()
	asked, cancel := context.WithCancel(t.ctx)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	question := agent.Approval{
		Conversation: t.conversation, Reason: agent.Requested, Args: call.input,
		Tool: strings.Trim(call.name+": "+call.title, ": "),
	}
	allowed, _ := a.approvals.Ask(asked, question, nil) // any failure is a no
	return allowed
}

// unoffered answers the requests for what magpie does not offer: files, terminals and forms.
type unoffered struct{}

func refuse[T any]() (none T, err error) { return none, acp.NewMethodNotFound("not offered by magpie") }

func (unoffered) CompleteElicitation(context.Context, acp.CompleteElicitationNotification) error {
	return nil
}

func (unoffered) CreateElicitation(context.Context, acp.CreateElicitationRequest) (acp.CreateElicitationResponse, error) {
	return refuse[acp.CreateElicitationResponse]()
}

func (unoffered) ReadTextFile(context.Context, acp.ReadTextFileRequest) (acp.ReadTextFileResponse, error) {
	return refuse[acp.ReadTextFileResponse]()
}

func (unoffered) WriteTextFile(context.Context, acp.WriteTextFileRequest) (acp.WriteTextFileResponse, error) {
	return refuse[acp.WriteTextFileResponse]()
}

func (unoffered) CreateTerminal(context.Context, acp.CreateTerminalRequest) (acp.CreateTerminalResponse, error) {
	return refuse[acp.CreateTerminalResponse]()
}

func (unoffered) KillTerminal(context.Context, acp.KillTerminalRequest) (acp.KillTerminalResponse, error) {
	return refuse[acp.KillTerminalResponse]()
}

func (unoffered) TerminalOutput(context.Context, acp.TerminalOutputRequest) (acp.TerminalOutputResponse, error) {
	return refuse[acp.TerminalOutputResponse]()
}

func (unoffered) ReleaseTerminal(context.Context, acp.ReleaseTerminalRequest) (acp.ReleaseTerminalResponse, error) {
	return refuse[acp.ReleaseTerminalResponse]()
}

func (unoffered) WaitForTerminalExit(context.Context, acp.WaitForTerminalExitRequest) (acp.WaitForTerminalExitResponse, error) {
	return refuse[acp.WaitForTerminalExitResponse]()
}
