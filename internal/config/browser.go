package config

import (
	"net/netip"
	"strings"
)

// Browser has the settings of the built-in browser.
type Browser struct {
	Program string `yaml:"program,nonempty" doc:"The Chromium to run, inside the sandbox; by default, chromium."`
	// Domains are in lower case.
	Domains []string `yaml:"domains,nonempty,single" doc:"The only hosts that it may load from or submit to: a name, *.name or an IPv4 address. By default, all that the sandbox reaches."`
}

func (b *Browser) check(d *decoder, n *node) {
	for i, domain := range b.Domains {
		b.Domains[i] = strings.TrimSuffix(strings.ToLower(domain), ".")
		if address, _ := netip.ParseAddr(domain); !address.Is4() && !IsHostName(strings.TrimPrefix(b.Domains[i], "*.")) {
			d.fail(n.get("domains").line, `each of domains must be a name in ASCII, "*.name" or an IPv4 address, with no scheme, port or path`)
		}
	}
}
