package secret

import (
	"strings"

	"actionplane/internal/config"
)

// Webhook is MCP for a receiver of webhooks.
func (s *Settings) Webhook(w config.Webhook) (config.Webhook, error) {
	w, err := w.Expand(s.resolve)
	if err == nil {
		s.vault.addEndpoint(w.Name, config.Endpoint{URL: w.URL, Headers: w.Headers})
		s.vault.add(w.Name+".secret", strings.TrimPrefix(w.Secret, "whsec_"), false)
	}
	return w, err
}

// Slack is MCP for a Slack channel.
func (s *Settings) Slack(c config.Slack) (config.Slack, error) {
	c, err := c.Expand(s.resolve)
	if err == nil {
		s.vault.add(c.Name+".token", c.Token, false)
		s.vault.add(c.Name+".signing_secret", c.SigningSecret, false)
	}
	return c, err
}
