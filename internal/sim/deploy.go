package sim

import (
	"errors"

	"github.com/stormless/stormless/internal/engine"
	"github.com/stormless/stormless/internal/fault"
	"github.com/stormless/stormless/internal/ops"
	"github.com/stormless/stormless/internal/plan"
)

// program is a plan that serves, and its processes.
type program struct {
	plan *plan.Plan
	*fault.Fleet
}

// Deploy replaces the program and keeps the data.
func (r *Rig) Deploy(p *plan.Plan) error {
	if err := p.Build(); err != nil {
		return err
	}
	return errors.Join(r.retire(), r.Overlap(p))
}

// Overlap begins a deploy: until Deploy, an invocation may run the old program or the new.
func (r *Rig) Overlap(p *plan.Plan) error {
	if err := p.Build(); err != nil {
		return err
	}
	start := func() *engine.Engine {
		// Each process has randomness of its own.
		r.options.Seed += 1 << 32
		return engine.New(p, r.options)
	}
	r.Operator = ops.New(start(), r.Cloud.Ports())
	r.programs, r.functions = append(r.programs, program{p, r.Faults.Fleet(start)}), nil
	return nil
}

// programFor picks among the programs that have a function.
func (r *Rig) programFor(function string) program {
	if p := r.programs[r.Faults.IntN(len(r.programs))]; p.plan.Component(function) != nil {
		return p
	}
	return r.programs[len(r.programs)-1]
}

func (r *Rig) retire() (err error) {
	for _, p := range r.programs {
		err = errors.Join(err, p.Close())
	}
	r.programs = nil
	return err
}
