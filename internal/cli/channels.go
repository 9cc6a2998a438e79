package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"actionplane/internal/channel"
	"actionplane/internal/display"
	"actionplane/internal/door/rest"
)

func (a *app) channelsCommand() *cobra.Command {
	c := a.remote("channels", "List channels and how their deliveries stand; exit 1 if one is failing", 0, 0, needTools, func(ctx context.Context, c *client, _ []string) error {
		list, err := get[rest.ChannelList](ctx, c, "/v1/channels", nil)
		if err != nil {
			return err
		}
		err = a.print(list, func() { a.showChannels(list.Channels) })
		return answer(err, !slices.ContainsFunc(list.Channels, func(s channel.Status) bool { return s.State != channel.Healthy }))
	})
	c.AddCommand(a.remote("test NAME", "Send a test by a channel; if it arrives, try what waits at once", 1, 1, needTools, func(ctx context.Context, c *client, args []string) error {
		test, err := post[rest.ChannelTest](ctx, c, route("/v1/channels/%s/test", args[0]), nil)
		if err != nil {
			return err
		}
		return answer(a.print(test, func() { a.say("%s: %s", args[0], cmp.Or(test.Failure, "delivered")) }), test.Delivered)
	}))
	return c
}

func (a *app) showChannels(channels []channel.Status) {
	if len(channels) == 0 {
		a.say("There are no channels. Add webhooks or slack under channels in the config.")
		return
	}
	rows := make([][]string, len(channels))
	for i, s := range channels {
		rows[i] = []string{
			s.Name, s.Kind, s.Target, cmp.Or(strings.Join(s.Tenants, ","), "(all)"), s.State,
			fmt.Sprint(s.Waiting), fmt.Sprint(s.Delivered), fmt.Sprint(s.Abandoned), display.Time(s.DeliveredAt),
		}
	}
	display.Table(a.out, "NAME KIND TO TENANTS STATE WAITING DELIVERED ABANDONED LAST", rows)
	for _, s := range channels {
		if s.State != channel.Healthy {
			a.say("%s: %s", s.Name, s.Failure)
		}
		if s.Full {
			a.say("%s: the queue is full; later events wait in the log", s.Name)
		}
	}
}
