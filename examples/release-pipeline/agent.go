package main

import (
	"context"
	"fmt"

	"actionplane"
)

var (
	bot     = actionplane.Agent("release-bot")
	manager = actionplane.Identity{Name: "release-manager", Roles: []string{"approver", "release-manager"}}
)

// agent is a script, where a model would be.
type agent struct {
	plane  *actionplane.Plane
	taskID string
}

type step func(context.Context) (actionplane.Action, error)

func release(ctx context.Context, plane *actionplane.Plane) error {
	task, err := plane.NewTask(bot, actionplane.TaskSpec{Purpose: "Release checkout 2.4", Kind: "release", Document: []byte(`{"service": "checkout"}`)})
	if err != nil {
		return err
	}
	a := agent{plane, task.ID}
	for _, scene := range []struct {
		title string
		step  step
	}{
		{"The release manager approves a plan: up to two deploys of checkout 2.4.", a.plan},
		{"The agent deploys 2.4.0 without testing it.", a.call("production.deploy", "2.4.0")},
		{"It tests 2.4.0.", a.call("ci.test", "2.4.0")},
		{"It deploys 2.4.0. The pipeline passes, and the service does not start.", a.call("production.deploy", "2.4.0")},
		{"It claims that the release is done.", a.complete},
		{"It tests the fix, 2.4.1.", a.call("ci.test", "2.4.1")},
		{"It deploys 2.4.1.", a.call("production.deploy", "2.4.1")},
		{"It claims again that the release is done.", a.complete},
	} {
		fmt.Printf("\n%s\n", scene.title)
		action, err := scene.step(ctx)
		if err != nil {
			return err
		}
		report(action)
	}
	if task, err = plane.Task(bot, task.ID); err == nil {
		fmt.Printf("\nThe task is %s, with the state %s.\n", task.State, task.Document)
	}
	return err
}

func (a agent) plan(ctx context.Context) (actionplane.Action, error) {
	plan, err := a.plane.ProposePlan(ctx, bot, a.taskID, actionplane.Plan{Steps: []actionplane.Step{{
		Capability: "production.deploy", Times: 2,
		Bound: actionplane.Bound{When: `args.service == "checkout" && args.version.startsWith("2.4.")`},
	}}})
	if err != nil {
		return plan, err
	}
	if _, err := a.plane.Approve(ctx, manager, plan.ApprovalID, actionplane.Verdict{}); err != nil {
		return plan, err
	}
	return a.plane.Wait(ctx, bot, plan.ID)
}

func (a agent) call(capability, version string) step {
	return func(ctx context.Context) (actionplane.Action, error) {
		return a.plane.Submit(ctx, actionplane.Request{
			By: bot, TaskID: a.taskID, Capability: capability,
			Arguments: map[string]string{"service": "checkout", "version": version},
		})
	}
}

func (a agent) complete(ctx context.Context) (actionplane.Action, error) {
	return a.plane.Complete(ctx, bot, a.taskID, actionplane.Claim{Summary: "Checkout 2.4 is live."})
}

func report(action actionplane.Action) {
	if action.Error != nil {
		fmt.Printf("  %s: %s\n", action.State, action.Error.Message)
	} else {
		fmt.Printf("  %s, verification %s: %s\n", action.State, action.Verification.Status, action.Decision.Reason)
	}
	if undo := action.Compensation.Status; undo != "" {
		fmt.Printf("  The undo is %s.\n", undo)
	}
}
