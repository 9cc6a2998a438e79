package slack

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"actionplane/internal/action"
	"actionplane/internal/channel"
)

// maxAnswer bounds an answer of the Web API, which echoes the message.
const maxAnswer = 1 << 20

// apiError is Slack's code in an answer with ok: false, which comes with status 200.
type apiError string

func (e apiError) Error() string {
	switch e {
	case "not_in_channel", "channel_not_found":
		return string(e) + ": check conversation, and invite the app to it"
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive":
		return string(e) + ": check token"
	case "missing_scope":
		return string(e) + ": give the app the scopes of the manifest, and install it again"
	default:
		return string(e)
	}
}

var (
	// unfit is Slack's word on a message's content.
	unfit = []apiError{"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"}
	// hopeless is what no operator can put right. Anything else is tried again.
	hopeless = []apiError{
		"message_not_found", "cant_update_message", "edit_window_closed", "thread_not_found", "cannot_reply_to_message",
		"restricted_action_thread_locked", "user_not_in_channel", "is_archived", "invalid_arguments",
	}
)

func isUnfit(err error) bool {
	code, _ := errors.AsType[apiError](err)
	return slices.Contains(unfit, code)
}

// call returns the place of the message, if the method made one.
func (s *adapter) call(ctx context.Context, method string, arguments object) (place, error) {
	body, err := json.Marshal(arguments)
	if err != nil {
		return place{}, err
	}
	body, _ = s.port.Vault.MaskJSON(body)
	response, err := s.request(ctx, http.MethodPost, s.API+"/"+method, body)
	if err != nil {
		return place{}, fmt.Errorf("%s: %w", method, err)
	}
	defer response.Body.Close()
	var answer struct {
		OK      bool   `json:"ok"`
		Error   string `json:"error"`
		Channel string `json:"channel"`
		TS      string `json:"ts"`
	}
	if err := json.UnmarshalRead(io.LimitReader(response.Body, maxAnswer), &answer); err != nil {
		return place{}, fmt.Errorf("%s: the answer is not one of Slack's; check api", method)
	}
	if answer.OK {
		return place{answer.Channel, answer.TS}, nil
	}
	code := apiError(action.Shorten(answer.Error, 100))
	failure := &channel.Failure{Err: fmt.Errorf("%s: %w", method, code), Final: isUnfit(code) || slices.Contains(hopeless, code)}
	if code == "ratelimited" || code == "rate_limited" {
		failure.Wait = max(channel.RetryAfter(response.Header, time.Now()), time.Second)
	}
	return place{}, failure
}

func (s *adapter) request(ctx context.Context, method, address string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if request.Header.Set("Authorization", "Bearer "+s.Token); body != nil {
		request.Header.Set("Content-Type", "application/json; charset=utf-8")
	}
	return channel.Send(request)
}

// arguments turn off all that Slack would otherwise make of a message's text. chat.update
// has other defaults than chat.postMessage, so none is relied on.
func (m message) arguments(conversation string) object {
	return object{"channel": conversation, "text": m.fallback, "blocks": m.blocks, "parse": "none", "link_names": false}
}

// post adds a message to a thread or, if that has no TS, to its conversation.
func (s *adapter) post(ctx context.Context, to place, m message) (place, error) {
	if err := s.posts.Wait(ctx); err != nil {
		return place{}, err
	}
	arguments := m.arguments(to.Conversation)
	arguments["mrkdwn"], arguments["unfurl_links"], arguments["unfurl_media"] = false, false, false
	if to.TS != "" {
		arguments["thread_ts"] = to.TS
	}
	return s.call(ctx, "chat.postMessage", arguments)
}

func (s *adapter) update(ctx context.Context, at place, m message) error {
	if err := s.updates.Wait(ctx); err != nil {
		return err
	}
	arguments := m.arguments(at.Conversation)
	arguments["ts"] = at.TS
	_, err := s.call(ctx, "chat.update", arguments)
	return err
}

// whisper shows a message to one member only. It is of use only now, so it is tried
// again only if Slack says when.
func (s *adapter) whisper(ctx context.Context, in place, to member, text string) error {
	if err := s.whispers.Wait(ctx); err != nil {
		return err
	}
	arguments := literal("A message for you from actionplane", text).arguments(in.Conversation)
	if arguments["user"] = to.ID; in.TS != "" {
		arguments["thread_ts"] = in.TS
	}
	_, err := s.call(ctx, "chat.postEphemeral", arguments)
	if failure, ok := errors.AsType[*channel.Failure](err); err == nil || ok && failure.Wait > 0 {
		return err
	}
	s.port.Log.Warn("a Slack member could not be told of a refusal", "channel", s.Name, "error", err)
	return nil
}
