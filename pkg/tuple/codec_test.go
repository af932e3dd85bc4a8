package tuple_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand"
	"net/netip"
	"net/url"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"testing/quick"
	"time"

	"github.com/stormless/stormless/pkg/tuple"
)

type (
	label string
	point struct{ X, Y int16 }
	tree  struct {
		N    int
		Kids []tree
	}
	chain struct{ Next *chain }

	Scalars struct {
		B   bool
		I   int
		I8  int8
		I16 int16
		I32 int32
		I64 int64
		U   uint
		U8  uint8
		U16 uint16
		U32 uint32
		U64 uint64
		F32 float32
		F64 float64
		S   label
		D   time.Duration
	}
	Nested struct {
		Bytes []byte
		ID    [4]byte
		Pair  [2]string
		List  []*point
		Map   map[string]map[point][]int8
		Set   map[int]struct{}
	}
	sample struct {
		Scalars
		Nested
		At   time.Time
		Big  *big.Int
		Addr netip.Addr
		URL  url.URL
		Tree tree
	}
)

func newSample() sample {
	return sample{
		Scalars: Scalars{true, -1, -128, 300, 1 << 20, 1<<53 + 1, 7, 255, 65535, 1 << 31, math.MaxUint64, 0.1, -2.5, "é\"", time.Second},
		Nested: Nested{
			[]byte{}, [4]byte{1, 2, 3, 4}, [2]string{"a", ""}, []*point{nil, {1, 2}},
			map[string]map[point][]int8{"b": nil, "a": {{3, 4}: {}}}, map[int]struct{}{2: {}, 1: {}},
		},
		At:   time.Date(2024, 2, 29, 1, 2, 3, 4, time.FixedZone("", 19800)),
		Big:  new(big.Int).Lsh(big.NewInt(1), 70),
		Addr: netip.MustParseAddr("::1"),
		URL:  url.URL{Path: "/a"},
		Tree: tree{1, []tree{{N: 2}}},
	}
}

func schemaOf[T any]() tuple.Schema { return must(tuple.For[T]()).Schema() }

func encode[T any](v T) []byte { return must(must(tuple.For[T]()).Append(nil, v)) }

func errorOf[T any](_ T, err error) error { return err }

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func roundTrip[T any](t *testing.T, values ...T) {
	t.Helper()
	c := must(tuple.For[T]())
	for _, v := range values {
		b := must(c.Append([]byte("x"), v))[1:]
		equal(t, must(c.View(b)), v)
		equal(t, json.Valid(must(c.Schema().JSON(nil, b))), true)
		equal(t, must(tuple.Convert([]byte{}, b, c.Schema(), c.Schema())), b)
		got := must(c.Decode(b))
		clear(b)
		equal(t, got, v)
	}
}

func random[T any]() (values []T) {
	rng := rand.New(rand.NewSource(1))
	for range 20 {
		v, _ := quick.Value(reflect.TypeFor[T](), rng)
		values = append(values, v.Interface().(T))
	}
	return values
}

func TestValuesComeBackIdentical(t *testing.T) {
	type stamped struct {
		time.Time // its promoted MarshalText must not hide N
		N         int
	}
	type day time.Time
	roundTrip(t, random[Scalars]()...)
	roundTrip(t, random[Nested]()...)
	roundTrip(t, newSample(), sample{})
	roundTrip[int64](t, 0, -1, 63, 64, -64, -65, math.MinInt64, math.MaxInt64)
	roundTrip(t, math.Inf(-1), math.SmallestNonzeroFloat64)
	roundTrip(t, "", "\xff")
	roundTrip(t, nil, []byte{0})
	roundTrip(t, nil, [][]byte{}, [][]byte{nil, {}})
	roundTrip(t, nil, map[string]int{})
	roundTrip(t, nil, new(*int), new(new(0)))
	roundTrip(t, make([]struct{}, 3))
	roundTrip(t, stamped{time.Unix(-1e10, 5).UTC(), 7})
	roundTrip(t, day(time.Unix(9, 0).UTC()))
}

func TestFormatOneStaysReadable(t *testing.T) {
	const (
		schema = "1:{B:bool,I:int64,I8:int8,I16:int16,I32:int32,I64:int64,U:uint64,U8:uint8,U16:uint16,U32:uint32,U64:uint64,F32:float32,F64:float64,S:string,D:duration,Bytes:bytes,ID:[4]byte,Pair:[2]string,List:[]*{X:int16,Y:int16},Map:map[string]map[{X:int16,Y:int16}][]int8,Set:map[int64]{},At:time,Big:*text,Addr:text,URL:binary(URL),Tree:{N:int64,Kids:[]^2}}"
		stored = "1a0101ff01d8048080800182808080808080200efe03feff078080808010feffffffffffffffff03bff2e6cc8914c00903c3a92280a8d6b907010501020304020161000300010202040301610202060801016200030200040005e6a8fcdd0cb0b502011731313830353931363230373137343131333033343234043a3a31032f61020202020400"
		asJSON = `{"B":true,"I":-1,"I8":-128,"I16":300,"I32":1048576,"I64":9007199254740993,"U":7,"U8":255,"U16":65535,"U32":2147483648,"U64":18446744073709551615,"F32":0.1,"F64":-2.5,"S":"é\"","D":1000000000,"Bytes":"","ID":"01020304","Pair":["a",""],"List":[null,{"X":1,"Y":2}],"Map":{"a":[[{"X":3,"Y":4},[]]],"b":null},"Set":{"1":{},"2":{}},"At":"2024-02-29T01:02:03.000000004+05:30","Big":"1180591620717411303424","Addr":"::1","URL":"L2E=","Tree":{"N":1,"Kids":[{"N":2,"Kids":null}]}}`
	)
	b := must(hex.DecodeString(stored))
	equal(t, must(must(must(tuple.For[sample]()).Evolve(schema)).Decode(b)), newSample())
	equal(t, string(must(tuple.Schema(schema).JSON(nil, b))), asJSON)
	equal(t, schemaOf[sample](), schema)
	equal(t, encode(newSample()), b)
}

func TestTypesThatCannotCrossAreRefusedByPath(t *testing.T) {
	type order struct{ Items []struct{ Done chan int } }
	refused(t, errorOf(tuple.For[order]()), "order.Items[].Done")
	refused(t, errorOf(tuple.For[struct{ F func() }]()), ".F")
	refused(t, errorOf(tuple.For[map[string]any]()), "interface")
	refused(t, errorOf(tuple.For[complex64]()), "complex64")
	refused(t, errorOf(tuple.For[uintptr]()), "uintptr")
	refused(t, errorOf(tuple.For[struct{ hidden int }]()), ".hidden: an unexported")
	refused(t, errorOf(tuple.For[struct {
		point
		X int
	}]()), "two fields are stored as X")
	refused(t, errorOf(tuple.For[struct {
		A int `tuple:",omitempty"`
	}]()), "omitempty")
	refused(t, errorOf(tuple.For[struct {
		A int `tuple:"a:b"`
	}]()), `"a:b"`)
	equal(t, schemaOf[struct {
		hidden chan int `tuple:"-"`
	}](), "1:{}")
}

type failing struct{}

func (failing) MarshalText() ([]byte, error) { return nil, errors.New("no text") }
func (*failing) UnmarshalText([]byte) error  { return errors.New("no value") }

func TestMarshalerErrorsSurface(t *testing.T) {
	c := must(tuple.For[failing]())
	refused(t, errorOf(c.Append(nil, failing{})), "no text")
	refused(t, errorOf(c.Decode([]byte{1})), "no value")
}

func TestWhatNestsTooDeepIsRefusedBothWays(t *testing.T) {
	c := must(tuple.For[chain]())
	var deep chain
	for range tuple.MaxDepth {
		deep = chain{new(deep)}
	}
	roundTrip(t, deep)
	refused(t, errorOf(c.Decode(append([]byte{1, 1}, encode(deep)...))), "limit of 1000")
	refused(t, errorOf(c.Append(nil, chain{&deep})), "limit of 1000")
	deep.Next = &deep
	refused(t, errorOf(c.Append(nil, deep)), "cycle")
}

func TestCorruptBytesAreRefusedCheaply(t *testing.T) {
	c, b := must(tuple.For[sample]()), encode(newSample())
	for size := range b {
		refused(t, errorOf(c.Decode(b[:size])), "corrupt")
	}
	refused(t, errorOf(c.Decode(append(b, 0))), "corrupt")

	claims := bytes.Repeat([]byte{2, 0, 0xff, 0x7f}, 8000) // every level claims 16,382 children
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	refused(t, errorOf(must(tuple.For[tree]()).Decode(claims)), "corrupt")
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; spent > 40*uint64(len(claims)) {
		t.Errorf("allocated %d bytes for %d", spent, len(claims))
	}
}

func TestMalformedSchemasAreRefused(t *testing.T) {
	for _, s := range []tuple.Schema{"", "2:bool", "1:", "1:boolean", "1:{A:bool", "1:{A:bool,A:bool}", "1:{A:^1}", "1:*^0", "1:*^2", tuple.Schema("1:" + strings.Repeat("*", 200) + "bool")} {
		refused(t, errorOf(s.JSON(nil, []byte{0})), "schema")
	}
}

type visit struct {
	Page string
	At   time.Time
	Hits int64
}

func hotPaths[T any](v T) map[string]func() {
	c, keys, dst := must(tuple.For[T]()), must(tuple.KeysFor[T]()), make([]byte, 0, 64)
	b := must(c.Append(nil, v))
	return map[string]func(){
		fmt.Sprintf("%T/Append", v): func() { _, _ = c.Append(dst, v) },
		fmt.Sprintf("%T/View", v):   func() { _, _ = c.View(b) },
		fmt.Sprintf("%T/Key", v):    func() { _, _ = keys.Append(dst, v) },
	}
}

func eachHotPath(do func(name string, run func())) {
	for _, paths := range []map[string]func(){hotPaths("storm"), hotPaths(int64(1234)), hotPaths(visit{"/", time.Unix(1e9, 0).UTC(), 3})} {
		for name, run := range paths {
			do(name, run)
		}
	}
}

func TestHotPathsAllocateNothing(t *testing.T) {
	eachHotPath(func(name string, run func()) {
		if n := testing.AllocsPerRun(10, run); n != 0 {
			t.Errorf("%s allocates %v times", name, n)
		}
	})
}

func BenchmarkHotPaths(b *testing.B) {
	eachHotPath(func(name string, run func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
		})
	})
}
