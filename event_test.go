package actionplane_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"actionplane"
)

func ExamplePlane_Follow() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx, bot, ann := context.Background(), actionplane.Agent("bot"), actionplane.Identity{Name: "ann", Roles: []string{"user"}}
	data, err := os.MkdirTemp("", "plane")
	check(err)
	defer os.RemoveAll(data)
	plane, err := actionplane.Open(ctx, actionplane.Options{Data: data, ConfigText: "version: 1"})
	check(err)
	defer plane.Close()

	task, err := plane.NewTask(bot, actionplane.TaskSpec{Purpose: "Refund A-1", For: "ann"})
	check(err)
	_, err = plane.Post(bot, task.ID, actionplane.Draft{Kind: actionplane.KindText, Text: "May I see the receipt?"})
	check(err)
	_, err = plane.Post(ann, task.ID, actionplane.Draft{Kind: actionplane.KindArtifact, Artifact: &actionplane.Attachment{Name: "receipt.txt", Data: []byte("paid 60")}})
	check(err)

	input, err := plane.Events(ctx, bot, actionplane.EventQuery{TaskID: task.ID, Input: true})
	check(err)
	receipt, err := plane.Artifact(bot, task.ID, input.Events[0].ID)
	check(err)
	fmt.Printf("%s sent %q\n", input.Events[0].By, receipt)
	_, err = plane.CancelTask(ann, task.ID, actionplane.Ending{})
	fmt.Println("she cannot end the task:", errors.Is(err, actionplane.ErrForbidden))
	_, err = plane.CancelTask(bot, task.ID, actionplane.Ending{})
	check(err)

	for event, err := range plane.Follow(ctx, ann, actionplane.EventQuery{TaskID: task.ID}) {
		check(err)
		if event.State != nil {
			fmt.Println(event.Seq, event.Kind, event.State.Change)
		} else {
			fmt.Println(event.Seq, event.Kind, "from", event.By)
		}
	}
	// Output:
	// ann sent "paid 60"
	// she cannot end the task: true
	// 1 state started
	// 2 text from bot
	// 3 state labelled
	// 4 artifact from ann
	// 5 state cancel_received
	// 6 state stopped
}
