package sink

import (
	"encoding/json"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/stormless/stormless/internal/testing/assert"
)

func FuzzAFlatRowHasTheBytesOfEncodingJSON(f *testing.F) {
	type row struct {
		Text   string `json:"text"`
		Int    int64
		Small  int8
		Uint   uint64
		Float  float64
		Single float32
		Bool   bool
		At     time.Time `json:"at"`
	}
	assert.Equal(f, isFlat(reflect.TypeFor[row]()), true)
	f.Add("<&>\u2028\x00\b\f\x7f\"\\", int64(math.MinInt64), 1e21, int64(1800000000), 3600)
	f.Add("\xff\xed\xa0\x80é", int64(-1), 1e-9, int64(-62135596800), 0)
	f.Add("", int64(0), math.Copysign(0, -1), int64(1)<<40, 0)
	f.Add("", int64(0), math.NaN(), int64(0), 0)
	f.Add("", int64(0), 1.0, int64(0), 25*3600)
	f.Fuzz(func(t *testing.T, text string, n int64, x float64, seconds int64, offset int) {
		at := time.Unix(seconds, n%1e9).In(time.FixedZone("", offset))
		v := row{text, n, int8(n), uint64(n), x, float32(x), n%2 == 0, at}
		got, gotErr := newEncoder[row](true).record(v)
		want, wantErr := newEncoder[row](false).record(v)
		assert.Equal(t, gotErr == nil, wantErr == nil)
		if wantErr == nil {
			assert.Equal(t, string(got), string(want))
		}
	})
}

func TestOtherRowsAreLeftToEncodingJSON(t *testing.T) {
	for _, v := range []any{
		map[string]int{}, time.Time{}, struct{ P *int }{}, struct{ N json.Number }{}, struct{ time.Month }{},
		struct {
			N int `json:"n,omitempty"`
		}{},
		struct {
			A int `json:"B"`
			B int
		}{},
	} {
		assert.Equal(t, isFlat(reflect.TypeOf(v)), false)
	}
}
