package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/stormless/stormless/internal/head"
	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/internal/port"
)

// Control returns the control item, first adding the components that it lacks.
// The task count in the code is only ever a first value.
func (e *Engine) Control(ctx context.Context, table port.Table) (head.Control, error) {
	return head.UpdateControl(ctx, table, func(control *head.Control) bool {
		changed := e.lacks(control)
		if control.Deployment == "" {
			control.Deployment, control.Paused = fmt.Sprintf("%016x", e.fork().Uint64()), e.plan.StartPaused
		}
		for _, c := range e.plan.Components {
			if control.Tasks[c.Name] == 0 {
				control.Tasks[c.Name] = c.Tasks
			}
		}
		return changed
	})
}

func (e *Engine) lacks(control *head.Control) bool {
	return slices.ContainsFunc(e.plan.Components, func(c *plan.Component) bool { return control.Tasks[c.Name] == 0 })
}

// adoptControl gives a head its copy of the control item, on its first step
// and after a deploy that adds a component.
func (e *Engine) adoptControl(ctx context.Context, ports port.Ports, h *head.Head) (err error) {
	if e.lacks(&h.Control) {
		h.Control, err = e.Control(ctx, ports.Table)
	}
	return err
}
