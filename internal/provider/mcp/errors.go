package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/provider"
	"actionplane/internal/wire"
)

var (
	errClosed      = errors.New("the provider is closed")
	errIdle        = errors.New("the connection was idle")
	errSessionLost = errors.New("the server no longer knows the session")
)

// unsent is proof that the server did not act on one message. It must never be
// wrapped into the failure of another.
type unsent struct {
	error
	// gone says that the connection had ended, so that a new one may do.
	gone bool
}

func (u unsent) Unwrap() error        { return u.error }
func (u unsent) Is(target error) bool { return target == provider.ErrNotSent }

func isGone(err error) bool {
	u, ok := errors.AsType[unsent](err)
	return ok && u.gone
}

func unreadable(err error) error { return fmt.Errorf("the answer cannot be read: %w", err) }

// refusal is the server's own error answer.
type refusal struct {
	object jsontext.Value // a JSON-RPC error object
	status int            // of HTTP, if that was no success
	// addressed says that the HTTP body named the request, so it was read.
	addressed bool
}

func (r *refusal) Error() string {
	if r.unauthorized() {
		return statusText(r.status) + ": check the credentials in the provider's headers"
	}
	code, message := wire.ReadError(r.object)
	if message == statusText(r.status) {
		return message
	}
	return fmt.Sprintf("the server answered with error %d: %.1000s", code, message)
}

func (r *refusal) unauthorized() bool {
	return r.status == http.StatusUnauthorized || r.status == http.StatusForbidden
}

func (r *refusal) code() int {
	code, _ := wire.ReadError(r.object)
	return code
}

func statusText(status int) string {
	return strings.TrimSpace(fmt.Sprintf("the server answered HTTP %d %s", status, http.StatusText(status)))
}

// newRedactor hides the header values and URL parts that may be credentials.
// No error of ours names them, but a server's may repeat them.
func newRedactor(options Options) *strings.Replacer {
	var hidden []string
	for _, value := range options.Headers {
		_, token, _ := strings.Cut(value, " ")
		hidden = append(hidden, value, token)
	}
	if address, err := url.Parse(options.URL); err == nil {
		password, _ := address.User.Password()
		hidden = append(hidden, address.User.Username(), password, address.RawQuery)
		for _, values := range address.Query() {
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
	return strings.NewReplacer(pairs...)
}

type redacted struct {
	text  string
	cause error
}

func (r redacted) Error() string { return r.text }
func (r redacted) Unwrap() error { return r.cause }

func (s *server) redact(err error) error {
	if err == nil {
		return nil
	}
	return redacted{s.redactor.Replace(err.Error()), err}
}
