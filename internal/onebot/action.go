package onebot

import (
	"context"
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"
)

// Request is an action and its parameters.
type Request struct {
	Action string `json:"action"`
	Params Params `json:"params"`
}

// Params are the parameters of an action.
type Params map[string]any

// Caller runs actions: a [Client], or something that passes them to one.
type Caller interface {
	Call(ctx context.Context, request Request) (jsontext.Value, error)
}

// Allowed reports whether magpie may ever send the action. NapCat also answers to suffixes and
// longer paths of its credential actions, so only a list of exact names is safe.
func Allowed(action string) bool {
	switch action {
	case "get_login_info", "get_status", "get_group_list", "get_friend_list", "get_group_member_list",
		"get_group_msg_history", "get_friend_msg_history", "get_msg", "get_forward_msg",
		"get_file", "get_private_file_url",
		"send_private_msg", "send_group_msg", "upload_private_file", "upload_group_file", "delete_msg",
		"set_group_ban", "set_group_whole_ban", "set_group_add_request":
		return true
	}
	return false
}

// The ways in which a call fails, apart from a [Refusal].
var (
	// ErrDown means that nothing was sent, so the call may be repeated.
	ErrDown = errors.New("the QQ link is down")
	// ErrUnknown means that the action may or may not have taken place.
	ErrUnknown = errors.New("no word on the outcome")
	// ErrBroke is ErrUnknown for a connection that broke.
	ErrBroke = fmt.Errorf("%w: the connection broke", ErrUnknown)

	errToken = fmt.Errorf("%w: the access token was refused", ErrDown)
	errHuge  = fmt.Errorf("%w: NapCat's answer is larger than the limit of %d MiB; ask for less at a time", ErrUnknown, maxFrame>>20)
	errForm  = fmt.Errorf("%w: the answer is not in the OneBot 11 form", ErrUnknown)
)

// Refusal is a definite failure: the action did not take place.
type Refusal struct {
	Retcode int
	Message string
}

func (r *Refusal) Error() string {
	if r.Retcode == 0 {
		return r.Message
	}
	return fmt.Sprintf("%.300s (retcode %d)", r.Message, r.Retcode)
}

// reply is the answer to an action.
type reply struct {
	Retcode int            `json:"retcode"`
	Data    jsontext.Value `json:"data"`
	Message string         `json:"message"`
	Wording string         `json:"wording"`
	Echo    jsontext.Value `json:"echo"`
	// fault says why the answer could not be read.
	fault error
}

const (
	retcodeAsync    = 1
	retcodeBadToken = 1403
)

func (r reply) outcome() (jsontext.Value, error) {
	why := r.Message
	if why == "" {
		why = r.Wording
	}
	switch {
	case r.fault != nil:
		return nil, r.fault
	case r.Retcode == 0 && len(r.Data) == 0:
		return jsontext.Value("null"), nil
	case r.Retcode == 0:
		return r.Data, nil
	case r.Retcode == retcodeBadToken:
		return nil, errToken
	case r.Retcode == retcodeAsync || strings.Contains(strings.ToLower(why), "timeout") || strings.Contains(why, "超时"):
		// NapCat gave up waiting for QQ, which often has sent the message all the same.
		return nil, fmt.Errorf("%w: QQ did not confirm in time", ErrUnknown)
	}
	return nil, &Refusal{r.Retcode, why}
}

// Ask runs an action and decodes its data.
func Ask[T any](ctx context.Context, c Caller, action string, params Params) (T, error) {
	var out T
	data, err := c.Call(ctx, Request{action, params})
	if err != nil {
		return out, err
	}
	if out, err = decode[T](data); err != nil {
		return out, &Refusal{Message: "the answer to " + action + " is not in the OneBot 11 form"}
	}
	return out, nil
}

// request names the chat in the one way that cannot be misread: send_msg, and send_private_msg
// with a temp session's group, both fall back to the group.
func (c Chat) request(private, group string, params Params) Request {
	if c.Group {
		params["group_id"] = c.ID
		return Request{group, params}
	}
	params["user_id"] = c.ID
	return Request{private, params}
}

// Send is the request that sends a message to the chat.
func (c Chat) Send(message Message) Request {
	return c.request("send_private_msg", "send_group_msg", Params{"message": message})
}

// Upload is the request that sends a file to the chat.
func (c Chat) Upload(name string, content []byte) Request {
	return c.request("upload_private_file", "upload_group_file", Params{"name": name, "file": Inline(content)})
}

// MaxUpload is the largest file whose [Inline] form fits NapCat's frame limit with room to spare.
const MaxUpload = 32 << 20

// Inline is content in the form of a "file" field. NapCat would read a path or fetch a URL on
// its own machine, unchecked, so it is only ever given bytes.
func Inline(content []byte) string { return "base64://" + base64.StdEncoding.EncodeToString(content) }
