package tuple_test

import (
	"encoding/hex"
	"math"
	"net/netip"
	"testing"
	"time"

	"github.com/stormless/stormless/pkg/tuple"
)

func key[K any](k K) []byte { return must(must(tuple.KeysFor[K]()).Append([]byte{}, k)) }

func alike[A, B any](t *testing.T, a A, b B) {
	t.Helper()
	equal(t, key(a), key(b))
	equal(t, must(tuple.KeysFor[A]()).Schema(), must(tuple.KeysFor[B]()).Schema())
}

func TestEqualKeysGiveEqualBytes(t *testing.T) {
	alike(t, 7, int64(7))
	alike(t, 200, uint8(200))
	alike(t, "a", []byte("a"))
	alike(t, []string{"a", ""}, [][]byte{{'a'}, nil})
	alike(t, []int(nil), []int8{})
	alike(t, float32(0), math.Copysign(0, -1))
	alike(t, math.NaN(), -math.NaN())
	alike(t, time.Unix(5, 0).UTC(), time.Unix(5, 0).In(time.FixedZone("east", 3600)))
	alike(t, point{X: 1, Y: 2}, struct{ Y, X uint }{2, 1})
	alike(t, map[int]bool{1: true, 2: false, 3: true}, map[uint8]bool{3: true, 2: false, 1: true})
}

func spelled[K any](t *testing.T, k K, text string) {
	t.Helper()
	keys := must(tuple.KeysFor[K]())
	equal(t, must(keys.Schema().Text(key(k))), text)
	equal(t, must(keys.Schema().Parse(text)), key(k))
	equal(t, must(keys.Decode(key(k))), k)
}

func TestKeysSurviveText(t *testing.T) {
	spelled(t, "a \"b\xff", "a \"b\xff")
	spelled(t, int64(math.MinInt64), "-9223372036854775808")
	spelled(t, uint64(math.MaxUint64), "18446744073709551615")
	spelled(t, 1234567.5, "1234567.5")
	spelled(t, true, "true")
	spelled(t, time.Unix(1, 5).UTC(), "1970-01-01T00:00:01.000000005Z")
	spelled(t, netip.MustParseAddr("::1"), "::1")
	spelled(t, [2]byte{1, 255}, "01ff")
	spelled(t, []*point{{1, -2}, nil}, `[{"X":1,"Y":-2},null]`)
	spelled(t, map[string][]byte{"k": {0xff}}, `{"k":{"base64":"/w=="}}`)
	spelled(t, map[bool]float64{true: math.Inf(1)}, `[[true,"+Inf"]]`)
	keys := must(tuple.KeysFor[Nested]()).Schema()
	for _, k := range random[Nested]()[:5] {
		equal(t, must(keys.Parse(must(keys.Text(key(k))))), key(k))
	}
}

func TestTextThatIsNoKeyIsRefused(t *testing.T) {
	s := must(tuple.KeysFor[point]()).Schema()
	for _, text := range []string{"", "7", `{"X":1}`, `{"X":1,"Z":2}`, `{"X":1,"Y":2.5}`, `{"X":1,"Y":2}}`} {
		refused(t, errorOf(s.Parse(text)), "is not a key of type {X:int,Y:int}")
	}
}

func TestKeysRouteTheSameInEveryRelease(t *testing.T) {
	equal(t, tuple.Hash(nil), 0x2d06800538d394c2) // XXH3's published hash of no bytes
	equal(t, tuple.Hash(key("storm")), 0x8a5e0a9570a5cbef)
	equal(t, tuple.Hash(key(newSample())), 0x2c3f32c668a1f8cd)
	equal(t, hex.EncodeToString(key(visit{"/", time.Unix(1, 0), -65})), "030102008101012f")
	equal(t, must(tuple.KeysFor[visit]()).Schema(), "k1:{At:time,Hits:int,Page:string}")
	equal(t, []int{tuple.Owner(0, 3), tuple.Owner(1<<63, 3), tuple.Owner(math.MaxUint64, 3)}, []int{0, 1, 2})
}
