// Package qq offers the QQ account as tools: the owner's inbox, and the chats within reach.
package qq

import (
	"context"
	"errors"
	"slices"
	"time"

	"magpie/internal/bridge"
	"magpie/internal/egress"
	"magpie/internal/onebot"
	"magpie/internal/sandbox"
	"magpie/internal/tool"
)

// The codes of QQ-MCP-Server, on which its clients match.
const (
	AuthFailed    tool.Code = "NAPCAT_AUTH_FAILED"
	RequestFailed tool.Code = "NAPCAT_REQUEST_FAILED"
)

// Options are the tools' settings.
type Options struct {
	Bridge *bridge.Bridge
	// Persona reads the owner's persona file.
	Persona func() (string, error)
	// Files and Fetch are the only sources of what is sent. Files is nil if the sandbox is off.
	Files *sandbox.Root
	Fetch *egress.Client

	Location        *time.Location
	AllowModeration bool
	// ClaimLease is how long a claim on the inbox outlasts a call, for a host that is not this process's parent.
	ClaimLease                      time.Duration
	MaxMessageChars                 int
	DefaultHistory, MaxHistoryCount int
}

type service struct {
	Options
	bridge *bridge.Bridge
}

// Tools returns the family. The bridge must have been configured.
func Tools(opts Options) []tool.Tool {
	s := &service{opts, opts.Bridge}
	tools := slices.Concat(s.inboxTools(), s.statusTools(), s.readTools(), s.sendTools(), s.manageTools())
	for i := range tools {
		t := &tools[i]
		if s.bridge.Options().Link == (onebot.Options{}) {
			t.Off = "qq.bot and qq.allowed_senders (QQ_BOT, QQ_ALLOWED_SENDERS)"
		}
	}
	return tools
}

// declare makes a tool of this family, whose failures of the link are worded for a model.
func declare[In, Out any](spec tool.Spec, run func(context.Context, In) (Out, error)) tool.Tool {
	spec.Envelope = true
	if spec.Reach == 0 {
		spec.Reach = tool.Account
	}
	return tool.New(spec, func(ctx context.Context, in In) (Out, error) {
		out, err := run(ctx, in)
		return out, explain(err, spec.Effect)
	})
}

func explain(err error, effect tool.Effect) error {
	offline, isOffline := errors.AsType[*bridge.Offline](err)
	_, refused := errors.AsType[*onebot.Refusal](err)
	switch {
	case isOffline && offline.State == onebot.TokenRefused:
		return tool.Errorf(AuthFailed, "%w", err).WithDetail(offline.Status)
	case isOffline:
		return tool.Errorf(RequestFailed, "%w", err).WithDetail(offline.Status)
	case refused:
		return tool.Errorf(RequestFailed, "NapCat refused: %w; check the ids, and the bot's rights in that chat", err)
	case errors.Is(err, onebot.ErrUnknown) && effect != tool.Reads:
		return tool.Errorf(tool.Unknown, "%w; it may have taken place, so check before repeating it", err)
	case errors.Is(err, onebot.ErrUnknown), errors.Is(err, onebot.ErrDown):
		return tool.Errorf(RequestFailed, "%w; qq_status says how the link is, then try again", err)
	}
	return err
}

// reach refuses a chat that the tools may not touch.
func (s *service) reach(ctx context.Context, chat onebot.Chat) error {
	if chat.ID <= 0 {
		return tool.Errorf(tool.Invalid, "%d is not a QQ number; qq_list_groups and qq_list_friends give them", chat.ID)
	}
	access, err := s.bridge.Access(ctx)
	if err != nil || access.Reaches(chat) {
		return err
	}
	setting := "qq.allowed_senders"
	if chat.Group {
		setting = "qq.allowed_groups"
	}
	return tool.Errorf(tool.Denied, "%s is out of reach; the owner can add it to %s, or set qq.reach to all", chat, setting)
}

func (s *service) when(t time.Time) string { return t.In(s.Location).Format(time.RFC3339) }
