package txn_test

import (
	"context"
	"os"
	"strings"

	"github.com/stormless/stormless/pkg/aggregate"
	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/topology"
	"github.com/stormless/stormless/pkg/txn"
)

func Example() {
	t := topology.New("visits")
	batches := txn.NewSpout(t, "batches", txn.Config{})
	pages := txn.Batched(batches, source.Lines(t, "pages"))

	count := batches.Committer("count")
	page := func(item txn.Item[string]) string { return item.Value }
	txn.Aggregate(count, "visits", pages, page, aggregate.Count[txn.Item[string]]()).ToState()

	cli.Run(context.Background(), t, []string{"run"}, strings.NewReader("/home\n/about\n/home\n"), os.Stdout, os.Stderr)
	// Output:
	// /about	1
	// /home	2
}
