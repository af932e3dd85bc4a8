package spout

import (
	"time"

	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/internal/poll"
	"github.com/stormless/stormless/pkg/topology"
)

// Partition is a part of the input that one task reads, such as a shard or a file.
type Partition struct {
	Name string
	// After names partitions that must be Done, and all their tuples processed,
	// before this one starts. One that is not in the list counts as done.
	After []string
}

// Partitions shares the input among the spout's tasks. Task 0 calls list at the
// start, once each period, and when a partition is done. A new partition goes
// to the task that has the fewest, for good, so its position can be kept in a
// [topology.TaskMap]. One that leaves the list is not polled until it is back.
func (s *Spout[ID]) Partitions(period time.Duration, list func(*topology.Context) ([]Partition, error)) {
	if period <= 0 {
		plan.Held(s).Mistake("the period for listing partitions must be positive, not %v", period)
	}
	s.poller.Share(period, func(f plan.Frame) ([]poll.Partition, error) {
		listed, err := list(&s.context(f, "").plain)
		partitions := make([]poll.Partition, len(listed))
		for i, partition := range listed {
			partitions[i] = poll.Partition(partition)
		}
		return partitions, err
	})
}
