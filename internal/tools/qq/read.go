package qq

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"magpie/internal/bridge"
	"magpie/internal/inbox"
	"magpie/internal/onebot"
	"magpie/internal/store"
	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	listPage = 500
	// pageBytes ends a page of messages early, to keep it within what hosts take as one result.
	pageBytes = 200_000
)

func (s *service) readTools() []tool.Tool {
	spec := func(name, description string) tool.Spec {
		return tool.Spec{Name: name, Description: description, Effect: tool.Reads}
	}
	kept := s.bridge.Options().Keep > 0
	return []tool.Tool{
		declare(spec("qq_list_groups", "List the bot's QQ groups."), s.groups),
		declare(spec("qq_list_friends", "List the bot's QQ friends."), s.friends),
		declare(spec("qq_get_group_members", "List a QQ group's members."), s.members),
		declare(spec("qq_get_group_messages", "Read a QQ group's history. Pass next as start_message_seq to page."), s.groupHistory),
		declare(spec("qq_get_private_messages", "Read a private QQ chat's history. Pass next as start_message_seq to page."), s.privateHistory),
		declare(spec("qq_get_incoming_messages", "The latest QQ messages received, newest first.").Needs(kept, "qq.keep_days"), s.incoming),
		declare(spec("qq_search_messages", "Search kept QQ messages for all the words, newest first.").Needs(kept, "qq.keep_days"), s.search),
	}
}

type listIn struct {
	Offset int `json:"offset,omitempty" range:"0,1e9"`
}

// paging ends a page of a list.
type paging struct {
	Total      int `json:"total"`
	NextOffset int `json:"next_offset,omitzero"`
	// OutOfReach counts the chats that are left out because they are not allowed.
	OutOfReach int `json:"out_of_reach,omitzero"`
}

// listOf runs an action that lists things, and returns a page of those within reach.
func listOf[T any](ctx context.Context, b *bridge.Bridge, request onebot.Request, offset int, chatOf func(T) onebot.Chat) ([]T, paging, error) {
	all, err := onebot.Ask[[]T](ctx, b, request.Action, request.Params)
	if err != nil {
		return nil, paging{}, err
	}
	access, err := b.Access(ctx)
	count := len(all)
	all = slices.DeleteFunc(all, func(item T) bool { return !access.Reaches(chatOf(item)) })
	p, end := paging{Total: len(all), OutOfReach: count - len(all)}, min(offset+listPage, len(all))
	if end < len(all) {
		p.NextOffset = end
	}
	return all[min(offset, end):end], p, err
}

type groupsOut struct {
	Groups []onebot.Group `json:"groups"`
	paging
}

func (s *service) groups(ctx context.Context, in listIn) (out groupsOut, err error) {
	out.Groups, out.paging, err = listOf(ctx, s.bridge, onebot.Request{Action: "get_group_list"}, in.Offset,
		func(g onebot.Group) onebot.Chat { return onebot.GroupChat(g.GroupID) })
	return out, err
}

type friendsOut struct {
	Friends []onebot.Member `json:"friends"`
	paging
}

func (s *service) friends(ctx context.Context, in listIn) (out friendsOut, err error) {
	out.Friends, out.paging, err = listOf(ctx, s.bridge, onebot.Request{Action: "get_friend_list"}, in.Offset,
		func(m onebot.Member) onebot.Chat { return onebot.PrivateChat(m.UserID) })
	return out, err
}

type inGroup struct {
	GroupID onebot.ID `json:"group_id"`
}

func (in inGroup) chat() onebot.Chat { return onebot.GroupChat(in.GroupID) }

type withUser struct {
	UserID onebot.ID `json:"user_id"`
}

func (in withUser) chat() onebot.Chat { return onebot.PrivateChat(in.UserID) }

type membersIn struct {
	inGroup
	listIn
}

type membersOut struct {
	Members []onebot.Member `json:"members"`
	paging
}

func (s *service) members(ctx context.Context, in membersIn) (out membersOut, err error) {
	if err := s.reach(ctx, in.chat()); err != nil {
		return out, err
	}
	request := onebot.Request{Action: "get_group_member_list", Params: onebot.Params{"group_id": in.GroupID}}
	out.Members, out.paging, err = listOf(ctx, s.bridge, request, in.Offset, func(onebot.Member) onebot.Chat { return in.chat() })
	return out, err
}

type historyIn struct {
	Count   int       `json:"count,omitempty" range:"1,1e6"`
	Start   onebot.ID `json:"start_message_seq,omitempty" alias:"message_seq"`
	Older   bool      `json:"reverse_order" default:"true" jsonschema:"false pages to newer"`
	Forward bool      `json:"parse_forward" default:"true"`
}

type message struct {
	Chat      string    `json:"chat,omitzero"`
	MessageID onebot.ID `json:"message_id"`
	Time      string    `json:"time"`
	UserID    onebot.ID `json:"user_id"`
	Name      string    `json:"name"`
	Text      string    `json:"text"`
	URLs      []string  `json:"urls,omitempty"`
}

// size is about what the message adds to a result.
func (m message) size() int { return 120 + len(m.Text) + len(strings.Join(m.URLs, "")) }

type historyOut struct {
	Messages []message `json:"messages"`
	// Next is absent at the end of the history.
	Next onebot.ID `json:"next,omitzero"`
}

func (s *service) groupHistory(ctx context.Context, in struct {
	inGroup
	historyIn
}) (historyOut, error) {
	return s.history(ctx, in.chat(), in.historyIn)
}

func (s *service) privateHistory(ctx context.Context, in struct {
	withUser
	historyIn
}) (historyOut, error) {
	return s.history(ctx, in.chat(), in.historyIn)
}

func (s *service) history(ctx context.Context, chat onebot.Chat, in historyIn) (out historyOut, err error) {
	if err := s.reach(ctx, chat); err != nil {
		return out, err
	}
	count, newer := min(cmp.Or(in.Count, s.DefaultHistory), s.MaxHistoryCount), !in.Older && in.Start != 0
	// One more than is wanted shows whether there is a next page.
	events, err := onebot.History(ctx, s.bridge, chat, onebot.Page{Count: count + 1, From: in.Start, Newer: newer, Forwards: in.Forward})
	if !newer {
		slices.Reverse(events)
		defer func() { slices.Reverse(out.Messages) }()
	}
	lookups, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	size := 0
	for i, e := range events {
		if i == count || size > pageBytes {
			out.Next = events[i-1].MessageID
			break
		}
		out.Messages = append(out.Messages, s.describe(lookups, e, in.Forward))
		size += out.Messages[i].size()
	}
	return out, err
}

func (s *service) describe(ctx context.Context, e onebot.Event, forwards bool) message {
	m := message{MessageID: e.MessageID, Time: s.when(time.Unix(e.Time, 0)), UserID: e.UserID, Name: e.Sender.Name(), Text: e.Message.String()}
	if quoted := e.Message.Quoted(); quoted != 0 {
		m.Text = "[reply to " + quoted.String() + "] " + m.Text
	}
	for _, segment := range e.Message {
		if url := segment.Data["url"]; isWebAddress(url) {
			m.URLs = append(m.URLs, url)
		}
		if segment.Type != "forward" || !forwards {
			continue
		}
		forward := inbox.Attachment{Kind: "forward"}
		transcript, err := onebot.Transcript(ctx, s.bridge, segment)
		var cut bool
		if forward.Text, cut = text.Cut(transcript, inbox.MaxContent); cut {
			forward.Note = "cut; forward it to the bot in private for the rest"
		} else if err != nil {
			forward.Note = "not available"
		}
		m.Text = inbox.Message{Text: m.Text, Attachments: []inbox.Attachment{forward}}.Content()
	}
	return m
}

type keptIn struct {
	Count  int   `json:"count" default:"20" range:"1,200"`
	Before int64 `json:"before,omitempty"`
}

type keptOut struct {
	Messages   []message `json:"messages"`
	NextBefore int64     `json:"next_before,omitzero"`
	KeptDays   float64   `json:"kept_days"`
	Note       string    `json:"note,omitzero"`
}

func (s *service) incoming(ctx context.Context, in keptIn) (keptOut, error) {
	defer s.bridge.Use()()
	return s.kept(ctx, store.QQFilter{Incoming: true}, in)
}

type searchIn struct {
	Query   string    `json:"query"`
	GroupID onebot.ID `json:"group_id,omitempty"`
	UserID  onebot.ID `json:"user_id,omitempty" jsonschema:"who wrote it"`
	keptIn
}

func (s *service) search(ctx context.Context, in searchIn) (keptOut, error) {
	filter := store.QQFilter{Words: strings.Fields(in.Query), UserID: int64(in.UserID)}
	if len(filter.Words) > 10 || len(in.Query) > 1000 {
		return keptOut{}, tool.Errorf(tool.Invalid, "the query is too long; give up to 10 words that the message holds")
	}
	if chat := onebot.GroupChat(in.GroupID); in.GroupID != 0 {
		if err := s.reach(ctx, chat); err != nil {
			return keptOut{}, err
		}
		filter.Chats = []string{chat.String()}
	}
	return s.kept(ctx, filter, in.keptIn)
}

func (s *service) kept(ctx context.Context, filter store.QQFilter, in keptIn) (keptOut, error) {
	opts := s.bridge.Options()
	out := keptOut{KeptDays: opts.Keep.Hours() / 24}
	if !opts.Link.Streams() && opts.Link.Listen == "" {
		out.Note = "over HTTP alone NapCat sends no events, so little is kept; read a chat's history, or the owner can use a ws:// address"
	}
	filter.Before, filter.Limit = in.Before, in.Count+1
	found, err := s.bridge.Search(ctx, filter)
	size := 0
	for i, m := range found {
		if i == in.Count || size > pageBytes {
			out.NextBefore = found[i-1].ID
			break
		}
		out.Messages = append(out.Messages, message{m.Chat, onebot.ID(m.MessageID), s.when(m.SentAt), onebot.ID(m.UserID), m.Name, m.Text, nil})
		size += out.Messages[i].size()
	}
	return out, err
}
