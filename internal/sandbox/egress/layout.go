package egress

import (
	"net/netip"
	"slices"
	"strings"

	"actionplane/internal/config"
)

var (
	loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	// madeUp starts the range that is kept for benchmarks, where no real server is.
	madeUp = netip.AddrFrom4([4]byte{198, 18, 0, 0})
)

// isLocalhost reports whether a name is one that programs take for loopback without asking.
func isLocalhost(name string) bool {
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}

// layOut gives each host its address inside, and finds the doors.
func (r *Rules) layOut() error {
	r.addresses, r.doors = map[string]netip.Addr{}, map[netip.AddrPort]*rule{}
	next := madeUp
	for _, one := range r.rules {
		address, err := netip.ParseAddr(one.Host)
		switch _, placed := r.addresses[one.Host]; {
		case placed:
			continue
		case isLocalhost(one.Host):
			address = loopback
		case err != nil:
			for next = next.Next(); slices.ContainsFunc(r.rules, func(other *rule) bool { return other.Host == next.String() }); {
				next = next.Next()
			}
			address = next
		}
		r.addresses[one.Host] = address
	}
	// A host has the ports of every rule that covers it, a wider wildcard included.
	for _, one := range r.rules {
		for host, address := range r.addresses {
			if !one.covers(host) {
				continue
			}
			for _, port := range one.Ports {
				if err := r.addDoor(netip.AddrPortFrom(address, uint16(port)), one); err != nil {
					return err
				}
			}
		}
	}
	for i, in := range r.ingress {
		// Whoever connected would be lent the rule's credentials.
		if _, taken := r.doors[netip.AddrPortFrom(loopback, uint16(in.Port))]; taken {
			return problem(in.Pos, "port %d inside is already that of an egress rule for this machine; use another", in.Port)
		}
		if slices.ContainsFunc(r.ingress[:i], func(other config.Ingress) bool { return other.Port == in.Port }) {
			return problem(in.Pos, "ingress has port %d twice; keep one", in.Port)
		}
	}
	return nil
}

func (r *Rules) addDoor(door netip.AddrPort, one *rule) error {
	other, taken := r.doors[door]
	switch {
	case taken && other != one && (other != nil || one.raw()):
		return problem(one.Pos, "egress to %s: another rule has port %d of this host too, and protocol: tcp cannot share one", one.Host, door.Port())
	case one.raw():
		r.doors[door] = one
	default:
		r.doors[door] = nil
	}
	return nil
}

// inside returns the address that a host has in a sandbox: that of its narrowest rule.
func (r *Rules) inside(host string) (netip.Addr, bool) {
	address, found := r.addresses[host]
	if !config.IsHostName(host) {
		return address, found && host == address.String()
	}
	for more := true; more && !found; {
		if _, host, more = strings.Cut(host, "."); more {
			address, found = r.addresses["*."+host]
		}
	}
	return address, found
}

// canonical spells a name as the rules do. Only ASCII is folded: the Kelvin sign is no k.
func canonical(name string) string {
	return strings.Map(func(c rune) rune {
		if 'A' <= c && c <= 'Z' {
			return c - 'A' + 'a'
		}
		return c
	}, strings.TrimSuffix(name, "."))
}

func (r *Rules) speaksHTTP() bool {
	return slices.ContainsFunc(r.rules, func(one *rule) bool { return !one.raw() })
}
