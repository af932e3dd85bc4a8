package state

import (
	"encoding/binary"
	"math"

	"github.com/stormless/stormless/internal/storage/shortkey"
)

// A value of up to eight bytes that lies in its entry, as a counter does, can be read and
// replaced as one little-endian word. That takes no branch on its size.

// window returns eight bytes of an entry that cover such a value, and the bit at which it starts there.
func (e *entry) window(keyLen int) (bytes *[8]byte, shift int) {
	at := min(keyLen, len(e.short)-8)
	return (*[8]byte)(e.short[at:]), 8 * (keyLen - at) & 63
}

// holdsWord reports an entry with such a value.
func (e *entry) holdsWord() bool { return e.flags&(alive|long) == alive && e.valueLen-1 < 8 }

// wordMask keeps as many bytes of a word as such a value has.
func (e *entry) wordMask() uint64 { return math.MaxUint64 >> (-8 * int(e.valueLen) & 63) }

// FindWord is Find for such a value. For any other, and if the key is not in memory, it reports false.
func (s *Keyspace) FindWord(key []byte, spot *Spot) (uint64, bool) {
	if len(key) > shortkey.Max {
		return 0, false
	}
	k, hash := shortSeed.Of(key)
	i, e := s.table.findShort(k, len(key), hash)
	if e == nil || !e.holdsWord() {
		return 0, false
	}
	bytes, shift := e.window(len(key))
	*spot = Spot{s.table.id, i}
	return binary.LittleEndian.Uint64(bytes[:]) >> shift & e.wordMask(), true
}

// ReplaceWord is Replace for such a value, of the given size.
func (s *Keyspace) ReplaceWord(spot Spot, word uint64, size int) bool {
	t := s.table
	e := t.replaceable(spot, size)
	if e == nil || !e.holdsWord() {
		return false
	}
	s.store.journal.add(t, spot.entry, e)
	bytes, shift := e.window(int(e.keyLen))
	binary.LittleEndian.PutUint64(bytes[:], binary.LittleEndian.Uint64(bytes[:])&^(e.wordMask()<<shift)|word<<shift)
	if e.flags&recent == 0 {
		t.list(spot.entry)
	}
	return true
}
