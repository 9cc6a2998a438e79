package chain

import (
	"context"
	"errors"

	"actionplane/internal/action"
	"actionplane/internal/store"
	"actionplane/internal/task"
)

func (c *Chain) endUsersTask(by action.Actor, id string) (*task.Task, error) {
	tasks, err := c.lineage(id)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	if !tasks.MadeFor(by) {
		return nil, noTask(id)
	}
	return tasks[0].ForEndUser(), nil
}

func (c *Chain) endUsersTasks(ctx context.Context, by action.Actor, limit int) ([]*task.Task, error) {
	tasks, err := c.Store.TasksFor(ctx, by.Tenant, by.User, limit)
	for i, t := range tasks {
		tasks[i] = t.ForEndUser()
	}
	return tasks, err
}
