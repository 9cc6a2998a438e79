package cli

import (
	"context"

	"github.com/spf13/cobra"

	"actionplane/internal/demo"
)

func (a *app) demoCommand() *cobra.Command {
	options := demo.Options{In: a.in, Out: a.out}
	c := command("demo", "See the whole story on a built-in sample system", 0, 0, func(ctx context.Context, _ []string) error {
		if options.Data = a.data; a.json {
			options.Out = a.err
		}
		summary, err := demo.Run(ctx, options)
		if err != nil {
			return err
		}
		return a.print(summary, func() {})
	})
	c.Flags().BoolVarP(&options.Yes, "yes", "y", false, "approve without asking, for scripts")
	return c
}
