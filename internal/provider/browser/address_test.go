package browser

import (
	"net/url"
	"testing"
)

var addresses = []struct {
	address          string
	permitted, plain bool
}{
	{"https://shop.example/a%zz?b#c", true, true},
	{"http://shop.example:8080", true, true},
	{"https://a.b.cdn.example/", true, true},
	{"https://cdn.example/", false, true},
	{"https://evilcdn.example/", false, true},
	{"https://shop.example.evil.example/", false, true},
	{"https://evil.example/shop.example", false, true},
	{"https://evil.example?.cdn.example", false, true},
	{"https://shop.example@evil.example/", false, false},
	{"https://shop.example:1@shop.example/", true, false},
	{`https://evil.example\@shop.example/`, false, false},
	{"https://SHOP.example/", false, false},
	{"https://shop.example./", false, false},
	{"https://shop.example/ad\tmin", true, false},
	{"http://127.1/", false, false},
	{"https:///shop.example", false, false},
	{"file://shop.example/etc/passwd", false, false},
	{"view-source:https://shop.example/", false, false},
	{"javascript://shop.example/%0a1", false, false},
}

func TestWhichURLsCanBeRequested(t *testing.T) {
	for _, c := range addresses {
		if err := permit([]string{"shop.example", "*.cdn.example"}, c.address); (err == nil) != c.permitted {
			t.Errorf("permit(%q) = %v", c.address, err)
		}
		if err := plain(c.address); (err == nil) != c.plain {
			t.Errorf("plain(%q) = %v", c.address, err)
		}
	}
}

// The guard must see the host that a submitted request is sent to.
func FuzzHostOf(f *testing.F) {
	for _, c := range addresses {
		f.Add(c.address)
	}
	f.Fuzz(func(t *testing.T, address string) {
		if parsed, err := url.Parse(address); err == nil && hostOf(address) != "" && parsed.Hostname() != hostOf(address) {
			t.Errorf("%q is for %q, not %q", address, parsed.Hostname(), hostOf(address))
		}
	})
}
