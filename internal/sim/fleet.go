package sim

import (
	"errors"
	"slices"

	"github.com/stormless/stormless/internal/engine"
	"github.com/stormless/stormless/internal/fault"
	"github.com/stormless/stormless/internal/plan"
)

// warm is how many idle processes a program keeps.
const warm = 3

// fleet is the processes of one program. Each runs one invocation at a time.
type fleet struct {
	plan *plan.Plan
	// idle has the last one used at its end.
	idle []*engine.Engine
}

// fleetFor picks among the deployed programs that have a function.
func (r *Rig) fleetFor(function string) *fleet {
	f := r.fleets[r.Faults.IntN(len(r.fleets))]
	if f.plan.Component(function) == nil {
		return r.fleets[len(r.fleets)-1]
	}
	return f
}

// acquire returns a process that is running nothing else.
func (r *Rig) acquire(f *fleet, function string) *engine.Engine {
	if len(f.idle) == 0 || r.Faults.Strikes(fault.ColdStart, function) {
		return r.newEngine(f.plan)
	}
	i := len(f.idle) - 1
	if i > 0 && r.Faults.Strikes(fault.StaleCache, function) {
		i = r.Faults.IntN(i)
	}
	e := f.idle[i]
	f.idle = slices.Delete(f.idle, i, i+1)
	return e
}

// release keeps a process warm, unless it has died or its program was replaced.
func (r *Rig) release(f *fleet, e *engine.Engine, dead bool) error {
	if dead || !slices.Contains(r.fleets, f) {
		return e.Close()
	}
	if f.idle = append(f.idle, e); len(f.idle) <= warm {
		return nil
	}
	e, f.idle = f.idle[0], f.idle[1:]
	return e.Close()
}

// newEngine starts a process, with randomness of its own.
func (r *Rig) newEngine(p *plan.Plan) *engine.Engine {
	r.options.Seed += 1 << 32
	return engine.New(p, r.options)
}

// retire ends every idle process.
func (r *Rig) retire() (err error) {
	for _, f := range r.fleets {
		for _, e := range f.idle {
			err = errors.Join(err, e.Close())
		}
	}
	r.fleets = nil
	return err
}
