package mail

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"magpie/internal/extract"
	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	listedFieldChars = 300
	readFieldChars   = 20_000
	maxLinks         = 40
	maxImageBytes    = 5 << 20
)

type readIn struct {
	locator
	Attachment string `json:"attachment,omitempty" jsonschema:"its name"`
	MaxChars   int    `json:"max_chars" default:"10000" range:"100,100000"`
	Offset     int    `json:"offset,omitempty"`
	Encoding   string `json:"encoding,omitempty"`
}

type readOut struct {
	summary
	Cc          string         `json:"cc,omitempty"`
	ReplyTo     string         `json:"reply_to,omitempty"`
	Text        string         `json:"text"`
	Truncated   bool           `json:"truncated"`
	Note        string         `json:"note,omitempty"`
	Links       []extract.Link `json:"links,omitempty"`
	Attachments []attachment   `json:"attachments"`
	Warnings    []string       `json:"warnings,omitempty"`
	tool.Pictures
}

func (s *Service) read(ctx context.Context, in readIn) (readOut, error) {
	if in.Encoding != "" {
		if _, err := text.Lookup(in.Encoding); err != nil {
			return readOut{}, err
		}
	}
	uid, mail, err := s.load(ctx, in.locator, true)
	if err != nil {
		return readOut{}, err
	}
	h := readHeader(mail.data, s.Decoder)
	out := readOut{
		summary: s.summarize(uid, h, mail.unread, readFieldChars),
		Cc:      clip(h.people("Cc"), readFieldChars), ReplyTo: clip(h.people("Reply-To"), readFieldChars),
	}
	content, err := readBody(mail.data, s.Decoder, in.Encoding)
	if err != nil {
		content.warnings = []string{err.Error()} // who wrote, and about what, is still worth knowing
	}
	if in.Attachment != "" {
		a, err := content.find(in.Attachment)
		if err != nil {
			return out, err
		}
		if out.Images, err = picture(a); out.Images == nil && err == nil {
			content, err = s.document(ctx, a, in.Encoding)
		} else {
			content = body{}
		}
		if content.attachments = []attachment{a}; err != nil {
			return out, err
		}
	}
	out.Attachments, out.Warnings = content.attachments, content.warnings
	skipped, _ := text.Cut(content.text, in.Offset)
	if out.Text, out.Truncated = text.Cut(content.text[len(skipped):], in.MaxChars); out.Truncated {
		out.Text += "\n...[truncated]"
		out.Note = fmt.Sprintf("for the rest, call again with this uid and offset=%d", max(in.Offset, 0)+in.MaxChars)
	}
	if in.Offset <= 0 {
		if out.Links = content.links; len(out.Links) > maxLinks {
			out.Links = out.Links[:maxLinks]
			out.Warnings = append(out.Warnings, fmt.Sprintf("only the first %d of %d links are listed; a mail program shows all", maxLinks, len(content.links)))
		}
	}
	return out, nil
}

// picture gives an attachment as an image, if it is one that models take.
func picture(a attachment) ([]tool.Block, error) {
	kind := http.DetectContentType(a.data)
	switch {
	case !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind):
		return nil, nil
	case a.Size > maxImageBytes:
		return nil, tool.Errorf(tool.TooLarge, "%s is over the %d MiB that a model can be shown; mail_save_attachment saves it", a.Name, maxImageBytes>>20)
	}
	return []tool.Block{tool.Image(kind, a.data)}, nil
}

// document gives the text of an attachment, which may be another mail.
func (s *Service) document(ctx context.Context, a attachment, encoding string) (body, error) {
	if a.ContentType != "message/rfc822" && !strings.EqualFold(path.Ext(a.Name), ".eml") {
		doc, err := extract.Read(ctx, s.Decoder, extract.Source{Name: a.Name, ContentType: a.ContentType, Encoding: cmp.Or(encoding, a.charset), Data: a.data})
		if doc.Warning != "" {
			return body{text: doc.Text, warnings: []string{doc.Warning}}, err
		}
		return body{text: doc.Text}, err
	}
	h := readHeader(a.data, s.Decoder)
	inner, err := readBody(a.data, s.Decoder, encoding)
	heading := fmt.Sprintf("From: %s\nTo: %s\nDate: %s\nSubject: %s\n", h.people("From"), h.people("To"), h.text("Date"), h.text("Subject"))
	if len(inner.attachments) > 0 {
		heading += fmt.Sprintf("Attachments: %q\n", inner.names())
	}
	inner.text = heading + "\n" + inner.text
	return inner, err
}

func (b body) names() []string {
	names := make([]string, len(b.attachments))
	for i, a := range b.attachments {
		names[i] = a.Name
	}
	return names
}

// find takes an empty name to mean the only attachment.
func (b body) find(name string) (attachment, error) {
	for _, a := range b.attachments {
		if strings.EqualFold(a.Name, strings.TrimSpace(name)) || name == "" && len(b.attachments) == 1 {
			return a, nil
		}
	}
	return attachment{}, tool.Errorf(tool.NotFound, "no attachment %.80q; this mail has %q", name, b.names())
}

type saveIn struct {
	UID        string `json:"uid"`
	Attachment string `json:"attachment,omitempty" alias:"name" jsonschema:"its name"`
	Path       string `json:"path,omitempty"`
	Mailbox    string `json:"mailbox,omitempty"`
}

type saveOut struct {
	Path     string   `json:"path"`
	Size     int      `json:"size"`
	Warnings []string `json:"warnings,omitempty"`
}

func (s *Service) saveAttachment(ctx context.Context, in saveIn) (saveOut, error) {
	if !tool.CallerFrom(ctx).MayUse("fs_write") {
		return saveOut{}, tool.Errorf(tool.Denied, "saving an attachment writes a file, and this caller may not use fs_write; mail_read can show it")
	}
	_, mail, err := s.load(ctx, locator{in.UID, in.Mailbox}, true)
	if err != nil {
		return saveOut{}, err
	}
	content, err := readBody(mail.data, s.Decoder, "")
	if err != nil {
		return saveOut{}, err
	}
	a, err := content.find(in.Attachment)
	if err != nil {
		return saveOut{}, err
	}
	if int64(a.Size) > s.SaveLimit {
		return saveOut{}, tool.Errorf(tool.TooLarge, "%s has %d bytes; raise services.files.max_write_bytes to save it", a.Name, a.Size)
	}
	name := cmp.Or(in.Path, "attachments/")
	if info, err := s.Files.Stat(name); strings.HasSuffix(name, "/") || err == nil && info.IsDir() {
		name = strings.TrimSuffix(name, "/") + "/" + a.Name
	}
	if name, err = s.Files.Clean(name); err != nil {
		return saveOut{}, err
	}
	return saveOut{name, a.Size, content.warnings}, s.Files.Create(ctx, name, a.data)
}
