package slack

import (
	"context"
	"fmt"
	"strings"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/channel"
	"actionplane/internal/event"
	"actionplane/internal/task"
)

const (
	// maxSaid is the most that one message has of an agent's text. Slack refuses blocks of
	// about 13,000 characters in all, as JSON.
	maxSaid = 2 * maxBlock
	// continued is how long after its last words an agent's message can still grow.
	continued = 2 * time.Minute
)

// session names a thread in the tasks that start there.
func (s *adapter) session(thread place) string { return "slack/" + s.Name + "/" + thread.String() }

// home is the thread in which a task goes on. Only a person's word to the app makes one,
// never a card: what is said in a task need not be for all who see its requests.
type home struct {
	Thread place `json:"thread"`
	// Reader is whose view the thread has: who chose it, or an end user who has written there since.
	Reader member `json:"reader"`
}

// homeOf returns the thread that a person has chosen for a task, or else the one in which it started.
func (s *adapter) homeOf(taskID string) (at home, known bool, err error) {
	if at, _, err = recall[home](s, taskNote+taskID); err != nil || at.Thread.TS != "" {
		return at, err == nil, err
	}
	t, err := s.port.Store.Task(taskID)
	if err != nil {
		return at, false, err
	}
	if rest, ours := strings.CutPrefix(t.Session, "slack/"+s.Name+"/"); ours {
		at.Thread.Conversation, at.Thread.TS, known = strings.Cut(rest, "/")
	}
	return at, known, nil
}

// viewOf returns a member's view as it is now, which in any doubt is an end user's.
func (s *adapter) viewOf(m member) event.View {
	if user, mapped := s.userOf(m); mapped {
		if by, err := s.port.Tokens.Holder(user.Tenant, user.Name); err == nil {
			return event.ViewOf(by)
		}
	}
	return event.ViewUser
}

// announce tells a thread that its task has started or ended.
func (s *adapter) announce(ctx context.Context, t *task.Task) error {
	at, known, err := s.homeOf(t.ID)
	if err != nil || !known {
		return err
	}
	title, more := "The task has started", "An agent can now take it up. What you write to the app here goes to that agent."
	switch {
	case t.State == task.Completed && t.Verification == action.Passed:
		title, more = "The task is complete", "That was checked against the real system."
	case t.State == task.Completed:
		title, more = "The task is complete", "Nothing checked that against the real system."
	case t.State == task.Failed:
		title, more = "The task has failed", ""
	case t.State == task.Cancelled:
		title, more = "The task was cancelled", ""
	}
	if t.Cancel != nil {
		more = t.Cancel.Reason
	}
	var f facts
	// An end user's view has that a task ended, and neither why nor what was checked.
	if f.add(title, t.ID); !t.State.Final() || s.viewOf(at.Reader) != event.ViewUser {
		f.add("Note", more)
	}
	_, err = s.post(ctx, at.Thread, message{title, []object{paragraph(f...)}})
	return err
}

// said is an agent's message in a thread.
type said struct {
	In place `json:"in"`
	At place `json:"at"`
	// By and MessageID are those of its last words, and Seq their position in the log.
	By        string `json:"by"`
	MessageID string `json:"message_id"`
	Seq       int64  `json:"seq"`
	Text      string `json:"text"`
}

// add takes only what every view has of an event, so never an error's detail.
func (m *said) add(e event.Event) {
	text := e.Text
	if e.Artifact != nil {
		text, e.MessageID = "[File, in the console: "+e.Artifact.Name+"]", e.ID
	} else if e.Error != nil {
		text, e.MessageID = "[Error: "+e.Error.Message+"]", e.ID
	}
	if text == "" {
		return
	}
	if m.Text != "" && (m.By != e.By || m.MessageID != e.MessageID) {
		m.Text += "\n\n"
	}
	m.By, m.MessageID, m.Text = e.By, e.MessageID, m.Text+text
}

// relay posts as much of an agent's waiting text as one message holds. Words that go on
// from its last message are added to that, so a streamed answer reads as one.
func (s *adapter) relay(ctx context.Context, notices []channel.Notice) (n int, err error) {
	taskID := notices[0].TaskID()
	at, known, err := s.homeOf(taskID)
	if err != nil || !known {
		return 1, err
	}
	thread := at.Thread
	last, _, err := recall[said](s, saidNote+taskID)
	if err != nil || notices[0].Seq <= last.Seq { // a crash came after it was sent
		return 1, err
	}
	m := said{In: thread}
	for ; n < len(notices) && notices[n].Type == channel.TaskSaid; n++ {
		events, err := s.streams.Posted(taskID, notices[n].Seq)
		if err != nil {
			return 0, err
		}
		grow := func(next said) said {
			for _, e := range events {
				next.add(e)
			}
			next.Seq = notices[n].Seq
			return next
		}
		if e := events[0]; n == 0 && e.MessageID != "" && e.MessageID == last.MessageID && e.By == last.By && last.In == thread && len(grow(last).Text) <= maxSaid {
			m = last
		}
		next := grow(m)
		if n > 0 && len(next.Text) > maxSaid {
			break
		}
		m = next
	}
	// Only now can a secret that came in pieces be seen whole.
	text := legible(s.port.Vault.MaskText(m.Text))
	if strings.TrimSpace(text) == "" {
		return n, nil
	}
	if len(text) > maxSaid {
		text, m.Text, m.MessageID = fmt.Sprintf("%s… [The rest is in the console: %s]", action.Cut(text, maxSaid), taskID), "", ""
	}
	body := literal("The agent wrote", text)
	// So that no agent's words can pass for the plane's.
	body.blocks = append([]object{{"type": "context", "elements": []object{plain("From the agent " + channel.Words(m.By))}}}, body.blocks...)
	if m.At.TS != "" {
		err = s.update(ctx, m.At, body)
	} else {
		m.At, err = s.post(ctx, thread, body)
	}
	if err != nil {
		return 0, err
	}
	m.Text = s.port.Vault.MaskText(m.Text)
	kept := note(saidNote+taskID, m)
	kept.For = continued
	return n, s.port.Outbox.Remember(kept)
}
