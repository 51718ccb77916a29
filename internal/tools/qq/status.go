package qq

import (
	"context"
	"time"

	"magpie/internal/bridge"
	"magpie/internal/onebot"
	"magpie/internal/text"
	"magpie/internal/tool"
)

func (s *service) statusTools() []tool.Tool {
	return []tool.Tool{
		declare(tool.Spec{Name: "qq_status", Effect: tool.Reads, Description: "State of the QQ link and inbox, who is allowed, and why recent messages got no answer."}, s.status),
		declare(tool.Spec{Name: "qq_get_bot_status", Effect: tool.Reads, Description: "The bot's QQ account, and whether it is online."}, s.botStatus),
	}
}

type statusIn struct {
	Unanswered int `json:"unanswered" jsonschema:"how many reasons to list" default:"10" range:"0,500"`
}

type statusOut struct {
	onebot.Status
	Attached       bool                `json:"attached"`
	InboxHolder    string              `json:"inbox_holder,omitzero"`
	Unhandled      int64               `json:"unhandled"`
	Queued         int64               `json:"queued_sends"`
	AllowedSenders []int64             `json:"allowed_senders"`
	AllowedGroups  []int64             `json:"allowed_groups"`
	Unanswered     []bridge.Unanswered `json:"unanswered"`
}

func (s *service) status(ctx context.Context, in statusIn) (out statusOut, err error) {
	if out.Status, err = s.bridge.Check(ctx); err != nil {
		return out, err
	}
	if out.Attached, err = s.bridge.Desk.Renew(ctx, s.host(ctx)); err != nil {
		return out, err
	}
	summary, err := s.bridge.Inbox.Summary(ctx)
	if err != nil {
		return out, err
	}
	out.InboxHolder, out.Unhandled, out.AllowedSenders = summary.Holder, summary.Unhandled, s.bridge.Options().Senders
	access, err := s.bridge.Access(ctx)
	if err != nil {
		return out, err
	}
	for _, group := range access.Groups {
		out.AllowedGroups = append(out.AllowedGroups, group.ID)
	}
	if out.Queued, err = s.bridge.Queued(ctx); err != nil {
		return out, err
	}
	out.Unanswered, err = s.bridge.Unanswered(ctx, in.Unanswered)
	for i := range out.Unanswered {
		u := &out.Unanswered[i]
		if short, cut := text.Cut(u.Text, 60); cut {
			u.Text = short + "…"
		}
		u.Time = u.Time.In(s.Location).Truncate(time.Second)
	}
	return out, err
}

type botStatusOut struct {
	Online   bool         `json:"online"`
	UserID   onebot.ID    `json:"user_id"`
	Nickname string       `json:"nickname"`
	State    onebot.State `json:"state"`
	Detail   string       `json:"detail,omitzero"`
}

// botStatus fails when NapCat cannot be asked, as QQ-MCP-Server's does.
func (s *service) botStatus(ctx context.Context, _ struct{}) (botStatusOut, error) {
	status, err := s.bridge.Check(ctx)
	if err == nil && !status.Linked() {
		err = &bridge.Offline{Status: status}
	}
	return botStatusOut{status.State == onebot.Online, status.Account, status.Nickname, status.State, status.Detail}, err
}
