package test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/time/rate"

	h "actionplane/test/harness"
)

const (
	botToken      = "xoxb-the-token-of-a-test"
	signingSecret = "the signing secret of a test"
)

// slackMock is Slack on loopback. It fails the test on whatever breaks one of Slack's
// documented limits, or has outside text in a place that Slack parses.
type slackMock struct {
	t     *testing.T
	url   string
	plane *h.Plane
	// sent numbers what the mock sends or stores.
	sent atomic.Int64

	mu       sync.Mutex
	messages []slackMessage
	whispers []h.JSON
	views    []h.JSON
	fetched  []string
	// faults are the next answers to chat.postMessage.
	faults []http.HandlerFunc
	tried  []time.Time
	pace   map[string]*rate.Limiter
}

type slackMessage struct {
	conversation, ts, thread string
	body                     h.JSON
}

func newSlack(t *testing.T) *slackMock {
	s := &slackMock{t: t, pace: map[string]*rate.Limiter{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/{method}", s.method)
	mux.HandleFunc("GET /", s.file)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.Equal(t, "token", r.Header.Get("Authorization"), "Bearer "+botToken)
		s.mu.Lock()
		defer s.mu.Unlock()
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// yaml is an entry under slack.
func (s *slackMock) yaml(name, conversation, more string) string {
	return fmt.Sprintf("    %s: {api: %q, token: %q, signing_secret: %q, team: TACME, conversation: %s, %s}\n", name, s.url+"/api", botToken, signingSecret, conversation, more)
}

func (s *slackMock) stamp() string { return fmt.Sprintf("1700000000.%06d", s.sent.Add(1)) }

func (s *slackMock) method(w http.ResponseWriter, r *http.Request) {
	raw, err := io.ReadAll(r.Body)
	if err != nil {
		return // the plane was killed
	}
	body, method := h.JSON(raw), r.PathValue("method")
	h.Equal(s.t, "content type", r.Header.Get("Content-Type"), "application/json; charset=utf-8")
	h.Lacks(s.t, body, botToken, signingSecret)
	m := slackMessage{body.Text("channel"), body.Text("ts"), body.Text("thread_ts"), body}
	if method == "views.open" {
		s.within("a view's title", body.Text("view.title.text"), 24)
		s.checkBlocks(body.List("view.blocks"))
	} else {
		s.checkMessage(body)
	}
	switch method {
	case "chat.postMessage":
		if s.tried = append(s.tried, time.Now()); len(s.faults) > 0 {
			s.faults[0](w, r)
			s.faults = s.faults[1:]
			return
		}
		h.Equal(s.t, "mrkdwn and unfurling", body.Text("mrkdwn")+body.Text("unfurl_links")+body.Text("unfurl_media"), "falsefalsefalse")
		if s.pace[m.conversation] == nil {
			s.pace[m.conversation] = rate.NewLimiter(1, 6) // a restart has a burst of its own
		}
		if !s.pace[m.conversation].Allow() {
			s.t.Error("more than a message a second, beyond a short burst")
		}
		m.ts = s.stamp()
		s.messages = append(s.messages, m)
	case "chat.update":
		i := slices.IndexFunc(s.messages, func(old slackMessage) bool { return old.conversation == m.conversation && old.ts == m.ts })
		if i < 0 {
			fmt.Fprint(w, `{"ok":false,"error":"message_not_found"}`)
			return
		}
		s.messages[i].body = body
	case "chat.postEphemeral":
		s.whispers = append(s.whispers, body)
	case "views.open":
		s.views = append(s.views, body.Get("view"))
	default:
		s.t.Errorf("the manifest has no scope for %s", method)
	}
	fmt.Fprintf(w, `{"ok":true,"channel":%q,"ts":%q}`, m.conversation, m.ts)
}

func (s *slackMock) within(what, text string, most int) {
	if n := utf8.RuneCountInString(text); n == 0 || n > most {
		s.t.Errorf("%s has %d characters, and Slack takes 1 to %d", what, n, most)
	}
}

var (
	// inert has nothing of which Slack makes a mention, a link, an emoji or a style.
	inert     = regexp.MustCompile(`^([\pL\pN ,?…]|[.:]( |$))+$`)
	ownFooter = regexp.MustCompile(`^(<!date\^\d+\^Expires \{date_short_pretty\} at \{time\}\|[\w :]+> · )?apr_\w+$`)
)

func (s *slackMock) parsed(what, text string, most int) {
	if s.within(what, text, most); !inert.MatchString(text) {
		s.t.Errorf("Slack would parse %s: %q", what, text)
	}
}

func (s *slackMock) checkMessage(body h.JSON) {
	h.Equal(s.t, "parse and link_names", body.Text("parse")+body.Text("link_names"), "nonefalse")
	s.parsed("the fallback text", body.Text("text"), 4000)
	s.within("all blocks", string(body.Get("blocks")), 13_000)
	s.checkBlocks(body.List("blocks"))
}

func (s *slackMock) checkBlocks(blocks []h.JSON) {
	if len(blocks) == 0 || len(blocks) > 50 {
		s.t.Errorf("%d blocks", len(blocks))
	}
	for _, block := range blocks {
		switch block.Text("type") {
		case "header":
			s.parsed("a header", block.Text("text.text"), 150)
		case "input":
			s.parsed("a label", block.Text("label.text"), 2000)
		}
		for _, element := range block.List("elements") {
			switch kind := block.Text("type") + " " + element.Text("type"); kind {
			case "rich_text rich_text_section", "rich_text rich_text_preformatted":
				for _, span := range element.List("elements") {
					h.Equal(s.t, "an element of rich text", span.Text("type"), "text")
					s.within("a text", span.Text("text"), 3000)
				}
			case "actions button":
				s.parsed("a button", element.Text("text.text"), 75)
				s.within("a button's value or url", element.Text("value")+element.Text("url"), 2000)
			case "context plain_text":
				s.parsed("a context", element.Text("text"), 3000)
			case "context mrkdwn":
				h.Equal(s.t, element.Text("text")+" is the plane's own", ownFooter.MatchString(element.Text("text")), true)
			default:
				s.t.Errorf("the mock does not know the limits of %s", kind)
			}
		}
	}
}

func (s *slackMock) file(w http.ResponseWriter, r *http.Request) {
	switch s.fetched = append(s.fetched, r.URL.Path); r.URL.Path {
	case "/files/moved":
		http.Redirect(w, r, "/files/target", http.StatusFound)
	case "/files/endless":
		_, _ = w.Write(make([]byte, 11<<20))
	default:
		fmt.Fprint(w, "the bytes of ", r.URL.Path)
	}
}

// read is a message as a person sees it, with its buttons in brackets.
func (m slackMessage) read() string {
	var text strings.Builder
	for _, block := range m.body.List("blocks") {
		text.WriteString(block.Text("text.text"))
		for _, element := range block.List("elements") {
			if element.Text("type") == "button" {
				text.WriteString("[" + element.Text("text.text") + "]" + element.Text("url"))
			} else {
				text.WriteString(element.Text("text") + strings.Join(element.Column("elements", "text"), ""))
			}
		}
		text.WriteString("\n")
	}
	return text.String()
}

// locked returns a copy of one of the mock's lists.
func locked[T any](s *slackMock, list *[]T) []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(*list)
}

// shows waits for a message that has all the parts.
func (s *slackMock) shows(parts ...string) (found slackMessage) {
	s.t.Helper()
	h.Eventually(s.t, fmt.Sprintf("Slack shows %q", parts), func() bool {
		return slices.ContainsFunc(locked(s, &s.messages), func(m slackMessage) bool {
			found = m
			return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(m.read(), part) })
		})
	})
	return found
}

// tells waits for a message that only one member sees.
func (s *slackMock) tells(user, part string) (text string) {
	s.t.Helper()
	h.Eventually(s.t, user+" is told "+part, func() bool {
		return slices.ContainsFunc(locked(s, &s.whispers), func(body h.JSON) bool {
			text = slackMessage{body: body}.read()
			return body.Text("user") == user && strings.Contains(text, part)
		})
	})
	return text
}

func slackHeaders(secret, body string, at time.Time) []string {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "v0:%d:%s", at.Unix(), body)
	return []string{"X-Slack-Request-Timestamp", fmt.Sprint(at.Unix()), "X-Slack-Signature", fmt.Sprintf("v0=%x", mac.Sum(nil))}
}

// send makes a signed request, and returns a way to make the very same one again.
func (s *slackMock) send(body string) (again func(headers ...string)) {
	s.t.Helper()
	signed := slackHeaders(signingSecret, body, time.Now())
	again = func(headers ...string) {
		s.t.Helper()
		s.plane.As("").Post("/channels/slack", body, append(headers, signed...)...).Is(http.StatusOK)
	}
	again()
	return again
}

// interaction is the body of one by a member, who is "TEAM/USER" or a user of TACME.
func (s *slackMock) interaction(member, rest string) string {
	team, user, foreign := strings.Cut(member, "/")
	if !foreign {
		team, user = "TACME", member
	}
	return "payload=" + url.QueryEscape(fmt.Sprintf(`{"user":{"id":%q,"team_id":%q},"team":{"id":"TACME"},"trigger_id":%q,%s}`, user, team, s.stamp(), rest))
}

// pressing is the body of a press on a card. Every button of one has the value of its Deny.
func (s *slackMock) pressing(member, button string, card slackMessage) string {
	value := regexp.MustCompile(`"value":"[^"]*"`).FindString(string(card.body))
	return s.interaction(member, fmt.Sprintf(`"type":"block_actions","container":{"channel_id":%q,"message_ts":%q},"actions":[{"action_id":%q,%s}]`, card.conversation, card.ts, button, value))
}

func (s *slackMock) press(member, button string, card slackMessage) func(...string) {
	s.t.Helper()
	return s.send(s.pressing(member, button, card))
}

// event sends one, given as the members of its object.
func (s *slackMock) event(members string) func(...string) {
	s.t.Helper()
	return s.send(fmt.Sprintf(`{"type":"event_callback","team_id":"TACME","event_id":"Ev%d","authorizations":[{"user_id":"UAPP","is_bot":true}],"event":{%s}}`, s.sent.Add(1), members))
}

// write sends a member's message, and as Slack does, a second event if it mentions the app.
func (s *slackMock) write(user, conversation, thread, text string, more ...string) (ts string) {
	s.t.Helper()
	ts = s.stamp()
	if thread != "" {
		more = append(more, `"thread_ts":"`+thread+`"`)
	}
	members := strings.Join(append(more, fmt.Sprintf(`"user":%q,"channel":%q,"ts":%q,"text":%s`, user, conversation, ts, h.Encode(text))), ",")
	s.event(`"type":"message",`+members)("X-Slack-Retry-Num", "1", "X-Slack-Retry-Reason", "http_timeout")
	if strings.Contains(text, "<@UAPP>") {
		s.event(`"type":"app_mention",` + members)
	}
	return ts
}
