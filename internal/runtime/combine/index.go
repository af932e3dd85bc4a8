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

// home is where the search for the key starts: at an even slot, as two small entries share a line of the processor's cache.
func (e *entry[V]) home() int { return int(e.hash &^ 1) }

// slots has the entries of an index. No key has the code zero, which marks an empty one.
type slots[V any] []entry[V]

// find returns the slot of an entry's key, or the empty one where it belongs.
func (s slots[V]) find(e *entry[V]) (int, *entry[V]) {
	for i := e.home(); ; i++ {
		i &= len(s) - 1
		if found := &s[i]; found.key == e.key || found.key.High == 0 {
			return i, found
		}
	}
}

// index is a hash table with linear probing. An entry lies in its slot, so a key
// that is not in the processor's cache takes one read of memory.
type index[V any] struct {
	slots slots[V]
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
		read |= slots[some[i].home()&(len(slots)-1)].key.Low
	}
	x.fetched = read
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
	x.drain(func(e *entry[V]) {
		slot, _ := larger.slots.find(e)
		larger.add(slot, e)
	})
	*x = larger
}
