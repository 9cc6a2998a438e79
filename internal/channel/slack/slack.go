// Package slack puts requests for approval in a Slack conversation, and makes its threads
// tasks. It proves who pressed a button; whether they may decide is for the chain to say.
package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/time/rate"

	"actionplane/internal/action"
	"actionplane/internal/channel"
	"actionplane/internal/config"
	"actionplane/internal/event"
	"actionplane/internal/store"
)

const (
	// linger lets an agent's words gather into one message.
	linger = time.Second
	// remembered is how long a message or a thread is known after its last use.
	remembered = 90 * 24 * time.Hour
)

type adapter struct {
	config.Slack
	port    *channel.Port
	streams *event.Streams
	// Slack takes about a post a second in a conversation, and each minute 50 updates and
	// 100 private messages, with short bursts.
	posts, updates, whispers *rate.Limiter
}

// Spec describes a channel whose settings have been expanded.
func Spec(settings config.Slack, streams *event.Streams) channel.Spec {
	settings.Pos = config.Pos{}
	return channel.Spec{
		Name: settings.Name, Kind: "slack", Target: settings.Conversation, Tenants: settings.Tenants, Settings: fmt.Sprintf("%#v", settings),
		Open: func(port *channel.Port) (channel.Adapter, error) {
			return &adapter{settings, port, streams, perMinute(60), perMinute(50), perMinute(100)}, nil
		},
	}
}

func perMinute(n rate.Limit) *rate.Limiter { return rate.NewLimiter(n/60, 3) }

// Route keeps all of a task in order. Of a task that has no thread, only its actions are told.
func (s *adapter) Route(n channel.Notice) (route channel.Route, err error) {
	if n.Action == nil {
		if _, known, err := s.homeOf(n.TaskID()); !known {
			return route, err
		}
	}
	if route.Subject = n.TaskID(); n.Type == channel.TaskSaid {
		route.Linger = linger
	}
	return route, nil
}

func (s *adapter) Deliver(ctx context.Context, notices []channel.Notice) (int, error) {
	switch n := notices[0]; n.Type {
	case channel.TaskSaid:
		return s.relay(ctx, notices)
	case channel.TaskOffered, channel.TaskEnded:
		return 1, s.announce(ctx, n.Task)
	case channel.ActionUnknown, channel.ActionEscalated, channel.ActionSettled:
		return 1, s.showAlert(ctx, n)
	default:
		return 1, s.showCard(ctx, n)
	}
}

func (s *adapter) Test(ctx context.Context) error {
	_, err := s.post(ctx, place{Conversation: s.Conversation}, say("This is a test from actionplane. Requests for approval will come here."))
	return err
}

// member is somebody in Slack. An id is unique only within its workspace.
type member struct {
	Team string `json:"team_id"`
	ID   string `json:"id"`
}

func (s *adapter) userOf(m member) (config.SlackUser, bool) {
	i := slices.IndexFunc(s.Users, func(u config.SlackUser) bool { return u.ID == m.ID && cmp.Or(u.Team, s.Team) == m.Team })
	if i < 0 {
		return config.SlackUser{}, false
	}
	return s.Users[i], true
}

// identify returns who a member is to the plane, or records that they are nobody.
func (s *adapter) identify(m member, what string) (action.Actor, error) {
	what = fmt.Sprintf("%s, in Slack channel %s", what, s.Name)
	user, mapped := s.userOf(m)
	if !mapped {
		// Named, so that a flood of unsigned requests cannot crowd this out of the record,
		// and in that of the channel's tenant, where it has just one.
		stranger := action.Actor{Name: "slack:" + m.Team + "/" + m.ID}
		if len(s.Tenants) == 1 {
			stranger.Tenant = s.Tenants[0]
		}
		return stranger, s.port.Forbid(stranger, what, fmt.Errorf(
			"the plane does not know Slack member %s of %s; an operator can add them under channels.slack.%s.users", m.ID, m.Team, s.Name))
	}
	by, err := s.port.Tokens.Holder(user.Tenant, user.Name)
	if err != nil {
		return by, s.port.Forbid(by, what, fmt.Errorf("the credential of Slack member %s does not work: %w", m.ID, err))
	}
	return by, nil
}

// place is a message, or the thread under it.
type place struct {
	Conversation string `json:"channel"`
	TS           string `json:"ts"`
}

func (p place) String() string { return p.Conversation + "/" + p.TS }

// The notes, by the start of their names.
const (
	shownNote  = "shown/"  // of an approval or an action: its message
	threadNote = "thread/" // of a thread: its task, or "" until it has one
	cardNote   = "card/"   // of a thread: that it is under a card, where people talk among themselves
	taskNote   = "task/"   // of a task: its home
	saidNote   = "said/"   // of a task: the agent's last message, while more may be added
)

func note(name string, value any) store.Note {
	raw, _ := json.Marshal(value) // of the types here, with valid text
	return store.Note{Name: name, Value: string(raw), For: remembered}
}

func recall[T any](s *adapter, name string) (value T, known bool, err error) {
	raw, err := s.port.Outbox.Note(name)
	if errors.Is(err, store.ErrNotFound) {
		return value, false, nil
	} else if err == nil {
		err = json.Unmarshal([]byte(raw), &value)
	}
	return value, err == nil, err
}
