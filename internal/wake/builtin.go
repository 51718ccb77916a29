package wake

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"magpie/internal/agent"
	"magpie/internal/inbox"
	"magpie/internal/onebot"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// Builtin is magpie's own assistant, as it is configured at the moment.
type Builtin func() *agent.Agent

// Answer implements [Handler]. It waits for a database that is away: a turn that is run again
// repeats no action.
func (b Builtin) Answer(ctx context.Context, m inbox.Message) (answer string, err error) {
	caller := tool.Owner(agent.ViaQQ)
	caller.Session = m.Sender.String()
	input := agent.Input{
		Conversation: conversationOf(m.Sender), ID: fmt.Sprint(m.ID), Caller: caller,
		Text: m.Text, Attached: attached(m), Images: m.Images(),
	}
	inbox.Persist(ctx, func() error {
		if answer, err = b().Turn(ctx, input); errors.Is(err, store.ErrAway) {
			return err
		}
		return nil
	})
	return answer, err
}

// attached is all in a message that is not the sender's own word.
func attached(m inbox.Message) string {
	m.Text = ""
	return strings.TrimSpace(m.Content())
}

// Reset implements [Handler].
func (b Builtin) Reset(ctx context.Context, sender onebot.ID) error {
	return b().Reset(ctx, conversationOf(sender))
}

// Stop implements [Handler].
func (Builtin) Stop(context.Context) error { return nil }

// handOver runs give, which passes a message to an outside agent, unless that may have happened
// before: what such an agent did with a message cannot be known, so it never gets one twice.
func handOver(ctx context.Context, st *store.Store, m inbox.Message, give func() error) error {
	key, id := "agent.given."+m.Sender.String(), fmt.Sprint(m.ID)
	given, _, err := st.Setting(ctx, key)
	if given == id {
		return tool.Errorf(tool.Unknown, "magpie was interrupted after giving this message to the agent; nothing was repeated, so ask it to check or to carry on")
	}
	if err == nil {
		err = st.SetSetting(ctx, key, id)
	}
	if err != nil {
		return notTaken{err}
	}
	err = give()
	if _, again := errors.AsType[notTaken](err); again {
		inbox.Persist(ctx, func() error { return st.SetSetting(ctx, key, "") })
	}
	return err
}
