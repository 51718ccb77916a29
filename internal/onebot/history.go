package onebot

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// Page names a stretch of a chat's history.
type Page struct {
	Count int
	// From is the message to start beside, itself left out. Zero means the newest page.
	From ID
	// Newer reads on from From towards the present, not the past.
	Newer bool
	// Forwards has merged forwards expanded.
	Forwards bool
}

// History returns a page of the chat, oldest first. Past the end it is empty.
func History(ctx context.Context, c Caller, chat Chat, page Page) ([]Event, error) {
	params := Params{"count": page.Count, "parse_mult_msg": page.Forwards}
	if page.From != 0 {
		// The anchor comes back as part of the page. Older versions know only the second spelling.
		params["count"], params["message_seq"] = page.Count+1, page.From
		params["reverse_order"], params["reverseOrder"] = !page.Newer, !page.Newer
	}
	request := chat.request("get_friend_msg_history", "get_group_msg_history", params)
	data, err := Ask[struct {
		Messages []Event `json:"messages"`
	}](ctx, c, request.Action, request.Params)
	if refusal, ok := errors.AsType[*Refusal](err); ok && isEmptyPage(refusal.Message) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	messages := data.Messages
	anchor := slices.IndexFunc(messages, func(e Event) bool { return page.From != 0 && e.MessageID == page.From })
	if page.From != 0 && page.Newer {
		messages = messages[anchor+1:]
		return messages[:min(len(messages), page.Count)], nil
	}
	if anchor >= 0 {
		messages = messages[:anchor]
	}
	return messages[max(len(messages)-page.Count, 0):], nil
}

func isEmptyPage(why string) bool {
	return strings.Contains(why, "消息") && strings.Contains(why, "不存在")
}
