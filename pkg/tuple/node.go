package tuple

import (
	"reflect"
	"slices"
)

type kind uint8

const (
	kindBool kind = iota
	kindInt
	kindFloat
	kindString
	kindBytes
	kindFixed // an array of bytes
	kindTime
	kindText
	kindBinary
	kindStruct // this kind and those after it have parts
	kindArray
	kindSlice
	kindMap
	kindPointer
)

// A node is one type in a schema. Nodes form a graph, with cycles where types are recursive.
type node struct {
	kind      kind
	name      string // how a schema spells a leaf
	bits      int    // of a sized number
	signed    bool
	length    int // of an array
	key, elem *node
	fields    []field
	canonical bool // part of a key

	// The rest is set only where a Go type stands behind the node.
	typ  reflect.Type
	mem  reflect.Kind // typ.Kind()
	flat bool         // read and written without reflection
}

type field struct {
	names  []string // the current name, then former ones
	isNew  bool
	node   *node
	source int // its index in the code's own struct, or absent
	offset uintptr
}

const absent = -1

func (f field) name() string { return f.names[0] }

func (f field) sharesName(g field) bool {
	return slices.ContainsFunc(f.names, func(name string) bool { return slices.Contains(g.names, name) })
}

func (n *node) leaf() bool { return n.kind < kindStruct }

// indirect reports whether n counts towards MaxDepth. Every cycle of types passes through such a node.
func (n *node) indirect() bool { return n.kind >= kindSlice }

// raw reports whether a whole value of this type is written with no length.
func (n *node) raw() bool { return n.kind == kindString || n.kind == kindBytes }

// part returns the type of the i-th part of a value. A map's parts are keys and elements in turn.
func (n *node) part(i int) *node {
	switch {
	case n.kind == kindStruct:
		return n.fields[i].node
	case n.kind == kindMap && i%2 == 0:
		return n.key
	}
	return n.elem
}

// bind records the Go type of a node whose fields are complete.
func (n *node) bind(t reflect.Type) {
	n.typ, n.mem = t, t.Kind()
	n.flat = n.kind <= kindTime || n.kind == kindStruct &&
		!slices.ContainsFunc(n.fields, func(f field) bool { return f.source != absent && !f.node.flat })
}

// leafNamed returns the leaf that a schema spells name, or nil.
func leafNamed(name string) *node {
	n, ok := leaves[name]
	if !ok {
		return nil
	}
	n.name = name
	return &n
}

var leaves = map[string]node{
	"bool":     {kind: kindBool},
	"int8":     {kind: kindInt, bits: 8, signed: true},
	"int16":    {kind: kindInt, bits: 16, signed: true},
	"int32":    {kind: kindInt, bits: 32, signed: true},
	"int64":    {kind: kindInt, bits: 64, signed: true},
	"uint8":    {kind: kindInt, bits: 8},
	"uint16":   {kind: kindInt, bits: 16},
	"uint32":   {kind: kindInt, bits: 32},
	"uint64":   {kind: kindInt, bits: 64},
	"int":      {kind: kindInt}, // any integer, in a key
	"duration": {kind: kindInt},
	"float32":  {kind: kindFloat, bits: 32},
	"float64":  {kind: kindFloat, bits: 64},
	"float":    {kind: kindFloat}, // either, in a key
	"string":   {kind: kindString},
	"bytes":    {kind: kindBytes},
	"time":     {kind: kindTime},
	"text":     {kind: kindText},
}
