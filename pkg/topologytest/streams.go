package topologytest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/pkg/topology"
	"github.com/stormless/stormless/pkg/tuple"
)

// tap keeps a stream's tuples. They come through an outlet, so only what was
// committed shows, and a step that is redone is known by its stamp.
type tap struct {
	steps  map[plan.Stamp]bool
	tuples []tapped
}

type tapped struct {
	schema tuple.Schema
	data   []byte
}

// tapped builds a topology and puts a tap on each of its streams.
func (r *Run) tapped(top *topology.Topology) *plan.Plan {
	r.t.Helper()
	r.must(top.Check())
	p := plan.Held(top)
	for _, c := range p.Components {
		for _, s := range c.Streams {
			if r.taps[s.Address()] == nil {
				r.taps[s.Address()] = &tap{steps: map[plan.Stamp]bool{}}
			}
			if s.Tap == nil {
				s.Tap = &plan.Outlet{Name: "test tap " + s.Name, Passive: true}
				c.Outlets = append(c.Outlets, s.Tap)
			}
			s.Tap.Write = r.taps[s.Address()].writer(s.Schema)
		}
	}
	return p
}

func (t *tap) writer(schema tuple.Schema) func(plan.Env, plan.Stamp, [][]byte) error {
	return func(_ plan.Env, from plan.Stamp, records [][]byte) error {
		if !t.steps[from] {
			t.steps[from] = true
			for _, data := range records {
				t.tuples = append(t.tuples, tapped{schema, slices.Clone(data)})
			}
		}
		return nil
	}
}

// Stream returns all that has been emitted on a stream, each task's tuples in
// order. The name is "bolt.stream", or for a spout's or bolt's first stream
// just "bolt".
func Stream[T any](r *Run, name string) []T {
	r.t.Helper()
	var all []T
	for _, t := range r.taps[plan.Held(typedStream[T](r, name)).Address()].tuples {
		v, err := decode[T](t.schema, t.data)
		if err != nil {
			r.t.Fatalf("stream %q: %v", name, err)
		}
		all = append(all, v)
	}
	return all
}

func typedStream[T any](r *Run, name string) *topology.Stream[T] {
	r.t.Helper()
	var names []string
	for _, c := range r.rig.Plan.Components {
		for _, s := range c.Streams {
			if name != s.Address() && name != c.Name {
				names = append(names, s.Address())
				continue
			}
			typed, ok := s.Typed.(*topology.Stream[T])
			if !ok {
				r.t.Fatalf("stream %q is a %T, not a stream of %v", s.Address(), s.Typed, reflect.TypeFor[T]())
			}
			return typed
		}
	}
	r.t.Fatalf("unknown stream %q; this topology has: %s", name, strings.Join(names, ", "))
	return nil
}

// decode reads a value by field name, as a later deploy would.
func decode[T any](written tuple.Schema, data []byte) (v T, err error) {
	codec, err := tuple.For[T]()
	if err == nil {
		codec, err = codec.Evolve(written)
	}
	if err != nil {
		return v, fmt.Errorf("reading it as %v: %w", reflect.TypeFor[T](), err)
	}
	return codec.Decode(data)
}
