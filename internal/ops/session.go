package ops

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/stormless/stormless/internal/meter"
	"github.com/stormless/stormless/internal/plan"
)

// Session is a program's hold on a running topology, embedded or deployed.
type Session struct {
	*Operator
	// Watch is how to wait on it.
	Watch Watch
	// Meter, if set, is billed for input, but not for looking.
	Meter *meter.Meter
	// Oldest, if set, gives the age of the oldest message in a component's queue.
	Oldest func(ctx context.Context, component string) (time.Duration, error)
}

// Source returns the source of a name, or with no name the first.
func (o *Operator) Source(name string) (*plan.Source, error) { return SourceOf(o.Plan, name) }

// SourceOf is Source for a plan that runs elsewhere.
func SourceOf(p *plan.Plan, name string) (*plan.Source, error) {
	var names []string
	for _, source := range p.Sources {
		if source.Spout.Name == name || name == "" {
			return source, nil
		}
		names = append(names, source.Spout.Name)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%w source: this topology has none that takes text", ErrUnknown)
	}
	return nil, fmt.Errorf("%w source %q; this topology has: %s", ErrUnknown, name, strings.Join(names, ", "))
}

// Send hands input to a source, and returns once it is queued.
func (s *Session) Send(ctx context.Context, name string, feed plan.Feed) (plan.Sent, error) {
	source, err := s.Source(name)
	if err != nil {
		return plan.Sent{}, err
	}
	return source.Send(ctx, s.Metered().Intake(), feed)
}

// Metered returns the operator by which input comes in.
func (s *Session) Metered() *Operator {
	if s.Meter == nil {
		return s.Operator
	}
	return s.With(s.Meter.Wrap(s.Ports))
}
