package mail

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-imap/v2"

	"magpie/internal/tool"
	"magpie/internal/zone"
)

// One call looks at no more than this, and then says where to go on.
const (
	maxExamined      = 1000
	maxExaminedBytes = 16 << 20
	maxSearchTime    = 20 * time.Second
	searchedBytes    = 256 << 10 // of each mail; its text comes before its attachments
	batchSize        = 50
	maxQueryBytes    = 500
)

type listIn struct {
	Limit      int    `json:"limit" default:"10" range:"1,100"`
	Mailbox    string `json:"mailbox" default:"INBOX"`
	UnreadOnly bool   `json:"unread_only,omitempty"`
	BeforeUID  string `json:"before_uid,omitempty"`
}

type searchIn struct {
	Query   string `json:"query,omitempty" jsonschema:"words in the subject, addresses or text"`
	From    string `json:"from,omitempty"`
	Subject string `json:"subject,omitempty"`
	Since   string `json:"since,omitempty"`
	Until   string `json:"until,omitempty"`
	listIn
}

type listOut struct {
	Mailbox    string    `json:"mailbox"`
	UnreadOnly bool      `json:"unread_only"`
	Total      uint32    `json:"total"`
	Count      int       `json:"count"`
	Truncated  bool      `json:"truncated"`
	Note       string    `json:"note,omitempty"`
	Messages   []summary `json:"messages"`
	Mailboxes  []string  `json:"mailboxes,omitempty"`
}

// filter is what a mail must match. Words are in lower case.
type filter struct {
	words, from, subject []string
	since, before        time.Time
	unread               bool
}

func (s *Service) list(ctx context.Context, in listIn) (listOut, error) {
	return s.collect(ctx, in, filter{unread: in.UnreadOnly})
}

func (s *Service) search(ctx context.Context, in searchIn) (listOut, error) {
	if len(in.Query)+len(in.From)+len(in.Subject) > maxQueryBytes {
		return listOut{}, tool.Errorf(tool.TooLarge, "a search may have %d bytes of words; use fewer", maxQueryBytes)
	}
	words := func(text string) []string {
		return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r <= ' ' || strings.ContainsRune("\"<>\u3000", r) })
	}
	f := filter{words: words(in.Query), from: words(in.From), subject: words(in.Subject), unread: in.UnreadOnly}
	var err error
	if in.Since != "" {
		if f.since, _, err = zone.ParseISO("since", in.Since, s.Zone); err != nil {
			return listOut{}, err
		}
	}
	if in.Until != "" {
		until, isDate, err := zone.ParseISO("until", in.Until, s.Zone)
		if err != nil {
			return listOut{}, err
		}
		if f.before = until.Add(time.Second); isDate {
			f.before = until.AddDate(0, 0, 1)
		}
		if !f.before.After(f.since) {
			return listOut{}, tool.Errorf(tool.Invalid, "until (%s) is before since (%s)", in.Until, in.Since)
		}
	}
	return s.collect(ctx, in.listIn, f)
}

func (f filter) searches() bool {
	return len(f.words)+len(f.from)+len(f.subject) > 0 || !f.since.IsZero() || !f.before.IsZero()
}

func (f filter) criteria() (c imap.SearchCriteria) {
	field := func(name, word string) imap.SearchCriteria {
		return imap.SearchCriteria{Header: []imap.SearchCriteriaHeaderField{{Key: name, Value: word}}}
	}
	for _, word := range f.from {
		c.And(new(field("From", word)))
	}
	for _, word := range f.subject {
		c.And(new(field("Subject", word)))
	}
	c.Text = f.words
	if f.unread {
		c.NotFlag = []imap.Flag{imap.FlagSeen}
	}
	// Servers compare days in the sender's zone, so they get slack and the exact test is ours.
	if !f.since.IsZero() {
		c.SentSince = f.since.AddDate(0, 0, -1)
	}
	if !f.before.IsZero() {
		c.SentBefore = f.before.AddDate(0, 0, 2)
	}
	return c
}

// fitsHeader reports whether a mail may match, and the words that its body must then hold.
func (f filter) fitsHeader(h header, unread bool) (fits bool, missing []string) {
	if f.unread && !unread || len(absent(f.from, h.people("From"))) > 0 || len(absent(f.subject, h.text("Subject"))) > 0 {
		return false, nil
	}
	if date, ok := h.date(); !f.since.IsZero() && (!ok || date.Before(f.since)) || !f.before.IsZero() && (!ok || !date.Before(f.before)) {
		return false, nil
	}
	return true, absent(f.words, h.text("Subject"), h.people("From"), h.people("To"), h.people("Cc"))
}

func absent(words []string, texts ...string) []string {
	all := strings.ToLower(strings.Join(texts, "\n"))
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return strings.Contains(all, word) })
}

// candidates lists the mails to look at, newest first. Servers are not trusted to search:
// QQ Mail may return everything, and Exchange refuses Chinese words or finds nothing for them.
func (b *mailbox) candidates(f filter, limit int, before imap.UID) ([]imap.UID, error) {
	older := func(criteria imap.SearchCriteria) ([]imap.UID, error) {
		uids, err := b.find(criteria)
		return slices.DeleteFunc(uids, func(uid imap.UID) bool { return before != 0 && uid >= before }), err
	}
	if !f.searches() && !f.unread && before == 0 {
		return b.newest(limit + 1)
	}
	uids, err := older(f.criteria())
	if f.searches() && (isRefusal(err) || err == nil && len(uids) == 0) {
		return older(filter{unread: f.unread}.criteria())
	}
	return uids, err
}

func (s *Service) collect(ctx context.Context, in listIn, f filter) (out listOut, err error) {
	before, err := parseRef(in.BeforeUID, in.Mailbox)
	if err != nil {
		return out, err
	}
	err = s.withMailbox(ctx, before.mailbox, func(box *mailbox) error {
		if err := box.check(before); err != nil {
			return err
		}
		out = listOut{Mailbox: box.name, UnreadOnly: f.unread, Total: box.size}
		uids, err := box.candidates(f, in.Limit, before.uid)
		if err != nil {
			return err
		}
		examined, cost, began := 0, 0, time.Now()
		for examined < min(len(uids), maxExamined) && len(out.Messages) < in.Limit && cost < maxExaminedBytes && time.Since(began) < maxSearchTime {
			// The first batch is all that is needed where the server searched well.
			batch := uids[examined:min(len(uids), maxExamined, examined+batchSize, max(in.Limit, 2*examined))]
			matches, size, err := s.examine(box, f, batch)
			if err != nil {
				return err
			}
			cost += size
			for _, uid := range batch {
				if match, ok := matches[uid]; len(out.Messages) < in.Limit {
					if examined++; ok {
						out.Messages = append(out.Messages, match)
					}
				}
			}
		}
		out.Count = len(out.Messages)
		if out.Truncated = examined < len(uids); out.Truncated {
			out.Note = fmt.Sprintf("looked at the newest %d; for older mail, call again with before_uid=%q", examined, box.ref(uids[examined-1]))
		}
		if !f.searches() && before.uid == 0 {
			folders, _ := box.folders() // a courtesy, which must not cost the list
			out.Mailboxes = folderNames(folders)
		}
		return nil
	})
	return out, err
}

// examine returns those of the mails that match, and how many bytes it took to tell.
func (s *Service) examine(box *mailbox, f filter, uids []imap.UID) (matches map[imap.UID]summary, cost int, err error) {
	headers, err := box.headers(uids...)
	if err != nil {
		return nil, 0, err
	}
	matches = map[imap.UID]summary{}
	missing := map[imap.UID][]string{}
	var undecided []imap.UID
	for uid, mail := range headers {
		h := readHeader(mail.data, s.Decoder)
		cost += len(mail.data)
		if fits, words := f.fitsHeader(h, mail.unread); fits {
			matches[uid] = s.summarize(box.ref(uid), h, mail.unread, listedFieldChars)
			if len(words) > 0 {
				missing[uid], undecided = words, append(undecided, uid)
			}
		}
	}
	beginnings, err := box.fetch(imap.FetchItemBodySection{Partial: &imap.SectionPartial{Size: searchedBytes}}, undecided...)
	for uid, words := range missing {
		content, _ := readBody(beginnings[uid].data, s.Decoder, "") // what cannot be read does not match
		if cost += len(beginnings[uid].data); len(absent(words, append(content.names(), content.text)...)) > 0 {
			delete(matches, uid)
		}
	}
	return matches, cost, err
}
