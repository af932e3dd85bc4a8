package ops

import (
	"fmt"
	"strings"

	"github.com/stormless/stormless/internal/call"
)

// Caller returns the way to call a function, or an ErrUnknown that lists the functions.
func (o *Operator) Caller(name string) (call.Caller, error) {
	if f := o.Plan.Function(name); f != nil {
		return call.Caller{Function: f, Intake: o.Intake()}, nil
	}
	var names []string
	for _, f := range o.Plan.Functions {
		names = append(names, f.Name)
	}
	if len(names) == 0 {
		return call.Caller{}, fmt.Errorf("%w function %q; this topology has none", ErrUnknown, name)
	}
	return call.Caller{}, fmt.Errorf("%w function %q; this topology has: %s", ErrUnknown, name, strings.Join(names, ", "))
}
