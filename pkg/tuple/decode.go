package tuple

import (
	"bytes"
	"fmt"
	"reflect"
	"unsafe"
)

func decode[T any](b []byte, n *node, view bool) (v T, err error) {
	p := unsafe.Pointer(&v)
	if n.raw() {
		switch {
		case n.mem == reflect.String && view:
			*(*string)(p) = unsafe.String(unsafe.SliceData(b), len(b))
		case n.mem == reflect.String:
			*(*string)(p) = string(b)
		default:
			*(*[]byte)(p) = append([]byte(nil), b...)
		}
		return v, nil
	}
	r := reader{rest: b, spare: len(b), view: view}
	if n.flat {
		r.readFlat(n, p)
	} else {
		escaping := new(T)
		r.readAny(n, unsafe.Pointer(escaping))
		v = *escaping
	}
	if r.err != nil || len(r.rest) > 0 {
		return *new(T), r.finish()
	}
	return v, nil
}

// readAny fills the zero value at p.
func (r *reader) readAny(n *node, p unsafe.Pointer) {
	if n.flat {
		r.readFlat(n, p)
		return
	}
	if n.leaf() {
		r.readMarshaled(n, reflect.NewAt(n.typ, p))
		return
	}
	switch head, parts := r.open(n); {
	case head == 0:
	case n.kind == kindStruct:
		for i := range parts {
			f := &n.fields[i]
			if f.source == absent {
				r.value(f.node)
			} else {
				r.readAny(f.node, unsafe.Add(p, f.offset))
			}
			r.blame(f)
		}
	case n.kind == kindArray:
		r.readElements(n.elem, p, parts)
	case n.kind == kindPointer:
		target := reflect.New(n.elem.typ).UnsafePointer()
		r.readAny(n.elem, target)
		*(*unsafe.Pointer)(p) = target
	case n.kind == kindSlice:
		r.readElements(n.elem, makeSlice(reflect.NewAt(n.typ, p).Elem(), parts), parts)
	default:
		reflect.NewAt(n.typ, p).Elem().Set(r.readMap(n, parts/2))
	}
	r.close(n)
}

// makeSlice gives a nil slice a length, and returns its first element. Grow allocates
// once, where MakeSlice allocates twice, but would leave an empty slice nil.
func makeSlice(s reflect.Value, length int) unsafe.Pointer {
	if length == 0 {
		s.Set(reflect.MakeSlice(s.Type(), 0, 0))
	}
	s.Grow(length)
	s.SetLen(length)
	s.SetCap(length)
	return s.UnsafePointer()
}

func (r *reader) readElements(elem *node, first unsafe.Pointer, count int) {
	size := elem.typ.Size()
	for i := 0; i < count && r.err == nil; i++ {
		r.readAny(elem, unsafe.Add(first, uintptr(i)*size))
	}
}

func (r *reader) readMap(n *node, count int) reflect.Value {
	m := reflect.MakeMapWithSize(n.typ, count)
	key, elem := reflect.New(n.key.typ), reflect.New(n.elem.typ)
	for i := 0; i < count && r.err == nil; i++ {
		key.Elem().SetZero()
		elem.Elem().SetZero()
		r.readAny(n.key, key.UnsafePointer())
		r.readAny(n.elem, elem.UnsafePointer())
		m.SetMapIndex(key.Elem(), elem.Elem())
	}
	return m
}

func (r *reader) readMarshaled(n *node, pointer reflect.Value) {
	b := bytes.Clone(r.blob(n)) // an unmarshaler may keep what it is given
	var err error
	switch {
	case b == nil:
	case n.kind == kindText:
		err = pointer.Interface().(textual).UnmarshalText(b)
	default:
		err = pointer.Interface().(opaque).UnmarshalBinary(b)
	}
	if err != nil {
		r.fail(fmt.Errorf("unmarshal %v: %w", n.typ, err))
	}
}
