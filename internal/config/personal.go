package config

import (
	"time"

	"magpie/internal/secret"
)

// Mail is the owner's mailbox.
type Mail struct {
	Enabled      bool          `key:"enabled"`
	SMTPHost     string        `key:"smtp_host"`
	SMTPPort     int           `key:"smtp_port" default:"465" range:"1,65535"`
	SMTPSSL      bool          `key:"smtp_ssl" default:"true"`
	SMTPStartTLS bool          `key:"smtp_starttls"`
	Username     string        `key:"username"`
	Password     secret.String `key:"password" fill:"MAIL_PASSWORD"`
	FromAddr     string        `key:"from_addr"`
	IMAPHost     string        `key:"imap_host"`
	IMAPPort     int           `key:"imap_port" default:"993" range:"1,65535"`
	IMAPSSL      bool          `key:"imap_ssl" default:"true" doc:"False means STARTTLS."`
	MaxMessages  int           `key:"max_messages" default:"20"`
	Timeout      time.Duration `key:"timeout" default:"30"`
}

// Calendar is a folder of .ics files.
type Calendar struct {
	Enabled         bool   `key:"enabled"`
	Root            Path   `key:"root" default:"./data/calendar"`
	DefaultCalendar string `key:"default_calendar" default:"default"`
	AllowWrite      bool   `key:"allow_write" default:"true"`
}
