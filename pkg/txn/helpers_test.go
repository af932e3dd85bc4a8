package txn_test

import (
	"errors"

	"github.com/stormless/stormless/pkg/topology"
	"github.com/stormless/stormless/pkg/txn"
)

// log is a source of partitions that a test can append to.
type log[T any] struct {
	partitions map[string][]T
	out        *topology.Stream[T]
	// take, if set, says how many of the records on offer a read takes.
	take func(offered int) int
}

func newLog[T any](s *txn.Spout, partitions map[string][]T) *log[T] {
	return &log[T]{partitions: partitions, out: topology.Output[T](s, "out")}
}

func (l *log[T]) replay(c *topology.Context, partition string, from, to int) error {
	for _, v := range l.partitions[partition][from:to] {
		l.out.Emit(c, v)
	}
	return nil
}

func (l *log[T]) source() txn.Partitions[int] {
	return txn.Partitions[int]{
		Ready: func(_ *topology.Context, cursor func(string) int) (ready []string, _ error) {
			for name, records := range l.partitions {
				if cursor(name) < len(records) {
					ready = append(ready, name)
				}
			}
			return ready, nil
		},
		Read: func(c *topology.Context, partition string, from, limit int) (int, int, error) {
			n := min(limit, len(l.partitions[partition])-from)
			if l.take != nil {
				n = l.take(n)
			}
			return from + n, n, l.replay(c, partition, from, from+n)
		},
	}
}

var errPassing = errors.New("a passing failure")

// once returns a function that fails the first time that it is told to.
func once() func(now bool) error {
	failed := false
	return func(now bool) error {
		if now && !failed {
			failed = true
			return errPassing
		}
		return nil
	}
}
