package agui

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/door"
	"actionplane/internal/event"
	"actionplane/internal/store"
	"actionplane/internal/task"
)

// How long a run waits with nothing in flight: where words are to be expected, and where there are only calls.
const (
	chatQuiet  = 30 * time.Second
	callsQuiet = 2 * time.Second
)

// run is one request, and its stream.
type run struct {
	*Door
	options
	thread
	by    action.Actor
	in    input
	out   *stream
	task  *task.Task
	began time.Time

	// after is the last event that was read, and ended is set if it was the task's last.
	after int64
	ended bool
	// held is the message whose last word waits for the rest of it.
	held *entry
	// below has the tasks under this one in which a request waited as the run ended.
	below []string

	// aside is true for the interrupts that the client has cancelled, and answered has the calls of the rest.
	aside    map[string]bool
	answered []*call
	// others has the requests that, as they stood, needed nothing of this identity.
	others     map[string]*event.Approval
	interrupts map[*call]interrupt
}

// serve ends the stream itself, unless it returns an error.
func (r *run) serve(ctx context.Context) error {
	replies, err := r.in.replies()
	if err == nil {
		err = r.check(replies)
	}
	if err == nil {
		err = r.catchUp(ctx)
	}
	if err != nil {
		return err
	}
	// The snapshot takes from the client a message that can never be posted, so that its thread can go on.
	refused := r.post()
	if status := door.Status(refused); refused != nil && (status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable) {
		return refused
	}
	if err := r.catchUp(ctx); err != nil {
		return err
	}
	if err := errors.Join(r.sendSnapshots(), refused); err != nil {
		return err
	}
	r.failure = nil
	for _, reply := range replies {
		if reply.answer != nil {
			refused = errors.Join(refused, r.decide(ctx, reply.id, *reply.answer))
		}
	}
	if refused != nil {
		return errors.Join(refused, r.read(ctx, 0))
	}
	return r.follow(ctx)
}

// catchUp reads all that has happened, and sends none of it.
func (r *run) catchUp(ctx context.Context) error {
	for more := true; more; r.told() {
		var err error
		if more, err = r.page(ctx, 0); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) page(ctx context.Context, wait time.Duration) (more bool, err error) {
	page, err := r.events.Page(ctx, r.by, event.Query{TaskID: r.task.ID, After: r.after, Wait: wait})
	if err != nil {
		return false, err
	}
	for _, e := range page.Events {
		r.add(e)
	}
	r.after, r.ended = page.Next, page.Ended
	return page.More, nil
}

// read sends what has happened, having waited for something to.
func (r *run) read(ctx context.Context, wait time.Duration) (err error) {
	for more := true; more && err == nil; wait = 0 {
		if more, err = r.page(ctx, wait); err == nil {
			err = errors.Join(r.tell(), r.out.flush())
		}
	}
	return err
}

// post makes task input of the user's messages that the task does not have.
func (r *run) post() error {
	var drafts []event.Draft
	for _, m := range r.in.Messages {
		if !r.unseen[m.ID] {
			continue
		}
		more, err := m.drafts()
		if err != nil {
			return err
		}
		delete(r.unseen, m.ID)
		drafts = append(drafts, more...)
	}
	if len(drafts) == 0 {
		return nil
	}
	if r.by.Has(action.RoleAgent) {
		return r.chain.Forbid(r.by, "post to "+r.task.ID, errors.New("a user's message needs that person's token: with an agent's, it would pass for the agent's own word"))
	}
	_, err := r.events.Post(r.by, r.task.ID, drafts...)
	if errors.Is(err, chain.ErrConflict) {
		if t, unread := r.chain.Task(r.by, r.task.ID); unread == nil && t.State.Final() {
			return fmt.Errorf("%w; send the message with a new threadId, which starts another task", err)
		}
	}
	return err
}

func (r *run) follow(ctx context.Context) error {
	for wait := time.Duration(0); ; {
		if err := r.read(ctx, wait); err != nil {
			return err
		}
		if r.ended {
			return r.end(ctx, "task_ended")
		}
		asking, err := r.asking()
		switch {
		case err != nil:
			return err
		case len(asking) > 0:
			if wait = time.Until(r.interruptAt(asking)); wait <= 0 {
				return r.interrupt(asking)
			}
		case r.busy():
			wait = keepAlive
		case r.idle:
			return r.end(ctx, "idle")
		default:
			if wait = time.Until(r.quietAt()); wait <= 0 {
				return r.end(ctx, "quiet")
			}
		}
		if wait = min(wait, keepAlive); r.held != nil {
			wait = min(wait, time.Until(r.held.grew.Add(holdFor)))
		}
	}
}

// busy reports whether a call is in flight, or waits for somebody else.
func (r *run) busy() bool {
	for _, c := range r.calls {
		if c.open() && (!c.waits() || !r.aside[c.request.ID]) {
			return true
		}
	}
	return false
}

// quietAt is when the run ends, if nothing more happens.
func (r *run) quietAt() time.Time {
	switch {
	case r.quiet != nil && r.last.Before(r.began):
		return r.began.Add(*r.quiet)
	case r.quiet != nil:
		return r.last.Add(*r.quiet)
	case r.chat:
		return r.last.Add(chatQuiet)
	default:
		return r.last.Add(callsQuiet)
	}
}

func (r *run) end(ctx context.Context, why string) error {
	if err := r.lookBelow(ctx); err != nil {
		return err
	} else if r.below != nil && !r.ended {
		why = "child_approval"
	}
	if err := r.sendSnapshots(); err != nil {
		return err
	}
	switch {
	case r.task.State == task.Failed:
		r.fail("task_failed", "Task "+r.task.ID+" has failed.")
	case r.task.State == task.Cancelled:
		r.finish(why, fields{"type": "cancelled"})
	case r.failure != nil && !r.ended:
		r.fail("agent_error", r.failure.Error.Message)
	default:
		r.finish(why, fields{"type": "success"})
	}
	return nil
}

func (r *run) finish(why string, outcome fields) {
	result := fields{"ended": why}
	if r.task != nil {
		result["task_id"], result["task_state"] = r.task.ID, r.task.State
	}
	if r.below != nil {
		result["waiting_tasks"] = r.below
	}
	r.endText()
	r.out.send("RUN_FINISHED", fields{"threadId": r.in.ThreadID, "runId": r.in.RunID, "result": result, "outcome": outcome})
}

func (r *run) fail(code, message string) {
	r.endText()
	r.out.send("RUN_ERROR", fields{"code": code, "message": message})
}

// codeOf is that of the RUN_ERROR for an error.
func codeOf(err error) string {
	for _, known := range []struct {
		kind error
		code string
	}{
		{chain.ErrForbidden, "forbidden"}, {errExpired, "expired"}, {chain.ErrConflict, "conflict"},
		{chain.ErrInvalid, "invalid"}, {store.ErrNotFound, "not_found"}, {chain.ErrLimit, "limit"},
	} {
		if errors.Is(err, known.kind) {
			return known.code
		}
	}
	return "unavailable"
}
