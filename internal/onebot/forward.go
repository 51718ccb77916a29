package onebot

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// maxNesting is how deep forwards within forwards are read. QQ itself stops at three.
const maxNesting = 4

// forwarded is one message of a merged forward.
type forwarded struct {
	Sender  Member  `json:"sender"`
	Message Message `json:"message"`
	Content Message `json:"content"` // go-cqhttp's name for it
	// Node holds all of it in the standard's form, which Lagrange and some versions of NapCat use.
	Node struct {
		Nickname string  `json:"nickname"`
		Message  Message `json:"message"`
		Content  Message `json:"content"`
	} `json:"data"`
}

// Transcript is the text of a merged forward, a line to a message. NapCat is asked for it
// unless the segment came expanded.
func Transcript(ctx context.Context, c Caller, forward Segment) (string, error) {
	messages := expanded(forward)
	if len(messages) == 0 {
		id := forward.Data["id"]
		data, err := Ask[struct {
			Messages []forwarded `json:"messages"`
			Nodes    []forwarded `json:"message"`
		}](ctx, c, "get_forward_msg", Params{"id": id, "message_id": id})
		if err != nil {
			return "", err
		}
		messages = append(data.Messages, data.Nodes...)
	}
	var b strings.Builder
	transcribe(&b, messages, 0)
	return strings.TrimSpace(b.String()), nil
}

func expanded(forward Segment) []forwarded {
	messages, _ := decode[[]forwarded]([]byte(forward.Data["content"])) // then it is not expanded
	return messages
}

func transcribe(b *strings.Builder, messages []forwarded, depth int) {
	for _, m := range messages {
		message := slices.Concat(m.Message, m.Content, m.Node.Message, m.Node.Content)
		b.WriteString(strings.Repeat("  ", depth) + cmp.Or(m.Node.Nickname, m.Sender.Name()) + ": " + message.String() + "\n")
		for _, s := range message {
			if s.Type == "forward" && depth < maxNesting {
				transcribe(b, expanded(s), depth+1)
			}
		}
	}
}
