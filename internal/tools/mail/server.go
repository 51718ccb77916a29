package mail

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/emersion/go-imap/v2"

	"magpie/internal/secret"
	"magpie/internal/tool"
)

// Server is where one protocol is spoken.
type Server struct {
	Host string
	Port int
	// TLS encrypts from the first byte. Without it, and on the ports that always start in the
	// clear, STARTTLS is used, and only a server on this machine may lack it.
	TLS bool
}

func (s Server) address() string { return net.JoinHostPort(s.Host, strconv.Itoa(s.Port)) }

func (s Server) startsEncrypted() bool {
	switch s.Port {
	case 465, 993:
		return true
	case 25, 143, 587:
		return false
	}
	return s.TLS
}

func (s Server) onThisMachine() bool {
	return s.Host == "localhost" || net.ParseIP(s.Host).IsLoopback()
}

// providerOf is the domain under which an address's provider has its smtp and imap hosts.
func providerOf(address string) string {
	switch _, domain, _ := strings.Cut(strings.ToLower(address), "@"); domain {
	case "qq.com", "vip.qq.com", "foxmail.com":
		return "qq.com"
	case "163.com", "126.com", "yeah.net", "gmail.com":
		return domain
	}
	return ""
}

func (s *Service) tlsConfig(server Server) (*tls.Config, error) {
	config := &tls.Config{ServerName: server.Host}
	if s.CAFile == "" {
		return config, nil
	}
	pem, err := os.ReadFile(s.CAFile)
	if err != nil {
		return nil, tool.Errorf(tool.Unavailable, "services.mail.ca_file cannot be read: %w", err)
	}
	if config.RootCAs, err = x509.SystemCertPool(); err != nil {
		return nil, err
	}
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, tool.Errorf(tool.Unavailable, "services.mail.ca_file holds no certificate in PEM form")
	}
	return config, nil
}

// connect runs talk on a connection that is closed when it returns or ctx ends.
func (s *Service) connect(ctx context.Context, server Server, talk func(net.Conn, *tls.Config) error) error {
	config, err := s.tlsConfig(server)
	if err != nil {
		return err
	}
	plain, err := s.dial(ctx, "tcp", server.address())
	if err != nil {
		return err
	}
	defer plain.Close()
	defer context.AfterFunc(ctx, func() { plain.Close() })()
	conn := net.Conn(impatientConn{plain, s.Timeout})
	if server.startsEncrypted() {
		encrypted := tls.Client(conn, config)
		if err := encrypted.Handshake(); err != nil {
			return err
		}
		conn = encrypted
	}
	return talk(conn, config)
}

// impatientConn fails when nothing moves for a while, however long a whole transfer takes.
type impatientConn struct {
	net.Conn
	timeout time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // a closed connection fails the read too
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(p)
}

// SetReadDeadline keeps go-imap from lifting the deadline.
func (impatientConn) SetReadDeadline(time.Time) error { return nil }

// explain words a failure in talking to a server. Protocol is the prefix of its settings.
func (s *Service) explain(ctx context.Context, protocol string, server Server, err error) error {
	if tool.CodeOf(err) != tool.Internal {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return tool.Errorf(tool.Unavailable, "the certificate of %s is not trusted (%w); check services.mail.%s_host, or name a private authority's certificate in ca_file",
			server.Host, unverified.Err, protocol)
	}
	if said, ok := s.serverSaid(err); ok {
		return tool.Errorf(tool.Unavailable, "%s refused: %s", server.Host, said)
	}
	settings := fmt.Sprintf("check services.mail.%[1]s_host, %[1]s_port and %[1]s_ssl", protocol)
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) {
		return tool.Errorf(tool.Timeout, "%s was silent for %v; try again, or %s", server.address(), s.Timeout, settings)
	}
	return tool.Errorf(tool.Unavailable, "cannot talk to %s (%.300s); %s", server.address(), s.readable(err.Error()), settings)
}

// serverSaid is the text of a server's refusal, if err is one.
func (s *Service) serverSaid(err error) (string, bool) {
	if refusal, ok := errors.AsType[*textproto.Error](err); ok {
		return fmt.Sprintf("%d %.500s", refusal.Code, s.readable(refusal.Msg)), true
	}
	if refusal, ok := errors.AsType[*imap.Error](err); ok {
		return fmt.Sprintf("%.500s", s.readable(refusal.Text)), true
	}
	return "", false
}

// readable decodes a server's words, which QQ Mail sends in GBK, and masks the password in them.
func (s *Service) readable(words string) string {
	var redactor secret.Redactor
	redactor.Add(s.Password)
	return redactor.Redact(decodeOrMark(s.Decoder, words))
}

// signInFailure words a refused sign-in, and passes any other error on.
func (s *Service) signInFailure(server Server, err error) error {
	said, ok := s.serverSaid(err)
	if !ok {
		return err
	}
	return tool.Errorf(tool.Denied, "%s refused the sign-in (%s); check services.mail.username and password. "+
		"QQ Mail and 163 want IMAP/SMTP switched on and an authorisation code (授权码) as the password; Gmail wants an app password", server.Host, said)
}

func errUnencrypted(protocol string, server Server) error {
	return tool.Errorf(tool.Unavailable, "%s offers no encryption, so the password was not sent; set services.mail.%s_port to its TLS port and %[2]s_ssl to true",
		server.address(), protocol)
}
