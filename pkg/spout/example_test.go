package spout_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/spout"
	"github.com/stormless/stormless/pkg/topology"
)

func Example() {
	ledger := []int{5, 7, 30}
	t := topology.New("sum")

	entries := spout.New[int](t, "entries")
	amounts := topology.Output[int](entries, "amounts")
	position := topology.TaskValue[int](entries, "position")
	entries.OnNext(func(c *spout.Context[int]) (spout.Status, error) {
		at := position.Get(c)
		if at == len(ledger) {
			return spout.Done, nil
		}
		amounts.Emit(c, ledger[at])
		position.Set(c, at+1)
		return spout.More, nil
	})

	sum := t.Bolt("sum")
	total := topology.TaskValue[int](sum, "total", topology.Result())
	amounts.Global().To(sum, func(c *topology.Context, amount int) error {
		total.Set(c, total.Get(c)+amount)
		return nil
	})

	cli.Run(context.Background(), t, []string{"run"}, nil, os.Stdout, os.Stderr)
	// Output: total	42
}

func ExampleSpout_Partitions() {
	shelves := map[string][]string{"fruit": {"fig", "plum"}, "nuts": {"pecan"}}
	t := topology.New("stock")

	reader := spout.New[string](t, "reader", topology.Tasks(2))
	items := topology.Output[string](reader, "items")
	offsets := topology.TaskMap[string, int](reader, "offsets", topology.Result())
	reader.Partitions(time.Minute, func(*topology.Context) (all []spout.Partition, _ error) {
		for name := range shelves {
			all = append(all, spout.Partition{Name: name})
		}
		return all, nil
	})
	reader.OnNext(func(c *spout.Context[string]) (spout.Status, error) {
		shelf, at := shelves[c.Partition()], offsets.Get(c, c.Partition())
		if at == len(shelf) {
			return spout.CaughtUp, nil
		}
		items.Emit(c, shelf[at])
		offsets.Set(c, c.Partition(), at+1)
		return spout.More, nil
	})

	cli.Run(context.Background(), t, []string{"run"}, nil, os.Stdout, os.Stderr)
	// Output:
	// fruit	2
	// nuts	1
}

// BenchmarkMessages times one message a call, through the run command.
func BenchmarkMessages(b *testing.B) {
	for _, tracked := range []bool{false, true} {
		b.Run(fmt.Sprint("tracked=", tracked), func(b *testing.B) {
			s := newCounter(b.N)
			if s.hearFailures(); !tracked {
				s.OnNext(func(c *spout.Context[int]) (spout.Status, error) {
					id := s.last.Get(c) + 1
					if id > b.N {
						return spout.Done, nil
					}
					s.last.Set(c, id)
					s.numbers.Emit(c, id)
					return spout.More, nil
				})
			}
			s.numbers.Shuffle().To(s.top.Bolt("bolt"), func(*topology.Context, int) error { return nil })
			if cli.Run(b.Context(), s.top, []string{"run"}, nil, io.Discard, os.Stderr) != 0 {
				b.Fatal("the run failed")
			}
		})
	}
}
