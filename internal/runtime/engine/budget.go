package engine

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stormless/stormless/internal/graph"
	"github.com/stormless/stormless/internal/graph/placement"
	"github.com/stormless/stormless/internal/runtime/outbox"
	"github.com/stormless/stormless/internal/storage/state"
)

// A step ends an operator's turn when it has emitted, or added to its state, this many
// bytes, or has run this long. Larger steps cost less and take more memory. A bolt's
// budget is the larger, so that it seldom has to cut a spout's envelope.
const (
	spoutStepBytes = 8 << 20
	boltStepBytes  = 2 * spoutStepBytes
	spoutStepTime  = 200 * time.Millisecond
	boltStepTime   = 2 * time.Second
)

// Where any operator has many workers, all steps are up to maxWidening times as
// large, so that each of those workers still gets so many bytes. An invocation
// takes only ten messages, however small they are.
const (
	envelopeBytes = 256 << 10
	maxWidening   = 4
)

func (r *workerRun) stepBytes(op *graph.Operator) int {
	widest := r.widest(r.graph.Operators)
	bytes := min(max(widest*envelopeBytes, spoutStepBytes), maxWidening*spoutStepBytes)
	// The shared worker has one core, so the sooner it finds that it must be spread, the better.
	if r.operators[op.Index].feedsCombiner && r.id != placement.Shared {
		bytes = max(bytes, 2*spoutStepBytes)
	}
	if op.Spout == nil {
		bytes *= boltStepBytes / spoutStepBytes
	}
	return cmp.Or(r.options.StepBytes, bytes)
}

// feedsCombiner reports an operator that sends to a bolt with a combiner. The bolt sends each
// key once for each envelope that it gets, so it saves much from envelopes twice as large.
func feedsCombiner(op *graph.Operator) bool {
	consumers := op.Consumers()
	return slices.ContainsFunc(op.Downstream(), func(later *graph.Operator) bool {
		return slices.ContainsFunc(later.Inputs, func(in *graph.Input) bool { return in.Combine != nil && slices.Contains(consumers, in.From) })
	})
}

// callLimit caps the handlers that a whole step runs.
type callLimit struct{ made, most int }

// budget is what one operator may still do in a step.
type budget struct {
	calls *callLimit
	// overtime is set once its time is up.
	overtime *atomic.Bool
	// bytes is what its tasks may produce. used is what they have, up to the task in hand.
	bytes, used int
	// made counts its own calls, and cut is set once it has left work undone.
	made int
	cut  bool

	// The task in hand began its turn when its outbox and its store had these sizes.
	box                  *outbox.Outbox
	store                *state.Store
	boxStart, storeStart int
}

// produced is what the task in hand has, in its turn. State that it frees earns it no room.
func (b *budget) produced() int {
	if b.store == nil {
		return 0
	}
	return b.box.Size() - b.boxStart + max(0, b.store.Growth()-b.storeStart)/2
}

// begin starts a task's turn.
func (b *budget) begin(store *state.Store) {
	b.store, b.boxStart, b.storeStart = store, b.box.Size(), store.Growth()
}

// end ends it.
func (b *budget) end() {
	b.used += b.produced()
	b.store = nil
}

// room is how many more bytes the operator should produce.
func (b *budget) room() int { return b.bytes - b.used - b.produced() }

// spend counts a call.
func (b *budget) spend() {
	b.made++
	b.calls.made++
}

// spent reports whether the operator may run no further handler. Every step runs at least one.
func (b *budget) spent() bool {
	if b.calls.made > 0 && (b.calls.made >= b.calls.most || b.overtime.Load()) || b.made > 0 && b.room() <= 0 {
		b.cut = true
	}
	return b.cut
}
