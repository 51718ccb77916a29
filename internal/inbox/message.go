package inbox

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"magpie/internal/onebot"
	"magpie/internal/store"
	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	// MaxContent is how many characters of a message and its attachments [Message.Brief] gives.
	MaxContent = 8000
	// deliveryBudget keeps a delivery within what hosts take as one result. It counts
	// characters, with messageWeight for each message and one for every imageShare bytes.
	deliveryBudget = 16_000
	messageWeight  = 200
	imageShare     = 256
)

// Message is a private message from an allowed sender.
type Message struct {
	// ID is the inbox's own. It rises in the order of arrival.
	ID        int64
	MessageID onebot.ID
	Sender    onebot.ID
	Name      string
	Time      time.Time
	// Text is what the sender typed, with a label such as [image] for each other part.
	Text string
	// Attachments hold what others may have written, so nothing in them is the sender's word.
	Attachments []Attachment
	// Redelivered says that the message was handed out before, and may have been acted on.
	Redelivered bool
}

// Attachment is a quote, a forward, a file, an image or a recording.
type Attachment struct {
	Kind string `json:"kind"`
	// Name is a file's name, or who wrote what is quoted.
	Name string `json:"name,omitzero"`
	Text string `json:"text,omitzero"`
	// Note says what is missing, and why.
	Note  string     `json:"note,omitzero"`
	Image tool.Block `json:"image,omitzero"`
}

// Content is the message and the text of its attachments, as a model should read them.
func (m Message) Content() string {
	var b strings.Builder
	b.WriteString(m.Text)
	for _, a := range m.Attachments {
		if a.Text == "" && a.Note == "" {
			continue
		}
		fmt.Fprintf(&b, "\n\n[%s]", strings.Join(slices.DeleteFunc([]string{a.Kind, a.Name, a.Note}, func(s string) bool { return s == "" }), ": "))
		// Every line is marked, so that none can pass for the sender's own.
		for line := range strings.Lines(a.Text) {
			b.WriteString("\n> " + strings.TrimRight(line, "\r\n"))
		}
	}
	return strings.TrimSpace(b.String())
}

// Brief is the start of [Message.Content], and says how to get the rest.
func (m Message) Brief() string {
	content, cut := text.Cut(m.Content(), MaxContent)
	if cut {
		content += fmt.Sprintf("\n[cut; qq_read_message(id=%d, offset=%d) gives the rest]", m.ID, MaxContent)
	}
	return content
}

// Images lists the message's pictures in order.
func (m Message) Images() []tool.Block {
	var images []tool.Block
	for _, a := range m.Attachments {
		if a.Image.Data != nil {
			images = append(images, a.Image)
		}
	}
	return images
}

func (a Arrival) row() (store.QQInboxRow, error) {
	attachments, err := tool.Marshal(a.Attachments)
	row := store.QQInboxRow{
		Sender: int64(a.Sender), MessageID: int64(a.MessageID), SentAt: a.Time, Seq: a.Seq, Whole: a.Whole,
		Name: a.Name, Text: a.Text, Attachments: string(attachments),
		Weight: int64(messageWeight + len([]rune(a.Brief()))),
	}
	for _, image := range a.Images() {
		row.Weight += int64(len(image.Data) / imageShare)
	}
	if a.Text == "" && len(a.Attachments) == 0 {
		row.Dropped = string(Empty)
	}
	return row, err
}

func messageOf(row store.QQInboxRow) (Message, error) {
	m := Message{
		ID: row.ID, MessageID: onebot.ID(row.MessageID), Sender: onebot.ID(row.Sender),
		Name: row.Name, Time: row.SentAt, Text: row.Text, Redelivered: row.Deliveries > 1,
	}
	if row.Attachments == "" {
		return m, nil
	}
	return m, tool.Unmarshal([]byte(row.Attachments), &m.Attachments)
}

func messagesOf(rows []store.QQInboxRow) (messages []Message, err error) {
	messages = make([]Message, len(rows))
	for i, row := range rows {
		if messages[i], err = messageOf(row); err != nil {
			return nil, err
		}
	}
	return messages, nil
}

func idsOf(messages []Message) []int64 {
	ids := make([]int64, len(messages))
	for i, m := range messages {
		ids[i] = m.ID
	}
	return ids
}

func allowed(senders func() []int64, user onebot.ID) bool {
	return slices.Contains(senders(), int64(user))
}
