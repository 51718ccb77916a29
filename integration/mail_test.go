//go:build integration

package integration

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"magpie/internal/testenv"
)

// mailServers are Dovecot and mailpit, each with a TLS port and a STARTTLS port.
type mailServers struct {
	personalHome
	imaps, imap, smtps, smtp int
	api                      map[int]string // mailpit's, by its SMTP port
	account                  *user.User     // whom Dovecot runs as
	received                 int
}

const mailDovecotConfig = `
base_dir = DIR/run
state_dir = DIR/run
log_path = /dev/stderr
protocols = imap
listen = 127.0.0.1
default_login_user = %[1]s
default_internal_user = %[1]s
default_internal_group = %[2]s
first_valid_uid = 1
auth_failure_delay = 0
ssl_cert = <DIR/cert.pem
ssl_key = <DIR/key.pem
mail_location = maildir:DIR/mail
namespace inbox {
  inbox = yes
  mailbox "已发送" {
    auto = create
    special_use = \Sent
  }
}
passdb {
  driver = static
  args = password=secret-code
}
userdb {
  driver = static
  args = uid=%[1]s gid=%[2]s home=DIR/mail
}
service anvil {
  chroot =
  unix_listener anvil-auth-penalty {
    mode = 0
  }
}
service imap-login {
  chroot =
  inet_listener imap {
    port = %[3]d
  }
  inet_listener imaps {
    port = %[4]d
  }
}
`

func startMailServers(t *testing.T) *mailServers {
	// Not t.TempDir: Dovecot's own user must get in, and the paths of its sockets must be short.
	dir, err := os.MkdirTemp("", "mail")
	s := &mailServers{personalHome: personalHome{t, dir}, api: map[int]string{}}
	s.check(err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	s.check(os.Chmod(dir, 0o755))
	if s.account, err = user.Current(); os.Geteuid() == 0 {
		s.account, err = user.Lookup("nobody") // Dovecot refuses to be root
	}
	s.check(err)
	group, err := user.LookupGroupId(s.account.Gid)
	s.check(err)

	donor := httptest.NewTLSServer(nil) // for its certificate, which is good for 127.0.0.1 but not for localhost
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	s.check(err)
	s.write("cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}))
	s.write("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	s.write("passwords", []byte("me@example.com:secret-code\n"))

	s.imap, s.imaps = testenv.FreePort(t), testenv.FreePort(t)
	config := fmt.Sprintf(mailDovecotConfig, s.account.Username, group.Name, s.imap, s.imaps)
	s.write("dovecot.conf", []byte(strings.ReplaceAll(config, "DIR", dir)))
	s.start("dovecot", s.imap, "-F", "-c", filepath.Join(dir, "dovecot.conf"))
	for port, mode := range map[*int]string{&s.smtps: "--smtp-require-tls", &s.smtp: "--smtp-require-starttls"} {
		web := testenv.FreePort(t)
		*port = testenv.FreePort(t)
		s.api[*port] = fmt.Sprintf("http://127.0.0.1:%d/api/v1/", web)
		s.start("mailpit", web, mode, "--disable-version-check", "--smtp-disable-rdns", "--database", fmt.Sprint(web, ".db"),
			"--listen", fmt.Sprint("127.0.0.1:", web), "--smtp", fmt.Sprint("127.0.0.1:", *port),
			"--smtp-tls-cert", "cert.pem", "--smtp-tls-key", "key.pem", "--smtp-auth-file", "passwords")
		s.await(*port)
	}
	return s
}

func (s *mailServers) start(program string, port int, args ...string) {
	cmd := exec.Command(filepath.Join(testenv.Program(s.t, program), "bin", program), args...)
	var output bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = s.dir, testenv.Environ(s.dir), &output, &output, time.Second
	s.check(cmd.Start())
	s.t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		if _ = cmd.Wait(); s.t.Failed() {
			s.t.Logf("%s said:\n%s", program, &output)
		}
	})
	s.await(port)
}

func (s *mailServers) await(port int) {
	deadline := time.Now().Add(time.Minute)
	for range time.Tick(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			conn.Close()
			return
		} else if time.Now().After(deadline) {
			s.t.Fatal(err)
		}
	}
}

// home is a magpie for these servers. Changes are pairs of text to replace in its config.
func (s *mailServers) home(startTLS bool, changes ...string) personalHome {
	smtp, imap := s.smtps, s.imaps
	if startTLS {
		smtp, imap = s.smtp, s.imap
	}
	config := fmt.Sprintf(`services:
  files: {allow_write: true}
  mail: {enabled: true, username: me@example.com, password: secret-code, ca_file: %q, allowed_recipients: [example.com],
    smtp_host: 127.0.0.1, smtp_port: %d, smtp_starttls: %t, imap_host: 127.0.0.1, imap_port: %d, imap_ssl: %t}
`, filepath.Join(s.dir, "cert.pem"), smtp, startTLS, imap, !startTLS)
	return newPersonalHome(s.t, strings.NewReplacer(changes...).Replace(config))
}

// receive drops a mail into Dovecot's inbox.
func (s *mailServers) receive(mail []byte) {
	s.received++
	s.write(fmt.Sprintf("mail/new/%d.test", 1_700_000_000+s.received), mail)
	s.check(os.MkdirAll(filepath.Join(s.dir, "mail", "cur"), 0o700))
	s.check(os.MkdirAll(filepath.Join(s.dir, "mail", "tmp"), 0o700))
	s.check(exec.Command("chown", "-R", s.account.Uid+":"+s.account.Gid, filepath.Join(s.dir, "mail")).Run())
}

// latest is a part of mailpit's record of the last mail that came in on a port.
func (s *mailServers) latest(port int, part string) []byte {
	reply, err := http.Get(s.api[port] + "message/latest" + part)
	s.check(err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	s.check(err)
	return body
}

func mailSays(t *testing.T, got any, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(fmt.Sprintf("%+v", got), want) {
			t.Errorf("%q is missing from %+v", want, got)
		}
	}
}

type mailAnswer = map[string]any

func TestMailThroughRealServers(t *testing.T) {
	s := startMailServers(t)
	report := []byte("\xcf\xee\xc4\xbf,120\r\n") // 项目 in GBK
	for port, startTLS := range map[int]bool{s.smtps: false, s.smtp: true} {
		h := s.home(startTLS)
		h.write("data/files/报销单.csv", report)
		var sent, read, listed, pitted mailAnswer
		subject := fmt.Sprint(strings.Repeat("一月报销", 10), port)
		h.call(&sent, "mail_send", "to=王喆 <wang@example.com>", "cc=li@example.com", "bcc=boss@example.com",
			"subject="+subject+"\r\nX-Added: 1", "body=请查收附件。", "attachments=报销单.csv")
		s.check(json.Unmarshal(s.latest(port, ""), &pitted))
		mailSays(t, pitted, "Subject:"+subject+" X-Added: 1", "Name:王喆", "Bcc:[map[Address:boss@example.com", "Text:请查收附件。", "FileName:报销单.csv")
		if headers := s.latest(port, "/headers"); bytes.Contains(headers, []byte(`"X-Added"`)) {
			t.Errorf("the subject added a header: %s", headers)
		}

		// What was sent comes back in, to be found, read, saved and answered.
		s.receive(s.latest(port, "/raw"))
		var found struct{ Messages []struct{ UID string } }
		if h.call(&found, "mail_search", "query=查收", fmt.Sprint("subject=报销", port), "from=me@"); len(found.Messages) != 1 {
			t.Fatalf("found %v", found)
		}
		uid := "uid=" + found.Messages[0].UID
		h.call(&read, "mail_read", uid, "attachment=报销单.csv")
		mailSays(t, read, "text:项目,120")
		h.call(new(any), "mail_save_attachment", uid)
		if saved, err := os.ReadFile(filepath.Join(h.dir, "data/files/attachments/报销单.csv")); !bytes.Equal(saved, report) {
			t.Errorf("saved %q (%v)", saved, err)
		}
		h.call(new(any), "mail_reply", uid, "body=收到", "reply_all=true")
		mailSays(t, string(s.latest(port, "/raw")), fmt.Sprint("In-Reply-To: ", sent["message_id"]), "wang@example.com", "Cc: <li@example.com>")

		h.call(&listed, "mail_list", "unread_only=true")
		mailSays(t, listed, fmt.Sprint("count:", s.received), "已发送")
		h.call(&listed, "mail_list", "mailbox=Sent")
		mailSays(t, listed, "mailbox:已发送", "count:0")
		h.fails("allowed_recipients", "mail_send", "to=a@other.example", "subject=s", "body=b")

		for want, change := range map[string][]string{
			"authorisation code": {"secret-code", "wrong-code"},
			"unknown authority":  {filepath.Join(s.dir, "cert.pem"), ""},
			"not localhost":      {"127.0.0.1", "localhost"},
		} {
			wrong := s.home(startTLS, change...)
			wrong.fails(want, "mail_list")
			wrong.fails(want, "mail_send", "to=a@example.com", "subject=s", "body=b")
		}
	}
}

func TestMailSamplesThroughDovecot(t *testing.T) {
	samples := testenv.Sample(t, "samples/mail")
	s := startMailServers(t)
	h := s.home(false)
	for name, wants := range map[string][]string{
		"qqmail-gb18030":              {"from:向左", "subject:哈哈 text:哈哈 to:"},
		"x-gbk-label":                 {"subject:Nuu text:Hi to:"},
		"html-only":                   {"text:Hi to:"},
		"no-date":                     {"date: ", "text:Hi to:"},
		"attachment":                  {"name:6mfFxiU5Yhv9WYJx.txt size:64"},
		"forwarded":                   {"text:email that contains embedded message to:", "name:demo.eml"},
		"apple-html-inline-image":     {"text:Test of HTML section to:", "inline:true name:favicon.png size:687"},
		"made-gb2312-attachment":      {"from:王喆", "subject:一月报销：王喆 text:请查收附件。王喆", "name:报销单.csv"},
		"made-gbk-html-split-subject": {"subject:会议通知 text:周五下午三点开会"},
		"made-raw-gbk":                {"from:张三", "subject:服务器告警通知 text:磁盘空间不足，请尽快处理。"},
	} {
		mail, err := os.ReadFile(filepath.Join(samples, name+".eml"))
		s.check(err)
		s.receive(mail)
		var read mailAnswer
		h.call(&read, "mail_read")
		mailSays(t, read, wants...)
	}
	// Dovecot cannot search the last two: one is raw GBK, and the other has a character cut in two.
	for query, want := range map[string]string{"query=哈哈": "count:1 ", "from=王喆": "count:1 ", "since=2026-01-05": "count:3 ", "query=磁盘空间": "count:1 ", "subject=会议": "count:1 "} {
		var found mailAnswer
		h.call(&found, "mail_search", query)
		mailSays(t, found, want)
	}
}
