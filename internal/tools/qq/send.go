package qq

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"magpie/internal/inbox"
	"magpie/internal/onebot"
	"magpie/internal/tool"
)

const (
	// textPatience keeps a send under the minute after which hosts give up, and might send again.
	textPatience  = 50 * time.Second
	mediaPatience = 4 * time.Minute
)

func (s *service) sendTools() []tool.Tool {
	spec := func(name, description string) tool.Spec {
		return tool.Spec{Name: name, Description: description, Effect: tool.Adds, Timeout: mediaPatience + time.Minute}
	}
	return []tool.Tool{
		declare(spec("qq_send_group_message", "Send to a QQ group. [CQ:at,qq=ID] mentions someone, [CQ:reply,id=ID] quotes."), s.sendToGroup),
		declare(spec("qq_send_private_message", "Send a private QQ message."), s.sendToUser),
		declare(spec("qq_send_image", "Send a picture on QQ, to group_id, user_id, or else the last sender."), s.sendImage),
		declare(spec("qq_send_file", "Send a file on QQ, to group_id, user_id, or else the last sender."), s.sendFile),
	}
}

type sent struct {
	Status     string        `json:"status"`
	Chat       string        `json:"chat"`
	MessageID  onebot.ID     `json:"message_id,omitzero"`
	MessageIDs []onebot.ID   `json:"message_ids,omitempty"` // of all parts, if there are several
	Note       string        `json:"note,omitzero"`
	Link       onebot.Status `json:"link,omitzero"`
}

// report words the outcome of a letter that has ended.
func report(chat onebot.Chat, o inbox.Outcome) (sent, error) {
	out, progress := sent{Status: "sent", Chat: chat.String()}, ""
	if len(o.MessageIDs) > 0 {
		out.MessageID = o.MessageIDs[0]
	}
	if o.Parts > 1 {
		out.MessageIDs, progress = o.MessageIDs, fmt.Sprintf("; %d of its %d parts were sent, so do not repeat those", o.Sent, o.Parts)
	}
	switch {
	case o.Unknown > 0:
		return out, tool.Errorf(tool.Unknown, "outcome unknown (%s)%s; it may have arrived, so read the chat's history before sending it again", o.Problem, progress)
	case o.Failed > 0:
		return out, tool.Errorf(RequestFailed, "not sent: %s%s; check that the bot is in that chat and not muted", o.Problem, progress)
	}
	return out, nil
}

func (s *service) send(ctx context.Context, chat onebot.Chat, patience time.Duration, requests ...onebot.Request) (sent, error) {
	outcome, err := s.bridge.Send(ctx, inbox.Letter{Chat: chat, Requests: requests, Patience: patience})
	if err != nil {
		return sent{}, err
	}
	if !chat.Group {
		_ = s.bridge.Desk.Handled(context.WithoutCancel(ctx), s.host(ctx)) // or the next call does it
	}
	return report(chat, outcome)
}

type messageIn struct {
	Message string `json:"message"`
}

func (s *service) sendToGroup(ctx context.Context, in struct {
	inGroup
	messageIn
}) (sent, error) {
	return s.sendMessage(ctx, in.chat(), in.Message)
}

func (s *service) sendToUser(ctx context.Context, in struct {
	withUser
	messageIn
}) (sent, error) {
	return s.sendMessage(ctx, in.chat(), in.Message)
}

func (s *service) sendMessage(ctx context.Context, chat onebot.Chat, source string) (sent, error) {
	if err := s.reach(ctx, chat); err != nil {
		return sent{}, err
	}
	message, hasMedia, err := s.vet(ctx, parse(source))
	if err != nil {
		return sent{}, err
	}
	var requests []onebot.Request
	for _, part := range split(message) {
		requests = append(requests, chat.Send(part))
	}
	if hasMedia {
		return s.send(ctx, chat, mediaPatience, requests...)
	}
	return s.send(ctx, chat, textPatience, requests...)
}

type mediaIn struct {
	Path    string    `json:"path" alias:"url" jsonschema:"in the file sandbox, or a URL"`
	GroupID onebot.ID `json:"group_id,omitempty"`
	UserID  onebot.ID `json:"user_id,omitempty"`
}

// media resolves where a file is to go, and loads it.
func (s *service) media(ctx context.Context, in mediaIn) (chat onebot.Chat, content []byte, err error) {
	switch chat = (onebot.Chat{Group: in.GroupID != 0, ID: cmp.Or(in.GroupID, in.UserID)}); {
	case in.GroupID != 0 && in.UserID != 0:
		return chat, nil, tool.Errorf(tool.Invalid, "give group_id or user_id, not both")
	case chat.ID == 0 && tool.CallerFrom(ctx).Via == "qq":
		// The assistant answers several senders at once, so the last may be someone else.
		chat.ID, _ = onebot.ParseID(tool.CallerFrom(ctx).Session) // zero is out of reach
	case chat.ID == 0:
		last, err := s.bridge.Desk.LastDelivered(ctx, s.host(ctx))
		if tool.CodeOf(err) == tool.NotFound {
			err = tool.Errorf(tool.Invalid, "give group_id or user_id; no message has been delivered to you yet")
		}
		if chat.ID = last.Sender; err != nil {
			return chat, nil, err
		}
	}
	if err := s.reach(ctx, chat); err != nil {
		return chat, nil, err
	}
	content, err = s.load(ctx, in.Path)
	return chat, content, err
}

func (s *service) sendImage(ctx context.Context, in mediaIn) (sent, error) {
	chat, content, err := s.media(ctx, in)
	if err != nil {
		return sent{}, err
	}
	if !strings.HasPrefix(http.DetectContentType(content), "image/") {
		return sent{}, tool.Errorf(tool.Invalid, "that is no PNG, JPEG, GIF, WebP or BMP; qq_send_file sends any file")
	}
	return s.send(ctx, chat, mediaPatience, chat.Send(onebot.Message{{Type: "image", Data: onebot.Data{"file": onebot.Inline(content)}}}))
}

type fileIn struct {
	mediaIn
	Name string `json:"name,omitempty"`
}

func (s *service) sendFile(ctx context.Context, in fileIn) (sent, error) {
	chat, content, err := s.media(ctx, in.mediaIn)
	if err != nil {
		return sent{}, err
	}
	name := cmp.Or(in.Name, in.Path)
	if isWebAddress(name) {
		name, _, _ = strings.Cut(name, "?")
	}
	// NapCat makes a path of the name, so it gets no folders.
	if name = path.Base(strings.ReplaceAll(name, `\`, "/")); strings.Trim(name, "./") == "" || len(name) > 255 || strings.Contains(name, ":") {
		return sent{}, tool.Errorf(tool.Invalid, "give the file a plain name, such as report.pdf")
	}
	return s.send(ctx, chat, mediaPatience, chat.Upload(name, content))
}
