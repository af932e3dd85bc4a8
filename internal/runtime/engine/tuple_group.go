package engine

import (
	"errors"
	"fmt"

	"github.com/stormless/stormless/internal/graph"
	"github.com/stormless/stormless/internal/runtime/outbox"
	"github.com/stormless/stormless/internal/storage/checkpoint"
	"github.com/stormless/stormless/internal/storage/wire"
	"github.com/stormless/stormless/pkg/ack"
)

// flow is the tree and batch that emits now belong to.
type flow struct {
	tree  ack.Tree
	batch batchInHand
	// kept is a spout's tree that settles even with no emits.
	kept bool
	// isolated is a spout's tree that ends with the call.
	isolated bool
	// before is what the step had emitted and tracked when a spout's tree began.
	before outbox.Totals
}

func (f *flow) outgoing() outbox.Flow {
	return outbox.Flow{Tree: f.tree, Batch: f.batch.Batch, Failed: f.batch.failed}
}

// takeGroup handles a tuple group from where the inbox's cursor stands, and reports whether it got to its end.
func (t *taskRun) takeGroup(p *wire.Pending) (done bool, _ error) {
	if p.Uncommitted && t.needsCommit() {
		return false, nil
	}
	cursor := &t.record.Inbox.Cursor
	if err := t.enter(&p.Group); err != nil {
		return false, err
	}
	done = t.takeTuples(p, cursor) && t.fire(t.dueByWatermark) && t.finishBatch(p)
	t.leave(&p.Group, cursor, done)
	return done, nil
}

// needsCommit reports whether tuples from the same worker must be stored before the task
// is given them. So it is where a handler may tell the outside of a tuple, which a step
// that is run again might not make, and where a death must be pinned on one call.
func (t *taskRun) needsCommit() bool {
	return t.op.record.NeedsCommit || t.stepwise || t.op.Spout != nil && t.op.Spout.Failed != nil
}

// warmBytes is how many bytes of tuples pass before the state that they push out of the processor's cache is loaded again.
const warmBytes = 64 << 10

// takeTuples runs the handlers of a group's tuples.
func (t *taskRun) takeTuples(p *wire.Pending, cursor *checkpoint.Cursor) bool {
	c := &t.current.call
	*c = call{group: p, at: cursor.Position}
	ready, warm := 0, 0
	for ; c.at.Offset < len(p.Tuples) && !t.current.flow.batch.skipped(); cursor.Position = c.at {
		if t.op.budget.spent() {
			return false
		}
		if c.at.Offset >= ready {
			ready = t.op.ahead.forTuples(t, p, c.at)
		}
		if c.at.Offset >= warm {
			warm = min(c.at.Offset+warmBytes, len(p.Tuples))
			t.store.Warm(warm - c.at.Offset)
		}
		data, err := c.at.Next(p.Tuples, len(p.Streams))
		if err != nil {
			t.letters.report(p.Tuples[cursor.Position.Offset:], err)
			break
		}
		handler := t.bind(p.Streams[c.at.Label.Stream])
		c.data, c.from, c.acks, c.streak = data, cursor.Position.Offset, handler.acks, nil
		if !t.retries.any() && !t.stepwise {
			c.streak = p.Tuples[:min(ready, warm)]
		}
		switch t.attempt(handler.handle) {
		case waiting:
			cursor.Position = wire.Position{Offset: c.from, Label: c.at.Label}
			return false
		case succeeded:
			t.op.record.Counts.Acked += c.acks
		case givenUp:
		}
	}
	cursor.Position = wire.Position{Offset: len(p.Tuples)}
	return true
}

// boundHandler is an input's handler for tuples of one schema.
type boundHandler struct {
	stream wire.Stream
	handle graph.Handler
	// acks is what a tuple adds to the count of those acked.
	acks uint64
}

// bind returns the handler of an input. Tuples that this program cannot read
// wait for one that can, since old and new code overlap during a deploy.
func (t *taskRun) bind(stream wire.Stream) *boundHandler {
	for i := range t.handlers {
		if t.handlers[i].stream == stream {
			return &t.handlers[i]
		}
	}
	bound, err := boundHandler{stream: stream}, errors.New("this program has no such input")
	if in := t.op.Input(stream.Name); in != nil {
		bound.acks = acksFor(in)
		bound.handle, err = in.Bind(&t.context, stream.Schema)
	}
	if err != nil {
		bound.handle = func([]byte) error { return graph.Hold(graph.Permanent(fmt.Errorf("input %q: %w", stream.Name, err))) }
	}
	t.handlers = append(t.handlers, bound)
	return &t.handlers[len(t.handlers)-1]
}

// acksFor is 1 for a user's tuple at a bolt. A spout counts its own messages instead, as their trees become whole.
func acksFor(in *graph.Input) uint64 {
	if in.Internal() || in.To.Spout != nil {
		return 0
	}
	return 1
}

// enter makes a group the one in hand. A bolt's emits join its tree and batch; a spout's never do.
func (t *taskRun) enter(group *wire.TupleGroup) error {
	t.current.incoming = group.Tree
	if t.op.Spout != nil {
		return nil
	}
	t.endFlow()
	t.current.flow = flow{tree: group.Tree}
	if group.Batch.Root == "" {
		return nil
	}
	t.switchBatch(true)
	rerouted, err := t.batches.enter(group, t.now())
	if rerouted {
		t.current.call = call{}
		_ = t.tell(func() { t.current.flow.batch.root.Fail(&t.context, errRerouted) }) // At worst its caller times out.
	}
	return err
}

// switchBatch forgets the tables that were opened, as a batch has its own.
func (t *taskRun) switchBatch(inBatch bool) {
	t.tables.opened = t.tables.opened[:0]
	t.context.ForgetTables()
	t.box.Sender.InBatch = inBatch
}

// finishBatch runs a batch bolt's finish if the group completes its whole. It reports false if that must wait.
func (t *taskRun) finishBatch(p *wire.Pending) bool {
	if !t.batches.completedBy(&p.Group) {
		return true
	}
	batch := &t.current.flow.batch
	if !batch.failed {
		t.current.call = call{group: p}
		if t.op.budget.spent() || t.attempt(func([]byte) error { return t.op.Finish(&t.context) }) == waiting {
			return false
		}
	}
	batch.finished = true
	return true
}

// leave passes on the group's shares: all that is left of them if it is done,
// and otherwise random parts, if anything was emitted.
func (t *taskRun) leave(group *wire.TupleGroup, cursor *checkpoint.Cursor, done bool) {
	t.current.incoming = ack.Tree{}
	if t.op.Spout != nil {
		if done {
			t.trees.acks.add(group.Tree, group.Share)
		}
		return
	}
	t.box.ReleaseCombined()
	if group.Batch.Root != "" {
		t.switchBatch(false)
		t.batches.leave(group, cursor, done)
	}
	left := group.Share - cursor.Spent
	switch {
	case t.box.Loaded() && done:
		t.box.Cut(t.current.flow.outgoing(), left)
	case t.box.Loaded():
		t.box.Cut(t.current.flow.outgoing(), left.Take(t.random))
		cursor.Spent = group.Share - left
	case done:
		t.trees.acks.add(group.Tree, left)
	}
	t.current.flow = flow{}
}
