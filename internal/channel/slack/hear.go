package slack

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// envelope is a request of the Events API.
type envelope struct {
	Type           string          `json:"type"`
	Challenge      string          `json:"challenge"`
	TeamID         string          `json:"team_id"`
	Event          jsontext.Value  `json:"event"`
	Authorizations []authorization `json:"authorizations"`
}

type authorization struct {
	UserID string `json:"user_id"`
	IsBot  bool   `json:"is_bot"`
}

// written is a message or a mention.
type written struct {
	Type        string `json:"type"`
	Subtype     string `json:"subtype"`
	BotID       string `json:"bot_id"`
	User        string `json:"user"`
	UserTeam    string `json:"user_team"`
	Team        string `json:"team"`
	Channel     string `json:"channel"`
	ChannelType string `json:"channel_type"`
	TS          string `json:"ts"`
	ThreadTS    string `json:"thread_ts"`
	Text        string `json:"text"`
	Files       []file `json:"files"`
}

// job is what is left to do once Slack has had its answer: to pass on a message or, with
// Tell, to say something to one member.
type job struct {
	From member `json:"from"`
	// Thread has no TS for a message that is in none.
	Thread place  `json:"thread"`
	Tell   string `json:"tell,omitzero"`

	TS string `json:"ts,omitzero"`
	// Addressed is set for a mention or a direct message.
	Addressed bool   `json:"addressed,omitzero"`
	Text      string `json:"text,omitzero"`
	Files     []file `json:"files,omitempty"`
}

// root is the thread that a message is in, or starts.
func (j job) root() place { return place{j.Thread.Conversation, cmp.Or(j.Thread.TS, j.TS)} }

func (s *adapter) accept(key string, j job) error {
	payload, err := json.Marshal(j, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return s.port.Accept(key, j.root().String(), payload)
}

// underCard reports whether a thread is one in which only a mention of the app is input.
func (s *adapter) underCard(thread place) (bool, error) {
	_, known, err := recall[bool](s, cardNote+thread.String())
	return known, err
}

// hear queues what a person wrote to the app or to a task. It waits only for the store.
func hear(channels []*adapter, body []byte) (answer string, err error) {
	var e envelope
	if json.Unmarshal(body, &e, jsontext.AllowInvalidUTF8(true)) != nil {
		return "", errMalformed
	}
	if e.Type == "url_verification" {
		return e.Challenge, nil
	}
	j, direct, ok := e.job()
	if !ok {
		return "", nil
	}
	// A retry has the same event_id. A mention also comes as a message, under another,
	// so the message itself is the key.
	key := place{j.Thread.Conversation, j.TS}.String()
	inThread := func(s *adapter) bool {
		_, known, failed := recall[string](s, threadNote+j.root().String())
		underCard, unread := s.underCard(j.root())
		err = cmp.Or(err, failed, unread)
		return known && (j.Addressed || !underCard)
	}
	knowsSender := func(s *adapter) bool { _, mapped := s.userOf(j.From); return direct && mapped }
	s := pick(channels, inThread)
	if s == nil && j.Addressed && err == nil {
		s = pick(channels, func(s *adapter) bool { return s.Conversation == j.Thread.Conversation }, knowsSender, func(*adapter) bool { return direct })
		if s == nil {
			s, j = channels[0], job{From: j.From, Thread: j.Thread, Tell: "No task was started: this conversation is not one of the plane's. Use its own channel, or a direct message."}
		} else { // so that a reply which comes at once is taken too
			_, err = s.port.Outbox.Once(note(threadNote+j.root().String(), ""))
		}
	}
	if s == nil || err != nil {
		return "", err
	}
	return "", s.accept(key, j)
}

// job returns a new message by a person. Edits, notices and what any bot writes, this
// one included, are no input.
func (e envelope) job() (j job, direct, ok bool) {
	var m written
	if e.Type != "event_callback" || json.Unmarshal(e.Event, &m, jsontext.AllowInvalidUTF8(true)) != nil ||
		m.Type != "message" && m.Type != "app_mention" || !slices.Contains([]string{"", "file_share", "thread_broadcast"}, m.Subtype) ||
		m.BotID != "" || m.User == "" || m.Channel == "" || m.TS == "" {
		return j, false, false
	}
	direct = m.ChannelType == "im"
	j = job{
		From: member{cmp.Or(m.UserTeam, m.Team, e.TeamID), m.User}, Thread: place{m.Channel, m.ThreadTS}, TS: m.TS,
		Addressed: direct || m.Type == "app_mention", Files: m.Files,
	}
	for _, app := range e.Authorizations {
		if app.IsBot && app.UserID == m.User {
			return j, false, false
		} else if mention := "<@" + app.UserID + ">"; app.IsBot && strings.Contains(m.Text, mention) {
			j.Addressed, m.Text = true, strings.Replace(m.Text, mention, "", 1)
		}
	}
	j.Text = strings.TrimSpace(typed(m.Text))
	return j, direct, true
}

// typed returns a message's text as its writer saw it. A link keeps its address, which its
// label could hide.
func typed(text string) string {
	unescape := strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">")
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "<")
		inside, after, closed := strings.Cut(rest, ">")
		if !closed {
			return out.String() + unescape.Replace(text)
		}
		target, label, _ := strings.Cut(inside, "|")
		if scheme, ok := strings.CutSuffix(target, label); ok && label != "" && slices.Contains([]string{"", "mailto:", "http://", "https://"}, scheme) {
			target = label
		} else if label != "" {
			target = label + " (" + target + ")"
		}
		out.WriteString(unescape.Replace(before) + unescape.Replace(target))
		text = after
	}
}
