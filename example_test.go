package actionplane_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"actionplane"
)

const config = `
version: 1
policy:
  rules:
    - {id: small, match: shop.refund, when: args.cents <= 5000, decision: allow, waive: [irreversible]}
    - {id: large, match: shop.refund, when: args.cents > 5000, decision: ask}
`

type Refund struct {
	Order string `json:"order"`
	Cents int64  `json:"cents"`
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	data, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(data)

	plane, err := actionplane.Open(ctx, actionplane.Options{ConfigText: config, Data: data})
	check(err)
	defer plane.Close()
	check(plane.Register(actionplane.Func("shop.refund", "Refund an order.", actionplane.Irreversible,
		func(_ context.Context, r Refund) (json.RawMessage, error) {
			fmt.Println("paying", r.Cents)
			return json.RawMessage(`{"paid":true}`), nil
		})))

	bot := actionplane.Agent("support-bot")
	request := actionplane.Request{By: bot, Capability: "shop.refund", Arguments: Refund{"A-7", 9900}, Key: "claim-12"}
	refund, err := plane.Submit(ctx, request)
	check(err)
	fmt.Println(refund.State)

	_, err = plane.Approve(ctx, actionplane.Approver("finance"), refund.ApprovalID, actionplane.Verdict{Reason: "parcel was lost"})
	check(err)
	refund, err = plane.Wait(ctx, bot, refund.ID)
	check(err)
	fmt.Println(refund.State, refund.Result.Data)

	refund, err = plane.Submit(ctx, request)
	check(err)
	fmt.Println(refund.State, "replayed:", refund.Replayed)
	// Output:
	// WAITING_APPROVAL
	// paying 9900
	// SUCCEEDED {"paid":true}
	// SUCCEEDED replayed: true
}
