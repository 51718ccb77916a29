package mail

import (
	"context"
	netmail "net/mail"
	"slices"
	"strings"

	"magpie/internal/text"
	"magpie/internal/tool"
)

const maxReferences = 20

type replyIn struct {
	UID string `json:"uid"`
	content
	ReplyAll bool   `json:"reply_all,omitempty"`
	Mailbox  string `json:"mailbox,omitempty"`
}

func (s *Service) reply(ctx context.Context, in replyIn) (sendOut, error) {
	me, err := s.sender()
	if err != nil {
		return sendOut{}, err
	}
	if strings.TrimSpace(in.UID) == "" { // "the newest" may be another mail by now
		return sendOut{}, tool.Errorf(tool.Invalid, "uid must name the mail to answer; copy it from mail_list or mail_read")
	}
	_, original, err := s.load(ctx, locator{in.UID, in.Mailbox}, false)
	if err != nil {
		return sendOut{}, err
	}
	h := readHeader(original.data, s.Decoder)
	d := draft{content: in.content, subject: replySubject(h.text("Subject")), thread: thread(h)}
	if d.to, d.cc, err = replyRecipients(h, []string{me.Address, s.Username}, in.ReplyAll); err != nil {
		return sendOut{}, err
	}
	return s.post(ctx, d)
}

// replyRecipients leaves out the owner's own addresses, unless there is nobody else.
func replyRecipients(h header, mine []string, all bool) (to, cc []*netmail.Address, err error) {
	fields := []string{"From", "To", "Cc"}
	if from := h.addresses("From"); len(from) > 0 && containsFold(mine, from[0].Address) && h.fields.Get("Reply-To") == "" {
		fields = fields[1:] // a reply to one's own mail goes to its recipients
	} else if h.fields.Get("Reply-To") != "" {
		fields[0] = "Reply-To"
	}
	if !all {
		fields = fields[:1]
	}
	seen := slices.Clone(mine)
	for i, field := range fields {
		list := h.addresses(field)
		malformed := list == nil && (i == 0 || strings.Contains(h.fields.Get(field), "@"))
		if malformed || slices.ContainsFunc(list, func(a *netmail.Address) bool { return !normalize(a) }) {
			return nil, nil, tool.Errorf(tool.Invalid, "the mail's %s (%.200q) is not a list of addresses to reply to; use mail_send", field, h.text(field))
		}
		for _, address := range list {
			if len(seen) > len(mine)+maxRecipients || containsFold(seen, address.Address) && (i > 0 || len(list) > 1) {
				continue
			}
			if seen = append(seen, address.Address); i == 0 {
				to = append(to, address)
			} else {
				cc = append(cc, address)
			}
		}
	}
	return to, cc, nil
}

func replySubject(subject string) string {
	subject, _ = text.Cut(subject, maxSubjectChars)
	for _, prefix := range []string{"re:", "re：", "回复:", "回复：", "答复:", "答复："} {
		if strings.HasPrefix(strings.ToLower(subject), prefix) {
			return subject
		}
	}
	return "Re: " + subject
}

// thread lists the ids that a reply refers to: the first mail's and the latest ones.
func thread(h header) []string {
	own, earlier := messageIDs(h.fields.Get("Message-Id")), messageIDs(h.fields.Get("References"))
	if len(own) == 0 {
		return nil
	}
	if len(earlier) == 0 {
		earlier = messageIDs(h.fields.Get("In-Reply-To"))
	}
	if len(earlier) >= maxReferences {
		earlier = slices.Delete(earlier, 1, len(earlier)-maxReferences+2)
	}
	return append(earlier, own[0])
}

func messageIDs(field string) (ids []string) {
	for id := range strings.FieldsFuncSeq(field, func(r rune) bool { return r <= ' ' || r == '<' || r == '>' || r == ',' }) {
		plain := len(id) < 500 && !strings.ContainsFunc(id, func(r rune) bool { return r > '~' })
		if plain && (strings.Contains(id, "@") || strings.Contains(field, "<"+id+">")) {
			ids = append(ids, "<"+id+">")
		}
	}
	return ids
}
