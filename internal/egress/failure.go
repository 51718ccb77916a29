package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"magpie/internal/tool"
)

// explain words a failed fetch for the caller.
func explain(ctx context.Context, target *url.URL, err error) error {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if coded, ok := errors.AsType[*tool.Error](err); ok {
		return coded
	}
	host := target.Host
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // its own text quotes the whole URL
		if last, parseErr := url.Parse(failed.URL); parseErr == nil && last.Host != "" {
			host = last.Host
		}
	}
	dns, _ := errors.AsType[*net.DNSError](err)
	op, _ := errors.AsType[*net.OpError](err)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return tool.Errorf(tool.Cancelled, "the request to %s was cancelled: %w", host, err)
	case errors.Is(err, context.DeadlineExceeded):
		return tool.Errorf(tool.Timeout, "%s did not answer in time (%w); try again later or use another source", host, err)
	case op != nil && op.Op == "proxyconnect":
		return tool.Errorf(tool.Unavailable, "the proxy cannot be reached (%w); the owner should check HTTP_PROXY and HTTPS_PROXY", op.Err)
	case dns != nil && dns.IsNotFound:
		return tool.Errorf(tool.NotFound, "there is no host named %s; check the address", dns.Name)
	case op != nil && op.Op == "dial" && onThisMachine(op.Addr):
		return tool.Errorf(tool.Unavailable,
			"nothing answers at %s (%w); the owner should start that program or correct the address. In Docker this address is the container itself", host, op.Err)
	case badCertificate:
		return tool.Errorf(tool.Unavailable, "the certificate of %s cannot be trusted (%w); use another source", host, err)
	}
	return tool.Errorf(tool.Unavailable,
		"the connection to %s failed (%w); try again later, or if this network blocks the site, have the owner set HTTPS_PROXY", host, err)
}

func onThisMachine(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

// OK reports whether the status is 2xx.
func (r *Response) OK() bool { return r.Status/100 == 2 }

// Err is nil for a 2xx reply, and otherwise says what the status means for the caller.
func (r *Response) Err() error {
	if r.OK() {
		return nil
	}
	code, advice := tool.Unavailable, "try again later or use another source"
	switch r.Status {
	case http.StatusNotFound, http.StatusGone:
		code, advice = tool.NotFound, "check the address"
	case http.StatusUnauthorized, http.StatusForbidden:
		code, advice = tool.Denied, "it wants a login or refuses programs, so use another source"
	case http.StatusTooManyRequests:
		code = tool.RateLimited
		if wait := r.RetryAfter(); wait > 0 {
			advice = "try again in " + wait.String()
		}
	}
	return tool.Errorf(code, "%s answered %d %s; %s", r.URL.Host, r.Status, http.StatusText(r.Status), advice)
}

// RetryAfter is how long the Retry-After header asks to wait, or zero.
func (r *Response) RetryAfter() time.Duration {
	value := r.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at).Round(time.Second), 0)
	}
	return 0
}
