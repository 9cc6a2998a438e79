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

// threadOf returns where a task goes on: the thread that a person has chosen, the one in
// which it started, or else that of its first card. A task whose card is still queued is known, and has none.
func (s *adapter) threadOf(taskID string) (thread place, known bool, err error) {
	if thread, known, err = recall[place](s, taskNote+taskID); err != nil || thread.TS != "" {
		return thread, known, err
	}
	t, err := s.port.Store.Task(taskID)
	if err != nil {
		return thread, false, err
	}
	if rest, ours := strings.CutPrefix(t.Session, "slack/"+s.Name+"/"); ours {
		thread.Conversation, thread.TS, known = strings.Cut(rest, "/")
	}
	return thread, known, nil
}

func (s *adapter) inThread(ctx context.Context, taskID string, m message) error {
	thread, _, err := s.threadOf(taskID)
	if err == nil && thread.TS != "" {
		_, err = s.post(ctx, thread, m)
	}
	return err
}

// announce tells a thread that its task has started or ended.
func (s *adapter) announce(ctx context.Context, t *task.Task) error {
	title, more := "The task has started", "An agent can now take it up. Replies here go to that agent."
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
	f.add(title, t.ID)
	f.add("Note", more)
	return s.inThread(ctx, t.ID, message{title, []object{paragraph(f...)}})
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

func (m *said) add(e event.Event) {
	text := e.Text
	if e.Artifact != nil {
		text, e.MessageID = "[File, in the console: "+e.Artifact.Name+"]", e.ID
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
	thread, _, err := s.threadOf(taskID)
	if err != nil || thread.TS == "" {
		return 1, err
	}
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
