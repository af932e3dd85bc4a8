// Package tuple turns ordinary Go values into compact bytes and back, and hashes keys.
//
// Values are positional and carry no names. Those are in the [Schema], which travels apart
// from them and lets later code read earlier values by field name: see [Codec.Evolve].
//
// A value may hold booleans, numbers, strings, bytes, times, durations, arrays, slices, maps,
// pointers, structs, and types that marshal and unmarshal themselves as text or binary.
// A time keeps its instant and zone offset. The fields of an embedded struct count as the
// outer struct's own. Struct tags adjust a field:
//
//	Cache map[string]int `tuple:"-"`        // not stored
//	Total int64          `tuple:"Sum"`      // stored under another name
//	Owner string         `tuple:",was=Who"` // renamed; repeat was= for each former name
//	Note  string         `tuple:",new"`     // new, not a dropped field renamed
package tuple

import (
	"fmt"
	"reflect"
	"sync"
)

// MaxDepth is how many pointers, slices and maps may nest in one value. A cycle exceeds it.
const MaxDepth = 1000

// A Codec encodes and decodes values of type T under one schema. It is safe for concurrent use.
//
// The caller frames values, so a T that is itself a string or []byte is written as its raw
// bytes, and an empty []byte comes back nil. Everywhere else nil and empty stay distinct.
type Codec[T any] struct {
	schema  Schema
	root    *node // the layout of values under schema
	own     *node // the layout of T alone
	unknown bool  // root has fields that T lacks
}

// For returns the codec of T. It refuses, naming the field, what could not come back whole:
// channels, functions, interfaces, complex numbers, uintptr, and unexported fields not tagged "-".
func For[T any]() (*Codec[T], error) { return compile[T](false) }

// compiled holds the *Codec[T] of each use of a type.
var compiled sync.Map

type use struct {
	typ reflect.Type
	key bool
}

func compile[T any](key bool) (*Codec[T], error) {
	t := reflect.TypeFor[T]()
	if c, ok := compiled.Load(use{t, key}); ok {
		return c.(*Codec[T]), nil
	}
	root, err := describer{key: key, seen: map[reflect.Type]*node{}}.describe(t, t.String())
	if err != nil {
		return nil, err
	}
	text, err := format(root)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", t, err)
	}
	c := &Codec[T]{schema: Schema(text), root: root, own: root}
	compiled.Store(use{t, key}, c)
	return c, nil
}

// Schema describes the values that c writes and reads.
func (c *Codec[T]) Schema() Schema { return c.schema }

// Append appends the encoding of v to dst. It fails, returning dst as it was,
// if v nests deeper than [MaxDepth] or one of its marshalers fails.
func (c *Codec[T]) Append(dst []byte, v T) ([]byte, error) { return encode(dst, c.root, v) }

// Decode reads b, which is exactly one value. The result shares no memory with b.
func (c *Codec[T]) Decode(b []byte) (T, error) { return decode[T](b, c.root, false) }

// View is Decode, except that strings in the result point into b, which must never change again.
func (c *Codec[T]) View(b []byte) (T, error) { return decode[T](b, c.root, true) }

// Evolve returns a codec for T whose schema is the [Union] of stored and T's own,
// so it reads every value written under stored as it is.
func (c *Codec[T]) Evolve(stored Schema) (*Codec[T], error) {
	if stored == c.schema {
		return c, nil
	}
	u, err := unite(stored, c.own)
	if err != nil {
		return nil, err
	}
	return &Codec[T]{schema: u.schema, root: u.root, own: c.own, unknown: u.unknown}, nil
}

// Rewrite is Append, but keeps from old, the value that v replaces, the stored fields that T lacks.
// Old may be nil. Map entries are paired by key. Slice elements are paired by their known
// fields, so they may move; one that changed is paired with the element that left its index.
func (c *Codec[T]) Rewrite(dst, old []byte, v T) ([]byte, error) {
	if !c.unknown || len(old) == 0 {
		return c.Append(dst, v)
	}
	fresh, err := c.Append(nil, v)
	if err != nil {
		return dst, err
	}
	return rewrite(dst, c.root, old, fresh)
}
