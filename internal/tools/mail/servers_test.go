package mail

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"net/textproto"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapserver"
	"github.com/emersion/go-imap/v2/imapserver/imapmemserver"

	"magpie/internal/sandbox"
	"magpie/internal/tool/tooltest"
)

type args = map[string]any

const (
	me       = "me@example.com"
	password = "authorisation-code"
)

// provider is a mail provider on loopback, with the quirks of the real ones.
type provider struct {
	t    *testing.T
	opts Options
	user *imapmemserver.User
	tls  *tls.Config

	mu      sync.Mutex                       // guards the rest
	search  func(*imap.SearchCriteria) error // may change or refuse a search
	replies map[string]string                // SMTP replies by the start of a command; "" hangs up
	sent    []sentMail
}

type sentMail struct {
	to   []string
	data []byte
}

// newProvider encrypts from the first byte, or else offers STARTTLS.
func newProvider(t *testing.T, encrypted bool) *provider {
	donor := httptest.NewTLSServer(nil) // for its certificate, which is good for 127.0.0.1
	donor.Close()
	p := &provider{t: t, user: imapmemserver.NewUser(me, password), tls: &tls.Config{Certificates: donor.TLS.Certificates}}
	p.opts = Options{
		Enabled: true, Username: me, Password: password, Timeout: time.Minute, Zone: time.FixedZone("", 8*3600),
		CAFile: filepath.Join(t.TempDir(), "ca.pem"), Files: sandbox.New(t.TempDir(), sandbox.Protected{}), SaveLimit: 1 << 20,
	}
	p.check(os.WriteFile(p.opts.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	p.check(p.user.Create(inbox, nil))
	p.check(p.user.Create("已发送", nil))

	p.serveIMAP(encrypted, p.tls)
	smtpListener := p.listen(&p.opts.SMTP, encrypted)
	go func() {
		for conn, err := smtpListener.Accept(); err == nil; conn, err = smtpListener.Accept() {
			go p.serveSMTP(conn)
		}
	}()
	return p
}

func (p *provider) serveIMAP(encrypted bool, startTLS *tls.Config) {
	memory := imapmemserver.New()
	memory.AddUser(p.user)
	server := imapserver.New(&imapserver.Options{
		TLSConfig: startTLS, InsecureAuth: true, Logger: log.New(io.Discard, "", 0),
		NewSession: func(conn *imapserver.Conn) (imapserver.Session, *imapserver.GreetingData, error) {
			tapped, _ := conn.NetConn().(*idTap)
			return &quirkySession{memory.NewSession(), p, tapped}, nil, nil
		},
	})
	p.t.Cleanup(func() { server.Close() })
	listener := p.listen(&p.opts.IMAP, encrypted)
	if encrypted {
		listener = tappedListener{listener}
	}
	go func() { _ = server.Serve(listener) }()
}

func (p *provider) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *provider) listen(server *Server, encrypted bool) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	p.check(err)
	p.t.Cleanup(func() { listener.Close() })
	*server = Server{"127.0.0.1", listener.Addr().(*net.TCPAddr).Port, encrypted}
	if encrypted {
		return tls.NewListener(listener, p.tls)
	}
	return listener
}

func (p *provider) tools() tooltest.Box { return tooltest.New(p.t, New(p.opts).Tools()) }

// receive puts a mail, whose lines may be parted by "|", in a folder.
func (p *provider) receive(folder, mail string, flags ...imap.Flag) {
	if !strings.Contains(mail, "\n") {
		mail = strings.ReplaceAll(mail, "|", "\r\n")
	}
	_, err := p.user.Append(folder, strings.NewReader(mail), &imap.AppendOptions{Flags: flags})
	p.check(err)
}

func (p *provider) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func (p *provider) outbox() (sent []sentMail) {
	p.locked(func() { sent = p.sent })
	return sent
}

type tappedListener struct{ net.Listener }

func (l tappedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &idTap{Conn: conn}, err
}

// idTap notes whether the client has sent ID.
type idTap struct {
	net.Conn
	identified atomic.Bool
}

func (c *idTap) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if strings.Contains(string(p[:n]), ` ID ("name" "magpie"`) {
		c.identified.Store(true)
	}
	return n, err
}

type quirkySession struct {
	imapserver.Session
	provider *provider
	tap      *idTap
}

func (s *quirkySession) Select(name string, options *imap.SelectOptions) (*imap.SelectData, error) {
	if s.tap != nil && !s.tap.identified.Load() { // as 163 does
		return nil, &imap.Error{Type: imap.StatusResponseTypeNo, Text: "EXAMINE Unsafe Login"}
	}
	if !options.ReadOnly {
		s.provider.t.Errorf("%s was opened for writing", name)
	}
	return s.Session.Select(name, options)
}

func (s *quirkySession) Fetch(w *imapserver.FetchWriter, set imap.NumSet, options *imap.FetchOptions) error {
	if options.Envelope || options.BodyStructure != nil {
		s.provider.t.Error("ENVELOPE or BODYSTRUCTURE was fetched, which QQ Mail garbles")
	}
	return s.Session.Fetch(w, set, options)
}

func (s *quirkySession) Search(kind imapserver.NumKind, criteria *imap.SearchCriteria, options *imap.SearchOptions) (*imap.SearchData, error) {
	var quirk func(*imap.SearchCriteria) error
	if s.provider.locked(func() { quirk = s.provider.search }); quirk != nil {
		if err := quirk(criteria); err != nil {
			return nil, err
		}
	}
	return s.Session.Search(kind, criteria, options)
}

func (p *provider) serveSMTP(conn net.Conn) {
	defer conn.Close()
	talk := textproto.NewConn(conn)
	var replies map[string]string
	p.locked(func() { replies = p.replies })
	say := func(command, reply string) bool {
		for start, instead := range replies {
			if strings.HasPrefix(command, start) {
				reply = instead
			}
		}
		return reply != "" && talk.PrintfLine("%s", reply) == nil
	}
	var to []string
	for line, reply := "", "220 ready"; say(line, reply); {
		var err error
		if line, err = talk.ReadLine(); err != nil {
			return
		}
		_, encrypted := conn.(*tls.Conn)
		switch reply = "250 ok"; {
		case strings.HasPrefix(line, "EHLO"):
			reply = "250-hello\r\n250-STARTTLS\r\n250 AUTH LOGIN PLAIN"
		case line == "STARTTLS":
			say(line, "220 go on")
			conn = tls.Server(conn, p.tls)
			talk = textproto.NewConn(conn)
			line, _ = talk.ReadLine()
			reply = "250-hello\r\n250 AUTH PLAIN"
		case strings.HasPrefix(line, "AUTH") && encrypted:
			reply = "235 welcome"
		case strings.HasPrefix(line, "RCPT"):
			to = append(to, strings.Trim(strings.TrimPrefix(line, "RCPT TO:"), "<>"))
		case line == "DATA":
			say(line, "354 go on")
			data, err := talk.ReadDotBytes()
			if err != nil {
				return
			}
			p.locked(func() { p.sent = append(p.sent, sentMail{to, data}) })
			line = "."
		case line == "RSET" || line == "QUIT":
			reply = "\x00\x00\x00\x1a\x00\x00\x00" // as QQ Mail does
		}
	}
}
