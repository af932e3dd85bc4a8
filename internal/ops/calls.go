package ops

import (
	"fmt"
	"strings"

	"github.com/stormless/stormless/internal/call"
	"github.com/stormless/stormless/internal/plan"
)

// Caller returns the way to call a function.
func (o *Operator) Caller(name string) (call.Caller, error) {
	f, err := FunctionOf(o.Plan, name)
	return call.Caller{Function: f, Intake: o.Intake()}, err
}

// FunctionOf returns a function, or an ErrUnknown that lists the functions.
func FunctionOf(p *plan.Plan, name string) (*plan.Function, error) {
	if f := p.Function(name); f != nil {
		return f, nil
	}
	var names []string
	for _, f := range p.Functions {
		names = append(names, f.Name)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%w function %q; this topology has none", ErrUnknown, name)
	}
	return nil, fmt.Errorf("%w function %q; this topology has: %s", ErrUnknown, name, strings.Join(names, ", "))
}
