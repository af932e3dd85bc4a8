package sim_test

import (
	"context"
	"errors"
	"time"

	"github.com/stormless/stormless/internal/graph/placement"
	"github.com/stormless/stormless/internal/platform/port"
	"github.com/stormless/stormless/internal/storage/checkpoint"
	"github.com/stormless/stormless/internal/testing/fault"
)

// replayBacklog has a task take inputs that were sent so far apart that it forgets the dedup
// ids of the earlier ones. Some of them then come again, while the task moves.
func (f *flows) replayBacklog() {
	f.Faults.Seed(0, 0)
	f.must(f.Simulator.Run(f.Context()))
	for range 4 {
		s := f.submission(0)
		s.Hash = 0
		f.send(0, s)
		f.Clock.Advance(2 * s.Remember)
	}
	f.Faults.Plant(fault.Redelivery, fault.Point{Function: f.nodes[0].name})
	f.Faults.Plant(fault.Delay, fault.Point{Function: f.nodes[0].name})
	f.must(f.Simulator.Run(f.Context()))
	f.Faults.Seed(f.seed, f.faults)
	f.must(f.StartMove(f.Context(), f.RandomPlacement))
}

// dieBehindALateNotice takes a spout off the shared worker, which then dies in a step whose batch starts with a message to forward.
func (f *flows) dieBehindALateNotice() {
	p := f.Rules().Quiet().With(f.nodes[0].name, 0)
	f.Faults.Seed(0, 0)
	f.must(f.Move(f.Context(), p))
	f.must(f.Simulator.Run(f.Context()))
	f.Faults.Seed(f.seed, f.faults)
	f.lateNotices = true
	f.Faults.Plant(fault.CrashAfter, fault.Point{Function: p.Host, Call: fault.PutItem, Skip: f.IntN(2)})
	f.send(0, f.submission(0))
}

// runAheadOfADonor spreads all tasks, but keeps the shared worker from letting go of them. The
// workers that gained them take an input meanwhile, and checkDone reads their state as its tree ends.
func (f *flows) runAheadOfADonor() {
	ctx := f.Context()
	f.Faults.Seed(0, 0)
	f.must(f.Advance(ctx, time.Second))
	mover := f.Mover()
	mover.Ports.Table = donorUnreachable{mover.Ports.Table}
	_, err := mover.Start(ctx, "the simulation chose so", func(c *checkpoint.Control) placement.Placement {
		p := c.Placement
		for _, op := range f.Rules().Order {
			p = p.With(op.Name, 0)
		}
		return p
	})
	f.must(err)
	if _, err := mover.Advance(ctx); !errors.Is(err, errUnreachable) {
		f.must(err)
	}
	f.send(0, f.submission(0))
	f.must(f.Simulator.Run(ctx))
	f.Faults.Seed(f.seed, f.faults)
}

var errUnreachable = errors.New("the shared worker's checkpoint cannot be reached")

// donorUnreachable is a table that refuses the shared worker's checkpoint in the last phase of a move.
type donorUnreachable struct{ port.Table }

func (t donorUnreachable) Put(ctx context.Context, item port.Item) error {
	control, err := checkpoint.UpdateControl(ctx, t.Table, func(*checkpoint.Control) bool { return false })
	if err != nil {
		return err
	}
	if item.Key == checkpoint.Key(placement.Shared) && control.Move != nil && control.Move.Phase == checkpoint.Copied {
		return errUnreachable
	}
	return t.Table.Put(ctx, item)
}
