package tuple

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

type textual interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

type opaque interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// A describer builds the nodes of a Go type.
type describer struct {
	key  bool
	seen map[reflect.Type]*node
}

func (d describer) describe(t reflect.Type, path string) (*node, error) {
	if n, ok := d.seen[t]; ok {
		return n, nil
	}
	n := d.leaf(t)
	if n == nil {
		n = new(node)
		d.seen[t] = n
		if err := d.composite(n, t, path); err != nil {
			return nil, err
		}
	}
	n.canonical = d.key
	n.bind(t)
	return n, nil
}

// leaf returns nil for a type that has parts or cannot be encoded.
func (d describer) leaf(t reflect.Type) *node {
	k := t.Kind()
	switch {
	case k == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]()):
		return leafNamed("time")
	case marshals[textual](t):
		return leafNamed("text")
	case marshals[opaque](t):
		name, _, _ := strings.Cut(t.Name(), "[")
		return binaryLeaf(name)
	case k == reflect.Bool, k == reflect.String:
		return leafNamed(k.String())
	case k >= reflect.Int && k <= reflect.Uint64:
		return d.integer(t)
	case k == reflect.Float32, k == reflect.Float64:
		if d.key {
			return leafNamed("float")
		}
		return leafNamed(k.String())
	case k == reflect.Array && t.Elem().Kind() == reflect.Uint8:
		return fixedLeaf(t.Len())
	case k == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		if d.key {
			return leafNamed("string")
		}
		return leafNamed("bytes")
	}
	return nil
}

func (d describer) integer(t reflect.Type) *node {
	switch {
	case d.key:
		return leafNamed("int")
	case t == reflect.TypeFor[time.Duration]():
		return leafNamed("duration")
	case t.Kind() == reflect.Int, t.Kind() == reflect.Uint:
		return leafNamed(t.Kind().String() + "64")
	}
	return leafNamed(t.Kind().String())
}

// binaryLeaf carries the Go type's name, since nothing else tells one opaque encoding from another.
func binaryLeaf(name string) *node { return &node{kind: kindBinary, name: "binary(" + name + ")"} }

func fixedLeaf(length int) *node {
	return &node{kind: kindFixed, length: length, name: "[" + strconv.Itoa(length) + "]byte"}
}

// marshals reports whether t has the methods of M. Those promoted from an embedded
// field do not count: they would drop the struct's other fields.
func marshals[M any](t reflect.Type) bool {
	m := reflect.TypeFor[M]()
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if f.Anonymous && (f.Type.Implements(m) || reflect.PointerTo(f.Type).Implements(m)) {
				return false
			}
		}
	}
	return reflect.PointerTo(t).Implements(m)
}

func (d describer) composite(n *node, t reflect.Type, path string) (err error) {
	switch t.Kind() {
	case reflect.Struct:
		return d.structure(n, t, path)
	case reflect.Array:
		n.kind, n.length, path = kindArray, t.Len(), path+"[]"
	case reflect.Slice:
		n.kind, path = kindSlice, path+"[]"
	case reflect.Map:
		n.kind = kindMap
		if n.key, err = d.describe(t.Key(), path+"[key]"); err != nil {
			return err
		}
		path += "[]"
	case reflect.Pointer:
		if d.key && t.Elem().Kind() == reflect.Pointer {
			return fmt.Errorf("%s: a key cannot hold a pointer to a pointer", path)
		}
		n.kind = kindPointer
	default:
		return fmt.Errorf("%s: type %v (%v) cannot be encoded; use another type, or tag the field `tuple:\"-\"`", path, t, t.Kind())
	}
	n.elem, err = d.describe(t.Elem(), path)
	return err
}

func (d describer) structure(n *node, t reflect.Type, path string) error {
	n.kind = kindStruct
	if err := d.addFields(n, t, 0, path); err != nil {
		return err
	}
	if name, ok := repeatedName(n.fields); ok {
		return fmt.Errorf("%s: two fields are stored as %s; tag one with another name", path, name)
	}
	if d.key {
		slices.SortFunc(n.fields, func(a, b field) int { return strings.Compare(a.name(), b.name()) })
	}
	for i := range n.fields {
		n.fields[i].source = i
	}
	return nil
}

func (d describer) addFields(n *node, t reflect.Type, base uintptr, path string) error {
	for sf := range t.Fields() {
		tag, at := sf.Tag.Get("tuple"), path+"."+sf.Name
		var err error
		switch {
		case tag == "-", sf.Name == "_":
		case sf.Anonymous && tag == "" && sf.Type.Kind() == reflect.Struct && d.leaf(sf.Type) == nil:
			err = d.addFields(n, sf.Type, base+sf.Offset, at)
		case !sf.IsExported():
			err = fmt.Errorf("%s: an unexported field would be lost; export it, or tag it `tuple:\"-\"`", at)
		default:
			err = d.addField(n, sf, base, at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d describer) addField(n *node, sf reflect.StructField, base uintptr, path string) (err error) {
	options := strings.Split(sf.Tag.Get("tuple"), ",")
	f := field{names: []string{sf.Name}, offset: base + sf.Offset}
	if options[0] != "" {
		f.names[0] = options[0]
	}
	for _, option := range options[1:] {
		former, renamed := strings.CutPrefix(option, "was=")
		switch {
		case renamed:
			f.names = append(f.names, former)
		case option == "new":
			f.isNew = true
		default:
			return fmt.Errorf("%s: unknown tag option %q; the options are new and was=Name", path, option)
		}
	}
	for _, name := range f.names {
		if name == "" || strings.ContainsFunc(name, endsName) {
			return fmt.Errorf("%s: stored name %q must be made of letters, digits, dots, dashes and underscores", path, name)
		}
	}
	if d.key {
		f.names, f.isNew = f.names[:1], false
	}
	f.node, err = d.describe(sf.Type, path)
	n.fields = append(n.fields, f)
	return err
}

func repeatedName(fields []field) (string, bool) {
	seen := map[string]bool{}
	for _, f := range fields {
		for _, name := range f.names {
			if seen[name] {
				return name, true
			}
			seen[name] = true
		}
	}
	return "", false
}
