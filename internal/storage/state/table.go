package state

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/stormless/stormless/internal/storage/grow"
	"github.com/stormless/stormless/internal/storage/shortkey"
)

// The seeds keep input from choosing its own collisions. Nothing stored depends on them.
var seed, shortSeed = maphash.MakeSeed(), shortkey.Seed{rand.Uint64(), rand.Uint64()}

// table is a hash table of bytes, in front of a keyspace's runs. It holds no pointers
// to its entries, so the garbage collector never walks it, and an entry's number is
// stable within a step. A key that was deleted, or looked for in vain, has a dead entry.
type table struct {
	// id tells a Spot in this table from one in a cleared table.
	id uint64
	// A slot holds an entry's number, plus one, in the bits that index the
	// slots, and the rest of its key's hash in the others.
	slots   []uint32
	entries []entry
	arena   []byte

	live      int
	liveBytes int

	// recent lists the entries changed since the last flush.
	recent      []uint32
	recentBytes int

	// runs hold the keyspace as it was at the last flush, and listing is its place in the directory.
	runs    tree
	listing *listing
	// cold counts the keys in the runs that have no entry, and misses the lookups there.
	// hits counts the keys that Prefetch had no need to look up.
	cold         count
	misses, hits int

	timers *timers
}

// entry is a key followed by room for its value. Where both fit they lie in the
// entry itself, which saves a miss of the processor's cache, and otherwise in the arena.
type entry struct {
	at       uint32
	valueLen uint32
	room     uint32
	keyLen   uint16
	flags    uint8
	short    [17]byte
}

const (
	alive  = 1 << iota
	recent // listed in table.recent
	stored // the runs have a value for it
	long   // in the arena
)

// entryOverhead is about what an entry costs in memory beside its bytes.
const entryOverhead = 48

// bytes starts with an entry's key and value.
func (t *table) bytes(e *entry) []byte {
	if e.flags&long != 0 {
		return t.arena[e.at:]
	}
	return e.short[:]
}

func (t *table) key(i uint32) []byte {
	e := &t.entries[i]
	return t.bytes(e)[:e.keyLen:e.keyLen]
}

func (t *table) value(i uint32) []byte {
	e := &t.entries[i]
	end := int(e.keyLen) + int(e.valueLen)
	return t.bytes(e)[e.keyLen:end:end]
}

func (t *table) alive(i uint32) bool { return t.entries[i].flags&alive != 0 }

// size is the length of an entry's record in a segment, near enough.
func (t *table) size(i uint32) int {
	e := &t.entries[i]
	return int(e.keyLen) + int(e.valueLen) + 2
}

// find returns the entry of a key, dead or alive.
func (t *table) find(key []byte) (uint32, bool) {
	if len(key) > shortkey.Max {
		return t.findLong(key)
	}
	k, hash := shortSeed.Of(key)
	i, e := t.findShort(k, len(key), hash)
	return i, e != nil
}

// findShort looks only at entries: a short key stays in its own, even after its value has outgrown that.
func (t *table) findShort(k shortkey.Key, length int, hash uint32) (uint32, *entry) {
	slots := t.slots
	mask := uint32(len(slots) - 1)
	for at := hash & mask; int(at) < len(slots) && slots[at] != 0; at = (at + 1) & mask {
		// The hash cancels out of the slot of an entry that may be the key's.
		if slot := slots[at] ^ hash&^mask; slot <= mask {
			if e := &t.entries[slot-1]; int(e.keyLen) == length && shortkey.At((*[16]byte)(e.short[:]), length) == k {
				return slot - 1, e
			}
		}
	}
	return 0, nil
}

func (t *table) findLong(key []byte) (uint32, bool) {
	hash, mask := hashOf(key), uint32(len(t.slots)-1)
	for at := hash & mask; len(t.slots) > 0 && t.slots[at] != 0; at = (at + 1) & mask {
		if slot := t.slots[at]; (slot^hash)&^mask == 0 && string(t.key(slot&mask-1)) == string(key) {
			return slot&mask - 1, true
		}
	}
	return 0, false
}

func hashOf(key []byte) uint32 {
	if len(key) <= shortkey.Max {
		_, hash := shortSeed.Of(key)
		return hash
	}
	return uint32(maphash.Bytes(seed, key))
}

// ensure returns the entry of a key, adding a dead one if need be.
func (t *table) ensure(key []byte) uint32 {
	if i, found := t.find(key); found {
		return i
	}
	if 2*len(t.entries) >= len(t.slots) {
		t.reserve(2 * len(t.entries))
	}
	e := entry{keyLen: uint16(len(key))}
	if len(key) <= len(e.short) {
		e.room = uint32(len(e.short) - copy(e.short[:], key))
	} else {
		e.at, e.flags, t.arena = uint32(len(t.arena)), long, grow.Append(t.arena, key...)
	}
	t.entries = append(t.entries, e)
	i := uint32(len(t.entries) - 1)
	t.place(i)
	return i
}

// reserve makes room for so many entries.
func (t *table) reserve(entries int) {
	t.slots = make([]uint32, 2<<bits.Len(uint(max(entries, 4)-1)))
	// Past this, append's smaller steps are worth the memory that they save.
	if entries <= 1<<16 || len(t.entries) == 0 {
		t.entries = append(make([]entry, 0, entries), t.entries...)
	}
	for i := range uint32(len(t.entries)) {
		t.place(i)
	}
}

func (t *table) place(i uint32) {
	hash, mask := hashOf(t.key(i)), uint32(len(t.slots)-1)
	at := hash & mask
	for t.slots[at] != 0 {
		at = (at + 1) & mask
	}
	t.slots[at] = hash&^mask | (i + 1)
}

// warm reads the table from end to end, a word from each line of the processor's cache.
func (t *table) warm() (sum uint32) {
	for i := 0; i < len(t.entries); i += 2 {
		sum += t.entries[i].room
	}
	for i := 0; i < len(t.slots); i += 16 {
		sum += t.slots[i]
	}
	return sum
}

// write gives an entry a value, or with live false takes it away.
func (t *table) write(i uint32, value []byte, live bool) {
	e := &t.entries[i]
	if e.flags&alive != 0 {
		t.live--
		t.liveBytes -= t.size(i)
	}
	if e.flags&recent != 0 {
		t.recentBytes += len(value) - int(e.valueLen)
	}
	if len(value) > int(e.room) {
		t.makeRoom(i, len(value))
	}
	e.valueLen = uint32(len(value))
	copy(t.value(i), value)
	e.flags &^= alive
	if live {
		e.flags |= alive
		t.live++
		t.liveBytes += t.size(i)
	}
}

// makeRoom moves an entry to the end of the arena. A value that grows gets
// room to grow further, so that the arena grows in step with it.
func (t *table) makeRoom(i uint32, size int) {
	e := &t.entries[i]
	if e.valueLen != 0 {
		size += size / 2
	}
	if end := e.at + uint32(e.keyLen) + e.room; e.flags&long == 0 || int(end) != len(t.arena) {
		key := t.key(i)
		e.at, e.room, e.flags = uint32(len(t.arena)), 0, e.flags|long
		t.arena = grow.Append(t.arena, key...)
	}
	more := size - int(e.room)
	t.arena = grow.By(t.arena, more)[:len(t.arena)+more]
	e.room = uint32(size)
}

// touch lists an entry as changed since the last flush.
func (t *table) touch(i uint32) {
	if t.entries[i].flags&recent == 0 {
		t.list(i)
	}
}

func (t *table) list(i uint32) {
	t.entries[i].flags |= recent
	t.recent = append(t.recent, i)
	t.recentBytes += t.size(i)
}

// takeRecent empties the list of changed entries and returns it.
func (t *table) takeRecent() []uint32 {
	changed := t.recent
	for _, i := range changed {
		t.entries[i].flags &^= recent
	}
	t.recent, t.recentBytes = nil, 0
	return changed
}

func (t *table) memory() int { return len(t.arena) + entryOverhead*len(t.entries) }

// allocated is memory with the room that the arena has to grow.
func (t *table) allocated() int { return t.memory() + cap(t.arena) - len(t.arena) }

// footprint is what the entries would take in memory with none of them dead.
func (t *table) footprint() int { return t.liveBytes + entryOverhead*t.live }

// count is a number of keys, and the size of their records.
type count struct{ keys, bytes int }

func (c count) footprint() int { return c.bytes + entryOverhead*c.keys }

// count includes the cold keys.
func (t *table) count() count { return count{t.live + t.cold.keys, t.liveBytes + t.cold.bytes} }

func (t *table) record(i uint32) record { return record{t.key(i), t.value(i), t.alive(i)} }

func (t *table) eachPart(visit func(*part)) {
	t.runs.eachPart(visit)
	if t.timers != nil {
		t.timers.byTime.eachPart(visit)
	}
}

// dropPassing unlists the entries that came and went between flushes, as they need no record.
func (t *table) dropPassing() {
	if t.live == len(t.entries) {
		return
	}
	t.recent = slices.DeleteFunc(t.recent, func(i uint32) bool {
		if t.entries[i].flags&(alive|stored) != 0 {
			return false
		}
		t.entries[i].flags &^= recent
		t.recentBytes -= t.size(i)
		return true
	})
}

// detach drops the runs of a resident table, as if all its keys had just been written.
func (t *table) detach() {
	if t.listing == nil {
		return
	}
	t.runs, t.listing = nil, nil
	if t.timers != nil {
		t.timers = new(timers)
	}
	for i := range uint32(len(t.entries)) {
		t.entries[i].flags &^= stored
		if t.alive(i) {
			t.touch(i)
		}
	}
}

// keeping returns the table with only the entries that have one of some flags, which include recent.
func (t *table) keeping(flags uint8) *table {
	fresh := &table{id: t.id, runs: t.runs, listing: t.listing}
	if ts := t.timers; ts != nil {
		fresh.timers = &timers{byTime: ts.byTime, first: ts.first.clone()}
	}
	for i := range uint32(len(t.entries)) {
		old := t.entries[i].flags
		if old&flags == 0 {
			continue
		}
		j := fresh.ensure(t.key(i))
		fresh.write(j, t.value(i), t.alive(i))
		fresh.entries[j].flags |= old & stored
		if old&recent != 0 {
			fresh.touch(j)
		}
		if old&(recent|stored) == recent|stored && t.timers != nil {
			fresh.timers.remember(j, t.timers.was[i])
		}
	}
	all := t.count()
	fresh.cold = count{all.keys - fresh.live, all.bytes - fresh.liveBytes}
	return fresh
}
