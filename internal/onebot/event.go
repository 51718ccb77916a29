package onebot

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// ID is an account, group or message id. It decodes from a number or a string, as
// implementations use both.
type ID int64

// ParseID reads the number of an account or a group.
func ParseID(text string) (ID, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || n <= 0 {
		return 0, fmt.Errorf("%.40q is not a QQ number", text)
	}
	return ID(n), nil
}

func (id ID) String() string { return strconv.FormatInt(int64(id), 10) }

// UnmarshalJSON leaves zero for what is no number, so that one odd field does not cost the event.
func (id *ID) UnmarshalJSON(data []byte) error {
	n, err := strconv.ParseInt(strings.Trim(string(data), `"`), 10, 64)
	if *id = 0; err == nil {
		*id = ID(n)
	}
	return nil
}

// Event is something that happened, or one message of a history page.
type Event struct {
	Time     int64  `json:"time"` // Unix seconds, by QQ's clock
	SelfID   ID     `json:"self_id"`
	PostType string `json:"post_type"`

	MessageType   string `json:"message_type,omitzero"`
	NoticeType    string `json:"notice_type,omitzero"`
	RequestType   string `json:"request_type,omitzero"`
	MetaEventType string `json:"meta_event_type,omitzero"`
	SubType       string `json:"sub_type,omitzero"`

	UserID     ID `json:"user_id,omitzero"`
	GroupID    ID `json:"group_id,omitzero"`
	TargetID   ID `json:"target_id,omitzero"`
	OperatorID ID `json:"operator_id,omitzero"`
	MessageID  ID `json:"message_id,omitzero"`
	RealSeq    ID `json:"real_seq,omitzero"` // QQ's counter within the chat

	Sender    Member  `json:"sender,omitzero"`
	GroupName string  `json:"group_name,omitzero"`
	Message   Message `json:"message,omitzero"`
	Flag      string  `json:"flag,omitzero"`
	Status    Health  `json:"status,omitzero"`
}

// Health is the body of a heartbeat and of get_status.
type Health struct {
	// Online is nil where the implementation cannot tell.
	Online *bool `json:"online"`
}

// Member is a person as a message, a friend list or a member list describes them.
type Member struct {
	UserID   ID     `json:"user_id"`
	Nickname string `json:"nickname"`
	Card     string `json:"card,omitzero"`
	Remark   string `json:"remark,omitzero"`
	Role     string `json:"role,omitzero"`
	Title    string `json:"title,omitzero"`
}

// Name is what the chat shows for the person.
func (m Member) Name() string { return cmp.Or(m.Card, m.Nickname, m.UserID.String()) }

// Group is an entry of the group list.
type Group struct {
	GroupID        ID     `json:"group_id"`
	GroupName      string `json:"group_name"`
	MemberCount    int    `json:"member_count"`
	MaxMemberCount int    `json:"max_member_count"`
}

// Own reports whether the bot's account wrote the message.
func (e *Event) Own() bool { return e.PostType == "message_sent" || e.UserID == e.SelfID }

// Chat is where a message or a recall took place. A temp session is private, though it names a group.
func (e *Event) Chat() Chat {
	switch {
	case e.MessageType == "group" || e.NoticeType == "group_recall":
		return GroupChat(e.GroupID)
	case e.Own() && e.TargetID != 0:
		return PrivateChat(e.TargetID)
	}
	return PrivateChat(e.UserID)
}

// Chat is a conversation with one person or in one group.
type Chat struct {
	Group bool
	ID    ID
}

// PrivateChat is the conversation with a person.
func PrivateChat(user ID) Chat { return Chat{ID: user} }

// GroupChat is the conversation in a group.
func GroupChat(group ID) Chat { return Chat{Group: true, ID: group} }

// String is "user:ID" or "group:ID".
func (c Chat) String() string {
	if c.Group {
		return "group:" + c.ID.String()
	}
	return "user:" + c.ID.String()
}

// ParseChat is the inverse of [Chat.String]. Other text gives the zero Chat.
func ParseChat(text string) Chat {
	kind, number, _ := strings.Cut(text, ":")
	id, _ := ParseID(number)
	return Chat{Group: kind == "group", ID: id}
}
