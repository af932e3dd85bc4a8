package sink

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"regexp"
	"sync"
	"time"

	fastjson "github.com/goccy/go-json"

	"github.com/stormless/stormless/pkg/topology"
)

// encodingJSON returns a sink that hands on each value with a record of it, as
// encoding/json encodes it but with no escapes for HTML. The record is good until use returns.
func encodingJSON[T any](name string, use func(c topology.Scope, v T, r record) error) *Sink[T] {
	flat := isFlat(reflect.TypeFor[T]())
	encoders := sync.Pool{New: func() any { return newEncoder[T](flat) }}
	return Func(name, func(c topology.Scope, v T) error {
		e := encoders.Get().(*encoder[T])
		r, err := e.record(v)
		if err == nil {
			err = use(c, v, r)
		}
		encoders.Put(e)
		return err
	})
}

type encoder[T any] struct {
	// flat, unless nil, holds each row in turn, which saves an allocation.
	flat   *T
	buffer bytes.Buffer
	json   interface {
		Encode(v any) error
		SetEscapeHTML(on bool)
	}
}

// newEncoder uses go-json for flat rows, where it is faster and a fuzz test holds it to the same bytes.
func newEncoder[T any](flat bool) *encoder[T] {
	e := new(encoder[T])
	if flat {
		e.flat, e.json = new(T), fastjson.NewEncoder(&e.buffer)
	} else {
		e.json = json.NewEncoder(&e.buffer)
	}
	e.json.SetEscapeHTML(false)
	return e
}

func (e *encoder[T]) record(v T) (_ record, err error) {
	e.buffer.Reset()
	e.buffer.WriteByte(versionMark)
	if e.flat != nil {
		*e.flat = v
		err = e.json.Encode(e.flat)
	} else {
		err = e.json.Encode(v)
	}
	return e.buffer.Bytes(), err
}

var plainTag = regexp.MustCompile(`^\w*$`)

// isFlat reports a struct of numbers, booleans, strings and times, whose tags only name them.
func isFlat(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || hasMethods(t) {
		return false
	}
	names := map[string]bool{}
	for f := range t.Fields() {
		tag, kind := f.Tag.Get("json"), f.Type.Kind()
		scalar := (kind <= reflect.Float64 || kind == reflect.String) && !hasMethods(f.Type)
		if !scalar && f.Type != reflect.TypeFor[time.Time]() || !f.IsExported() || f.Anonymous || !plainTag.MatchString(tag) {
			return false
		}
		names[cmp.Or(tag, f.Name)] = true
	}
	return len(names) == t.NumField()
}

// hasMethods is true of any type that could encode itself.
func hasMethods(t reflect.Type) bool { return reflect.PointerTo(t).NumMethod() > 0 }
