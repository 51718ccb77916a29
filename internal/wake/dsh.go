package wake

import (
	"context"
	"fmt"

	"magpie/internal/agent"
	"magpie/internal/inbox"
	"magpie/internal/onebot"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// DSH wakes a session of DeepSeek Harness. Its API does not return the answer, so the agent
// sends that itself: with qq_send or, if there is a folder, through its outbox.
type DSH struct {
	API    *DSHAPI
	Store  *store.Store
	Folder *Folder
}

// Answer implements [Handler].
func (d DSH) Answer(ctx context.Context, m inbox.Message) (string, error) {
	session, err := d.API.Session(ctx)
	if err != nil {
		return "", notTaken{err}
	}
	how := fmt.Sprintf("call magpie's qq_send with reply_to=%d", m.ID)
	if d.Folder != nil {
		how += fmt.Sprintf(`, or write {"type":"send","message":"..."} to a new .json file in %s`, d.Folder.outbox())
	}
	if len(m.Images()) > 0 {
		how += fmt.Sprintf("; qq_read_message(id=%d) shows its images", m.ID)
	}
	// It never starts with the owner's text, which DSH could take for one of its slash commands.
	prompt := fmt.Sprintf("Your owner wrote on QQ. They see only what you send: %s.\n\n%s%s", how, agent.Enclose("attached", attached(m)), m.Text)
	return "", handOver(ctx, d.Store, m, func() error {
		if d.Folder != nil {
			if _, err := d.Folder.Answer(ctx, m); err != nil {
				return err
			}
		}
		err := d.API.Prompt(ctx, session, prompt)
		if err != nil && tool.CodeOf(err) != tool.Unknown {
			return notTaken{err}
		}
		return err
	})
}

// Reset implements [Handler].
func (d DSH) Reset(ctx context.Context, _ onebot.ID) error { return d.API.NewSession(ctx) }

// Stop implements [Handler].
func (d DSH) Stop(ctx context.Context) error { return d.API.Cancel(ctx) }
