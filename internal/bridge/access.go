package bridge

import (
	"context"
	"slices"

	"magpie/internal/onebot"
	"magpie/internal/store"
	"magpie/internal/tool"
)

// Access is who is allowed, at one moment.
type Access struct {
	opts *Options
	// Groups are the allowed groups. Those from the settings have only an ID.
	Groups []store.QQGroup
	// Fixed says that the settings give the whole list of groups.
	Fixed bool
}

// Access returns who is allowed now.
func (b *Bridge) Access(ctx context.Context) (Access, error) {
	a := Access{opts: b.Options()}
	for _, id := range a.opts.Groups {
		a.Groups, a.Fixed = append(a.Groups, store.QQGroup{ID: id}), true
	}
	var err error
	if !a.Fixed {
		a.Groups, err = b.store.QQGroups(ctx)
	}
	return a, err
}

func (a Access) group(id onebot.ID) (store.QQGroup, bool) {
	if i := slices.IndexFunc(a.Groups, func(g store.QQGroup) bool { return g.ID == int64(id) }); i >= 0 {
		return a.Groups[i], true
	}
	return store.QQGroup{}, false
}

// Allows reports whether the chat is with an allowed sender or in an allowed group.
func (a Access) Allows(chat onebot.Chat) bool {
	if chat.Group {
		_, allowed := a.group(chat.ID)
		return allowed
	}
	return slices.Contains(a.opts.Senders, int64(chat.ID))
}

// Reaches reports whether the tools may read and write the chat.
func (a Access) Reaches(chat onebot.Chat) bool { return a.opts.ReachAll || a.Allows(chat) }

// archives reports whether what is said in a group is kept.
func (a Access) archives(group onebot.ID) bool {
	listened := len(a.opts.ListenGroups) == 0 || slices.Contains(a.opts.ListenGroups, int64(group))
	return a.Allows(onebot.GroupChat(group)) || a.opts.ReachAll && listened
}

// chats lists what the tools reach, as the archive names it. Nil is every chat.
func (a Access) chats() []string {
	if a.opts.ReachAll {
		return nil
	}
	chats := []string{}
	for _, id := range a.opts.Senders {
		chats = append(chats, onebot.PrivateChat(onebot.ID(id)).String())
	}
	for _, g := range a.Groups {
		chats = append(chats, onebot.GroupChat(onebot.ID(g.ID)).String())
	}
	return chats
}

// AllowGroup allows a group by hand, or no longer allows it.
func (b *Bridge) AllowGroup(ctx context.Context, group onebot.ID, allow bool) error {
	switch {
	case len(b.Options().Groups) > 0:
		return tool.Errorf(tool.Conflict, "QQ_ALLOWED_GROUPS (qq.allowed_groups) is the whole list; change it there, or empty it to allow groups by hand")
	case allow:
		return b.store.AllowQQGroup(ctx, store.QQGroup{ID: int64(group)})
	}
	return b.store.ForgetQQGroup(ctx, int64(group))
}
