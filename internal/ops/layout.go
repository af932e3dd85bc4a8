package ops

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stormless/stormless/internal/format"
	"github.com/stormless/stormless/internal/head"
	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/internal/port"
	"github.com/stormless/stormless/internal/state"
	"github.com/stormless/stormless/pkg/tuple"
)

var layoutFormat = format.Format{Name: "layout", Kind: 'Y', Version: 1}

// layout is all in a program that stored data depends on. The table keeps
// that of the program that last took effect, and so does a backup.
type layout struct {
	Topology   string                     `cbor:"1,keyasint"`
	Components map[string]componentLayout `cbor:"2,keyasint"`
	// Batches describes the wiring that each root's shares are reckoned by.
	Batches map[string]string `cbor:"3,keyasint,omitempty"`
}

type componentLayout struct {
	Spout bool `cbor:"1,keyasint,omitempty"`
	// Fed means that its queue can hold input from outside.
	Fed     bool                   `cbor:"2,keyasint,omitempty"`
	Inputs  map[string]inputLayout `cbor:"3,keyasint,omitempty"`
	Spaces  map[string]spaceLayout `cbor:"4,keyasint,omitempty"`
	Outlets []string               `cbor:"5,keyasint,omitempty"`
}

type inputLayout struct {
	Schema tuple.Schema    `cbor:"1,keyasint,omitempty"`
	Keys   tuple.KeySchema `cbor:"2,keyasint,omitempty"`
}

// spaceLayout is a table, or an alarm's timers.
type spaceLayout struct {
	Scope  plan.Scope   `cbor:"1,keyasint,omitempty"`
	Suffix int          `cbor:"2,keyasint,omitempty"`
	Schema state.Schema `cbor:"3,keyasint,omitempty"`
	// Chore marks timers that mean nothing without their alarm, such as ticks and expiries.
	Chore     bool `cbor:"4,keyasint,omitempty"`
	Transient bool `cbor:"5,keyasint,omitempty"`
}

func layoutOf(p *plan.Plan) layout {
	l := layout{Topology: p.Name, Components: map[string]componentLayout{}, Batches: map[string]string{}}
	for _, c := range p.Components {
		described := componentLayout{Spout: c.Spout != nil, Inputs: map[string]inputLayout{}, Spaces: spacesOf(c)}
		for _, in := range c.Inputs {
			described.Inputs[in.Name] = inputLayout{in.Schema, in.Keys}
			described.Fed = described.Fed || in.From == nil && in.Senders == nil && !slices.Contains(slices.Concat(p.Begins, p.Ends), in) && (c.Spout == nil || c.Spout.Failed != in)
		}
		for _, outlet := range c.Outlets {
			described.Outlets = append(described.Outlets, outlet.Name)
		}
		l.Components[c.Name] = described
	}
	for _, root := range p.Roots {
		l.Batches[root.Name] = wiringOf(root)
	}
	return l
}

func spacesOf(c *plan.Component) map[string]spaceLayout {
	spaces := map[string]spaceLayout{}
	for _, t := range c.Tables {
		spaces[t.Name] = spaceLayout{Scope: t.Scope, Suffix: t.Suffix, Schema: t.Schema, Transient: t.Transient || t.Scope == plan.PerBatch}
	}
	for _, a := range c.Alarms {
		spaces[head.Timers(a.Name).Table] = spaceLayout{Scope: a.Scope, Suffix: a.Suffix, Chore: a.Scope == plan.PerTask || a.Lazy && slices.ContainsFunc(c.Tables, func(t *plan.Table) bool { return t.Name == plan.UserName(a.Name) })}
	}
	return spaces
}

func wiringOf(root *plan.Root) string {
	var parts []string
	for _, c := range root.Reached() {
		if c.Finish != nil {
			task, solo := c.Solo(plan.Batch{}, plan.MaxTasks)
			parts = append(parts, fmt.Sprint(c.Name, " finishes ", uint64(root.Whole(c)), task, solo))
		}
		for _, to := range root.Edges(c) {
			parts = append(parts, c.Name+">"+to.Name)
		}
	}
	for _, to := range root.Edges(root.Spout) {
		parts = append(parts, ">"+to.Name)
	}
	slices.Sort(parts)
	return strings.Join(slices.Compact(parts), ",")
}

func (l layout) equal(other layout) bool {
	return bytes.Equal(layoutFormat.Marshal(l), layoutFormat.Marshal(other))
}

// storedLayout returns the table's layout, and a version of zero if it has none.
func (o *Operator) storedLayout(ctx context.Context) (l layout, version uint64, _ error) {
	items, err := o.Ports.Table.Get(ctx, head.LayoutKey())
	if err != nil || items[0].Version == 0 {
		return l, 0, err
	}
	if err := layoutFormat.Unmarshal(items[0].Data, &l); err != nil {
		return l, 0, err
	}
	if l.Topology != o.Plan.Name {
		return l, 0, refusal("the data is that of topology %q, not %q; to rename a topology, export its state and import it", l.Topology, o.Plan.Name)
	}
	return l, items[0].Version, nil
}

func (o *Operator) storeLayout(ctx context.Context, version uint64) error {
	return head.PutOwn(ctx, o.Ports.Table, port.Item{Key: head.LayoutKey(), Version: version + 1, Data: layoutFormat.Marshal(layoutOf(o.Plan))})
}

// Recognize returns an error if the data is another topology's.
func (o *Operator) Recognize(ctx context.Context) error {
	_, _, err := o.storedLayout(ctx)
	return err
}

// sameLayout keeps another version of the program from moving state by its own rules.
func (o *Operator) sameLayout(ctx context.Context) error {
	stored, version, err := o.storedLayout(ctx)
	if err == nil && version > 0 && !stored.equal(layoutOf(o.Plan)) {
		return refusal("this program's bolts, streams or state differ from the deployed ones; use that version and its settings, or deploy this one first")
	}
	return err
}

func isTimers(space string) bool { return strings.HasPrefix(space, head.Timers("").Table) }

// userName returns the name by which the user knows a space.
func userName(space string) string {
	return plan.UserName(strings.TrimPrefix(space, head.Timers("").Table))
}

// spaceName names a space in a message.
func spaceName(space string) string {
	if isTimers(space) {
		return fmt.Sprintf("timers of %q", userName(space))
	}
	return fmt.Sprintf("state %q", userName(space))
}
