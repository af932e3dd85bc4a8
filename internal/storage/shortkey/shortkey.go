// Package shortkey holds a key of under 16 bytes in two words, so that it is hashed
// and compared with no loop and no call.
package shortkey

import (
	"encoding/binary"
	"math/bits"
)

// Max is the length of the longest short key.
const Max = 15

// Key is a key's bytes, little-endian and padded with zeros.
type Key struct{ Low, High uint64 }

// Seed keeps input from choosing its own collisions.
type Seed [2]uint64

// Of returns the Key of at most Max bytes, and a hash of all its bits.
func (s *Seed) Of(key []byte) (k Key, hash uint32) {
	// The last bytes are read together with some before them, which are shifted out or coincide.
	switch n, le := uint(len(key)), binary.LittleEndian; {
	case n >= 8:
		k = Key{le.Uint64(key), le.Uint64(key[n-8:]) >> 8 >> (8 * (15 - n) & 63)}
	case n >= 4:
		k.Low = uint64(le.Uint32(key)) | uint64(le.Uint32(key[n-4:]))<<(8*(n-4)&63)
	case n > 0:
		k.Low = uint64(key[0]) | uint64(key[n/2])<<(8*(n/2)&63) | uint64(key[n-1])<<(8*(n-1)&63)
	}
	const odd = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(k.Low^s[0], k.High^s[1])
	return k, uint32((high ^ low) * odd >> 32)
}

// masks keeps the first n bytes of a Key.
var masks = func() (all [Max + 1]Key) {
	for n := range all {
		all[n], _ = new(Seed).Of([]byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff")[:n])
	}
	return all
}()

// At returns the Key of the first n bytes.
func At(b *[16]byte, n int) Key {
	mask := &masks[n&Max]
	return Key{binary.LittleEndian.Uint64(b[:]) & mask.Low, binary.LittleEndian.Uint64(b[8:]) & mask.High}
}
