package rest

import (
	"context"

	"actionplane/internal/action"
	"actionplane/internal/task"
)

// TaskList has tasks, newest first.
type TaskList struct {
	Tasks []*task.Task `json:"tasks"`
}

// NewTask is the body of POST /v1/tasks.
type NewTask struct {
	Purpose string `json:"purpose,omitempty"`
}

func (a *api) taskRoutes() {
	handle(a, "POST /v1/tasks", "createTask", "Start a task", func(_ context.Context, by action.Actor, in *struct{ Body *NewTask }) (*task.Task, error) {
		return a.chain.NewTask(by, body(in.Body).Purpose)
	})
	handle(a, "GET /v1/tasks", "listTasks", "List tasks", func(ctx context.Context, by action.Actor, in *Page) (TaskList, error) {
		tasks, err := a.chain.Tasks(ctx, by, in.Limit)
		return TaskList{tasks}, err
	})
	handle(a, "GET /v1/tasks/{id}", "getTask", "Get a task", func(_ context.Context, by action.Actor, in *ID) (*task.Task, error) {
		return a.chain.Task(by, in.ID)
	})
}
