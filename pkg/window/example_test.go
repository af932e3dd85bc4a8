package window_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/stormless/stormless/pkg/aggregate"
	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/topology"
	"github.com/stormless/stormless/pkg/window"
)

func ExampleAggregate() {
	type request struct {
		At     time.Time
		Status int
	}
	at := func(r request) time.Time { return r.At }
	status := func(r request) int { return r.Status }

	t := topology.New("statuses")
	requests := window.EventTime(source.JSON[request](t, "requests"), at, 30*time.Second)
	minutes := window.Aggregate(t.Bolt("count", topology.Tasks(4)),
		window.ByEventTime(requests, status, at), window.Tumbling(time.Minute), aggregate.Count[request]())

	keep := t.Bolt("keep")
	counts := topology.TaskMap[string, int64](keep, "counts", topology.Result())
	minutes.Global().To(keep, func(c *topology.Context, m window.Result[int, int64]) error {
		counts.Set(c, fmt.Sprint(m.Start.Format("15:04 "), m.Key), m.Value)
		return nil
	})

	cli.Run(context.Background(), t, []string{"run"}, strings.NewReader(`
{"at": "2027-01-01T09:00:10Z", "status": 200}
{"at": "2027-01-01T09:01:00Z", "status": 200}
{"at": "2027-01-01T09:00:59Z", "status": 200}`), os.Stdout, os.Stderr)
	// Output:
	// 09:00 200	2
	// 09:01 200	1
}
