package browser

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"actionplane/internal/config"
)

// hostOf returns the host of an http or https URL, or "". It does not look at the rest,
// where browsers allow more than package url does.
func hostOf(address string) string {
	scheme, rest, _ := strings.Cut(address, "://")
	if end := strings.IndexAny(rest, `/?#\`); end >= 0 {
		rest = rest[:end]
	}
	parsed, err := url.Parse("//" + rest)
	if err != nil || scheme != "http" && scheme != "https" {
		return ""
	}
	return parsed.Hostname()
}

// permit says why the browser may not request a URL.
func permit(domains []string, address string) error {
	host := hostOf(address)
	covers := func(domain string) bool {
		under, wild := strings.CutPrefix(domain, "*")
		return host == domain || wild && strings.HasSuffix(host, under)
	}
	switch {
	case host == "":
		return errors.New("only http:// and https:// URLs can be opened")
	case len(domains) > 0 && !slices.ContainsFunc(domains, covers):
		return fmt.Errorf("%s is not among the browser's domains (%s)", quote(host), strings.Join(domains, ", "))
	}
	return nil
}

// plain refuses a URL that a rule could take for one of another host than Chromium does.
func plain(address string) error {
	host := hostOf(address)
	_, rest, _ := strings.Cut(address, "://")
	after, first := strings.CutPrefix(rest, host)
	if end := strings.IndexAny(after, "/?#"); end >= 0 {
		after = after[:end]
	}
	ip, _ := netip.ParseAddr(host)
	if !first || strings.Trim(after, ":0123456789") != "" || !ip.Is4() && !config.IsHostName(host) ||
		strings.ContainsFunc(address, func(r rune) bool { return r < ' ' }) {
		return errors.New("write the URL plainly: a host in lower-case ASCII or a dotted IPv4 address, with no user name, final dot or control character")
	}
	return nil
}
