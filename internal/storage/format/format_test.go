package format_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stormless/stormless/internal/storage/format"
	"github.com/stormless/stormless/internal/testing/assert"
)

var sample = format.Format{Name: "sample", Kind: 'X', Version: 1}

func TestDamageIsNeverTakenForANewerRelease(t *testing.T) {
	packed := sample.Pack([]byte("some bytes"))
	for i := range packed {
		damaged := slices.Clone(packed)
		damaged[i] ^= 2
		_, err := sample.Unpack(damaged)
		assert.Is(t, err, format.ErrCorrupt)
	}
	_, err := sample.Unpack(format.Format{Kind: 'X', Version: 2}.Pack(nil))
	assert.Is(t, err, format.ErrNewer)
}

func TestPartsPackAsTheirWholeDoes(t *testing.T) {
	assert.Seeds(t, 20, func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		// Few kinds of byte shrink, and many do not.
		whole, kinds := make([]byte, random.IntN(600<<10)), []int{1, 256}[seed%2]
		for i := range whole {
			whole[i] = byte(random.IntN(kinds))
		}
		packed := sample.Pack(slices.Collect(slices.Chunk(whole, 1+random.IntN(100<<10)))...)
		assert.Equal(t, bytes.Equal(packed, sample.Pack(whole)), true)
		assert.Equal(t, bytes.Equal(assert.Must(sample.Unpack(packed)), whole), true)
	})
}

func FuzzUnpack(f *testing.F) {
	f.Add([]byte("text text text"))
	f.Fuzz(func(t *testing.T, data []byte) {
		assert.Equal(t, assert.Must(sample.Unpack(sample.Pack(data))), data)
		if _, err := sample.Unpack(data); err != nil && !errors.Is(err, format.ErrNewer) {
			assert.Is(t, err, format.ErrCorrupt)
		}
	})
}
