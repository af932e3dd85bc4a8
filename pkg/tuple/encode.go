package tuple

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

func encode[T any](dst []byte, n *node, v T) ([]byte, error) {
	p := unsafe.Pointer(&v)
	switch {
	case !n.flat:
		out, err := appendAny(dst, n, unsafe.Pointer(new(v)), 0) // only the copy escapes
		if err != nil {
			return dst, err
		}
		return out, nil
	case n.mem == reflect.String:
		return append(dst, *(*string)(p)...), nil
	case n.mem == reflect.Slice:
		return append(dst, *(*[]byte)(p)...), nil
	}
	return appendFlat(dst, n, p), nil
}

func appendAny(dst []byte, n *node, p unsafe.Pointer, depth int) (_ []byte, err error) {
	switch {
	case depth > MaxDepth:
		return nil, errDepth
	case n.flat:
		return appendFlat(dst, n, p), nil
	case n.kind == kindStruct:
		dst = appendCount(dst, len(n.fields))
		for _, f := range n.fields {
			if f.source == absent {
				dst = append(dst, 0)
			} else if dst, err = appendAny(dst, f.node, unsafe.Add(p, f.offset), depth); err != nil {
				return nil, err
			}
		}
		return dst, nil
	case n.kind == kindArray:
		return appendElements(appendCount(dst, n.length), n.elem, p, n.length, depth)
	case n.leaf():
		return appendMarshaled(dst, n, reflect.NewAt(n.typ, p))
	}
	v := reflect.NewAt(n.typ, p).Elem()
	switch {
	case v.IsNil() && (n.kind == kindPointer || !n.canonical):
		return append(dst, 0), nil
	case n.kind == kindPointer:
		return appendAny(append(dst, 1), n.elem, v.UnsafePointer(), depth+1)
	case n.kind == kindSlice:
		return appendElements(appendCount(dst, v.Len()+1), n.elem, v.UnsafePointer(), v.Len(), depth+1)
	}
	return appendEntries(appendCount(dst, v.Len()+1), n, v, depth+1)
}

func appendElements(dst []byte, elem *node, first unsafe.Pointer, count, depth int) (_ []byte, err error) {
	size := elem.typ.Size()
	for i := 0; i < count && err == nil; i++ {
		dst, err = appendAny(dst, elem, unsafe.Add(first, uintptr(i)*size), depth)
	}
	return dst, err
}

func appendEntries(dst []byte, n *node, m reflect.Value, depth int) (_ []byte, err error) {
	key, elem := reflect.New(n.key.typ), reflect.New(n.elem.typ)
	bounds := append(make([]int, 0, m.Len()+1), len(dst))
	for it := m.MapRange(); it.Next(); {
		key.Elem().SetIterKey(it)
		elem.Elem().SetIterValue(it)
		if dst, err = appendAny(dst, n.key, key.UnsafePointer(), depth); err != nil {
			return nil, err
		}
		if dst, err = appendAny(dst, n.elem, elem.UnsafePointer(), depth); err != nil {
			return nil, err
		}
		bounds = append(bounds, len(dst))
	}
	sortEntries(dst, bounds)
	return dst, nil
}

// sortEntries sorts in place the runs of b that lie between neighbouring bounds.
func sortEntries(b []byte, bounds []int) {
	if len(bounds) <= 2 {
		return
	}
	entries := make([][]byte, len(bounds)-1)
	for i := range entries {
		entries[i] = b[bounds[i]:bounds[i+1]]
	}
	slices.SortFunc(entries, bytes.Compare)
	copy(b[bounds[0]:], bytes.Join(entries, nil))
}

func appendMarshaled(dst []byte, n *node, pointer reflect.Value) (_ []byte, err error) {
	var b []byte
	if n.kind == kindText {
		b, err = pointer.Interface().(textual).MarshalText()
	} else {
		b, err = pointer.Interface().(opaque).MarshalBinary()
	}
	if err != nil {
		return nil, fmt.Errorf("marshal %v: %w", n.typ, err)
	}
	return appendBlob(dst, b), nil
}
