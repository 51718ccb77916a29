package app

import (
	"context"
	"slices"

	"magpie/internal/config"
	"magpie/internal/tool"
	"magpie/internal/tools/calendar"
	"magpie/internal/tools/mail"
)

func (a *App) personalTools(cfg *config.Config) []tool.Tool {
	c := cfg.Services.Calendar
	calendars := calendar.New(calendar.Options{
		Enabled: c.Enabled, AllowWrite: c.AllowWrite, Root: newSandbox(cfg, c.Root),
		Default: c.DefaultCalendar, Zone: cfg.Location, Decoder: decoder(cfg),
	})
	return slices.Concat(mailService(cfg).Tools(), calendars.Tools())
}

// CheckMail signs in to each mail server and says how it went. It gives nothing if mail is off.
func (a *App) CheckMail(ctx context.Context) []mail.Status {
	cfg := a.Config()
	if !cfg.Services.Mail.Enabled {
		return nil
	}
	return mailService(cfg).Check(ctx)
}

func mailService(cfg *config.Config) *mail.Service {
	m, files := cfg.Services.Mail, cfg.Services.Files
	opts := mail.Options{
		Enabled:  m.Enabled,
		SMTP:     mail.Server{Host: m.SMTPHost, Port: m.SMTPPort, TLS: m.SMTPSSL && !m.SMTPStartTLS},
		IMAP:     mail.Server{Host: m.IMAPHost, Port: m.IMAPPort, TLS: m.IMAPSSL},
		Username: m.Username, Password: m.Password, From: m.FromAddr, CAFile: string(m.CAFile), Timeout: m.Timeout,
		AllowedRecipients: m.AllowedRecipients, Zone: cfg.Location, Decoder: decoder(cfg),
	}
	if files.Enabled {
		opts.Files = newSandbox(cfg, files.Root)
	}
	if files.AllowWrite {
		opts.SaveLimit = files.MaxWriteBytes
	}
	return mail.New(opts)
}
