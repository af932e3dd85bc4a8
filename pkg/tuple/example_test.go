package tuple_test

import (
	"fmt"
	"log"

	"github.com/stormless/stormless/pkg/tuple"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return v
}

// A later release renames, widens and adds a field, and reads what an earlier one stored.
func Example() {
	type Before struct {
		Owner string
		Sum   int32
	}
	type After struct {
		Total int64 `tuple:",was=Sum"`
		Owner string
		Tags  []string
	}
	before := must(tuple.For[Before]())
	stored := must(before.Append(nil, Before{Owner: "ada", Sum: 42}))

	after := must(must(tuple.For[After]()).Evolve(before.Schema()))
	fmt.Println(after.Schema())
	fmt.Printf("%+v\n", must(after.Decode(stored)))
	fmt.Printf("%s\n", must(after.Schema().JSON(nil, stored)))
	// Output:
	// 1:{Owner:string,Total<Sum:int64,Tags:[]string}
	// {Total:42 Owner:ada Tags:[]}
	// {"Owner":"ada","Total":42,"Tags":null}
}
