package tuple_test

import (
	"testing"

	"github.com/stormless/stormless/pkg/tuple"
)

func evolve[T any](stored tuple.Schema) *tuple.Codec[T] {
	return must(must(tuple.For[T]()).Evolve(stored))
}

func TestUnionKeepsStoredValuesValid(t *testing.T) {
	for _, c := range [][3]tuple.Schema{
		{"", "1:bool", "1:bool"},
		{"1:{A:bool,B:string}", "1:{C:time,B:string}", "1:{A:bool,B:string,C:time}"},
		{"1:[]int32", "1:[]int64", "1:[]int64"},
		{"1:int64", "1:int8", "1:int64"},
		{"1:uint32", "1:int8", "1:int64"},
		{"1:map[int8]float32", "1:map[uint8]float64", "1:map[int16]float64"},
		{"1:{A:bool}", "1:{+B:bool}", "1:{A:bool,B:bool}"},
		{"1:{+B:bool}", "1:{A:bool}", "1:{+B:bool,A:bool}"},
		{"1:{B<A:bool}", "1:{C<B:bool}", "1:{C<B<A:bool}"},
		{"1:{B<A:bool}", "1:{A:bool}", "1:{B<A:bool}"},
		{"1:{Next:*^2}", "1:{N:bool,Next:*^2}", "1:{Next:*^2,N:bool}"},
		{"1:[2]bytes", "1:[2]bytes", "1:[2]bytes"},
	} {
		equal(t, must(tuple.Union(c[0], c[1])), c[2])
		equal(t, must(tuple.Union(c[2], c[1])), c[2])
	}
}

func TestChangesThatWouldMisreadAreRefusedByName(t *testing.T) {
	for _, c := range [][3]tuple.Schema{
		{"1:{A:[]{B:string}}", "1:{A:[]{B:int64}}", "value.A[].B is stored as string"},
		{"1:int64", "1:uint64", "cannot be read as uint64"},
		{"1:int64", "1:duration", "cannot be read as duration"},
		{"1:int64", "1:float64", "cannot be read as float64"},
		{"1:[2]bool", "1:[3]bool", "cannot be read as [3]bool"},
		{"1:binary(A)", "1:binary(B)", "cannot be read as binary(B)"},
		{"1:map[{A:bool,B:bool}]bool", "1:map[{A:bool}]bool", "map's key"},
		{"1:{Sum:int32}", "1:{Total:int64}", `value.Total looks like Sum renamed`},
		{"1:{A:[]string}", "1:{B:[]string}", `tuple:",was=A"`},
		{"1:{A:bool,B:bool}", "1:{B<A:bool}", "both are already stored"},
		{"1:{B<A:bool}", "1:{A:bool,B:bool}", "cannot be used again"},
	} {
		refused(t, errorOf(tuple.Union(c[0], c[1])), string(c[2]))
	}
}

func TestOldAndNewCodeShareValuesWithoutLoss(t *testing.T) {
	type before struct {
		Sum  int32
		Kids []before
	}
	type after struct {
		Note  []string
		Kids  []after
		Total int64 `tuple:",was=Sum"`
	}
	newer := evolve[after](schemaOf[before]())
	equal(t, must(newer.Decode(encode(before{1, []before{{Sum: 2}}}))), after{Total: 1, Kids: []after{{Total: 2}}})

	older := evolve[before](newer.Schema())
	equal(t, older.Schema(), newer.Schema())
	stored := must(newer.Append(nil, after{[]string{"a"}, []after{{Note: []string{"b"}, Total: 2}}, 1}))
	v := must(older.Decode(stored))
	v.Sum++
	v.Kids[0].Sum++
	equal(t, must(newer.Decode(must(older.Rewrite(nil, stored, v)))), after{[]string{"a"}, []after{{Note: []string{"b"}, Total: 3}}, 2})
	equal(t, must(newer.Decode(must(older.Rewrite(nil, nil, before{Sum: 5})))), after{Total: 5})
	refused(t, errorOf(older.Decode(must(newer.Append(nil, after{Total: 1 << 40})))), "field Total: 1099511627776 does not fit int32")
}

func TestValuesThatDoNotFitAreErrors(t *testing.T) {
	refused(t, errorOf(evolve[uint8]("1:int64").Decode(encode(-1))), "-1 does not fit uint8")
	refused(t, errorOf(evolve[int8]("1:int64").Decode(encode(-129))), "-129 does not fit int8")
	refused(t, errorOf(evolve[int8]("1:uint8").Decode(encode(uint8(128)))), "128 does not fit int8")
	refused(t, errorOf(evolve[float32]("1:float64").Decode(encode(0.1))), "0.1 does not fit float32")
	equal(t, must(evolve[int64]("1:uint32").Decode(encode(uint32(1<<31)))), 1<<31)
}

func TestUnknownFieldsFollowTheirElements(t *testing.T) {
	type narrow struct{ N int }
	type wide struct {
		Note string
		N    int
	}
	list := evolve[[]narrow](schemaOf[[]wide]())
	b := must(list.Rewrite(nil, encode([]wide{{"a", 1}, {"b", 2}, {"c", 3}}), []narrow{{2}, {3}, {4}}))
	equal(t, b, encode([]wide{{"b", 2}, {"c", 3}, {"", 4}}))

	table := evolve[map[string]*narrow](schemaOf[map[string]*wide]())
	b = must(table.Rewrite(nil, encode(map[string]*wide{"x": {"a", 1}, "y": {"b", 2}}), map[string]*narrow{"y": {9}, "z": {1}}))
	equal(t, b, encode(map[string]*wide{"y": {"b", 9}, "z": {"", 1}}))
}

func TestConvertMovesFieldsByName(t *testing.T) {
	type wide struct {
		At   sample
		Y, X int64
	}
	from, to := schemaOf[map[string][]point](), schemaOf[map[string][]wide]()
	b := must(tuple.Convert(nil, encode(map[string][]point{"a": {{X: 1, Y: 2}}}), from, to))
	equal(t, must(evolve[map[string][]wide](to).Decode(b)), map[string][]wide{"a": {{X: 1, Y: 2}}})
	refused(t, errorOf(tuple.Convert(nil, b, to, from)), "cannot hold every value")
}
