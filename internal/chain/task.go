package chain

import (
	"context"
	"errors"

	"actionplane/internal/action"
	"actionplane/internal/store"
	"actionplane/internal/task"
)

// taskOf returns the task that a caller named, or else its implicit one.
func (c *Chain) taskOf(caller Caller) (*task.Task, error) {
	if caller.TaskID != "" {
		t, err := c.Store.Task(caller.TaskID)
		if errors.Is(err, store.ErrNotFound) || err == nil && !t.OpenTo(caller.Actor) {
			return nil, noTask(caller.TaskID)
		}
		return t, err
	}
	id := task.ImplicitID(caller.Actor, caller.Session)
	t, err := c.Store.Task(id)
	if !errors.Is(err, store.ErrNotFound) {
		return t, err
	}
	t = &task.Task{ID: id, State: task.Running, Actor: caller.Actor, Implicit: true, CreatedAt: action.Now()}
	if err := c.Store.SaveTask(t); !errors.Is(err, store.ErrStale) {
		return t, err
	}
	return c.Store.Task(id) // another call of the session made it first
}

func noTask(id string) error {
	return errorf(store.ErrNotFound, "there is no task %q", action.Shorten(id, maxName))
}

// NewTask starts a task that calls can name.
func (c *Chain) NewTask(by action.Actor, purpose string) (*task.Task, error) {
	if !by.Has(action.RoleAgent, action.RoleAdmin) {
		return nil, c.Forbid(by, "start a task", errors.New("starting a task needs the role agent or admin"))
	}
	t := &task.Task{ID: action.NewID("task"), State: task.Running, Purpose: c.clean(purpose, maxText), Actor: by, CreatedAt: action.Now()}
	return t, c.Store.SaveTask(t)
}

// Task returns a task that an actor may see.
func (c *Chain) Task(by action.Actor, id string) (*task.Task, error) {
	t, err := c.Store.Task(id)
	if errors.Is(err, store.ErrNotFound) || err == nil && !t.OpenTo(by) && (by.Has(action.RoleAgent) || !by.Sees(t.Actor.Tenant)) {
		return nil, noTask(id)
	}
	return t, err
}

// Tasks returns the newest tasks of a person's tenant.
func (c *Chain) Tasks(ctx context.Context, by action.Actor, limit int) ([]*task.Task, error) {
	if by.Has(action.RoleAgent) {
		return nil, c.Forbid(by, "list tasks", errors.New("an agent cannot list tasks"))
	}
	return c.Store.Tasks(ctx, TenantOf(by, ""), limit)
}

// label has a task remember what kind of content an answer brings into it,
// before anybody can read that answer.
func (c *Chain) label(taskID string, a *action.Action) error {
	for a.Answered() {
		t, err := c.Store.Task(taskID)
		if err != nil {
			return err
		}
		next := t.Labelled(a.Returns)
		if next == t {
			break
		}
		if err := c.Store.SaveTask(next); !errors.Is(err, store.ErrStale) {
			return err
		}
	}
	return nil
}
