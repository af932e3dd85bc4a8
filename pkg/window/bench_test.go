package window_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stormless/stormless/local"
	"github.com/stormless/stormless/pkg/aggregate"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/topology"
	"github.com/stormless/stormless/pkg/window"
)

// BenchmarkWindows runs a million events, 200 a second with Zipf keys, from
// text to results on the embedded runner. "none" counts by key with no window.
func BenchmarkWindows(b *testing.B) {
	const events = 1_000_000
	var text []byte
	keys := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.2, 1, 10_000)
	for i := range events {
		text = fmt.Appendf(text, "%d k%d\n", i/200, keys.Uint64())
	}
	parse := func(line string) (e event, err error) {
		at, key, _ := strings.Cut(line, " ")
		e.At, err = strconv.Atoi(at)
		e.Key = key
		return e, err
	}
	type wire func(*topology.Topology, *topology.Bolt, *topology.Stream[event])
	byTime := func(s *topology.Stream[event]) window.Input[string, event] {
		return window.ByEventTime(window.EventTime(s, event.time, 30*time.Second), event.key, event.time)
	}
	count := func(in func(*topology.Stream[event]) window.Input[string, event], shape window.Shape) wire {
		return func(t *topology.Topology, b *topology.Bolt, s *topology.Stream[event]) {
			discard(t, "results", window.Aggregate(b, in(s), shape, aggregate.Count[event]()))
		}
	}
	for _, c := range []struct {
		name string
		wire wire
	}{
		{"none", func(_ *topology.Topology, b *topology.Bolt, s *topology.Stream[event]) {
			counts := topology.State[string, int64](b, "counts")
			topology.Fields(s, event.key).To(b, func(c *topology.Keyed[string], _ event) error { counts.Set(c, counts.Get(c)+1); return nil })
		}},
		{"tumbling", count(byTime, window.Tumbling(time.Minute))},
		{"sliding", count(byTime, window.Sliding(5*time.Minute, time.Minute))},
		{"session", count(byTime, window.Session(time.Minute))},
		{"count", count(func(s *topology.Stream[event]) window.Input[string, event] { return window.ByArrival(s, event.key) }, window.TumblingCount(100))},
		{"join", func(t *topology.Topology, b *topology.Bolt, s *topology.Stream[event]) {
			deal := t.Bolt("deal")
			sides := []*topology.Stream[event]{topology.Output[event](deal, "left"), topology.Output[event](deal, "right")}
			window.EventTime(s, event.time, 30*time.Second).Shuffle().To(deal, func(c *topology.Context, e event) error { sides[e.At%2].Emit(c, e); return nil })
			discard(t, "results", window.Join(b, window.ByEventTime(sides[0], event.key, event.time), window.ByEventTime(sides[1], event.key, event.time), window.Tumbling(time.Minute)))
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				t := topology.New("bench")
				c.wire(t, t.Bolt("window", topology.Tasks(4)), source.Parse(t, "events", parse))
				runner, err := local.Open(t, local.Options{})
				if err != nil {
					b.Fatal(err)
				}
				ctx := b.Context()
				if err := errors.Join(runner.Start(ctx), runner.Send(ctx, "events", bytes.NewReader(text)), runner.Wait(ctx), runner.Close()); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N)*events/b.Elapsed().Seconds(), "events/s")
		})
	}
}
