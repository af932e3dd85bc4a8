package plan

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/stormless/stormless/internal/plain"
	"github.com/stormless/stormless/internal/state"
	"github.com/stormless/stormless/pkg/tuple"
)

// Scope says whom a table's keys belong to.
type Scope int

// The scopes.
const (
	// PerTask stays with its task.
	PerTask Scope = iota
	// PerKey moves with its key when the bolt is rescaled.
	PerKey
	// PerBatch is dropped when its batch ends.
	PerBatch
)

// Table is one piece of managed state.
type Table struct {
	// Name is unique within Owner; a Public one, within the topology.
	Name  string
	Owner *Component
	Site  Site
	Scope Scope
	// Suffix is how many bytes follow the grouping's key in a PerKey table's keys.
	Suffix int
	Schema state.Schema
	// Public state can be read by name. Result state is what a run prints.
	Public, Result bool
	// Transient state of a task only saves it work, and need not outlive it.
	Transient bool
}

func (t *Table) check() {
	c := t.Owner
	if t.Scope == PerBatch && c.Finish == nil {
		c.MistakeAt(t.Site, "state %q lasts for a batch, but the bolt has no OnFinish", t.Name)
	}
	if t.Scope != PerKey || !t.Public {
		return
	}
	if !slices.ContainsFunc(c.Inputs, func(in *Input) bool { return in.Keys == t.Schema.Keys }) && t.Schema.Keys != "" {
		c.MistakeAt(t.Site, "state %q is keyed, but no input is grouped by fields with a key of its type", t.Name)
	}
}

// Cells is a table together with its values' type.
type Cells[V any] struct {
	*Table
	versions versions[V]
	kind     plain.Kind
}

// Keep adds a table to a component.
func Keep[V any](owner *Component, t Table) *Cells[V] {
	t.Owner, t.Site = owner, Here()
	twin := find(owner.Tables, func(other *Table) bool { return other.Name == t.Name })
	if t.Public {
		owner.Plan.CheckName("state", t.Name)
		twin = owner.Plan.Table(t.Name)
		if t.Name == "export" || t.Name == "import" {
			owner.Mistake("state %q: the name is that of a state command", t.Name)
		}
	}
	codec, err := tuple.For[V]()
	switch {
	case twin != nil:
		owner.Mistake("state %q was already declared at %s", t.Name, twin.Site)
	case err != nil:
		owner.Mistake("state %q: %w", t.Name, err)
	default:
		t.Schema.Values = codec.Schema()
	}
	owner.Tables = append(owner.Tables, &t)
	return &Cells[V]{Table: &t, versions: versions[V]{codec: codec}, kind: plain.KindOf[V]()}
}

// Opened is a table as one step sees it.
type Opened struct {
	Table *Table
	Space *state.Space
	// evolved is the *tuple.Codec that fits the space's schema, and current
	// says that it is this program's own.
	evolved any
	current bool
	scratch []byte
}

// fit returns the codec for the table as it is stored. Data that this program
// would misread holds the task, as a later deploy can mend that.
func (c *Cells[V]) fit(o *Opened) *tuple.Codec[V] {
	if o.current {
		return c.versions.codec
	}
	return c.evolve(o)
}

func (c *Cells[V]) evolve(o *Opened) *tuple.Codec[V] {
	if codec, ok := o.evolved.(*tuple.Codec[V]); ok {
		return codec
	}
	stored := o.Space.Schema
	if stored == (state.Schema{}) {
		stored = c.Schema
	}
	codec, err := c.versions.reading(stored.Values)
	if stored.Keys != c.Schema.Keys {
		err = fmt.Errorf("its keys are stored as %s, not %s", stored.Keys, c.Schema.Keys)
	}
	if err != nil {
		Abort(Hold(Permanent(fmt.Errorf("state %q: %w", c.Name, err))))
	}
	o.Space.Schema = state.Schema{Keys: stored.Keys, Values: codec.Schema()}
	o.current, o.evolved = codec == c.versions.codec, codec
	return codec
}

// Get returns a key's value.
func (c *Cells[V]) Get(f Frame, key []byte) (v V, found bool) { return c.Find(f, key, new(state.Spot)) }

// Find is Get that also sets a spot, to zero if the key has no value.
func (c *Cells[V]) Find(f Frame, key []byte, spot *state.Spot) (v V, found bool) {
	o := f.Reading
	if o == nil || o.Table != c.Table {
		o = f.Read(c.Table)
	}
	data, found := o.Space.Find(key, spot)
	if found && o.current && c.kind == plain.Int64 {
		if n, size := binary.Varint(data); size == len(data) {
			return plain.FromNumber[V](n), true
		}
	}
	if codec := c.fit(o); found {
		return Must(codec.Decode(data)), true
	}
	return v, false
}

// Set stores a key's value, keeping any stored fields that V does not have.
func (c *Cells[V]) Set(f Frame, key []byte, v V) { c.SetAt(f, key, state.Spot{}, v) }

// SetAt is Set, given zero or a spot that this call has found for the key.
func (c *Cells[V]) SetAt(f Frame, key []byte, spot state.Spot, v V) {
	o := f.Writing
	if o == nil || o.Table != c.Table {
		o = f.Write(c.Table)
	}
	if o.current && c.kind == plain.Int64 {
		var buffer [binary.MaxVarintLen64]byte
		if o.Space.Replace(spot, buffer[:binary.PutVarint(buffer[:], plain.Number(v))]) {
			return
		}
	}
	c.store(o, key, spot, v)
}

func (c *Cells[V]) store(o *Opened, key []byte, spot state.Spot, v V) {
	var old []byte
	if !o.current {
		old, _ = o.Space.Get(key)
	}
	data, err := c.fit(o).Rewrite(o.scratch[:0], old, v)
	if o.scratch = data; err == nil && o.Space.Replace(spot, data) {
		return
	}
	Check(err)
	CheckKey(key[:len(key)-c.Suffix])
	CheckValue(data)
	// The step checks all of a task's state, but only once the call has returned.
	if o.Space.Set(key, data); o.Space.Size() > MaxState {
		tooLarge("a task's state", o.Space.Size(), MaxState)
	}
}

// Delete removes a key.
func (c *Cells[V]) Delete(f Frame, key []byte) { f.Write(c.Table).Space.Delete(key) }

// Clear removes every key.
func (c *Cells[V]) Clear(f Frame) { f.Write(c.Table).Space.Clear() }

// Len counts the keys.
func (c *Cells[V]) Len(f Frame) int { return f.Read(c.Table).Space.Len() }

// All yields every key and value.
func (c *Cells[V]) All(f Frame) iter.Seq2[[]byte, V] {
	return func(yield func([]byte, V) bool) {
		o := f.Read(c.Table)
		codec := c.fit(o)
		for key, data := range o.Space.All() {
			if !yield(key, Must(codec.Decode(data))) {
				return
			}
		}
	}
}

// versions keeps a type's codec for each schema that other programs wrote.
type versions[T any] struct {
	codec   *tuple.Codec[T]
	evolved sync.Map
}

func (v *versions[T]) reading(written tuple.Schema) (*tuple.Codec[T], error) {
	if written == v.codec.Schema() {
		return v.codec, nil
	}
	if codec, ok := v.evolved.Load(written); ok {
		return codec.(*tuple.Codec[T]), nil
	}
	codec, err := v.codec.Evolve(written)
	if err != nil {
		return nil, err
	}
	v.evolved.Store(written, codec)
	return codec, nil
}
