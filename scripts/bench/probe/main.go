// Probe is the topology with which the benchmarks time the feature that PROBE names.
package main

import (
	"os"
	"strings"

	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/sink"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/topology"
)

type event struct {
	ID         int64
	User, Page string
	Cents      int64
}

func (e event) user() string { return e.User }

func main() {
	t, feature := topology.New("probe"), os.Getenv("PROBE")
	last := t.Bolt("last", topology.Tasks(4))
	total := topology.TaskValue[int64](last, "total", topology.Result())
	add := func(c *topology.Context, e event) error { total.Set(c, total.Get(c)+e.Cents); return nil }

	var events *topology.Stream[event]
	if feature == "json" || feature == "sink" {
		events = source.JSON[event](t, "events")
	} else {
		events = split(t, feature == "direct")
	}
	switch feature {
	case "json", "fields":
		spent := topology.State[string, int64](last, "spent")
		topology.Fields(events, event.user).To(last, func(c *topology.Keyed[string], e event) error { spent.Set(c, spent.Get(c)+e.Cents); return nil })
	case "sink":
		out := sink.S3[event](last, "out", sink.Bucket{})
		events.Shuffle().To(last, func(c *topology.Context, e event) error { out.Write(c, e); return nil })
	default:
		map[string]*topology.Grouping[event]{
			"shuffle": events.Shuffle(), "shuffle-every": events.ShuffleEvery(1), "none": events.None(), "global": events.Global(),
			"all": events.All(), "direct": events.Direct(), "partial-key": topology.PartialKey(events, event.user),
			"custom": events.Custom(func(e event, tasks int) []int { return []int{len(e.User) % tasks} }),
		}[feature].To(last, add)
	}
	cli.Main(t)
}

func split(t *topology.Topology, direct bool) *topology.Stream[event] {
	b := t.Bolt("split", topology.Tasks(4))
	events := topology.Output[event](b, "events")
	source.Lines(t, "lines").Shuffle().To(b, func(c *topology.Context, line string) error {
		for word := range strings.FieldsSeq(line) {
			if e := (event{User: word, Cents: int64(len(line))}); direct {
				events.EmitTo(c, len(word)%4, e)
			} else {
				events.Emit(c, e)
			}
		}
		return nil
	})
	return events
}
