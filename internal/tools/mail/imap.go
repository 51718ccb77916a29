package mail

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"magpie/internal/tool"
)

const (
	inbox        = "INBOX"
	maxMailBytes = 80 << 20 // the 50 MB of attachments that QQ Mail and 163 allow, in base64
	maxFolders   = 100
)

// mailbox is a folder that is open read-only.
type mailbox struct {
	client   *imapclient.Client
	name     string
	validity uint32
	size     uint32
}

var errNoStartTLS = errors.New("STARTTLS was refused")

// withMailbox runs talk once signed in, with the named folder open.
func (s *Service) withMailbox(ctx context.Context, name string, talk func(*mailbox) error) error {
	session := func(startTLS bool) error {
		return s.connect(ctx, s.IMAP, func(conn net.Conn, config *tls.Config) error {
			client, err := greet(conn, config, startTLS)
			if err != nil {
				return err
			}
			defer client.Close()
			if err := client.Login(s.Username, s.Password.Reveal()).Wait(); err != nil {
				return s.signInFailure(s.IMAP, err)
			}
			// 163 refuses to open a folder without this. Servers that do not know ID refuse only it.
			_, _ = client.ID(&imap.IDData{Name: "magpie", Version: "1"}).Wait()
			box := &mailbox{client: client}
			if err := s.open(box, name); err != nil {
				return err
			}
			defer client.Logout()
			return talk(box)
		})
	}
	err := session(!s.IMAP.startsEncrypted())
	if errors.Is(err, errNoStartTLS) {
		if err = errUnencrypted("imap", s.IMAP); s.IMAP.onThisMachine() {
			err = session(false)
		}
	}
	return s.explain(ctx, "imap", s.IMAP, err)
}

func greet(conn net.Conn, config *tls.Config, startTLS bool) (*imapclient.Client, error) {
	if !startTLS {
		client := imapclient.New(conn, nil)
		return client, client.WaitGreeting()
	}
	client, err := imapclient.NewStartTLS(conn, &imapclient.Options{TLSConfig: config})
	if isRefusal(err) {
		return nil, errNoStartTLS
	}
	return client, err
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*imap.Error](err)
	return refused
}

// open examines the folder with a name, or else the one that the name stands for.
func (s *Service) open(box *mailbox, name string) error {
	refusal := box.examine(name)
	if !isRefusal(refusal) {
		return refusal
	}
	folders, err := box.folders()
	if err != nil {
		return refusal
	}
	if i := slices.IndexFunc(folders, func(f *imap.ListData) bool { return standsFor(name, f) }); i >= 0 {
		return box.examine(folders[i].Mailbox)
	}
	return tool.Errorf(tool.NotFound, "no mailbox %.80q; the mailboxes are %q", name, folderNames(folders))
}

func (b *mailbox) examine(name string) error {
	data, err := b.client.Select(name, &imap.SelectOptions{ReadOnly: true}).Wait()
	if err == nil {
		b.name, b.validity, b.size = name, data.UIDValidity, data.NumMessages
	}
	return err
}

func (b *mailbox) folders() ([]*imap.ListData, error) {
	all, err := b.client.List("", "*", nil).Collect()
	return slices.DeleteFunc(all, func(f *imap.ListData) bool { return slices.Contains(f.Attrs, imap.MailboxAttrNoSelect) }), err
}

func folderNames(folders []*imap.ListData) []string {
	var names []string
	for _, f := range folders[:min(len(folders), maxFolders)] {
		names = append(names, f.Mailbox)
	}
	if len(folders) > maxFolders {
		names = append(names, fmt.Sprintf("...[%d more, which can be opened by name]", len(folders)-maxFolders))
	}
	return names
}

// standsFor reports whether name is a folder's own, or another provider's name for its role.
func standsFor(name string, folder *imap.ListData) bool {
	for _, role := range [][]string{
		{"inbox", "收件箱"},
		{`\sent`, "sent", "sent messages", "sent items", "sent mail", "已发送"},
		{`\drafts`, "drafts", "草稿箱"},
		{`\trash`, "trash", "deleted messages", "deleted items", "已删除"},
		{`\junk`, "junk", "spam", "垃圾邮件", "垃圾箱"},
	} {
		has := func(word string) bool { return slices.Contains(role, strings.ToLower(word)) }
		if has(name) && (has(folder.Mailbox) || slices.ContainsFunc(folder.Attrs, func(a imap.MailboxAttr) bool { return has(string(a)) })) {
			return true
		}
	}
	return strings.EqualFold(name, folder.Mailbox)
}

// find lists the UIDs that the server says match, newest first.
func (b *mailbox) find(criteria imap.SearchCriteria) ([]imap.UID, error) {
	if b.size == 0 {
		return nil, nil
	}
	data, err := b.client.UIDSearch(&criteria, nil).Wait()
	if err != nil {
		return nil, err
	}
	return newestFirst(data.AllUIDs()), nil
}

// newest lists the UIDs of the last n mails, newest first, without relying on a search.
func (b *mailbox) newest(n int) ([]imap.UID, error) {
	if b.size == 0 {
		return nil, nil
	}
	last := imap.SeqSet{{Start: uint32(max(int(b.size)-n+1, 1)), Stop: b.size}}
	replies, err := b.client.Fetch(last, &imap.FetchOptions{UID: true}).Collect()
	uids := make([]imap.UID, len(replies))
	for i, reply := range replies {
		uids[i] = reply.UID
	}
	return newestFirst(uids), err
}

func newestFirst(uids []imap.UID) []imap.UID {
	slices.SortFunc(uids, func(a, b imap.UID) int { return cmp.Compare(b, a) })
	return uids
}

// fetched is a section of one mail.
type fetched struct {
	data   []byte
	size   int64
	unread bool
}

// fetch asks for raw bytes, never ENVELOPE or BODYSTRUCTURE, which some servers garble.
func (b *mailbox) fetch(section imap.FetchItemBodySection, uids ...imap.UID) (map[imap.UID]fetched, error) {
	if len(uids) == 0 {
		return nil, nil
	}
	section.Peek = true
	options := &imap.FetchOptions{UID: true, Flags: true, RFC822Size: true, BodySection: []*imap.FetchItemBodySection{&section}}
	replies, err := b.client.Fetch(imap.UIDSetNum(uids...), options).Collect()
	mails := map[imap.UID]fetched{}
	for _, reply := range replies {
		if len(reply.BodySection) > 0 {
			mails[reply.UID] = fetched{reply.BodySection[0].Bytes, reply.RFC822Size, !slices.Contains(reply.Flags, imap.FlagSeen)}
		}
	}
	return mails, err
}

func (b *mailbox) headers(uids ...imap.UID) (map[imap.UID]fetched, error) {
	return b.fetch(imap.FetchItemBodySection{Specifier: imap.PartSpecifierHeader}, uids...)
}

// ref names one mail. The text form carries the folder and its UIDVALIDITY, so that a uid
// can never come to mean another mail.
type ref struct {
	mailbox  string
	validity uint32   // zero for a bare number
	uid      imap.UID // zero for the newest mail
}

func (b *mailbox) ref(uid imap.UID) string { return fmt.Sprintf("%s/%d/%d", b.name, b.validity, uid) }

// parseRef reads what [mailbox.ref] wrote, or a bare UID in the given mailbox.
func parseRef(text, mailbox string) (ref, error) {
	r := ref{mailbox: cmp.Or(strings.TrimSpace(mailbox), inbox)}
	if text = strings.TrimSpace(text); text == "" {
		return r, nil
	}
	parts := strings.Split(text, "/")
	uid, err := strconv.ParseUint(parts[len(parts)-1], 10, 32)
	if len(parts) > 2 && err == nil {
		var validity uint64
		validity, err = strconv.ParseUint(parts[len(parts)-2], 10, 32)
		r.mailbox, r.validity = strings.Join(parts[:len(parts)-2], "/"), uint32(validity)
	}
	if r.uid = imap.UID(uid); err != nil || uid == 0 || len(parts) == 2 {
		return r, tool.Errorf(tool.Invalid, "%.80q is not a mail's uid; copy one from mail_list or mail_search", text)
	}
	return r, nil
}

func (b *mailbox) check(r ref) error {
	if r.validity != 0 && r.validity != b.validity {
		return tool.Errorf(tool.Conflict, "the server has renumbered %s since this uid was given out; list or search again", b.name)
	}
	return nil
}

// locator is the arguments that name one mail.
type locator struct {
	UID     string `json:"uid,omitempty"`
	Mailbox string `json:"mailbox,omitempty"`
}

// load fetches one mail, or only its header, and returns its full uid.
func (s *Service) load(ctx context.Context, which locator, whole bool) (uid string, mail fetched, err error) {
	r, err := parseRef(which.UID, which.Mailbox)
	if err != nil {
		return "", mail, err
	}
	err = s.withMailbox(ctx, r.mailbox, func(box *mailbox) error {
		if err := box.check(r); err != nil {
			return err
		}
		if r.uid == 0 {
			uids, err := box.newest(1)
			if err != nil {
				return err
			}
			if len(uids) == 0 {
				return tool.Errorf(tool.NotFound, "%s holds no mail", box.name)
			}
			r.uid = uids[0]
		}
		mails, err := box.headers(r.uid)
		if size := mails[r.uid].size; whole && size > maxMailBytes {
			return tool.Errorf(tool.TooLarge, "the mail has %d MiB, over the limit of %d; open it in a mail program", size>>20, maxMailBytes>>20)
		}
		if whole && len(mails) > 0 && err == nil {
			mails, err = box.fetch(imap.FetchItemBodySection{}, r.uid)
		}
		var found bool
		if mail, found = mails[r.uid]; !found && err == nil {
			return tool.Errorf(tool.NotFound, "%s has no mail %d, which may have been moved or deleted; mail_list shows current uids", box.name, r.uid)
		}
		uid = box.ref(r.uid)
		return err
	})
	return uid, mail, err
}
