package combine

import (
	"encoding/binary"

	"github.com/stormless/stormless/internal/graph"
	"github.com/stormless/stormless/internal/storage/shortkey"
)

// code stands for a key. A short one is spelt out, under a top byte of its length
// plus one. A long one is numbered, under a top byte of all ones.
type code = shortkey.Key

const numbered = 0xff

// codebook holds the long keys.
type codebook struct {
	numbers map[string]uint64
	long    []string
	// size counts the bytes of long keys.
	size int
}

// number returns the code of a long key, and its hash.
func (b *codebook) number(key []byte, seed *shortkey.Seed) (code, uint32) {
	graph.CheckKey(key)
	n, known := b.numbers[string(key)]
	if !known {
		if b.numbers == nil {
			b.numbers = map[string]uint64{}
		}
		n, b.long = uint64(len(b.long)), append(b.long, string(key))
		b.numbers[b.long[n]] = n
		b.size += len(key)
	}
	c, hash := seed.Of(binary.LittleEndian.AppendUint64(make([]byte, 0, 8), n))
	c.High = numbered << 56
	return c, hash
}

// decode appends the key of a code.
func (b *codebook) decode(dst []byte, c code) []byte {
	if c.High>>56 == numbered {
		return append(dst, b.long[c.Low]...)
	}
	end := len(dst) + int(c.High>>56) - 1
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, c.Low), c.High)[:end]
}
