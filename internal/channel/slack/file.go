package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/event"
)

const (
	// maxFiles is as many as Slack lets a message have.
	maxFiles  = 10
	fetchWait = 30 * time.Second
)

// file is an attachment, as an event describes it.
type file struct {
	Name     string `json:"name"`
	Mimetype string `json:"mimetype"`
	Size     int64  `json:"size"`
	// External is set for a file that is kept elsewhere, at any address that its sharer likes.
	External    bool   `json:"is_external"`
	URL         string `json:"url_private"`
	DownloadURL string `json:"url_private_download"`
}

func (f file) name() string { return action.Shorten(cmp.Or(f.Name, "file"), 200) }

// hosted reports whether an address is one of Slack's for files, and so may be sent the
// token: its file host, or the origin of the API other than the API's own methods.
func hosted(address, api string) bool {
	u, err := url.Parse(address)
	base, _ := url.Parse(api) // the config has checked it
	if err != nil || base == nil || u.User != nil {
		return false
	}
	if u.Scheme == base.Scheme && u.Host == base.Host {
		return base.Path == "" || !strings.HasPrefix(strings.ToLower(path.Clean(u.Path)), strings.ToLower(base.Path)+"/")
	}
	return u.Scheme == "https" && (u.Host == "files.slack.com" || base.Host == "slack-gov.com" && u.Host == "files.slack-gov.com")
}

var errTooLarge = fmt.Errorf("it is larger than %d MiB", event.MaxFiles>>20)

func (s *adapter) fetch(ctx context.Context, f file) (*event.Attachment, error) {
	address := cmp.Or(f.DownloadURL, f.URL)
	switch {
	case f.External || !hosted(address, s.API):
		return nil, errors.New("only a file that was uploaded to Slack is fetched")
	case f.Size > event.MaxFiles:
		return nil, errTooLarge
	}
	ctx, cancel := context.WithTimeout(ctx, fetchWait)
	defer cancel()
	response, err := s.request(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, event.MaxFiles+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > event.MaxFiles:
		return nil, errTooLarge
	// Without the scope, Slack answers with its sign-in page.
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") && int64(len(data)) != f.Size:
		return nil, errors.New("the app cannot read it; it needs the scope files:read")
	}
	mediaType, _, _ := mime.ParseMediaType(action.Cut(f.Mimetype, 200))
	return &event.Attachment{Name: f.name(), MediaType: mediaType, Data: data}, nil
}
