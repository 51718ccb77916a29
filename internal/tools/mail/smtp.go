package mail

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"strings"

	"github.com/wneessen/go-mail/smtp"

	"magpie/internal/tool"
)

type smtpClient = smtp.Client

// withSMTP runs talk once signed in.
func (s *Service) withSMTP(ctx context.Context, talk func(*smtpClient) error) error {
	err := s.connect(ctx, s.SMTP, func(conn net.Conn, config *tls.Config) error {
		client, err := smtp.NewClient(conn, s.SMTP.Host)
		if err != nil {
			return err
		}
		client.SkipSMTPUTF8(true) // our mail is ASCII, and asking for more can make a later hop bounce it
		if err := client.Hello("[127.0.0.1]"); err != nil {
			return err
		}
		if !s.SMTP.startsEncrypted() {
			if offered, _ := client.Extension("STARTTLS"); offered {
				err = client.StartTLS(config)
			} else if !s.SMTP.onThisMachine() {
				err = errUnencrypted("smtp", s.SMTP)
			}
		}
		if err == nil {
			err = s.signInToSMTP(client)
		}
		if err == nil {
			err = talk(client)
		}
		if err == nil {
			// The answer is not awaited: QQ Mail and 163 send junk once they have a mail.
			_ = client.Text.PrintfLine("QUIT")
		}
		return err
	})
	return s.explain(ctx, "smtp", s.SMTP, err)
}

func (s *Service) signInToSMTP(client *smtpClient) error {
	offered, methods := client.Extension("AUTH")
	if !offered || s.Password == "" {
		return nil // a server that minds will say so
	}
	// The connection is encrypted by now, or never leaves this machine.
	auth := smtp.LoginAuth(s.Username, s.Password.Reveal(), s.SMTP.Host, true)
	if slices.Contains(strings.Fields(strings.ToUpper(methods)), "PLAIN") {
		auth = smtp.PlainAuth("", s.Username, s.Password.Reveal(), s.SMTP.Host, true)
	}
	return s.signInFailure(s.SMTP, client.Auth(auth))
}

// deliver hands a mail to the server, for all its recipients or for none.
func (s *Service) deliver(ctx context.Context, from string, recipients []string, content []byte) error {
	return s.withSMTP(ctx, func(client *smtpClient) error {
		if err := client.Mail("<" + from + ">"); err != nil {
			return s.notSent(err, "the sender "+from, "check the password, and that services.mail.from_addr is the address that signs in")
		}
		for _, to := range recipients {
			if err := client.Rcpt("<" + to + ">"); err != nil {
				return s.notSent(err, "the recipient "+to, "correct or remove that address")
			}
		}
		body, err := client.Data()
		if err == nil {
			_, err = body.Write(content)
		}
		if err == nil {
			// Closing sends the final dot, after which the server may have the mail though we hear nothing.
			err = body.Close()
			if _, refused := s.serverSaid(err); err != nil && !refused {
				return tool.Errorf(tool.Unknown, "the connection to %s broke after the mail was handed over, so it may have been sent; do not send it again before the user has checked", s.SMTP.Host)
			}
		}
		return s.notSent(err, "the mail", "change it or try later")
	})
}

// notSent words a server's refusal of what, and passes any other error on.
func (s *Service) notSent(err error, what, next string) error {
	if said, ok := s.serverSaid(err); ok {
		return tool.Errorf(tool.Unavailable, "nothing was sent: %s refused %s (%s); %s", s.SMTP.Host, what, said, next)
	}
	return err
}
