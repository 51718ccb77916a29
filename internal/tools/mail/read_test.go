package mail

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-imap/v2"

	"magpie/internal/tool"
	"magpie/internal/tool/tooltest"
)

func subjects(box tooltest.Box, name string, in args) (string, listOut) {
	box.T.Helper()
	var out listOut
	box.Into(&out, name, in)
	var all []string
	for _, m := range out.Messages {
		all = append(all, m.Subject)
	}
	return strings.Join(all, ","), out
}

func TestListAndRead(t *testing.T) {
	for _, encrypted := range []bool{true, false} {
		p := newProvider(t, encrypted)
		box := p.tools()
		box.Fail(tool.NotFound, "mail_read", args{})
		p.receive(inbox, "Subject: a|Date: Mon, 5 Jan 2026 01:00:00 +0000||"+strings.Repeat("甲", 100)+"乙")
		p.receive(inbox, "Subject: b||b", imap.FlagSeen)
		p.receive(inbox, `Subject: c|Content-Type: text/html||<a href="https://example.com/confirm">Confirm</a>`)
		p.receive("已发送", "Subject: sent||s")

		got, page := subjects(box, "mail_list", args{"limit": 2})
		if got != "c,b" || !page.Truncated || page.Total != 3 || !slices.Contains(page.Mailboxes, "已发送") {
			t.Errorf("first page: %+v", page)
		}
		contains(t, page.Note, page.Messages[1].UID)
		if got, page = subjects(box, "mail_list", args{"before_uid": page.Messages[1].UID}); got != "a" || page.Truncated {
			t.Errorf("second page: %+v", page)
		}

		first := box.Call("mail_read", args{"uid": 1, "max_chars": 100})
		contains(t, fmt.Sprint(first), "date:2026-01-05T09:00:00+08:00", "offset=100", "truncated:true")
		if rest := box.Call("mail_read", args{"uid": first["uid"], "offset": 100}); rest["text"] != "乙" {
			t.Errorf("the rest: %v", rest)
		}
		contains(t, fmt.Sprint(box.Call("mail_read", args{})), "text:Confirm", "url:https://example.com/confirm")
		if got, _ := subjects(box, "mail_list", args{"unread_only": true}); got != "c,a" {
			t.Errorf("unread after reading: %s", got)
		}

		// A uid names its folder, and dies with it.
		_, page = subjects(box, "mail_list", args{"mailbox": "Sent"})
		contains(t, fmt.Sprint(box.Call("mail_read", args{"uid": page.Messages[0].UID})), "subject:sent")
		p.check(p.user.Delete("已发送"))
		p.check(p.user.Create("已发送", nil))
		p.receive("已发送", "Subject: another||s")
		box.Fail(tool.Conflict, "mail_read", args{"uid": page.Messages[0].UID})

		box.Fail(tool.NotFound, "mail_read", args{"uid": "99"})
		box.Fail(tool.Invalid, "mail_read", args{"uid": "1:*"})
		contains(t, box.Fail(tool.NotFound, "mail_list", args{"mailbox": "x\r\nA DELETE INBOX"}), "已发送")
	}
}

func TestSearchDoesNotTrustTheServer(t *testing.T) {
	for name, quirk := range map[string]func(*imap.SearchCriteria) error{
		"honest":    nil,
		"gives all": func(c *imap.SearchCriteria) error { *c = imap.SearchCriteria{}; return nil },
		"refuses": func(c *imap.SearchCriteria) error {
			if len(c.Text)+len(c.Header) > 0 {
				return &imap.Error{Type: imap.StatusResponseTypeNo, Code: imap.ResponseCodeBadCharset, Text: "no"}
			}
			return nil
		},
		"gives nothing": func(c *imap.SearchCriteria) error {
			if len(c.Text)+len(c.Header) > 0 {
				c.Larger = 1 << 30
			}
			return nil
		},
	} {
		p := newProvider(t, true)
		p.locked(func() { p.search = quirk })
		p.receive(inbox, "From: 张三 <zhang@example.com>|Subject: 一月报销|Date: Sun, 4 Jan 2026 16:30:00 +0000||Invoice attached")
		p.receive(inbox, "From: li@example.com|Subject: 周报|Date: Sun, 4 Jan 2026 15:30:00 +0000||报销已批准", imap.FlagSeen)
		p.receive(inbox, "From: li@example.com|Subject: =?gbk?B?xOO6ww==?=||nothing")
		for want, in := range map[string]args{
			"一月报销":    {"subject": "报销"},
			"周报,一月报销": {"query": "报销"},
			"你好,周报":   {"from": "LI@example"},
			"你好":      {"query": "你好 nothing"},
			"周报":      {"until": "2026-01-04", "query": "报销"},
			"":        {"query": "批准", "unread_only": true},
		} {
			if got, out := subjects(p.tools(), "mail_search", in); got != want || out.Truncated {
				t.Errorf("a server that is %q, asked %v: %+v", name, in, out)
			}
		}
		if got, _ := subjects(p.tools(), "mail_search", args{"since": "2026-01-05", "until": "2026-01-05"}); got != "一月报销" {
			t.Errorf("a server that is %q, by day: %s", name, got)
		}
	}
}

func TestSearchSaysHowFarItLooked(t *testing.T) {
	p := newProvider(t, true)
	p.locked(func() { p.search = func(c *imap.SearchCriteria) error { *c = imap.SearchCriteria{}; return nil } })
	p.receive(inbox, "Subject: needle||")
	for range maxExamined {
		p.receive(inbox, "Subject: hay||")
	}
	in := args{"subject": "needle"}
	got, out := subjects(p.tools(), "mail_search", in)
	if got != "" || !out.Truncated {
		t.Fatalf("%+v", out)
	}
	for got == "" && out.Truncated {
		in["before_uid"] = strings.Split(out.Note, `"`)[1]
		got, out = subjects(p.tools(), "mail_search", in)
	}
	if got != "needle" {
		t.Errorf("going on found %q", got)
	}
}

func TestAttachments(t *testing.T) {
	p := newProvider(t, true)
	p.receive(inbox, multipart("mixed", "|see", `Content-Type: text/csv; name="../表.csv"||`+gbkHello,
		"Content-Type: image/gif; name=a.gif||GIF89a....", "Content-Type: message/rfc822||Subject: inner||forwarded"))
	box := p.tools()
	contains(t, fmt.Sprint(box.Call("mail_read", args{"attachment": "表.CSV"})), "text:你好")
	contains(t, fmt.Sprint(box.Call("mail_read", args{"attachment": "attachment.eml"})), "Subject: inner\n\nforwarded")
	if result, err := box.Run("mail_read", args{"attachment": "a.gif"}); err != nil || result.Content[1].MIMEType != "image/gif" {
		t.Errorf("a picture: %v, %v", result, err)
	}
	contains(t, box.Fail(tool.NotFound, "mail_save_attachment", args{"uid": 1}), "a.gif")

	in := args{"uid": 1, "attachment": "表.csv"}
	saved := box.Call("mail_save_attachment", in)
	if data, err := p.opts.Files.ReadFile("attachments/表.csv", 100); err != nil || string(data) != gbkHello || saved["path"] != "attachments/表.csv" {
		t.Errorf("saved %v as %q (%v)", saved, data, err)
	}
	box.Fail(tool.Conflict, "mail_save_attachment", in)
	box.As(tool.Caller{Tools: []string{"mail_*"}}).Fail(tool.Denied, "mail_save_attachment", in)
	in["path"] = "../out.csv"
	box.Fail(tool.Denied, "mail_save_attachment", in)
	p.opts.SaveLimit = 0
	contains(t, p.tools().Fail(tool.Disabled, "mail_save_attachment", in), "services.files.allow_write")
}

func TestCheck(t *testing.T) {
	outcome := func(p *provider) string { return fmt.Sprint(New(p.opts).Check(t.Context())) }
	for _, encrypted := range []bool{true, false} {
		p := newProvider(t, encrypted)
		if got := outcome(p); strings.Count(got, "<nil>") != 2 {
			t.Errorf("all is well, yet: %s", got)
		}
		p.opts.CAFile = ""
		if got := outcome(p); strings.Count(got, "is not trusted") != 2 {
			t.Errorf("an unknown authority: %s", got)
		}
	}

	p := newProvider(t, true)
	p.locked(func() { p.replies = map[string]string{"AUTH": "535 " + gbkHello + " wrong-password"} })
	p.opts.Password = "wrong-password"
	if got := outcome(p); strings.Count(got, "授权码") != 2 || !strings.Contains(got, "535 你好 ***") {
		t.Errorf("a wrong password: %s", got)
	}

	// A server that waits for TLS says nothing to a client that waits for a greeting.
	p.opts.SMTP.TLS, p.opts.IMAP.TLS, p.opts.Timeout = false, false, 20*time.Millisecond
	contains(t, outcome(p), "smtp_ssl", "imap_ssl")
	p.opts.Timeout = time.Hour
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	contains(t, fmt.Sprint(New(p.opts).Check(ctx)), context.DeadlineExceeded.Error())
}

func TestOnlyThisMachineMayGoUnencrypted(t *testing.T) {
	p := newProvider(t, false)
	p.serveIMAP(false, nil)
	p.locked(func() { p.replies = map[string]string{"EHLO": "250-hello\r\n250 AUTH PLAIN", "AUTH": "235 welcome"} })
	if got := fmt.Sprint(New(p.opts).Check(t.Context())); strings.Count(got, "<nil>") != 2 {
		t.Errorf("on loopback: %s", got)
	}
	p.opts.SMTP.Host, p.opts.IMAP.Host = "mail.test", "mail.test"
	elsewhere := New(p.opts)
	elsewhere.dial = func(_ context.Context, network, address string) (net.Conn, error) {
		return net.Dial(network, strings.Replace(address, "mail.test", "127.0.0.1", 1))
	}
	if got := fmt.Sprint(elsewhere.Check(t.Context())); strings.Count(got, "offers no encryption") != 2 {
		t.Errorf("elsewhere: %s", got)
	}
}

func TestKnownProviders(t *testing.T) {
	if s := New(Options{Username: "a@Foxmail.com"}); s.SMTP.Host != "smtp.qq.com" || s.IMAP.Host != "imap.qq.com" {
		t.Errorf("%+v", s)
	}
	if s := New(Options{Username: "a@qq.com", SMTP: Server{Host: "localhost"}}); s.IMAP.Host != "" {
		t.Errorf("the password of another server would go to %s", s.IMAP.Host)
	}
}
