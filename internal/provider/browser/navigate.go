package browser

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"actionplane/internal/provider"
	"actionplane/internal/provider/browser/cdp"
	"actionplane/internal/provider/builtin"
)

type navigateArguments struct {
	URL  string  `json:"url"`
	Go   string  `json:"go"`
	Wait float64 `json:"wait"`
}

func (b *browser) navigate(ctx context.Context, call builtin.Call, arguments navigateArguments) (_ provider.Answer, err error) {
	switch {
	case arguments.URL != "" && arguments.Go != "":
		err = errors.New("give url or go, not both")
	case arguments.URL != "":
		err = b.visit(ctx, call, arguments)
	case !b.current().used:
		err = errNoPage
	case arguments.Go != "":
		err = b.travel(ctx, arguments.Go)
	default:
		b.admit(nil)
	}
	return b.conclude(ctx, call, arguments.Wait, err)
}

// begin starts an action that may change the page, which voids what is held.
func (b *browser) begin(dialog *string) {
	b.mu.Lock()
	b.drop("the page was used again", func(*held) bool { return true })
	b.closeTabs(func(t *tab) bool { return !t.used })
	b.mu.Unlock()
	b.admit(dialog)
}

// conclude answers for an action that ended with err.
func (b *browser) conclude(ctx context.Context, call builtin.Call, wait float64, err error) (provider.Answer, error) {
	if err != nil {
		return provider.Answer{}, err
	}
	r, err := b.outcome(ctx, call, wait)
	if err != nil {
		return provider.Answer{}, err
	}
	return r.answer()
}

func (b *browser) visit(ctx context.Context, call builtin.Call, arguments navigateArguments) error {
	if err := cmp.Or(permit(b.settings.Domains, strings.ToLower(arguments.URL)), plain(arguments.URL)); err != nil {
		return err
	}
	b.mu.Lock()
	b.closeTabs(func(*tab) bool { return true })
	b.mu.Unlock()
	b.begin(nil)
	b.shown = snapshot{}

	var result struct {
		Error    string `json:"errorText"`
		Download bool   `json:"isDownload"`
	}
	limit := pageWait + time.Duration(arguments.Wait*float64(time.Second))
	soon, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w (%s; wait allows it longer)", errHung, limit))
	defer cancel()
	if err := b.conn.Call(soon, b.current().session, "Page.navigate", cdp.Params{"url": arguments.URL}, &result); err != nil || result.Error == "" {
		return err
	}
	switch {
	case result.Download:
		return errors.New("that URL is a download, and the browser saves no files")
	case result.Error == "net::ERR_HTTP_RESPONSE_CODE_FAILURE": // an error with no body: the report has its status
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	notes := append(b.notes, call.Sandbox.Traffic().Refused...)
	b.notes = nil
	return fmt.Errorf("the page could not be loaded (%s). %s", result.Error, strings.Join(notes, " "))
}

// travel moves through the history of the open tab.
func (b *browser) travel(ctx context.Context, where string) error {
	var history struct {
		Current int `json:"currentIndex"`
		Entries []struct {
			ID  int    `json:"id"`
			URL string `json:"url"`
		} `json:"entries"`
	}
	t := b.current()
	if err := b.call(ctx, t.session, "Page.getNavigationHistory", nil, &history); err != nil {
		return err
	}
	if b.shown = (snapshot{}); where == "reload" {
		b.begin(nil)
		return b.call(ctx, t.session, "Page.reload", nil, nil)
	}
	to := history.Current + 1
	if where == "back" {
		to = history.Current - 1
	}
	if to >= 0 && to < len(history.Entries) && history.Entries[to].URL != "about:blank" {
		b.begin(nil)
		return b.call(ctx, t.session, "Page.navigateToHistoryEntry", cdp.Params{"entryId": history.Entries[to].ID}, nil)
	}
	if where == "back" {
		b.mu.Lock()
		b.closeTabs(func(other *tab) bool { return other.id == t.id })
		b.mu.Unlock()
	}
	if b.current().id == t.id {
		return fmt.Errorf("there is no page to go %s to", where)
	}
	b.begin(nil)
	return nil
}
