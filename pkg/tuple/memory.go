package tuple

// All use of unsafe is in this file, encode.go and decode.go, under one rule:
// a pointer passed with a node points to a value of that node's Go type.
//
// The functions here handle flat values: leaves, and structs of them. They never hand
// the pointer to reflection, so the value stays on the caller's stack.

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"time"
	"unsafe"
)

func appendFlat(dst []byte, n *node, p unsafe.Pointer) []byte {
	switch n.mem {
	case reflect.Bool:
		return appendBool(dst, *(*bool)(p))
	case reflect.Int:
		return appendInt(dst, int64(*(*int)(p)))
	case reflect.Int8:
		return appendInt(dst, int64(*(*int8)(p)))
	case reflect.Int16:
		return appendInt(dst, int64(*(*int16)(p)))
	case reflect.Int32:
		return appendInt(dst, int64(*(*int32)(p)))
	case reflect.Int64:
		return appendInt(dst, *(*int64)(p))
	case reflect.Uint:
		return appendInteger(dst, uint64(*(*uint)(p)), 0)
	case reflect.Uint8:
		return appendInteger(dst, uint64(*(*uint8)(p)), 0)
	case reflect.Uint16:
		return appendInteger(dst, uint64(*(*uint16)(p)), 0)
	case reflect.Uint32:
		return appendInteger(dst, uint64(*(*uint32)(p)), 0)
	case reflect.Uint64:
		return appendInteger(dst, *(*uint64)(p), 0)
	case reflect.Float32:
		return appendFloat(dst, float64(*(*float32)(p)), n.canonical)
	case reflect.Float64:
		return appendFloat(dst, *(*float64)(p), n.canonical)
	case reflect.String:
		return appendString(dst, *(*string)(p))
	case reflect.Array:
		return appendBlob(dst, unsafe.Slice((*byte)(p), n.length))
	case reflect.Slice:
		b := *(*[]byte)(p)
		if b == nil || n.canonical {
			return appendString(dst, b)
		}
		return appendBlob(dst, b)
	}
	if n.kind == kindTime {
		return appendTime(dst, *(*time.Time)(p), n.canonical)
	}
	dst = appendCount(dst, len(n.fields))
	for i := range n.fields {
		if f := &n.fields[i]; f.source == absent {
			dst = append(dst, 0)
		} else {
			dst = appendFlat(dst, f.node, unsafe.Add(p, f.offset))
		}
	}
	return dst
}

// readFlat fills the zero value at p.
func (r *reader) readFlat(n *node, p unsafe.Pointer) {
	switch n.mem {
	case reflect.Bool:
		*(*bool)(p) = r.upTo(1) == 1
	case reflect.Int:
		readInteger(r, (*int)(p))
	case reflect.Int8:
		readInteger(r, (*int8)(p))
	case reflect.Int16:
		readInteger(r, (*int16)(p))
	case reflect.Int32:
		readInteger(r, (*int32)(p))
	case reflect.Int64:
		readInteger(r, (*int64)(p))
	case reflect.Uint:
		readInteger(r, (*uint)(p))
	case reflect.Uint8:
		readInteger(r, (*uint8)(p))
	case reflect.Uint16:
		readInteger(r, (*uint16)(p))
	case reflect.Uint32:
		readInteger(r, (*uint32)(p))
	case reflect.Uint64:
		readInteger(r, (*uint64)(p))
	case reflect.Float32:
		v := r.float()
		if *(*float32)(p) = float32(v); float64(float32(v)) != v && !math.IsNaN(v) {
			r.fail(fmt.Errorf("%v does not fit float32", v))
		}
	case reflect.Float64:
		*(*float64)(p) = r.float()
	case reflect.String:
		*(*string)(p) = toString(r.string(), r.view)
	case reflect.Array:
		copy(unsafe.Slice((*byte)(p), n.length), r.blob(n))
	case reflect.Slice:
		if n.canonical {
			*(*[]byte)(p) = append([]byte(nil), r.string()...)
		} else {
			*(*[]byte)(p) = bytes.Clone(r.blob(n))
		}
	default:
		if n.kind == kindTime {
			*(*time.Time)(p) = r.time()
			return
		}
		for i := range r.upTo(len(n.fields)) {
			f := &n.fields[i]
			if f.source == absent {
				r.value(f.node)
			} else {
				r.readFlat(f.node, unsafe.Add(p, f.offset))
			}
			r.blame(f)
		}
	}
}

func (r *reader) blame(f *field) {
	if r.err != nil && r.field == "" {
		r.field = f.name()
	}
}

func readInteger[I int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64](r *reader, p *I) {
	magnitude, sign := r.integer()
	v := I(magnitude)
	fits := v >= 0 && uint64(v) == magnitude
	if sign == 1 {
		v = ^v
		fits = fits && v < 0
	}
	if *p = v; !fits {
		r.fail(fmt.Errorf("%v does not fit %T", bigInteger(magnitude, sign), v))
	}
}

func bigInteger(magnitude uint64, sign byte) *big.Int {
	v := new(big.Int).SetUint64(magnitude)
	if sign == 1 {
		v.Not(v)
	}
	return v
}

func toString(b []byte, view bool) string {
	if view {
		return unsafe.String(unsafe.SliceData(b), len(b))
	}
	return string(b)
}
