package ops

import (
	"context"
	"slices"

	"github.com/stormless/stormless/internal/head"
)

func halted(t Task) bool { return t.Spout.Halted != "" }

// spreadHalt stops the other spouts once one has halted. A spout can stop its
// own tasks, but may not reach another's.
func (o *Operator) spreadHalt(ctx context.Context, tasks []Task) error {
	i := slices.IndexFunc(tasks, halted)
	if i < 0 {
		return nil
	}
	for _, t := range tasks {
		if halted(t) || !t.Of.Haltable() {
			continue
		}
		err := o.engine.EditHead(ctx, o.Ports, t.Task, func(h *head.Head) bool {
			if h.Step == 0 {
				h.Control = tasks[i].Control
			}
			h.Spout.Halted = "with " + tasks[i].String() + ": " + tasks[i].Spout.Halted
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}
