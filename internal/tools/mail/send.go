package mail

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"mime"
	netmail "net/mail"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	gomail "github.com/wneessen/go-mail"

	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	maxSendBytes    = 50 << 20
	maxAttachments  = 100
	maxSubjectChars = 500
)

// content is the arguments that sending and replying share.
type content struct {
	Body        string    `json:"body"`
	HTMLBody    string    `json:"html_body,omitempty"`
	Cc          tool.List `json:"cc,omitempty"`
	Bcc         tool.List `json:"bcc,omitempty"`
	Attachments []string  `json:"attachments,omitempty" jsonschema:"file paths"`
}

type sendIn struct {
	To      tool.List `json:"to"`
	Subject string    `json:"subject"`
	content
}

type sendOut struct {
	Sent      bool     `json:"sent"`
	To        []string `json:"to"`
	Cc        []string `json:"cc"`
	BccCount  int      `json:"bcc_count"`
	Subject   string   `json:"subject"`
	MessageID string   `json:"message_id"`
}

// draft is a mail to send.
type draft struct {
	content
	to, cc  []*netmail.Address // besides those in content
	subject string
	thread  []string // the ids of earlier mails, ending with the one that is answered
}

func (s *Service) send(ctx context.Context, in sendIn) (sendOut, error) {
	to, err := parseAddresses("to", in.To)
	if err != nil {
		return sendOut{}, err
	}
	if _, long := text.Cut(in.Subject, maxSubjectChars); long {
		return sendOut{}, tool.Errorf(tool.TooLarge, "a subject may have %d characters; move the rest to body", maxSubjectChars)
	}
	return s.post(ctx, draft{content: in.content, to: to, subject: in.Subject})
}

func (s *Service) post(ctx context.Context, d draft) (sendOut, error) {
	from, fromErr := s.sender()
	cc, ccErr := parseAddresses("cc", d.Cc)
	bcc, bccErr := parseAddresses("bcc", d.Bcc)
	if err := cmp.Or(fromErr, ccErr, bccErr); err != nil {
		return sendOut{}, err
	}
	if len(d.to) == 0 {
		return sendOut{}, tool.Errorf(tool.Invalid, "to needs at least one address")
	}
	d.cc, d.subject = append(d.cc, cc...), oneLine(d.subject)
	recipients, err := s.envelope(slices.Concat(d.to, d.cc, bcc))
	if err != nil {
		return sendOut{}, err
	}
	message := d.compose(from, time.Now().In(s.Zone))
	if err := s.attach(ctx, message, d.content); err != nil {
		return sendOut{}, err
	}
	var wire bytes.Buffer
	if _, err := message.WriteTo(&wire); err != nil {
		return sendOut{}, fmt.Errorf("compose mail: %w", err)
	}
	if err := s.deliver(ctx, from.Address, recipients, wire.Bytes()); err != nil {
		return sendOut{}, err
	}
	return sendOut{true, bare(d.to), bare(d.cc), len(bcc), d.subject, message.GetMessageID()}, nil
}

func (d draft) compose(from *netmail.Address, now time.Time) *gomail.Msg {
	message := gomail.NewMsg(gomail.WithEncoding(gomail.EncodingB64), gomail.WithNoDefaultUserAgent())
	message.SetAddrHeaderFromMailAddress(gomail.HeaderFrom, from)
	message.SetAddrHeaderFromMailAddress(gomail.HeaderTo, d.to...)
	if len(d.cc) > 0 {
		message.SetAddrHeaderFromMailAddress(gomail.HeaderCc, d.cc...)
	}
	message.Subject(literal(d.subject))
	message.SetDateWithValue(now)
	_, domain, _ := strings.Cut(from.Address, "@")
	message.SetMessageIDWithValue(strings.ToLower(rand.Text()) + "@" + domain) // the default would give away the machine's name
	if len(d.thread) > 0 {
		message.SetGenHeader(gomail.HeaderInReplyTo, d.thread[len(d.thread)-1])
		message.SetGenHeader(gomail.HeaderReferences, strings.Join(d.thread, " "))
	}
	switch {
	case d.HTMLBody == "":
		message.SetBodyString(gomail.TypeTextPlain, crlf(d.Body))
	case d.Body == "":
		message.SetBodyString(gomail.TypeTextHTML, crlf(d.HTMLBody))
	default:
		message.SetBodyString(gomail.TypeTextPlain, crlf(d.Body))
		message.AddAlternativeString(gomail.TypeTextHTML, crlf(d.HTMLBody))
	}
	return message
}

func (s *Service) attach(ctx context.Context, message *gomail.Msg, c content) error {
	room := int64(maxSendBytes - len(c.Body) - len(c.HTMLBody))
	tooLarge := tool.Errorf(tool.TooLarge, "a mail may have %d MiB and %d attachments; send less at once", maxSendBytes>>20, maxAttachments)
	switch {
	case room < 0 || len(c.Attachments) > maxAttachments:
		return tooLarge
	case len(c.Attachments) == 0:
		return nil
	case s.Files == nil:
		return tool.Errorf(tool.Disabled, "attachments come from the file tools' folder; set services.files.enabled")
	case !tool.CallerFrom(ctx).MayUse("fs_read"):
		return tool.Errorf(tool.Denied, "attaching a file reads it, and this caller may not use fs_read; send the mail without attachments")
	}
	for _, name := range c.Attachments {
		data, err := s.Files.ReadFile(name, room)
		if tool.CodeOf(err) == tool.TooLarge {
			return tooLarge
		} else if err != nil {
			return err
		}
		room -= int64(len(data))
		name = path.Base(strings.ReplaceAll(name, `\`, "/"))
		message.AttachReadSeeker(name, bytes.NewReader(data), gomail.WithFileContentType(attachmentType(name, data)))
	}
	return nil
}

// oneLine keeps text that goes into a header from starting another.
func oneLine(s string) string {
	return strings.TrimSpace(strings.Join(strings.FieldsFunc(s, unicode.IsControl), " "))
}

// literal encodes a subject that readers would otherwise take for encoded words.
func literal(subject string) string {
	if !strings.Contains(subject, "=?") {
		return subject
	}
	var words []string
	for subject != "" {
		piece, _ := text.CutBytes(subject, 42)
		piece = cmp.Or(piece, subject)
		words, subject = append(words, "=?UTF-8?b?"+base64.StdEncoding.EncodeToString([]byte(piece))+"?="), subject[len(piece):]
	}
	return strings.Join(words, " ")
}

func crlf(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(s, "\r\n", "\n"), "\n", "\r\n")
}

// attachmentType is the content type for a file's name, without the UTF-8 that Go assumes of all text.
func attachmentType(name string, data []byte) gomail.ContentType {
	kind, _, _ := strings.Cut(mime.TypeByExtension(path.Ext(name)), ";")
	switch {
	case kind == "" || strings.HasPrefix(kind, "message/"): // which may not be in base64
		return gomail.TypeAppOctetStream
	case strings.HasPrefix(kind, "text/") && utf8.Valid(data):
		kind += "; charset=utf-8"
	}
	return gomail.ContentType(kind)
}
