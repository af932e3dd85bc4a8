package topology_test

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/stormless/stormless/pkg/aggregate"
	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/topology"
)

// run feeds text to a topology, and prints its result.
func run(t *topology.Topology, text string) {
	cli.Run(context.Background(), t, []string{"run"}, strings.NewReader(text), os.Stdout, io.Discard)
}

func Example() {
	type order struct {
		Customer string
		Cents    int64
	}
	t := topology.New("orders")
	orders := source.JSON[order](t, "orders")

	total := t.Bolt("total", topology.Tasks(4))
	spent := topology.State[string, int64](total, "spent")
	customer := func(o order) string { return o.Customer }
	topology.Fields(orders, customer).To(total, func(c *topology.Keyed[string], o order) error {
		if o.Cents < 0 {
			return topology.Permanent(errors.New("a negative amount"))
		}
		spent.Set(c, spent.Get(c)+o.Cents)
		return nil
	})

	run(t, `{"customer": "ada", "cents": 500}
{"customer": "ada", "cents": -1}
{"customer": "ada", "cents": 250}`)
	// Output: ada	750
}

func ExampleCombine() {
	t := topology.New("pages")
	pages, count := source.Lines(t, "pages"), t.Bolt("count", topology.Tasks(4))
	views := topology.State[string, int64](count, "views")
	topology.Combine(pages, topology.Self, aggregate.Count[string]()).To(count, func(c *topology.Keyed[string], n int64) error {
		views.Set(c, views.Get(c)+n)
		return nil
	})
	run(t, "/\n/about\n/\n")
	// Output:
	// /	2
	// /about	1
}

func ExampleTimer() {
	t := topology.New("carts")
	carts, watch := source.Lines(t, "carts"), t.Bolt("watch")
	open := topology.State[string, bool](watch, "open", topology.ExpireAfter(7*24*time.Hour))
	abandoned := topology.Output[string](watch, "abandoned")
	reminder := topology.Timer(watch, "reminder", func(c *topology.Keyed[string], _ time.Time) error {
		abandoned.Emit(c, c.Key())
		return nil
	})
	topology.Fields(carts, topology.Self).To(watch, func(c *topology.Keyed[string], _ string) error {
		open.Set(c, true)
		reminder.Set(c, c.Now().Add(time.Hour))
		return nil
	})
	run(t, "ada\n")
	// Output: ada	true
}
