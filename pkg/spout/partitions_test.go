package spout_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stormless/stormless/pkg/spout"
	"github.com/stormless/stormless/pkg/topology"
	"github.com/stormless/stormless/pkg/topologytest"
)

// logs is a spout over named logs of some lengths, which a test may change.
type logs struct {
	*spout.Spout[string]
	top     *topology.Topology
	records *topology.Stream[string]
	list    []spout.Partition
	lengths map[string]int
	atEnd   spout.Status
}

func newLogs(tasks int, atEnd spout.Status) *logs {
	l := &logs{top: topology.New("test"), lengths: map[string]int{}, atEnd: atEnd}
	l.Spout = spout.New[string](l.top, "logs", topology.Tasks(tasks))
	l.records = topology.Output[string](l, "records")
	offsets := topology.TaskMap[string, int](l, "offsets")
	l.Partitions(time.Minute, func(*topology.Context) ([]spout.Partition, error) { return l.list, nil })
	l.OnNext(func(c *spout.Context[string]) (spout.Status, error) {
		at := offsets.Get(c, c.Partition())
		if at == l.lengths[c.Partition()] {
			return l.atEnd, nil
		}
		offsets.Set(c, c.Partition(), at+1)
		c.Track(c.Partition())
		l.records.Emit(c, fmt.Sprint(c.Partition(), at))
		return spout.More, nil
	})
	return l
}

func (l *logs) add(name string, length int, after ...string) {
	l.list, l.lengths[name] = append(l.list, spout.Partition{Name: name, After: after}), length
}

func records(run *topologytest.Run) []string { return topologytest.Stream[string](run, "logs") }

func TestPartitionsAreSharedEvenlyAsTheListChanges(t *testing.T) {
	underChaos(t, func(t *testing.T, chaos topologytest.Option) {
		l := newLogs(3, spout.CaughtUp)
		for _, name := range []string{"a", "b", "c", "d"} {
			l.add(name, 1)
		}
		run := topologytest.Start(t, l.top, chaos)
		run.Drain()
		sorted := func() []string { return slices.Sorted(slices.Values(records(run))) }
		expect(t, "at first", sorted(), "a0", "b0", "c0", "d0")

		l.list = l.list[1:]
		l.add("e", 2)
		l.add("f", 1)
		run.Advance(2 * time.Minute)
		l.lengths["a"]++
		run.Advance(time.Minute)
		expect(t, "with a gone", sorted(), "a0", "b0", "c0", "d0", "e0", "e1", "f0")

		l.add("a", 2)
		run.Advance(2 * time.Minute)
		expect(t, "with a back", sorted(), "a0", "a1", "b0", "c0", "d0", "e0", "e1", "f0")
		const want = "map[0:map[a:2 d:1 e:2] 1:map[b:1 f:1] 2:map[c:1]]"
		if got := fmt.Sprint(topologytest.TaskState[string, int](run, "offsets")); got != want {
			t.Errorf("the tasks hold %s", got)
		}
	})
}

func TestAPartitionWaitsUntilItsParentsAreProcessed(t *testing.T) {
	underChaos(t, func(t *testing.T, chaos topologytest.Option) {
		l := newLogs(3, spout.Done)
		l.add("child", 1, "slow", "empty", "expired")
		l.add("empty", 0)
		l.add("slow", 2)
		l.add("grandchild", 1, "child")
		var late time.Time
		// The slow parent has a task to itself, so no queue puts the others behind it.
		bolt := l.top.Bolt("bolt", topology.Tasks(2))
		seen := topology.Output[string](bolt, "seen")
		l.records.Custom(func(r string, _ int) []int { return []int{int(r[0] / 's')} }).To(bolt, func(c *topology.Context, r string) error {
			if seen.Emit(c, r); c.Task() == 1 {
				return until(c, late)
			}
			return nil
		})
		run := topologytest.Start(t, l.top, chaos)
		late = run.Now().Add(3 * time.Minute)
		run.Drain()
		expect(t, "processed", topologytest.Stream[string](run, "bolt"), "slow0", "slow1", "child0", "grandchild0")
	})
}

func TestPartitionsTakeTurns(t *testing.T) {
	for _, maxPending := range []int{1, 100} {
		l := newLogs(1, spout.Done)
		l.MaxPending(maxPending)
		l.add("a", 3)
		l.add("b", 3)
		run := topologytest.Start(t, l.top)
		run.Drain()
		expect(t, fmt.Sprint("with at most ", maxPending, " pending"), records(run), "a0", "b0", "a1", "b1", "a2", "b2")
	}
}
