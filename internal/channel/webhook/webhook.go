// Package webhook sends notices as Standard Webhooks. A delivery holds no credential:
// a receiver that decides does so over REST, with a token of its own.
package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"actionplane/internal/action"
	"actionplane/internal/channel"
	"actionplane/internal/config"
	"actionplane/internal/version"
)

// minSecret keeps out a key that could be guessed from one delivery.
const minSecret = 16

type receiver struct {
	config.Webhook
	port   *channel.Port
	signer *standardwebhooks.Webhook
}

// Spec describes a receiver whose settings have been expanded, and says what is wrong with them.
func Spec(settings config.Webhook) (channel.Spec, error) {
	settings.Pos = config.Pos{}
	signer, err := signerOf(settings.Secret)
	spec := channel.Spec{
		Name: settings.Name, Kind: "webhook", Tenants: settings.Tenants, Settings: fmt.Sprintf("%#v", settings),
		Open: func(port *channel.Port) (channel.Adapter, error) { return &receiver{settings, port, signer}, err },
	}
	if address, err := url.Parse(settings.URL); err == nil {
		spec.Target = address.Host
	}
	return spec, err
}

func signerOf(secret string) (*standardwebhooks.Webhook, error) {
	encoded, isEncoded := strings.CutPrefix(secret, "whsec_")
	if len(encoded) < minSecret {
		return nil, fmt.Errorf("secret needs %d bytes or more; make one with: echo whsec_$(openssl rand -base64 32)", minSecret)
	}
	if !isEncoded {
		return standardwebhooks.NewWebhookRaw([]byte(secret))
	}
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, errors.New("secret starts with whsec_, but the rest is not base64")
	}
	return signer, nil
}

func (r *receiver) Route(n channel.Notice) (channel.Route, error) {
	if n.Type == channel.TaskSaid || r.Events != nil && !slices.Contains(r.Events, string(n.Type)) {
		return channel.Route{}, nil
	}
	return channel.Route{Subject: n.About()}, nil
}

func (r *receiver) Deliver(ctx context.Context, notices []channel.Notice) (int, error) {
	n := notices[0]
	data, err := r.dataOf(n)
	if err != nil {
		return 0, err
	}
	return 1, r.send(ctx, n.ID, payload{n.Type, n.At, data})
}

func (r *receiver) Test(ctx context.Context) error {
	return r.send(ctx, action.NewID("msg"), payload{Type: "channel.test", Timestamp: action.Now()})
}

func (r *receiver) send(ctx context.Context, id string, p payload) error {
	body, err := json.Marshal(p, jsontext.PreserveRawStrings(true))
	if err != nil {
		return err
	}
	body, _ = r.port.Vault.MaskJSON(body)
	now := time.Now()
	signature, err := r.signer.Sign(id, now, body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL, bytes.NewReader(body))
	if err != nil {
		return errors.New("url is not an address") // the error would quote it
	}
	request.Header.Set("User-Agent", "actionplane/"+version.String())
	for name, value := range r.Headers {
		request.Header.Set(name, value)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	response, err := channel.Send(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // so that the connection can be used again
	return nil
}
