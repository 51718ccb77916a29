package egress

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"
)

const (
	connectTimeout = 10 * time.Second
	// nextAddressDelay is RFC 8305's head start for each address of a host.
	nextAddressDelay = 250 * time.Millisecond
	// proxiedLookupTimeout is short because behind a proxy local DNS may never answer.
	proxiedLookupTimeout = 2 * time.Second
)

// network is the outside world, which tests replace.
type network struct {
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial   func(ctx context.Context, network, address string) (net.Conn, error)
	proxy  func(*http.Request) (*url.URL, error)
}

func systemNetwork() network {
	dialer := &net.Dialer{Timeout: connectTimeout}
	return network{net.DefaultResolver.LookupNetIP, dialer.DialContext, http.ProxyFromEnvironment}
}

func newTransport() *http.Transport { return systemNetwork().transport() }

func (n network) transport() *http.Transport {
	return &http.Transport{
		Proxy: n.proxy, DialContext: n.dial, ForceAttemptHTTP2: true,
		TLSHandshakeTimeout: connectTimeout, MaxResponseHeaderBytes: 256 << 10,
		MaxIdleConns: 64, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
	}
}

// guard applies a policy to each request, and so to each redirect.
type guard struct {
	policy  Policy
	network network
	// The owner's proxy is often on loopback, so only direct connections are checked as they are dialled.
	direct, proxied *http.Transport
}

func newGuard(policy Policy, n network) *guard {
	g := &guard{policy: policy, network: n, proxied: n.transport()}
	g.direct = network{dial: g.dial}.transport()
	return g
}

func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	transport, err := g.route(req)
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	return transport.RoundTrip(req)
}

func (g *guard) route(req *http.Request) (*http.Transport, error) {
	if err := checkScheme(req.URL); err != nil {
		return nil, err
	}
	host := canonicalHost(req.URL.Hostname())
	if err := g.policy.checkHost(host); err != nil {
		return nil, err
	}
	if proxy, err := g.network.proxy(req); proxy == nil || err != nil {
		return g.direct, err
	}
	return g.proxied, g.checkProxied(req.Context(), host)
}

// checkProxied judges a host by local DNS, the best that can be done when a proxy dials.
func (g *guard) checkProxied(ctx context.Context, host string) error {
	ctx, cancel := context.WithTimeout(ctx, proxiedLookupTimeout)
	defer cancel()
	_, refusal, err := g.resolve(ctx, host)
	if err != nil {
		return g.policy.checkUnresolved(host)
	}
	return refusal
}

// resolve returns the addresses of host that the policy admits, and why any other was left out.
func (g *guard) resolve(ctx context.Context, host string) (admitted []netip.Addr, refusal, err error) {
	literal, err := netip.ParseAddr(host)
	addrs, fromDNS := []netip.Addr{literal}, err != nil
	if fromDNS {
		if addrs, err = g.network.lookup(ctx, "ip", host); err != nil {
			return nil, nil, err
		}
	}
	for _, addr := range addrs {
		if err := g.policy.checkAddr(host, addr, fromDNS); err != nil {
			refusal = err
		} else {
			admitted = append(admitted, addr.Unmap())
		}
	}
	return admitted, refusal, nil
}

// dial connects to the very address that it checked, so a second DNS answer cannot redirect it.
func (g *guard) dial(ctx context.Context, _, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addrs, refusal, err := g.resolve(ctx, canonicalHost(host))
	if err != nil {
		return nil, err
	}
	if len(addrs) == 0 {
		return nil, refusal
	}
	return g.dialFirst(ctx, addrs[:min(len(addrs), 16)], port)
}

// dialFirst races the addresses, each a little after the last: broken IPv6 must not stall a fetch.
func (g *guard) dialFirst(ctx context.Context, addrs []netip.Addr, port string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	won, failed := make(chan net.Conn), make(chan error, len(addrs))
	attempt := func(addr netip.Addr) {
		conn, err := g.network.dial(ctx, "tcp", net.JoinHostPort(addr.String(), port))
		if err != nil {
			failed <- err
			return
		}
		select {
		case won <- conn:
		case <-ctx.Done():
			conn.Close()
			failed <- ctx.Err()
		}
	}
	for started, lost := 0, 0; ; {
		var next <-chan time.Time
		if started < len(addrs) {
			go attempt(addrs[started])
			started++
			next = time.After(nextAddressDelay)
		}
		select {
		case conn := <-won:
			return conn, nil
		case err := <-failed:
			if lost++; lost == len(addrs) {
				return nil, err
			}
		case <-next:
		}
	}
}
