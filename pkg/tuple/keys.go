package tuple

import (
	"math/bits"

	"github.com/zeebo/xxh3"
)

// Keys encodes keys of type K so that equal keys give equal bytes, whatever their representation.
//
// Integers of every type encode alike, as do floats, and strings and []byte. Map entries and struct
// fields are sorted, times count as instants, -0 as 0, and a nil slice or map as an empty one.
// A type that marshals itself must give equal values equal bytes. Keys is safe for concurrent use.
type Keys[K any] struct {
	schema KeySchema
	root   *node
}

// KeysFor returns the key encoding of K. It refuses what [For] does, and a pointer to a pointer.
func KeysFor[K any]() (*Keys[K], error) {
	c, err := compile[K](true)
	if err != nil {
		return nil, err
	}
	return &Keys[K]{schema: KeySchema(c.schema), root: c.root}, nil
}

// Append appends the encoding of key to dst. It fails as [Codec.Append] does.
func (k *Keys[K]) Append(dst []byte, key K) ([]byte, error) { return encode(dst, k.root, key) }

// Decode reads b, which is exactly one key. The result shares no memory with b.
func (k *Keys[K]) Decode(b []byte) (K, error) { return decode[K](b, k.root, false) }

// Schema is equal for types whose keys encode alike.
func (k *Keys[K]) Schema() KeySchema { return k.schema }

// Hash returns the XXH3 hash of an encoded key, which is the same in every process and release.
func Hash(key []byte) uint64 { return xxh3.Hash(key) }

// Owner returns the task, from 0 to tasks-1, that owns a hash. Each owns one range of hashes.
func Owner(hash uint64, tasks int) int {
	owner, _ := bits.Mul64(hash, uint64(tasks))
	return int(owner)
}
