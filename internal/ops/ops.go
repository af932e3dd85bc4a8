// Package ops is what is done to a topology from outside its steps: reading
// its state, telling when it is quiet, and the janitor's rounds. It works the
// same on a deployed stack and on the embedded runner.
package ops

import (
	"context"
	"sync"

	"github.com/stormless/stormless/internal/engine"
	"github.com/stormless/stormless/internal/head"
	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/internal/port"
	"github.com/stormless/stormless/internal/state"
)

// Operator acts on one topology. It is safe for concurrent use.
type Operator struct {
	Plan  *plan.Plan
	Ports port.Ports
	// engine should run no steps, so that reading does not take tasks from their cache.
	engine *engine.Engine
	// viewing has readers take turns with a cached task, where each would load its own.
	viewing *sync.Mutex
}

// New returns an operator that caches state in the given engine.
func New(e *engine.Engine, ports port.Ports) *Operator {
	return &Operator{Plan: e.Plan(), Ports: ports, engine: e, viewing: new(sync.Mutex)}
}

// With returns the same operator on other ports, such as metered ones.
func (o *Operator) With(ports port.Ports) *Operator {
	other := *o
	other.Ports = ports
	return &other
}

// Intake returns the way in for input.
func (o *Operator) Intake() plan.Intake { return o.engine.Intake(o.Ports) }

// Task is a task with its head.
type Task struct {
	port.Task
	Of *plan.Component
	*head.Head
}

// Tasks reads the head of every task, also of a retired one. They are not read at one instant.
func (o *Operator) Tasks(ctx context.Context) (head.Control, []Task, error) {
	control, err := o.engine.Control(ctx, o.Ports.Table)
	if err != nil {
		return control, nil, err
	}
	tasks, err := o.headsOf(ctx, control, o.Plan.Components...)
	return control, tasks, err
}

func (o *Operator) headsOf(ctx context.Context, control head.Control, components ...*plan.Component) ([]Task, error) {
	var ids []port.Task
	var tasks []Task
	for _, c := range components {
		for _, id := range everyTaskOf(c, control) {
			ids, tasks = append(ids, id), append(tasks, Task{Task: id, Of: c})
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	heads, err := head.LoadAll(ctx, o.Ports, ids)
	if err != nil {
		return nil, err
	}
	for i, h := range heads {
		tasks[i].Head = h
	}
	return tasks, nil
}

// everyTaskOf returns a component's live tasks and then its retired ones.
func everyTaskOf(c *plan.Component, control head.Control) []port.Task {
	return numbered(c.Name, control.Widest(c.Name))
}

func tasksOf(c *plan.Component, control head.Control) []port.Task {
	return numbered(c.Name, control.Tasks[c.Name])
}

func numbered(component string, count int) []port.Task {
	tasks := make([]port.Task, count)
	for i := range tasks {
		tasks[i] = port.Task{Component: component, Index: i}
	}
	return tasks
}

// Parked is how many dead letters the task holds.
func (t Task) Parked() int { return t.len(state.Name{Table: head.Letters}) }

// len counts the keys of one of the task's spaces.
func (t Task) len(name state.Name) int {
	for _, space := range t.State.Spaces {
		if space.Name == name {
			return space.Len
		}
	}
	return 0
}
