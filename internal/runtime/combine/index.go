package combine

import (
	"math/bits"
	"slices"
)

type entry[V any] struct {
	key   code
	hash  uint32
	value V
}

// index is a hash table with linear probing. An entry lies in its slot, so a key
// that is not in the processor's cache takes one read of memory.
type index[V any] struct {
	// slots has the entries. No key has the code zero, which marks an empty one.
	slots []entry[V]
	// filled has the slots in use, in the order in which their keys came.
	filled []uint32
	// fetched keeps the compiler from dropping the reads that fetch slots.
	fetched uint64
}

// fetch brings into the processor's cache the first slot that each hash leads to. The
// shorter this loop is, the more of them are on their way at once.
func (x *index[V]) fetch(some []arrival[V]) {
	slots, read := x.slots, uint64(0)
	for i := range some {
		read |= slots[int(some[i].hash)&(len(slots)-1)].key.Low
	}
	x.fetched = read
}

// find returns the slot of an entry's key, or the empty one where it belongs. It starts
// at an even slot, as two small entries share a line of the cache.
func (x *index[V]) find(e *entry[V]) int {
	for i := int(e.hash &^ 1); ; i++ {
		i &= len(x.slots) - 1
		if found := &x.slots[i].key; *found == e.key || found.High == 0 {
			return i
		}
	}
}

// add fills the empty slot that find returned.
func (x *index[V]) add(slot int, e *entry[V]) {
	x.slots[slot], x.filled = *e, append(x.filled, uint32(slot)) //nolint:gosec // The limit of a step's output is far lower.
}

// drain shows and removes the entries, in the order in which their keys came. The index keeps its room.
func (x *index[V]) drain(show func(*entry[V])) {
	slots := x.slots
	for some := range slices.Chunk(x.filled, run) {
		var read uint64
		for _, slot := range some {
			read |= slots[slot].key.Low
		}
		x.fetched = read
		for _, slot := range some {
			show(&slots[slot])
			slots[slot] = entry[V]{}
		}
	}
	x.filled = x.filled[:0]
}

// reserve makes room for so many more keys.
func (x *index[V]) reserve(more int) {
	keys := len(x.filled) + more
	if 2*keys <= len(x.slots) {
		return
	}
	larger := index[V]{slots: make([]entry[V], 2<<bits.Len(uint(keys)))}
	larger.filled = make([]uint32, 0, len(larger.slots)/2)
	x.drain(func(e *entry[V]) { larger.add(larger.find(e), e) })
	*x = larger
}
