package egress

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"magpie/internal/tool"
)

// Policy says what a [Guarded] client may reach. The zero Policy is the public internet.
type Policy struct {
	// AllowPrivate opens loopback and private networks, but not cloud metadata services.
	AllowPrivate bool
	// AllowFakeIP takes DNS answers from the ranges of Clash, mihomo and sing-box.
	AllowFakeIP bool
	// AllowedDomains, if not empty, is all that may be reached. Both lists cover subdomains.
	AllowedDomains []string
	BlockedDomains []string
	// PrivateSetting is named in refusals. Empty is security.allow_private_networks.
	PrivateSetting string
}

// checkHost judges a canonical host by its name alone.
func (p Policy) checkHost(host string) error {
	switch {
	case listed(p.BlockedDomains, host):
		return tool.Errorf(tool.Denied, "%s is in security.blocked_domains; use another source", host)
	case len(p.AllowedDomains) > 0 && !listed(p.AllowedDomains, host):
		return tool.Errorf(tool.Denied, "%s is not in security.allowed_domains; use an allowed site or ask the owner to add it", host)
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return p.checkAddr(host, addr, false)
	}
	// Resolvers and proxies read 2130706433, 0x7f.1 and 127.1 as addresses, each in its own way.
	last := host[strings.LastIndexByte(host, '.')+1:]
	if strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") {
		return tool.Errorf(tool.Invalid, "%q is neither a host name nor a plain IP address; check the address", host)
	}
	if within(host, "localhost") && !p.AllowPrivate {
		return p.refusePrivate(host)
	}
	return nil
}

// checkUnresolved judges a name that a proxy will resolve out of our sight.
func (p Policy) checkUnresolved(host string) error {
	local := !strings.Contains(host, ".") || listed([]string{"local", "localdomain", "internal", "lan", "home.arpa"}, host)
	if local && !p.AllowPrivate {
		return p.refusePrivate(host)
	}
	return nil
}

// checkAddr judges an address of host, which DNS gave or else the URL spelt out.
func (p Policy) checkAddr(host string, addr netip.Addr, fromDNS bool) error {
	r := ranges()
	addr = addr.Unmap().WithZone("")
	if r.nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	switch {
	case r.metadata.contain(addr):
		return tool.Errorf(tool.Denied, "%s is a link-local or cloud metadata address, which is never fetched; use a public address", host)
	case p.AllowPrivate || r.global.contain(addr) && !r.reserved.contain(addr):
		return nil
	case !fromDNS || !r.fakeIP.contain(addr):
		return p.refusePrivate(host)
	case p.AllowFakeIP:
		return p.checkUnresolved(host)
	}
	return tool.Errorf(tool.Denied,
		"%s resolves to %s, as every name does under the fake-IP DNS of Clash, mihomo or sing-box; if one of them runs here, the owner should set security.allow_fake_ip",
		host, addr)
}

func (p Policy) refusePrivate(host string) error {
	setting := cmp.Or(p.PrivateSetting, "security.allow_private_networks")
	return tool.Errorf(tool.Denied, "%s is on a private or reserved network; use a public address, or have the owner set %s", host, setting)
}

// listed takes entries as owners write them: example.com, .example.com, *.example.com or a URL.
func listed(domains []string, host string) bool {
	return slices.ContainsFunc(domains, func(entry string) bool {
		if u, err := ParseURL(entry); err == nil && entry != host {
			entry = u.Hostname()
		}
		return entry == "*" || within(host, canonicalHost(strings.TrimLeft(entry, "*.")))
	})
}

func within(host, domain string) bool {
	return host == domain || strings.HasSuffix(host, "."+domain)
}

type prefixes []netip.Prefix

func (ps prefixes) contain(addr netip.Addr) bool {
	return slices.ContainsFunc(ps, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func parsePrefixes(list string) (ps prefixes) {
	for field := range strings.FieldsSeq(list) {
		ps = append(ps, netip.MustParsePrefix(field))
	}
	return ps
}

type addressRanges struct {
	global, reserved, metadata, fakeIP prefixes
	nat64                              netip.Prefix
}

// ranges follows IANA's special-purpose address registries.
var ranges = sync.OnceValue(func() addressRanges {
	return addressRanges{
		global: parsePrefixes("0.0.0.0/0 2000::/3"),
		reserved: parsePrefixes(`0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 172.16.0.0/12 192.0.0.0/24
			192.0.2.0/24 192.31.196.0/24 192.52.193.0/24 192.88.99.0/24 192.168.0.0/16 192.175.48.0/24
			198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
			2001::/23 2001:db8::/32 2002::/16 2620:4f:8000::/48 3fff::/20`),
		// Link-local, then Alibaba Cloud's, Azure's and AWS's own.
		metadata: parsePrefixes("169.254.0.0/16 fe80::/10 100.100.100.200/32 168.63.129.16/32 fd00:ec2::254/128"),
		fakeIP:   parsePrefixes("198.18.0.0/15 fdfe:dcba:9876::/64 fc00::/18"),
		nat64:    netip.MustParsePrefix("64:ff9b::/96"),
	}
})
