package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/stormless/stormless/internal/ops"
)

func (p *program) lifecycleCommands() []*cobra.Command {
	plain := func(use, short string, need need, do func(ops.Console, context.Context) error) *cobra.Command {
		cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
		return p.withConsole(cmd, need, func(ctx context.Context, c ops.Console, _ []string) error { return do(c, ctx) })
	}
	return []*cobra.Command{
		plain("pause", "Stop reading input, which stays queued", keeps, ops.Console.Pause),
		plain("resume", "Go on after a pause, a drain or a spout's halt", keeps, ops.Console.Resume),
		plain("drain", "Pause, and wait until nothing is in flight", moves, ops.Console.Drain),
	}
}
