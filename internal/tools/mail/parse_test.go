package mail

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"magpie/internal/testenv"
	"magpie/internal/text"
)

func contains(t testing.TB, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}

// digest is a mail as "FROM|SUBJECT|TEXT|NAME:SIZE...|WARNING...".
func digest(raw string, encoding string) string {
	h := readHeader([]byte(raw), text.Decoder{})
	content, err := readBody([]byte(raw), text.Decoder{}, encoding)
	if err != nil {
		return err.Error()
	}
	fields := []string{h.people("From"), h.text("Subject"), content.text}
	for _, a := range content.attachments {
		fields = append(fields, fmt.Sprintf("%s:%d", a.Name, a.Size))
	}
	return strings.Join(append(fields, content.warnings...), "|")
}

func TestSamples(t *testing.T) {
	for name, want := range map[string]string{
		"qqmail-gb18030":              "向左 <sender@example.com>|哈哈|哈哈",
		"x-gbk-label":                 "|Nuu|Hi",
		"html-only":                   "|Nuu|Hi",
		"no-date":                     "|Nuu|Hi",
		"attachment":                  "DlZE|6mfFxiU5Yhv9WYJx.txt:64",
		"forwarded":                   "|email that contains embedded message|demo.eml:",
		"apple-html-inline-image":     "|Test of HTML section|favicon.png:687",
		"made-gb2312-attachment":      "王喆 <sender@example.com>|一月报销：王喆|请查收附件。王喆|报销单.csv:19",
		"made-gbk-html-split-subject": "|会议通知|周五下午三点开会\n\n议程",
		"made-raw-gbk":                "张三 <sender@example.com>|服务器告警通知|磁盘空间不足，请尽快处理。",
	} {
		raw, err := os.ReadFile(testenv.Sample(t, "samples/mail/"+name+".eml"))
		if err != nil {
			t.Fatal(err)
		}
		got := digest(string(raw), "")
		if name == "forwarded" {
			got = strings.TrimRight(got, "0123456789")
		}
		if !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q, want it to end with %q", name, got, want)
		}
	}
}

const gbkHello = "\xc4\xe3\xba\xc3" // 你好

func multipart(kind string, parts ...string) string {
	return "Content-Type: multipart/" + kind + "; boundary=" + kind + "||--" + kind + "|" + strings.Join(parts, "|--"+kind+"|") + "|--" + kind + "--|"
}

func TestMailAsItComes(t *testing.T) {
	for name, c := range map[string]struct{ mail, want string }{
		"raw GBK":                            {"From: " + gbkHello + " <a@b.c>|Subject: " + gbkHello + "||" + gbkHello, "你好 <a@b.c>|你好|你好"},
		"UTF-8 labelled as ASCII":            {"Content-Type: text/plain; charset=us-ascii||你好", "||你好"},
		"an unknown label":                   {"Subject: =?unknown-8bit?B?xOO6ww==?=|Content-Type: text/plain; charset=default||" + gbkHello, "|你好|你好"},
		"ISO-2022-JP":                        {"Subject: =?ISO-2022-JP?B?GyRCRnxLXBsoQg==?=|Content-Type: text/plain; charset=iso-2022-jp||\x1b$BF(\x1b(B", "|日本|逃"},
		"characters cut in two":              {"Subject: =?gbk?B?xOO6?=| =?gbk?B?ww==?= =?utf-8?B?5L0=?= =?utf-8?B?oA==?=||", "|你好你|"},
		"a comma in an encoded name":         {"From: =?utf-8?B?TGksIE1pbmc=?= <a@b.c>, \"=?gb2312?B?xOO6ww==?=\" <d@e.f>||", `"Li, Ming" <a@b.c>, 你好 <d@e.f>||`},
		"a sender that is no address":        {"From: Mail Delivery System <>||x", "Mail Delivery System <>||x"},
		"an mbox line and a BOM":             {"\uFEFFSubject: a|From a@b.c Mon Jan  5 09:00:00 2026||x", "|a|x"},
		"HTML with its own charset":          {"Content-Type: text/html||<meta charset=big5><style>p{}</style><p>\xa7\x41\xa6\x6e", "||你好"},
		"an empty plain alternative":         {multipart("alternative", "Content-Type: text/plain|| ", "Content-Type: text/html||<b>x</b>"), "||x"},
		"a plain alternative that is a stub": {multipart("alternative", "|Use HTML.", "Content-Type: text/html||<p>Your code is <b>123456</b>."), "||Your code is 123456."},
		"a plain alternative that is whole":  {multipart("alternative", "|Hello", "Content-Type: text/html||<h1>Hello</h1>"), "||Hello"},
		"a name cut inside a character":      {"Content-Type: application/pdf; name=\"=?gb2312?B?xOO6?=| =?gb2312?B?wy5wZGY=?=\"||1", "|||你好.pdf:1"},
		"a type with no semicolon":           {"Content-Type: text/html charset=big5||<p>\xa7\x41\xa6\x6e", "||你好"},
		"HZ":                                 {"Content-Type: text/plain; charset=HZ-GB-2312||~{Dc:C~}", "||你好"},
		"a label that browsers refuse":       {"Content-Type: text/plain; charset=iso-2022-kr||hello", "||hello"},
		"text around a picture":              {multipart("mixed", "|a", "Content-Type: image/png||12", "|b"), "||a\n\nb|attachment.png:2"},
		"an invitation":                      {multipart("alternative", "|a", "Content-Type: text/html||a", "Content-Type: text/calendar||123"), "||a|attachment.ics:3"},
		"a text attachment keeps its bytes":  {multipart("mixed", "|a", "Content-Type: text/csv; charset=gbk; name=\""+gbkHello+".csv\"||"+gbkHello), "||a|你好.csv:4"},
		"RFC 2231 names": {multipart("mixed", "Content-Disposition: attachment; filename*0*=utf-8''%E4%BD; filename*1*=%A0.txt||1",
			"Content-Type: text/plain|Content-Disposition: attachment; filename*=gb2312''%C4%E3%BA%C3.txt||1"), "|||你.txt:1|你好.txt:1"},
		"names that are paths, and twins": {multipart("mixed", `Content-Disposition: attachment; filename="../../.env"||1`, `Content-Disposition: attachment; filename="C:\\x\\ENV"||1`), "|||env:1|ENV (2):1"},
		"only an attachment":              {"Content-Type: application/pdf; name=a.pdf|Content-Transfer-Encoding: base64||MTIz", "|||a.pdf:3"},
		"cut short":                       {"Content-Type: multipart/mixed; boundary=b||--b|Content-Transfer-Encoding: base64||5L2g5aW9", "||你好"},
		"a boundary that never comes":     {"Content-Type: multipart/mixed; boundary=b||hello", "|||the mail announces parts that it does not hold; a mail program may show more"},
	} {
		if got := digest(strings.ReplaceAll(c.mail, "|", "\r\n"), ""); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestDatesKeepTheirZones(t *testing.T) {
	for zone, want := range map[string]string{
		"+0800 (CST)": "01:00", "-0000": "09:00", "GMT": "09:00", "EST": "14:00", "PDT": "16:00", "GMT+8": "01:00", "+05:30": "03:30",
	} {
		date, ok := readHeader([]byte("Date: Mon, 5 Jan 2026 09:00:00 "+zone+"\r\n\r\n"), text.Decoder{}).date()
		if got := date.UTC().Format("15:04"); !ok || got != want {
			t.Errorf("%s: got %s UTC, want %s", zone, got, want)
		}
	}
}

func TestAWrongLabelNamesTheFix(t *testing.T) {
	mail := "Subject: a\r\nContent-Type: text/plain; charset=utf-8\r\n\r\n" + gbkHello
	contains(t, digest(mail, ""), "|a||", "encoding argument")
	contains(t, digest(mail, "gbk"), "|a|你好")
}

func TestNestingIsBounded(t *testing.T) {
	var mail strings.Builder
	for level := range 900 {
		fmt.Fprintf(&mail, "Content-Type: multipart/mixed; boundary=b%[1]d.\r\n\r\n--b%[1]d.\r\n", level)
	}
	contains(t, digest(mail.String()+"\r\ndeep", ""), "deep|", "nested deeper than 20 levels")
}

func TestADigestOfManyMailsIsReadWhole(t *testing.T) {
	post := multipart("alternative", "|post", "Content-Type: text/html||post")
	got := digest(strings.ReplaceAll(multipart("mixed", slices.Repeat([]string{post}, 40)...), "|", "\r\n"), "")
	if want := "||post" + strings.Repeat("\n\npost", 39); got != want {
		t.Errorf("got %q", got)
	}
}

func FuzzMail(f *testing.F) {
	f.Add(strings.ReplaceAll("From: =?gbk?B?xOO6?= <a@b.c>|To: d@e.f, g@h.i|Message-Id: <1@b.c>|References: <0@b.c>|Subject: =?gbk?Q?=C4?=|"+
		multipart("mixed", multipart("alternative", "|a", "Content-Type: text/html||<p>a"), "Content-Type: image/png; name=a.png|Content-Transfer-Encoding: base64||MTIz"), "|", "\r\n"))
	f.Fuzz(func(t *testing.T, raw string) {
		h := readHeader([]byte(raw), text.Decoder{})
		content, _ := readBody([]byte(raw), text.Decoder{}, "")
		if !utf8.ValidString(content.text + h.text("Subject") + h.people("From")) {
			t.Error("the text is not UTF-8")
		}
		for _, name := range content.names() {
			if name == "" || name[0] == '.' || strings.ContainsAny(name, "/\\\x00") {
				t.Errorf("unsafe name %q", name)
			}
		}
		to, cc, _ := replyRecipients(h, []string{me}, true)
		if all := strings.Join(append(bare(append(to, cc...)), thread(h)...), ""); strings.ContainsAny(all, "\r\n ") {
			t.Errorf("a reply would write %q", all)
		}
	})
}
