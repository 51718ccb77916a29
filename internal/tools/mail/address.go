package mail

import (
	"cmp"
	netmail "net/mail"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"magpie/internal/tool"
)

const maxRecipients = 100

// parseAddresses reads a list argument.
func parseAddresses(argument string, items tool.List) ([]*netmail.Address, error) {
	var list []*netmail.Address
	for len(items) > 0 && len(list) <= maxRecipients {
		item := items[0]
		// The list was split at every comma, also inside a name such as "Li, Ming".
		for items = items[1:]; len(item) < 500 && len(items) > 0 && (strings.Count(item, `"`)-strings.Count(item, `\"`))%2 == 1; items = items[1:] {
			item += ", " + items[0]
		}
		address, err := netmail.ParseAddress(item)
		if err != nil || len(item) > 500 || !normalize(address) {
			return nil, tool.Errorf(tool.Invalid, "%.80q in %s is not an address; write name@example.com or Name <name@example.com>", item, argument)
		}
		list = append(list, address)
	}
	return list, nil
}

// normalize makes an address safe to write, and reports whether it is a plain one. Quotes, "%"
// and "!" are refused, since some servers would route by them to another domain.
func normalize(address *netmail.Address) bool {
	local, domain, _ := strings.Cut(address.Address, "@")
	domain, err := idna.Lookup.ToASCII(domain)
	address.Name, address.Address = oneLine(address.Name), local+"@"+domain
	return err == nil && local != "" && domain != "" &&
		!strings.ContainsFunc(local, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"%!(),:;<>[\]`, r) })
}

func (s *Service) sender() (*netmail.Address, error) {
	from, err := netmail.ParseAddress(cmp.Or(s.From, s.Username))
	if err != nil || !normalize(from) {
		return nil, tool.Errorf(tool.Disabled, "the sender %.80q is not an address; set services.mail.from_addr", cmp.Or(s.From, s.Username))
	}
	return from, nil
}

// allowed matches an address against allowed_recipients, where a bare domain stands for all
// its addresses.
func (s *Service) allowed(address string) bool {
	var patterns []string
	for _, entry := range s.AllowedRecipients {
		entry, negated := strings.CutPrefix(strings.ToLower(strings.TrimSpace(entry)), "!")
		if domain := strings.TrimPrefix(entry, "@"); !strings.Contains(domain, "@") {
			entry = "*@" + domain
		}
		if negated {
			entry = "!" + entry
		}
		patterns = append(patterns, entry)
	}
	return patterns == nil || tool.Match(patterns, strings.ToLower(address))
}

// envelope lists each recipient once, and refuses the mail if any is not allowed.
func (s *Service) envelope(all []*netmail.Address) ([]string, error) {
	if len(all) > maxRecipients {
		return nil, tool.Errorf(tool.TooLarge, "a mail may have %d recipients; split it", maxRecipients)
	}
	var recipients []string
	for _, address := range all {
		if !s.allowed(address.Address) {
			return nil, tool.Errorf(tool.Denied, "nothing was sent: %s is not in services.mail.allowed_recipients; remove it, or ask the owner to allow it", address.Address)
		}
		if !containsFold(recipients, address.Address) {
			recipients = append(recipients, address.Address)
		}
	}
	return recipients, nil
}

func containsFold(list []string, s string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, s) })
}

func bare(list []*netmail.Address) []string {
	addresses := make([]string, len(list))
	for i, address := range list {
		addresses[i] = address.Address
	}
	return addresses
}
