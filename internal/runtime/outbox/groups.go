package outbox

import (
	"slices"

	"github.com/stormless/stormless/internal/graph"
	"github.com/stormless/stormless/internal/platform/port"
	"github.com/stormless/stormless/internal/storage/wire"
	"github.com/stormless/stormless/pkg/ack"
)

// Flow is the tree and the batch that emits belong to.
type Flow struct {
	Tree  ack.Tree
	Batch wire.Batch
	// Failed dooms the batch.
	Failed bool
}

// carries reports whether a buffer's group under way has anything in it.
func (b *buffer) carries() bool {
	return b != nil && b.open && (len(b.tuples) > b.start || b.batchShare != 0)
}

// Loaded reports whether any tuple group is under way.
func (o *Outbox) Loaded() bool { return slices.ContainsFunc(o.open, (*buffer).carries) }

// Uncut is the size of the groups under way.
func (o *Outbox) Uncut() int {
	bytes := 0
	for _, b := range o.open {
		bytes += len(b.tuples) - b.start
	}
	return bytes
}

// StartBatch gives a whole share to each consumer that a batch's root has emitted to.
func (o *Outbox) StartBatch(root *graph.BatchRoot, batch wire.Batch) {
	for _, consumer := range root.Edges(root.Spout) {
		if slices.ContainsFunc(o.row(consumer), (*buffer).carries) {
			o.ShareBatch(consumer, batch, ack.Whole)
		}
	}
}

// ShareBatch sends a share along one edge. Each task of a batch bolt that takes
// part gets a copy. A streaming bolt's tasks get parts, where tuples go anyway.
func (o *Outbox) ShareBatch(to *graph.Operator, batch wire.Batch, share ack.Share) {
	row := o.row(to)
	if to.Finish != nil {
		only, solo := to.Solo(batch, len(row))
		for task := range row {
			if !solo || task == only {
				o.openBuffer(to, task).batchShare = share
			}
		}
		return
	}
	carriers := slices.DeleteFunc(slices.Clone(row), func(b *buffer) bool { return !b.carries() })
	if len(carriers) == 0 {
		carriers = append(carriers, o.openBuffer(to, graph.BatchOwner(batch.ID, len(row))))
	}
	for i, part := range share.Split(len(carriers), o.random) {
		carriers[i].batchShare = part
	}
}

// Cut ends the groups under way, of which there is at least one, and splits the tree's share among them.
func (o *Outbox) Cut(flow Flow, share ack.Share) {
	for _, b := range o.open {
		b.open = b.carries()
	}
	carriers := slices.DeleteFunc(o.open, func(b *buffer) bool { return !b.open })
	for i, part := range share.Split(len(carriers), o.random) {
		b := carriers[i]
		group := wire.TupleGroup{To: b.id(), Size: len(b.tuples) - b.start}
		if flow.Tree.Tracked() {
			group.Tree, group.Share = flow.Tree, part
		}
		if b.operator.Spout == nil {
			group.Batch, group.BatchShare, group.Failed = flow.Batch, b.batchShare, flow.Failed
		}
		if b.to.own && len(b.groups) == 0 {
			o.ready = append(o.ready, b)
		}
		b.add(group)
		b.open, b.input, b.batchShare = false, nil, 0
	}
	o.open = o.open[:0]
}

// add appends a group, or extends the last where it has the same tree and
// batch, so that groups do not multiply from hop to hop.
func (b *buffer) add(group wire.TupleGroup) {
	if n := len(b.groups) - 1; n >= 0 && b.groups[n].Tree == group.Tree && b.groups[n].Batch == group.Batch {
		last := &b.groups[n]
		last.Size += group.Size
		last.Share += group.Share
		last.BatchShare += group.BatchShare
		last.Failed = last.Failed || group.Failed
		return
	}
	b.groups = append(b.groups, group)
}

// TakeLocal returns the groups that have been cut for the step's own worker, each task's in order.
func (o *Outbox) TakeLocal() (local []*wire.Pending) {
	for _, b := range o.ready {
		d := b.to
		for _, group := range b.groups {
			end := b.handed + group.Size
			local = append(local, &wire.Pending{
				Nonce: d.envelope.Nonce, Index: d.handed, Streams: d.envelope.Streams, Group: group,
				Tuples: b.tuples[b.handed:end:end], Uncommitted: true,
			})
			b.handed = end
			d.handed++
		}
		b.groups = b.groups[:0]
	}
	o.ready = o.ready[:0]
	return local
}

// Envelope is all that goes to one other worker.
type Envelope struct {
	Worker port.Group
	wire.Envelope
	// Tuples has those of its groups, in a part for each task. Count is how many, and Bytes their size.
	Tuples       [][]byte
	Count, Bytes int
}

// Envelopes returns what has been cut for other workers. They are good until Close.
func (o *Outbox) Envelopes() (all []Envelope) {
	for _, first := range o.buffers {
		d := first.to
		if d.own || d.buffers[0] != first {
			continue
		}
		e := Envelope{Worker: d.worker, Envelope: d.envelope}
		for _, b := range d.buffers {
			e.Groups, e.Tuples = append(e.Groups, b.groups...), append(e.Tuples, b.tuples)
			e.Count += b.count
			e.Bytes += len(b.tuples)
		}
		if len(e.Groups) > 0 {
			all = append(all, e)
		}
	}
	return all
}
