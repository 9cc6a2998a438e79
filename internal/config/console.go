package config

import (
	"net/url"
	"strings"
)

// Console says how people reach the web console.
type Console struct {
	// URL is an origin, in lower case and with no slash at its end.
	URL string `yaml:"url,nonempty" doc:"The address at which people reach the plane, such as https://plane.example.com behind a proxy. Links to approvals start with it."`
}

func (c *Console) check(d *decoder, n *node) {
	if c.URL == "" {
		return
	}
	c.URL = strings.ToLower(strings.TrimSuffix(c.URL, "/"))
	if u, err := url.Parse(c.URL); err != nil || u.Hostname() == "" || c.URL != "http://"+u.Host && c.URL != "https://"+u.Host {
		d.fail(n.get("url").line, "url must be http:// or https:// and a host, with no path, such as https://plane.example.com")
	}
}
