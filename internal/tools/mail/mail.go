// Package mail offers the mail tools over IMAP and SMTP.
//
// Reading changes nothing on the server, not even the unread marks. A mail is sent at most
// once, and an outcome that is not known is reported as such. Each call has a connection of
// its own, so nothing is held between calls.
package mail

import (
	"cmp"
	"context"
	"net"
	"time"

	"magpie/internal/sandbox"
	"magpie/internal/secret"
	"magpie/internal/text"
	"magpie/internal/tool"
)

// Options configures the tools.
type Options struct {
	Enabled    bool
	SMTP, IMAP Server
	Username   string
	Password   secret.String
	// From is the sender, with or without a name. Empty is Username.
	From string
	// CAFile holds certificates to trust besides the system's.
	CAFile string
	// Timeout is how long a server may stay silent. Zero is 30 seconds.
	Timeout time.Duration
	// AllowedRecipients holds addresses, domains or patterns. Empty allows anyone.
	AllowedRecipients []string

	// Files holds attachments, and is nil when the file tools are off.
	Files *sandbox.Root
	// SaveLimit is the largest attachment that may be written to Files. Zero forbids writing.
	SaveLimit int64

	Zone    *time.Location
	Decoder text.Decoder
}

// Service holds the tools.
type Service struct {
	Options
	dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// New does no I/O. Hosts that are left empty are filled in for the well-known providers.
func New(opts Options) *Service {
	if provider := providerOf(opts.Username); provider != "" && opts.SMTP.Host == "" && opts.IMAP.Host == "" {
		opts.SMTP.Host, opts.IMAP.Host = "smtp."+provider, "imap."+provider
	}
	opts.Timeout = cmp.Or(opts.Timeout, 30*time.Second)
	return &Service{opts, (&net.Dialer{Timeout: opts.Timeout}).DialContext}
}

// Tools declares the mail tools.
func (s *Service) Tools() []tool.Tool {
	spec := func(name, description string, effect tool.Effect) tool.Spec {
		// Large attachments take their time; a silent server is cut off much sooner.
		return tool.Spec{Name: name, Description: description, Effect: effect, Reach: tool.Account, Timeout: 5 * time.Minute}.
			Needs(s.Enabled, "services.mail.enabled")
	}
	reading := func(spec tool.Spec) tool.Spec { return spec.Needs(s.IMAP.Host != "", "services.mail.imap_host") }
	sending := func(spec tool.Spec) tool.Spec { return spec.Needs(s.SMTP.Host != "", "services.mail.smtp_host") }
	return []tool.Tool{
		tool.New(sending(spec("mail_send", "Send an email.", tool.Adds)), s.send),
		tool.New(reading(spec("mail_list", "List the newest emails, and the mailboxes.", tool.Reads)), s.list),
		tool.New(reading(spec("mail_search", "Find emails, newest first. since and until are ISO dates.", tool.Reads)), s.search),
		tool.New(reading(spec("mail_read", "Read an email (the newest if no uid) or one of its attachments. Marks nothing as read.", tool.Reads)), s.read),
		tool.New(sending(reading(spec("mail_reply", "Reply to an email in its thread.", tool.Adds))), s.reply),
		tool.New(reading(spec("mail_save_attachment", "Save an email's attachment as a new file.", tool.Adds)).
			Needs(s.Files != nil, "services.files.enabled").Needs(s.SaveLimit > 0, "services.files.allow_write"), s.saveAttachment),
	}
}

// Status is the outcome of signing in to one server.
type Status struct {
	// Protocol is "SMTP" or "IMAP".
	Protocol string
	Address  string
	// Err says what to change, and is nil if all is well.
	Err error
}

// Check signs in to each server that is set, and neither sends nor reads any mail.
func (s *Service) Check(ctx context.Context) []Status {
	if s.SMTP.Host == "" && s.IMAP.Host == "" {
		return []Status{{Protocol: "SMTP", Err: tool.Errorf(tool.Disabled, "set services.mail.smtp_host to send mail, and imap_host to read it")}}
	}
	var all []Status
	if s.SMTP.Host != "" {
		_, err := s.sender()
		if err == nil {
			err = s.withSMTP(ctx, func(*smtpClient) error { return nil })
		}
		all = append(all, Status{"SMTP", s.SMTP.address(), err})
	}
	if s.IMAP.Host != "" {
		err := s.withMailbox(ctx, inbox, func(*mailbox) error { return nil })
		all = append(all, Status{"IMAP", s.IMAP.address(), err})
	}
	return all
}
