package config

import (
	"strings"
	"testing"
)

func TestChannelFaults(t *testing.T) {
	const hook, slack = "url: 'https://a.example', secret: s", "token: t, signing_secret: s, team: T01, conversation: C01"
	for channels, want := range map[string]string{
		"webhooks: {a: {url: 'https://a.example'}}":                     "secret",
		"webhooks: {a: {url: a.example, secret: s}}":                    "url must be",
		"webhooks: {a: {url: 'https://a', secret: '${secret:k}'}}":      `secret "k" is not declared`,
		"webhooks: {a: {" + hook + ", events: [approval.requsted]}}":    "approval.requested",
		"webhooks: {a: {" + hook + ", tenants: []}}":                    "empty list",
		"webhooks: {a: {" + hook + ", tenants: }}":                      "no value",
		"webhooks: {a: {" + hook + ", tenants: '*'}}":                   "leave tenants out",
		"webhooks: {desktop: {" + hook + "}}":                           "another channel is named",
		"webhooks: {a: {" + hook + "}}, slack: {a: {" + slack + "}}":    "another channel is named",
		"slack: {a: {" + slack + "}, b: {" + slack + "}}":               "has the conversation of a",
		"slack: {a: {" + slack + ", users: {kim: {name: kim}}}}":        "not a Slack member id",
		"slack: {a: {" + strings.Replace(slack, "C01", "ops", 1) + "}}": "not its name",
		"slack: {a: {" + strings.Replace(slack, "T01", "ac", 1) + "}}":  "workspace's id",
	} {
		if _, err := Parse("/actionplane.yaml", []byte("version: 1\nchannels: {"+channels+"}\n")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", channels, err, want)
		}
	}
}
