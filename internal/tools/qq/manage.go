package qq

import (
	"context"

	"magpie/internal/onebot"
	"magpie/internal/tool"
)

const moderation = "qq.allow_moderation"

func (s *service) manageTools() []tool.Tool {
	spec := func(name, description string) tool.Spec {
		return tool.Spec{Name: name, Description: description, Effect: tool.Destroys, Idempotent: true}
	}
	return []tool.Tool{
		declare(spec("qq_recall_message", "Recall a QQ message that the bot sent."), s.recall),
		declare(spec("qq_set_group_ban", "Mute a member of a QQ group.").Needs(s.AllowModeration, moderation), s.mute),
		declare(spec("qq_set_group_whole_ban", "Mute or unmute a whole QQ group.").Needs(s.AllowModeration, moderation), s.muteAll),
		declare(tool.Spec{
			Name: "qq_allow_group", Description: "Let the bot answer in a QQ group, or stop that. Only from the console or the command line.",
			Effect: tool.Adds, Reach: tool.Local, Idempotent: true, Hidden: true,
		}, s.allowGroup),
	}
}

type done struct {
	Done bool `json:"done"`
}

func (s *service) act(ctx context.Context, chat onebot.Chat, action string, params onebot.Params) (done, error) {
	if err := s.reach(ctx, chat); err != nil {
		return done{}, err
	}
	_, err := s.bridge.Call(ctx, onebot.Request{Action: action, Params: params})
	return done{true}, err
}

type recallIn struct {
	MessageID onebot.ID `json:"message_id"`
}

func (s *service) recall(ctx context.Context, in recallIn) (done, error) {
	chat, own, err := s.bridge.Locate(ctx, in.MessageID)
	if err != nil {
		return done{}, explain(err, tool.Reads)
	}
	if !own && !s.AllowModeration {
		return done{}, tool.Errorf(tool.Denied, "recalling another's message is moderation; the owner can set %s", moderation)
	}
	out, err := s.act(ctx, chat, "delete_msg", onebot.Params{"message_id": in.MessageID})
	if err == nil {
		err = s.bridge.Erase(ctx, chat, in.MessageID)
	}
	return out, err
}

type muteIn struct {
	inGroup
	withUser
	// Duration is required, since NapCat takes its absence as lifting the mute.
	Duration int `json:"duration" jsonschema:"seconds, up to 30 days; 0 lifts it"`
}

func (s *service) mute(ctx context.Context, in muteIn) (done, error) {
	if in.Duration < 0 || in.Duration > 30*24*3600 || in.UserID <= 0 {
		return done{}, tool.Errorf(tool.Invalid, "give a member's user_id, and a duration from 0 to 2592000 seconds")
	}
	return s.act(ctx, in.inGroup.chat(), "set_group_ban", onebot.Params{"group_id": in.GroupID, "user_id": in.UserID, "duration": in.Duration})
}

type switchIn struct {
	inGroup
	Enable bool `json:"enable" default:"true"`
}

func (s *service) muteAll(ctx context.Context, in switchIn) (done, error) {
	return s.act(ctx, in.chat(), "set_group_whole_ban", onebot.Params{"group_id": in.GroupID, "enable": in.Enable})
}

// allowGroup is kept from models, since it would let one widen its own reach.
func (s *service) allowGroup(ctx context.Context, in switchIn) (done, error) {
	if caller := tool.CallerFrom(ctx); !caller.Owner || caller.Via != "cli" && caller.Via != "console" {
		return done{}, tool.Errorf(tool.Denied, "only the owner can do this, in the console or with: magpie call qq_allow_group group_id=%d", in.GroupID)
	}
	if in.GroupID <= 0 {
		return done{}, tool.Errorf(tool.Invalid, "%d is not the number of a group", in.GroupID)
	}
	return done{true}, s.bridge.AllowGroup(ctx, in.GroupID, in.Enable)
}
