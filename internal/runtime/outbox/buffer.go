package outbox

import (
	"slices"

	"github.com/stormless/stormless/internal/graph"
	"github.com/stormless/stormless/internal/platform/port"
	"github.com/stormless/stormless/internal/storage/grow"
	"github.com/stormless/stormless/internal/storage/spare"
	"github.com/stormless/stormless/internal/storage/wire"
	"github.com/stormless/stormless/pkg/ack"
)

// buffer holds the tuples for one task.
type buffer struct {
	operator *graph.Operator
	task     int
	to       *destination
	pooled   *[]byte
	tuples   []byte
	count    int
	// groups have been cut from the tuples that follow the first handed bytes.
	groups []wire.TupleGroup
	handed int

	// input and origin label the last tuple of the group under way. With no
	// input, the next tuple spells out its label.
	input  *graph.Input
	origin uint64

	// before is the buffer as it was when that call first changed it.
	call   uint64
	before extent

	// The group under way starts at an offset, and carries a share of its batch.
	open       bool
	start      int
	batchShare ack.Share
}

type extent struct{ size, count int }

// destination is a worker that tuples go to.
type destination struct {
	worker port.Group
	own    bool
	// inputs parallels envelope.Streams.
	inputs   []*graph.Input
	envelope wire.Envelope
	buffers  []*buffer
	// handed counts the groups that the step's own worker has been given.
	handed int
}

// Pool saves growing each buffer anew in every step. It is safe for concurrent use.
type Pool struct{ byOperator []spare.List[[]byte] }

// NewPool returns a pool for the tuples of a graph.
func NewPool(g *graph.Graph) *Pool {
	return &Pool{byOperator: make([]spare.List[[]byte], len(g.Operators))}
}

func (p *Pool) get(b *buffer) {
	// Handlers may keep strings that point into their tuples, so those of the own worker are never reused.
	if b.to.own {
		return
	}
	b.pooled = p.byOperator[b.operator.Index].Get()
	b.tuples = *b.pooled
}

func (p *Pool) put(b *buffer) {
	if b.pooled != nil {
		*b.pooled = b.tuples[:0]
		p.byOperator[b.operator.Index].Put(b.pooled)
	}
}

// row returns an operator's buffers by task.
func (o *Outbox) row(op *graph.Operator) []*buffer {
	if o.byTask[op.Index] == nil {
		o.byTask[op.Index] = make([]*buffer, o.routes.Tasks[op.Name])
	}
	return o.byTask[op.Index]
}

// openBuffer returns a task's buffer, with a group under way.
func (o *Outbox) openBuffer(op *graph.Operator, task int) *buffer {
	row := o.row(op)
	b := row[task]
	if b == nil {
		b = &buffer{operator: op, task: task}
		b.to = o.destination(o.routes.Placement.WorkerOf(o.routes.Tasks, b.id()))
		b.to.buffers = append(b.to.buffers, b)
		o.pool.get(b)
		row[task], o.buffers = b, append(o.buffers, b)
	}
	if !b.open {
		b.open, b.start = true, len(b.tuples)
		o.open = append(o.open, b)
	}
	return b
}

func (b *buffer) id() graph.TaskID { return graph.TaskID{Operator: b.operator.Name, Index: b.task} }

func (o *Outbox) destination(worker port.Group) *destination {
	if o.destinations == nil {
		o.destinations = map[port.Group]*destination{}
	}
	d := o.destinations[worker]
	if d == nil {
		d = &destination{worker: worker, own: worker == o.routes.Own}
		d.envelope.Nonce = [2]uint64{o.random.Uint64(), o.random.Uint64()}
		o.destinations[worker] = d
	}
	return d
}

// slack is room for a tuple's length, and for a few short tuples after it.
const slack = 64

// Add is Emit without the checks, for a tuple of any origin.
func (o *Outbox) Add(to *graph.Input, task int, origin uint64, data []byte) {
	b := o.bufferOf(to.To, task)
	if b.labelled(to, origin) {
		o.count(b, data)
		b.tuples = wire.AppendTuple(grow.By(b.tuples, len(data)+slack), data)
		return
	}
	b = o.openBuffer(to.To, task)
	label := wire.Label{Stream: slices.Index(b.to.inputs, to), Origin: origin}
	if d := b.to; label.Stream < 0 {
		label.Stream, d.inputs = len(d.inputs), append(d.inputs, to)
		d.envelope.Streams = append(d.envelope.Streams, wire.Stream{Name: to.Name, Schema: to.Schema})
	}
	o.count(b, data)
	b.tuples, b.input, b.origin = wire.AppendLabelled(b.tuples, label, data), to, origin
}

// bufferOf returns a task's buffer, or nil if it has none.
func (o *Outbox) bufferOf(op *graph.Operator, task int) *buffer {
	if row := o.byTask[op.Index]; uint(task) < uint(len(row)) {
		return row[task]
	}
	return nil
}

// labelled reports whether there is a buffer, and its last tuple has this label.
func (b *buffer) labelled(to *graph.Input, origin uint64) bool {
	return b != nil && b.input == to && b.origin == origin
}

// count notes a tuple that is about to join a buffer.
func (o *Outbox) count(b *buffer, data []byte) {
	// Written so, it compiles to no branch. Which buffer is next cannot be foreseen.
	size, count := b.before.size, b.before.count
	if now, sent := len(b.tuples), b.count; b.call != o.call {
		size, count = now, sent
	}
	b.call, b.before = o.call, extent{size, count}
	b.count++
	o.bytes += len(data) + 1
	o.tuples++
}

// takesShort reports one more short tuple of the same kind, which needs none of the checks that the first passed.
func (o *Outbox) takesShort(b *buffer, to *graph.Input, data []byte) bool {
	return b.labelled(to, o.Origin) && len(data) < wire.MaxShort && len(data) < cap(b.tuples)-len(b.tuples)
}

func (b *buffer) putShort(data []byte) {
	start := len(b.tuples)
	b.tuples = b.tuples[:start+1+len(data)]
	wire.PutShort(b.tuples[start:], data)
}
