package once

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"actionplane/internal/provider"
)

// unreachable is proof that no byte of a request was written.
type unreachable struct {
	host  string
	cause error
}

func (u unreachable) Error() string        { return fmt.Sprintf("cannot reach %s: %v", u.host, u.cause) }
func (u unreachable) Unwrap() error        { return u.cause }
func (u unreachable) Is(target error) bool { return target == provider.ErrNotSent }

// Unanswered words a failure that came after a request was sent.
func Unanswered(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("no answer from the server: %w", ctx.Err())
	}
	return fmt.Errorf("the connection broke before the answer: %w", err)
}

// StatusText words a status without quoting the server.
func StatusText(status int) string {
	return strings.TrimSpace(fmt.Sprintf("the server answered HTTP %d %s", status, http.StatusText(status)))
}

// Redactor hides the header values and URL parts that may be credentials. No
// error of ours names them, but a server's may repeat them.
type Redactor struct{ replacer *strings.Replacer }

// NewRedactor returns the redactor for a provider's URL and headers.
func NewRedactor(address string, headers map[string]string) Redactor {
	var hidden []string
	for _, value := range headers {
		_, token, _ := strings.Cut(value, " ")
		hidden = append(hidden, value, token)
	}
	if u, err := url.Parse(address); err == nil {
		password, _ := u.User.Password()
		hidden = append(hidden, u.User.Username(), password, u.RawQuery)
		for _, values := range u.Query() {
			hidden = append(hidden, values...)
		}
	}
	slices.SortFunc(hidden, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, text := range hidden {
		// Hiding every "1" or "true" would only garble the message.
		if len(text) >= 6 {
			pairs = append(pairs, text, "[hidden]")
		}
	}
	return Redactor{strings.NewReplacer(pairs...)}
}

// Redact returns an error that wraps err and has its text, redacted; nil for nil.
func (r Redactor) Redact(err error) error {
	if err == nil {
		return nil
	}
	return redacted{r.replacer.Replace(err.Error()), err}
}

type redacted struct {
	text  string
	cause error
}

func (r redacted) Error() string { return r.text }
func (r redacted) Unwrap() error { return r.cause }
