package source

import (
	"fmt"
	"sync"

	"github.com/stormless/stormless/internal/graph"
	"github.com/stormless/stormless/pkg/topology"
)

// decodeFunc adds a record's values to a buffer. If it fails, they are taken out again.
type decodeFunc[T any] func(r *record, out *buffer[T]) error

// outcome is what came of decoding a record.
type outcome struct {
	// from and to bound its values in the buffer.
	from, to int
	// rejected holds the record if it failed, or else any parts of it that did.
	rejected []rejection
}

type rejection struct {
	record
	cause error
}

// values is a buffer with its type erased.
type values interface {
	decode(r *record, o *outcome)
	// decodeAlone is decode that first empties the buffer.
	decodeAlone(r *record, o *outcome)
	emit(hc *graph.HandlerContext, o *outcome)
	truncate(size int)
}

// buffer holds values that are decoded and not yet emitted.
type buffer[T any] struct {
	decodeOne decodeFunc[T]
	stream    *topology.Stream[T]
	values    []T
	rejected  []rejection
}

func (b *buffer[T]) add(v T) { b.values = append(b.values, v) }

// next adds a zero value, to decode into.
func (b *buffer[T]) next() *T {
	var zero T
	b.values = append(b.values, zero)
	return &b.values[len(b.values)-1]
}

func (b *buffer[T]) truncate(size int) {
	clear(b.values[size:])
	b.values = b.values[:size]
}

func (b *buffer[T]) decode(r *record, o *outcome) {
	o.from, b.rejected = len(b.values), nil
	if r.TooLong || r.Fault != "" {
		b.rejected = []rejection{{*r, r.fault()}}
	} else {
		b.attempt(r, b.decodeOne)
	}
	o.to, o.rejected = len(b.values), b.rejected
}

func (b *buffer[T]) decodeAlone(r *record, o *outcome) {
	b.values = b.values[:0]
	b.decode(r, o)
}

// attempt decodes a record, or rejects it.
func (b *buffer[T]) attempt(r *record, decode decodeFunc[T]) {
	before := len(b.values)
	var err error
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
		if err != nil {
			b.truncate(before)
			b.rejected = append(b.rejected, rejection{*r, err})
		}
	}()
	err = decode(r, b)
}

// decodeParts decodes the texts that a record holds. One that fails costs only itself.
func (b *buffer[T]) decodeParts(r *record, parts []string, decode decodeFunc[T]) {
	part := *r
	for _, part.Text = range parts {
		b.attempt(&part, decode)
	}
}

func (b *buffer[T]) emit(hc *graph.HandlerContext, o *outcome) {
	for i := o.from; i < o.to; i++ {
		b.stream.Emit(hc, b.values[i])
	}
}

// A chunk is full at either of these. Smaller ones cost more in waking a core than they save,
// and larger ones have left the processor's cache by the time that they are emitted.
const (
	chunkRecords = 1024
	chunkBytes   = 64 << 10
)

// chunk is consecutive records that one goroutine decodes.
type chunk struct {
	records  []record
	outcomes []outcome
	values   values
	// size is that of the records' text.
	size     int
	decoding sync.WaitGroup
}

func (s *source) newChunk() *chunk { return s.chunks.Get().(*chunk) }

func (c *chunk) add(r *record) {
	c.records, c.outcomes = append(c.records, *r), append(c.outcomes, outcome{})
	c.size += len(r.Text)
}

func (c *chunk) full() bool { return len(c.records) >= chunkRecords || c.size >= chunkBytes }

func (c *chunk) decode() {
	for i := range c.records {
		c.values.decode(&c.records[i], &c.outcomes[i])
	}
}

func (s *source) releaseChunk(c *chunk) {
	clear(c.records)
	clear(c.outcomes)
	c.records, c.outcomes, c.size = c.records[:0], c.outcomes[:0], 0
	c.values.truncate(0)
	s.chunks.Put(c)
}
