package engine

import (
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/stormless/stormless/internal/head"
	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/internal/state"
	"github.com/stormless/stormless/internal/wire"
	"github.com/stormless/stormless/pkg/ack"
)

// outbox gathers a step's emits into one envelope for each receiving task.
type outbox struct {
	tasks  map[string]int
	random *rand.Rand
	// byTask finds a lane by component index and task; lanes lists those in use.
	byTask [][]*lane
	lanes  []*lane
	// open lists the lanes that may have a parcel under way.
	open []*lane

	// origin labels emits.
	origin uint64
	// combined gathers values by input and key. All have one origin.
	combined  state.Store
	combiners []*plan.Input
	records   []record

	totals
	// The call in hand has a number, has changed some lanes, and began at some totals.
	call    uint64
	touched []*lane
	before  totals
}

// totals is the part of an outbox that a rollback sets back by copying.
type totals struct {
	bytes, tuples, published int
	combinedOrigin           uint64
}

// lane is the envelope for one task.
type lane struct {
	component *plan.Component
	task      int
	envelope  wire.Envelope
	// inputs parallels envelope.Streams.
	inputs []*plan.Input
	buffer *[]byte

	tuples []byte
	count  int
	// input and origin label the last tuple of the parcel under way. With no
	// input, the next tuple spells out its label.
	input  *plan.Input
	origin uint64
	call   uint64
	before mark

	// The parcel under way starts at an offset, and carries a share of its batch.
	open       bool
	start      int
	batchShare ack.Share
}

type mark struct{ size, count int }

type record struct {
	outlet *plan.Outlet
	data   []byte
}

// buffers saves growing each lane anew in every step.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

func newOutbox(p *plan.Plan, tasks map[string]int, random *rand.Rand) *outbox {
	return &outbox{tasks: tasks, random: random, byTask: make([][]*lane, len(p.Components)), call: 1}
}

func (o *outbox) recycle() {
	for _, l := range o.lanes {
		*l.buffer = l.tuples[:0]
		buffers.Put(l.buffer)
	}
}

// row returns a component's lanes by task. Unused ones are nil.
func (o *outbox) row(c *plan.Component) []*lane {
	if o.byTask[c.Index] == nil {
		o.byTask[c.Index] = make([]*lane, o.tasks[c.Name])
	}
	return o.byTask[c.Index]
}

// lane returns a task's lane, with a parcel under way.
func (o *outbox) lane(c *plan.Component, task int) *lane {
	row := o.row(c)
	l := row[task]
	if l == nil {
		l = &lane{component: c, task: task, buffer: buffers.Get().(*[]byte)}
		l.tuples = *l.buffer
		row[task], o.lanes = l, append(o.lanes, l)
	}
	if !l.open {
		l.open, l.start = true, len(l.tuples)
		o.open = append(o.open, l)
	}
	return l
}

func (o *outbox) emit(to *plan.Input, task int, origin uint64, data []byte) {
	if o.extend(to, task, origin, data) {
		return
	}
	l := o.lane(to.To, task)
	o.touch(l)
	label := wire.Label{Stream: slices.Index(l.inputs, to), Origin: origin}
	if label.Stream < 0 {
		label.Stream, l.inputs = len(l.inputs), append(l.inputs, to)
		l.envelope.Streams = append(l.envelope.Streams, wire.Stream{Name: to.Name, Schema: to.Schema})
	}
	l.tuples, l.input, l.origin = wire.AppendLabelled(l.tuples, label, data), to, origin
	o.count(l, data)
}

// extend is emit for a tuple that has the label of the one before it in its
// parcel. It reports false for any other.
func (o *outbox) extend(to *plan.Input, task int, origin uint64, data []byte) bool {
	row := o.byTask[to.To.Index]
	if uint(task) >= uint(len(row)) {
		return false
	}
	l := row[task]
	if l == nil || l.input != to || l.origin != origin {
		return false
	}
	o.touch(l)
	l.tuples = wire.AppendTuple(l.tuples, data)
	o.count(l, data)
	return true
}

// touch notes a lane as it was before the call in hand.
func (o *outbox) touch(l *lane) {
	if l.call != o.call {
		l.call, l.before = o.call, mark{size: len(l.tuples), count: l.count}
		o.touched = append(o.touched, l)
	}
}

func (o *outbox) count(l *lane, data []byte) {
	l.count++
	o.bytes += len(data) + 1
	o.tuples++
}

func (o *outbox) publish(to *plan.Outlet, data []byte) {
	o.records = append(o.records[:o.published], record{outlet: to, data: slices.Clone(data)})
	o.published++
	o.bytes += len(data) + 1
}

// publications returns the records by outlet.
func (o *outbox) publications() []head.Published {
	var all []head.Published
	for _, r := range o.records[:o.published] {
		i := slices.IndexFunc(all, func(p head.Published) bool { return p.Outlet == r.outlet.Name })
		if i < 0 {
			i, all = len(all), append(all, head.Published{Outlet: r.outlet.Name})
		}
		all[i].Records = append(all[i].Records, r.data)
	}
	return all
}

func (o *outbox) size() int { return o.bytes + o.combined.Size() }

// begin keeps all emits so far, and starts a call whose emits have the given origin.
func (o *outbox) begin(origin uint64) {
	o.call++
	o.touched, o.before, o.origin = o.touched[:0], o.totals, origin
	if o.combiners != nil {
		o.combined.Begin()
	}
}

func (o *outbox) changed() bool { return len(o.touched) > 0 }

// rollback takes back the emits since begin.
func (o *outbox) rollback() {
	for _, l := range o.touched {
		l.tuples, l.count, l.input = l.tuples[:l.before.size], l.before.count, nil
	}
	o.combined.Rollback()
	o.totals = o.before
	o.begin(o.origin)
}

// combiner returns where an input's values gather.
func (o *outbox) combiner(to *plan.Input) *state.Space {
	if o.origin != o.combinedOrigin {
		o.releaseCombined()
		o.combinedOrigin = o.origin
	}
	// Spaces stay in the order in which they were first asked for.
	i := slices.Index(o.combiners, to)
	if i < 0 {
		o.combiners = append(o.combiners, to)
		return o.combined.Space(state.Name{Table: to.To.Name + "<" + to.Name})
	}
	return o.combined.Spaces()[i]
}
