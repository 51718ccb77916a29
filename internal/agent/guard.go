package agent

import (
	"context"
	"slices"
	"sync"

	"magpie/internal/llm"
	"magpie/internal/tool"
)

// ViaQQ is the Via of a caller that acts on a QQ message. Its Session is the sender's number.
const ViaQQ = "qq"

// Guard puts an outside agent's calls under the assistant's rules for approval. It does not
// see that agent's conversation, and so cannot tell where an address came from.
type Guard struct {
	Catalog
	Approvals *Approvals
	// Conversation labels the questions, for whoever shows them to the owner.
	Conversation string
	AutoApprove  func() []string

	asking sync.Mutex // one question at a time, so that each has its full time
}

// List leaves out the tools that would compete for the inbox with whoever wakes the agent.
func (g *Guard) List(caller tool.Caller) []tool.Tool {
	return slices.DeleteFunc(g.Catalog.List(caller), pullsInbox)
}

// Call runs a call if it needs no approval or gets it.
func (g *Guard) Call(ctx context.Context, call tool.Call) tool.Result {
	written := llm.Call{Name: call.Name, Args: string(call.Args)}
	if written.Args == "" || written.Args == "null" {
		written.Args = "{}"
	}
	if refusal := g.admit(ctx, specOf(g.All(), call.Name), written); refusal != nil {
		return tool.Failure(refusal)
	}
	return g.Catalog.Call(ctx, call)
}

func (g *Guard) admit(ctx context.Context, spec tool.Spec, call llm.Call) *tool.Error {
	if refusal := malformed(spec, call); refusal != nil || spec.Off != "" {
		return refusal
	}
	reason := risk(spec, argumentsOf(call), "", nil)
	if reason == "" || tool.Match(g.AutoApprove(), call.Name) {
		return nil
	}
	g.asking.Lock()
	defer g.asking.Unlock()
	return g.Approvals.require(ctx, Approval{Conversation: g.Conversation, Tool: call.Name, Args: call.Args, Reason: reason}, nil)
}
