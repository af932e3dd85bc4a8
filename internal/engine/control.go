package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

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

// ChangeControl stores an operator's change to the control item, unless change
// fails. change may be called again.
func (e *Engine) ChangeControl(ctx context.Context, table port.Table, change func(*head.Control) error) (head.Control, error) {
	control, err := e.Control(ctx, table)
	if err != nil {
		return control, err
	}
	var refusal error
	control, err = head.UpdateControl(ctx, table, func(control *head.Control) bool {
		refusal = change(control)
		return refusal == nil
	})
	e.mu.Lock()
	defer e.mu.Unlock()
	e.controlRead = time.Time{}
	return control, cmp.Or(err, refusal)
}

// ErrPaused is the answer to a call while the topology is paused.
var ErrPaused = errors.New("the topology is paused")

// routing returns the task counts for a submission. Input for a spout waits in
// its queue. Input for a bolt waits here, as an operation may change its tasks.
func (e *Engine) routing(ctx context.Context, ports port.Ports, s plan.Submission) (head.Control, error) {
	control, err := e.recentControl(ctx, ports.Table, ports.Clock.Now())
	if err != nil || s.Input.To.Spout != nil || !s.All && !control.Holding() {
		return control, err
	}
	for {
		switch control, err = e.Control(ctx, ports.Table); {
		case err == nil && control.Paused && s.Batch.Root != "":
			return control, ErrPaused
		case err != nil || control.Operation == nil:
			return control, err
		}
		if _, err := ports.Table.Await(ctx, head.ControlKey(), control.Revision); err != nil {
			return control, err
		}
	}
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
