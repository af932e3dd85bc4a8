// Package plan is a topology as data, with its types erased. The public
// packages build a [Plan]; the engine runs it, giving each handler a [Frame].
//
// DRPC, transactions, windows, sources and sinks are all made of the parts
// here: inputs, tables, alarms, outlets, resources and batch roots.
package plan

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
)

// Plan is one topology.
type Plan struct {
	Name       string
	Components []*Component
	Roots      []*Root
	// Functions are the roots that can be called from outside.
	Functions []*Function
	// Sources are the spouts that take input from outside, in the order declared.
	Sources []*Source
	// Begins are inputs that are sent one empty tuple on every task when a run starts.
	Begins []*Input
	// Ends are inputs that are sent one empty tuple on every task when a
	// bounded run has processed all its input.
	Ends []*Input
	// StartPaused is the first value of the topology's pause switch.
	StartPaused bool
	Changes     Changes
	// Settings are the environment variables that every function is given.
	Settings []string

	// Undeployable are the mistakes that matter only to a deploy.
	Undeployable []error

	late     []func()
	shared   []any
	mistakes []error
	once     sync.Once
	built    bool
}

// EnvDebug, if set in the environment, logs each emit.
const EnvDebug = "STORMLESS_DEBUG"

// Names become parts of queue names, item keys and URLs.
var (
	componentName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,31}$`)
	partName      = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)
)

// New starts a plan.
func New(name string) *Plan {
	p := &Plan{Name: name}
	if !componentName.MatchString(name) {
		p.Mistake(Here(), "topology %q: a name is at most 32 of a-z, 0-9 and '-', starting with a letter", name)
	}
	return p
}

// CheckName records a mistake unless a user's name for a stream, state or the
// like is well formed. Names made here hold a character that theirs cannot.
func (p *Plan) CheckName(kind, name string) {
	if !partName.MatchString(name) {
		p.Mistake(Here(), "%s %q: a name is at most 64 letters, digits, '_' and '-', starting with a letter", kind, name)
	}
}

// Mistake records a wiring mistake, for Build to report.
func (p *Plan) Mistake(at Site, format string, args ...any) {
	p.mistakes = append(p.mistakes, fmt.Errorf("%s: %w", at, fmt.Errorf(format, args...)))
}

// Later runs wire during Build, once the user has declared everything.
func (p *Plan) Later(wire func()) { p.late = append(p.late, wire) }

// Shared returns the plan's one value of type T, which the first call makes.
func Shared[T any](p *Plan, create func() T) T {
	for _, v := range p.shared {
		if found, ok := v.(T); ok {
			return found
		}
	}
	v := create()
	p.shared = append(p.shared, v)
	return v
}

// Build completes the plan and reports every mistake in it. It may be called again.
func (p *Plan) Build() error {
	p.once.Do(func() {
		// Each may add more.
		for ; len(p.late) > 0; p.late = p.late[1:] {
			p.late[0]()
		}
		for _, c := range p.Components {
			c.check()
		}
		for _, root := range p.Roots {
			root.trace(p)
		}
		p.checkBatchInputs()
		if len(p.Components) == 0 {
			p.Mistake(Here(), "topology %q has no spouts or bolts", p.Name)
		}
		p.built = true
	})
	return errors.Join(p.mistakes...)
}

// Component returns the component of a name, or nil.
func (p *Plan) Component(name string) *Component {
	return find(p.Components, func(c *Component) bool { return c.Name == name })
}

// Root returns the batch root of a name, or nil.
func (p *Plan) Root(name string) *Root {
	return find(p.Roots, func(r *Root) bool { return r.Name == name })
}

// Tables returns the state that users declared, in order of component.
func (p *Plan) Tables() []*Table {
	var tables []*Table
	for _, c := range p.Components {
		for _, t := range c.Tables {
			if t.Public {
				tables = append(tables, t)
			}
		}
	}
	return tables
}

// Table returns the user's state of a name, or nil.
func (p *Plan) Table(name string) *Table {
	return find(p.Tables(), func(t *Table) bool { return t.Name == name })
}

func find[T any](all []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(all, match); i >= 0 {
		return all[i]
	}
	return nil
}
