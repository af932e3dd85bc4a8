package combine_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stormless/stormless/internal/graph"
	"github.com/stormless/stormless/internal/runtime/combine"
	"github.com/stormless/stormless/internal/storage/shortkey"
	"github.com/stormless/stormless/internal/testing/assert"
)

func TestWhatIsSentAddsUpToWhatWasKept(t *testing.T) {
	assert.Seeds(t, 20, func(t *testing.T, seed uint64) {
		random, want, got := rand.New(rand.NewPCG(seed, 0)), map[string]string{}, map[string]string{}
		rules := &combine.Rules[string]{
			Merge: func(a, b string) string {
				if len(a) > 8 {
					panic("too long")
				}
				return a + b
			},
			Append: func(dst, _ []byte, v string) []byte { return append(dst, v...) },
			Extra:  func(v *string) int { return len(*v) },
		}
		var origin uint64
		added, sent := 0, 0
		table := rules.New(graph.Outflow{Origin: &origin, Seed: shortkey.Seed{random.Uint64(), random.Uint64()}, Send: func(origin uint64, key, tuple []byte) {
			got[fmt.Sprintf("%d %q", origin, key)] += string(tuple)
			sent++
		}}).(*combine.Table[string])
		for range 3000 {
			table.Keep()
			origin += uint64(random.IntN(1000) / 999)
			fails := random.IntN(5) == 0
			// A few calls are long enough to merge their own values.
			for range random.IntN(4) + random.IntN(300)/299*random.IntN(5000) {
				origin += uint64(random.IntN(3000) / 2999)
				// Keys of zeros differ only in their length.
				key, value := bytes.Repeat([]byte{byte(random.IntN(3) * 127)}, random.IntN(20)), strconv.Itoa(random.IntN(10))
				if table.Add(key, value); !fails {
					want[fmt.Sprintf("%d %q", origin, key)] += value
					added++
				}
			}
			if fails {
				table.Rollback()
			} else if random.IntN(1000) == 0 {
				table.Release()
			}
		}
		table.Release()
		assert.Equal(t, got, want)
		if table.Size() != 0 || sent > added/2 {
			t.Errorf("it sent %d for %d values, and still holds %d bytes", sent, added, table.Size())
		}
	})
}
