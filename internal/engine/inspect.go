package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/stormless/stormless/internal/head"
	"github.com/stormless/stormless/internal/port"
	"github.com/stormless/stormless/internal/state"
)

// View shows a task's last commit to look, which must change nothing.
func (e *Engine) View(ctx context.Context, ports port.Ports, id port.Task, look func(*head.Head, *state.Store) error) error {
	return e.visit(ctx, ports, id, func(t *task) error { return look(t.head, &t.store) })
}

// Edit commits an operator's change to a task, between its steps. change may be
// called again, and returns false, having changed nothing, to skip the write.
// The last step's effects are kept, as they may not be done yet.
func (e *Engine) Edit(ctx context.Context, ports port.Ports, id port.Task, change func(*head.Head, *state.Store) (bool, error)) error {
	return e.visit(ctx, ports, id, func(t *task) error {
		// Loading a large state can outlast a step. Catching up is quick.
		if err := t.load(ctx, ports); err != nil {
			return err
		}
		if err := e.adoptControl(ctx, ports, t.head); err != nil {
			return err
		}
		if changed, err := change(t.head, &t.store); !changed || err != nil {
			return err
		}
		return t.save(ctx, ports, t.writer(e.fork()), nil, nil)
	})
}

// EditHead is Edit for a change that needs no state, and so loads none.
func (e *Engine) EditHead(ctx context.Context, ports port.Ports, id port.Task, change func(*head.Head) bool) error {
	for tries := 0; ; tries++ {
		h, err := head.Load(ctx, ports, id, nil)
		if err == nil && change(h) {
			err = h.Save(ctx, ports, head.Writer{Task: id, Step: h.Step + 1, Attempt: e.fork().Uint64()}, nil, nil)
		}
		if err == nil {
			return nil
		}
		// A busy task wins often, but a try is cheap.
		if !overtaken(err) || tries == 50*head.Rereads {
			return fmt.Errorf("task %s: %w", id, err)
		}
	}
}

func (t *task) load(ctx context.Context, ports port.Ports) error {
	if err := t.refresh(ctx, ports); err != nil {
		return err
	}
	return t.sync(ctx, ports.Blobs)
}

// visit runs use on the latest head and state, again if a step came between.
func (e *Engine) visit(ctx context.Context, ports port.Ports, id port.Task, use func(*task) error) error {
	for tries := 0; ; tries++ {
		t := e.cache.take(id)
		err := t.load(ctx, ports)
		if err == nil {
			err = use(t)
		}
		if err == nil {
			e.cache.put(t)
			return nil
		}
		if !overtaken(err) || tries == head.Rereads {
			return fmt.Errorf("task %s: %w", id, err)
		}
	}
}

// overtaken reports that another writer got ahead, or that a retried write met
// its own first attempt. Either way the stored head says what is left to do.
func overtaken(err error) bool {
	return errors.Is(err, port.ErrConflict) || errors.Is(err, port.ErrMissing)
}
