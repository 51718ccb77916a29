package onebot

import (
	"context"
	"strings"

	"magpie/internal/tool"
)

// maxNesting is how deep forwards within forwards are read. QQ itself stops at three.
const maxNesting = 4

// forwarded is one message of a merged forward.
type forwarded struct {
	Sender  Member  `json:"sender"`
	Message Message `json:"message"`
	Content Message `json:"content"` // go-cqhttp's name for it
}

// Transcript is the text of a merged forward, a line to a message. NapCat is asked for it
// unless the segment came expanded.
func Transcript(ctx context.Context, c Caller, forward Segment) (string, error) {
	messages := expanded(forward)
	if len(messages) == 0 {
		id := forward.Data["id"]
		data, err := Ask[struct {
			Messages []forwarded `json:"messages"`
		}](ctx, c, "get_forward_msg", Params{"id": id, "message_id": id})
		if err != nil {
			return "", err
		}
		messages = data.Messages
	}
	var b strings.Builder
	transcribe(&b, messages, 0)
	return strings.TrimSpace(b.String()), nil
}

func expanded(forward Segment) (messages []forwarded) {
	_ = tool.Unmarshal([]byte(forward.Data["content"]), &messages) // then it is not expanded
	return messages
}

func transcribe(b *strings.Builder, messages []forwarded, depth int) {
	for _, m := range messages {
		message := append(m.Message, m.Content...)
		b.WriteString(strings.Repeat("  ", depth) + m.Sender.Name() + ": " + message.String() + "\n")
		for _, s := range message {
			if s.Type == "forward" && depth < maxNesting {
				transcribe(b, expanded(s), depth+1)
			}
		}
	}
}
