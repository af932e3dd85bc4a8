package plain_test

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/stormless/stormless/internal/assert"
	"github.com/stormless/stormless/internal/plain"
	"github.com/stormless/stormless/pkg/tuple"
)

func TestItAgreesWithTheCodec(t *testing.T) {
	type named string
	assert.Equal(t, []plain.Kind{plain.KindOf[string](), plain.KindOf[int64](), plain.KindOf[named]()}, []plain.Kind{plain.String, plain.Int64, plain.Other})
	for _, s := range []string{"", "é\xff"} {
		assert.Equal(t, plain.Bytes(s), assert.Must(assert.Must(tuple.For[string]()).Append(nil, s)))
		assert.Equal(t, plain.Bytes(s), assert.Must(assert.Must(tuple.KeysFor[string]()).Append(nil, s)))
		assert.Equal(t, plain.FromBytes[string]([]byte(s)), s)
	}
	for _, n := range []int64{0, -1, 64, math.MinInt64, math.MaxInt64} {
		assert.Equal(t, binary.AppendVarint(nil, plain.Number(n)), assert.Must(assert.Must(tuple.For[int64]()).Append(nil, n)))
		assert.Equal(t, plain.FromNumber[int64](n), n)
	}
}
