package config

import (
	"time"

	"magpie/internal/secret"
)

// Mail is the owner's mailbox.
type Mail struct {
	Enabled           bool          `key:"enabled"`
	Username          string        `key:"username" doc:"The mail address. For QQ Mail, 163, 126, yeah.net and Gmail, both hosts may be left empty."`
	Password          secret.String `key:"password" fill:"MAIL_PASSWORD" doc:"For QQ Mail and 163, the authorisation code (授权码)."`
	FromAddr          string        `key:"from_addr" doc:"The sender, as an address or Name <address>. Empty is the username."`
	SMTPHost          string        `key:"smtp_host"`
	SMTPPort          int           `key:"smtp_port" default:"465" range:"1,65535"`
	SMTPSSL           bool          `key:"smtp_ssl" default:"true" doc:"False means STARTTLS."`
	SMTPStartTLS      bool          `key:"smtp_starttls" doc:"The same as smtp_ssl: false."`
	IMAPHost          string        `key:"imap_host"`
	IMAPPort          int           `key:"imap_port" default:"993" range:"1,65535"`
	IMAPSSL           bool          `key:"imap_ssl" default:"true" doc:"False means STARTTLS."`
	CAFile            Path          `key:"ca_file" doc:"Certificates (PEM) to trust besides the system's, for a private server."`
	AllowedRecipients []string      `key:"allowed_recipients" doc:"Addresses or domains that mail may go to. Empty allows anyone."`
	MaxMessages       int           `key:"max_messages" default:"20" doc:"Accepted from AstrBot-MCP's config, and has no effect."`
	Timeout           time.Duration `key:"timeout" default:"30" doc:"How long a server may stay silent."`
}

// Calendar is a folder of .ics files.
type Calendar struct {
	Enabled         bool   `key:"enabled"`
	Root            Path   `key:"root" default:"./data/calendar" doc:"Each .ics file in this folder is a calendar."`
	DefaultCalendar string `key:"default_calendar" default:"default" doc:"The calendar that takes new events."`
	AllowWrite      bool   `key:"allow_write" default:"true"`
}
