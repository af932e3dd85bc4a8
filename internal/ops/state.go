package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stormless/stormless/internal/head"
	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/internal/port"
	"github.com/stormless/stormless/internal/state"
	"github.com/stormless/stormless/pkg/tuple"
)

// ErrUnknown reports a name that the topology does not have.
var ErrUnknown = errors.New("unknown")

// Row is one key of some state.
type Row struct {
	Task int
	// Key is text, and Value is JSON.
	Key   string
	Value []byte
}

// Table returns the state of a name, or an ErrUnknown that lists the names.
func (o *Operator) Table(name string) (*plan.Table, error) {
	if t := o.Plan.Table(name); t != nil {
		return t, nil
	}
	var names []string
	for _, t := range o.Plan.Tables() {
		names = append(names, t.Name)
	}
	return nil, fmt.Errorf("%w state %q; this topology has: %s", ErrUnknown, name, strings.Join(names, ", "))
}

// Rows returns all of some state, sorted by key and then by task.
func (o *Operator) Rows(ctx context.Context, t *plan.Table) ([]Row, error) {
	var rows []Row
	err := o.acrossRescale(ctx, func(control head.Control) error {
		rows = nil
		tasks := control.Tasks[t.Owner.Name]
		return o.spaces(ctx, t, numbered(t.Owner.Name, tasks), control, func(task int, space *state.Space) error {
			if cap(rows)-len(rows) < space.Len() {
				// Tasks hold about as many keys as each other.
				rows = slices.Grow(rows, space.Len()*min(tasks-task, 16)*9/8)
			}
			for key, value := range space.All() {
				if !holds(t, key, task, tasks) {
					continue
				}
				row, err := newRow(task, space.Schema, key, value)
				if err != nil {
					return err
				}
				rows = append(rows, row)
			}
			return nil
		})
	})
	slices.SortFunc(rows, func(a, b Row) int {
		if order := strings.Compare(a.Key, b.Key); order != 0 {
			return order
		}
		return a.Task - b.Task
	})
	return rows, err
}

// Lookup returns a key's rows: at most one of keyed state, and one for each task of other state.
func (o *Operator) Lookup(ctx context.Context, t *plan.Table, text string) ([]Row, error) {
	key, err := t.Schema.Keys.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%w key for state %q: %w", ErrUnknown, t.Name, err)
	}
	var rows []Row
	err = o.acrossRescale(ctx, func(control head.Control) error {
		rows = nil
		tasks := control.Tasks[t.Owner.Name]
		holders := slices.DeleteFunc(numbered(t.Owner.Name, tasks), func(task port.Task) bool { return !holds(t, key, task.Index, tasks) })
		return o.spaces(ctx, t, holders, control, func(task int, space *state.Space) error {
			value, found := space.Get(key)
			if !found {
				return nil
			}
			row, err := newRow(task, space.Schema, key, value)
			rows = append(rows, row)
			return err
		})
	})
	return rows, err
}

// holds tells a key's owner from a task that has a copy of it during a rescale.
func holds(t *plan.Table, key []byte, task, tasks int) bool {
	return t.Scope != plan.PerKey || task == tuple.Owner(tuple.Hash(key), tasks)
}

var errRescaled = errors.New("the bolt was rescaled meanwhile")

// acrossRescale calls read again if the task counts change under it.
func (o *Operator) acrossRescale(ctx context.Context, read func(head.Control) error) error {
	for {
		control, err := o.engine.Control(ctx, o.Ports.Table)
		if err == nil {
			err = read(control)
		}
		if !errors.Is(err, errRescaled) {
			return err
		}
	}
}

func newRow(task int, schema state.Schema, key, value []byte) (row Row, err error) {
	row.Task = task
	if row.Key, err = schema.Keys.Text(key); err == nil {
		row.Value, err = schema.Values.JSON(nil, value)
	}
	return row, err
}

// Spaces shows look some state on each task that has any.
func (o *Operator) Spaces(ctx context.Context, t *plan.Table, look func(task int, space *state.Space) error) error {
	control, err := o.engine.Control(ctx, o.Ports.Table)
	if err != nil {
		return err
	}
	return o.spaces(ctx, t, tasksOf(t.Owner, control), control, look)
}

func (o *Operator) spaces(ctx context.Context, t *plan.Table, tasks []port.Task, control head.Control, look func(int, *state.Space) error) error {
	for _, task := range tasks {
		err := o.view(ctx, task, func(h *head.Head, store *state.Store) error {
			if h.Control.Revision > control.Revision && h.Control.Tasks[task.Component] != control.Tasks[task.Component] {
				return errRescaled
			}
			if space := store.Find(state.Name{Table: t.Name}); space != nil {
				return look(task.Index, space)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *Operator) view(ctx context.Context, task port.Task, look func(*head.Head, *state.Store) error) error {
	o.viewing.Lock()
	defer o.viewing.Unlock()
	return o.engine.View(ctx, o.Ports, task, look)
}
