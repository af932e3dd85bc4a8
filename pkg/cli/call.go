package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/stormless/stormless/internal/call"
	"github.com/stormless/stormless/internal/gateway"
	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/pkg/drpc"
)

func (p *program) callCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call FUNCTION [ARGUMENT]",
		Short: "Call a DRPC function and print its reply",
		Long:  "Call a DRPC function and print its reply. Put -- before an argument that starts with a dash.",
		Args:  cobra.RangeArgs(1, 2),
	}
	fromStdin := cmd.Flags().Bool("stdin", false, "read the argument from standard input")
	return p.withTarget(cmd, runs, func(ctx context.Context, t *target, args []string) error {
		caller, err := t.Caller(args[0])
		if err != nil {
			return err
		}
		argument, err := p.argument(args[1:], *fromStdin)
		if err != nil {
			return err
		}
		var reply []byte
		switch {
		case t.runner != nil:
			reply, err = gateway.New(t.Session, p.logger()).Call(ctx, args[0], argument)
		case t.stack.URL == "":
			err = fmt.Errorf("stack %q has no gateway: deploy this program to it", t.flags.stack)
		default:
			reply, err = drpc.Call[[]byte](ctx, drpc.NewClient(t.stack.URL, t.aws), args[0], argument)
		}
		if errors.Is(err, context.Canceled) {
			return errors.New("interrupted")
		}
		if err != nil {
			return err
		}
		if _, err = p.stdout.Write(reply); err == nil && caller.Function.ContentType != call.BinaryType {
			_, err = fmt.Fprintln(p.stdout)
		}
		return err
	})
}

func (p *program) argument(given []string, fromStdin bool) ([]byte, error) {
	switch {
	case len(given) > 0 && fromStdin:
		return nil, usageError("give an argument or --stdin, not both")
	case len(given) > 0:
		return []byte(given[0]), nil
	case !fromStdin:
		return nil, nil
	}
	argument, err := io.ReadAll(io.LimitReader(p.stdin, plan.MaxPayload+1))
	if len(argument) > plan.MaxPayload {
		return nil, fmt.Errorf("the argument is past the limit of %d bytes", plan.MaxPayload)
	}
	return argument, err
}
