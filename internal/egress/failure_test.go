package egress

import (
	"errors"
	"net"
	"net/url"
	"strings"
	"testing"
)

func TestAProxyIsNotAdvisedForThisMachine(t *testing.T) {
	for ip, advice := range map[string]string{"127.0.0.1": "start that program", "::1": "start that program", "192.0.2.1": "HTTPS_PROXY"} {
		addr := &net.TCPAddr{IP: net.ParseIP(ip), Port: 11434}
		err := explain(t.Context(), &url.URL{Host: addr.String()}, &net.OpError{Op: "dial", Addr: addr, Err: errors.New("connection refused")})
		if !strings.Contains(err.Error(), advice) {
			t.Errorf("%s: %v", ip, err)
		}
	}
}
