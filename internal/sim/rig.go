// Package sim runs the real engine on one goroutine, over the embedded ports
// and a fake clock. With a seed, a run repeats exactly.
package sim

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/stormless/stormless/internal/deploy"
	"github.com/stormless/stormless/internal/embedded"
	"github.com/stormless/stormless/internal/engine"
	"github.com/stormless/stormless/internal/ops"
	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/internal/port"
)

// Rig is a topology that moves only when told to.
type Rig struct {
	*ops.Operator
	Clock *embedded.FakeClock
	Cloud *embedded.Cloud

	options engine.Options
	engine  *engine.Engine
	// nextRound is when the janitor runs next.
	nextRound time.Time
}

// New builds a plan and readies it. The seed defaults to 1, and logs to nowhere.
func New(p *plan.Plan, options engine.Options) (*Rig, error) {
	options.Seed = max(options.Seed, 1)
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	r := &Rig{Clock: new(embedded.FakeClock), options: options}
	r.Cloud = embedded.New(r.Clock)
	r.nextRound = r.Clock.Now()
	return r, r.Deploy(p)
}

// Deploy replaces the program and keeps the data.
func (r *Rig) Deploy(p *plan.Plan) error {
	if err := p.Build(); err != nil {
		return err
	}
	r.Operator = ops.New(r.newEngine(p), r.Cloud.Ports())
	r.engine = r.newEngine(p)
	return nil
}

// newEngine starts a process, with randomness of its own.
func (r *Rig) newEngine(p *plan.Plan) *engine.Engine {
	r.options.Seed += 1 << 32
	return engine.New(p, r.options)
}

// Close closes what handlers opened.
func (r *Rig) Close() error { return r.engine.Close() }

// Step runs the janitor if it is due, and then one invocation if any task is
// ready. It reports whether there was one.
func (r *Rig) Step(ctx context.Context) (bool, error) {
	if now := r.Clock.Now(); !now.Before(r.nextRound) {
		r.nextRound = now.Truncate(ops.JanitorPeriod).Add(ops.JanitorPeriod)
		if err := r.Round(ctx); err != nil {
			return false, err
		}
	}
	ready := r.Cloud.Ready()
	if len(ready) == 0 {
		return false, nil
	}
	deliveries := r.Cloud.Receive(ready[0], port.MaxBatch, deploy.TaskTimeout+deploy.VisibilityMargin)
	unfinished, err := r.engine.Handle(ctx, r.Cloud.Ports(), deliveries)
	return true, errors.Join(err, r.Cloud.FinishExcept(deliveries, unfinished))
}

// Run steps until nothing is ready, leaving the clock as it is.
func (r *Rig) Run(ctx context.Context) error {
	for {
		if stepped, err := r.Step(ctx); !stepped || err != nil {
			return err
		}
	}
}

// next returns when something can next happen.
func (r *Rig) next() time.Time {
	if next, ok := r.Cloud.Next(); ok && next.Before(r.nextRound) {
		return next
	}
	return r.nextRound
}

// Advance moves the clock, running all that falls due on the way.
func (r *Rig) Advance(ctx context.Context, d time.Duration) error {
	end := r.Clock.Now().Add(d)
	for {
		if err := r.Run(ctx); err != nil || !r.Clock.Now().Before(end) {
			return err
		}
		if next := r.next(); next.Before(end) {
			r.Clock.Set(next)
		} else {
			r.Clock.Set(end)
		}
	}
}

// maxDrain is how far Drain moves the clock before it gives up.
const maxDrain = 6 * time.Hour

// Drain runs until all input is processed, moving the clock only past waits
// such as back-off and linger, or returns why it never will be.
func (r *Rig) Drain(ctx context.Context) error {
	for end := r.Clock.Now().Add(maxDrain); r.Clock.Now().Before(end); r.Clock.Set(r.next()) {
		if err := r.Run(ctx); err != nil {
			return err
		}
		quiet, tasks, err := r.Quiet(ctx)
		if err == nil {
			err = ops.Stuck(tasks)
		}
		if err != nil || quiet && r.Cloud.Queued() == 0 {
			return err
		}
	}
	return errors.New("the topology did not fall quiet in " + maxDrain.String())
}
