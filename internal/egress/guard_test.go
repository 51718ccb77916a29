package egress

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"magpie/internal/tool"
)

// world is a made-up internet. Whatever address is dialled, the connection goes to its own
// loopback server, so not even a broken guard reaches anything else.
type world struct {
	server *httptest.Server
	proxy  *url.URL
	silent string // an address that never answers

	mu      sync.Mutex
	answers map[string][]string // by name, one answer for each lookup; the last one repeats
	dialled []string
}

const publicIP = "93.184.216.34"

func newWorld(t *testing.T, answers map[string][]string) *world {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		fmt.Fprint(w, r.RequestURI, r.Header["X-Api-Key"], r.Header["Authorization"], r.Header["Cookie"])
	}))
	t.Cleanup(server.Close)
	return &world{server: server, answers: answers}
}

func (w *world) client(policy Policy) *Client {
	return newClient(newGuard(policy, network{w.lookup, w.dial, func(*http.Request) (*url.URL, error) { return w.proxy, nil }}), Limits{})
}

func (w *world) lookup(_ context.Context, _, host string) (addrs []netip.Addr, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	answers := w.answers[host]
	if len(answers) == 0 {
		return nil, &net.DNSError{Name: host, IsNotFound: true}
	}
	if len(answers) > 1 {
		w.answers[host] = answers[1:]
	}
	for addr := range strings.FieldsSeq(answers[0]) {
		addrs = append(addrs, netip.MustParseAddr(addr))
	}
	return addrs, nil
}

func (w *world) dial(ctx context.Context, _, address string) (net.Conn, error) {
	if address == w.silent {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	w.mu.Lock()
	w.dialled = append(w.dialled, address)
	w.mu.Unlock()
	return new(net.Dialer).DialContext(ctx, "tcp", w.server.Listener.Addr().String())
}

func (w *world) wantDialled(t *testing.T, want ...string) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.dialled, want) {
		t.Errorf("dialled %q, want %q", w.dialled, want)
	}
}

func wantGet(t *testing.T, c *Client, address string, code tool.Code, words string) {
	t.Helper()
	_, err := c.Get(t.Context(), address)
	wantError(t, address, err, code, words)
}

func wantError(t *testing.T, what string, err error, code tool.Code, words string) {
	t.Helper()
	if tool.CodeOf(err) != code || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got %q (%v), want %q with %q", what, tool.CodeOf(err), err, code, words)
	}
}

func TestPrivateAddressesAreNeverDialled(t *testing.T) {
	w := newWorld(t, map[string][]string{"lan.test": {"192.168.1.1"}, "mapped.test": {"::ffff:10.0.0.1"}, "nat.test": {"64:ff9b::a00:1"}})
	for _, proxy := range []*url.URL{nil, {Scheme: "http", Host: "proxy.test:7890"}} {
		w.proxy = proxy
		c := w.client(Policy{AllowFakeIP: true})
		for host := range strings.FieldsSeq(`127.0.0.1 0.0.0.0 10.1.2.3 100.64.0.1 172.31.0.1 198.18.0.1 255.255.255.255
			[::1] [::] [::ffff:127.0.0.1] [fd12::1] [2002:7f00:1::] [2001::1] １２７.０.０.１ 127.0.0.1.
			localhost LOCALHOST. a.localhost public.test@10.0.0.1 lan.test mapped.test nat.test`) {
			wantGet(t, c, "http://"+host+"/", tool.Denied, "security.allow_private_networks")
		}
		for host := range strings.FieldsSeq("2130706433 0x7f000001 127.1 0177.0.0.1 0x7f.0.0.0x1") {
			wantGet(t, c, "http://"+host+"/", tool.Invalid, "plain IP address")
		}
		for address := range strings.FieldsSeq("file:///tmp/a ftp://public.test/ javascript:void(0) http:// data:text/plain,a") {
			wantGet(t, c, address, tool.Invalid, "only web addresses")
		}
	}
	w.wantDialled(t)
}

func TestAllowPrivateKeepsMetadataShut(t *testing.T) {
	w := newWorld(t, map[string][]string{"nas.test": {"192.168.1.1"}, "meta.test": {"169.254.169.254"}})
	c := w.client(Policy{AllowPrivate: true})
	wantGet(t, c, "http://nas.test/", "", "")
	for host := range strings.FieldsSeq("meta.test 100.100.100.200 [fe80::1%25eth0] [::ffff:169.254.0.1]") {
		wantGet(t, c, "http://"+host+"/", tool.Denied, "never fetched")
	}
	w.wantDialled(t, "192.168.1.1:80")
}

func TestTheCheckedAddressIsTheOneDialled(t *testing.T) {
	w := newWorld(t, map[string][]string{"rebind.test": {publicIP, "10.0.0.1"}, "mixed.test": {"10.0.0.1 " + publicIP}})
	c := w.client(Policy{})
	wantGet(t, c, "http://rebind.test/", "", "")
	wantGet(t, c, "http://rebind.test/", tool.Denied, "private")
	wantGet(t, c, "http://mixed.test:81/", "", "")
	wantGet(t, c, "http://missing.test/", tool.NotFound, "no host named missing.test")
	w.wantDialled(t, publicIP+":80", publicIP+":81")
}

func TestASilentAddressDoesNotStall(t *testing.T) {
	w := newWorld(t, map[string][]string{"dual.test": {"2606:2800::1 " + publicIP}})
	w.silent = "[2606:2800::1]:80"
	wantGet(t, w.client(Policy{}), "http://dual.test/", "", "")
	w.wantDialled(t, publicIP+":80")
}

func TestEveryRedirectIsChecked(t *testing.T) {
	w := newWorld(t, map[string][]string{"a.test": {publicIP}, "ads.test": {publicIP}, "lan.test": {"10.0.0.1"}})
	c := w.client(Policy{BlockedDomains: []string{"ads.test"}})
	wantGet(t, c, "http://a.test/?to=http://lan.test/", tool.Denied, "lan.test is on a private")
	wantGet(t, c, "http://a.test/?to=http://ads.test/", tool.Denied, "blocked_domains")
	wantGet(t, c, "http://a.test/?to=file:///tmp/a", tool.Invalid, "only web addresses")
	w.wantDialled(t, publicIP+":80", publicIP+":80", publicIP+":80")
}

func TestDomainLists(t *testing.T) {
	policy := Policy{
		AllowedDomains: []string{"Example.com", ".example.org", "*.example.net", "https://例子.test/path", publicIP},
		BlockedDomains: []string{"ads.example.com", ""},
	}
	for host, allowed := range map[string]bool{
		"example.com": true, "a.example.org": true, "example.net": true, "例子.test": true, "xn--fsqu00a.test": true, publicIP: true,
		"badexample.com": false, "example.com.evil.test": false, "93.184.216.35": false,
		"ads.example.com": false, "x.ADS.example.com.": false, "ａｄｓ。example.com": false,
	} {
		if err := policy.checkHost(canonicalHost(host)); (err == nil) != allowed {
			t.Errorf("%s: got %v, want allowed=%v", host, err, allowed)
		}
	}
}

func TestFakeIPDNS(t *testing.T) {
	w := newWorld(t, map[string][]string{"a.test": {"198.18.0.7"}, "six.test": {"fdfe:dcba:9876::7"}, "router.lan": {"198.18.0.8"}, "nas.test": {"10.0.0.1"}})
	wantGet(t, w.client(Policy{}), "http://a.test/", tool.Denied, "security.allow_fake_ip")
	c := w.client(Policy{AllowFakeIP: true})
	wantGet(t, c, "http://a.test/", "", "")
	wantGet(t, c, "http://six.test/", "", "")
	for host := range strings.FieldsSeq("198.18.0.7 router.lan nas.test") {
		wantGet(t, c, "http://"+host+"/", tool.Denied, "private")
	}
	w.wantDialled(t, "198.18.0.7:80", "[fdfe:dcba:9876::7]:80")
}

func TestProxy(t *testing.T) {
	w := newWorld(t, map[string][]string{"mixed.test": {publicIP + " 10.0.0.1"}})
	w.proxy = &url.URL{Scheme: "http", Host: "127.0.0.1:7890"}
	c := w.client(Policy{})
	resp, err := c.Get(t.Context(), "http://only-the-proxy-knows.test/a")
	if err != nil || !strings.HasPrefix(string(resp.Body), "http://only-the-proxy-knows.test/a") {
		t.Fatalf("got %+v, %v", resp, err)
	}
	for host := range strings.FieldsSeq("mixed.test intranet db.internal") {
		wantGet(t, c, "http://"+host+"/", tool.Denied, "private")
	}
	w.wantDialled(t, "127.0.0.1:7890")
}

func TestCallerHeadersStayWithTheirOrigin(t *testing.T) {
	w := newWorld(t, map[string][]string{"a.test": {publicIP}, "sub.a.test": {publicIP}, "b.test": {publicIP}})
	for to, want := range map[string]string{
		"/end":                                "/end[k] [t] [c=1]",
		"http://a.test:80/end":                "/end[k] [t] [c=1]",
		"http://sub.a.test/end":               "/end[] [] []",
		"http://a.test:81/end":                "/end[] [] []",
		"http://b.test/?to=http://a.test/end": "/end[] [] []",
	} {
		resp, err := w.client(Policy{}).Do(t.Context(), Request{
			URL:    "http://a.test/?to=" + url.QueryEscape(to),
			Header: http.Header{"X-Api-Key": {"k"}, "Authorization": {"t"}, "Cookie": {"c=1"}},
		})
		if err != nil {
			t.Fatal(err)
		}
		if got := string(resp.Body); got != want {
			t.Errorf("redirect to %s: got %q, want %q", to, got, want)
		}
	}
}

func TestEveryFormOfAnAddressIsJudgedAlike(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := [4]byte(rapid.SliceOfN(rapid.Byte(), 4, 4).Draw(t, "address"))
		b[0] = rapid.SampledFrom([]byte{b[0], 10, 127, 169, 172, 192, 224}).Draw(t, "first")
		addr := netip.AddrFrom4(b)
		admitted := Policy{}.checkAddr("h", addr, true) == nil
		if admitted && (!addr.IsGlobalUnicast() || addr.IsPrivate()) {
			t.Fatalf("%s was admitted", addr)
		}
		for _, prefix := range []string{"::ffff:", "64:ff9b::"} {
			if err := (Policy{}).checkAddr("h", netip.MustParseAddr(prefix+addr.String()), true); (err == nil) != admitted {
				t.Fatalf("%s%s: %v", prefix, addr, err)
			}
		}
	})
}
