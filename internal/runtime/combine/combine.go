// Package combine merges the values of each key before they are sent.
//
// Values wait in a list, where a failed call can take them back, and are merged
// some hundreds at a time. The processor then fetches their places in the table
// side by side, where one by one it would wait for each.
//
// One call of a source emits millions of values. Such a call merges its own in a
// second table, whose totals join the list when the call ends.
package combine

import (
	"slices"
	"unsafe"

	"github.com/stormless/stormless/internal/graph"
	"github.com/stormless/stormless/internal/storage/grow"
	"github.com/stormless/stormless/internal/storage/shortkey"
	"github.com/stormless/stormless/internal/storage/spare"
)

// Rules say how values of type V are merged and sent.
type Rules[V any] struct {
	// Merge may panic. The two values are then sent apart.
	Merge func(earlier, later V) V
	// Split, if set, returns the values to send in place of one, or nil to send it as it is.
	Split func(V) []V
	// Append appends the tuple for a key and its value.
	Append func(dst, key []byte, v V) []byte
	// Extra, if set, gives the bytes that a value holds beyond itself.
	Extra func(*V) int

	// indexes has empty ones, which saves growing one in each step.
	indexes spare.List[index[V]]
}

const (
	// run is how many values wait before they are merged.
	run = 256
	// longCall is how many values a call adds before it merges its own.
	longCall = 4 * run
)

type arrival[V any] struct {
	entry[V]
	origin uint64
}

// Table implements graph.Combiner.
type Table[V any] struct {
	rules *Rules[V]
	out   graph.Outflow

	// waiting holds the values not yet merged. The first kept are safe from a rollback.
	waiting []arrival[V]
	kept    int
	// fresh is where those start that the call in hand has not merged.
	fresh int
	// own is the table of a long call, and parent points back from it.
	own, parent *Table[V]

	merged index[V]
	origin uint64
	// extra counts the bytes that values point to.
	extra int
	keys  codebook

	key, tuple []byte
}

// New returns an empty table.
func (r *Rules[V]) New(out graph.Outflow) graph.Combiner {
	return &Table[V]{rules: r, out: out}
}

// Add takes a value for a key.
func (t *Table[V]) Add(key []byte, v V) {
	var k code
	var hash uint32
	if len(key) <= shortkey.Max {
		k, hash = t.out.Seed.Of(key)
		k.High |= uint64(len(key)+1) << 56
	} else {
		k, hash = t.keys.number(key, &t.out.Seed)
	}
	if n := len(t.waiting); n-t.fresh >= longCall || n == cap(t.waiting) {
		t.makeRoom()
	}
	t.waiting = t.waiting[:len(t.waiting)+1]
	a := &t.waiting[len(t.waiting)-1]
	a.key, a.hash, a.value, a.origin = k, hash, v, *t.out.Origin
	if t.rules.Extra != nil {
		t.extra += t.rules.Extra(&a.value)
		t.checkSize()
	}
}

// mergeOwn moves the fresh values to the call's own table.
func (t *Table[V]) mergeOwn() {
	if t.own == nil {
		t.own = &Table[V]{rules: t.rules, out: t.out, parent: t}
	}
	t.own.waiting = append(t.own.waiting, t.waiting[t.fresh:]...)
	t.waiting = t.waiting[:t.fresh]
	t.own.merge()
	t.fresh = len(t.waiting)
	t.extra += t.own.extra
	t.own.extra = 0
}

// endCall puts the totals of a long call on the list.
func (t *Table[V]) endCall() {
	if t.own != nil {
		t.mergeOwn()
		t.waiting = slices.Grow(t.waiting, len(t.own.merged.filled))
		t.own.sendAll()
		t.own.giveUpIndex()
		t.own = nil
	}
}

// keepCall is endCall for a long call that is not taken back. If its totals are all
// that there is, its table becomes this one's, and they are not merged again.
func (t *Table[V]) keepCall() {
	t.mergeOwn()
	if len(t.merged.filled) > 0 || len(t.waiting) > 0 {
		t.endCall()
		return
	}
	t.giveUpIndex()
	t.merged, t.origin, t.own = t.own.merged, t.own.origin, nil
}

func (t *Table[V]) checkSize() {
	if size := t.Size(); size > graph.MaxEmitted {
		graph.Abort(graph.OverLimit("one call's output", size, graph.MaxEmitted))
	}
}

func (t *Table[V]) makeRoom() {
	if len(t.waiting)-t.fresh >= longCall {
		t.mergeOwn()
	}
	t.checkSize()
	t.waiting = grow.By(t.waiting, 1)
}

// Size implements graph.Combiner.
func (t *Table[V]) Size() int {
	values := len(t.merged.filled) + len(t.waiting)
	if t.own != nil {
		values += len(t.own.merged.filled)
	}
	return values*int(unsafe.Sizeof(entry[V]{})) + t.keys.size + t.extra
}

// Keep implements graph.Combiner.
func (t *Table[V]) Keep() {
	if t.own != nil {
		t.keepCall()
	}
	t.kept, t.fresh = len(t.waiting), len(t.waiting)
	if t.kept >= run {
		t.merge()
	}
}

// Rollback implements graph.Combiner.
func (t *Table[V]) Rollback() {
	t.endCall()
	for i := t.kept; i < len(t.waiting); i++ {
		t.forget(&t.waiting[i].value)
	}
	t.waiting, t.fresh = t.waiting[:t.kept], t.kept
}

func (t *Table[V]) forget(v *V) {
	if t.rules.Extra != nil {
		t.extra -= t.rules.Extra(v)
	}
}

// Release implements graph.Combiner.
func (t *Table[V]) Release() {
	t.Keep()
	t.merge()
	t.sendAll()
	t.giveUpIndex()
	t.keys = codebook{}
}

// giveUpIndex leaves the index, which must be empty, for another table to take.
func (t *Table[V]) giveUpIndex() {
	if t.merged.slots != nil {
		t.rules.indexes.Put(new(t.merged))
		t.merged = index[V]{}
	}
}

func (t *Table[V]) merge() {
	if t.merged.slots == nil && len(t.waiting) > 0 {
		t.merged = *t.rules.indexes.Get()
	}
	for some := range slices.Chunk(t.waiting, run) {
		t.merged.reserve(len(some))
		t.merged.fetch(some)
		for len(some) > 0 {
			some = some[t.mergeUntilPanic(some):]
		}
	}
	t.waiting, t.kept, t.fresh = t.waiting[:0], 0, 0
}

// mergeUntilPanic returns how many values it has dealt with.
func (t *Table[V]) mergeUntilPanic(some []arrival[V]) (done int) {
	defer func() {
		if recover() != nil {
			a := &some[done]
			_, e := t.merged.slots.find(&a.entry)
			t.send(e)
			e.value = a.value
			done++
		}
	}()
	slots, merge, extra := t.merged.slots, t.rules.Merge, t.rules.Extra
	for i := range some {
		a := &some[i]
		done = i
		if a.origin != t.origin {
			t.sendAll()
			t.origin = a.origin
		}
		switch slot, e := slots.find(&a.entry); {
		case e.key.High == 0:
			t.merged.add(slot, &a.entry)
		case extra == nil:
			e.value = merge(e.value, a.value)
		default:
			apart := extra(&e.value) + extra(&a.value)
			e.value = merge(e.value, a.value)
			t.extra += extra(&e.value) - apart
		}
	}
	return len(some)
}

// sendAll empties the table.
func (t *Table[V]) sendAll() { t.merged.drain(t.send) }

func (t *Table[V]) send(e *entry[V]) {
	if t.parent != nil {
		t.parent.waiting = append(t.parent.waiting, arrival[V]{entry: *e, origin: t.origin})
		return
	}
	t.key = t.keys.decode(t.key[:0], e.key)
	t.forget(&e.value)
	var parts []V
	if t.rules.Split != nil {
		parts = t.rules.Split(e.value)
	}
	if parts == nil {
		t.sendValue(e.value)
	}
	for _, v := range parts {
		t.sendValue(v)
	}
}

func (t *Table[V]) sendValue(v V) {
	t.tuple = t.rules.Append(t.tuple[:0], t.key, v)
	t.out.Send(t.origin, t.key, t.tuple)
}
