package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stormless/stormless/internal/ops"
	"github.com/stormless/stormless/internal/plan"
)

func (p *program) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [FILE|DIR|-]...",
		Short: "Feed the first source, wait until all is processed, and print the result",
	}
	asJSON, encoding := jsonFlag(cmd), encodingFlag(cmd)
	return p.withTarget(cmd, runs, func(ctx context.Context, t *target, paths []string) error {
		if len(paths) == 0 && len(p.plan.Sources) > 0 && piped(p.stdin) {
			paths = []string{"-"}
		}
		progress, err := p.newProgress(ctx, t)
		if err != nil {
			return err
		}
		var sent plan.Sent
		if len(paths) > 0 {
			feed := plan.Feed{Paths: paths, Stdin: p.stdin, Encoding: *encoding, Except: t.flags.data}
			if t.runner != nil {
				feed.InPlace, feed.Pace = true, t.Pace
			}
			if sent, err = t.Send(ctx, "", feed); ctx.Err() != nil {
				return t.interrupted()
			} else if err != nil {
				return err
			}
		}
		err = t.Complete(ctx, sent.Receipts, progress.watch(t.Watch, sent.Bytes))
		progress.clear()
		if err == nil && sent.Finish != nil {
			err = sent.Finish(ctx)
		}
		switch {
		case ctx.Err() != nil:
			return t.interrupted()
		case err != nil && !errors.Is(err, ops.ErrHalted):
			return err
		}
		return errors.Join(err, p.printTables(ctx, t, p.results(), *asJSON), p.reportLetters(ctx, t))
	})
}

func (t *target) interrupted() error {
	switch {
	case t.runner == nil:
		return errors.New("interrupted; the stack goes on with what it was sent")
	case t.flags.data != "":
		return errors.New("interrupted; the same command resumes")
	}
	return errors.New("interrupted")
}

// results returns the state marked as the result or, if none is, all keyed state.
func (p *program) results() []*plan.Table {
	tables := p.plan.Tables()
	marked := slices.ContainsFunc(tables, func(t *plan.Table) bool { return t.Result })
	return slices.DeleteFunc(tables, func(t *plan.Table) bool { return !t.Result && (marked || t.Scope != plan.PerKey) })
}

// shownLetters is how many dead letters a run prints.
const shownLetters = 10

// reportLetters fails a run that leaves dead letters, and shows the first.
func (p *program) reportLetters(ctx context.Context, t *target) error {
	letters, err := t.Letters(ctx)
	if err != nil || len(letters) == 0 {
		return err
	}
	for _, letter := range letters[:min(len(letters), shownLetters)] {
		fmt.Fprintf(p.stderr, "parked at %s: %s\n%s", letter.Task, oneLine.Replace(letter.Cause), letter.Stack)
	}
	remedy := "see 'dead-letters list'"
	if t.runner != nil && t.flags.data == "" {
		remedy = "run with --data to keep them for 'dead-letters'"
	}
	return fmt.Errorf("%d parked, and left out of the result; %s", len(letters), remedy)
}

func (p *program) sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send SOURCE [FILE|DIR|-]...",
		Short: "Hand input to a source, and return once it is durable",
		Args:  cobra.MinimumNArgs(1),
	}
	encoding := encodingFlag(cmd)
	return p.withTarget(cmd, keeps, func(ctx context.Context, t *target, args []string) error {
		feed := plan.Feed{Paths: args[1:], Stdin: p.stdin, Encoding: *encoding, Except: t.flags.data}
		if len(feed.Paths) == 0 {
			feed.Paths = []string{"-"}
		}
		_, err := t.Send(ctx, args[0], feed)
		return err
	})
}

func encodingFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("encoding", "", "the `name` of the text's encoding, such as latin1, if it is not UTF-8 and has no byte order mark")
}
