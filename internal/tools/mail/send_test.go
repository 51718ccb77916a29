package mail

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"magpie/internal/text"
	"magpie/internal/tool"
)

func letter(more args) args {
	in := args{"to": "a@example.com", "subject": "s", "body": "b"}
	maps.Copy(in, more)
	return in
}

func TestSend(t *testing.T) {
	for _, encrypted := range []bool{true, false} {
		p := newProvider(t, encrypted)
		p.opts.From = "喜鹊 <me@example.com>"
		p.check(p.opts.Files.WriteFile(t.Context(), "报表/一月.txt", []byte(gbkHello)))
		out := p.tools().Call("mail_send", args{
			"to": `"Li, Ming" <li@example.com>；王五 <wang@例子.cn>`, "cc": []string{"LI@example.com"}, "bcc": "secret@example.com",
			"subject": "一月报销", "body": "你好\n.\n再见", "html_body": "<p>你好</p>", "attachments": []string{"报表/一月.txt"},
		})
		contains(t, fmt.Sprint(out), "sent:true", "bcc_count:1", "to:[li@example.com wang@xn--fsqu00a.cn]")
		sent := p.outbox()
		if len(sent) != 1 || fmt.Sprint(sent[0].to) != "[li@example.com wang@xn--fsqu00a.cn secret@example.com]" || strings.Contains(string(sent[0].data), "secret") {
			t.Fatalf("sent %q", sent)
		}
		if got := digest(string(sent[0].data), ""); got != "喜鹊 <me@example.com>|一月报销|你好\n.\n再见|一月.txt:4" {
			t.Error(got)
		}
		contains(t, string(sent[0].data), `"Li, Ming" <li@example.com>`, out["message_id"].(string))
	}
}

func TestTextCannotAddAHeader(t *testing.T) {
	p := newProvider(t, true)
	box := p.tools()
	box.Call("mail_send", letter(nil))
	fields := func(h header) []string { return slices.Sorted(maps.Keys(h.fields)) }
	want := fields(readHeader(p.outbox()[0].data, text.Decoder{}))
	piece := rapid.SampledFrom([]string{"\r\n", "\n", "\r", "\x00", "Bcc: x@example.com", "=?utf-8?b?DQpYOiB5?=", "报", `"`, " ", ",", "(", strings.Repeat("long", 20)})
	rapid.Check(t, func(t *rapid.T) {
		words := strings.Join(rapid.SliceOfN(piece, 1, 5).Draw(t, "words"), "")
		in := letter(args{"subject": words, "body": words})
		if rapid.Bool().Draw(t, "as a name") {
			in["to"] = `"` + words + `" <a@example.com>`
		}
		if _, err := box.Run("mail_send", in); tool.CodeOf(err) == tool.Invalid && in["to"] != "a@example.com" {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		last := p.outbox()[len(p.outbox())-1]
		h := readHeader(last.data, text.Decoder{})
		if !slices.Equal(fields(h), want) || len(last.to) != 1 || !slices.Equal(strings.Fields(h.text("Subject")), strings.Fields(oneLine(words))) {
			t.Fatalf("sent to %v:\n%s", last.to, last.data)
		}
	})
}

func TestSendRefuses(t *testing.T) {
	p := newProvider(t, true)
	p.opts.AllowedRecipients = []string{"A@example.com", "corp.example", "!boss@corp.example"}
	box := p.tools()
	for _, c := range []struct {
		code tool.Code
		in   args
	}{
		{tool.Invalid, args{"to": "张三"}},
		{tool.Invalid, args{"to": " , "}},
		{tool.Invalid, args{"to": "a@example.com\r\nBcc: x@corp.example"}},
		{tool.Invalid, args{"to": `"x@other.example"@corp.example`}},
		{tool.Invalid, args{"to": "x%other.example@corp.example"}},
		{tool.Denied, args{"to": `"a@example.com" <x@other.example>`}},
		{tool.Denied, args{"cc": "x@notcorp.example"}},
		{tool.Denied, args{"bcc": "Boss@corp.example"}},
		{tool.Denied, args{"attachments": "../secret"}},
		{tool.NotFound, args{"attachments": "absent.txt"}},
		{tool.TooLarge, args{"cc": strings.Repeat("x@corp.example,", 200)}},
	} {
		box.Fail(c.code, "mail_send", letter(c.in))
	}
	contains(t, box.As(tool.Caller{Tools: []string{"mail_send"}}).Fail(tool.Denied, "mail_send", letter(args{"attachments": "a.txt"})), "fs_read")
	box.Call("mail_send", letter(args{"cc": "x@CORP.example"}))
	if sent := p.outbox(); len(sent) != 1 {
		t.Errorf("%d mails went out", len(sent))
	}
}

func TestSendOutcomes(t *testing.T) {
	for _, c := range []struct {
		command, reply string
		code           tool.Code
		message        string
		handedOver     int
	}{
		{"MAIL", "501 Mail from address must be same as authorization user", tool.Unavailable, "from_addr", 0},
		{"RCPT TO:<b@", "550 " + gbkHello, tool.Unavailable, "nothing was sent: 127.0.0.1 refused the recipient b@example.com (550 你好)", 0},
		{"RCPT", "", tool.Unavailable, "cannot talk", 0},
		{".", "554 spam", tool.Unavailable, "nothing was sent", 1},
		{".", "", tool.Unknown, "do not send it again", 1},
	} {
		p := newProvider(t, true)
		p.locked(func() { p.replies = map[string]string{c.command: c.reply} })
		contains(t, p.tools().Fail(c.code, "mail_send", letter(args{"cc": "b@example.com"})), c.message)
		if got := len(p.outbox()); got != c.handedOver {
			t.Errorf("%s: handed over %d times", c.message, got)
		}
	}
}

func TestReply(t *testing.T) {
	const thread = "|Subject: =?gbk?B?xOO6ww==?=|Message-Id: <2@x>|References: <0@x>| <1@x>||"
	for _, c := range []struct {
		header string
		all    bool
		want   string
	}{
		{"From: a@x.cn|To: me@example.com, b@x.cn", false, "[a@x.cn] []"},
		{"From: a@x.cn|To: ME@example.com, b@x.cn|Cc: c@x.cn, a@x.cn", true, "[a@x.cn] [b@x.cn c@x.cn]"},
		{"From: a@x.cn|Reply-To: list@x.cn|To: undisclosed-recipients:;", true, "[list@x.cn] []"},
		{"From: me@example.com|To: b@x.cn", false, "[b@x.cn] []"},
		{"From: me@example.com|To: me@example.com", true, "[me@example.com] []"},
	} {
		p := newProvider(t, true)
		p.receive(inbox, c.header+thread)
		var out sendOut
		p.tools().Into(&out, "mail_reply", args{"uid": "1", "body": "好的", "reply_all": c.all})
		if got := fmt.Sprint(out.To, out.Cc); got != c.want || out.Subject != "Re: 你好" {
			t.Errorf("%s: %+v", c.header, out)
		}
		contains(t, string(p.outbox()[0].data), "In-Reply-To: <2@x>\n", "References: <0@x> <1@x> <2@x>\n")
	}

	p := newProvider(t, true)
	p.opts.AllowedRecipients = []string{"a@x.cn"}
	p.receive(inbox, "From: a@x.cn|Reply-To: other@x.cn"+thread)
	p.receive(inbox, "From: <>"+thread)
	p.tools().Fail(tool.Denied, "mail_reply", args{"uid": "1", "body": "b"})
	p.tools().Fail(tool.Invalid, "mail_reply", args{"uid": "2", "body": "b"})
	p.tools().Fail(tool.Invalid, "mail_reply", args{"uid": "", "body": "b"})
}
