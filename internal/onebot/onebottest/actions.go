package onebottest

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"magpie/internal/onebot"
	"magpie/internal/tool"
)

// Call is an action that the fake was asked for.
type Call struct {
	Action string         `json:"action"`
	Params jsontext.Value `json:"params"`
}

// Sent is a message, or a file as one "file" segment, that reached a chat.
type Sent struct {
	Chat    onebot.Chat
	ID      onebot.ID
	Message onebot.Message
	At      time.Time
}

// Handler stands in for an action. Normal does what the fake would have done.
type Handler func(call Call, normal func() (any, error)) (any, error)

// ErrSendTimeout is how NapCat fails a send that QQ did not confirm.
var ErrSendTimeout = errors.New("Timeout: NTEvent serviceAndMethod:NodeIKernelMsgService/sendMsg ListenerName:NodeIKernelMsgListener/onMsgInfoListUpdate") //nolint:staticcheck // NapCat's words

// Handle replaces an action. Nil restores it.
func (n *NapCat) Handle(action string, handler Handler) {
	n.locked(func() { n.handlers[action] = handler })
}

// Hang is a [Handler] that never answers.
func (n *NapCat) Hang(Call, func() (any, error)) (any, error) {
	<-n.life.Done()
	return nil, n.life.Err()
}

func (n *NapCat) run(call Call) (any, error) {
	var handler Handler
	n.locked(func() { n.calls, handler = append(n.calls, call), n.handlers[call.Action] })
	if handler != nil {
		return handler(call, func() (any, error) { return n.act(call) })
	}
	return n.act(call)
}

// answer words an outcome. The codes are those of a WebSocket; HTTP has its own.
func answer(data any, err error, echo jsontext.Value, socket bool) map[string]any {
	out := map[string]any{"status": "ok", "retcode": 0, "data": data, "message": "", "wording": "", "echo": echo, "stream": "normal-action"}
	if err == nil {
		return out
	}
	refusal, ok := errors.AsType[*onebot.Refusal](err)
	if !ok {
		refusal = &onebot.Refusal{Retcode: 1200, Message: err.Error()}
	}
	out["status"], out["data"], out["retcode"], out["message"], out["wording"] = "failed", nil, refusal.Retcode, refusal.Message, refusal.Message
	if !socket {
		out["retcode"] = cmp.Or(map[int]int{1400: 400}[refusal.Retcode], 200)
	}
	return out
}

type params struct {
	UserID     onebot.ID      `json:"user_id"`
	GroupID    onebot.ID      `json:"group_id"`
	MessageID  onebot.ID      `json:"message_id"`
	MessageSeq onebot.ID      `json:"message_seq"`
	Message    onebot.Message `json:"message"`
	Count      int            `json:"count"`
	Reverse    bool           `json:"reverse_order"`
	Approve    *bool          `json:"approve"`
	ID         string         `json:"id"`
	Flag       string         `json:"flag"`
	File       string         `json:"file"`
	Name       string         `json:"name"`
}

func (n *NapCat) act(call Call) (any, error) {
	var p params
	if err := tool.Unmarshal(call.Params, &p); err != nil && len(call.Params) > 0 {
		return nil, &onebot.Refusal{Retcode: 1400, Message: err.Error()}
	}
	chat := onebot.PrivateChat(p.UserID)
	if strings.Contains(call.Action, "group") {
		chat = onebot.GroupChat(p.GroupID)
	}
	switch call.Action {
	case "send_private_msg", "send_group_msg":
		if p.GroupID != 0 { // as NapCat does when it cannot resolve the person
			chat = onebot.GroupChat(p.GroupID)
		}
		return n.send(chat, p.Message)
	case "upload_private_file", "upload_group_file":
		_, err := n.send(chat, onebot.Message{{Type: "file", Data: onebot.Data{"file": p.File, "name": p.Name}}})
		return map[string]any{"file_id": "fake-upload"}, err
	case "get_friend_msg_history", "get_group_msg_history":
		return n.page(chat, p)
	case "get_msg":
		var e *onebot.Event
		if n.locked(func() { e = n.byID[p.MessageID] }); e == nil {
			return nil, errors.New("消息不存在")
		}
		return n.wireForm(e), nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.actLocked(call.Action, p)
}

func (n *NapCat) actLocked(action string, p params) (any, error) {
	switch action {
	case "get_login_info":
		return onebot.Member{UserID: n.account, Nickname: "Magpie"}, nil
	case "get_status":
		return map[string]any{"online": n.online, "good": true, "stat": map[string]any{}}, nil
	case "get_friend_list":
		return []onebot.Member{person(Owner), person(Stranger)}, nil
	case "get_group_member_list":
		return []onebot.Member{person(Bot), person(Owner), person(Member)}, nil
	case "get_group_list":
		groups := []onebot.Group{}
		for _, id := range n.groups {
			groups = append(groups, onebot.Group{GroupID: id, GroupName: "群" + id.String(), MemberCount: 3, MaxMemberCount: 200})
		}
		return groups, nil
	case "get_forward_msg":
		if messages, ok := n.forwards[p.ID]; ok {
			return map[string]any{"messages": messages}, nil
		}
		return nil, errors.New("消息已过期或者为内层消息，无法获取转发消息")
	case "get_file":
		return map[string]any{"file": "/app/qq/temp/file", "url": "/app/qq/temp/file"}, nil
	case "get_private_file_url":
		return nil, errors.New("real fileUUID not found!") //nolint:staticcheck // NapCat's words
	case "delete_msg":
		if n.byID[p.MessageID] == nil {
			return nil, errors.New("消息不存在")
		}
		n.forget(p.MessageID)
		return nil, nil
	case "set_group_add_request":
		group, ok := n.invites[p.Flag]
		if !ok {
			return nil, errors.New("no such request")
		}
		if (p.Approve == nil || *p.Approve) && !slices.Contains(n.groups, group) {
			n.groups = append(n.groups, group)
		}
		return nil, nil
	case "set_group_ban", "set_group_whole_ban":
		return nil, nil
	}
	return nil, &onebot.Refusal{Retcode: 1404, Message: "不支持的Api " + action}
}

func (n *NapCat) send(chat onebot.Chat, message onebot.Message) (any, error) {
	known := strings.Fields("text at reply face mface image record video file json markdown node dice rps poke")
	for _, s := range message {
		if !slices.Contains(known, s.Type) {
			return nil, fmt.Errorf("未知的消息类型：%s", s.Type)
		}
		// The fake stands for a NapCat in a container, which has none of the test's files.
		if source := cmp.Or(s.Data["url"], s.Data["file"], s.Data["path"]); source != "" && !strings.HasPrefix(source, "base64://") {
			return nil, fmt.Errorf("ENOENT: no such file or directory, open '%s'", source)
		}
	}
	var refused bool
	n.locked(func() { refused = !n.online || len(message) == 0 || chat.Group && !slices.Contains(n.groups, chat.ID) })
	if refused {
		return nil, errors.New("EventChecker Failed: NTEvent serviceAndMethod:NodeIKernelMsgService/sendMsg")
	}
	e := n.Compose(chat, Bot, message...)
	n.Remember(e)
	n.locked(func() { n.sent = append(n.sent, Sent{chat, e.MessageID, message, time.Now()}) })
	return map[string]any{"message_id": e.MessageID}, nil
}

// page is a page of history, which includes its anchor.
func (n *NapCat) page(chat onebot.Chat, p params) (any, error) {
	n.mu.Lock()
	all, count := n.history[chat], cmp.Or(p.Count, 20)
	from, to := len(all)-count, len(all)
	if p.MessageSeq != 0 {
		switch anchor := slices.Index(all, n.byID[p.MessageSeq]); {
		case anchor < 0:
			from, to = 0, 0
		case p.Reverse:
			from, to = anchor+1-count, anchor+1
		default:
			from, to = anchor, anchor+count
		}
	}
	page := slices.Clone(all[max(from, 0):min(to, len(all))])
	n.mu.Unlock()
	if len(page) == 0 {
		return nil, fmt.Errorf("消息%d不存在", p.MessageSeq)
	}
	var messages []any
	for _, e := range page {
		messages = append(messages, n.wireForm(e))
	}
	return map[string]any{"messages": messages}, nil
}
